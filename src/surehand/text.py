"""Small pieces of the messages that models read."""

import json
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

Path = tuple[str | int, ...]

dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def clip(text: str, limit: int = 60) -> str:
    """Shorten text that came from outside, and make it safe to encode."""
    text = text if len(text) <= limit else f"{text[:limit]}…"
    return text.encode(errors="replace").decode()


def show(value: Any) -> str:
    """Name a JSON value in a message, without echoing a long one."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return f"a list of {len(value)} item{'' if len(value) == 1 else 's'}"
    if isinstance(value, str):
        # A long value is described, not cut: half of a secret could no longer be found and removed.
        return clip(dumps(value), 200) if len(value) <= 60 else f"a text of {len(value):,} characters"
    return clip(dumps(value))


def listing(values: Collection[Any], limit: int = 30) -> str:
    """List choices, with a count of those left out."""
    shown = ", ".join(clip(dumps(value), 100) for value in islice(values, limit))
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests near names, with a leading space; empty when nothing is near."""
    from difflib import get_close_matches

    folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(word[:128].casefold(), folded, n=3, cutoff=0.6)
    return f" Did you mean {' or '.join(dumps(folded[name]) for name in near)}?" if near else ""


def field_name(path: Path) -> str:
    """Spell a place in the arguments as `rows[0].day`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{clip(step)}" for step in path)
    return "".join(steps).removeprefix(".")
