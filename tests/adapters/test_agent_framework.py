import asyncio
import json
from base64 import b64decode

import pytest
from agent_framework import (
    Agent,
    AgentSession,
    BaseChatClient,
    ChatResponse,
    Content,
    FunctionInvocationLayer,
    Message,
)
from doors.contract import CLERK, GUEST
from doors.frameworks import LATER, LOOSE, MORNING, FrameworkContract, code, diary

from surehand.adapters.agent_framework import middleware, tools
from surehand.core.names import wire_name


class Scripted(FunctionInvocationLayer, BaseChatClient):
    """Makes one call a turn, always as "call_0", and then says "done"."""

    def __init__(self, *calls, occurrence=None):
        super().__init__()
        self.calls, self.occurrence = list(calls), occurrence

    async def _inner_get_response(self, *, messages, options, **_):
        self.offered = [tool.name for tool in options.get("tools") or ()]
        results = [item for message in messages for item in message.contents if item.type == "function_result"]
        self.read = [item.result for item in results]
        self.files = [part.uri for item in results for part in item.items or () if part.type == "data"]
        content = Content.from_text("done")
        if self.calls:
            name, arguments = self.calls.pop(0)
            content = Content.from_function_call("call_0", name, arguments=arguments, id=self.occurrence)
        return ChatResponse(messages=[Message("assistant", [content])])


class TestAgentFramework(FrameworkContract):
    async def call(self, skills, name, arguments, context, request):
        model = Scripted((wire_name(name), json.dumps(arguments)), occurrence=request)
        agent = Agent(model, middleware=middleware(skills))
        await agent.run("Go.", session=AgentSession(session_id="s"), function_invocation_kwargs={"caller": context})
        self.files = [b64decode(uri.partition(",")[2]) for uri in model.files]
        return model.read[0] if wire_name(name) in model.offered else None

    @pytest.mark.parametrize("occurrence", [None, "call_0"])
    def test_sync_use_and_a_reused_id(self, occurrence):
        model = Scripted(*[("pay", {"amount": amount}) for amount in (5, 5, 6)], occurrence=occurrence)
        asyncio.run(Agent(model, middleware=middleware(self.skills)).run("Go."))
        assert self.shop.paid == [5, 5, 6]

    async def test_failures_do_not_end_the_run_and_loose_text_is_read(self):
        model = Scripted(*[("crash", {})] * 4, ("order", LOOSE))
        await Agent(model, middleware=middleware(self.skills)).run("Go.")
        assert [json.loads(text)["ok"] for text in model.read] == [False] * 4 + [True]

    async def test_the_hosts_own_tools_stay(self):
        def own() -> str:
            """Its own."""

        model = Scripted()
        agent = Agent(model, middleware=middleware(self.skills, context=lambda run: GUEST))
        for given in ({"tools": [own]}, {"options": {"tools": [own]}}):
            await agent.run("Go.", **given)
            assert model.offered == ["own", "order", "crash", "rows", "stall", "pay", "refund"]

    @pytest.mark.parametrize(("context", "expected"), [(CLERK, '"li"'), (GUEST, "forbidden")])
    async def test_a_fixed_list(self, context, expected):
        model = Scripted((wire_name("账户.谁"), {}), ("pay", {"amount": "五"}))
        await Agent(model, tools=tools(self.skills)).run("Go.", function_invocation_kwargs={"caller": context})
        assert expected in model.read[0]
        assert self.shop.paid == [5]


@pytest.mark.parametrize(("approved", "expected"), [(True, ["11:00"]), (False, [])])
async def test_only_an_approved_call_runs_once_and_as_first_read(approved, expected):
    skills, booked = diary()
    agent = Agent(Scripted(("book", '{"at": "in 2 hours"}')), middleware=middleware(skills))
    session = agent.create_session()
    paused = await agent.run("Go.", session=session, function_invocation_kwargs={"caller": MORNING})
    (request,) = paused.user_input_requests
    assert request.additional_properties["surehand"]["arguments"]["at"].startswith("2027-01-04T11:00")
    assert booked == []
    stored = json.dumps(session.to_dict())
    for _ in range(2):
        reply = Message("user", [request.to_function_approval_response(approved)])
        session = AgentSession.from_dict(json.loads(stored))
        done = await agent.run(reply, session=session, function_invocation_kwargs={"caller": LATER})
        assert (done.text, booked) == ("done", expected)
    assert approved or (await skills.call("book", {"at": "in 2 hours"}, context=LATER)).error.code == "forbidden"


async def test_a_fixed_list_leaves_approval_to_the_store():
    skills, booked = diary()
    model = Scripted(*[("book", {"at": "in 2 hours"})] * 2)
    await Agent(model, tools=tools(skills)).run("Go.")
    assert ([code(text) for text in model.read], booked) == (["approval_required"] * 2, [])
