import json
import time
from base64 import b64decode

import pytest
from doors.contract import CLERK, GUEST, Shop
from doors.frameworks import LATER, LOOSE, MORNING, FrameworkContract, code, diary
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy
from langsmith import tracing_context

from surehand.adapters.langchain import tools
from surehand.adapters.langchain_agent import middleware
from surehand.core.names import wire_name

GO = {"messages": [("user", "Go.")]}
THREAD = {"configurable": {"thread_id": "t"}}


@pytest.fixture(autouse=True)
def no_upload():
    with tracing_context(enabled=False):
        yield


class Scripted(BaseChatModel):
    """Makes one call a turn, always as "call_0", and then says "done"."""

    calls: list = []  # noqa: RUF012
    offered: list = []  # noqa: RUF012
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        self.offered = [tool.name for tool in tools]
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        turn, reply = sum(isinstance(message, AIMessage) for message in messages), AIMessage("done")
        for name, arguments in self.calls[turn : turn + 1]:
            kind = "invalid_tool_calls" if isinstance(arguments, str) else "tool_calls"
            reply = AIMessage("", **{kind: [{"name": name, "args": arguments, "id": "call_0"}]})
        return ChatResult(generations=[ChatGeneration(message=reply)])


def answers(state):
    return [message for message in state["messages"] if isinstance(message, ToolMessage)]


def graph(node, **options):
    builder = StateGraph(MessagesState).add_node("tools", node, **options).set_entry_point("tools")
    return builder.compile(InMemorySaver())


def asking(*calls):
    listed = [{"name": name, "args": arguments, "id": "call_0"} for name, arguments in calls]
    return {"messages": [AIMessage("", tool_calls=listed)]}


def answer(state, approved):
    return Command(resume={state["__interrupt__"][0].value["id"]: approved})


class TestLangChain(FrameworkContract):
    @pytest.fixture(autouse=True)
    def no_checkpoints(self):
        self.saved = {}

    async def call(self, skills, name, arguments, context, request):
        sent, saver = (request, name, json.dumps(arguments), context), InMemorySaver()
        model = Scripted(calls=[(wire_name(name), arguments)])
        agent = create_agent(model, tools(skills), checkpointer=saver, interrupt_before=["tools"])
        if sent in self.saved:  # As after a crash: the last checkpoint is the one before the tools ran.
            await saver.aput({"configurable": {"thread_id": "t", "checkpoint_ns": ""}}, *self.saved[sent])
        else:
            await agent.ainvoke(GO, THREAD, context=context)
            last = await saver.aget_tuple(THREAD)
            self.saved[sent] = (last.checkpoint, last.metadata, last.checkpoint["channel_versions"])
        text, *files = answers(await agent.ainvoke(None, THREAD, context=context))[0].content_blocks
        self.files = [b64decode(block["base64"]) for block in files]
        return text["text"]

    def test_sync_use_and_a_reused_id(self):
        model = Scripted(calls=[("pay", {"amount": amount}) for amount in (5, 5, 6, "some")])
        state = create_agent(model, tools(self.skills), checkpointer=InMemorySaver()).invoke(GO, THREAD)
        assert [message.status for message in answers(state)] == ["success", "success", "success", "error"]
        assert self.shop.paid == [5, 5, 6]

    def test_a_node_that_is_retried_acts_once(self):
        node, failures = ToolNode(tools(self.skills)), [ConnectionError()]

        def flaky(state):
            update = node.invoke(state)
            if failures:
                raise failures.pop()
            return update

        retry = RetryPolicy(initial_interval=0, jitter=False)
        graph(flaky, retry_policy=retry).invoke(asking(("pay", {"amount": 5})), THREAD)
        assert (self.shop.paid, failures) == ([5], [])

    def test_the_caller_outside_a_graph(self):
        def who(config=None, **options):
            found = {tool.name: tool for tool in tools(self.skills, **options)}.get(wire_name("账户.谁"))
            return found and found.invoke({}, {"configurable": config or {}})

        assert '"li"' in who(context=CLERK)
        assert '"li"' in who({"caller": CLERK})
        assert '"li"' in who({"user": "li"}, context=lambda config: {"li": CLERK}[config["configurable"]["user"]])
        assert code(who({"caller": GUEST}, context=CLERK)) == code(who()) == "forbidden"
        assert who(context=GUEST) is None

    async def test_the_middleware_follows_each_run_and_reads_loose_text(self):
        model = Scripted(calls=[("order", LOOSE)])
        agent = create_agent(model, middleware=[middleware(self.skills)])
        assert answers(agent.invoke(GO, context=CLERK))[0].status == "success"
        assert wire_name("账户.谁") in model.offered
        assert answers(await agent.ainvoke(GO, context=GUEST))[0].status == "success"
        assert wire_name("账户.谁") not in model.offered


def booking(**options):
    skills, booked = diary(**options)
    model = Scripted(calls=[("book", {"at": "in 2 hours"})])
    agent = create_agent(model, tools(skills), checkpointer=InMemorySaver())
    return agent, agent.invoke(GO, THREAD, context=MORNING), booked


@pytest.mark.parametrize(("approved", "expected"), [(True, ["11:00"]), (False, []), ("no", [])])
async def test_only_an_approved_call_runs_and_as_first_read(approved, expected):
    agent, paused, booked = booking()
    assert booked == []
    state = await agent.ainvoke(answer(paused, approved), THREAD, context=LATER)
    assert (booked, state["messages"][-1].content) == (expected, "done")


def test_an_answer_does_not_carry_over_to_a_later_request():
    agent, paused, booked = booking(expires=1)
    time.sleep(1)
    again = agent.invoke(answer(paused, True), THREAD, context=LATER)
    assert again["__interrupt__"][0].value["arguments"]["at"].startswith("2027-01-04T11:10")
    state = agent.invoke(answer(again, False), THREAD, context=LATER)
    assert (code(answers(state)[0].content), booked) == ("forbidden", [])


async def test_each_call_of_one_node_gets_its_own_answer():
    shop = Shop()
    node = graph(ToolNode(tools(shop.skills())))
    state = await node.ainvoke(asking(*[("refund", {"amount": n}) for n in (1, 2)], ("pay", {"amount": 3})), THREAD)
    for _ in range(4):
        if "__interrupt__" in state:
            state = await node.ainvoke(
                answer(state, state["__interrupt__"][0].value["arguments"]["amount"] == 2), THREAD
            )
    assert (len(answers(state)), sorted(shop.paid)) == (3, [-2, 3])


def test_with_no_thread_to_resume_the_model_is_told():
    skills, booked = diary()
    state = create_agent(Scripted(calls=[("book", {"at": "in 2 hours"})] * 2), tools(skills)).invoke(GO)
    assert ([code(message.content) for message in answers(state)], booked) == (["approval_required"] * 2, [])


class Standard:
    @property
    def tool_constructor(self):
        return tools(Shop().skills())[0]

    @property
    def tool_invoke_params_example(self):
        return {"count": 2, "size": "small"}


class TestStandardUnit(Standard, ToolsUnitTests):
    pass


class TestStandardIntegration(Standard, ToolsIntegrationTests):
    pass
