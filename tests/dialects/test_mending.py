"""Names, ids and repeats in a reply's own tool calls."""

import json

import pytest
from dialects.test_reading_replies import PROVIDERS, forms
from openai.types.chat import ChatCompletionMessage

from surehand import Context, Router, SkillSet, skill


@pytest.fixture
def ran():
    return []


@pytest.fixture
def skills(ran):
    def make(name, **options):
        @skill(name=name, **options)
        def handler(value: int = 0) -> None:
            """Act."""
            ran.append((name, value))

        return handler

    names = ["send", "get_weather", "getWeather"]
    special = [make("look", effect="read"), make("put", effect="idempotent"), make("wipe", roles="admin")]
    return SkillSet([*map(make, names), *special])


def message(*calls):
    entries = [{"id": id, "type": "function", "function": {"name": n, "arguments": a}} for id, n, a in calls]
    return {"role": "assistant", "tool_calls": entries}


def codes(messages):
    return [json.loads(each["content"]).get("error", {}).get("code") for each in messages]


@pytest.mark.parametrize(
    "name",
    [
        "functions.send",
        "Send",
        " send\n",
        "send</arg_value>",
        "send<|channel|>commentary",
        "<tool_call>send",
        "sendsend",
    ],
)
async def test_a_damaged_name_is_repaired_and_recorded(skills, ran, name):
    seen = []

    async def watch(call, proceed):
        seen.extend(call.repairs)
        return await proceed(call)

    reply = message(("c", name, '{"value": 1}'))
    await SkillSet(skills, middleware=[watch]).answer(reply, "openai")
    assert ran == [("send", 1)] and reply["tool_calls"][0]["function"]["name"] == "send"
    assert [(repair.kind, repair.before, repair.after) for repair in seen] == [("name", name, "send")]


@pytest.mark.parametrize("name", ["GetWeather", "sned", "other.send", "Wipe", "sendlook"])
async def test_a_name_with_no_single_reading_is_refused(skills, ran, name):
    assert codes(await skills.answer(message(("c", name, "{}")), "openai", context=Context())) == ["unknown_skill"]


@pytest.mark.parametrize("name", ["sendlook", "sendsendlooklook"])
async def test_calls_that_a_client_joined_are_taken_apart(skills, ran, name):
    reply = ChatCompletionMessage(**message(("c", name, '{"value": 1}{"value": 2}')))
    answers = await skills.answer(reply, "openai")
    assert ran == [("send", 1), ("look", 2)]
    assert [each["tool_call_id"] for each in answers] == [call.id for call in reply.tool_calls]
    assert [call.function.arguments for call in reply.tool_calls] == ['{"value": 1}', '{"value": 2}']


@pytest.mark.parametrize("dialect", PROVIDERS)
async def test_repeated_ids_are_replaced_in_the_models_turn_too(dialect, skills, ran):
    reply = json.loads(
        json.dumps(forms(dialect, [("send", {"value": 1}), ("send", {"value": 2})])[0]).replace("id1", "id0")
    )
    answers = json.dumps(await skills.answer(reply, dialect))
    (new,) = {word for word in answers.split('"') if len(word) == 9 and set(word) <= set("0123456789abcdef")}
    assert len(ran) == 2 and answers.count('"id0"') == json.dumps(reply).count('"id0"') == 1 and new in str(reply)


async def test_missing_ids_are_given_or_nothing_runs(skills, ran):
    reply = message(("", "send", "{}"), (None, "look", "{}"))
    with pytest.raises(ValueError, match="cannot be changed"):
        await skills.answer(tuple(reply["tool_calls"]), "openai")
    assert ran == []
    ids = [each["tool_call_id"] for each in await skills.answer(reply, "openai")]
    assert ids == [call["id"] for call in reply["tool_calls"]] and all(ids) and len(set(ids)) == 2


async def test_identical_writes_in_one_reply_act_once(skills, ran):
    sent = [("send", '{"value": 1}'), ("send", '{"value": 2}'), ("Send", "{'value': '1'}"), ("look", ""), ("look", "")]
    sent += [("put", '{"value": 1}'), ("put", '{"value": 1}'), ("put", "{}"), ("put", '{"value": 1}')]
    answers = await skills.answer(message(*((f"c{n}", *call) for n, call in enumerate(sent))), "openai")
    assert [number for number, code in enumerate(codes(answers)) if code == "conflict"] == [2, 6]
    assert ran == [("send", 1), ("send", 2), ("look", 0), ("look", 0), ("put", 1), ("put", 0), ("put", 1)]


@pytest.mark.parametrize(
    ("sent", "runs"),
    [
        ("send put send", "send put send"),
        ("send get_weather put send get_weather", "send get_weather put send get_weather"),
        ("send put send send", "send put send"),
        ("send look send", "send look"),
        ("send get_weather send get_weather send", "send get_weather"),
    ],
)
@pytest.mark.parametrize("behind_search", [False, True])
async def test_a_write_runs_again_after_another_skills_write_but_not_in_a_loop(skills, ran, sent, runs, behind_search):
    calls = [("call_skill", json.dumps({"name": name})) if behind_search else (name, "{}") for name in sent.split()]
    offered = Router(skills).tools() if behind_search else skills
    await offered.answer(message(*((f"c{n}", *call) for n, call in enumerate(calls))), "openai")
    assert [name for name, _ in ran] == runs.split()


async def test_behind_search_repeats_are_judged_by_the_skill_that_is_named(skills, ran):
    sent = [("look", {}), ("look", {}), ("send", {"value": 1}), ("send", '{"value": "1"}'), ("nothing", {})]
    calls = [json.dumps({"name": name, "arguments": arguments}) for name, arguments in sent]
    reply = message(*((f"c{n}", "call_skill", call) for n, call in enumerate(calls)))
    assert codes(await Router(skills).tools().answer(reply, "openai"))[3:] == ["conflict", "unknown_skill"]
    assert ran == [("look", 0), ("look", 0), ("send", 1)]


async def test_a_held_repeat_and_an_unreadable_call_are_recorded(skills, caplog):
    caplog.set_level("INFO", "surehand.calls")
    _, held = await skills.answer(message(("a", "send", "{}"), ("b", "Send", "{}")), "openai")
    await skills.answer({"role": "assistant", "content": '<tool_call>{"name": "send", "argu'}, "openai")
    _, repeat, unreadable = (record.call for record in caplog.records)
    assert (repeat["outcome"], repeat["tool_call_id"], repeat["repairs"][0]["kind"]) == ("conflict", "b", "name")
    assert (unreadable["skill"], unreadable["outcome"]) == ("(unreadable)", "invalid_arguments")
    assert "nothing_ran" not in held["content"]  # Its twin did.
