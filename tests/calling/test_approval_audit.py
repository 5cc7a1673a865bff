"""Who may decide, and what is kept of it."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from doors.serving import until
from support import write

from surehand import Approval, Context, DefinitionError, Jobs, SkillError, SkillSet, Worker, skill
from surehand.cli import main

LI = Context("li", ["finance"], tenant="acme")
ZHAO, SUN = (Context(name, ["finance"], tenant="acme") for name in ("zhao", "sun"))
STRANGER = Context("zhao", ["finance"], tenant="globex")


@skill(approval=Approval(roles="finance", self_approval=False))
def refund(order: int = 1) -> str:
    """Refund."""
    return "refunded"


@skill(workflow=True)
async def close_account(context: Context) -> str:
    """Refund, as a step."""
    return (await context.call("refund")).unwrap()


@pytest.fixture
def skills(store_url):
    with SkillSet([refund, close_account], store_url, record=True) as made:
        yield made


def ask(skills, **arguments):
    return skills.call_sync("refund", arguments, context=LI).error.approval_id


def command(skills, *words):
    return CliRunner().invoke(main, [*words, "--store", skills.store.url])


def test_only_somebody_else_with_the_role_and_the_tenant_approves(skills):
    id, approvals = ask(skills), skills.store.approvals
    for by, objection in [
        (None, "named"),
        (Context(roles="finance"), "named"),
        (Context("wu"), "finance"),
        (LI, "own"),
    ]:
        with pytest.raises(SkillError, match=objection):
            approvals.decide(id, approved=True, by=by)
    with pytest.raises(SkillError, match="finance"):
        approvals.decide(id, approved=False, by=Context("wu", tenant="acme"))
    assert not any(approvals.decide(id, approved=answer, by=STRANGER) for answer in (True, False))
    assert [len(approvals.pending(tenant=tenant)) for tenant in ("acme", "globex", None)] == [1, 0, 1]

    before = datetime.now(UTC)
    assert approvals.decide(id, approved=True, by=ZHAO)
    done = skills.call_sync("refund", context=LI)
    request = approvals.get(id)
    assert (done.ok, request.decided_by) == (True, "zhao") and before <= request.decided_at <= datetime.now(UTC)
    skills.close()
    (record,) = json.loads(command(skills, "logs", "--id", done.call_id, "--json").stdout)
    assert record["approval"] == {"id": id, "state": "approved", "by": "zhao", "at": request.decided_at.isoformat()}


def test_the_first_decision_stands_and_a_change_keeps_it_on_file(skills):
    id, approvals = ask(skills), skills.store.approvals
    assert approvals.decide(id, approved=False, by=ZHAO)
    assert not approvals.decide(id, approved=True, by=SUN)
    with pytest.raises(SkillError):
        approvals.decide(id, approved=True, by=LI, change=True)
    assert skills.call_sync("refund", context=LI).error.code == "forbidden"
    denied_at = approvals.get(id).decided_at

    assert approvals.decide(id, approved=True, by=SUN, change=True) and skills.call_sync("refund", context=LI).ok
    assert not approvals.decide(id, approved=False, by=ZHAO, change=True)
    request = approvals.get(id)
    assert (request.state, request.decided_by) == ("approved", "sun")
    assert [(each.state, each.by, each.at) for each in request.replaced] == [("denied", "zhao", denied_at)]


def test_it_is_given_back_if_the_call_did_nothing():
    errors = [KeyError("No such order.")]

    @skill(approval=True, errors={KeyError: "not_found"})
    def pay() -> None:
        """Pay."""
        if errors:
            raise errors.pop()

    skills = SkillSet([pay])
    skills.store.approvals.decide(skills.call_sync("pay").error.approval_id, approved=True)
    results = [skills.call_sync("pay") for _ in range(3)]
    assert [each.error and each.error.code for each in results] == ["not_found", None, "approval_required"]


def test_of_racing_decisions_one_counts(skills):
    id, approvals = ask(skills), skills.store.approvals
    people = [Context(str(number), ["finance"]) for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        taken = list(pool.map(lambda by: approvals.decide(id, approved=by.user < "3", by=by), people))
    assert taken.count(True) == 1 and approvals.get(id).decided_by == str(taken.index(True))


def test_callers_may_decline_their_own_calls(skills):
    assert skills.store.approvals.decide(ask(skills), approved=False, by=Context("li", tenant="acme"))


@pytest.mark.parametrize(("answer", "runs"), [(ZHAO, True), (True, False), (LI, False), (STRANGER, False)])
def test_a_callback_is_held_to_the_same_rules(answer, runs):
    result = SkillSet([refund], approver=lambda _: answer).call_sync("refund", context=LI)
    assert result.ok if runs else result.error.code == "approval_required"


def test_a_cancelled_jobs_request_is_withdrawn(skills):
    jobs, approvals = Jobs(skills), skills.store.approvals
    with Worker(skills):
        job = jobs.submit_sync("close_account", context=LI).unwrap()
        id = until(lambda: jobs.get_sync(job.id).approval_id)
        assert jobs.cancel_sync(job.id, context=LI).ok
    assert (approvals.get(id).state, approvals.pending()) == ("withdrawn", [])
    assert not approvals.decide(id, approved=True, by=ZHAO, change=True)
    assert ask(skills) != id


def test_the_command_keeps_to_a_tenant():
    skills = SkillSet([refund], "sqlite:///store.db")
    id = ask(skills)
    assert [id in command(skills, "approvals", "list", "--tenant", each).stdout for each in ("acme", "x")] == [
        True,
        False,
    ]
    approve = ["approvals", "approve", id, "--user", "zhao", "--role", "finance", "--tenant"]
    assert "There is no approval" in command(skills, *approve, "globex").output
    assert command(skills, *approve, "acme").exit_code == 0 and skills.call_sync("refund", context=LI).ok


def test_a_manifest_says_it_too():
    manifest = "name: pay\ndescription: Pay.\nparameters: {}\nentrypoint: main:run\n"
    manifest += "approval: {roles: [finance, 7], self_approval: no}"
    skills = SkillSet.load(write({"pay/skill.yaml": manifest, "pay/main.py": "def run(): ..."}))
    assert skills["pay"].approval == Approval(roles=["finance", "7"], self_approval=False)
    with pytest.raises(DefinitionError, match="True or False"):
        Approval(self_approval="false")
