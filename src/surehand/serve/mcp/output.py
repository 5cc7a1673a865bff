"""Replies to calls: output schemas and the structured content that fits them, or another server's own reply.

Many clients show the model the structured content in place of the text. So it is the same object as the text, as
bounded and as redacted, with one difference: `value` is there only if it is whole and of the declared type.
"""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from mcp import MCPError, types
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import PydanticUserError

from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.dialects.mcp import content_blocks
from surehand.dialects.walker import Walker
from surehand.remote.mcp.content import reply_of, text_of, value_and_message
from surehand.remote.mcp.tools import Relay, RemoteTool
from surehand.schema.canonical import Schema
from surehand.schema.validator import compile_schema
from surehand.text import dumps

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


def own_reply(skill: Skill | None, result: Result) -> types.CallToolResult:
    """The result's text and media, and for a success that text as structured content."""
    content: list[Any] = content_blocks(result)
    return types.CallToolResult(
        content=content,
        structured_content=structured_content(skill, content[0]["text"]) if skill and result.ok else None,
        is_error=not result.ok,
    )


def relayed_reply(tool: RemoteTool, result: Result, relay: Relay, version: str) -> dict[str, Any] | None:
    """A remote tool's reply as it came, but for secrets. None for a failure that is not the tool's own error.

    If the result was replayed, or middleware has changed it, the reply is made from its value.
    """
    if relay.error and relay.error.code == types.URL_ELICITATION_REQUIRED and result.error:
        raise MCPError.from_error_data(relay.error.error)  # The client opens the link, and then calls again.
    reply: dict[str, Any] | None = json.loads(relay.reply) if relay.reply else None
    if result.error:
        if reply is None or (result.error.code, result.error.message) != ("failed", text_of(reply)):
            return None
    else:
        value = result.data()
        if reply is None or value_and_message(reply) != (value, result.message):
            reply = reply_of(value, result.message, tool.definition.get("outputSchema"))
    if read_as := {repair.field: repair.after for repair in result.repairs if repair.kind == "time"}:
        reply["content"].append({"type": "text", "text": dumps({"read_as": read_as})})
    if version not in MODERN_PROTOCOL_VERSIONS and not isinstance(reply.get("structuredContent"), dict):
        reply.pop("structuredContent", None)
    meta = {key: each for key, each in reply.pop("_meta", {}).items() if key != types.SERVER_INFO_META_KEY}
    reply = {"isError": False, "resultType": "complete", **reply}
    return reply | {"_meta": meta} if meta else reply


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
