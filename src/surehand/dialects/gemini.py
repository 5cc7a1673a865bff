"""Gemini's generateContent. The REST API spells keys in camelCase and the SDK in snake_case; both are read."""

import json
import re
from collections.abc import Sequence
from typing import Any

from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.dialects.base import Answers, Dialect, ToolCall
from surehand.dialects.media import Kind, sendable
from surehand.dialects.notes import with_notes
from surehand.dialects.replies import field, inside, listed
from surehand.dialects.walker import PortableWalker, const_as_enum, with_wire_keys
from surehand.schema.canonical import Schema

_CALL = ("functionCall", "function_call")
_PARTS = (*_CALL, "text", "thoughtSignature", "thought_signature", "inlineData", "inline_data")


class GeminiWalker(PortableWalker):
    def rewrite(self, schema: Schema) -> Schema:
        const_as_enum(schema)
        removed = {key: schema.pop(key) for key in list(schema) if key in ("exclusiveMinimum", "exclusiveMaximum")}
        return with_notes(super().rewrite(schema), removed)


class Gemini(Dialect):
    name = "gemini"
    expects = "a generateContent response, a candidate, its content or its list of parts"
    legal_name = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}")
    needs_ids = False

    def tools(self, skills: Sequence[Skill[..., Any]], *, strict: bool) -> list[dict[str, Any]]:
        # Strictness is a mode of the request here, not a property of a tool.
        declarations = [
            {**self._heading(skill), "parametersJsonSchema": with_wire_keys(GeminiWalker(skill.schema).export())}
            for skill in skills
        ]
        return [{"functionDeclarations": declarations}] if declarations else []

    def _attachments(self, call: ToolCall, result: Result) -> list[dict[str, Any]]:
        return _inline(result, "image", "pdf")

    def _user_message(self, text: str, parts: list[dict[str, Any]]) -> dict[str, Any]:
        return {"role": "user", "parts": [{"text": text}, *parts]}

    def _find_calls(self, reply: Any) -> list[ToolCall] | None:
        candidates = field(reply, "candidates")
        if not candidates and (candidates == [] or field(reply, "promptFeedback", "prompt_feedback") is not None):
            return []  # The prompt was blocked.
        candidate = listed(candidates)[0] if candidates else reply
        content = inside(candidate, "content")
        reason = field(candidate, "finishReason", "finish_reason")
        parts = field(content, "parts")
        if parts is None:
            if candidates or field(content, "role") == "model" or (reason and field(reply, "message") is None):
                return []  # The model stopped before it wrote anything.
            parts = listed(reply)
            if parts and all(field(part, *_PARTS) is None for part in parts):
                return None
        stopped = reason not in (None, "STOP", "FINISH_REASON_UNSPECIFIED")
        return [
            ToolCall.of(
                field(call, "id"),
                field(call, "name"),
                field(call, "args"),
                cut_off=bool(field(call, "willContinue", "will_continue")) or (stopped and number == len(parts)),
                source=call,
            )
            for number, part in enumerate(parts, 1)
            if (call := field(part, *_CALL)) is not None and field(part, "role") is None
        ]

    def write_results(self, answers: Answers) -> list[dict[str, Any]]:
        parts = [
            {
                "functionResponse": {
                    **({} if call.id is None else {"id": call.id}),
                    "name": call.name,
                    "response": {"output" if result.ok else "error": _as_data(result.text)},
                    **_media_parts(result),
                }
            }
            for call, result in answers
        ]
        return [{"role": "user", "parts": parts}] if parts else []


def _as_data(text: str) -> Any:
    """Gemini takes a `$ref` key in a response for a reference to media, so a result that has one goes as text."""
    return text if '"$ref":' in text else json.loads(text)


def _media_parts(result: Result) -> dict[str, Any]:
    parts = _inline(result, "image", "pdf", "text")
    return {"parts": parts} if parts else {}


def _inline(result: Result, *kinds: Kind) -> list[dict[str, Any]]:
    return [
        {"inlineData": {"mimeType": "text/plain" if kind == "text" else media.essence, "data": media.base64}}
        for kind, media in sendable(result, *kinds)
        if media.essence != "image/gif"
    ]
