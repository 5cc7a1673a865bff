"""When two calls are the same request."""

import hashlib
import json
from typing import Any, NamedTuple

from surehand.arguments.settle import settle
from surehand.arguments.shape import Shape
from surehand.core.result import Repair
from surehand.core.text import Path, field_name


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
    """The hashes of valid arguments within a scope, such as a user and a skill. A default counts as given."""
    values = settle(shape, values)
    meant = digest(*scope, _plain(values, {}, ()))
    phrases = {repair.field: repair.before for repair in repairs if repair.kind == "time"}
    return Fingerprint(digest(*scope, _plain(values, phrases, ())) if phrases else meant, meant)


def _plain(value: Any, phrases: dict[str, Any], path: Path) -> Any:
    if phrases and (name := field_name(path)) in phrases:
        return phrases[name]
    if isinstance(value, dict):
        return {name: _plain(member, phrases, (*path, name)) for name, member in value.items()}
    if isinstance(value, list):
        return [_plain(item, phrases, (*path, at)) for at, item in enumerate(value)]
    return int(value) if type(value) is float and value.is_integer() else value
