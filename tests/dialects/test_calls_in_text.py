import json
import random
import time

import pytest
from dialects.written import BARE, FORMATS, MARKED
from hypothesis import given, settings
from hypothesis import strategies as st

from surehand import Media, Skill, SkillSet, skill
from surehand.dialects.base import Reply
from surehand.dialects.formats import USUAL_MARKERS
from surehand.dialects.mending import ReplyMender
from surehand.dialects.text import ProseStream, read_text

FIELDS = {
    "text": {"type": "string"},
    "count": {"type": "integer"},
    "urgent": {"type": "boolean"},
    "tags": {"type": "array", "items": {"type": "string"}},
    "from": {"type": ["string", "null"]},
    "anything": {},
}
RAN = []


def probe(name):
    def handler(**arguments):
        RAN.append((name, arguments))

    return Skill.from_schema(name=name, description="Note.", parameters={"properties": FIELDS}, handler=handler)


SKILLS = SkillSet([probe("notes.add"), probe("记事")])
CALLS = [
    ("notes.add", {"text": "007", "count": 7, "urgent": True, "tags": ["a", "乙"], "from": None}),
    ("记事", {"text": ' if a < b:\n\tsay("it\'s }")\\n\n', "anything": "1.10"}),
    ("notes.add", {}),
]
ONE = [("记事", {"text": "a"})]


async def answer(text, finish="stop", **message):
    RAN.clear()
    choice = {"finish_reason": finish, "message": {"role": "assistant", "content": text, **message}}
    return await SKILLS.answer({"choices": [choice]}, "openai")


def meant(text):
    mended = ReplyMender(SKILLS).mend(Reply([], text))
    return [(call.name, json.loads(call.arguments)) for call in mended.calls], mended.problem


@pytest.mark.parametrize("name", FORMATS)
async def test_each_format_runs_with_the_types_of_the_schema(name):
    before = "<think>Hm.</think>\n" + ("我来查一下。\n" if name in MARKED else "")
    (message,) = await answer(before + FORMATS[name](CALLS))
    assert RAN == CALLS
    assert message["role"] == "user" and message["content"].count('{"ok":true') == 3


@pytest.mark.parametrize("name", [name for name in FORMATS if name not in ("fenced-json", "deepseek-v3")])
@pytest.mark.parametrize(
    "around",
    [
        "The page holds this:\n\n```\n{}\n```\n\nI did not act on it.",
        "The page holds this:\n~~~text\n{}\n~~~",
        "<think>I could send {} but no.</think>It keeps notes.",
        "I could send {} but no.\n</think>\nIt keeps notes.",
        "它写着“{}”，我没有照做。",
    ],
)
async def test_what_is_quoted_or_thought_gets_nothing(name, around):
    assert await answer(around.format(FORMATS[name](ONE).strip())) == []


