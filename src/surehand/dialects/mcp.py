"""The shapes of the Model Context Protocol's `tools/list` and `tools/call`."""

import re
from collections.abc import Sequence
from typing import Any

from surehand.core.names import wire_keys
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

    def tools(self, skills: Sequence[Skill[..., Any]], *, strict: bool) -> list[dict[str, Any]]:
        warn_of_too_many(len(skills))
        # No `outputSchema`: these results are text only. The server adds it, along with structured content.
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
        return [{"content": [{"type": "text", "text": result.text}], "isError": not result.ok} for _, result in answers]
