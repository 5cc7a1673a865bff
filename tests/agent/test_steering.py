"""The agent with models and servers that misbehave, behind the real OpenAI SDK."""

import json

import httpx2
import pytest
from dialects.written import FORMATS, MARKED
from doors.contract import Shop
from openai import AsyncOpenAI
from pydantic_ai import ModelRequest, ModelResponse, TextPart, ThinkingPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from surehand import Agent, Context, SkillSet, skill
from surehand.agent.history import History

ANN = [("send", {"to": "ann"})]


class Server:
    """Chat Completions. Each turn is a text, which is streamed three characters at a time, or a list of fragments."""

    def __init__(self, *turns, **options):
        self.turns, self.requests, self.ran = list(turns), [], []

        def make(name, effect):
            @skill(name=name, effect=effect)
            def handler(to: str = "") -> str:
                """Act."""
                self.ran.append(f"{name} {to}".strip())
                return "ok"

            return handler

        skills = SkillSet([make("send", "write"), make("build", "write"), make("look", "read")])
        client = httpx2.AsyncClient(transport=httpx2.MockTransport(self.reply))
        provider = OpenAIProvider(
            openai_client=AsyncOpenAI(base_url="http://127.0.0.1", api_key="-", http_client=client)
        )
        self.agent = Agent(skills, OpenAIChatModel("m", provider=provider), record=False, **options)

    def reply(self, request):
        self.requests.append(json.loads(request.content))
        turn = self.turns.pop(0) if self.turns else "Done."
        head = {"id": "x", "created": 1, "model": "m"}
        reason = "stop" if isinstance(turn, str) else "tool_calls"
        if not self.requests[-1].get("stream"):
            message = {"role": "assistant", "content" if reason == "stop" else "tool_calls": turn}
            choice = {"index": 0, "finish_reason": reason, "message": message}
            usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
            return httpx2.Response(200, json=head | {"object": "chat.completion", "choices": [choice], "usage": usage})
        if reason == "stop":
            deltas = [{"content": turn[start : start + 3]} for start in range(0, len(turn), 3)]
        else:
            deltas = [{"tool_calls": [{"index": 0} | fragment]} for fragment in turn]
        choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": reason}]
        chunks = [head | {"object": "chat.completion.chunk", "choices": [{"index": 0} | one]} for one in choices]
        body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        return httpx2.Response(200, text=body, headers={"content-type": "text/event-stream"})

    async def stream(self):
        events = [event async for event in self.agent.stream("Go.")]
        return "".join(event for event in events if isinstance(event, str)), events[-1]

    def told(self):
        return [each for each in self.requests[-1]["messages"] if each["role"] == "tool"]


