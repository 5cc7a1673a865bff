import asyncio
import threading

import pytest

from surehand import Context, SkillError, SkillSet, skill
from surehand.store import entries


@skill(workflow=True)
async def checkout(context: Context) -> None:
    """Check out."""
    (await context.call("pay")).unwrap()


def listed(skills):
    return {call.skill: call for call in skills.store.keys.unknown()}


@pytest.mark.parametrize("in_a_thread", [False, True])
@pytest.mark.parametrize(("nested", "key"), [("pay", None), ("pay", "its own"), ("checkout", None)])
async def test_a_write_counts_as_running_until_the_threads_nested_in_it_end(nested, key, in_a_thread):
    may_end = threading.Event()

    @skill(timeout=0.05)
    def pay() -> None:
        """Pay."""
        may_end.wait(30)

    async def order(context: Context) -> None:
        """Order."""
        (await context.call(nested, key=key)).unwrap()

    def order_in_a_thread(context: Context) -> None:
        """Order."""
        context.call_sync(nested, key=key).unwrap()

    skills = SkillSet([pay, checkout, skill(order_in_a_thread if in_a_thread else order, name="order")], "sqlite://")
    assert (await skills.call("order", key="k")).error.code == "outcome_unknown"
    doubt = listed(skills)["order"]
    assert doubt.is_running
    with pytest.raises(SkillError, match="still running"):
        skills.store.keys.settle(doubt.call_id, happened=False)
    may_end.set()
    async with asyncio.timeout(20):
        while listed(skills)["order"].is_running:
            await asyncio.sleep(0.01)


async def test_a_doubt_in_a_workflow_inside_a_write_can_be_settled():
    errors, paid = [ConnectionResetError()], []

    async def pay() -> None:
        """Pay."""
        if errors:
            raise errors.pop()
        paid.append(1)

    async def order(context: Context) -> None:
        """Order."""
        (await context.call("checkout")).unwrap()

    skills = SkillSet([pay, checkout, order], "sqlite://")
    assert (await skills.call("order", key="k")).error.code == "outcome_unknown"
    for doubt in skills.store.keys.unknown():
        assert skills.store.keys.settle(doubt.call_id, happened=False)
    assert (await skills.call("order", key="k")).ok and paid == [1]


@pytest.mark.parametrize(("effect", "is_allowed"), [("read", True), ("idempotent", True), ("write", False)])
async def test_a_workflow_that_is_a_read_makes_no_write(effect, is_allowed):
    ran = []

    @skill(effect=effect)
    async def pay() -> None:
        """Pay."""
        ran.append(1)

    result = await SkillSet([pay, checkout.with_options(effect="read")]).call("checkout", key="k")
    assert result.ok == bool(ran) == is_allowed
    assert is_allowed or (result.error.nothing_ran and "declared as a read" in result.error.message)


def test_the_unknown_writes_are_found_by_an_index(store_url):
    with SkillSet([], store_url) as skills, skills.store.database.transaction() as connection:
        is_sqlite = connection.dialect.name == "sqlite"
        if not is_sqlite:  # It would rather scan a table as small as this.
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        explain = "EXPLAIN QUERY PLAN" if is_sqlite else "EXPLAIN"
        plan = connection.exec_driver_sql(explain + entries._ALL_UNKNOWN.replace("?", "0")).all()
    assert "ix_surehand_entries_hold" in str(plan)
