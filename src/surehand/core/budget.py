"""Fit JSON into a number of characters, keeping it valid and saying what was left out."""

import json
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from surehand.text import dumps

SMALLEST_BUDGET = 500
_CHARACTERS_AN_ITEM = 80  # Strings and lists shrink together, at this rate of exchange.
_KEYS_AN_ITEM = 20
_SHORTEST_STRING = 160  # Names, ids and links are scalars to a reader, so they stay whole.
_CURSOR = re.compile(
    r"""(?:odata)?next(?:page|cursor|token|offset|url|uri|link|marker|key|id|start|batch|index|result|record|since
        |seq|sequence|position|pos|from|row|item|chunk|part|min|max|after|before|ts|timestamp)?s?
        (?:token|url|uri|link|href|path|number|num|no|id|index|offset|cursor|key|info|params|state)?
    | (?!prev|before|start).*(?:cursor|cursormark|token|marker|continuation|scrollid|pagingstate|nextpage|nextlink)
    | resume.* | (?:max|since|after)id | afterkey | pagination(?:key|id)
    | (?:search|starting)?after | marker | bookmark | continue | last(?:id|key|evaluatedkey) | 下一页.* | .*游标""",
    re.VERBOSE,
)
_NO_CURSOR = "(left out, since it would skip what was cut here; ask for less at a time)"


def _is_cursor(name: str, value: Any) -> bool:
    if value is None or value == "" or isinstance(value, bool) or len(name) > 40:
        return False
    return bool(_CURSOR.fullmatch(re.sub(r"[\W_]", "", name).lower()))


def holds_cursor(name: str, value: Any) -> bool:
    """Whether this member of an object leads to a service's next page, or is a small object with one that does."""
    if _is_cursor(name, value):
        return True
    return isinstance(value, dict) and len(value) <= 20 and any(map(holds_cursor, value, value.values()))


def _without_cursors(value: dict[str, Any]) -> dict[str, Any]:
    kept = {name: _without_cursors(part) if isinstance(part, dict) else part for name, part in value.items()}
    return kept | {name: _NO_CURSOR for name, part in value.items() if _is_cursor(name, part)}


def _lost_rows(whole: Any, shrunk: Any) -> bool:
    """Whether a list or an object was cut short, here or in an object below. Cuts within a row do not count."""
    if isinstance(whole, list) and isinstance(shrunk, list):
        return len(shrunk) != len(whole) or bool(shrunk and isinstance(shrunk[-1], _ItemsLeftOut))
    if isinstance(whole, dict) and isinstance(shrunk, dict):
        return any(name not in whole or _lost_rows(whole[name], part) for name, part in shrunk.items())
    return False


def _lost_text(whole: dict[str, Any], shrunk: dict[str, Any]) -> bool:
    """Whether an object that has no rows had a text cut, which is then what its cursor goes through."""
    if any(isinstance(part, list) for part in shrunk.values()):
        return False
    return any(isinstance(part, str) and part != whole.get(name) for name, part in shrunk.items())


class _ItemsLeftOut(str):
    """The note at the end of a list that was cut."""


class _Shrinker:
    """One attempt at given sizes. It stops at the budget, so it never walks all of a large value."""

    def __init__(self, budget: int, items: int, keys: int | None, hide_cursors: bool) -> None:
        self.room = budget
        self.items = items
        self.keys = keys
        self.hide_cursors = hide_cursors
        self.characters = max(_SHORTEST_STRING, items * _CHARACTERS_AN_ITEM)

    def shrink(self, value: Any) -> Any:
        self.room -= 1
        if self.room < 0:
            return None
        if isinstance(value, str):
            return self._shrink_text(value)
        if isinstance(value, list):
            items = [self.shrink(item) for item in islice(value, self.items) if self.room >= 0]
            over = len(value) - len(items)
            return [*items, _ItemsLeftOut(f"… ({over} more items left out)")] if over else items
        return self._shrink_object(value) if isinstance(value, dict) else value

    def _shrink_text(self, text: str) -> str:
        over = len(text) - self.characters
        if over > 40:
            tail = self.characters // 3  # A log has its error at the end.
            text = f"{text[: self.characters - tail]}… ({over} more characters left out) …{text[-tail:]}"
        self.room -= len(text)
        return text

    def _shrink_object(self, value: dict[str, Any]) -> dict[str, Any]:
        names = list(value)
        if self.keys is not None and len(names) > self.keys:
            # Totals are written first or last, so both ends stay.
            tail = self.keys // 2
            names = names[: self.keys - tail] + names[len(names) - tail :]
        kept = {name: self.shrink(value[name]) for name in names if self.room >= 0}
        if over := len(value) - len(kept):
            kept["…"] = f"({over} more keys left out)"
        if self.hide_cursors and self.room >= 0 and (_lost_rows(value, kept) or _lost_text(value, kept)):
            return _without_cursors(kept)
        return kept


def _largest(attempt: Callable[[int], str | None], low: int, high: int) -> str | None:
    best = attempt(low)
    while best is not None and low < high:
        middle = (low + high + 1) // 2
        if (text := attempt(middle)) is None:
            high = middle - 1
        else:
            best, low = text, middle
    return best


def shortened(value: Any, budget: int) -> Any:
    """A JSON value, cut as `fit` cuts, for a record."""
    text = dumps({"ok": True, "value": value})
    return value if len(text) <= budget else json.loads(fit(text, budget, hide_cursors=False)).get("value")


def fit(text: str, budget: int, *, hide_cursors: bool = True) -> str:
    """Shorten the JSON object `text` to `budget` characters. Its own keys all stay.

    Args:
        hide_cursors: Leave out a cursor beside rows that were cut, since a model that followed it would skip them.
    """
    if len(text) <= budget:
        return text
    envelope: dict[str, Any] = json.loads(text)

    def attempt(items: int, keys: int | None = None) -> str | None:
        shrinker = _Shrinker(budget, items, keys, hide_cursors)
        shrunk = dumps({name: shrinker.shrink(part) for name, part in envelope.items()} | {"shortened": True})
        return shrunk if shrinker.room >= 0 and len(shrunk) <= budget else None

    return (
        _largest(attempt, 1, budget)
        or _largest(lambda keys: attempt(keys // _KEYS_AN_ITEM, keys), _KEYS_AN_ITEM, budget)
        or attempt(0)
        or _largest(lambda keys: attempt(0, keys), 2, _KEYS_AN_ITEM)
        or dumps({"ok": envelope["ok"], "shortened": True, "note": f"All {len(text)} characters are left out."})
    )


def trimmed(value: Any, items: int) -> Any:
    """The first items of each list and the first keys of each object, with a count of the rest.

    No text is cut, so the secrets in what stays can still be found.
    """
    if type(value) is list:
        kept = [trimmed(item, items) for item in value[:items]]
        return [*kept, f"… ({len(value) - items} more items left out)"] if len(value) > items else kept
    if type(value) is dict:
        keys = items * _KEYS_AN_ITEM
        members = {name: trimmed(member, items) for name, member in islice(value.items(), keys)}
        return members | {"…": f"({len(value) - keys} more keys left out)"} if len(value) > keys else members
    return value
