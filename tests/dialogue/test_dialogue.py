import asyncio
import json
import subprocess
import sys
import threading
import time
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

import pytest
from dialogue.catalogue import COUNT, SKILLS, TEXT, context, make
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, field_validator

from surehand import Context, DateRange, Dialogue, Sensitive, SkillError, SkillSet, skill
from surehand.dialogue import form, moves
from surehand.secrets.redaction import learn


def talk(dialogue, *messages, **caller):
    return [dialogue.reply_sync(message, context=context(**caller)) for message in messages][-1]


def payer(paid, **options):
    def pay(**arguments):
        paid.append(arguments)

    return make(
        "pay", "Pay", {"payee": TEXT, "amount": COUNT}, {}, "pay {payee} {amount}", "write", handler=pay, **options
    )


def chat(*skills, **options):
    return Dialogue(SkillSet(skills or SKILLS, store="sqlite://"), **options)


def test_a_request_is_read_without_a_store(tmp_path):
    reading = Dialogue(SkillSet(SKILLS)).understand("查查后天深圳的天气")
    assert reading.skill == "weather"
    assert [(slot.name, slot.text, slot.start) for slot in reading.slots] == [("date", "后天", 2), ("city", "深圳", 4)]
    assert not list(tmp_path.iterdir())


def test_questions_are_in_the_users_language():
    assert talk(chat(), "天气怎么样").text == "请告诉我城市。"
    assert talk(chat(), "what's the weather").text == "Please tell me the city."
    assert talk(chat(), "明天三点提醒我开会").choices == tuple(
        f"2027-03-11 (周四) {h}:00 UTC+08:00" for h in ("03", 15)
    )
    assert talk(chat(), "转账给王五", "100", "ok").text.startswith("已完成")
    assert "The most is 12." in talk(chat(), "reserve a table", "20").text


def test_a_write_is_read_back_with_resolved_values_and_defaults():
    @skill(examples=["book a room {stay}"])
    def book(stay: DateRange, nights_paid: int = 0):
        """Book a room."""

    turn = talk(chat(book), "book a room next week")
    assert (turn.state, turn.result) == ("confirming", None)
    assert "stay: 2027-03-15 to 2027-03-21\nnights paid: 0" in turn.text


@pytest.mark.parametrize(
    "text", ["yes?", "好吗", "不好", "对不对", "yes but", "not ok", "okay no", "是不是", "yesterday", ""]
)
def test_only_a_clear_yes_is_a_yes(text):
    assert not moves.is_yes(text)


async def test_a_doubled_yes_acts_once(store_url):
    paid = []
    one, other = (Dialogue(SkillSet([payer(paid)], store=store_url)) for _ in range(2))
    await one.reply("pay Tom 5", context=context())
    turns = await asyncio.gather(*(each.reply("yes", context=context()) for each in (one, other, one, other)))
    assert [turn.result.ok for turn in turns] == [True] * 4
    assert "not repeated" in (await one.reply("yes", context=context())).text
    assert len(paid) == 1
    await one.reply("pay Tom 5", context=context())
    await one.reply("yes", context=context())
    assert len(paid) == 2


def test_a_yes_from_two_later_processes_acts_once():
    program = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from dialogue.catalogue import *
from surehand import Dialogue, SkillSet
def pay(**arguments):
    with open("paid", "a") as file:
        print(arguments["payee"], file=file)
