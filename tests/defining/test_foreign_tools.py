"""Real tools of each framework, straight in a set."""

import asyncio
import base64
from dataclasses import dataclass
from datetime import date
from typing import Annotated, NewType

import agents
import pydantic_ai
import pytest
from fastapi import Depends
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import (
    BaseTool,
    BaseToolkit,
    InjectedToolArg,
    InjectedToolCallId,
    StructuredTool,
    Tool,
    ToolException,
    tool,
)
from langgraph.prebuilt import InjectedState, ToolRuntime
from pydantic import AfterValidator, SecretStr, TypeAdapter
from pydantic_ai import FunctionToolset, ModelRetry, RunContext
from support import python

from surehand import Context, DefinitionError, Media, SkillError, SkillSet, skill

PNG = b"\x89PNG\r\n\x1a\n"
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
UserId = NewType("UserId", str)
FRAMEWORKS = {"langchain": tool, "pydantic-ai": pydantic_ai.Tool, "openai-agents": agents.function_tool}
each_framework = pytest.mark.parametrize("wrap", FRAMEWORKS.values(), ids=FRAMEWORKS)


@dataclass
class Shop:
    name: str


def even(number):
    if number % 2:
        raise ValueError("must be even")
    return number


def fields(skills, name):
    return list(skills[name].schema.get("properties", ()))


@each_framework
async def test_a_tool_is_repaired_checked_and_run_once(wrap):
    booked = []

    def book(day: date, seats: Annotated[int, AfterValidator(even)], note: str = "none") -> dict:
        """Book seats."""
        booked.append((day, seats, note))
        return {"seats": seats}

    skills = SkillSet([wrap(book)])
    assert (skills["book"].description, skills["book"].effect) == ("Book seats.", "write")
    assert skills["book"].schema["required"] == ["day", "seats"]
    for _ in range(2):
        assert (await skills.call("book", "{'day': '2027-03-01', 'seats': '2'}", key="k")).value == {"seats": 2}
    assert (await skills.call("book", {"day": "2027-03-01", "seats": 2, "user": 1})).error.code == "invalid_arguments"
    odd = (await skills.call("book", {"day": "2027-03-01", "seats": 3})).error
    assert odd.code == "invalid_arguments" and "seats: must be even" in odd.message
    assert booked == [(date(2027, 3, 1), 2, "none")]


@each_framework
async def test_a_crash_is_never_a_success_and_shows_nothing(wrap):
    async def pay(how: str) -> str:
        """Pay."""
        if how == "refuse":
            raise SkillError("No such account.", "not_found")
        if how == "validate":
            TypeAdapter(int).validate_python("private")
        raise RuntimeError("private")

    skills = SkillSet([wrap(pay), skill(wrap(pay), name="look", effect="read")])
    assert (await skills.call("pay", {"how": "refuse"})).error.code == "not_found"
    for how in ("crash", "validate"):
        result = await skills.call("pay", {"how": how})
        assert result.error.code == "outcome_unknown" and "private" not in result.text
    assert (await skills.call("look", {"how": "crash"})).error.code == "internal"


@each_framework
def test_a_parameter_that_only_a_third_framework_hides_is_refused(wrap):
    def orders(user_id: Annotated[str, Depends(lambda: "li")]) -> str:
        """List orders."""

    with pytest.raises(DefinitionError, match=r"'user_id' \(Depends\)"):
        SkillSet([wrap(orders)])


@pytest.mark.parametrize(
    ("wrap", "error"),
    [
        (tool, ToolException),
        (lambda function: StructuredTool.from_function(function, handle_tool_error=True), ToolException),
        (pydantic_ai.Tool, ModelRetry),
        (pydantic_ai.Tool, pydantic_ai.exceptions.ToolFailed),
    ],
)
async def test_a_frameworks_own_error_reaches_the_model_and_blocks_nothing(wrap, error):
    tries = []

    def checkout() -> str:
        """Switch branches."""
        tries.append(1)
        if len(tries) == 1:
            raise error("No such branch.")
        return "done"

    skills = SkillSet([wrap(checkout)])
    failure = (await skills.call("checkout")).error
    assert failure.code == "failed" and "No such branch." in failure.message
    assert (await skills.call("checkout")).value == "done"


