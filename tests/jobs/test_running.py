"""One worker in this process for each database, shared by the tests."""

import asyncio
import threading
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import Annotated

import pytest
from sqlalchemy import select

from surehand import Approval, Context, Jobs, Progress, Sensitive, SkillError, SkillSet, Worker, skill
from surehand.store.tables import entries

ran = Counter()
gates = defaultdict(threading.Event)
roles = {}


@skill(effect="read")
async def whoami(context: Context) -> list:
    """Tell."""
    return [context.user, str(context.zone), context.key]


@skill(roles="staff", guard=lambda arguments, _: not gates[f"closed {arguments['mark']}"].is_set())
def guarded(mark: str) -> None:
    """Act."""
    ran[mark] += 1


@skill
def write(mark: str) -> str:
    """Act."""
    ran[mark] += 1
    return mark


@skill
def held_write(mark: str) -> str:
    """Act, and wait."""
    ran[mark] += 1
    gates[mark].wait(20)
    return mark


@skill(timeout=0.1)
def late_write(mark: str) -> str:
    """Outlast the deadline."""
    gates[mark].wait(20)
    if mark == "late refusal":
        raise SkillError("No.")
    return mark


@skill
def crash(mark: str) -> None:
    """Act, and fail."""
    ran[mark] += 1
    raise RuntimeError


@skill(effect="read")
async def crawl(context: Context) -> None:
    """Report, and go on for ever."""
    context.progress(1, 4, "first")
    await asyncio.Event().wait()


@skill
def unlock(pin: Annotated[str, Sensitive]) -> None:
    """Quote a sensitive argument."""
    raise SkillError(f"{pin} is wrong.")


@skill(rate="1/second")
def limited(mark: str) -> None:
    """Act slowly."""
    ran[mark] += 1


@skill(approval=True)
def approved_write(mark: str) -> None:
    """Act with leave."""
    ran[mark] += 1


@skill(approval=Approval(expires=0.5))
def urgent_write(mark: str) -> None:
    """Act with prompt leave."""


@skill(workflow=True)
async def chain(mark: str, names: list[str], context: Context) -> str:
    """Call each in turn."""
    for number, name in enumerate(names):
        (await context.call(name, {"mark": f"{mark} {number}"})).unwrap()
    return "all done"


@skill
def pass_on(mark: str, context: Context) -> str:
    """Submit a job from a job."""
    return context.submit_sync("write", {"mark": mark}).value.id


SKILLS = [whoami, guarded, write, held_write, late_write, crash, crawl, unlock, limited, approved_write, urgent_write]


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def skills(request, tmp_path_factory):
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path_factory.mktemp('store') / 'store.db'}"
    else:
        url = request.getfixturevalue("postgres").new_database()
    for state in (ran, gates, roles):
        state.clear()
    with (
        SkillSet([*SKILLS, chain, pass_on], url) as made,
        Worker(made, concurrency=2, drain=1, roles=lambda user: roles.get(user, ())),
    ):
        yield made


@pytest.fixture
def jobs(skills):
    return Jobs(skills)


def until(condition):
    ends = time.monotonic() + 20
    while not (found := condition()):
        assert time.monotonic() < ends
        time.sleep(0.02)
    return found


def start(jobs, name, arguments=None, **options):
    return jobs.submit_sync(name, arguments, **options).unwrap().id


def end(jobs, id):
    return jobs.wait_sync(id, timeout=20)


def ago(**length):
    return Context(now=datetime.now(UTC) - timedelta(**length), timezone="UTC")


def test_a_job_runs_when_due_as_its_user_and_under_its_id(jobs):
    at = datetime.now(UTC) + timedelta(seconds=0.5)
    result = jobs.submit_sync("whoami", at=at, context=Context("ann", timezone="Asia/Shanghai"))
    job = end(jobs, result.value.id)
    assert "No worker" not in result.message
    assert (job.state, job.result) == ("done", ["ann", "Asia/Shanghai", job.id])
    assert job.started >= at


def test_a_late_refusal_fails_the_job_and_drops_what_it_ran_with(jobs, skills):
    id = start(jobs, "late_write", {"mark": "late refusal"})
    assert end(jobs, id).state == "outcome_unknown"
    gates["late refusal"].set()
    until(lambda: jobs.get_sync(id).state == "failed")
    with skills.store.database.transaction(write=False) as connection:
        assert connection.execute(select(entries.c.payload).where(entries.c.id == id)).one() == (None,)


def test_roles_and_guards_are_checked_again(jobs):
    roles["kept"] = ["staff"]
    at = datetime.now(UTC) + timedelta(seconds=0.5)
    ids = [
        start(jobs, "guarded", {"mark": mark}, at=at, context=Context(user, "staff"))
        for mark, user in (("fine", "kept"), ("shut", "kept"), ("sacked", "gone"))
    ]
    gates["closed shut"].set()
    assert [(job := end(jobs, id)).error and job.error.code for id in ids] == [None, "forbidden", "forbidden"]
    assert (ran["fine"], ran["shut"], ran["sacked"]) == (1, 0, 0)


def test_an_overdue_job_runs_only_within_the_grace(jobs):
    late = start(jobs, "write", {"mark": "late"}, at="in 1 minute", context=ago(minutes=50))
    lost = start(jobs, "write", {"mark": "lost"}, at="in 1 minute", context=ago(minutes=70))
    assert (end(jobs, late).state, end(jobs, lost).state, ran["lost"]) == ("done", "missed", 0)


