import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from itertools import count

import pytest
from support import from_fields, from_schema

from surehand import Cache, Context, DefinitionError, Inject, SkillError, SkillSet, skill


def counting(**options):
    """A skill whose value is the number of its run."""
    runs = count(1)
    fields = {"n": {"type": "integer", "default": 0}, "day": {"type": "string", "format": "date"}}
    return from_fields(fields, handler=lambda **_: next(runs), **{"cache": 600} | options)


async def value(skills, arguments=None, **context):
    return (await skills.call("probe", arguments, context=Context(**context))).value


async def test_a_hit_runs_nothing_and_is_a_call_of_its_own():
    skills = counting(rate="1/hour")
    first, second, third = [await skills.call("probe", arguments) for arguments in ({"n": "0"}, {}, {"n": "0"})]
    assert [(r.value, r.replayed, len(r.repairs)) for r in (first, second, third)] == [
        (1, False, 1),
        (1, True, 0),
        (1, True, 1),
    ]
    assert first.call_id != second.call_id


async def test_each_caller_has_results_of_their_own():
    skills = counting()
    callers = [{}, {"user": "a"}, {"user": "b"}, {"user": "a", "roles": "admin"}, {"user": "a", "timezone": "UTC"}]
    assert [await value(skills, **caller) for caller in callers * 2] == [1, 2, 3, 4, 5] * 2
    assert await value(skills, user="a", session_id="another") == 2


async def test_a_handler_that_reads_the_context_is_cached_by_all_of_it():
    def handler(context: Context):
        return [context.session_id, context.now and context.now.day]

    skills = from_schema({}, handler=handler, cache=600)
    assert [await value(skills, session_id=session) for session in "ab"] == [["a", None], ["b", None]]
    assert [await value(skills, now=datetime(2030, 1, day, tzinfo=UTC)) for day in (1, 2)] == [[None, 1], [None, 2]]


async def test_tomorrow_is_cached_as_the_day_that_it_meant():
    skills = counting()
    days = [datetime(2030, 1, day, 12) for day in (1, 2)]
    assert [await value(skills, {"day": "tomorrow"}, now=now) for now in days] == [1, 2]
    assert await value(skills, {"day": date(2030, 1, 2).isoformat()}) == 1


async def test_versions_share_nothing():
    versions = [from_schema({}, handler=lambda v=v: v, cache=600, version=v) for v in "12"]
    assert [await value(skills) for skills in versions] == ["1", "2"]


async def test_sets_that_inject_different_things_share_nothing():
    class Tenant(str):
        pass

    @skill(effect="read", cache=600)
    def probe(tenant: Inject[Tenant]) -> str:
        """Name the tenant."""
        return tenant

    common = SkillSet([probe])
    assert [await value(SkillSet([common], provide={Tenant: Tenant(name)})) for name in "ab"] == ["a", "b"]


async def test_a_result_expires():
    skills = counting(cache=Cache(timedelta(milliseconds=20)))
    await value(skills)
    await asyncio.sleep(0.05)
    assert await value(skills) == 2


async def test_the_least_recently_used_result_makes_room():
    skills = counting(cache=Cache(600, size=3))
    assert [await value(skills, {"n": n}) for n in (1, 2, 3, 1, 4, 1, 3, 2)] == [1, 2, 3, 1, 4, 1, 3, 5]


async def test_large_results_are_bounded_by_their_size(monkeypatch):
    monkeypatch.setattr("surehand.calling.stages.cache._MOST_JSON", 1000)
    skills = from_fields({"n": {"type": "integer"}}, ["n"], handler=lambda n: "x" * n, cache=Cache(600, size=10))
    results = [await skills.call("probe", {"n": n}) for n in (600, 600, 601, 600, 2000, 2000)]
    assert all(result.ok for result in results)
    assert [result.replayed for result in results] == [False, True, False, False, False, False]


async def test_changing_a_value_reaches_no_other_caller():
    skills = from_schema({}, handler=lambda: {"rows": []}, cache=600)
    for _ in range(3):
        rows = (await value(skills))["rows"]
        assert rows == []
        rows.append(1)


def slow(make, **options):
    """A cached skill that ends once `go` is set."""
    runs, go = [], asyncio.Event()

    async def handler():
        runs.append(1)
        await go.wait()
        return make()

    return from_schema({}, handler=handler, cache=600, **options), runs, go


async def begin(skills, number):
    tasks = [asyncio.create_task(skills.call("probe")) for _ in range(number)]
    await asyncio.sleep(0)
    return tasks


async def test_concurrent_misses_make_one_call_even_if_some_are_cancelled():
    skills, runs, go = slow(lambda: 7)
    leader, follower, *rest = await begin(skills, 20)
    follower.cancel()
    await asyncio.wait([follower])
    assert len(runs) == 1
    leader.cancel()
    await asyncio.wait([leader])
    go.set()
    assert [result.value for result in await asyncio.gather(*rest)] == [7] * 18
    assert len(runs) == 2


async def test_a_failure_is_shared_but_not_kept():
    def fail():
        raise SkillError("Busy.", "unavailable")

    skills, runs, go = slow(fail)
    tasks = await begin(skills, 5)
    go.set()
    assert {result.error.code for result in await asyncio.gather(*tasks)} == {"unavailable"}
    await skills.call("probe")
    assert len(runs) == 2


async def test_a_value_that_cannot_be_copied_is_not_shared():
    class Unique(dict):
        def __deepcopy__(self, memo):
            raise RuntimeError

    skills, runs, go = slow(Unique)
    tasks = await begin(skills, 5)
    go.set()
    assert all(result.ok for result in await asyncio.gather(*tasks))
    assert len(runs) == 5


def test_misses_on_different_event_loops_make_one_call():
    skills, together = counting(), threading.Barrier(4)
    skills.call_sync("probe", {"n": 1})

    def call(_):
        together.wait(30)
        return asyncio.run(value(skills))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(4))) == [2] * 4


async def test_a_hit_still_passes_the_guard():
    verdicts = [True, False]
    skills = counting(guard=lambda arguments, context: verdicts.pop(0))
    assert await value(skills) == 1
    assert (await skills.call("probe")).error.code == "forbidden"


@pytest.mark.parametrize("options", [{"effect": "write"}, {"effect": "idempotent"}, {"cache": 0}, {"cache": True}])
def test_only_a_read_is_cached_and_only_for_a_time(options):
    with pytest.raises(DefinitionError, match="cache"):
        counting(**options)
