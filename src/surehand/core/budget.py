"""Fit JSON into a number of characters, keeping it valid and saying what was left out."""

import json
from collections.abc import Callable
from itertools import islice
from typing import Any

from surehand.text import dumps

SMALLEST_BUDGET = 500
_CHARACTERS_AN_ITEM = 80  # Strings and lists shrink together, at this rate of exchange.
_KEYS_AN_ITEM = 20
_SHORTEST_STRING = 160  # Names, ids and links are scalars to a reader, so they stay whole.


class _Shrinker:
    """One attempt at given sizes. It stops at the budget, so it never walks all of a large value."""

    def __init__(self, budget: int, items: int, keys: int | None) -> None:
        self.room = budget
        self.items = items
        self.keys = keys
        self.characters = max(_SHORTEST_STRING, items * _CHARACTERS_AN_ITEM)

    def shrink(self, value: Any) -> Any:
        self.room -= 1
        if self.room < 0:
            return None
        if isinstance(value, str):
            if (over := len(value) - self.characters) > 40:
                value = f"{value[: self.characters]}… ({over} more characters left out)"
            self.room -= len(value)
        elif isinstance(value, list):
            items = [self.shrink(item) for item in islice(value, self.items) if self.room >= 0]
            over = len(value) - len(items)
            return [*items, f"… ({over} more items left out)"] if over else items
        elif isinstance(value, dict):
            return self._shrink_object(value)
        return value

    def _shrink_object(self, value: dict[str, Any]) -> dict[str, Any]:
        names = list(value)
        if self.keys is not None and len(names) > self.keys:
            # Totals are written first or last, so both ends stay.
            tail = self.keys // 2
            names = names[: self.keys - tail] + names[len(names) - tail :]
        kept = {name: self.shrink(value[name]) for name in names if self.room >= 0}
        over = len(value) - len(kept)
        return kept | {"…": f"({over} more keys left out)"} if over else kept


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
    """A JSON value, cut as `fit` cuts."""
    text = dumps({"ok": True, "value": value})
    return value if len(text) <= budget else json.loads(fit(text, budget)).get("value")


def fit(text: str, budget: int) -> str:
    """Shorten the JSON object `text` to `budget` characters. Its own keys all stay."""
    if len(text) <= budget:
        return text
    envelope: dict[str, Any] = json.loads(text)

    def attempt(items: int, keys: int | None = None) -> str | None:
        shrinker = _Shrinker(budget, items, keys)
        shrunk = dumps({name: shrinker.shrink(part) for name, part in envelope.items()} | {"shortened": True})
        return shrunk if shrinker.room >= 0 and len(shrunk) <= budget else None

    return (
        _largest(attempt, 1, budget)
        or _largest(lambda keys: attempt(keys // _KEYS_AN_ITEM, keys), _KEYS_AN_ITEM, budget)
        or attempt(0)
        or _largest(lambda keys: attempt(0, keys), 2, _KEYS_AN_ITEM)
        or dumps({"ok": envelope["ok"], "shortened": True, "note": f"All {len(text)} characters are left out."})
    )
