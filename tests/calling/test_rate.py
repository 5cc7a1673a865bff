import asyncio
import gc
import json
import subprocess
import sys
import tracemalloc
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import pytest
from redis import Redis
from servers import free_port
from support import from_schema

from surehand import Context, DefinitionError, RateLimit, Retry, SkillSet


@pytest.fixture(params=["memory", "redis"])
def redis(request):
    return request.getfixturevalue("redis_url") if request.param == "redis" else None


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("surehand.calling.rates.monotonic", lambda: now[0])
    return now


async def outcome(skills, user=None, **options):
    result = await skills.call("probe", context=Context(user=user), **options)
    return "ok" if result.ok else result.error.code


async def test_a_refusal_says_when_to_come_back(redis):
    skills = from_schema({}, rate=RateLimit("2/hour", redis=redis))
    assert [await outcome(skills, user) for user in "ab"] == ["ok", "ok"]
    error = (await skills.call("probe")).error
    assert (error.code, error.retryable) == ("rate_limited", True)
    assert 3500 < error.retry_after < 3601


async def test_a_refused_call_uses_up_no_allowance(redis):
    skills = from_schema({}, rate=RateLimit("4/hour", per_user="2/hour", redis=redis))
    assert "".join([user for user in "aaaaabcd" if await outcome(skills, user) == "ok"]) == "aabc"


async def test_a_burst_gets_exactly_the_allowance(redis):
    skills = from_schema({}, rate=RateLimit("50/hour", redis=redis))
    assert Counter(await asyncio.gather(*(outcome(skills) for _ in range(200)))) == {"ok": 50, "rate_limited": 150}


async def test_retry_waits_for_the_allowance(redis):
    skills = from_schema({}, rate=RateLimit("1/second", redis=redis), retry=2)
    assert [await outcome(skills), await outcome(skills)] == ["ok", "ok"]


async def test_the_window_moves(clock):
    skills, allowed = from_schema({}, rate="2/minute"), []
    for clock[0] in (0, 50, 59, 61, 62, 109, 111, 500, 501, 502):
        allowed += clock if await outcome(skills) == "ok" else []
    assert allowed == [0, 50, 61, 111, 500, 501]


async def test_users_who_have_gone_quiet_are_forgotten(clock):
    skills = from_schema({}, rate=RateLimit(per_user="1/second"))
    await outcome(skills)
    tracemalloc.start()
    try:
        for clock[0] in range(2, 2000):
            await outcome(skills, clock[0])
        gc.collect()
        held = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*calling?rates.py")])
    finally:
        tracemalloc.stop()
    assert 0 < sum(trace.size for trace in held.traces) < 20_000


async def test_merging_does_not_double_the_allowance():
    skills = from_schema({}, rate="1/hour")
    assert [await outcome(skills), await outcome(SkillSet([skills]))] == ["ok", "rate_limited"]


async def test_a_limited_write_keeps_its_key_free(clock):
    skills = from_schema({}, rate="1/minute", effect="write")
    assert [await outcome(skills, key=key) for key in "aab"] == ["ok", "ok", "rate_limited"]
    clock[0] = 61
    assert await outcome(skills, key="b") == "ok"


async def test_calls_past_the_cap_wait_their_turn(redis):
    inside, counts, full = [], [], asyncio.Event()

    async def handler():
        inside.append(None)
        counts.append(len(inside))
        if len(inside) == 2:
            full.set()
        await full.wait()
        await asyncio.sleep(0.01)
        inside.pop()

    skills = from_schema({}, handler=handler, rate=RateLimit(concurrency=2, redis=redis))
    assert await asyncio.gather(*(outcome(skills) for _ in range(8))) == ["ok"] * 8
    assert max(counts) == 2


async def test_a_cancelled_call_gives_back_its_place(redis):
    entered = asyncio.Event()

    async def handler():
        if not entered.is_set():
            entered.set()
            await asyncio.Event().wait()

    skills = from_schema({}, handler=handler, rate=RateLimit(concurrency=1, redis=redis), timeout=600)
    first = asyncio.create_task(outcome(skills))
    await entered.wait()
    first.cancel()
    assert await asyncio.wait_for(outcome(skills), 30) == "ok"


WORKER = """
import asyncio, json, os, sys
from redis import Redis
from surehand import RateLimit, SkillSet, skill

counter = Redis.from_url(os.environ["SUREHAND_REDIS"])

@skill(effect="read", rate=RateLimit("20/hour", concurrency=1))
async def probe() -> int:
    "Say how many are inside."
    inside = counter.incr("inside")
    await asyncio.sleep(0.01)
    counter.decr("inside")
    return inside

print("ready", flush=True)
sys.stdin.read()
skills = SkillSet([probe])
print(json.dumps([result.value or result.error.code for result in (skills.call_sync("probe") for _ in range(15))]))
"""

STUCK = """
import time
from surehand import RateLimit, SkillSet, skill

@skill(rate=RateLimit(concurrency=1), timeout=2)
async def probe() -> None:
    "Hold the only place."
    print("ready", flush=True)
    time.sleep(600)

SkillSet([probe]).call_sync("probe")
"""


@contextmanager
def started(program):
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().strip() == b"ready"
            yield process
        finally:
            process.kill()


def test_two_processes_share_the_rate_and_the_cap(redis_url, monkeypatch):
    monkeypatch.setenv("SUREHAND_REDIS", redis_url)
    with ExitStack() as stack:
        workers = [stack.enter_context(started(WORKER)) for _ in range(2)]
        for worker in workers:
            worker.stdin.close()
        outcomes = [each for worker in workers for each in json.load(worker.stdout)]
    assert Counter(outcomes) == {1: 20, "rate_limited": 10}
    with Redis.from_url(redis_url) as client:
        assert client.keys("surehand/places/*") == []  # Given back before each process exited.


async def test_a_killed_process_loses_its_place_at_its_deadline(redis_url, monkeypatch):
    monkeypatch.setenv("SUREHAND_REDIS", redis_url)
    with started(STUCK):
        pass
    assert await outcome(from_schema({}, rate=RateLimit(concurrency=1))) == "ok"


async def test_a_write_that_never_got_a_place_did_not_act():
    entered, leave = asyncio.Event(), asyncio.Event()

    async def stubborn():
        entered.set()
        with suppress(asyncio.CancelledError):
            await leave.wait()
        await leave.wait()

    skills = from_schema({}, handler=stubborn, effect="write", rate=RateLimit(concurrency=1), timeout=0.05)
    first = asyncio.create_task(outcome(skills, "a"))
    await entered.wait()
    assert await outcome(skills, "b") == "timeout"
    leave.set()
    await first


@pytest.mark.parametrize("limit", [{"total": "5/minute"}, {"concurrency": 1}])
async def test_nothing_runs_while_redis_is_down(limit, caplog):
    policy = RateLimit(**limit, redis=f"redis://:hunter2-hunter2@127.0.0.1:{free_port()}")
    skills = from_schema({}, handler=lambda: pytest.fail("It ran."), rate=policy, retry=Retry(attempts=2, wait=0))
    assert await outcome(skills) == "unavailable"
    assert caplog.text.count("cannot be checked") == 2
    assert "hunter2" not in caplog.text + repr(policy)


@pytest.mark.parametrize(
    "options",
    [{}, {"total": "fast"}, {"total": "0/minute"}, {"per_user": 5}, {"concurrency": 0}, {"concurrency": 1.5}],
)
def test_a_wrong_policy_is_refused(options):
    with pytest.raises(DefinitionError):
        RateLimit(**options)
