import re
from pathlib import Path

import pytest
from dialogue.catalogue import SKILLS, context, written

from surehand import Dialogue, SkillSet

SCRIPTS = Path(__file__).with_name("conversations.txt").read_text("utf-8").strip().split("\n\n")[1:]


@pytest.fixture(scope="module")
def dialogue():
    return Dialogue(SkillSet(SKILLS, store="sqlite://"))


@pytest.mark.parametrize("number", range(len(SCRIPTS)))
def test_conversation(dialogue, number):
    for line in SCRIPTS[number].splitlines():
        message, wanted = line.split(" => ")
        head, *slots = re.split(r" (?=\w+=)", wanted)
        turn = dialogue.reply_sync(message, context=context(str(number)))
        got = [f"{name}={written(value)}" for name, value in turn.slots.items()]
        assert (f"{turn.state} {turn.skill or ''}".strip(), sorted(got)) == (head, sorted(slots)), (message, turn.text)
        assert (turn.result and turn.result.value) == (turn.slots if turn.state == "done" else None)
