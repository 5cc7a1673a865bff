import asyncio
import json
import threading
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from doors.mcp_clients import until
from pydantic import BaseModel
from support import python

from surehand import Context, Limits, SkillError, SkillSet, skill
from surehand.ledger import machine
from surehand.store import entries

NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)


class Receipt(BaseModel):
    number: int
    at: datetime | None


class Bank:
    """Its skills note each effect and then do what the test has put in `then`."""

    def __init__(self, store):
        self.store, self.paid, self.then = store, [], None
        self.began, self.thread_may_end = asyncio.Event(), threading.Event()

    async def pay(self, amount: float = 5, at: datetime | None = None, note: str = "") -> Receipt:
        """Pay."""
        self.paid.append(amount)
        receipt = Receipt(number=len(self.paid), at=at)
        self.began.set()
        if isinstance(self.then, Exception):
            raise self.then
        if self.then:
            await self.then.wait()
        return receipt

    def wire(self) -> str:
        """Pay from a thread."""
        self.thread_may_end.wait(20)
        if self.then:
            raise self.then
        self.paid.append("wire")
        return "wired"

    def skills(self, *more, doubt=900, approver=None, **options):
        """Each set has its own memory and connections, as another process would."""
        own = [skill(self.pay, **options), skill(self.wire, **options)]
        return SkillSet([*own, *more], self.store, limits=Limits(doubt=doubt), approver=approver)

    async def fail(self, skills, arguments=None, **options):
        self.then = ConnectionResetError()
        result = await skills.call("pay", arguments, **options)
        self.then = None
        assert code(result) == "outcome_unknown" and not result.error.retryable
        return result

    async def hang(self, skills, **options):
        self.then = asyncio.Event()
        task = asyncio.create_task(skills.call("pay", **options))
        await self.began.wait()
        return task


@pytest.fixture
def bank(store_url):
    return Bank(store_url)


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(entries, "_BEAT", 0.05)
    for module in (machine, entries):
        monkeypatch.setattr(module, "LEASE", 1.0)


def code(result):
    return result.error.code if result.error else "ok"


async def test_a_repeat_gets_the_first_outcome_through_its_type(bank):
    first = await bank.skills().call("pay", {"at": "2027-03-01T12:00:00Z"}, key="k")
    again = await bank.skills().call("pay", '{"note": "", "amount": "5.0", "at": "2027-03-01T12:00:00Z"}', key="k")
    assert again.value == first.value == Receipt(number=1, at=NOON)
    assert (again.call_id, again.text, again.repairs) == (first.call_id, first.text, first.repairs)
    assert again.replayed and not first.replayed and bank.paid == [5]


async def test_a_key_is_for_one_user_skill_and_request(bank):
    skills = bank.skills()
    bank.thread_may_end.set()
    for name, user, key in [("pay", None, "k"), ("pay", "ann", "k"), ("pay", "ann", "K"), ("wire", "ann", "k")]:
        result = await skills.call(name, context=Context(user=user), key=key)
        assert result.ok and not result.replayed
    assert code(await skills.call("pay", {"amount": 6}, key="k")) == "conflict"
    assert (await skills.call("pay", key="k")).replayed and len(bank.paid) == 4


async def test_a_relative_time_is_the_same_request_later(bank):
    async def pay(at, minutes):
        context = Context(now=NOON + timedelta(minutes=minutes), timezone="UTC")
        return await bank.skills().call("pay", {"at": at}, context=context, key="k")

    first, again = await pay("in 2 hours", 0), await pay("in 2 hours", 1)
    assert again.replayed and again.value.at == NOON + timedelta(hours=2) and again.text == first.text
    assert (await pay(json.loads(first.text)["read_as"]["at"], 2)).replayed
    assert code(await pay("in 3 hours", 0)) == "conflict" and bank.paid == [5]