def call(name, arguments="{}", id="call_0"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize("name", ["hermes", "qwen", "dsml", "harmony", "mistral", "json", "fenced-json", "python"])
async def test_a_streamed_call_in_text_runs_and_is_not_shown(name):
    before = "好的，马上。" if name in MARKED else ""
    server = Server(before + FORMATS[name](ANN))
    shown, answer = await server.stream()
    assert (shown, answer.state, answer.text, server.ran) == (f"{before}Done.", "done", "Done.", ["send ann"])
    assert [repair.kind for repair in answer.calls[0].repairs] == ["call_in_text"]
    assert server.requests[-1]["messages"][-2]["tool_calls"][0]["id"] == server.told()[0]["tool_call_id"]


async def test_harmonys_frame_and_analysis_are_not_shown():
    thought = "<|channel|>analysis<|message|>Hm.<|end|>"
    final = "<|start|>assistant<|channel|>final<|message|>Sent.<|return|>"
    server = Server(thought + FORMATS["harmony"](ANN), thought + final)
    shown, answer = await server.stream()
    assert (shown, answer.text, server.ran) == ("Sent.", "Sent.", ["send ann"])


async def test_quoted_markup_is_the_answer_and_is_shown_whole():
    text = f"It looks like this:\n```\n{FORMATS['hermes'](ANN)}```\nThat is all."
    server = Server(text)
    shown, answer = await server.stream()
    assert (shown, answer.text, server.ran) == (text, text, [])


async def test_a_broken_call_is_asked_for_again_but_not_for_ever():
    broken = "On it." + FORMATS["qwen"](ANN)[:-30]
    server = Server(broken, FORMATS["qwen"](ANN))
    shown, answer = await server.stream()
    assert (shown, answer.state, server.ran) == ("On it.Done.", "done", ["send ann"])
    answer = await Server(*[broken] * 9).agent.run("Go.")
    assert (answer.state, answer.output_tokens) == ("stopped", 3) and "could not be read" in answer.text


@pytest.mark.parametrize(
    ("fragments", "ran"),
    [
        ([call("send", '{"to": "ann"}', "a"), call("look", '{"to": "bob"}', "b")], ["send ann", "look bob"]),
        ([call("send", ""), call("send", '{"to":'), call("send", ' "ann"}')], ["send ann"]),
        ([call("send", "{}"), call(None, '{"to": "ann"}')], ["send ann"]),
    ],
)
async def test_streamed_fragments_are_put_together_as_meant(fragments, ran):
    server = Server(fragments)
    await server.stream()
    assert server.ran == ran


async def test_empty_repeated_and_reused_ids_are_replaced():
    server = Server([call("look", id="a"), call("send", id="a"), call("build", id="")], [call("look", id="a")])
    assert (await server.agent.run("Go.")).state == "done"
    assert len({each["tool_call_id"] for each in server.told()} - {""}) == len(server.ran) == 4


@pytest.mark.parametrize("search_above", [40, 0])
@pytest.mark.parametrize(("name", "runs"), [("send", 1), ("look", 4)])
async def test_a_model_that_repeats_one_call_is_stopped(name, runs, search_above):
    looping = call(name) if search_above else call("call_skill", json.dumps({"name": name}))
    server = Server(*[[looping]] * 12, search_above=search_above)
    answer = await server.agent.run("Go.")
    assert (answer.state, server.ran) == ("stopped", [name] * runs) and "repeating" in answer.text
    server.turns = [[looping]]
    assert (await server.agent.run("Once more.", after=answer)).state == "done"
    assert len(server.ran) == runs + 1 and "interrupted" not in str(server.told())


async def test_a_repeat_with_something_between_or_on_purpose_runs():
    server = Server([call("build")], [call("send")], [call("build")], [call("send"), call("send")], [call("send")])
    assert (await server.agent.run("Go.")).state == "done"
    assert server.ran == ["build", "send", "build", "send", "send"]


def test_a_reply_that_lost_its_reasoning_is_sent_without_the_ids_that_need_it():
    def turn(number):
        parts = [
            ThinkingPart("", id=f"rs_{number}"),
            TextPart("word " * 50, id=f"msg_{number}", provider_name="openai"),
        ]
        return [ModelRequest([UserPromptPart("Go.")]), ModelResponse(parts)]

    history = History([*turn(1), *turn(2)])
    assert [part.id for part in history.to_send()[-1].parts] == ["rs_2", "msg_2"]
    assert [part.id for part in history.within(400).to_send()[-1].parts] == [None]


async def test_a_malformed_call_is_asked_for_again_and_one_in_text_waits_for_approval():
    malformed = ModelResponse([], finish_reason="error", provider_details={"finish_reason": "MALFORMED_FUNCTION_CALL"})
    texts = [FORMATS["glm"]([("refund", {"amount": 5})]), "Refunded."]
    replies = iter([malformed, *(ModelResponse([TextPart(text)]) for text in texts)])
    shop, context = Shop(), Context(user="li", session_id="s")
    agent = Agent(shop.skills(), FunctionModel(lambda *_: next(replies)))
    paused = await agent.run("Refund.", context=context)
    assert (paused.state, paused.text, shop.paid) == ("waiting", "", [])
    agent.skills.store.approvals.decide(paused.approvals[0].id, approved=True)
    assert ((await agent.resume(context=context)).text, shop.paid) == ("Refunded.", [-5])
