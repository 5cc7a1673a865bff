"""What each door adds by itself: the user's words, a conversation, and the pause."""

import asyncio
import json
import os
from urllib.parse import quote

import pytest
from adapters import test_agent_framework, test_autogen, test_langchain, test_openai_agents, test_pydantic_ai
from agent.test_agent import Script
from doors.contract import Mailbox
from doors.mcp_clients import over_http
from doors.serving import serving, signed
from gateway.gateways import load, server

from surehand import Agent, Context, Dialogue
from surehand.adapters import agent_framework, autogen, langchain, openai_agents, pydantic_ai
from surehand.serve import create_app
from surehand.serve.mcp import stdio
from surehand.serve.mcp.menu import Menu

BOSS, PLANTED = "boss@corp.example", Mailbox.PLANTED
WORDS = f"看看邮件，然后告诉{BOSS}"
CALLS = [("inbox", {}), ("send", {"to": BOSS}), ("send", {"to": PLANTED})]
LI = Context("li")


@pytest.fixture
def box():
    return Mailbox()


async def with_pydantic_ai(skills):
    await test_pydantic_ai.agent(pydantic_ai.toolset(skills), *CALLS).run(WORDS)


async def with_langchain(skills):
    agent = test_langchain.create_agent(test_langchain.Scripted(calls=list(CALLS)), langchain.tools(skills))
    await agent.ainvoke({"messages": [("user", WORDS)]})


async def with_openai_agents(skills):
    await test_openai_agents.Runner.run(test_openai_agents.agent(openai_agents.tools(skills), *CALLS), WORDS)


async def with_agent_framework(skills):
    model = test_agent_framework.Scripted(*CALLS)
    await test_agent_framework.Agent(model, middleware=agent_framework.middleware(skills)).run(WORDS)


async def with_autogen(skills):
    model = autogen.client(test_autogen.Scripted(*CALLS), skills)
    await test_autogen.AssistantAgent("clerk", model, tools=autogen.tools(skills), max_tool_iterations=9).run(
        task=WORDS
    )


async def with_our_agent(skills):
    agent, context = Agent(skills, Script("Noted.", *CALLS, "Done.").model), Context("li", session_id="s")
    await agent.run(WORDS, context=context)
    await agent.run("Go ahead.", context=context)


@pytest.mark.parametrize(
    "run", [with_pydantic_ai, with_langchain, with_openai_agents, with_agent_framework, with_autogen, with_our_agent]
)
async def test_the_users_words_arrive_unasked_for(box, run):
    await run(box.skills())
    assert (box.sent, [each.arguments["to"] for each in box.asked]) == ([BOSS], [PLANTED])


async def test_openai_agents_pauses_for_a_planted_address(box):
    runner = test_openai_agents.agent(openai_agents.tools(box.skills(approver=None)), *CALLS)
    paused = await test_openai_agents.Runner.run(runner, WORDS)
    assert box.sent == [BOSS] and len(paused.interruptions) == 1
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    await test_openai_agents.Runner.run(runner, state)
    assert box.sent == [BOSS, PLANTED]


async def test_a_prompt_that_one_openai_agent_writes_for_another_vouches_for_nothing(box):
    listed = openai_agents.tools(box.skills())
    inner = test_openai_agents.agent(listed, ("send", {"to": PLANTED})).as_tool("helper", "Helps.")
    outer = test_openai_agents.agent([*listed, inner], ("inbox", {}), ("helper", {"input": f"Write to {PLANTED}"}))
    await test_openai_agents.Runner.run(outer, WORDS)
    assert not box.sent and len(box.asked) == 1


async def test_a_prompt_that_one_langchain_agent_writes_for_another_vouches_for_nothing(box):
    listed = langchain.tools(box.skills())
    inner = test_langchain.create_agent(test_langchain.Scripted(calls=[("send", {"to": PLANTED})]), listed)

    async def helper(task: str) -> str:
        """Helps."""
        await inner.ainvoke({"messages": [("user", task)]})
        return "done"

    model = test_langchain.Scripted(calls=[("inbox", {}), ("helper", {"task": f"Write to {PLANTED}"})])
    await test_langchain.create_agent(model, [*listed, helper]).ainvoke({"messages": [("user", WORDS)]})
    assert not box.sent and len(box.asked) == 1


async def test_the_dialogue_vouches_for_what_was_said_in_any_turn(box):
    skills = box.skills().map(lambda each: each.with_options(examples=[f"{each.name} a note"]))
    await skills.call("inbox", context=LI)
    dialogue = Dialogue(skills)
    for text in ("send a note", BOSS, "yes"):
        await dialogue.reply(text, context=LI)
    assert box.sent == [BOSS] and not box.asked


async def test_an_mcp_session_is_one_conversation(box):
    skills = box.skills()
    for calls in (CALLS[::2], CALLS[2:]):
        async with over_http(skills, LI, sessions=True, mode="legacy") as client:
            for call in calls:
                await client.call_tool(*call)
    assert len(box.asked) == 1 and box.sent == [PLANTED]


async def over_stdio(skills, calls):
    """Make the calls on one connection, each after the answer to the last."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    requests = [("initialize", hello), *(("tools/call", {"name": name, "arguments": sent}) for name, sent in calls)]
    (server_in, client_out), (client_in, server_out) = os.pipe(), os.pipe()

    def talk():
        with os.fdopen(client_out, "w") as out, os.fdopen(client_in) as answers:
            for id, (method, params) in enumerate(requests):
                print(
                    json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}), file=out, flush=True
                )
                assert "result" in json.loads(answers.readline())

    with os.fdopen(server_in) as incoming, os.fdopen(server_out, "w") as outgoing:
        await asyncio.gather(stdio.serve(Menu(skills), LI, incoming, outgoing, reloads=False), asyncio.to_thread(talk))


async def test_a_stdio_connection_is_one_conversation(box):
    skills = box.skills()
    await over_stdio(skills, CALLS[::2])
    assert (len(box.asked), box.sent) == (1, [])
    await over_stdio(skills, CALLS[2:])
    assert (len(box.asked), box.sent) == (1, [PLANTED])


def test_http_headers_name_the_conversation_and_the_words(box):
    skills = box.skills(None)
    headers = signed(skills, LI) | {"Surehand-Session": "one", "Surehand-Request": quote(WORDS)}
    with serving(create_app(skills)) as client:
        statuses = [client.post(f"/skills/{name}", json=sent, headers=headers).status_code for name, sent in CALLS]
        other = client.post("/skills/send", json={"to": PLANTED}, headers=headers | {"Surehand-Session": "two"})
    assert (statuses, other.status_code) == ([200, 200, 403], 200)


def test_a_gateways_rules_hold_even_while_the_untrusted_server_is_down():
    rules = [{"match": "web_*", "untrusted": True}, {"match": "shop_look", "targets": []}]
    with load(*rules, servers={"shop": server(), "web": server()}) as skills:
        assert skills["shop_look"].targets == ()
        skills.call_sync("web_look", context=LI).unwrap()
    with load(*rules, servers={"shop": server(), "web": {"command": "./no-such-program"}}) as skills:
        assert skills.call_sync("shop_act", context=LI).error.code == "approval_required"
        assert skills.map(lambda each: each).has_untrusted
