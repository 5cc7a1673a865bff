"""Compile a canonical schema into a check."""

import re
from datetime import time
from time import thread_time
from typing import Any

from jsonschema_rs import Draft202012Validator, FancyRegexOptions, ValidationError, ValidationErrorKind, Validator

from surehand.schema.canonical import DEFS, Schema, map_subschemas

BACKTRACKS = re.compile(r"\(\?(?:<?[=!]|>|P=)|\\[1-9k]")
"""Finds what keeps a pattern from being matched in linear time: lookaround and backreferences."""
BOUNDED_PATTERN = "x-bounded-pattern"
TOO_COSTLY = "is too long to check against its pattern"

_SHORT = 500  # Characters, over which even a pattern that backtracks is quick.
_TIME = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?", re.ASCII)
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:[^\s<>\"\\\x00-\x1f]+")
_DURATION = re.compile(r"-?P(?!$)(\d+Y)?(\d+M)?(\d+W)?(\d+D)?(T(?!$)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?", re.ASCII)


def _is_time(text: str) -> bool:
    try:
        time.fromisoformat(text)
    except ValueError:
        return False
    return _TIME.fullmatch(text) is not None


# RFC 3339 wants an offset on a time of day and whole seconds in a duration. Python and Pydantic write neither.
# And RFC 3986 has no room for Chinese in a URL, where every browser and HTTP client has.
_FORMATS = {
    "time": _is_time,
    "duration": lambda text: _DURATION.fullmatch(text) is not None,
    "uri": lambda text: _URI.fullmatch(text) is not None,
}


class _BoundedPattern:
    """The `pattern` keyword for a pattern that backtracks, which could take time as the square of the text.

    The engine can only limit its steps, and one step may read one character or all of them. So the limit starts low,
    and is raised for as long as the steps prove cheap. A pattern that is left to Python is only tried for its cost.
    """

    _STEPS = (16, 256, 4096, 65_536, 1_000_000)
    _SECONDS = 0.005

    def __init__(self, parent_schema: Schema, value: str, schema_path: list[str | int]) -> None:
        self._pattern = value
        self._validators: dict[int, Validator] = {}
        self._is_pythons = "x-python-pattern" in parent_schema
        try:
            self._limited_to(self._STEPS[-1])  # A pattern that is not valid is found when the skill is defined.
        except ValueError:
            if not self._is_pythons:
                raise

    def _limited_to(self, steps: int) -> Validator:
        if steps not in self._validators:
            options = FancyRegexOptions(backtrack_limit=steps, syntax="engine" if self._is_pythons else "ecma262")
            self._validators[steps] = Draft202012Validator({"pattern": self._pattern}, pattern_options=options)
        return self._validators[steps]

    def validate(self, instance: Any) -> None:
        if not isinstance(instance, str) or not self._validators:
            return None
        for steps in self._STEPS if len(instance) > _SHORT else self._STEPS[-1:]:
            validator = self._limited_to(steps)
            started = thread_time()
            try:
                return validator.validate(instance)
            except ValidationError as error:
                if not isinstance(error.kind, ValidationErrorKind.BacktrackLimitExceeded):
                    if self._is_pythons:
                        return None
                    raise ValueError("does not match its pattern") from None
            if thread_time() - started > self._SECONDS:
                break
        raise ValueError(TOO_COSTLY)


def _enforced(schema: Schema, defs: dict[str, Schema]) -> Schema:
    schema = map_subschemas(schema, lambda inner: _enforced(inner, defs))
    if isinstance(schema.get("pattern"), str) and BACKTRACKS.search(schema["pattern"]):
        schema[BOUNDED_PATTERN] = schema.pop("pattern")
    elif "x-python-pattern" in schema:
        schema.pop("pattern", None)
    for union in ("anyOf", "oneOf"):
        if defs and isinstance(schema.get(union), list):
            schema[union] = [_outline_first(branch, defs) for branch in schema[union]]
    if any(map(BACKTRACKS.search, schema.get("patternProperties", ()))):
        return _short_keys_first(schema)
    return schema


def _short_keys_first(schema: Schema) -> Schema:
    """A pattern for keys cannot be bounded as one for values is, so it is never tried on a long key."""
    short = {"propertyNames": {"maxLength": _SHORT}}
    outer = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    return {**outer, "if": short, "then": schema, "else": short}


def _outline_first(branch: Any, defs: dict[str, Schema]) -> Any:
    """Have a branch's keys and tags checked before its members.

    Else each branch of a recursive union descends before it finds that it is the wrong one, and 30 levels take hours.
    """
    if not isinstance(branch, dict):
        return branch
    target = defs[branch["$ref"].removeprefix(DEFS)] if "$ref" in branch else branch
    if not isinstance(members := target.get("properties"), dict):
        return branch
    outline = {keyword: target[keyword] for keyword in ("required", "patternProperties") if keyword in target}
    outline["properties"] = {
        name: {
            keyword: member[keyword] for keyword in ("const", "enum") if isinstance(member, dict) and keyword in member
        }
        for name, member in members.items()
    }
    if target.get("additionalProperties") is False:
        outline["additionalProperties"] = False
    return {"allOf": [outline, branch]}


def compile_schema(schema: Schema) -> Validator:
    """Formats are enforced, and nothing is fetched."""
    return Draft202012Validator(
        _enforced(schema, schema.get("$defs", {})),
        formats=_FORMATS,
        keywords={BOUNDED_PATTERN: _BoundedPattern},
        validate_formats=True,
        offline=True,
    )
