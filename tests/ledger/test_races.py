"""The faults that the simulation found, each told plainly. They run on real threads and real time."""

import asyncio
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from surehand import Context, Jobs, SkillError, SkillSet, skill
from surehand.calling.terms import Terms
from surehand.ledger import machine
from surehand.ledger.entry import LEASE, Entry
from surehand.ledger.machine import is_surely_alive
from surehand.store import StoreError

SERVED = Terms(served=True)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @skill
    async def pay(amount: int = 1) -> int:
        """Pay."""
        paid.append(amount)
        return len(paid)

    return pay


async def twice(call, proceed):
    result = await proceed(call)
    return result if result.ok else await proceed(call)


def approve_all(skills):
    for request in skills.store.approvals.pending():
        skills.store.approvals.decide(request.id, approved=True)


async def test_middleware_that_retries_cannot_use_an_approval_that_another_call_spent(pay, paid, monkeypatch):
    skills = SkillSet([pay.with_options(approval=True)], middleware=[twice])
    await skills.call("pay")
    approve_all(skills)
    spend, both = skills.store.approvals.spend, threading.Barrier(2, timeout=30)

    def spend_together(id, call_id):
        both.wait()
        return spend(id, call_id)

    monkeypatch.setattr(skills.store.approvals, "spend", spend_together)
    results = await asyncio.gather(skills.call("pay"), skills.call("pay"))
    assert paid == [1] and [result.error.code for result in results if result.error] == ["approval_required"]


async def test_a_write_whose_client_left_before_it_had_an_entry_does_not_run_after_its_repeat(pay, paid):
    first_may_go = asyncio.Event()

    async def slow_for_the_first(call, proceed):
        if call.key == "first":
            await first_may_go.wait()
        return await proceed(call)

    async with SkillSet([pay], middleware=[slow_for_the_first]) as skills:
        first = asyncio.create_task(skills.call("pay", key="first", terms=SERVED))
        await asyncio.sleep(0)
        first.cancel()
        assert (await skills.call("pay", key="second", terms=SERVED)).ok
        first_may_go.set()
    assert paid == [1]


async def test_a_repeat_does_not_overtake_the_note_that_its_first_client_left(paid, monkeypatch):
    has_begun, may_end = asyncio.Event(), asyncio.Event()

    @skill
    async def pay() -> None:
        """Pay."""
        paid.append(1)
        has_begun.set()
        await may_end.wait()

    async with SkillSet([pay]) as skills:
        close = skills.store.keys.close
        monkeypatch.setattr(skills.store.keys, "close", lambda id, *a, **k: "/" in id or close(id, *a, **k))
        first = asyncio.create_task(skills.call("pay", key="first", terms=SERVED))
        await has_begun.wait()
        first.cancel()
        await asyncio.wait([first])
        monkeypatch.undo()
        repeat = await skills.call("pay", key="second", terms=Terms(served=True, patience=0.05, timeout=5))
        may_end.set()
    assert repeat.error.code == "in_progress" and paid == [1]


async def test_a_job_whose_commit_got_no_answer_is_not_retryable_and_not_made_twice(pay, monkeypatch):
    skills = SkillSet([pay])
    jobs, database = Jobs(skills), skills.store.database
    await jobs.submit("pay", {"amount": 2})
    transaction = database.transaction

    @contextmanager
    def losing_the_answer(**options):
        monkeypatch.setattr(database, "transaction", transaction)
        with transaction(**options) as connection:
            yield connection
        raise StoreError("The connection was lost.")

    monkeypatch.setattr(database, "transaction", losing_the_answer)
    error = (await jobs.submit("pay")).error
    assert not error.retryable and not error.nothing_ran and "The job may exist." in error.message
    assert (await jobs.submit("pay")).replayed
    assert len(await jobs.list()) == 2


async def test_a_repeat_goes_on_with_the_latest_of_two_stopped_runs(pay, paid):
    @skill(workflow=True)
    async def both(context: Context) -> None:
        """Pay twice."""
        for amount in (1, 2):
            (await context.call("pay", {"amount": amount})).unwrap()

    skills = SkillSet([pay.with_options(approval=True), both])
    for key in ("given up", "half done", None):
        result = await skills.call("both", key=key)
        approve_all(skills)
    assert result.ok and paid == [1, 2]


async def test_settling_a_write_ends_the_doubt_about_the_writes_nested_in_it(paid):
    errors = [ConnectionResetError()]

    @skill
    async def pay() -> None:
        """Pay."""
        if errors:
            raise errors.pop()
        paid.append(1)

    @skill
    async def order(context: Context) -> None:
        """Order."""
        (await context.call("pay")).unwrap()

    skills = SkillSet([pay, order])
    assert (await skills.call("order", key="k")).error.code == "outcome_unknown"
    assert (await skills.call("pay")).error.code == "outcome_unknown"
    (doubt,) = skills.store.keys.unknown()
    assert doubt.skill == "order" and skills.store.keys.settle(doubt.call_id, happened=False)
    assert (await skills.call("order", key="k")).ok and paid == [1]
    assert skills.store.keys.unknown() == []


