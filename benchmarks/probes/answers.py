"""Check what a contender answered: an error path may well be faster than the work."""

import json
from typing import Any


def value_in(text: str) -> Any:
    """Read the handler's value from a model's text. The peers send it bare; surehand wraps it in an object."""
    data = json.loads(text)
    return data["value"] if isinstance(data, dict) and data.get("ok") is True else data


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise ValueError(f"wrong answer: expected {expected!r:.200}, got {actual!r:.200}")