async def test_any_text_is_a_key_or_a_user(bank):
    skills = bank.skills()
    for text in ["订单 1", "a\0b", "a\0c", "\ud800", "'; drop table surehand_keys; --", "k" * 255]:
        results = [await skills.call("pay", {"note": "\0"}, context=Context(user=text), key=text) for _ in range(2)]
        assert [(result.ok, result.replayed) for result in results] == [(True, False), (True, True)]
    for key in ["", "k" * 256, 7]:
        assert code(await skills.call("pay", key=key)) == "invalid_arguments"
    assert len(bank.paid) == 6


async def test_concurrent_repeats_wait_for_the_first(bank):
    sets = [bank.skills(), bank.skills()]
    bank.then = asyncio.Event()
    calls = asyncio.gather(*(skills.call("pay", key="k") for skills in sets * 10))
    await bank.began.wait()
    assert code(await sets[0].call("pay", {"amount": 6}, key="k")) == "conflict"
    bank.then.set()
    assert sorted((result.value.number, result.replayed) for result in await calls) == [(1, False)] + [(1, True)] * 19


async def test_a_call_outlives_its_lease_and_a_repeat_gives_up_at_its_timeout(bank, short_leases):
    skills = bank.skills()
    first = await bank.hang(skills, key="k")
    repeat = await bank.skills(timeout=1.2).call("pay", key="k")
    assert code(repeat) == "in_progress" and repeat.error.retryable and skills.store.keys.unknown() == []
    bank.then.set()
    assert (await first).ok and bank.paid == [5]


async def test_identical_writes_under_two_keys_run_side_by_side(bank, short_leases):
    skills = bank.skills()
    calls = [await bank.hang(skills, key="a")]
    calls += [asyncio.create_task(each.call("pay", key=key)) for each, key in [(skills, "b"), (bank.skills(), "c")]]
    await until(lambda: len(bank.paid) == 3)
    bank.then.set()
    assert sorted(result.value.number for result in await asyncio.gather(*calls)) == [1, 2, 3]


async def test_a_failure_before_the_effect_frees_the_key(bank):
    skills = bank.skills()
    assert code(await skills.call("pay", {"amount": "lots"}, key="k")) == "invalid_arguments"
    bank.then = SkillError("No funds.")
    assert code(await skills.call("pay", key="k")) == "failed"
    bank.then = None
    assert (await skills.call("pay", {"amount": 1}, key="k")).ok


async def test_a_read_ignores_its_key_and_an_idempotent_failure_frees_it(bank):
    read = bank.skills(effect="read")
    assert [(await read.call("pay", key="k")).value.number for _ in range(2)] == [1, 2]
    skills = bank.skills(effect="idempotent", timeout=0.3)
    for bank.then, expected in [(OSError(), "internal"), (asyncio.Event(), "timeout"), (None, "ok"), (None, "ok")]:
        assert code(await skills.call("pay", key="k")) == expected
    assert len(bank.paid) == 5


async def test_a_write_that_timed_out_is_not_run_again(bank):
    bank.then = asyncio.Event()
    first = await bank.skills(timeout=0.05).call("pay", key="k")
    again = await bank.skills().call("pay", key="k")
    assert code(first) == code(again) == "outcome_unknown" and again.call_id == first.call_id and bank.paid == [5]


@pytest.mark.parametrize("key", ["k", None])
async def test_a_cancelled_write_is_not_run_again(bank, key):
    skills = bank.skills()
    task = await bank.hang(skills, key=key)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert [code(await skills.call("pay", key=each)) for each in (key, "new", None)] == ["outcome_unknown"] * 3
    assert bank.paid == [5]


async def test_a_call_cancelled_while_it_claims_frees_the_key(bank):
    skills = bank.skills()
    task = asyncio.create_task(skills.call("pay", key="k"))
    await asyncio.sleep(0)
    task.cancel()
    result = await skills.call("pay", key="k")
    await asyncio.wait([task])
    assert task.cancelled() and result.ok and not result.replayed and bank.paid == [5]


async def test_a_success_that_its_caller_never_heard_of_is_replayed(bank):
    skills = bank.skills()
    task = await bank.hang(skills, key="k")
    bank.then.set()
    asyncio.get_running_loop().call_soon(task.cancel)
    with pytest.raises(asyncio.CancelledError):
        await task
    assert [(await skills.call("pay", key=key)).value.number for key in (None, "k")] == [1, 1]


