"""Amazon Bedrock's Converse API."""

import re
from collections.abc import Sequence
from typing import Any

from surehand.core.media import Media
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.dialects.anthropic import AnthropicWalker
from surehand.dialects.base import Answers, Dialect, ToolCall
from surehand.dialects.media import Kind, as_text, sendable
from surehand.dialects.replies import field, inside
from surehand.dialects.strict import parameters


class Bedrock(Dialect):
    name = "bedrock"
    expects = "a Converse response, its message or its content list"
    id_key = "toolUseId"

    def tools(self, skills: Sequence[Skill[..., Any]], *, strict: bool) -> list[dict[str, Any]]:
        tools = []
        for skill in skills:
            # Bedrock serves many makers' models, and Anthropic's strict subset is the narrowest that we know.
            schema, is_strict = parameters(skill, AnthropicWalker if strict else None)
            spec = {**self._heading(skill), "inputSchema": {"json": schema}}
            tools.append({"toolSpec": {**spec, "strict": True} if is_strict else spec})
        return tools

    def _attachments(self, call: ToolCall, result: Result) -> list[dict[str, Any]]:
        return [_block(call, kind, media) for kind, media in sendable(result, "image", "pdf")]

    def _user_message(self, text: str, parts: list[dict[str, Any]]) -> dict[str, Any]:
        return {"role": "user", "content": [{"text": text}, *parts]}

    def _find_calls(self, reply: Any) -> list[ToolCall] | None:
        blocks = [reply] if field(reply, "toolUse") is not None else inside(reply, "output", "message", "content")
        if not isinstance(blocks, list) or not all(isinstance(block, dict) and len(block) == 1 for block in blocks):
            return None
        stopped = field(reply, "stopReason") not in (None, "tool_use", "end_turn")
        return [
            ToolCall.of(
                field(use, "toolUseId"),
                field(use, "name"),
                field(use, "input"),
                cut_off=stopped and number == len(blocks),
                source=use,
            )
            for number, block in enumerate(blocks, 1)
            if (use := block.get("toolUse")) is not None and field(use, "type") != "server_tool_use"
        ]

    def write_results(self, answers: Answers) -> list[dict[str, Any]]:
        # Only some models take `status`, and the text already says whether the call worked.
        blocks = [{"toolResult": {"toolUseId": call.id, "content": _content(call, result)}} for call, result in answers]
        return [{"role": "user", "content": blocks}] if blocks else []


def _content(call: ToolCall, result: Result) -> list[dict[str, Any]]:
    blocks = [_block(call, kind, media) for kind, media in sendable(result, "image", "pdf", "text")]
    return [{"text": result.text}, *blocks]


def _block(call: ToolCall, kind: Kind, media: Media) -> dict[str, Any]:
    """With raw bytes, which boto3 encodes itself."""
    if kind == "text":
        return {"text": as_text(media)}
    if kind == "image":
        return {"image": {"format": media.essence.removeprefix("image/"), "source": {"bytes": media.data}}}
    # The name takes few characters, and no two documents of a conversation may share one.
    name = f"{media.id}-{re.sub('[^A-Za-z0-9]', '', call.id or '')[:100]}"
    return {"document": {"format": "pdf", "name": name, "source": {"bytes": media.data}}}
