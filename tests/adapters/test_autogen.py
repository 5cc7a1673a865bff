import asyncio
import json

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import ToolCallExecutionEvent
from autogen_core import AgentId, CancellationToken, FunctionCall, SingleThreadedAgentRuntime
from autogen_core.models import ChatCompletionClient, CreateResult, RequestUsage
from autogen_core.tool_agent import ToolAgent
from doors.contract import CLERK, GUEST
from doors.frameworks import LATER, MORNING, FrameworkContract, code, diary

from surehand import SkillSet, skill
from surehand.adapters.autogen import tools, workbench
from surehand.core.names import wire_name


class Scripted(ChatCompletionClient):
    """Makes one call a turn, always as "call_0", and then says "done"."""

    model_info = capabilities = {"function_calling": True, "vision": False, "family": "unknown"}  # noqa: RUF012
    create_stream = close = actual_usage = total_usage = count_tokens = remaining_tokens = None

    def __init__(self, *calls):
        self.calls = list(calls)

    async def create(self, messages, *, tools=(), **_):
        self.offered, content = [tool["name"] for tool in tools], "done"
        if self.calls:
            name, arguments = self.calls.pop(0)
            content = [FunctionCall("call_0", json.dumps(arguments), name)]
        return CreateResult(finish_reason="stop", content=content, usage=RequestUsage(0, 0), cached=False)


async def run(model, **options):
    done = await AssistantAgent("clerk", model, max_tool_iterations=9, **options).run(task="Go.")
    return [event.content[0] for event in done.messages if isinstance(event, ToolCallExecutionEvent)]


class TestAutoGen(FrameworkContract):
    async def call(self, skills, name, arguments, context, request):
        model = Scripted((wire_name(name), arguments))
        (answer,) = await run(model, tools=tools(skills, context=context, turn=lambda: request))
        return answer.content if wire_name(name) in model.offered else None

    def test_sync_use_and_a_reused_id(self):
        model = Scripted(*[("pay", {"amount": amount}) for amount in (5, 5, "some", 6)])
        answers = asyncio.run(run(model, tools=tools(self.skills)))
        assert ([answer.is_error for answer in answers], self.shop.paid) == ([False, False, True, False], [5, 5, 6])

    async def test_the_workbench_follows_the_caller(self):
        callers = []
        bench = workbench(self.skills, context=lambda: callers[-1])
        for context, allowed in [(CLERK, True), (GUEST, False)]:
            callers.append(context)
            model = Scripted((wire_name("账户.谁"), {}))
            (answer,) = await run(model, workbench=bench)
            assert (wire_name("账户.谁") in model.offered, not answer.is_error) == (allowed, allowed)

    async def test_a_tool_agent_of_the_core(self):
        runtime = SingleThreadedAgentRuntime()
        await ToolAgent.register(runtime, "tools", lambda: ToolAgent("Tools.", tools(self.skills)))
        runtime.start()
        answer = await runtime.send_message(FunctionCall("c", '{"amount": "五"}', "pay"), AgentId("tools", "default"))
        await runtime.stop()
        assert (answer.content, self.shop.paid) == ('{"ok":true,"value":1}', [5])


async def test_approval_waits_in_the_store():
    skills, booked = diary()
    call = ("book", {"at": "in 2 hours"})
    answers = await run(Scripted(call, call), tools=tools(skills, context=MORNING))
    assert [code(answer.content) for answer in answers] == ["approval_required"] * 2
    skills.store.approvals.decide(skills.store.approvals.pending()[0].id, approved=True)
    await run(Scripted(call, call), tools=tools(skills, context=LATER))
    assert booked == ["11:00"]


async def test_the_token_cancels_a_call():
    token = CancellationToken()

    @skill(effect="read")
    async def wait() -> None:
        """Wait."""
        token.cancel()
        await asyncio.sleep(60)

    with pytest.raises(asyncio.CancelledError):
        await tools(SkillSet([wait]))[0].run_json({}, token)
