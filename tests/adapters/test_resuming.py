"""A framework's resume decides only the request that it showed, and its "no" stands."""

from functools import partial

import agent_framework as af
import agents
import pydantic_ai as ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from pydantic_ai.models.function import FunctionModel

from surehand import Approval, Context, Jobs, SkillSet, skill
from surehand.adapters import agent_framework, langchain, openai_agents, pydantic_ai

LI, BOB = Context(user="li"), Context(user="bob")
UNTRACED = agents.RunConfig(tracing_disabled=True)


class Shop:
    def __init__(self, **options):
        self.acts = []

        @skill(**{"approval": True} | options)
        def refund(amount: int) -> str:
            """Refund an order."""
            self.acts.append(amount)
            return "refunded"

        @skill
        def mail() -> str:
            """Send a mail."""
            self.acts.append("mail")
            return "sent"

        self.skills = SkillSet([refund, mail])
        self.approvals = self.skills.store.approvals

    def request(self, amount):
        (request,) = (each for each in self.approvals.pending() if each.arguments == {"amount": amount})
        return request.id


# Each pauses a run at a refund, always with the same call id. The function that it returns resumes that run, with
# tools that are made anew, as after a restart.


async def in_pydantic_ai(shop, amount):
    def reply(messages, info):
        call = ai.ToolCallPart("refund", {"amount": amount}, "call_0")
        return ai.ModelResponse([call if len(messages) == 1 else ai.TextPart("done")])

    def agent():
        toolsets = [pydantic_ai.toolset(shop.skills)]
        return ai.Agent(FunctionModel(reply), toolsets=toolsets, output_type=[str, ai.DeferredToolRequests])

    saved = (await agent().run("Go.", deps=LI)).all_messages_json()

    async def resume(approved):
        messages = ai.ModelMessagesTypeAdapter.validate_json(saved)
        verdicts = ai.DeferredToolResults(approvals={"call_0": approved})
        await agent().run(message_history=messages, deferred_tool_results=verdicts, deps=LI)

    return resume


async def in_openai_agents(shop, amount, mends=False):
    def agent(item):
        model = ScriptedModel([[item]])
        model = openai_agents.model(model, shop.skills) if mends else model
        return agents.Agent("clerk", model=model, tools=openai_agents.tools(shop.skills))

    call = function_call("refund", {"amount": amount}, call_id="call_0").model_copy(update={"id": None})
    paused = await agents.Runner.run(agent(call), "Go.", context=LI, run_config=UNTRACED)
    saved = paused.to_state().to_json(context_serializer=lambda _: {})

    async def resume(approved):
        clerk = agent(assistant_message("done"))
        state = await agents.RunState.from_json(clerk, saved, context_override=LI)
        (state.approve if approved else state.reject)(state.get_interruptions()[0])
        await agents.Runner.run(clerk, state, run_config=UNTRACED)

    return resume


async def in_agent_framework(shop, amount):
    class Client(af.FunctionInvocationLayer, af.BaseChatClient):
        async def _inner_get_response(self, *, messages, **_):
            call = af.Content.from_function_call("call_0", "refund", arguments={"amount": amount})
            return af.ChatResponse(messages=[af.Message("assistant", [call if len(messages) == 1 else "done"])])

    def agent():
        return af.Agent(Client(), middleware=agent_framework.middleware(shop.skills, context=LI))

    session = agent().create_session()
    (request,) = (await agent().run("Go.", session=session)).user_input_requests
    saved = session.to_dict()

    async def resume(approved):
        answer = af.Message("user", [request.to_function_approval_response(approved)])
        await agent().run(answer, session=af.AgentSession.from_dict(saved))

    return resume


class State(MessagesState):
    reviewer: str


async def paused_graph(shop, amount, *others):
    calls = [*others, {"name": "refund", "args": {"amount": amount}, "id": "call_0"}]
    graph = StateGraph(State).add_node("model", lambda state: {"messages": [AIMessage("", tool_calls=calls)]})
    graph.add_node(ToolNode(langchain.tools(shop.skills, context=LI)))
    graph = graph.set_entry_point("model").add_edge("model", "tools").compile(InMemorySaver())
    graph = graph.with_config(configurable={"thread_id": "1"})
    paused = await graph.ainvoke({"messages": [("user", "Go.")]})
    return graph, paused["__interrupt__"][0].value["id"]


async def in_langgraph(shop, amount):
    graph, request = await paused_graph(shop, amount)
    return lambda approved: graph.ainvoke(Command(resume={request: approved}))