skills = SkillSet([make("pay", "Pay", dict(payee=TEXT, amount=COUNT), dict(), "pay", "write", handler=pay)])
print(Dialogue(skills).reply_sync("yes", context=context()).state)
"""
    talk(Dialogue(SkillSet([payer([])])), "pay Tom 5")
    children = [subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [child.communicate(timeout=60)[0] for child in children] == ["done\n"] * 2
    assert Path("paid").read_text("utf-8") == "Tom\n"


def test_a_yes_does_not_confirm_values_that_changed_meanwhile(monkeypatch):
    dialogue = chat(payer(paid := []))
    talk(dialogue, "pay Tom 5")
    sessions = dialogue.skills.store.sessions

    def save_after_a_correction(*arguments, **options):
        monkeypatch.delattr(sessions, "save")
        correcting = threading.Thread(target=lambda: asyncio.run(dialogue.reply("make it 500", context=context())))
        correcting.start()
        correcting.join()
        return sessions.save(*arguments, **options)

    monkeypatch.setitem(vars(sessions), "save", save_after_a_correction)
    turn = talk(dialogue, "yes")
    assert (turn.state, turn.slots["amount"], paid) == ("confirming", 500, [])


def test_a_yes_is_no_approval():
    dialogue = chat(payer(paid := [], approval=True))
    error = talk(dialogue, "pay Tom 5", "yes", "yes").result.error
    assert (error.code, paid) == ("approval_required", [])
    dialogue.skills.store.approvals.decide(error.approval_id, approved=True)
    assert talk(dialogue, "yes").result.ok
    assert len(paid) == 1


@pytest.mark.parametrize(("code", "tries"), [("outcome_unknown", 1), ("failed", 1), ("unavailable", 2)])
def test_an_ok_after_a_failure_repeats_only_what_may_succeed(code, tries):
    tried = []

    @skill(examples=["ring the bell"])
    def ring():
        """Ring the bell."""
        tried.append(1)
        raise SkillError("The line dropped.", code)

    dialogue = chat(ring)
    assert talk(dialogue, "ring the bell", "yes").result.error.code == code
    talk(dialogue, "ok")
    assert len(tried) == tries


def test_roles_hide_a_skill_even_in_mid_conversation():
    dialogue = chat(payer(paid := [], roles="treasurer"))
    stranger = talk(dialogue, "pay Tom 5")
    assert (stranger.state, "Pay" in stranger.text) == ("unknown", False)
    assert talk(dialogue, "pay Tom 5", roles="treasurer").state == "confirming"
    assert (talk(dialogue, "yes").state, paid) == ("unknown", [])


def test_users_sessions_and_strangers_are_kept_apart():
    dialogue = chat(payer(paid := []))
    talk(dialogue, "pay Tom 5", user="a")
    assert talk(dialogue, "yes", user="b").state == talk(dialogue, "yes", user="a", session="t").state == "unknown"
    assert talk(dialogue, "yes", user="a", tenant="other").state == "unknown"
    assert "session_id" in dialogue.reply_sync("pay Tom 5").text
    assert (dialogue.reply_sync("yes").state, paid) == ("unknown", [])
    dialogue.reply_sync("pay Tom 5", context=Context(user="c"))
    assert dialogue.reply_sync("yes", context=Context(user="c")).result.ok


def test_a_conversation_expires_or_is_forgotten():
    dialogue = chat(payer(paid := []), expires=timedelta(seconds=0.01))
    talk(dialogue, "pay Tom 5")
    time.sleep(0.02)
    assert talk(dialogue, "yes").state == "unknown"
    talk(dialogue := chat(payer(paid)), "pay Tom 5")
    dialogue.forget(context())
    assert (talk(dialogue, "yes").state, paid) == ("unknown", [])


def test_secrets_reach_the_handler_and_nothing_else(tmp_path):
    got = []
    learn("known-secret-8841")

    @skill(examples=["unlock {door}"], reply="Opened {door} with {code}.")
    def unlock(door: str, code: Annotated[str, Sensitive]):
        """Unlock a door."""
        got.append(code)

    dialogue = Dialogue(SkillSet([unlock], record=True))
    for secret in ("Tulip not 7731!", "known-secret-8841"):
        turns = [talk(dialogue, message) for message in ("unlock Garage", secret, "yes")]
        assert got[-1] == secret
        assert turns[-1].text == "Opened Garage with [masked]."
        dialogue.skills.close()
        stored = b"".join(file.read_bytes() for file in tmp_path.rglob("store.db*"))
        assert secret not in json.dumps([turn.to_dict() for turn in turns])
        assert secret.encode() not in stored
    assert talk(dialogue, "and Shed").state == "asking"


def test_a_refused_value_is_asked_for_again_and_objects_are_filled_by_member():
    class Address(BaseModel):
        city: str
        floor: int = Field(description="楼层")

        @field_validator("floor")
        @classmethod
        def is_built(cls, floor):
            if floor == 13:
                raise ValueError("There is no such floor")
            return floor

    @skill(effect="read", examples=["deliver to {address.city}"])
    def deliver(address: Address, day: date | None = None):
        """Quote a delivery."""
        return address.floor, day

    turn = talk(dialogue := chat(deliver), "deliver to Bath tomorrow", "thirteen")
    assert (turn.state, turn.text) == ("asking", "There is no such floor. Please tell me the floor.")
    assert talk(dialogue, "12").result.value == (12, date(2027, 3, 11))


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"reply": {"en": "{city}: {days.0.high}° {{ok}}", "zh": "{city}"}}, "Oslo: 3° {ok}"),
        ({"reply": "{city.__class__}", "say": lambda value: "Cold."}, "Cold."),
        ({"reply": "{days.7.high}"}, "days: \n- high: 3"),
    ],
)
def test_a_reply_is_the_template_or_the_skills_sentence_or_the_value(options, text):
    weather = make(
        "w",
        "Weather",
        {"city": TEXT},
        {},
        "weather in {city}",
        handler=lambda city: {"days": [{"high": 3.0}]},
        **options,
    )
    assert talk(chat(weather), "weather in Oslo").text == text


def test_a_patterns_groups_are_arguments():
    ticket = make("ticket", "Show a ticket", {"id": COUNT}, {}, "show a ticket", patterns=r"^#(?P<id>\d+)$")
    assert talk(chat(ticket, *SKILLS), "what's the weather", "#42").result.value == {"id": 42}


def test_the_tagger_is_trained_once_when_needed_and_follows_the_set(monkeypatch):
    trained = []
    monkeypatch.setattr(form, "Tagger", lambda *given, real=form.Tagger: trained.append(1) or real(*given))
    pairs = zip(
        ["Blue Moon", "Hey You", "One", "Let It Go", "Yellow"],
        ["Ada Lane", "Bo", "Cy Twist", "Dee", "Ed Fox"],
        strict=True,
    )
    wordings = ("play [{}](track) by [{}](artist)", "put on [{1}](artist) singing [{0}](track) please")
    examples = "|".join(wording.format(*pair) for pair in pairs for wording in wordings)
    dialogue = chat(*SKILLS[:3])
    assert dialogue.understand("play Back to Mine by Gil Hart").skill is None
    dialogue.skills.add(make("play", "Play music", {}, {"track": TEXT, "artist": TEXT}, examples))
    talk(dialogue, "北京天气")
    assert not trained
    assert talk(dialogue, "play Back to Mine by Gil Hart").slots == {"track": "Back to Mine", "artist": "Gil Hart"}
    dialogue.skills.add(make("joke", "Tell a joke", {}, {}, "a joke"))
    assert talk(dialogue, "put on Ivy singing Red Sky please").slots == {"track": "Red Sky", "artist": "Ivy"}
    assert len(trained) == 1


def test_a_message_past_the_limit_is_refused():
    assert "1000" in talk(chat(), "天" * 1001).text
    with pytest.raises(ValueError, match="at most 1,000"):
        chat().understand("a" * 1001)


PIECES = st.sampled_from(
    [
        "提醒我",
        "明天",
        "三点",
        "下午",
        "天气",
        "不是",
        "是",
        "改成",
        "呢",
        "，",
        "1",
        "2",
        "给",
        "转",
        "块",
        "和",
        "来",
        "杯",
        "拿铁",
        "查余额",
        "火车票",
        "从",
        "到",
        "上周",
        "销售额",
        "remind me to",
        " at ",
        "pm",
        " not ",
        " and ",
        "add ",
        " to my shopping list",
        "convert ",
        "euro",
        "{",
        "İ",
        "\x00",
        " ",
        "9999999999999",
        "-",
    ]
)


@pytest.fixture(scope="module")
def shared():
    return chat()


@settings(max_examples=100)
@given(st.lists(st.lists(PIECES | st.text(max_size=2), max_size=6).map("".join), max_size=4))
def test_no_message_breaks_it_and_only_a_yes_writes(shared, messages):
    shared.forget(context())
    for message in messages:
        turn = talk(shared, message)
        assert turn.text and json.dumps(turn.to_dict())
        assert not turn.result or shared.skills[turn.skill].effect == "read" or moves.is_yes(message)


@pytest.mark.parametrize(
    ("text", "count"), [("给我来两杯奶茶", 2), ("order milk tea, 3 cups", 3), ("两个小时后来杯奶茶", None)]
)
def test_a_counted_number_fills_a_count_that_no_example_has(text, count):
    @skill(examples=["来杯奶茶", "order milk tea"])
    def tea(count: int = 1) -> None:
        """点奶茶 Order milk tea."""

    assert Dialogue(SkillSet([tea])).reply_sync(text).slots.get("count", 1) == (count or 1)
