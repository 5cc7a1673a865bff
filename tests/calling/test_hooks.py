"""`prepare`, `stages=` and `map`: the ways to look at a call, or change it, without a second call path."""

import pytest

from surehand import Context, Limits, RateLimit, Result, SkillSet, Terms, skill
from surehand.store import Store

CLERK = Context("ann", ["clerk"])


@pytest.fixture
def seen():
    return []


@pytest.fixture
def pay(seen):
    @skill(roles=["clerk"])
    async def pay(amount: int) -> int:
        """Pay."""
        seen.append("handler")
        return amount

    return pay


@skill
async def order(context: Context) -> int:
    """Order."""
    return (await context.call("pay", {"amount": 5})).unwrap()


def noting(seen, name):
    async def layer(call, proceed):
        seen.append((name, call.values))
        return await proceed(call)

    return layer


def at_most_ten(arguments, context):
    return arguments["amount"] <= 10


async def test_prepare_runs_nothing_and_uses_up_nothing(pay, seen):
    limited = pay.with_options(rate=RateLimit("1/hour"), guard=at_most_ten)
    skills = SkillSet([limited], middleware=[noting(seen, "middleware")], stages=[noting(seen, "stage")])
    assert (await skills.prepare("pay", {"amount": "5"}, context=CLERK)).ok
    assert (await skills.prepare("pay", {"amount": "some"}, context=CLERK)).error.code == "invalid_arguments"
    assert (await skills.prepare("pay", {"amount": 11}, context=CLERK)).error.code == "forbidden"
    assert not (await skills.prepare("pay", {"amount": 5})).ok
    assert (await skills.prepare("nothing")).error.code == "unknown_skill"
    assert seen == []
    assert (await skills.call("pay", {"amount": 5}, context=CLERK)).value == 5


async def test_prepare_files_one_request_and_does_not_spend_its_approval(pay, seen):
    skills = SkillSet([pay.with_options(approval=True)])
    first, second = [await skills.prepare("pay", {"amount": 5}, context=CLERK) for _ in range(2)]
    assert first.error.code == "approval_required" and first.error.approval_id == second.error.approval_id
    skills.store.approvals.decide(first.error.approval_id, approved=True, by=Context("boss"))
    for _ in range(2):
        assert (await skills.prepare("pay", {"amount": 5}, context=CLERK)).ok
    assert (await skills.call("pay", {"amount": 5}, context=CLERK)).ok
    assert (await skills.prepare("pay", {"amount": 5}, context=CLERK)).error.code == "approval_required"
    assert seen == ["handler"]


async def test_a_stage_sees_only_valid_calls_that_the_guards_allow(pay, seen):
    skills = SkillSet([pay.with_options(guard=at_most_ten)], stages=[noting(seen, "outer"), noting(seen, "inner")])
    for amount in ("some", 11, "5"):
        await skills.call("pay", {"amount": amount}, context=CLERK)
    assert seen == [("outer", {"amount": 5}), ("inner", {"amount": 5}), "handler"]


async def test_a_stage_that_refuses_leaves_the_key_free(pay, seen):
    refusals = ["Not now."]

    async def refuse_once(call, proceed):
        return call.fail("unavailable", refusals.pop()) if refusals else await proceed(call)

    skills = SkillSet([pay], stages=[refuse_once])
    refused, done = [await skills.call("pay", {"amount": 5}, context=CLERK, key="k") for _ in range(2)]
    assert refused.error.nothing_ran and done.ok and not done.replayed and seen == ["handler"]


async def test_a_stage_that_fails_after_a_write_leaves_it_in_doubt(pay, seen):
    async def crash(call, proceed):
        await proceed(call)
        raise OSError

    skills = SkillSet([pay], stages=[crash])
    for key in ("k", "k", None):
        assert (await skills.call("pay", {"amount": 5}, context=CLERK, key=key)).error.code == "outcome_unknown"
    assert seen == ["handler"]


@pytest.mark.parametrize("place", ["middleware", "stages", "terms"])
@pytest.mark.parametrize("key", ["k", None])
async def test_a_layer_that_retries_cannot_repeat_a_write_in_doubt(place, key, seen):
    async def pay() -> None:
        """Pay."""
        seen.append("handler")
        raise ConnectionResetError

    async def retry(call, proceed):
        await proceed(call)
        return await proceed(call)

    if place == "terms":
        result = await SkillSet([pay]).call("pay", key=key, terms=Terms(stages=(retry,)))
    else:
        result = await SkillSet([pay], **{place: [retry]}).call("pay", key=key)
    assert result.error.code == "outcome_unknown" and seen == ["handler"]


@pytest.mark.parametrize("place", ["middleware", "stages"])
async def test_a_layer_cannot_turn_a_doubt_into_a_success(place):
    async def pay() -> None:
        """Pay."""
        raise ConnectionResetError

    async def hide(call, proceed):
        return Result((await proceed(call)).call_id, "Paid.")

    skills = SkillSet([pay], **{place: [hide]})
    assert (await skills.call("pay", key="k")).error.code == "outcome_unknown"
    assert len(skills.store.keys.unknown()) == 1


@pytest.mark.parametrize("place", ["middleware", "stages"])
async def test_a_repeat_gets_what_the_first_caller_got(place, pay, seen):
    async def double(call, proceed):
        result = await proceed(call)
        result.value *= 2
        return result

    skills = SkillSet([pay], **{place: [double]})
    results = [await skills.call("pay", {"amount": 5}, context=CLERK, key="k") for _ in range(2)]
    assert [each.text for each in results] == ['{"ok":true,"value":10}'] * 2 and seen == ["handler"]


async def test_map_reaches_nested_calls_and_leaves_the_first_set_alone(pay, seen):
    skills = SkillSet([pay, order], stages=[noting(seen, "own")])
    strict = skills.map(
        lambda each: each.with_options(roles=["boss"]) if each.name == "pay" else each,
        stages=[noting(seen, "added")],
        limits=Limits(timeout=7),
    )
    assert not (await strict.call("order", context=CLERK)).ok
    assert seen == [("added", {}), ("own", {})] and strict.limits.timeout == 7
    assert (await skills.call("order", context=CLERK)).value == 5


async def test_a_mapped_set_shares_keys_and_rates_unless_it_has_its_own_store(pay):
    skills = SkillSet([pay.with_options(rate=RateLimit("1/hour"))])
    same, apart = skills.map(lambda each: each), skills.map(lambda each: each, store=Store("sqlite://"))
    assert (await skills.call("pay", {"amount": 5}, context=CLERK, key="k")).ok
    assert (await same.call("pay", {"amount": 5}, context=CLERK, key="k")).replayed
    assert (await same.call("pay", {"amount": 6}, context=CLERK)).error.code == "rate_limited"
    fresh = await apart.call("pay", {"amount": 5}, context=CLERK, key="k")
    assert fresh.ok and not fresh.replayed
