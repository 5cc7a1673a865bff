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

from surehand.arguments.settle import settle
from surehand.core.result import Repair
from surehand.schema.shape import Shape
from surehand.text import Path, field_name

_OF_FIXED_LENGTH = re.compile(r"-?P[0-9WD]*(T.*)?")  # A month is no number of days.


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
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def fingerprint(shape: Shape, values: dict[str, Any], repairs: list[Repair], *scope: Any) -> Fingerprint:
    """The hashes of valid arguments within a scope, such as a user and a skill.

    A default counts as given. A value counts however it is spelt, since a model that retries writes it anew.
    """
    values = settle(shape, values)
    meant = digest(*scope, _plain(shape, values, {}, ()))
    phrases = {repair.field: repair.before for repair in repairs if repair.kind == "time"}
    return Fingerprint(digest(*scope, _plain(shape, values, phrases, ())) if phrases else meant, meant)


def _plain(shape: Shape, value: Any, phrases: dict[str, Any], path: Path) -> Any:
    if phrases and (name := field_name(path)) in phrases:
        return phrases[name]
    if shape.branches and not shape.get("x-exact"):
        branch = next((branch for branch in shape.branches if branch.fits(value)), shape)
        shape = shape if branch is shape or shape.properties or shape.get("format") else branch
    if isinstance(value, dict):
        return {
            name: _plain(shape.member(name) or shape, member, phrases, (*path, name)) for name, member in value.items()
        }
    if isinstance(value, list):
        items = [_plain(shape.item(at), item, phrases, (*path, at)) for at, item in enumerate(value)]
        return sorted(items, key=digest) if shape.get("x-unordered") else items
    with suppress(ValueError, ArithmeticError):  # What cannot be read counts as it is spelt.
        if shape.get("x-exact"):
            return _number(Decimal(str(value)))
        if isinstance(value, str):
            return _text(value, shape.get("format"))
    return int(value) if type(value) is float and value.is_integer() else value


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