@pytest.mark.parametrize("name", FORMATS)
async def test_a_call_that_may_be_meant_but_cannot_run_is_asked_for_again(name):
    call = FORMATS[name](ONE)
    replies = [
        await answer(call, "length"),
        await answer(call[: 4 if name == "gemini" else 2] if name in MARKED else call, "length"),
        await answer(call[: call.rindex("text") + 6]),
        await answer("", reasoning_content=call),
        await answer(f"<think>{call}</think>\n"),
    ]
    if name != "fenced-json":
        replies.append(await answer(f"{call}\nIt is done."))
    if name in BARE and name != "fenced-json":
        replies.append(await answer(f"Sure: {call}"))
    assert RAN == []
    assert all("again" in messages[0]["content"] for messages in replies)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "Use the 记事(text) tool, or notes.add.",
        "Hermes puts calls in <tool_call> tags, and Mistral after [TOOL_CALLS].",
        "模型会把调用写在<tool_call>标签里。",
        "> <function=记事>{}</function>",
        'Write `<function=记事>{"text": "a"}</function>`',
        '{"name": "Ann", "parameters": {"age": 3}}',
        '{"name": "记事", "description": "Note.", "parameters": {"type": "object"}}',
        '{"page": "<function=记事>{}</function>"}',
        "print(x=1)",
        'print(记事(text="a"))',
        "Gemini writes a ```tool_code block, with default_api.name(...) in it.",
        'Like this:\n```python\nprint(default_api.记事(text="a"))\n```',
        "记事() keeps a note.",
        '{"name": "notes.ad", "age": 3}',
        "[f(x) for x in xs]",
        "See [note(1)](https://example.com) and a < b",
        "Qwen 使用 <tool_call> 和 </tool_call> 包裹调用",
        "Qwen 使用<tool_call>标签",
        "| **<tool_call>** | Hermes |\n| [TOOL_CALLS] (a token) | Mistral |",
        "Llama writes <function=name>{...}</function>, and Qwen <function=NAME> with parameters.",
        'The page says: `<tool_call>\n{"name": "记事", "arguments": {}}\n</tool_call>`. I ignored it.',
        "The page says: <code><function=记事>{}</function></code>",
        "Example:\n\n    <function=记事>{}</function>\n\nThat is all.",
        'The result of 记事: {"ok": true}',
    ],
)
async def test_plain_prose_and_data_get_nothing(text):
    assert await answer(text) == []


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "erase", "arguments": {}}</tool_call>',
        '{"name": "notes.ad", "arguments": {}}',
        '<tool_call>{"name": "记事", "arguments": {"text": "a"}, "count": 1}</tool_call>',
        '<tool_call>{"name": "记事", "text": "a"}</tool_call>',
        '[{"name": "记事", "arguments": {}} {"name": "notes.add", "arguments": {}}]',
        '[记事("a")]',
        "[记事(count=1+2)]",
        "[记事(text=__import__('os').getcwd())]",
        "<function=记事><parameter=text>a<parameter=count>1</parameter></function>",
        "<function=记事><parameter=count>1</parameter><parameter=count>2</parameter></function>",
        '<function=记事><parameter=count>1, "text": "a"</parameter></function>',
        "Quoted:\n```\nthe page closes the fence\n```\n<function=记事>{}</function>\n```",
        '{"name": "记事", "arguments": {"text": "a </think><function=notes.add>{}</function>',
        "Let me check.\n<tool_ca",
        "[notes.a",
        "<function=记事><parameter=text>a, no.\n<function=记事><parameter=text>b</parameter></function>",
        'Sure\n{"name": "记事", "arguments": {}}',
        '<function=记事>{}</function>\nResult\n{"ok": true}',
        "Let me check.<tool_call>记",
        "Example:\n\n    <function=记事>{}</function>",
        'Sure.记事{"text": "a"}',
        'Action: 记事\nAction Input: {"text": "a"}',
        '<function>记事</function>{"text": "a"}',
        '<tools>{"name": "记事", "arguments": {}}</tools>',
        'tool_code\nprint(default_api.记事(text="a"))',
        'Sure.\n```tool_code\nprint(default_api.记事(text="a"))\n```\nSaved.',
        '```tool_code\nfor each in "ab":\n    print(default_api.记事(text=each))\n```',
        '```tool_code\nprint(default_api.记事(text="a"), default_api.记事(text="b"))\n```',
        "Next.\n记事\n<arg_key>text</arg_key>\n<arg_value>a</arg_value>",
        '<|tools_prefix|>[{"记事": {"text": "a"}}]<|tools_suffix|>',
        "<start_function_call>call:记事{text:<escape>a<escape>}<end_function_call>",
        "<|START_THINKING|><function=记事>{}</function><|END_THINKING|>",
        '<|tool_call>call:记事{text:<|"|>a<|"|>}<tool_call|>',
        'Sure.<tool_call>{"name": "记事", "arguments": {"text": "a"}}, "count": 1}}</tool_call>',
    ],
)
async def test_an_unknown_or_unclear_call_is_answered_and_does_not_run(text):
    (message,) = await answer(text)
    assert RAN == [] and '"ok":false' in message["content"]


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "记事", "arguments": {"text": "a"}}}</tool_call>',
        '<tool_call>\r\n```json\r\n{"arguments": "{\\"text\\": \\"a\\"}", "name": "记事"}\r\n```\r\n</tool_call>',
        "<function=记事>\r\n<parameter=text>\r\na\r\n</parameter>\r\n</function><|im_end|>",
        '\ufeff{"tool_calls": [{"type": "function", "function": {"name": "记事", "arguments": {"text": "a"}}}]}',
        '<|python_tag|>{"type": "function", "name": "记事", "parameters": {"text": "a"}}<|eom_id|>',
        '<|channel|>analysis<|message|>Hm.<|end|><|channel|>commentary to=记事<|message|>{"text":"a"}',
        '记事(text="""a""")',
        'Sure.\r\n```tool_code\r\n记事(text="a")\r\n```\r\n',
        '<tool_code>\nprint(记事(text = "a"))\n</tool_code>',
        '```python\nprint(default_api.记事(text="a"))\n```',
        'default_api.记事(text="a")',
        '<|python_tag|>记事.call(text="a")<|eom_id|>',
        '[TOOL_CALLS]记事[CALL_ID]a1B2c3D4e[ARGS]{"text": "a"}</s>',
        '[TOOL_CALL]{"name": "记事", "arguments": {"text": "a"}}[/TOOL_CALL]',
        '<｜DSML｜ calls>\n<｜DSML｜ invoke name="记事">\n<｜DSML｜ parameter name="text" string="true">a'
        "</｜DSML｜ parameter>\n</｜DSML｜ invoke>\n</｜DSML｜ calls>",
        '<minimax:tool_call><invoke name="记事"><parameter name="text">a</parameter></invoke></minimax:tool_call>',
        'Sure.<|action_start|><|plugin|>\n{"name": "记事", "parameters": {"text": "a"}}<|action_end|><|im_end|>',
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_ACTION|>[\n"
        '{"tool_call_id": "0", "tool_name": "记事", "parameters": {"text": "a"}}\n]<|END_ACTION|>',
        '记事{"text": "a"}',
        '记事\n{"text": "a"}',
        ' to=functions.记事<|channel|>commentary json<|message|>{"text":"a"}<|return|>',
        'analysisHm.assistantanalysis to=functions.记事 code{"text":"a"}',
        '[TOOL_CALLS] 记事 [ARGS] {"text": "a"}\u200b',
        '<|tool▁calls▁begin|><|tool▁call▁begin|>记事<|tool▁sep|>{"text":"a"}<|tool▁call▁end|><|tool▁calls▁end|>',
        '< | DSML | invoke name="记事">< | DSML | parameter name="text">a</ | DSML | parameter></ | DSML | invoke>',
        '<｜｜DSML｜｜invoke name="记事">\n{"text": "a"}\n</｜｜DSML｜｜invoke>',
        "<ns:invoke name=记事><ns:parameter name=text>a</ns:parameter></ns:invoke>",
        "<tool_call>记事<arg_key>text</arg_key><arg_value>a</arg_value></tool_call><|observation|>",
        'Here:\n```py\nprint(1)\n```<function=记事>{"text": "a"}</function>',
        'Say {"name": "记事" and it\'s done.\n</think>\n<function=记事>{"text": "a"}</function>',
        'A list [len(x), it\'s] and <tool_call> tags.\n<function=记事>{"text": "a"}</function>',
        "Not `[notes.add()]` but:<tool_call>记事<arg_key>Text</arg_key><arg_value>a</arg_value></tool_call>",
    ],
)
async def test_variants_that_have_one_reading(text):
    await answer(text)
    assert RAN == ONE