@pytest.mark.parametrize("key", ["k", None])
async def test_a_late_success_is_replayed(bank, key):
    skills = bank.skills(timeout=0.05)
    first = await skills.call("wire", key=key)
    assert code(first) == code(await skills.call("wire", key="second")) == "outcome_unknown"
    bank.thread_may_end.set()
    await until(lambda: not skills.store.keys.unknown())
    repeats = [await skills.call("wire", key=each) for each in ("third", "third")]
    repeats += [await bank.skills().call("wire", key=each) for each in ("second", "third", key or "second")]
    assert {(each.value, each.call_id, each.replayed) for each in repeats} == {("wired", first.call_id, True)}
    assert bank.paid == ["wire"]
    assert not (await skills.call("wire", key="new")).replayed  # Now that somebody has been told of the success.


@pytest.mark.parametrize("key", ["k", None])
async def test_a_late_refusal_ends_the_doubt(bank, key):
    skills = bank.skills(timeout=0.3)
    assert code(await skills.call("wire", key=key)) == code(await skills.call("wire", key="k")) == "outcome_unknown"
    bank.then = SkillError("No funds.")
    bank.thread_may_end.set()
    await until(lambda: not skills.store.keys.unknown())
    bank.then = None
    assert (await skills.call("wire", key=key)).ok and bank.paid == ["wire"]


@pytest.mark.parametrize("key", ["k", None])
async def test_a_doubt_holds_back_only_that_users_identical_write(bank, key):
    skills, arguments = bank.skills(), {"at": "in 2 hours"}
    earlier = await skills.call("pay", arguments, context=Context(user="ann", now=NOON), key="earlier")
    first = await bank.fail(skills, arguments, context=Context(user="ann", now=NOON), key=key)
    later = Context(user="ann", now=NOON + timedelta(minutes=1))
    for each, again in [(skills, None), (skills, "new"), (bank.skills(), "new"), (bank.skills(), "newer")]:
        result = await each.call("pay", arguments, context=later, key=again)
        assert (code(result), result.call_id, result.replayed) == ("outcome_unknown", first.call_id, True)
    assert (await skills.call("pay", arguments, context=later, key="earlier")).value == earlier.value
    assert len(bank.paid) == 2 and [call.call_id for call in skills.store.keys.unknown()] == [first.call_id]
    assert (await skills.call("pay", arguments, context=Context(user="bob", now=NOON))).ok
    assert (await skills.call("pay", arguments | {"amount": 6}, context=later)).ok


async def test_a_doubt_ends_but_starts_again_whenever_it_is_reported(bank):
    skills = bank.skills(doubt=0.05)
    await bank.fail(skills, key="k")
    await asyncio.sleep(0.1)
    assert (await skills.call("pay")).ok and (await skills.call("pay", key="a")).ok
    other = bank.skills()
    assert [code(await other.call("pay", key=key)) for key in ("k", None, "b")] == ["outcome_unknown"] * 3


async def test_a_write_settled_as_done_is_replayed(bank):
    skills, ann = bank.skills(), Context(user="ann")
    first = await bank.fail(skills, context=ann, key="k")
    (call,) = skills.store.keys.unknown()
    assert (call.call_id, call.user, call.skill, call.key) == (first.call_id, "ann", "pay", "k")
    assert call.arguments["amount"] == 5
    assert bank.skills().store.keys.settle(call.call_id, happened=True, value={"number": 7, "at": None})
    assert not skills.store.keys.settle(call.call_id, happened=False) and not skills.store.keys.unknown()
    for key in ("new", "k", "new"):
        assert (await skills.call("pay", context=ann, key=key)).value == Receipt(number=7, at=None)
    assert bank.paid == [5]


async def test_a_write_settled_as_not_done_runs_again(bank):
    skills = bank.skills()
    first = await bank.fail(skills, key="k")
    assert code(await skills.call("pay", key="new")) == "outcome_unknown"
    assert bank.skills().store.keys.settle(first.call_id, happened=False)
    assert [(await skills.call("pay", key=key)).value.number for key in ("k", "new", None)] == [2, 3, 4]