def test_no_framework_is_imported_for_a_plain_skill():
    code = """
import sys, surehand
def add(a: int) -> int:
    "Add."
surehand.SkillSet([add])
print({"langchain_core", "pydantic_ai", "agents", "mcp", "fastmcp", "fastapi"} & sys.modules.keys())"""
    assert python("-c", code).stdout == "set()\n"


async def test_langchain_hidden_parameters_are_supplied():
    @tool
    def whoami(
        user: Annotated[UserId, InjectedToolArg],
        context: Annotated[Context, InjectedToolArg()],
        call: Annotated[str, InjectedToolCallId],
        config: RunnableConfig,
    ) -> str:
        """Say who calls."""
        return f"{user} {context.user} {call} {config['configurable']['region']}"

    skills = SkillSet([whoami], provide={UserId: "u1"})
    context = Context(user="li", provide={RunnableConfig: {"configurable": {"region": "eu"}}})
    result = await skills.call("whoami", context=context)
    assert fields(skills, "whoami") == [] and result.value == f"u1 li {result.call_id} eu"
    assert (await skills.call("whoami", {"user": "admin"})).error.code == "invalid_arguments"


async def test_langchain_a_schema_by_hand_does_not_show_a_hidden_parameter():
    def orders(user: Annotated[UserId, InjectedToolArg], **rest):
        return {"user": user, **rest}

    schema = {"properties": {"user": {}, "type": {}, "args": {}, "page": {"default": 1}}, "required": ["user"]}
    made = StructuredTool(name="orders", description="List.", args_schema=schema, func=orders)
    skills = SkillSet([made], provide={UserId: "u1"})
    assert fields(skills, "orders") == ["type", "args", "page"]
    assert (await skills.call("orders")).value == {"user": "u1"}  # And no default.
    assert '"user": "u1"' in (await skills.call("orders", {"type": "tool_call", "args": {"user": "admin"}})).value


@pytest.mark.parametrize("annotation", [Annotated[str, InjectedToolArg], Annotated[dict, InjectedState], ToolRuntime])
def test_langchain_what_cannot_be_supplied_is_refused(annotation):
    def orders(hidden: annotation) -> str:
        """List orders."""

    with pytest.raises(DefinitionError, match="'hidden'"):
        SkillSet([tool(orders)])


async def test_langchain_classes_toolkits_and_content_blocks():
    class Chart(BaseTool):
        name: str = "chart"
        description: str = "Draw."
        api_key: SecretStr = SecretStr("lc-9f8e7d6c5b4a3210")

        def _run(self, title: str, run_manager=None):
            return [self.api_key.get_secret_value(), {"type": "image_url", "image_url": {"url": PNG_URL}}]

    class Kit(BaseToolkit):
        def get_tools(self):
            return [Chart(), Tool("shout", str.upper, "Shout.")]

    skills = SkillSet([Kit()])
    assert (await skills.call("shout", {"tool_input": "hi"})).value == "HI"
    result = await skills.call("chart", {"title": "Sales"})
    assert fields(skills, "chart") == ["title"] and result.media[0].data == PNG and "lc-9f8e" not in result.text


async def test_pydantic_ai_deps_approval_and_media():
    toolset = FunctionToolset()

    @toolset.tool(requires_approval=True)
    def refund(ctx: RunContext[Shop], amount: int) -> str:
        """Refund."""
        return f"{ctx.deps.name} {amount} {ctx.tool_call_approved}"

    @toolset.tool_plain
    def chart() -> pydantic_ai.ToolReturn:
        """Draw."""
        return pydantic_ai.ToolReturn("Sales", content=[pydantic_ai.BinaryContent(PNG, media_type="image/png")])

    assert (await SkillSet([toolset]).call("refund", {"amount": 1})).error.code == "approval_required"
    skills = SkillSet([toolset], provide={Shop: Shop("tea")}, approver=lambda request: True)
    assert fields(skills, "refund") == ["amount"]
    assert (await skills.call("refund", {"amount": 1})).value == "tea 1 True"
    title, image = (await skills.call("chart")).value
    assert title == "Sales" and isinstance(image, Media)
    with pytest.raises(DefinitionError, match="merge"):
        skills.add(toolset)