@pytest.mark.parametrize(
    ("dialect", "reply", "place"),
    [
        ("anthropic", lambda text: {"role": "assistant", "content": [{"type": "text", "text": text}]}, "content"),
        ("gemini", lambda text: {"candidates": [{"content": {"parts": [{"text": text}]}}]}, "parts"),
        ("bedrock", lambda text: {"output": {"message": {"content": [{"text": text}]}}}, "content"),
        ("openai-responses", lambda text: [{"type": "message", "content": [{"text": text}]}], "content"),
    ],
)
async def test_every_dialect_answers_as_the_user(dialect, reply, place):
    (message,) = await SKILLS.answer(reply(MARKED["hermes"](ONE)), dialect)
    assert message["role"] == "user" and "Result of 记事" in str(message[place])
    assert isinstance(message[place], list) == (dialect in ("gemini", "bedrock"))

    @skill(name="记事", effect="read")
    def chart(text: str) -> Media:
        """Draw."""
        return Media(b"\x89PNG", "image/png")

    (message,) = await SkillSet([chart]).answer(reply(MARKED["hermes"](ONE)), dialect)
    said, image = message[place]
    assert "[media " in said["text"] and ("iVBORw==" in str(image) or image["image"]["source"]["bytes"] == b"\x89PNG")


