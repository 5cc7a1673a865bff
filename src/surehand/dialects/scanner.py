"""Finding `{"skill": ..., "parameters": ...}` in a model's prose, in one pass.

A JSON parser would skip exactly the calls that most need an answer: dirty ones and cut-off ones. This only
finds where a call's parts begin and end, and leaves their text to the call path.
"""

import json
import re
from dataclasses import dataclass, field

from surehand.dialects.base import ToolCall

_PARAMETERS = frozenset({"parameters", "arguments", "params", "args"})
_COMMENTARY = frozenset({"id", "type", "thought", "thoughts", "reason", "reasoning", "explanation", "comment"})

_THINKING = r"(?P<skip><think(?:ing)?>.*?(?:</think(?:ing)?>|\Z))|(?P<thought_ends></think(?:ing)?>)"
_IN_PROSE = re.compile(
    _THINKING + r"""|(?P<open>\{(?=\s*(?:(?:["'“][^"'”{\n]*["'”]|\w+)\s*[:：]|/[/*])))""",
    re.DOTALL,
)
_IN_JSON = re.compile(
    _THINKING
    + r"""
    | (?P<open>[{\[]) | (?P<close>[}\]]) | (?P<colon>[:：])
    | (?P<comment>(?<!:)//[^\n]* | /\*.*?(?:\*/|\Z))
    | (?P<word>"[^"\\]*(?:\\.[^"\\]*)*"? | '[^'\\]*(?:\\.[^'\\]*)*'? | “[^”]*”? | [^\s{}\[\],:，："<]+)
    """,
    re.DOTALL | re.VERBOSE,
)
_SKILL_KEY = re.compile(r"""["']skill["']\s*:""")
_BARELY_BEGUN = re.compile(r"""\{\s*["'](?:s|sk|ski|skil|skill["']?)\s*\Z""")


@dataclass(slots=True)
class _Bracket:
    """An object or a list, and where its members' values lie in the text."""

    start: int
    calls_before: int
    end: int | None = None
    members: list[tuple[str, slice | None]] = field(default_factory=list)

    def take(self, value: slice) -> None:
        if self.members and self.members[-1][1] is None:
            self.members[-1] = (self.members[-1][0], value)

    def has(self, *keys: str) -> bool:
        return any(key in keys for key, _ in self.members)


def scan(text: str) -> list[ToolCall]:
    """The calls in `text`, in order."""
    calls: list[_Bracket] = []
    stack: list[_Bracket] = []
    word = ""
    # Some chat templates open the thinking block themselves, so that the reply only closes it.
    thought, closed, _ = text.partition("\n</think>")
    position = len(thought + closed) if closed and "<think>" not in thought else 0
    while token := (_IN_JSON if stack else _IN_PROSE).search(text, position):
        position = token.end()
        match token.lastgroup:
            case "thought_ends":
                calls.clear()
                stack.clear()
            case "open":
                stack.append(_Bracket(token.start(), len(calls)))
            case "word":
                word = token[0]
                stack[-1].take(slice(*token.span()))
            case "colon" if text[stack[-1].start] == "{":
                stack[-1].members.append((word.strip("\"'“”"), None))
                word = ""
            case "close":
                bracket = stack.pop()
                bracket.end = position
                if stack:
                    stack[-1].take(slice(bracket.start, position))
                if bracket.has("skill", "parameters"):
                    del calls[bracket.calls_before :]  # What looked like a call inside it was data.
                if bracket.has("skill"):
                    calls.append(bracket)

    if unclosed := next((bracket for bracket in stack if bracket.has("skill", "parameters")), None):
        return [_call(text, bracket) for bracket in (*calls[: unclosed.calls_before], unclosed)]
    found = [_call(text, bracket) for bracket in calls]
    rest = (calls[-1].end or 0) if calls else 0
    # A stray quote may have hidden a call, or the reply may end in the first key of one.
    if (stack and _SKILL_KEY.search(text, max(rest, stack[0].start))) or _BARELY_BEGUN.search(text, rest):
        found.append(ToolCall(None, "", "", cut_off=True))
    return found


def _call(text: str, bracket: _Bracket) -> ToolCall:
    ignored = _COMMENTARY if bracket.has(*_PARAMETERS) else ()  # On its own, `id` is more likely an argument.
    members = [(key, text[span] if span else "") for key, span in bracket.members if key not in ignored]
    names = [value for key, value in members if key == "skill"]
    arguments = [value for key, value in members if key in _PARAMETERS]
    if len(names) > 1 or len(arguments) > 1 or len(names) + len(arguments) < len(members):
        # Picking some members would drop the others unseen. The whole object is refused, with its keys named.
        arguments = [text[bracket.start : bracket.end]]
    given = arguments[0] if arguments and arguments[0] not in ("null", "None") else "{}"
    return ToolCall(None, _unquote(names[0]) if names else "", given, cut_off=bracket.end is None)


def _unquote(name: str) -> str:
    try:
        return str(json.loads(name)) if name.startswith('"') else name.strip("'“”")
    except ValueError:
        return name.strip('"')
