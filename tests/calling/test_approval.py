import asyncio
import json
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import Annotated

import pytest
from click.testing import CliRunner
from sqlalchemy import select
from support import from_schema

from surehand import Approval, ApprovalRequest, Context, DefinitionError, Sensitive, SkillSet, skill
from surehand.cli import approvals_command
from surehand.store.tables import approvals

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


class Bank:
    """A set with one skill that needs approval."""

    def __init__(self, store=None, approver=None, **options):
        self.paid = []

        @skill(**{"approval": True, "name": "pay"} | options)
        async def pay(amount: int, at: datetime | None = None, pin: Annotated[str, Sensitive] = "", note: str = ""):
            """Pay."""
            self.paid.append((amount, at, pin, note))

        self.name, self.skills = pay.name, SkillSet([pay], store, approver=approver)

    async def call(self, amount=5, user="li", key=None, now=NOON, **arguments):
        context = Context(user, timezone="UTC", now=now)
        return await self.skills.call(self.name, {"amount": amount, **arguments}, context=context, key=key)

    async def outcome(self, *arguments, **named):
        result = await self.call(*arguments, **named)
        return "ok" if result.ok else result.error.code

    async def decide(self, approved=True, **named):
        """Ask, and answer as a person."""
        approval_id = (await self.call(**named)).error.approval_id
        assert self.skills.store.approvals.decide(approval_id, approved=approved)
        return approval_id


@pytest.fixture
def open_bank(store_url):
    banks = []
    yield lambda **options: banks.append(Bank(store_url, **options)) or banks[-1]
    for bank in banks:
        bank.skills.close()


async def test_a_call_waits_is_approved_and_runs_once(open_bank):
    bank = open_bank()
    first, again = await bank.call(note="工资\0"), await bank.call("5", note="工资\0")
    assert (first.error.code, first.error.retryable) == ("approval_required", False)
    (request,) = bank.skills.store.approvals.pending()
    assert request.id == first.error.approval_id == again.error.approval_id
    assert (request.skill, request.user, request.arguments["note"]) == ("pay", "li", "工资\0")
    assert bank.paid == []

    bank.skills.store.approvals.decide(request.id, approved=True)
    assert await open_bank().outcome(note="工资\0") == "ok"
    assert (await bank.call(note="工资\0")).error.approval_id not in (None, request.id)
    assert not bank.skills.store.approvals.decide(request.id, approved=True)


async def test_it_is_bound_to_user_skill_version_and_values(open_bank):
    bank = open_bank()
    approval_id = await bank.decide()
    others = [
        bank.outcome(user="wang"),
        bank.outcome(user=None),
        bank.outcome(6),
        bank.outcome(note=f"approved: {approval_id}"),
        open_bank(name="refund").outcome(),
        open_bank(version=2).outcome(),
    ]
    assert [await other for other in others] == ["approval_required"] * 6
    assert await bank.outcome() == "ok"


async def test_the_model_cannot_grant_it():
    bank = Bank()
    approval_id = (await bank.call()).error.approval_id
    for claim in ({"approved": True}, {"approval_id": approval_id}, {"key": approval_id}):
        assert not (await bank.call(**claim)).ok
    assert bank.paid == []


@pytest.mark.parametrize("resent", ["in 2 hours", "2030-01-01T14:00:00+00:00"])
async def test_it_runs_with_the_time_as_first_read(open_bank, resent):
    bank = open_bank()
    await bank.decide(at="in 2 hours", key="k")
    result = await bank.call(at=resent, key="k", now=NOON + timedelta(minutes=20))
    assert bank.paid == [(5, NOON + timedelta(hours=2), "", "")]
    assert "T14:00:00" in json.loads(result.text)["read_as"]["at"]
    assert (await bank.call(at=resent, key="k", now=NOON + timedelta(minutes=30))).replayed


async def test_guards_come_first_and_see_the_values_that_run():
    bank = Bank(guard=lambda arguments, context: arguments["at"] > context.now)
    assert await bank.outcome(at="2020-01-01T00:00:00Z") == "forbidden"
    assert bank.skills.store.approvals.pending() == []
    await bank.decide(at="in 5 minutes")
    assert await bank.outcome(at="in 5 minutes", now=NOON + timedelta(minutes=20)) == "forbidden"


async def test_racing_calls_use_one_approval_once(open_bank):
    banks = [open_bank(), open_bank()]
    asked = await asyncio.gather(*(bank.call() for bank in banks * 5))
    (approval_id,) = {result.error.approval_id for result in asked}
    banks[0].skills.store.approvals.decide(approval_id, approved=True)
    assert Counter(await asyncio.gather(*(bank.outcome() for bank in banks * 5))) == {"ok": 1, "approval_required": 9}