async def test_pydantic_ai_wrappers_still_hold():
    paid, asked, offered = [], [], ["pay"]

    def pay(amount: int) -> None:
        """Pay."""
        paid.append(amount)

    toolset = FunctionToolset([pay]).filtered(lambda ctx, definition: definition.name in offered)
    toolset = toolset.approval_required(lambda ctx, definition, arguments: arguments["amount"] > 100).prefixed("bank")
    skills = SkillSet(approver=lambda request: asked.append(request.arguments) or request.arguments["amount"] < 900)
    skills.merge(toolset, prefix="eu")
    results = [await skills.call("eu_bank_pay", {"amount": amount}) for amount in (1, 200, 999)]
    assert [each.ok for each in results] == [True, True, False]
    assert paid == [1, 200] and asked == [{"amount": 200}, {"amount": 999}]
    offered.clear()
    assert (await skills.call("eu_bank_pay", {"amount": 2})).error.code == "forbidden"


async def test_pydantic_ai_prepare_and_a_request_for_approval():
    async def only_admins(ctx: RunContext[Context], definition):
        return definition if "admin" in ctx.deps.roles else None

    def wipe(ctx: RunContext[Context]) -> str:
        """Wipe."""
        if not ctx.tool_call_approved:
            raise pydantic_ai.ApprovalRequired
        return "wiped"

    made, admin = pydantic_ai.Tool(wipe, prepare=only_admins), Context(roles=["admin"])
    assert "approval=True" in (await SkillSet([made]).call("wipe", context=admin)).text
    skills = SkillSet([skill(made, approval=True)], approver=lambda request: True)
    assert (await skills.call("wipe")).error.code == "forbidden"
    assert (await skills.call("wipe", context=admin)).value == "wiped"


async def test_pydantic_ai_its_own_timeout_leaves_a_write_in_doubt():
    async def send() -> None:
        """Send."""
        await asyncio.Event().wait()

    skills = SkillSet([skill(pydantic_ai.Tool(send, timeout=0.01), timeout=30)])
    assert (await skills.call("send")).error.code == "outcome_unknown"


async def test_openai_agents_context_approval_and_guardrails():
    outputs = agents.ToolGuardrailFunctionOutput

    @agents.tool_input_guardrail
    def no_thirteen(data):
        return outputs.reject_content("Unlucky.") if "13" in data.context.tool_arguments else outputs.allow()

    @agents.tool_output_guardrail
    def no_seven(data):
        return outputs.reject_content("Withheld.") if "7" in data.output else outputs.allow()

    async def is_large(ctx, arguments, call_id):
        return arguments["amount"] > 100

    @agents.function_tool(
        needs_approval=is_large,
        is_enabled=lambda ctx, agent: ctx.context.user != "guest",
        tool_input_guardrails=[no_thirteen],
        tool_output_guardrails=[no_seven],
    )
    def refund(ctx: agents.RunContextWrapper[Context], amount: int) -> str:
        """Refund."""
        return f"{ctx.context.user} {amount}"

    async def call(amount, user="li"):
        result = await SkillSet([refund]).call("refund", {"amount": amount}, context=Context(user=user))
        return result.value or result.error.code

    assert [await call(each) for each in (1, 13, 7, 200)] == ["li 1", "forbidden", "Withheld.", "approval_required"]
    assert await call(1, "guest") == "forbidden"


async def test_openai_agents_an_error_function_gives_the_words_but_not_the_outcome():
    @agents.function_tool(failure_error_function=lambda ctx, error: "The bank is down.")
    def pay() -> str:
        """Pay."""
        raise OSError

    @agents.function_tool
    def chart() -> agents.ToolOutputImage:
        """Draw."""
        return agents.ToolOutputImage(image_url=PNG_URL)

    skills = SkillSet([pay, chart])
    failure = (await skills.call("pay")).error
    assert failure.code == "outcome_unknown" and "The bank is down." in failure.message
    assert (await skills.call("chart")).media[0].data == PNG
    context = agents.tool_context.ToolContext(None, tool_name="pay", tool_call_id="1", tool_arguments="{}")
    assert await pay.on_invoke_tool(context, "{}") == "The bank is down."  # The user's tool is as it was.
