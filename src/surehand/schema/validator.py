"""Compile a canonical schema into a check."""

import re
from datetime import time
from typing import Any

from jsonschema_rs import Draft202012Validator, Validator

from surehand.schema.canonical import DEFS, Schema, map_subschemas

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


def _enforced(schema: Schema, defs: dict[str, Schema]) -> Schema:
    schema = map_subschemas(schema, lambda inner: _enforced(inner, defs))
    if "x-python-pattern" in schema:
        schema.pop("pattern", None)
    for union in ("anyOf", "oneOf"):
        if defs and isinstance(schema.get(union), list):
            schema[union] = [_outline_first(branch, defs) for branch in schema[union]]
    return schema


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
        _enforced(schema, schema.get("$defs", {})), formats=_FORMATS, validate_formats=True, offline=True
    )
