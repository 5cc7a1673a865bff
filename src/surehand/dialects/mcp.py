"""The shapes of the Model Context Protocol's `tools/list` and `tools/call`."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from surehand.core.media import Media
from surehand.core.names import wire_keys
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.dialects.base import Answers, Dialect, ToolCall, warn_of_too_many
from surehand.dialects.flatten import flatten
from surehand.dialects.replies import field
from surehand.dialects.walker import PortableWalker, with_wire_keys


class MCPWalker(PortableWalker):
    def flattens(self) -> bool:
        # The protocol allows a composed root, but its branches would go on naming a parameter that is renamed.
        if not super().flattens():
            return False
        return bool(wire_keys(flatten(self.root, self.defs).get("properties", ())))


class MCP(Dialect):
    name = "mcp"
    expects = "a tools/call request or its params"
    legal_name = re.compile(r"[A-Za-z0-9_.-]{1,128}")
    needs_ids = False

    def tools(self, skills: Sequence[Skill[..., Any]], *, strict: bool) -> list[dict[str, Any]]:
        warn_of_too_many(len(skills))
        # No `outputSchema`: the server adds it, along with the structured content that these results lack.
        return [
            {
                **self._heading(skill),
                "inputSchema": with_wire_keys(MCPWalker(skill.schema).export()),
                "annotations": {
                    "readOnlyHint": skill.effect == "read",
                    "destructiveHint": skill.effect != "read",
                    "idempotentHint": skill.effect != "write",
                },
            }
            for skill in skills
        ]

    def _find_calls(self, reply: Any) -> list[ToolCall] | None:
        method = field(reply, "method")
        if method == "tools/call":
            params = field(reply, "params")
            return [ToolCall.of(field(reply, "id"), field(params, "name"), field(params, "arguments"))]
        # Other providers' calls and messages have a name too.
        if field(reply, "name", "arguments") is None or field(reply, "method", "type", "role", "args", "input"):
            return None
        return [ToolCall.of(None, field(reply, "name"), field(reply, "arguments"))]

    def write_results(self, answers: Answers) -> list[dict[str, Any]]:
        return [{"content": content_blocks(result), "isError": not result.ok} for _, result in answers]


def content_blocks(result: Result) -> list[dict[str, Any]]:
    """The result's text, then all its media. What a model can take of them is for the client to say."""
    return [{"type": "text", "text": result.text}, *map(media_block, result.media if result.ok else ())]


def media_block(media: Media) -> dict[str, Any]:
    """An image, a sound, or any other file as an embedded resource."""
    kind = media.essence.partition("/")[0]
    if kind in ("image", "audio") and media.essence != "image/svg+xml":
        return {"type": kind, "data": media.base64, "mimeType": media.mime_type}
    uri = f"media://{media.id}/{quote(media.name or '', safe='', errors='replace')}"
    text = None if media.essence == "application/pdf" else media.text
    content = {"blob": media.base64} if text is None else {"text": text}
    return {"type": "resource", "resource": {"uri": uri, "mimeType": media.mime_type, **content}}
