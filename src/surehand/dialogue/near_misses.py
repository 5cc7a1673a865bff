"""Finds words that are meant as a choice, and are none of those on offer."""

import re
from itertools import groupby

from surehand.dialogue.fields import Field
from surehand.dialogue.message import Message
from surehand.dialogue.templates import shared
from surehand.dialogue.tokens import has_han
from surehand.text import dumps

_ALL = re.compile("(?:all|every|each|per|clear|remove|change|wrong) ")


def take_near_misses(message: Message) -> None:
    """西北 among 华北 and 华东, or "west region", is asked about. To leave it out would answer another question."""
    runs = [list(run) for is_stray, run in groupby(range(len(message.tokens)), message.is_stray) if is_stray]
    unfilled = [field for field in message.fields.values() if message.is_open(field)]
    for field in (each for each in unfilled if each.kind == "choice"):
        # Only each choice's first name. Its aliases together would resemble too many words.
        names = {dumps(choice): word for word, choice in reversed(field.spellings) if has_han(word)}.values()
        for run in runs:
            start, end = message.tokens[run[0]].start, message.tokens[run[-1]].end
            if any(spot.start < end and start < spot.end for spot in message.spots):
                continue
            as_text = max((_framing(message, run, each) for each in unfilled if each.kind == "text"), default=0)
            if as_text > max(_framing(message, run, field), 1):  # 电脑 in 电脑产品线 is no slip for the choice 电商.
                continue
            said = message.folded[start:end]
            label = field.mention.search(said)
            is_alike = has_han(said) and any(len(word) == len(said) > 1 and set(word) & set(said) for word in names)
            is_labelled = len(run) == 2 and label and label.start() and said[0].isascii() and not _ALL.match(said)
            if (is_alike or is_labelled) and message.is_free(start, end) and message.is_open(field):
                message.take(field, start, end, message.text[start:end])


def _framing(message: Message, run: list[int], field: Field) -> int:
    """How many of the words around a run stand around this field in an example."""
    left, right = message.seen(range(run[0] - 1, -1, -1)), message.seen(range(run[-1] + 1, len(message.tokens)))
    before, after = message.templates.before[field.name], message.templates.after[field.name]
    return len(shared(left, before)) + len(shared(right, after))
