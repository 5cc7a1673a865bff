"""Pydantic AI's model responses, read as replies and written back mended."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models import ModelRequestParameters

from surehand.adapters.replies import NOTES, Note, by_source, mend_reply, notes_on, with_cut_off
from surehand.dialects.base import Reply, ToolCall
from surehand.dialects.mending import Mended, ReplyMender
from surehand.skillset import SkillSet


def mend_response(
    skills: SkillSet, response: ModelResponse, request: ModelRequestParameters, earlier: Sequence[ModelMessage]
) -> tuple[ModelResponse, Mended]:
    """The response with the calls that it meant. If `Mended.problem` is set, it is as it was."""
    responses = [each for each in earlier if isinstance(each, ModelResponse) and each is not response]
    used_ids = {call.tool_call_id for each in responses for call in each.tool_calls}
    offered = [tool.name for tool in (*request.function_tools, *request.output_tools)]
    reply = _read(response)
    mended = mend_reply(skills, reply, offered, used_ids, seed=f"{response.timestamp} {len(earlier)}")
    if mended.problem or (not mended.calls and mended.prose == reply.text):
        return response, mended

    calls_of = by_source(mended.calls, _part)
    parts: list[Any] = []
    prose = mended.prose.rstrip()
    for part in response.parts:
        if isinstance(part, ToolCallPart):
            parts += calls_of[id(part)]
        elif not isinstance(part, TextPart) or mended.prose == reply.text:
            parts.append(part)
        elif prose:
            parts.append(replace(part, content=prose))
            prose = ""
    parts += calls_of.get(id(None), [])
    metadata = (response.metadata or {}) | {NOTES: notes_on(mended.calls)}
    return replace(response, parts=parts, metadata=metadata), mended


def note_in(skills: SkillSet, response: ModelResponse, call_id: str | None) -> Note | None:
    """The note on one call. If nothing has mended the response, the notes are made now."""
    metadata = response.metadata or {}
    if NOTES not in metadata:
        calls = ReplyMender(skills).mark_repeats(list(_read(response).calls))
        metadata = response.metadata = metadata | {NOTES: notes_on(calls)}
    note: Note | None = metadata[NOTES].get(call_id)
    return note


def _read(response: ModelResponse) -> Reply:
    own_word = str((response.provider_details or {}).get("finish_reason", "")).lower()
    reason = own_word if own_word.startswith("malformed") else response.finish_reason or ""
    calls = [ToolCall.of(part.tool_call_id, part.tool_name, part.args, source=part) for part in response.tool_calls]
    text = "".join(part.content for part in response.parts if isinstance(part, TextPart))
    return Reply(with_cut_off(calls, reason), text, response.thinking or "", reason)


def _part(call: ToolCall) -> ToolCallPart:
    part: ToolCallPart = call.source or ToolCallPart(call.name)
    arguments = call.arguments if isinstance(call.arguments, str) else part.args
    if (part.tool_name, part.args, part.tool_call_id) == (call.name, arguments, call.id):
        return part
    return replace(part, tool_name=call.name, args=arguments, tool_call_id=str(call.id))