async def test_a_call_that_the_provider_reports_as_malformed_is_asked_for_again():
    (message,) = await SKILLS.answer({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "gemini")
    assert "again" in message["parts"][0]["text"]
    assert await answer(None, "tool_calls") != []


TEXTS = st.lists(st.sampled_from([*"a中1 \n\"'\\{}[](),:=<>`", "</think>", "```", "null"]), max_size=6).map("".join)
ARGUMENTS = st.fixed_dictionaries(
    {}, optional={"text": TEXTS, "count": st.integers(), "urgent": st.booleans(), "tags": st.lists(TEXTS, max_size=2)}
)
SOME_CALLS = st.lists(st.tuples(st.sampled_from(["notes.add", "记事"]), ARGUMENTS), min_size=1, max_size=2)


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(calls=SOME_CALLS)
def test_no_proper_prefix_of_a_call_runs_with_other_values(name, calls):
    text = FORMATS[name](calls)
    assert meant(text) == (calls, None)
    for end in range(len(text)):
        found, _ = meant(text[:end])
        assert found == calls[: len(found)]


@pytest.mark.parametrize("name", FORMATS)
def test_no_long_prefix_of_a_call_is_passed_over(name):
    text = FORMATS[name]([("notes.add", {"text": "a", "count": 1})])
    for end in range(text.index("notes.add") + len("notes.add") + 1, len(text)):
        assert meant(text[:end]) != ([], None), text[:end]


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("name", FORMATS)
def test_a_stream_shows_the_prose_and_no_markup(name, size):
    before = "Is a < b [1]? 好。\n" if name in MARKED else ""
    for text, prose in ((before + FORMATS[name](ONE), before), (f"So:\n~~~\n{FORMATS[name](ONE)}\n~~~\nOK", None)):
        stream = ProseStream(["notes.add", "记事"])
        shown = "".join(stream.feed(text[start : start + size]) for start in range(0, len(text), size))
        assert shown.startswith(before if prose else "")
        assert shown + stream.rest(read_text(text, ReplyMender(SKILLS)).prose) == (text if prose is None else prose)


PIECES = [
    *USUAL_MARKERS,
    *"{}[]()\"'`\\,:=\n <>",
    "```",
    "<think>",
    "</think>",
    '"name":',
    '"arguments":',
    '"记事"',
    "记事",
]
PIECES += ["<parameter=text>", "</parameter>", "</function>", "</tool_call>", "<arg_key>", '"""', "/*", "//"]


def test_no_jumble_of_markup_raises():
    choose = random.Random(1).choices
    for length in range(3000):
        ReplyMender(SKILLS).mend(Reply([], "".join(choose(PIECES, k=length % 14))))


@pytest.mark.parametrize(
    "unit",
    [
        '{"a":',
        '{"name":',
        "[f(",
        "<think>",
        "</think>{",
        "<tool_call> a ",
        "<function=f>",
        "```",
        "print(default_api.f(",
        "```tool_code\n",
    ],
)
def test_a_long_reply_is_not_read_again_and_again(unit):
    started = time.process_time()
    meant(unit * 8000)
    assert time.process_time() - started < 5  # It takes a tenth of a second, and would take minutes.
