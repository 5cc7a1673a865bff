"""Words that could be read in two ways or in none, and values that a skill refuses."""

import pytest
from dialogue.catalogue import TEXT, choice, context, make

from surehand import Dialogue, SkillError, SkillSet

COUNT = make(
    "count",
    "统计字数。Count a text.",
    {"text": TEXT},
    {"unit": choice(words="单词", lines="行数")},
    "count the words in {text}|统计{text}的单词",
)
SALES = make(
    "sales",
    "Sales",
    {},
    {"channel": choice(online="电商", retail="门店"), "line": TEXT | {"title": "产品线"}},
    "{line}产品线的销售额|{channel}的销售额|show the sales",
)


def talk(skill, *messages):
    with SkillSet([skill], store="sqlite://") as skills:
        dialogue = Dialogue(skills)
        return [dialogue.reply_sync(message, context=context()) for message in messages][-1]


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("count the words in a rose is a rose", {"text": "a rose is a rose", "unit": "words"}),
        ("count the lines in good night moon", {"text": "good night moon", "unit": "lines"}),
        ("count the words in draw two lines here", {"text": "draw two lines here", "unit": "words"}),
        ("统计春眠不觉晓的单词", {"text": "春眠不觉晓", "unit": "words"}),
    ],
)
def test_a_word_of_an_example_can_be_a_choice(text, slots):
    assert talk(COUNT, text).slots == slots


def test_a_filter_is_set_and_dropped():
    assert talk(SALES, "电脑产品线的销售额").slots == {"line": "电脑"}
    assert talk(SALES, "电脑产品线的销售额", "门店呢", "不限产品线").slots == {"channel": "retail"}
    assert talk(SALES, "所有产品线的销售额").result.value == {}


def test_words_that_are_not_accounted_for_are_asked_about():
    turn = talk(SALES, "show the online sales per customer")
    assert (turn.state, turn.result) == ("asking", None)
    assert turn.text == (
        'I cannot take account of "per customer". The nearest I can do: Sales\nchannel: online\n'
        "Shall I do that? (yes/no)"
    )
    assert talk(SALES, "show the online sales per customer", "yes").result.value == {"channel": "online"}
    assert talk(SALES, "show the online sales per customer", "retail").result.value == {"channel": "retail"}
    assert talk(SALES, "show the online sales per customer", "no").state == "cancelled"
    assert talk(SALES, "could you please show the total sales").state == "done"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("好的，谢谢", "不客气。"),
        ("thanks!", "You are welcome."),
        ("你好", "我可以：统计字数。"),
        ("hello", "I can do these: Count a text."),
        ("sing a song", "Sorry, I did not understand. I can do these: Count a text."),
    ],
)
def test_courtesies(text, answer):
    turn = talk(COUNT, text)
    assert (turn.state, turn.text) == ("unknown", answer)


@pytest.mark.parametrize(
    ("schema", "text", "question"),
    [
        (TEXT | {"format": "email"}, "转发一下", "请告诉我收件人。"),
        (TEXT | {"format": "email"}, "forward it", "Please tell me the recipient."),
        (TEXT | {"format": "date"}, "转发一下", "请告诉我结束时间。"),
        (TEXT, "转发一下", "请告诉我目的地或接收人。"),
    ],
)
def test_a_field_called_to_is_asked_for_by_its_type(schema, text, question):
    assert talk(make("forward", "Forward", {"to": schema}, {}, "转发|forward it"), text).text == question


def lookup(city):
    if city == "Paris":
        raise SkillError("There are two.\n1. Paris, France\n2. Paris, Texas", "invalid_arguments", field="city")
    if city == "Atlantis":
        raise SkillError("It sank.", "not_found", field="city")
    return city


@pytest.mark.parametrize(
    ("messages", "text"),
    [
        (["map of Atlantis"], "It sank. Please tell me the city."),
        (["map of Atlantis", "Leeds"], "Leeds"),
        (["map of Paris"], "There are two. Which city do you mean?\n1. Paris, France\n2. Paris, Texas"),
        (["map of Paris", "hmm", "the second one"], "Paris, Texas"),
        (["map of Paris", "in France"], "Paris, France"),
        (["map of Paris", "Leeds"], "Leeds"),
    ],
)
def test_a_value_that_the_handler_refuses_is_asked_for_again(messages, text):
    assert talk(make("map", "Map", {"city": TEXT}, {}, "map of {city}", handler=lookup), *messages).text == text