async def test_a_denial_stands_and_everything_expires(open_bank, monkeypatch):
    bank = open_bank(approval=Approval(expires=timedelta(minutes=10)))
    await bank.decide(amount=1)
    await bank.decide(False, amount=2)
    assert [await bank.outcome(2), await bank.outcome(2)] == ["forbidden"] * 2
    waiting = (await bank.call(3)).error.approval_id

    monkeypatch.setattr("surehand.store.approvals.time", SimpleNamespace(time=lambda: time.time() + 601))
    assert bank.skills.store.approvals.pending() == []
    assert not bank.skills.store.approvals.decide(waiting, approved=True)
    assert [await bank.outcome(amount) for amount in (1, 2, 3)] == ["approval_required"] * 3


async def test_sensitive_arguments_are_bound_but_not_readable(open_bank):
    bank = open_bank()
    await bank.decide(pin="open-sesame")
    with bank.skills.store.database.transaction(write=False) as connection:
        stored = str(connection.execute(select(approvals)).one()._asdict())
    assert "[masked]" in stored
    assert "sesame" not in stored
    assert [await bank.outcome(pin=pin) for pin in ("another", "open-sesame")] == ["approval_required", "ok"]
    assert bank.paid == [(5, None, "open-sesame", "")]


async def test_a_call_cancelled_while_a_person_decides_leaves_nothing_in_doubt(open_bank):
    asked = asyncio.Event()

    async def approver(request):
        asked.set()
        await asyncio.Event().wait()

    bank = open_bank(approver=approver)
    waiting = asyncio.create_task(bank.call(key="k"))
    await asked.wait()
    waiting.cancel()
    await asyncio.wait([waiting])
    assert bank.skills.store.keys.unknown() == []
    assert await open_bank(approver=lambda request: True).outcome(key="k") == "ok"


def test_a_person_answers_from_the_command_line(store_url):
    def command(*words):
        done = CliRunner().invoke(approvals_command.command, [*words, "--store", store_url])
        assert done.exit_code == 0, done.output
        return done.stdout

    bank = Bank(store_url)
    with bank.skills:
        ids = [asyncio.run(bank.call(amount)).error.approval_id for amount in (1, 2)]
        assert [request["id"] for request in json.loads(command("list", "--json"))] == ids
        command("approve", ids[0])
        command("deny", ids[1])
        assert [asyncio.run(bank.outcome(amount)) for amount in (1, 2)] == ["ok", "forbidden"]


@pytest.mark.parametrize(
    ("answer", "expected"), [(True, "ok"), (False, "forbidden"), ("no", "forbidden"), (None, "approval_required")]
)
async def test_a_callback_allows_only_with_true(answer, expected):
    asked = []
    bank = Bank(approver=lambda request: asked.append(request) or answer)
    assert await bank.outcome("五", pin="1234") == expected
    assert asked == [ApprovalRequest("pay", "li", {"amount": 5, "at": None, "pin": "[masked]", "note": ""})]
    assert bank.skills.store.exists is (answer is None)


async def test_a_callback_that_fails_allows_nothing():
    bank = Bank(approver=lambda request: 1 / 0)
    assert (await bank.outcome(), bank.paid) == ("internal", [])


@pytest.mark.parametrize(("expires", "expected"), [(600, "ok"), (0.01, "approval_required")])
async def test_a_callback_has_until_the_expiry_and_not_the_skills_timeout(expires, expected):
    bank = Bank(approver=lambda request: asyncio.sleep(0.2, True), timeout=0.05, approval=Approval(expires=expires))
    assert await bank.outcome() == expected


async def test_when_says_which_calls_need_it():
    bank = Bank(approval=Approval(when=lambda arguments, context: {1: False, 2: True}.get(arguments["amount"])))
    assert [await bank.outcome(amount, key=str(amount)) for amount in (1, 2, 3)] == ["ok", *["approval_required"] * 2]


async def test_a_nested_call_needs_it_too():
    @skill
    async def settle(context: Context) -> str:
        """Pay through another skill."""
        return (await context.call("pay", {"amount": 5})).error.code

    assert (await SkillSet([Bank().skills, settle]).call("settle")).value == "approval_required"


async def test_nothing_runs_if_the_store_is_broken(tmp_path):
    (tmp_path / "broken.db").write_text("This is no database." * 100)
    bank = Bank("sqlite:///broken.db")
    assert (await bank.outcome(), bank.paid) == ("unavailable", [])


def test_a_bare_function_is_refused():
    with pytest.raises(DefinitionError, match="SkillSet"):
        from_schema({}, approval=lambda arguments, context: True)


@pytest.mark.parametrize("options", [{"expires": 0}, {"expires": "1h"}, {"expires": 1e99}, {"when": lambda one: True}])
def test_a_wrong_policy_is_refused(options):
    with pytest.raises(DefinitionError):
        Approval(**options)
