"""Example requests. `{city}天气怎么样` is a template, and `[上海](city)热不热` marks a value."""

import re
from typing import NamedTuple

_SLOT = re.compile(r"\{([^\W\d][\w.-]*)\}|\[([^\[\]]+)\]\(([^\W\d][\w.-]*)\)")


class Piece(NamedTuple):
    """Plain words, or a slot. A template's slot has no text."""

    text: str
    slot: str | None = None


def pieces(example: str) -> list[Piece]:
    """An example, cut at its slots."""
    found, end = [], 0
    for slot in _SLOT.finditer(example):
        found += [Piece(example[end : slot.start()]), Piece(slot[2] or "", slot[1] or slot[3])]
        end = slot.end()
    return [piece for piece in (*found, Piece(example[end:])) if piece.text or piece.slot]


def plain(example: str) -> str:
    """Its words, with a space where a template has a slot."""
    return _SLOT.sub(lambda slot: slot[2] or " ", example)