def test_a_schedule_runs_its_last_overdue_firing_and_goes_on(jobs):
    minute = (datetime.now(UTC).minute + 30) % 60
    id = start(jobs, "write", {"mark": "hourly"}, cron=f"{minute} * * * *", context=ago(hours=5))
    last, first = until(lambda: jobs.list_sync(schedule_id=id))
    assert (first.state, end(jobs, last.id).state, ran["hourly"]) == ("missed", "done", 1)
    assert jobs.get_sync(id).due - last.due == timedelta(hours=1)
    assert jobs.cancel_sync(id).value.state == "cancelled"


def test_a_job_whose_skill_is_gone_or_now_needs_approval(skills, jobs):
    before = [skill(write.__wrapped__, name=name, description="Old.") for name in ("gone", "approved_write")]
    old = Jobs(SkillSet(before, skills.store))
    gone, unapproved = (start(old, each.name, {"mark": "old"}) for each in before)
    assert (end(jobs, gone).state, end(jobs, gone).error.code) == ("failed", "unknown_skill")
    until(lambda: jobs.get_sync(unapproved).approval_id)
    assert (jobs.cancel_sync(unapproved).value.state, ran["old"]) == ("cancelled", 0)


def test_a_read_shows_progress_and_can_be_stopped(jobs):
    id = start(jobs, "crawl")
    assert until(lambda: jobs.get_sync(id).progress) == Progress(1, 4, "first")
    assert jobs.cancel_sync(id).ok
    assert end(jobs, id).state == "cancelled"


def test_a_running_write_is_not_cancelled(jobs):
    id = start(jobs, "held_write", {"mark": "held"})
    until(lambda: ran["held"])
    assert jobs.cancel_sync(id).error.code == "conflict"
    gates["held"].set()
    assert end(jobs, id).state == "done"


def test_a_late_result_ends_the_doubt(jobs):
    id = start(jobs, "late_write", {"mark": "slow"})
    assert end(jobs, id).state == "outcome_unknown"
    gates["slow"].set()
    assert until(lambda: jobs.get_sync(id).result) == "slow"


@pytest.mark.parametrize(("happened", "state"), [(True, "done"), (False, "failed")])
def test_settling_shows_in_the_job_but_not_in_its_twin(skills, jobs, happened, state):
    first = end(jobs, start(jobs, "crash", {"mark": state}))
    twin = end(jobs, start(jobs, "crash", {"mark": state}))
    assert (first.state, twin.state, twin.error.code, ran[state]) == ("outcome_unknown", "failed", "conflict", 1)
    assert skills.store.keys.settle(first.call_id, happened=happened)
    assert (jobs.get_sync(first.id).state, jobs.get_sync(twin.id).state) == (state, "failed")


def test_identical_jobs_each_run(jobs):
    ids = [start(jobs, "write", {"mark": "same"}) for _ in range(4)]
    assert ({end(jobs, id).state for id in ids}, ran["same"]) == ({"done"}, 4)


def test_what_a_skill_says_of_a_sensitive_argument_is_sealed(skills, jobs):
    job = end(jobs, start(jobs, "unlock", {"pin": "90210-opal"}))
    assert job.error.message == "90210-opal is wrong."
    with skills.store.database.transaction(write=False) as connection:
        assert "90210-opal" not in str(connection.exec_driver_sql("select * from surehand_entries").all())


def test_a_rate_limit_delays_a_job(jobs):
    ids = [start(jobs, "limited", {"mark": "rated"}) for _ in range(2)]
    assert ({end(jobs, id).state for id in ids}, ran["rated"]) == ({"done"}, 2)


def test_a_job_can_submit_a_job(jobs):
    assert end(jobs, end(jobs, start(jobs, "pass_on", {"mark": "passed"})).result).result == "passed"


def test_workflows_wait_for_approval_without_a_slot(skills, jobs):
    lasts = {"yes": "approved_write", "no": "approved_write", "never": "urgent_write"}
    yes, no, never = (start(jobs, "chain", {"mark": mark, "names": ["write", last]}) for mark, last in lasts.items())
    asked = [until(lambda id=id: jobs.get_sync(id).approval_id) for id in (yes, no)]
    assert (end(jobs, never).state, jobs.get_sync(yes).state) == ("failed", "scheduled")
    assert "expired" in end(jobs, never).error.message
    skills.store.approvals.decide(asked[0], approved=True)
    skills.store.approvals.decide(asked[1], approved=False)
    assert (end(jobs, yes).result, end(jobs, no).error.code) == ("all done", "forbidden")
    assert [ran[mark] for mark in ("yes 0", "yes 1", "no 0", "no 1")] == [1, 1, 1, 0]


def test_a_cancelled_workflow_finishes_its_step_and_says_so(jobs):
    id = start(jobs, "chain", {"mark": "halt", "names": ["held_write", "write"]})
    until(lambda: ran["halt 0"])
    asked = jobs.cancel_sync(id).value
    assert (asked.state, asked.cancelling) == ("running", True)
    gates["halt 0"].set()
    job = end(jobs, id)
    assert (job.state, ran["halt 1"]) == ("cancelled", 0)
    assert "stay done: held_write" in job.error.message.replace('"', "")


def test_a_workflow_goes_on_once_its_step_is_settled(skills, jobs):
    job = end(jobs, start(jobs, "chain", {"mark": "doubt", "names": ["write", "crash", "write"]}))
    assert job.state == "outcome_unknown"
    assert skills.store.keys.settle(job.call_id, happened=True)
    assert until(lambda: jobs.get_sync(job.id).result) == "all done"
    assert [ran[f"doubt {number}"] for number in range(3)] == [1, 1, 1]


def test_a_process_has_one_worker(skills):
    with pytest.raises(RuntimeError, match="only one"), Worker(skills):
        pass
