"""Output schemas, and the structured content that fits them.

Many clients show the model the structured content in place of the text. So it is the same object as the text, as
bounded and as redacted, with one difference: `value` is there only if it is whole and of the declared type.
"""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydantic import PydanticUserError

from surehand.core.skill import Skill
from surehand.dialects.walker import Walker
from surehand.schema.canonical import Schema
from surehand.schema.validator import compile_schema

_PARTIAL = {"description": "In place of value, if that had to be shortened or no longer fits its type."}


class _Walker(Walker):
    def rewrite(self, schema: Schema) -> Schema:
        # Some clients enforce formats, and would throw away a result for a time with no zone.
        schema.pop("format", None)
        return schema


@lru_cache(maxsize=4096)
def output_schema(skill: Skill) -> Schema | None:
    """The schema of the structured content, if the value's type has one."""
    with suppress(PydanticUserError):  # A type can be written as JSON and yet have no schema.
        if (declared := skill.output_schema) is not None:
            value = _Walker(declared).export()
            definitions = {"$defs": value.pop("$defs")} if "$defs" in value else {}
            fields = {"ok": {"type": "boolean"}, "value": value, "partial": _PARTIAL}
            return {"type": "object", "properties": fields, "required": ["ok"], **definitions}
    return None


def structured_content(skill: Skill, text: str) -> dict[str, Any]:
    """Of a success whose text is `text`."""
    content: dict[str, Any] = json.loads(text)
    if "value" in content and ("shortened" in content or not _fits(skill, content)):
        content["partial"] = content.pop("value")
    return content


def _fits(skill: Skill, content: dict[str, Any]) -> bool:
    """A redacted number or a NaN is text, and a replayed value may be of an earlier type."""
    try:
        validator = _validator(skill)
        return validator is None or bool(validator.is_valid(content))
    except ValueError:
        return False


@lru_cache(maxsize=4096)
def _validator(skill: Skill) -> Any:
    schema = output_schema(skill)
    return compile_schema(schema) if schema else None
