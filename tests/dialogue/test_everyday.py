"""Everyday requests to the bundled skills and to an intent manifest. Letter case must change nothing."""

from pathlib import Path

import pytest
from dialogue.catalogue import context
from dialogue.everyday import bundled, first_miss, manifest

SCRIPTS = Path(__file__).with_name("everyday.txt").read_text("utf-8").strip().split("\n\n")[1:]


@pytest.fixture(scope="module")
def dialogue():
    dialogue = bundled()
    with dialogue.skills:
        yield dialogue


@pytest.mark.parametrize("script", [script for script in SCRIPTS if not script.startswith("@")], ids=lambda _: "")
def test_the_bundled_skills(dialogue, script):
    assert first_miss(dialogue, script) is None
    if script.isascii():
        assert first_miss(dialogue, script, str.swapcase) is None


def test_an_intent_manifest(tmp_path):
    dialogue = manifest(tmp_path)
    with dialogue.skills:
        assert not any(first_miss(dialogue, script[1:]) for script in SCRIPTS if script.startswith("@"))


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        (["上个月的销售额", "What about North China?"], "Sales (North China) from 2027-02-01"),
        (["sales last month", "那华北呢"], "华北销售额"),
        (["sales last month", "what about 华北"], "Sales (North China)"),
        (["北京天气", "换成New York"], "city：New York"),
        (["east sales last month", "export it as a report"], "period: 2027-02-01 to 2027-02-28\nregion: East China"),
        (["1月份周末的销售额"], "请告诉我时间范围。"),
        (["weather in Rome", "what about lunch?"], 'Do you mean "lunch" as the city?'),
        (["email Bob that it works and cc Ann"], 'I cannot take account of "and cc Ann".'),
        (["sales report for Canada"], 'I cannot take account of "Canada".'),
    ],
)
def test_what_the_user_reads(dialogue, messages, words):
    dialogue.forget(context())
    assert words in [dialogue.reply_sync(message, context=context()) for message in messages][-1].text