FRAMEWORKS = {
    "pydantic-ai": in_pydantic_ai,
    "openai-agents": in_openai_agents,
    "openai-agents-model": partial(in_openai_agents, mends=True),
    "agent-framework": in_agent_framework,
    "langgraph": in_langgraph,
}


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_a_resume_decides_its_own_request_and_no_other(framework, approved):
    shop = Shop()
    resume = await FRAMEWORKS[framework](shop, 5)
    await FRAMEWORKS[framework](shop, 9)
    own, other = shop.request(5), shop.request(9)
    await resume(approved)
    assert shop.acts == ([5] if approved else [])
    assert shop.approvals.get(own).state == ("approved" if approved else "denied")
    assert shop.approvals.get(other).state == "pending"


@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_a_no_stands_against_a_yes_in_the_store(framework):
    shop = Shop()
    resume = await FRAMEWORKS[framework](shop, 5)
    shop.approvals.decide(shop.request(5), approved=True)
    await resume(False)
    await shop.skills.call("refund", {"amount": 5}, context=LI)
    assert shop.acts == []


@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_a_saved_run_that_is_resumed_again_acts_once(framework):
    shop = Shop()
    resume = await FRAMEWORKS[framework](shop, 5)
    await resume(True)
    await resume(True)
    assert shop.acts == [5]


@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_an_old_resume_does_not_approve_a_new_run_that_is_just_like_it(framework):
    shop = Shop()
    resume = await FRAMEWORKS[framework](shop, 5)
    await resume(True)
    await FRAMEWORKS[framework](shop, 5)
    await resume(True)
    assert shop.acts == [5] and shop.request(5)


@pytest.mark.parametrize("framework", ["openai-agents", "openai-agents-model"])
async def test_an_old_no_does_not_deny_a_new_run_that_is_just_like_it(framework):
    shop = Shop()
    old = await FRAMEWORKS[framework](shop, 5)
    shop.approvals.decide(shop.request(5), approved=True)
    await shop.skills.call("refund", {"amount": 5}, context=LI)
    new = await FRAMEWORKS[framework](shop, 5)
    await old(False)
    await new(True)
    assert shop.acts == [5, 5]


@pytest.mark.parametrize("approved", [True, False])
async def test_a_saved_pause_inside_another_agents_tool_decides_its_request(approved):
    def manager(inner, outer):
        clerk = agents.Agent("clerk", model=ScriptedModel([[inner]]), tools=openai_agents.tools(shop.skills))
        return agents.Agent("manager", model=ScriptedModel([[outer]]), tools=[clerk.as_tool("clerk", "Refunds.")])

    shop = Shop()
    refund = function_call("refund", {"amount": 5}, call_id="call_0")
    first = manager(refund, function_call("clerk", {"input": "Go."}, call_id="call_1"))
    paused = agents.Runner.run_streamed(first, "Go.", context=LI, run_config=UNTRACED)
    async for _ in paused.stream_events():
        pass
    saved, request = paused.to_state().to_json(context_serializer=lambda _: {}), shop.request(5)

    second = manager(assistant_message("done"), assistant_message("done"))
    state = await agents.RunState.from_json(second, saved, context_override=LI)
    (state.approve if approved else state.reject)(state.get_interruptions()[0])
    await agents.Runner.run(second, state, run_config=UNTRACED)
    assert shop.acts == ([5] if approved else [])
    assert shop.approvals.get(request).state == ("approved" if approved else "denied")


async def test_a_resume_value_cannot_approve_somebody_elses_request():
    shop = Shop()
    bobs = (await shop.skills.call("refund", {"amount": 9999}, context=BOB)).error.approval_id
    graph, request = await paused_graph(shop, 1)
    await graph.ainvoke(Command(resume={request: False, bobs: True}))
    assert shop.approvals.get(bobs).state == "pending"


async def test_a_bare_false_stops_a_call_that_was_approved_in_the_store():
    shop = Shop()
    graph, request = await paused_graph(shop, 1)
    shop.approvals.decide(request, approved=True)
    await graph.ainvoke(Command(resume=False))
    assert shop.acts == []


async def test_a_change_of_state_during_a_pause_repeats_no_write():
    shop = Shop()
    graph, request = await paused_graph(shop, 1, {"name": "mail", "args": {}, "id": "call_1"})
    await graph.aupdate_state({"configurable": {"thread_id": "1"}}, {"reviewer": "wang"})
    await graph.ainvoke(Command(resume={request: True}))
    assert shop.acts == ["mail", 1]


async def test_asking_whether_a_call_needs_approval_submits_no_job():
    shop = Shop(background=True, approval=Approval(when=lambda arguments, context: arguments["amount"] > 100))
    model = ScriptedModel([[function_call("refund", {"amount": 12}, call_id="c1")], [assistant_message("done")]])
    agent = agents.Agent("clerk", model=model, tools=openai_agents.tools(shop.skills))
    await agents.Runner.run(agent, "Go.", context=LI, run_config=UNTRACED)
    assert len(await Jobs(shop.skills).list()) == 1
