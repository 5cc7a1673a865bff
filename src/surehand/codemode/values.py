"""A value that leaves the sandbox, as a call's arguments or as the result.

The sandbox sends an object that is no data as its `repr`, which looks like any other text. Left alone,
`tag(map(str, ids))` would tag "<map object>".
"""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from surehand.core.extras import needs_extra
from surehand.core.values import plain_json
from surehand.text import clip

with needs_extra("code", "Code mode"):
    import pydantic_monty as monty

_COROUTINE = re.compile(r"<coroutine (external_future\(\d+\)|object \w+)>|<gather\(\d+\)>|<Task \w+ name='[^']*'>")
_OBJECT = re.compile(r"<[\w.]+ object>|<function \S+ at 0x\w+>|<re\.Match object; span=.*>", re.DOTALL)
_VIEW = re.compile(r"dict_(?:keys|values|items)\((\[.*\])\)", re.DOTALL)
_RANGE = re.compile(r"range(\(-?\d+, -?\d+(?:, -?[1-9]\d*)?\))")


class NotData(TypeError):
    """The value holds something that the program has to await or convert first."""


def to_json(value: Any, limit: int, was_given: Callable[[str], bool]) -> str | None:
    """The value as JSON, or None if that is longer than `limit`. Raises `NotData`.

    The size is counted on the way, since a small value that holds the same list many times can be vast as text.

    Args:
        was_given: Whether a text stands in the code or in a call's result. Then it is no `repr`, however it looks.
    """
    room = limit

    def plain(part: Any) -> Any:
        nonlocal room
        if isinstance(part, Exception):  # As `gather(return_exceptions=True)` gives.
            part = {"error": str(part)}
        room -= 1 + (len(part) if isinstance(part, str | bytes) else 0)
        room -= part.bit_length() // 4 if isinstance(part, int) else 0
        if room < 0:
            raise OverflowError
        if isinstance(part, str):
            part = _read_text(part, was_given)
        if isinstance(part, monty.MontyClassProxy):  # An instance of one of the program's own classes.
            return plain(part.attributes)
        if isinstance(part, dict):
            return {plain(key): plain(member) for key, member in part.items()}
        return tuple(map(plain, part)) if isinstance(part, list | tuple | set | frozenset | range) else part

    try:
        text = plain_json(plain(value))
    except OverflowError:
        return None
    except NotData:
        raise
    except (TypeError, ValueError, RecursionError):
        raise NotData("holds something that JSON cannot.") from None
    return text if len(text) <= limit else None


def _read_text(text: str, was_given: Callable[[str], bool]) -> Any:
    """The text, or the items of the dict view or range that it stands for."""
    if "<" not in text and not text.startswith(("dict_", "range(")):
        return text
    found = _COROUTINE.search(text) or _OBJECT.fullmatch(text) or _VIEW.fullmatch(text) or _RANGE.fullmatch(text)
    if found is None or was_given(found[0]):
        return text
    if found.re is _COROUTINE:
        raise NotData("holds a call that was not awaited. Put await before it.")
    if found.re is _RANGE:
        return range(*ast.literal_eval(found[1]))
    if found.re is _VIEW:
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(found[1])
    raise NotData(f"holds {clip(text, 60)}, which is not data. Make a list or a text of it.")
