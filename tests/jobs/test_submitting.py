"""What happens with no worker."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import inspect, text
from support import python, surehand, write

from surehand import Context, DefinitionError, Jobs, Sensitive, SkillSet, cancel_job, job_status, skill
from surehand.jobs.times import firing

NOW = datetime(2090, 3, 1, 20, 0)
ANN = Context("ann", timezone="Asia/Shanghai", now=NOW)
LATER = Context("ann", timezone="Asia/Shanghai", now=NOW + timedelta(minutes=5))


@skill(roles="staff", guard=lambda arguments, _: arguments["amount"] < 100)
def pay(amount: int) -> int:
    """Pay."""


@skill
def remind(text: str, on: datetime | None = None, pin: Annotated[str, Sensitive] = "") -> None:
    """Remind."""


@skill(approval=True)
def launch(on: datetime | None = None) -> None:
    """Launch."""


@skill(background=True, tags="slow")
def export(rows: int) -> int:
    """Export."""


@skill(effect="idempotent")
async def plan(context: Context) -> str:
    """Schedule a reminder, and lose the answer."""
    await context.submit("remind", {"text": "tea"}, at="in 2 hours")
    raise RuntimeError


@pytest.fixture
def skills():
    with SkillSet([pay, remind, launch, export, plan]) as made:
        yield made


@pytest.fixture
def jobs(skills):
    return Jobs(skills)


async def test_times_are_fixed_at_submission_and_a_missing_worker_is_told(jobs):
    result = await jobs.submit("remind", {"text": "开会", "on": "明天下午3点"}, at="明天上午9点", context=ANN)
    job = await jobs.get(result.value.id)
    assert (job.state, job.due.isoformat()) == ("scheduled", "2090-03-02T09:00:00+08:00")
    assert job.arguments["on"] == "2090-03-02T15:00:00+08:00"
    assert json.loads(result.text)["read_as"]["at"] == "2090-03-02T09:00:00+08:00"
    assert "No worker is alive" in result.message


@pytest.mark.parametrize(
    ("name", "arguments", "options", "code", "words"),
    [
        ("remind", {"text": "a"}, {"at": "2090-03-01 19:00"}, "invalid_arguments", "now 2090-03-01T20:00:00+08:00"),
        ("remind", {"text": "a"}, {"at": datetime.max}, "invalid_arguments", "100 years"),
        ("remind", {"text": "a"}, {"at": "soon"}, "invalid_arguments", "soon"),
        ("remind", {"text": "a"}, {"at": ""}, "invalid_arguments", "at"),
        ("remind", {"text": "a"}, {"at": timedelta(hours=1)}, "invalid_arguments", "Give a datetime"),
        ("remind", {"text": "a"}, {"at": NOW.date()}, "invalid_arguments", "Give a datetime"),
        ("remind", {"text": "a"}, {"cron": "0 9 30 2 *"}, "invalid_arguments", "ever fires"),
        ("remind", {"text": "a"}, {"cron": "* * * * * *"}, "invalid_arguments", "minute, hour"),
        ("remind", {"text": "a"}, {"cron": "0 9 * * *", "at": "in 1 hour"}, "invalid_arguments", "not both"),
        ("remind", {"text": "a"}, {"key": ""}, "invalid_arguments", "key"),
        ("remind", {}, {}, "invalid_arguments", "text"),
        ("remnd", {}, {}, "unknown_skill", "remind"),
        ("pay", {"amount": 1}, {}, "forbidden", "may not"),
        ("pay", {"amount": 500}, {"context": Context(roles="staff")}, "forbidden", "not allowed"),
    ],
)
async def test_refusals(jobs, name, arguments, options, code, words):
    result = await jobs.submit(name, arguments, **{"context": ANN} | options)
    assert result.error.code == code
    assert words in result.error.message
    assert await jobs.list() == []


async def test_a_key_names_one_job_and_other_arguments_conflict(store_url):
    with SkillSet([remind], store_url) as skills:  # A fresh database, on which DBOS's client alone would fail.
        jobs = Jobs(skills)

        def submit(text="tea", at="in 2 hours", context=LATER):
            return jobs.submit("remind", {"text": text}, at=at, key="k", context=context)

        first = await asyncio.gather(*(submit(context=ANN) for _ in range(6)))
        again = [await submit(), await submit(at=datetime(2090, 3, 1, 14, tzinfo=UTC))]
        assert len({result.value.id for result in first + again}) == 1
        assert sum(not result.replayed for result in first + again) == 1
        for other in (await submit("coffee"), await submit(at="in 3 hours"), await submit(at=None)):
            assert other.error.code == "conflict"
        assert not (await submit(context=Context("bob"))).replayed
        assert len(await jobs.list()) == 2


async def test_an_approval_shows_the_time_and_is_bound_to_it(skills, jobs):
    def submit(context, **when):
        return jobs.submit("launch", {"on": "in 3 hours"}, context=context, key="k", **when)

    asked = await submit(ANN, at="in 2 hours")
    (request,) = skills.store.approvals.pending()
    assert request.arguments["(job at)"] == "2090-03-01T22:00:00+08:00"
    skills.store.approvals.decide(asked.error.approval_id, approved=True)
    assert (await submit(LATER, cron="* * * * *")).error.code == "approval_required"
    job = (await submit(LATER, at="in 2 hours")).value
    assert (job.due.isoformat(), job.arguments) == ("2090-03-01T22:00:00+08:00", {"on": "2090-03-01T23:00:00+08:00"})
    assert (await submit(LATER, at="in 2 hours")).value.id == job.id


async def test_the_store_holds_no_sensitive_argument_and_no_pickle(store_url):
    with SkillSet([remind], store_url) as skills:
        job = (await Jobs(skills).submit("remind", {"text": "visible", "pin": "90210-opal"})).value
        with skills.store.database.transaction(write=False) as connection:
            names = inspect(connection).get_table_names()
            if "postgres" in store_url:
                names += [f"surehand_dbos.{name}" for name in inspect(connection).get_table_names("surehand_dbos")]
            tables = {name: str(connection.execute(text(f"select * from {name}")).all()) for name in names}
    queue = "".join(rows for name, rows in tables.items() if "workflow" in name)
    assert job.arguments["pin"] == "[masked]"
    assert "90210-opal" not in str(tables)
    assert job.id in queue and "portable_json" in queue
    assert "visible" not in queue and "pickle" not in queue


async def test_listing_pages_filters_and_keeps_users_apart(store_url):
    with SkillSet([remind, export], store_url) as skills:
        jobs = Jobs(skills)
        ids = [(await jobs.submit("remind", {"text": "a"}, context=ANN)).value.id for _ in range(3)]
        other = (await jobs.submit("export", {"rows": 1})).value.id
        assert (await jobs.cancel(ids[1], context=ANN)).value.state == "cancelled"

        async def listed(**filters):
            return [job.id for job in await jobs.list(**filters)]

        assert await listed(limit=2) == [other, ids[2]]
        assert await listed(before=ids[2]) == [ids[1], ids[0]]
        assert await listed(context=ANN, state="scheduled") == [ids[2], ids[0]]
        assert await listed(skill="export") == await listed(context=Context()) == [other]
        assert (await jobs.cancel(other, context=ANN)).error.code == "not_found"


async def test_a_background_skill_returns_its_job_and_brings_two_skills(skills):
    started = json.loads((await skills.call("export", '{"rows": "5"}', context=ANN)).text)["value"]
    mine, bob = {"id": started["id"]}, Context("bob")
    assert (await skills.call("job_status", mine, context=ANN)).value["arguments"] == {"rows": 5}
    assert [job["id"] for job in (await skills.call("job_status", context=ANN)).value["jobs"]] == [started["id"]]
    assert (await skills.call("job_status", context=bob)).value["jobs"] == []
    for name in ("job_status", "cancel_job"):
        assert (await skills.call(name, mine, context=bob)).error.code == "not_found"
    assert (await skills.call("cancel_job", mine, context=ANN)).value["state"] == "cancelled"
    assert export.output_schema is None


def test_a_set_holds_the_two_skills_once(skills):
    merged = SkillSet([job_status, export, cancel_job])
    merged.merge(SkillSet([export]), prefix="b")
    assert sorted(each.name for each in merged) == ["b_export", "cancel_job", "export", "job_status"]
    assert [each.name for each in skills.filter("slow")] == ["export", "job_status", "cancel_job"]
    assert "job_status" not in SkillSet([remind])
    with pytest.raises(DefinitionError, match="job_status"):
        SkillSet([skill(lambda: 1, name="job_status", description="Mine."), export])


async def test_a_handler_that_submits_has_acted(skills, jobs):
    for _ in range(2):
        assert (await skills.call("plan", key="k", context=ANN)).error.code == "outcome_unknown"
    (job,) = await jobs.list()
    assert (job.skill, job.user, job.due.hour) == ("remind", "ann", 22)


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 1 * * *", (2027, 11, 7), ["11-07 01:30-0400", "11-08 01:30-0500"]),
        ("30 2 * * *", (2027, 3, 14), ["03-14 03:30-0400", "03-15 02:30-0400"]),
        ("0 * * * *", (2027, 11, 7), ["11-07 01:00-0400", "11-07 01:00-0500", "11-07 02:00-0500"]),
    ],
)
def test_cron_across_a_change_of_the_clocks(cron, start, expected):
    moment = datetime(*start, tzinfo=ZoneInfo("America/New_York"))
    assert [f"{(moment := firing(cron, moment)):%m-%d %H:%M%z}" for _ in expected] == expected


async def test_a_store_in_memory_is_refused():
    assert "in a file" in (await SkillSet([export], "sqlite://").call("export", {"rows": 1})).error.message


SLOW = '''
from surehand import skill

@skill(background=True)
def slow(n: int) -> int:
    """Take long."""
'''


def test_a_missing_extra_is_named():
    write({"skills.py": SLOW}, ".")
    hide = "import sys; sys.modules['dbos'] = None; from surehand.cli import main; main()"
    for command in (["call", "slow", '{"n": 1}'], ["worker"]):
        done = python("-c", hide, *command)
        assert done.returncode == 1 and "surehand[jobs]" in done.stderr and "Traceback" not in done.stderr


def test_the_command():
    write({"skills.py": SLOW}, ".")
    submitted = surehand("jobs", "submit", "slow", '{"n": 1}', "--at", "in 2 hours", "--json")
    id = json.loads(submitted.stdout)["id"]
    assert "No worker is alive" in submitted.stderr
    assert json.loads(surehand("jobs", "cancel", id, "--json").stdout)["state"] == "cancelled"
    assert [(job["id"], job["state"]) for job in json.loads(surehand("jobs", "--json").stdout)] == [(id, "cancelled")]
    assert "state: cancelled" in surehand("jobs", "show", id).stdout


def test_the_record_of_a_submission_does_not_read_as_a_run():
    with SkillSet([export], record=True) as skills:
        job = skills.call_sync("export", {"rows": 1}).value
    assert f"only submitted, as job {job.id}" in surehand("logs").stdout
