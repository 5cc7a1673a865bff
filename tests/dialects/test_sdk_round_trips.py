"""The real SDKs against a loopback stand-in that refuses what the hosted service would."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Annotated, Literal

import anthropic
import botocore.session
import openai
import pytest
from botocore.validate import validate_parameters
from dialects.provider_contract import check_tool
from google.genai import types
from pydantic import Field

from surehand import SkillSet, skill


@skill(name="温度换算", effect="read")
def convert(degrees: Annotated[float, Field(gt=-500)], to: Literal["C", "F"] = "F") -> float:
    """Convert a temperature."""
    return degrees * 1.8 + 32 if to == "F" else (degrees - 32) / 1.8


def script(name, strict_nulls=False):
    """A good call, a call with bad arguments and a call to nothing."""
    good = {"degrees": 100, "to": None} if strict_nulls else {"degrees": 100}
    return [("c1", name, good), ("c2", name, {"degrees": -600}), ("c3", "teleport", {})]


def summary(ids, texts):
    assert ids == ["c1", "c2", "c3"], "every call id must be answered"
    return " ".join(str(one["value"] if one["ok"] else one["error"]["code"]) for one in map(json.loads, texts))


ANSWER = "212.0 invalid_arguments unknown_skill"


def chat(request):
    (tool,) = (tool["function"] for tool in request["tools"] if tool["type"] == "function")
    check_tool("openai", tool["name"], tool["parameters"], tool.get("strict"))
    if len(request["messages"]) > 1:
        results = request["messages"][2:]
        assert all(result["role"] == "tool" for result in results)
        message = {"content": summary([r["tool_call_id"] for r in results], [r["content"] for r in results])}
    else:
        calls = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for id, name, arguments in script(tool["name"], tool.get("strict"))
        ]
        message = {"content": None, "tool_calls": calls}
    reason = "stop" if message["content"] else "tool_calls"
    return {"choices": [{"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}]}


def responses(request):
    (tool,) = request["tools"]
    check_tool("openai", tool["name"], tool["parameters"], tool.get("strict", True))
    if len(request["input"]) > 1:
        results = [item for item in request["input"] if item.get("type") == "function_call_output"]
        text = summary([r["call_id"] for r in results], [r["output"] for r in results])
        output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]
    else:
        output = [{"type": "reasoning", "id": "r", "summary": []}] + [
            {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": json.dumps(arguments)}
            for id, name, arguments in script(tool["name"], tool["strict"])
        ]
    return {"status": "completed", "output": output}


def messages(request):
    (tool,) = request["tools"]
    check_tool("anthropic", tool["name"], tool["input_schema"], tool.get("strict"))
    if len(request["messages"]) > 1:
        _, _, turn = request["messages"]
        results = turn["content"]
        assert turn["role"] == "user" and all(result["type"] == "tool_result" for result in results)
        text = summary([r["tool_use_id"] for r in results], [r["content"] for r in results])
        assert [r["is_error"] for r in results] == [False, True, True]
        content, reason = [{"type": "text", "text": text}], "end_turn"
    else:
        uses = [{"type": "tool_use", "id": id, "name": name, "input": args} for id, name, args in script(tool["name"])]
        content, reason = [{"type": "text", "text": "One moment."}, *uses], "tool_use"
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": reason}


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        route = {"/chat/completions": chat, "/responses": responses, "/v1/messages": messages}[self.path]
        try:
            status, reply = 200, route(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        except (AssertionError, KeyError, ValueError) as error:
            status, reply = 400, {"error": {"message": repr(error)}}
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def client_options(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield {"base_url": f"http://127.0.0.1:{server.server_port}", "api_key": "unused", "max_retries": 0}
        server.shutdown()


@pytest.fixture
def skills():
    return SkillSet([convert])


both_modes = pytest.mark.parametrize("strict", [False, True])
QUESTION = {"role": "user", "content": "一百摄氏度是多少华氏度？"}


@both_modes
async def test_openai_chat(client_options, skills, strict):
    with openai.OpenAI(**client_options) as client:
        request = {"model": "m", "tools": skills.tools("openai", strict=strict)}
        reply = client.chat.completions.create(messages=[QUESTION], **request)
        results = await skills.answer(reply, "openai")
        final = client.chat.completions.create(messages=[QUESTION, reply.choices[0].message, *results], **request)
    assert final.choices[0].message.content == ANSWER
    assert await skills.answer(final, "openai") == []
    assert len(await skills.answer(reply.model_dump(), "openai")) == 3


@both_modes
async def test_openai_responses(client_options, skills, strict):
    with openai.OpenAI(**client_options) as client:
        request = {"model": "m", "tools": skills.tools("openai-responses", strict=strict)}
        reply = client.responses.create(input=[QUESTION], **request)
        results = await skills.answer(reply, "openai-responses")
        final = client.responses.create(input=[QUESTION, *reply.output, *results], **request)
    assert final.output_text == ANSWER
    assert await skills.answer(final, "openai-responses") == []
    assert await skills.answer(final, "prompt") == []


@both_modes
async def test_anthropic(client_options, skills, strict):
    with anthropic.Anthropic(**client_options) as client:
        request = {"model": "m", "max_tokens": 100, "tools": skills.tools("anthropic", strict=strict)}
        reply = client.messages.create(messages=[QUESTION], **request)
        results = await skills.answer(reply, "anthropic")
        turn = {"role": "assistant", "content": reply.content}
        final = client.messages.create(messages=[QUESTION, turn, *results], **request)
    assert final.content[0].text == ANSWER
    assert await skills.answer(final, "anthropic") == []


def test_the_stand_in_refuses_a_plain_schema_marked_strict(client_options, skills):
    tools = skills.tools("openai")
    tools[0]["function"]["strict"] = True
    with openai.OpenAI(**client_options) as client, pytest.raises(openai.BadRequestError):
        client.chat.completions.create(model="m", messages=[QUESTION], tools=tools)


async def test_gemini_shapes_fit_the_sdks_types(skills):
    (tool,) = types.GenerateContentConfig(tools=skills.tools("gemini")).tools
    (declaration,) = tool.function_declarations
    assert declaration.parameters is None and declaration.parameters_json_schema["required"] == ["degrees"]

    parts = [{"functionCall": {"id": id, "name": name, "args": args}} for id, name, args in script(declaration.name)]
    rest = {"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": parts}}]}
    reply = types.GenerateContentResponse.model_validate(rest)
    content = reply.candidates[0].content
    for form in (rest, reply, reply.model_dump(), content, content.parts):
        (message,) = await skills.answer(form, "gemini")
        results = [part.function_response for part in types.Content.model_validate(message).parts]
        assert [list(result.response) for result in results] == [["output"], ["error"], ["error"]]
        assert results[0].name == declaration.name
        assert summary([r.id for r in results], [json.dumps(*r.response.values()) for r in results]) == ANSWER


@both_modes
async def test_bedrock_shapes_pass_botocores_validator(skills, strict):
    tools = skills.tools("bedrock", strict=strict)
    spec = tools[0]["toolSpec"]
    assert spec.get("strict", False) is strict
    check_tool("anthropic", spec["name"], spec["inputSchema"]["json"], strict)

    uses = [{"toolUse": {"toolUseId": id, "name": name, "input": args}} for id, name, args in script(spec["name"])]
    turn = {"role": "assistant", "content": [{"text": "One moment."}, *uses]}
    (message,) = await skills.answer({"output": {"message": turn}, "stopReason": "tool_use"}, "bedrock")
    converse = botocore.session.get_session().get_service_model("bedrock-runtime").operation_model("Converse")
    request = {"modelId": "m", "messages": [turn, message], "toolConfig": {"tools": tools}}
    validate_parameters(request, converse.input_shape)
    results = [block["toolResult"] for block in message["content"]]
    assert summary([r["toolUseId"] for r in results], [r["content"][0]["text"] for r in results]) == ANSWER
