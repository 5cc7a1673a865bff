"""Anthropic's Messages API."""

from collections.abc import Sequence
from typing import Any

from surehand.core.media import Media
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.dialects.base import Answers, Dialect, ToolCall
from surehand.dialects.media import Kind, as_text, sendable
from surehand.dialects.replies import field, inside, listed
from surehand.dialects.strict import StrictWalker, nodes, parameters
from surehand.dialects.walker import types_of
from surehand.errors import DefinitionError
from surehand.schema.canonical import Schema

_REQUEST_LIMITS = {"strict tools": 20, "optional parameters": 24, "union-typed parameters": 16}


class AnthropicWalker(StrictWalker):
    formats = StrictWalker.formats | {"uri"}

    def takes(self, keyword: str, value: Any) -> bool:
        if keyword == "pattern" and (r"\b" in value or r"\B" in value):
            return False
        return value in (0, 1) if keyword == "minItems" else super().takes(keyword, value)


class Anthropic(Dialect):
    name = "anthropic"
    expects = "a message or its content list"

    def tools(self, skills: Sequence[Skill[..., Any]], *, strict: bool) -> list[dict[str, Any]]:
        tools = []
        used = dict.fromkeys(_REQUEST_LIMITS, 0)
        for skill in skills:
            schema, is_strict = parameters(skill, AnthropicWalker if strict else None)
            tool = {**self._heading(skill), "input_schema": schema}
            if is_strict:
                tool["strict"] = True
                _spend(used, skill, schema)
            tools.append(tool)
        return tools

    def _find_calls(self, reply: Any) -> list[ToolCall] | None:
        content = inside(reply, "content")
        if isinstance(content, str) and content is not reply:
            return []
        blocks = listed(content)
        if not all(field(block, "type") not in (None, "error") for block in blocks):
            return None
        # Input arrives parsed, so only the stop reason can tell that half of it is missing.
        stopped = field(reply, "stop_reason") not in (None, "tool_use", "end_turn", "pause_turn")
        return [
            ToolCall.of(
                field(block, "id"),
                field(block, "name"),
                field(block, "input"),
                cut_off=stopped and number == len(blocks),
                source=block,
            )
            for number, block in enumerate(blocks, 1)
            if field(block, "type") == "tool_use"
        ]

    def write_results(self, answers: Answers) -> list[dict[str, Any]]:
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": _content(result), "is_error": not result.ok}
            for call, result in answers
        ]
        return [{"role": "user", "content": blocks}] if blocks else []

    def _attachments(self, call: ToolCall, result: Result) -> list[dict[str, Any]]:
        return [_block(kind, media) for kind, media in sendable(result, "image", "pdf")]


def _content(result: Result) -> str | list[dict[str, Any]]:
    blocks = [_block(kind, media) for kind, media in sendable(result, "image", "pdf", "text")]
    return [{"type": "text", "text": result.text}, *blocks] if blocks else result.text


def _block(kind: Kind, media: Media) -> dict[str, Any]:
    if kind == "text":
        return {"type": "text", "text": as_text(media)}
    source = {"type": "base64", "media_type": media.essence, "data": media.base64}
    return {"type": "image" if kind == "image" else "document", "source": source}


def _spend(used: dict[str, int], skill: Skill[..., Any], schema: Schema) -> None:
    """Count a strict tool against the limits, which hold for a request's tools together."""
    used["strict tools"] += 1
    for node in nodes(schema):
        for name, one in node.get("properties", {}).items():
            used["optional parameters"] += name not in node.get("required", ())
            used["union-typed parameters"] += len(one.get("anyOf") or types_of(one)) > 1
    for what, limit in _REQUEST_LIMITS.items():
        if used[what] > limit:
            raise DefinitionError(
                f"Skill {skill.name!r} brings the request to {used[what]} {what}, and Anthropic's strict mode "
                f"allows {limit}. Send fewer {what}, or use strict=False."
            )
