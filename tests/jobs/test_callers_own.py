"""What a job makes of its submitter's `Context.provide`."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

import pytest

from surehand import Context, Inject, Jobs, SkillError, SkillSet, Worker, skill

TOKEN = "zq81Kd93mXw7Lp02Rt"
paid_from = []


@dataclass
class Account:
    token: str


@skill
def pay(account: Inject[Account]) -> None:
    """Pay."""
    paid_from.append(account.token)


@skill(workflow=True)
async def pay_in_a_step(context: Context) -> None:
    """Pay."""
    (await context.call("pay")).unwrap()


@skill
async def pay_later(context: Context) -> str:
    """Pay."""
    return (await context.submit("pay")).unwrap().id


@skill
def echo(link: str, fails: bool, context: Context) -> str:
    """Quote the link."""
    context.progress(1, 2, link)
    if fails:
        raise SkillError(f"Not {link}")
    return f"{link.endswith(TOKEN)} {link}"


@pytest.fixture
def skills():
    paid_from.clear()
    house = {Account: Account("the-house-account")}
    skills = SkillSet([pay, pay_in_a_step, pay_later, echo], "sqlite:///state.db", provide=house, record=True)
    with skills, Worker(skills):
        yield skills


@pytest.fixture
def jobs(skills):
    return Jobs(skills)


def run(jobs, name, arguments=None, *, provide):
    job = jobs.submit_sync(name, arguments, context=Context("li", provide=provide)).unwrap()
    return jobs.wait_sync(job.id, timeout=30)


def test_a_job_never_acts_on_the_shared_account_in_place_of_its_callers(jobs):
    own = {Account: Account(TOKEN)}
    ended = [run(jobs, name, provide=own) for name in ("pay", "pay_in_a_step")]
    ended.append(jobs.wait_sync(run(jobs, "pay_later", provide=own).result, timeout=30))
    assert [job.state for job in ended] == ["failed"] * 3 and not paid_from
    assert all("own Account" in job.error.message for job in ended)
    assert run(jobs, "pay", provide={str: "unrelated"}).state == "done" and paid_from == ["the-house-account"]


def test_a_callers_secret_in_the_arguments_reaches_the_handler_and_nothing_else(skills, jobs):
    own = {Account: Account(TOKEN)}
    done, failed = (run(jobs, "echo", {"link": f"/a/{TOKEN}", "fails": fails}, provide=own) for fails in (False, True))
    assert (done.result, failed.error.message) == ("True /a/[redacted]", "Not /a/[redacted]")
    skills.store.close()  # That writes the records.
    with closing(sqlite3.connect("state.db")) as database:
        assert not [line for line in database.iterdump() if TOKEN in line]
