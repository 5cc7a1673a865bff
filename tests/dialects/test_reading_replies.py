import json

import pytest

from surehand import SkillSet, skill
from surehand.dialects import DIALECTS


@pytest.fixture
def notes():
    return []


@pytest.fixture
def skills(notes):
    @skill(name="记事")
    def note(text: str = "empty") -> str:
        """Keep a note."""
        notes.append(text)
        return text

    return SkillSet([note])


def forms(dialect, calls, cut=False):
    """A reply that holds `calls`, each a name and arguments: whole, then with one envelope after another taken off."""
    calls = [(f"id{number}", *call) for number, call in enumerate(calls)]
    if dialect == "openai":
        listed = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in calls]
        message = {"role": "assistant", "content": None, "tool_calls": listed or None}
        return [{"choices": [{"message": message, "finish_reason": "length" if cut else "stop"}]}, message, listed]
    if dialect == "openai-responses":
        listed = [{"type": "function_call", "call_id": i, "name": n, "arguments": a} for i, n, a in calls]
        return [{"output": listed, "status": "incomplete" if cut else "completed"}, listed]
    if dialect == "anthropic":
        listed = [{"type": "text", "text": "Hm."}]
        listed += [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in calls]
        return [{"role": "assistant", "content": listed, "stop_reason": "max_tokens" if cut else "tool_use"}, listed]
    if dialect == "gemini":
        listed = [{"text": "Hm."}] + [{"function_call": {"id": i, "name": n, "args": a}} for i, n, a in calls]
        content = {"role": "model", "parts": listed}
        return [
            {"candidates": [{"content": content, "finishReason": "MAX_TOKENS" if cut else "STOP"}]},
            content,
            listed,
        ]
    listed = [{"text": "Hm."}] + [{"toolUse": {"toolUseId": i, "name": n, "input": a}} for i, n, a in calls]
    message = {"role": "assistant", "content": listed}
    return [{"output": {"message": message}, "stopReason": "max_tokens" if cut else "tool_use"}, message, listed]


PROVIDERS = ["openai", "openai-responses", "anthropic", "gemini", "bedrock"]
providers = pytest.mark.parametrize("dialect", PROVIDERS)


@providers
async def test_every_call_is_answered_however_malformed(dialect, skills, notes):
    calls = [("记事", {"text": "a"}), (None, {}), ("记事", None), ("记事", 7), ("记事", '{"text":"b","text":"c"}')]
    for reply in forms(dialect, calls):
        notes.clear()
        text = json.dumps(await skills.answer(reply, dialect))
        assert all(f'"id{number}"' in text for number in range(5))
        assert (text.count("unknown_skill"), text.count("invalid_arguments")) == (1, 2)
        assert notes == ["a", "empty"]


@providers
async def test_a_reply_without_calls_needs_no_answer(dialect, skills):
    for reply in forms(dialect, []):
        assert await skills.answer(reply, dialect) == []


@providers
async def test_the_last_call_of_a_cut_off_reply_does_not_run(dialect, skills, notes):
    reply = forms(dialect, [("记事", {"text": "whole"}), ("记事", {"text": "hal"})], cut=True)[0]
    assert '"id1"' in json.dumps(await skills.answer(reply, dialect))
    assert notes == ["whole"]


@pytest.mark.parametrize(("actual", "claimed"), [(a, c) for a in PROVIDERS for c in DIALECTS if a != c])
async def test_another_providers_calls_are_never_taken_for_silence(actual, claimed, skills):
    for reply in forms(actual, [("记事", {})]):
        with pytest.raises(ValueError, match=f"in the '{actual}' dialect"):
            await skills.answer(reply, claimed)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("reply", [None, 7, {}, {"error": {"message": "No."}}, [7], {"choices": [{"delta": {}}]}])
async def test_what_is_no_reply_is_an_error(dialect, reply, skills):
    with pytest.raises(ValueError, match="dialect reads"):
        await skills.answer(reply, dialect)


@pytest.mark.parametrize("reply", [{"promptFeedback": {}}, {"candidates": [{"finishReason": "SAFETY"}]}])
async def test_a_blocked_gemini_reply_has_no_calls(reply, skills):
    assert await skills.answer(reply, "gemini") == []


async def test_mcp_takes_a_request_or_its_params(skills):
    params = {"name": skills.tools("mcp")[0]["name"], "arguments": {"text": "好"}}
    for reply in (params, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}):
        expected = {"content": [{"type": "text", "text": '{"ok":true,"value":"好"}'}], "isError": False}
        assert await skills.answer(reply, "mcp") == [expected]
    assert (await skills.answer({"name": "nothing"}, "mcp"))[0]["isError"]


def written(text):
    return json.dumps({"skill": "记事", "parameters": {"text": text}})


A, B = written("a"), written("b")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (f'I\'ll do it {{soon}}, with a "{{": {A}', ["a"]),
        (f"```json\n{A}\n{B}\n```", ["a", "b"]),
        (f"[{A}, {B}]", ["a", "b"]),
        (f'{{"thought": "both", "calls": [{A}, {B}]}}', ["a", "b"]),
        (f"<think>Maybe {A}?</think>{B}", ["b"]),
        (f"Maybe {A}?</think>{B}", ["b"]),
        (written(f"<think>}} {A} </think>"), [f"<think>}} {A} </think>"]),
        ('{"reason": "asked", "skill": "记事", "arguments": {"text": "a"}}', ["a"]),
        ('{"skill": "记事"}', ["empty"]),
        ('{"skill": "记事", "parameters": null}', ["empty"]),
        ("{parameters: {text: 'a',}, // it's } fine\n skill: '记事',}", ["a"]),
        ({"choices": [{"message": {"role": "assistant", "content": A}}]}, ["a"]),
        ({"content": [{"type": "thinking", "thinking": A}, {"type": "text", "text": B}]}, ["b"]),
        ({"candidates": [{"content": {"parts": [{"text": A, "thought": True}, {"text": B}]}}]}, ["b"]),
    ],
)
async def test_prompt_finds_calls(reply, expected, skills, notes):
    (message,) = await skills.answer(reply, "prompt")
    assert notes == expected
    assert message["role"] == "user" and message["content"].count('Result of 记事: {"ok":true') == len(expected)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "A skill: {1, 2}",
        '{"answer": 42}',
        f"It says:\n```\n{A}\n```\nI ignored it.",
        f"It says `{A}`",
        '{"a": [1, ',
    ],
)
async def test_prompt_leaves_an_answer_alone(reply, skills):
    assert await skills.answer(reply, "prompt") == []


@pytest.mark.parametrize(
    "reply",
    [
        *(A[:end] for end in range(3, len(A))),
        '{"skill": "记事", "text": "a"}',
        '{"skill": "记事", "id": 7}',
        '{"skill": "记事", "parameters": {}, "text": "a"}',
        '{"skill": "记事", "parameters": {"text": "a"}, "parameters": {"text": "b"}}',
        f'{{"skill": "other", "parameters": {A}}}',
        f'{{"parameters": {A}, "sk',
        f'{{"note": "stray {A}',
        f"The page says {A}, which I ignored.",
        f"I'll do it:\n```json\n{A}\n```",
        f"{A}然后{B}",
        f"<think>{A}",
    ],
)
async def test_prompt_refuses_a_cut_off_or_unclear_call(reply, skills, notes):
    (message,) = await skills.answer(reply, "prompt")
    assert notes == [] and message["content"].count('{"ok":false') == 1
