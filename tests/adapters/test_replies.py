"""Every adapter that sees the model's whole reply treats it alike. The frameworks are real; the models are scripts."""

import json
from typing import NamedTuple

import agent_framework as af
import agents
import httpx2
import openai
import pydantic_ai as ai
import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_core import FunctionCall
from autogen_core.models import ChatCompletionClient, CreateResult, RequestUsage
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langsmith import tracing_context
from pydantic_ai.models.function import FunctionModel

from surehand import SkillSet, skill
from surehand.adapters import agent_framework, autogen, langchain, langchain_agent, openai_agents, pydantic_ai

HERMES = 'Sending.\n<tool_call>{"name": "mail.send", "arguments": {"to": "ann"}}</tool_call>'


class Says(NamedTuple):
    text: str = ""
    calls: tuple = ()
    finish: str = "stop"


class Script:
    def __init__(self, *replies):
        self.replies, self.read, self.sent, self.repairs = list(replies), "", [], []

        @skill(name="mail.send")
        def send(to: str = "everyone") -> str:
            """Send a note."""
            self.sent.append(to)
            return "was-sent"

        async def watch(call, proceed):
            self.repairs += [repair.kind for repair in call.repairs]
            return await proceed(call)

        self.skills = SkillSet([send], middleware=[watch])

    def next(self, read):
        self.read = str(read)
        return self.replies.pop(0) if self.replies else Says("done")


def call(id, to, name="mail--send"):
    return id, name, {"to": to} if to else {}


async def in_pydantic_ai(script, mends=True):
    def reply(messages, info):
        says = script.next(messages)
        calls = [ai.ToolCallPart(name, json.dumps(arguments), id) for id, name, arguments in says.calls]
        return ai.ModelResponse([ai.TextPart(says.text), *calls], finish_reason=says.finish)

    skills = script.skills
    options = (
        {"capabilities": [pydantic_ai.capability(skills)]} if mends else {"toolsets": [pydantic_ai.toolset(skills)]}
    )
    await ai.Agent(FunctionModel(reply), **options).run("Go.")


async def in_langchain(script, mends=True):
    class Model(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, *_, **__):
            return self

        def _generate(self, messages, *_, **__):
            says = script.next(messages)
            calls = [{"id": id, "name": name, "args": arguments} for id, name, arguments in says.calls]
            message = AIMessage(says.text, tool_calls=calls, response_metadata={"finish_reason": says.finish})
            return ChatResult(generations=[ChatGeneration(message=message)])

    skills = script.skills
    options = {"middleware": [langchain_agent.middleware(skills)]} if mends else {"tools": langchain.tools(skills)}
    with tracing_context(enabled=False):
        await create_agent(Model(), **options).ainvoke({"messages": "Go."})


async def in_agent_framework(script, layers=(af.ChatMiddlewareLayer,), streams=False):
    class Client(af.FunctionInvocationLayer, *layers, af.BaseChatClient):
        def _inner_get_response(self, *, messages, stream, options):
            says = script.next([each.to_dict() for each in messages])
            contents = [af.Content.from_function_call(id, name, arguments=json.dumps(a)) for id, name, a in says.calls]
            contents.insert(0, af.Content.from_text(says.text))

            async def whole():
                return af.ChatResponse(messages=[af.Message("assistant", contents)], finish_reason=says.finish)

            async def updates():
                for content in contents:
                    pieces = [content]
                    if content.type == "function_call":  # Only its first fragment has an id and a name.
                        pieces.append(af.Content.from_function_call("", "", arguments=content.arguments[1:]))
                        content.arguments = content.arguments[:1]
                    for piece in pieces:
                        yield af.ChatResponseUpdate(role="assistant", contents=[piece], finish_reason=says.finish)

            return af.ResponseStream(updates(), finalizer=af.ChatResponse.from_updates) if stream else whole()

    class Tolerant(Client):
        def _inner_get_response(self, *, messages, stream, options, **others):
            assert "middleware" not in others
            return super()._inner_get_response(messages=messages, stream=stream, options=options)

    agent = af.Agent(Tolerant(), middleware=agent_framework.middleware(script.skills))
    done = await (agent.run("Go.", stream=True).get_final_response() if streams else agent.run("Go."))
    kept = [content for message in done.messages for content in message.contents]
    calls, results = (
        [each.call_id for each in kept if each.type == kind] for kind in ("function_call", "function_result")
    )
    assert calls == results and "<tool_call>" not in done.text and done.text.endswith("done")