async def test_a_write_cannot_be_settled_as_not_done_while_one_nested_in_it_still_runs():
    may_end = threading.Event()

    @skill(timeout=0.05)
    def pay() -> None:
        """Pay."""
        may_end.wait(30)

    @skill
    async def order(context: Context) -> None:
        """Order."""
        (await context.call("pay")).unwrap()

    skills = SkillSet([pay, order])
    await skills.call("order", key="k")
    (doubt,) = skills.store.keys.unknown()
    assert doubt.is_running
    with pytest.raises(SkillError, match="still running"):
        skills.store.keys.settle(doubt.call_id, happened=False)
    may_end.set()


async def test_a_task_that_outlives_one_pass_of_a_workflow_takes_no_part_in_the_next(pay, paid):
    tasks, passes, next_pass = [], [], asyncio.Event()

    async def pay_later(context):
        await next_pass.wait()
        return await context.call("pay")

    @skill(workflow=True)
    async def order(context: Context) -> None:
        """Order."""
        tasks.append(asyncio.create_task(pay_later(context)))
        passes.append(1)
        if len(passes) == 1:
            raise SkillError("Not yet.", "unavailable")
        next_pass.set()
        await asyncio.gather(*tasks)

    assert (await SkillSet([pay, order], middleware=[twice]).call("order")).ok
    assert paid == [1]


async def test_a_success_that_was_heard_while_the_store_failed_does_not_answer_the_next_request(paid):
    @skill
    async def pay() -> None:
        """Pay."""
        paid.append(1)
        if len(paid) == 1:
            raise ConnectionResetError

    async def break_the_store_once(call, proceed):
        result = await proceed(call)
        if result.ok and result.replayed:
            skills.store.database.transaction = fail_once
        return result

    def fail_once(**options):
        del skills.store.database.transaction
        raise StoreError("The store is down.")

    skills = SkillSet([pay], middleware=[break_the_store_once])
    skills.store.keys.settle((await skills.call("pay", key="first")).call_id, happened=True)
    assert (await skills.call("pay", key="first")).replayed
    assert not (await skills.call("pay", key="second")).replayed and paid == [1, 1]


def test_a_lease_taken_at_the_very_moment_of_asking_is_no_sign_of_life():
    twin = Entry(id="a", call_id="a", skill="pay", kind="write", said="", meant="", lease=100 + LEASE)
    elsewhere = SimpleNamespace(whereabouts=lambda call_id: "elsewhere")
    assert not is_surely_alive(elsewhere, twin, since=100)
    assert is_surely_alive(elsewhere, twin, since=99.9)


def test_a_repeat_waits_to_see_whether_a_run_has_died_before_it_goes_on_with_an_older_one():
    def run(id, **fields):
        return Entry(id=id, call_id=id, run=id, skill="order", kind="workflow", said="", meant="", **fields)

    now = time.time()
    twins = [run("stopped", state="failed"), run("just killed", lease=now + LEASE - 1)]
    entries = SimpleNamespace(get=lambda id: None, twins=lambda *_: twins, whereabouts=lambda call_id: "elsewhere")
    request = machine.Request(run("repeat"), now, doubt=900, keep=900, has_own_key=False, stands_alone=True)
    assert machine.claim(entries, request) == machine.Verdict("wait", twins[1])


@pytest.fixture
def pay_in_doubt_once(paid):
    @skill
    async def pay() -> int:
        """Pay."""
        paid.append(1)
        if len(paid) == 1:
            raise ConnectionError
        return len(paid)

    return pay


async def test_a_settled_step_does_not_answer_an_identical_step_that_has_its_own_key(pay_in_doubt_once, paid):
    @skill(workflow=True)
    async def pay_twice(context: Context) -> list[int]:
        """Pay two instalments."""
        return [(await context.call("pay")).unwrap(), (await context.call("pay", key="second")).unwrap()]

    skills = SkillSet([pay_in_doubt_once, pay_twice])
    assert skills.store.keys.settle((await skills.call("pay_twice", key="k")).call_id, happened=True, value=1)
    assert (await skills.call("pay_twice", key="k")).value == [1, 2] and paid == [1, 1]


async def test_a_refusal_does_not_make_a_workflow_forget_a_step_with_its_own_key(pay_in_doubt_once, paid):
    @skill(workflow=True)
    async def order(context: Context) -> int:
        """Order."""
        return (await context.call("pay", key="own")).unwrap()

    async def refuse_a_second_payment(call, proceed):
        if call.name == "pay" and paid:
            raise SkillError("The bank is down.", "unavailable")
        return await proceed(call)

    skills = SkillSet([pay_in_doubt_once, order], middleware=[twice, refuse_a_second_payment])
    error = (await skills.call("order", key="k")).error
    assert not error.retryable and not error.nothing_ran and paid == [1]
