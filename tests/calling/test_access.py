import asyncio
import re
from datetime import date, datetime

import pytest
from pydantic import BaseModel
from support import from_fields, from_schema, from_type, python

from surehand import AllowList, Context, DefinitionError, SkillError, SkillSet, skill


@skill(roles=["admin", "owner"])
def wipe(table: str, context: Context) -> str:
    """Empty a table."""
    return f"{context.user} wiped {table}"


@skill
async def tidy(context: Context) -> str:
    """Tidy up."""
    result = await context.call("wipe", {"table": "logs"})
    return result.value if result.ok else result.error.code


@pytest.mark.parametrize(
    ("context", "allowed"),
    [
        (None, False),
        (Context(user="admin"), False),
        (Context(roles="administrator"), False),
        (Context(roles="admin"), True),
        (Context(roles=["guest", "owner"]), True),
    ],
)
def test_roles_hide_a_skill_and_refuse_its_call(context, allowed):
    skills = SkillSet([wipe, tidy])
    assert (wipe in skills.visible(context)) is allowed
    assert ("wipe" in str(skills.tools("openai", context=context))) is allowed
    assert ("wipe" in skills.call_sync("wpie", context=context).text) is allowed
    assert skills.call_sync("wipe", {"table": "logs"}, context=context).ok is allowed


def test_a_refusal_tells_nothing_of_the_parameters():
    result = SkillSet([wipe]).call_sync("wipe", {"roles": ["admin"], "context": {"roles": ["admin"]}})
    assert result.error.code == "forbidden"
    assert "table" not in result.text


def test_nested_calls_carry_the_caller():
    skills = SkillSet([wipe, tidy])
    assert skills.call_sync("tidy", context=Context("li")).value == "forbidden"
    assert skills.call_sync("tidy", context=Context("li", "admin")).value == "li wiped logs"


def test_a_user_who_lost_the_role_gets_no_replay():
    skills = SkillSet([wipe])
    assert skills.call_sync("wipe", {"table": "a"}, context=Context("li", "admin"), key="k").ok
    assert skills.call_sync("wipe", {"table": "a"}, context=Context("li"), key="k").error.code == "forbidden"


def test_a_guard_sees_repaired_values_with_defaults():
    seen = []

    @skill(guard=lambda arguments, context: not seen.append((arguments, context.user)))
    def book(seats: int, day: date, context: Context, room: str = "hall") -> None:
        """Book seats."""

    context = Context("li", now=datetime(2030, 1, 1, 12))
    assert SkillSet([book]).call_sync("book", '{seats: "十二", day: "明天"}', context=context).ok
    assert seen == [({"seats": 12, "day": date(2030, 1, 2), "room": "hall"}, "li")]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("verdict", "allowed"),
    [(True, True), (re.match("a", "a"), True), (False, False), (None, False), ("", False), ("Too much.", False)],
)
async def test_a_guard_must_say_yes(verdict, allowed, is_async):
    async def later(arguments, context):
        return verdict

    runs = []
    guard = later if is_async else lambda arguments, context: verdict
    result = await from_schema({}, handler=lambda: runs.append(1), guard=guard).call("probe")
    assert result.ok is bool(runs) is allowed
    if not allowed:
        assert result.error.code == "forbidden"
        assert (verdict or "not allowed") in result.error.message


@pytest.mark.parametrize(("error", "code"), [(KeyError("x"), "internal"), (SkillError("No.", "conflict"), "conflict")])
async def test_a_guard_that_raises_refuses(error, code):
    def guard(arguments, context):
        raise error

    assert (await from_schema({}, effect="write", guard=guard).call("probe")).error.code == code


async def test_a_guard_that_hangs_refuses():
    skills = from_schema({}, effect="write", guard=lambda *_: asyncio.Event().wait(), timeout=0.05)
    assert (await skills.call("probe")).error.code == "timeout"


async def test_every_guard_must_pass_and_the_first_refusal_is_told():
    skills = from_schema({}, guard=[lambda *_: True, lambda *_: "Second.", lambda *_: "Third."])
    assert (await skills.call("probe")).error.message == "Second."


@pytest.mark.parametrize(
    ("to", "allowed"),
    [
        ("li@example.com", True),
        ("Li.Lei+x@EXAMPLE.com", True),
        ("Boss@partner.example", True),
        (["a@example.com", "b@example.com"], True),
        (None, True),
        ("", False),
        ("other@partner.example", False),
        (["a@example.com", "b@other.example"], False),
        ("a@sub.example.com", False),
        ("a@example.com.other.example", False),
        ("a@other.example,b@example.com", False),
        ("a%other.example@example.com", False),
        ("a@example.com\n", False),
        ("*@example.com", False),
    ],
)
async def test_an_allow_list_of_recipients(to, allowed):
    guard = AllowList("value", "*@example.com, boss@partner.example,".split(","))  # noqa: SIM905 (as a setting is read)
    result = await from_type(str | list[str] | None, guard=guard).call("probe", {"value": to})
    assert result.ok is allowed
    assert allowed or result.error.code == "forbidden"


async def test_an_allow_list_of_numbers():
    skills = from_type(float, guard=AllowList("value", [1, 2.5]))
    assert [(await skills.call("probe", {"value": value})).ok for value in (1, "2.5", 2)] == [True, True, False]


async def test_an_allow_list_checks_each_field_and_defaults_too():
    class Mail(BaseModel):
        to: str
        cc: str = "archive@other.example"

    @skill(input_model=Mail, guard=AllowList(["to", "cc"], "*@example.com"))
    def send(mail: Mail) -> None:
        """Send."""

    skills = SkillSet([send])
    assert "cc: " in (await skills.call("send", {"to": "a@example.com"})).error.message
    assert (await skills.call("send", {"to": "a@example.com", "cc": "b@example.com"})).ok


@pytest.mark.parametrize(
    "options", [{"guard": AllowList("too", [])}, {"guard": lambda arguments: True}, {"guard": True}, {"roles": ""}]
)
def test_a_check_that_could_not_work_is_refused(options):
    with pytest.raises(DefinitionError):
        from_fields({"to": {"type": "string"}}, **options)


def test_a_skill_without_these_options_loads_none_of_their_code(tmp_path):
    program = """
import sys
from surehand import Skill, SkillSet
plain = Skill.from_schema(name="plain", description="Write.", parameters={}, handler=lambda: 1)
assert SkillSet([plain]).call_sync("plain").ok
print(*sys.modules)
"""
    loaded = set(python("-c", program, check=True).stdout.split())
    stages = {
        f"surehand.{name}" for name in ("calling.claims", "calling.rates_shared", "jobs.submit", "workflow.steps")
    }
    assert "surehand.calling.stages.run" in loaded
    assert loaded.isdisjoint({*stages, "cachetools", "redis", "sqlalchemy"})
    assert not list(tmp_path.iterdir())
