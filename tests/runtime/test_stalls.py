"""A stuck handler, a locked store and large arguments each hold up only what they must."""

import asyncio
import json
import logging
import sqlite3
import threading
from contextlib import closing
from itertools import count

import pytest
from support import from_schema, from_type, python

from surehand import RateLimit, SkillSet, skill
from surehand.arguments.reader import Reader
from surehand.calling import identity
from surehand.calling.call import LARGE


@pytest.mark.parametrize("redis", [False, True])
@pytest.mark.parametrize("effect", ["read", "write"])
async def test_a_cap_counts_a_handler_that_timed_out_and_still_runs(effect, redis, request):
    begun, may_end = [], threading.Event()

    def slow(number=0):
        begun.append(number)
        may_end.wait(30)

    cap = RateLimit(concurrency=1, redis=request.getfixturevalue("redis_url") if redis else None)
    skills = from_schema({"properties": {"number": {}}}, handler=slow, effect=effect, rate=cap, timeout=0.1)
    numbers = count()

    async def call():
        return await skills.call("probe", {"number": next(numbers)})

    async with asyncio.timeout(20):
        while not begun:
            assert not (await call()).ok
        waiting = await asyncio.gather(call(), call())
        assert [(each.error.code, each.error.nothing_ran) for each in waiting] == [("timeout", True)] * 2
        assert len(begun) == 1
        may_end.set()
        while not (await call()).ok:
            pass


# Its patience with the store is endless, so it ends only if nothing waits for the store.
WITH_A_LOCKED_STORE = """
import threading
from surehand import SkillSet, skill
from surehand.calling import claims
from surehand.store import database, recorder
claims.LEAST_PATIENCE = database._WAIT_SECONDS = 600
recorder._FIRST_PATIENCE = recorder._PATIENCE = 0.1

paid, asked = [], threading.Event()

def pay(amount: int) -> None:
    "Pay."
    paid.append(amount)

@skill(effect="read")
def balance() -> int:
    "Give the balance."
    return sum(paid)

async def note(call, proceed):
    asked.set()
    return await proceed(call)

with SkillSet([pay, balance], "sqlite:///store.db", record=True, stages=[note]) as skills:
    for amount in range(100, 120):
        asked.clear()
        keyed = {"name": "pay", "arguments": {"amount": amount}, "key": str(amount)}
        threading.Thread(target=skills.call_sync, kwargs=keyed, daemon=True).start()
        asked.wait()
    assert skills.call_sync("pay", {"amount": 1}).ok
    assert skills.store.keys.unknown() == [] and skills.store.approvals.pending() == []
    assert skills.call_sync("balance", key="k").value == 1
"""


def test_a_locked_store_holds_up_only_keyed_writes_and_not_the_exit():
    with SkillSet([], "sqlite:///store.db") as skills, skills.store.database.transaction():
        pass
    with closing(sqlite3.connect("store.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        done = python("-c", WITH_A_LOCKED_STORE)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("is_large", [False, True])
async def test_only_large_arguments_are_read_and_recorded_off_the_loop(is_large, monkeypatch, caplog):
    off_the_loop = {}

    def watch(owner, name):
        function = getattr(owner, name)

        def watched(*arguments, **options):
            off_the_loop.setdefault(name, set()).add(threading.current_thread() is not threading.main_thread())
            return function(*arguments, **options)

        monkeypatch.setattr(owner, name, watched)

    watch(Reader, "read")
    watch(identity, "fingerprint")
    watch(identity, "shown_arguments")

    @skill
    async def total(numbers: list[int]) -> int:
        """Add up."""
        return sum(numbers)

    size = LARGE if is_large else 3
    with caplog.at_level(logging.INFO, "surehand.calls"):
        result = await SkillSet([total]).call("total", json.dumps({"numbers": [1] * size}), key="k")
    assert result.value == size and caplog.records
    assert off_the_loop == {"read": {is_large}, "fingerprint": {is_large}, "shown_arguments": {is_large}}


async def test_the_repair_of_large_arguments_stops_at_the_deadline():
    result = await from_type(list[int], timeout=1e-6).call("probe", {"value": ["1"] * LARGE})
    assert (result.error.code, result.error.nothing_ran) == ("timeout", True)
