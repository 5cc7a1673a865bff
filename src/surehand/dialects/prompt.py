"""For models without tool calling: a catalogue in the system prompt, and calls written as JSON in the reply."""

import re
from collections.abc import Sequence
from typing import Any

from surehand.core.skill import Skill
from surehand.dialects.base import Answers, Dialect, ToolCall
from surehand.dialects.replies import words
from surehand.dialects.walker import Walker
from surehand.text import dumps

_INSTRUCTIONS = """\
You can use the skills below. To use one, reply with this JSON and wait for the result:
{"skill": "<name>", "parameters": {<values that fit its schema>}}
Write one such object for each call, with nothing after the last. If you need no skill, answer in plain words.

Skills:
"""


class Prompt(Dialect):
    name = "prompt"
    expects = "text, or a reply that holds text"
    legal_name = re.compile(r".+", re.DOTALL)
    needs_ids = False

    def tools(self, skills: Sequence[Skill[..., Any]], *, strict: bool) -> str:
        entries = ({**self._heading(skill), "schema": Walker(skill.schema).export()} for skill in skills)
        catalogue = "\n".join(map(dumps, entries))
        return _INSTRUCTIONS + catalogue if catalogue else ""

    def _find_calls(self, reply: Any) -> list[ToolCall] | None:
        return None if words(reply, []) is None else []  # They are all in the text.

    def write_results(self, answers: Answers) -> list[dict[str, Any]]:
        return self.write_text_results(answers)
