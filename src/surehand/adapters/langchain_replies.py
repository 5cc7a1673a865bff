"""LangChain's AI messages, read as replies and written back mended."""

from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.messages.tool import tool_call

from surehand.adapters.common import as_mapping
from surehand.adapters.replies import NOTES, Note, mend_reply, notes_on, with_cut_off
from surehand.dialects.base import Reply, ToolCall
from surehand.dialects.mending import ReplyMender
from surehand.dialects.replies import finish_reason
from surehand.skillset import SkillSet


def mend_message(skills: SkillSet, message: AIMessage, offered: Collection[str], earlier: Sequence[Any]) -> str | None:
    """Give `message` the calls that it meant, or return the words that ask for them again."""
    used_ids = {call["id"] for each in earlier if isinstance(each, AIMessage) for call in each.tool_calls}
    reply = _read(message)
    mended = mend_reply(skills, reply, offered, used_ids)
    if not mended.calls:
        return mended.problem

    message.tool_calls, message.invalid_tool_calls = [], []
    for call in mended.calls:
        if isinstance(call.arguments, str) and call.source and call.name not in skills:
            message.invalid_tool_calls.append(call.source)  # Only a skill can repair text that is not JSON.
        else:
            arguments = as_mapping(call.arguments, skills.limits)
            message.tool_calls.append(tool_call(name=call.name, args=arguments, id=call.id))
    if mended.prose != reply.text:
        _set_text(message, mended.prose.rstrip())
    message.response_metadata[NOTES] = notes_on(mended.calls)
    return None


def note_in(skills: SkillSet, messages: Sequence[Any], call_id: str | None) -> Note | None:
    """The note on a call of the last reply. If nothing has mended that, the note is made now."""
    message = next((each for each in reversed(messages) if isinstance(each, AIMessage)), None)
    if message is None:
        return None
    notes = message.response_metadata.get(NOTES)
    if notes is None:
        calls = _read(message).calls
        if [call.id for call in calls].count(call_id) > 1:  # Only a cut-off call is worth refusing its namesakes for.
            return Note(cut_off=True) if calls[-1].cut_off and calls[-1].id == call_id else None
        notes = notes_on(ReplyMender(skills).mark_repeats(list(calls)))
    note: Note | None = notes.get(call_id)
    return note


def _read(message: AIMessage) -> Reply:
    reason = finish_reason(message.response_metadata) or str(message.response_metadata.get("done_reason", ""))
    sent: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    calls = [ToolCall.of(call["id"], call["name"], call["args"], source=call) for call in sent]
    thoughts = [block.get("reasoning", "") for block in message.content_blocks if block["type"] == "reasoning"]
    return Reply(with_cut_off(calls, reason), str(message.text), "\n".join(thoughts), reason)


def _set_text(message: AIMessage, text: str) -> None:
    if isinstance(message.content, str):
        message.content = text
        return
    others = [block for block in message.content if isinstance(block, dict) and block.get("type") != "text"]
    message.content = [*others, {"type": "text", "text": text}] if text else [*others]
