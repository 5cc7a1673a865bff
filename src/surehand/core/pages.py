"""Split a JSON value into pages that together hold all of it.

A page has the shape of the whole value, with a stretch of each list, object and text. A position says where a page
begins: an index for each level, from the outside in.
"""

from dataclasses import dataclass
from typing import Any

from surehand.core.budget import holds_cursor
from surehand.text import clip, dumps

Position = list[int]

DEEPEST = 6  # Below this, and in an object with a very long key, the pages hold stretches of JSON text.
_LONGEST_KEY = 200
_SMALL = 200
_NOTHING: Any = object()


@dataclass(frozen=True, slots=True)
class Page:
    """A part of a value.

    Attributes:
        value: The part.
        next: Where the next page begins, or None after the last.
        left: What remains at the place where it was cut, in words.
    """

    value: Any
    next: Position | None = None
    left: str = ""


def page_of(value: Any, start: Position, room: int) -> Page:
    """The page that begins at `start` and takes up to `room` characters of JSON.

    Raises:
        IndexError: The value has no such position.
    """
    return _Pager(room).take(value, start, room, (), must=True)


class _Pager:
    def __init__(self, page_size: int) -> None:
        self.page_size = page_size

    def take(self, value: Any, start: Position, room: int, path: tuple[str, ...], must: bool) -> Page:
        """As much of `value` as fits. With `must` that is never nothing, so that the pages come to an end."""
        if not any(start) and len(dumps(value)) <= room:
            return Page(value)
        has_long_key = isinstance(value, dict) and any(len(key) > _LONGEST_KEY for key in value)
        if has_long_key or (isinstance(value, dict | list) and len(path) >= DEEPEST):
            value = dumps(value)
        if not isinstance(value, str | list | dict) or not value:
            if any(start):
                raise IndexError(start)
            return Page(value) if must else Page(_NOTHING, [])
        first, *inner = start or [0]
        if first >= len(value) or (inner and isinstance(value, str)):
            raise IndexError(start)
        first = first if first >= 0 else max(0, len(value) + first)
        if isinstance(value, str):
            return _take_text(value, first, room, path, must)
        return self._take_members(value, first, inner, room, path, must)

    def _take_members(
        self, value: Any, first: int, inner: Position, room: int, path: tuple[str, ...], must: bool
    ) -> Page:
        is_list = isinstance(value, list)
        keys: Any = range(len(value)) if is_list else _in_reading_order(value)
        taken: dict[Any, Any] = {}
        room -= 2
        following, left = None, ""
        for index in range(first, len(keys)):
            key = keys[index]
            room -= 1 if is_list else len(dumps(key)) + 2
            size = len(dumps(value[key]))
            if size <= room and not inner:
                taken[key] = value[key]
                room -= size
                continue
            is_forced = must and not taken
            # A row stays whole if the next page can hold it.
            if is_forced or size > (self.page_size if is_list else self.page_size // 2):
                step = f"[{key}]" if is_list else f".{key}"
                part = self.take(value[key], inner, room, (*path, step), is_forced)
            else:
                part = Page(_NOTHING, [])
            inner = []
            if part.value is not _NOTHING:
                taken[key] = part.value
                room -= len(dumps(part.value))
            if part.next is not None:
                is_begun = part.value is not _NOTHING
                following = [index, *part.next] if is_begun else [index]
                left = part.left if is_begun else _left(path, len(keys) - index, "items" if is_list else "keys")
                break
        if not taken:
            return Page(_NOTHING, following)
        return Page(list(taken.values()) if is_list else taken, following, left)


def _take_text(text: str, first: int, room: int, path: tuple[str, ...], must: bool) -> Page:
    piece = text[first : first + max(room, 0)]
    while piece and (size := len(dumps(piece))) > room:  # Escapes make it longer.
        piece = piece[: min(len(piece) - 1, len(piece) * room // size)]
    if first + len(piece) < len(text):
        if not must and len(piece) < _SMALL:
            return Page(_NOTHING, [])
        piece = _to_a_break(piece) or text[first]
    end = first + len(piece)
    return Page(piece) if end == len(text) else Page(piece, [end], _left(path, len(text) - end, "characters"))


def _to_a_break(piece: str) -> str:
    """Ended at a line, a sentence or a word, if one ends near."""
    for mark in "\n。 ":
        end = piece.rfind(mark, len(piece) * 4 // 5)
        if end >= 0:
            return piece[: end + 1]
    return piece


def _in_reading_order(value: dict[str, Any]) -> list[str]:
    """Totals and other small members first. A cursor comes last, so that it is seen only after all the rows."""

    def rank(key: str) -> int:
        return 2 if holds_cursor(key, value[key]) else int(len(dumps(value[key])) > _SMALL)

    return sorted(value, key=rank)


def _left(path: tuple[str, ...], count: int, things: str) -> str:
    return f"{clip(''.join(path).removeprefix('.'), 40) or 'It'} has {count} more {things}."