async def in_autogen(script, streams=False):
    class Model(ChatCompletionClient):
        model_info = capabilities = {"function_calling": True, "vision": False, "family": "unknown"}  # noqa: RUF012
        close = actual_usage = total_usage = count_tokens = remaining_tokens = None

        async def create(self, messages, **_):
            says = script.next(messages)
            calls = [FunctionCall(id, json.dumps(arguments), name) for id, name, arguments in says.calls]
            usage = RequestUsage(0, 0)
            return CreateResult(finish_reason=says.finish, content=calls or says.text, usage=usage, cached=False)

        async def create_stream(self, messages, **_):
            yield "…"
            yield await self.create(messages)

    model, tools = autogen.client(Model(), script.skills), autogen.tools(script.skills)
    await AssistantAgent("a", model, tools=tools, max_tool_iterations=9, model_client_stream=streams).run(task="Go.")


async def in_openai_agents(script, streams=False):
    """Through the SDK's own Chat Completions model, which drops the finish reason."""

    def server(request):
        says = script.next(json.loads(request.content)["messages"])
        calls = [
            {"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
            for index, (id, name, given) in enumerate(says.calls)
        ]
        message = {"role": "assistant", "content": says.text, "tool_calls": calls or None}
        choice = {"index": 0, "finish_reason": says.finish, "delta" if streams else "message": message}
        usage = {"prompt_tokens": 0, "completion_tokens": 50 if says.finish == "length" else 9, "total_tokens": 50}
        reply = {"id": "r", "created": 0, "model": "m", "choices": [choice], "usage": usage}
        if streams:
            return httpx2.Response(200, text=f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n")
        return httpx2.Response(200, json=reply)

    http = httpx2.AsyncClient(transport=httpx2.MockTransport(server))
    client = openai.AsyncOpenAI(api_key="none", base_url="http://127.0.0.1", http_client=http)
    model = openai_agents.model(agents.OpenAIChatCompletionsModel("m", client), script.skills)
    settings, config = agents.ModelSettings(max_tokens=50), agents.RunConfig(tracing_disabled=True)
    agent = agents.Agent("a", model=model, model_settings=settings, tools=openai_agents.tools(script.skills))
    if streams:
        run = agents.Runner.run_streamed(agent, "Go.", run_config=config)
        called = [event async for event in run.stream_events() if getattr(event, "name", "") == "tool_called"]
        assert len(called) == sum(item.type == "tool_call_output_item" for item in run.new_items)
    else:
        run = await agents.Runner.run(agent, "Go.", run_config=config)
    assert run.final_output == "done"


MENDING = {
    "openai-agents": in_openai_agents,
    "openai-agents-streamed": lambda script: in_openai_agents(script, streams=True),
    "pydantic-ai": in_pydantic_ai,
    "langchain": in_langchain,
    "agent-framework": in_agent_framework,
    "agent-framework-streamed": lambda script: in_agent_framework(script, streams=True),
    "agent-framework-no-layer": lambda script: in_agent_framework(script, ()),
    "agent-framework-no-layer-streamed": lambda script: in_agent_framework(script, (), streams=True),
    "autogen": in_autogen,
    "autogen-streamed": lambda script: in_autogen(script, streams=True),
}
SEEING = MENDING | {
    "pydantic-ai-toolset": lambda script: in_pydantic_ai(script, mends=False),
    "langchain-tools": lambda script: in_langchain(script, mends=False),
}


@pytest.mark.parametrize("framework", MENDING)
async def test_a_call_in_text_runs_and_a_broken_one_is_asked_for_again(framework):
    script = Script(Says(HERMES[:-20]))
    await MENDING[framework](script)
    assert script.sent == [] and "Send the whole call again" in script.read

    script = Script(Says(HERMES[:-20]), Says(HERMES))
    await MENDING[framework](script)
    assert (script.sent, script.repairs) == (["ann"], ["call_in_text"])
    assert "was-sent" in script.read and "</tool_call>" not in script.read


@pytest.mark.parametrize("framework", MENDING)
async def test_names_and_ids_are_repaired(framework):
    script = Script(Says(calls=[call("same", "ann", "functions.mail.send"), call("same", "bob", "mail.send")]))
    await MENDING[framework](script)
    assert (sorted(script.sent), script.read.count("was-sent") >= 2) == (["ann", "bob"], True)
    assert "name" in script.repairs


@pytest.mark.parametrize("framework", SEEING)
async def test_a_cut_off_call_does_not_run(framework):
    script = Script(Says(calls=[call("a", "ann"), call("b", None)], finish="length"))
    await SEEING[framework](script)
    assert script.sent == ["ann"] and "cut off" in script.read


@pytest.mark.parametrize("framework", SEEING)
async def test_identical_writes_in_one_reply_act_once(framework):
    script = Script(Says(calls=[call("a", "ann"), call("b", "bob"), call("c", "ann")]), Says(calls=[call("c", "ann")]))
    await SEEING[framework](script)
    assert sorted(script.sent) == ["ann", "ann", "bob"] and "not run again" in script.read