async def test_a_handler_reads_its_key_and_keys_its_nested_writes(bank):
    async def order(context: Context) -> int:
        """Pay, and then ship."""
        paid = await context.call("pay", key=f"{context.key}:pay")
        if not paid.replayed:
            raise SkillError("Out of stock.")
        return paid.value.number

    skills = bank.skills(order)
    first = await skills.call("order", key="k")
    assert code(first) == code(await skills.call("order", key="k")) == "outcome_unknown"
    assert (await skills.call("pay", key="k:pay")).replayed
    skills.store.keys.settle(first.call_id, happened=False)
    assert (await skills.call("order", key="k")).value == 1 and bank.paid == [5]


async def test_a_key_is_only_held_while_approval_is_awaited(bank):
    asked = asyncio.Event()

    async def undecided(request):
        asked.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(bank.skills(approval=True, approver=undecided).call("pay", key="k"))
    await asked.wait()
    approving = bank.skills(approval=True, approver=lambda request: True, timeout=0.2)
    assert code(await approving.call("pay", key="k")) == "in_progress"
    task.cancel()
    await asyncio.wait([task])
    assert [(await approving.call("pay", key="k")).value.number for _ in range(2)] == [1, 1]


CRASH = """
import asyncio, os, sys
from datetime import datetime
from surehand import SkillSet, skill
from surehand.ledger import machine
from surehand.store import entries

machine.LEASE = entries.LEASE = 1.0
waiting = []

async def wait(*_):
    waiting.append(None)
    if len(waiting) == 3:
        os._exit(9)
    await asyncio.Event().wait()

async def pay(amount: float = 5, at: datetime | None = None, note: str = ""):
    "Pay."
    return {"number": 42, "at": None} if note == "done" else await wait()

async def main():
    def call(note, **options):
        return SkillSet([skill(pay, **options)], sys.argv[1], approver=wait).call("pay", {"note": note}, key=note)
    await call("done")
    await asyncio.gather(call("running"), call("held", approval=True), call("safe", effect="idempotent"))

asyncio.run(main())
"""


async def test_what_a_dead_process_leaves(bank, short_leases):
    done = python("-c", CRASH, bank.store)
    assert done.returncode == 9, done.stderr
    skills = bank.skills()
    assert (await skills.call("pay", {"note": "done"}, key="done")).value == Receipt(number=42, at=None)
    for key in ("new, and sent while the lease still runs", "running"):
        assert code(await skills.call("pay", {"note": "running"}, key=key)) == "outcome_unknown"
    assert not bank.paid and [call.key for call in skills.store.keys.unknown()] == ["running"]
    assert [(await skills.call("pay", {"note": key}, key=key)).value.number for key in ("held", "safe")] == [1, 2]


@pytest.mark.parametrize(
    ("kind", "same", "other"),
    [
        (Decimal, [100, "100", "100.00", "1e2"], "100.000000000000000000000000000001"),
        (list[Decimal | None], [[10.5, None], ["10.50", None]], [None, 10.5]),
        (datetime | None, ["2099-01-01T09:00:00+08:00", "2099-01-01T01:00:00.000Z"], "2099-01-01T09:00:00Z"),
        (time, ["09:00:00", "09:00:00.000"], "09:00:01"),
        (timedelta, ["PT90M", "PT1H30M"], "PT91M"),
        (set[str], [["a", "b"], ["b", "a"]], ["a"]),
        (UUID, [str(UUID(int=171)), str(UUID(int=171)).upper()], str(UUID(int=1))),
        (str, ["100"], "100.00"),
    ],
)
async def test_a_value_is_the_same_however_it_is_spelt(kind, same, other):
    paid = []

    @skill
    def pay(value: kind) -> None:
        """Pay."""
        paid.append(value)
        raise ConnectionResetError

    skills = SkillSet([pay])
    for value in [*same, other]:
        assert (await skills.call("pay", {"value": value})).error.code == "outcome_unknown"
    assert len(paid) == 2 and paid[0] != paid[1]
