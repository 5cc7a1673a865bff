"""For models without tool calling: a catalogue in the system prompt, and calls written as JSON in the reply."""

import json
import re
from collections.abc import Sequence
from typing import Any

from surehand.core.skill import Skill
from surehand.dialects.base import Answers, Dialect, ToolCall
from surehand.dialects.replies import field, listed
from surehand.dialects.scanner import scan
from surehand.dialects.walker import Walker

_INSTRUCTIONS = """\
You can use the skills below. To use one, reply with this JSON and wait for the result:
{"skill": "<name>", "parameters": {<values that fit its schema>}}
Write one such object for each call. If you need no skill, answer in plain words.

Skills:
"""


class Prompt(Dialect):
    name = "prompt"
    expects = "text, or a reply that holds text"
    legal_name = re.compile(r".+", re.DOTALL)

    def tools(self, skills: Sequence[Skill[..., Any]], *, strict: bool) -> str:
        entries = ({**self._heading(skill), "schema": Walker(skill.schema).export()} for skill in skills)
        catalogue = "\n".join(json.dumps(entry, ensure_ascii=False, separators=(",", ":")) for entry in entries)
        return _INSTRUCTIONS + catalogue if catalogue else ""

    def _find_calls(self, reply: Any) -> list[ToolCall] | None:
        text = _text(reply)
        return None if text is None else scan(text)

    def write_results(self, answers: Answers) -> list[dict[str, Any]]:
        # The name is the model's own text, of any length.
        lines = [f"Result of {call.name[:128] or 'the call'}: {result.text}" for call, result in answers]
        return [{"role": "user", "content": "\n".join(lines)}] if lines else []


def _text(reply: Any) -> str | None:
    """What the model said, without its reasoning, in any provider's envelope."""
    if reply is None or isinstance(reply, str):
        return reply
    if isinstance(reply, list | tuple):
        texts = [text for text in map(_text, reply) if text is not None]
        return "".join(texts) if texts or not reply else None
    if field(reply, "thought", "reasoningContent") or field(reply, "type") in ("reasoning", "thinking"):
        return ""
    if field(reply, "role") not in (None, "assistant", "model"):
        return None  # A call quoted by a user or in a result is not the model's.
    if (alternatives := field(reply, "choices", "candidates")) is not None:
        return _text(listed(alternatives)[:1])
    inner = field(reply, "output", "message", "content", "parts", "text")
    if inner is None and field(reply, "role", "finishReason", "finish_reason"):
        return ""
    return _text(inner)
