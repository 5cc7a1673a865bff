"""When two calls are the same request."""

import hashlib
import json
import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from surehand.arguments.settle import with_defaults
from surehand.core.result import Repair
from surehand.schema.shape import Shape
from surehand.text import Path, field_name

_OF_FIXED_LENGTH = re.compile(r"-?P[0-9WD]*(T.*)?")  # A month is no number of days.
_WHOLE_FLOAT = re.compile(r"\.0[,\]}]|e\+\d")
_SPELT_FORMATS = ("date-time", "time", "duration", "uuid")
_encode = json.JSONEncoder(sort_keys=True, default=str, check_circular=False).encode


class Fingerprint(NamedTuple):
    """Two calls are the same request if either hash is the same.

    Attributes:
        said: With times as they were said, so that "in 2 hours" is the same a minute later.
        meant: With times as they were read, so that a model can repeat the instant that it was told.
    """

    said: str
    meant: str


def digest(*parts: Any) -> str:
    """A hash of JSON values that does not depend on the order of keys."""
    return hashlib.sha256(_encode(parts).encode()).hexdigest()


def fingerprint(shape: Shape, values: dict[str, Any], repairs: list[Repair], *scope: Any) -> Fingerprint:
    """The hashes of valid arguments within a scope, such as a user and a skill.

    A default counts as given. A value counts however it is spelt, since a model that retries writes it anew.
    """
    values = with_defaults(shape, values)
    meant = _hash(scope, _plain(shape, values, {}, ()))
    phrases = {repair.field: repair.before for repair in repairs if repair.kind == "time"}
    return Fingerprint(_hash(scope, _plain(shape, values, phrases, ())) if phrases else meant, meant)


def _hash(scope: tuple[Any, ...], values: Any) -> str:
    """`digest`, with 5.0 as 5. The encoder finds such numbers far sooner than a walk over the values would."""
    text = _encode((*scope, values))
    if (".0" in text or "e+" in text) and _WHOLE_FLOAT.search(text):
        text = _encode(json.loads(text, parse_float=_whole_as_int))
    return hashlib.sha256(text.encode()).hexdigest()


def _whole_as_int(text: str) -> int | float:
    return int(Decimal(text)) if float(text).is_integer() else float(text)


def _has_spellings(shape: Shape) -> bool:
    """Whether one value of it can be written in several ways."""
    return bool(shape.get("x-exact") or shape.get("x-unordered") or shape.get("format") in _SPELT_FORMATS)


def _plain(shape: Shape, value: Any, phrases: dict[str, Any], path: Path) -> Any:
    if phrases and (name := field_name(path)) in phrases:
        return phrases[name]
    if not phrases and not shape.reaches(_has_spellings):
        return value
    if shape.branches and not shape.get("x-exact"):
        branch = next((branch for branch in shape.branches if branch.fits(value)), shape)
        shape = shape if branch is shape or shape.properties or shape.get("format") else branch
    if isinstance(value, dict):
        return {
            name: _plain(shape.member(name) or shape, member, phrases, (*path, name)) for name, member in value.items()
        }
    if isinstance(value, list):
        items = [_plain(shape.item(at), item, phrases, (*path, at)) for at, item in enumerate(value)]
        return sorted(items, key=lambda item: _hash((), item)) if shape.get("x-unordered") else items
    with suppress(ValueError, ArithmeticError):  # What cannot be read counts as it is spelt.
        if shape.get("x-exact"):
            return _number(Decimal(str(value)))
        if isinstance(value, str):
            return _text(value, shape.get("format"))
    return value


def _number(number: Decimal) -> str:
    """`normalize` would round it to the precision of the thread's context."""
    sign, digits, exponent = number.as_tuple()
    kept = "".join(map(str, digits)).rstrip("0")
    return f"{'-' * sign}{kept}e{int(exponent) + len(digits) - len(kept)}" if kept else "0"


def _text(text: str, form: str | None) -> str:
    if form == "date-time" and (instant := datetime.fromisoformat(text.upper())).tzinfo:
        return instant.astimezone(UTC).isoformat()
    if form == "time":
        return time.fromisoformat(text.upper()).isoformat()
    if form == "duration" and _OF_FIXED_LENGTH.fullmatch(text):
        return str(_durations().validate_python(text))
    return text.lower() if form == "uuid" else text


@cache
def _durations() -> TypeAdapter[timedelta]:
    return TypeAdapter(timedelta)
