"""Which calls in a reply's text are meant, and which part of the text is for the user.

A call is meant only if it ends the message. Bare JSON and Python must be the whole message. What is quoted, fenced
amid prose or only thought about is not meant. The text is read from left to right, in linear time.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

from surehand.dialects.formats import (
    CALL_KEYS,
    CLOSING_TAG,
    GEMINI_HEAD,
    JSON_HEAD,
    MARKER,
    NAMED_HEAD,
    PYTHON_HEAD,
    USUAL_MARKERS,
    Broken,
    WrittenCall,
    read_calls,
    skip_space,
)

CUT_OFF = "Your tool call was cut off or malformed, so it was not run. Send the whole call again."
UNCLEAR = "The arguments of your tool call could not be read, so it was not run. Send it again, each value named."
MISPLACED = (
    "Your message holds a tool call among other text, so nothing in it was run. To make calls, send them again with "
    "no other text. To only show one, put it in a code block amid your words."
)
ONLY_THOUGHT = "Your tool call was only in your reasoning, so it was not run. Send it again, as your reply."


def _one_of(literals: Iterable[str]) -> str:
    """A pattern for any of these texts, the longest first."""
    return "|".join(map(re.escape, sorted(literals, key=lambda literal: (-len(literal), literal))))


_THOUGHT_ENDS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel|>analysis<|message|>": "<|end|>",
    "<|start|>assistant<|channel|>analysis<|message|>": "<|end|>",
}
_OPEN_KEY = rf"""{JSON_HEAD}\s*+["'“]?(?:{_one_of(CALL_KEYS)})["'”]?\s*+[:：]"""
_MARK = re.compile(
    rf"""(?=[<\[{{`~>◁]|assistant|commentary|to=|print\(|default_api|^[ ])(?:(?P<thought>{_one_of(_THOUGHT_ENDS)})
    |(?P<thought_ends>{_one_of(set(_THOUGHT_ENDS.values()) - {"<|end|>"})})
    |(?P<marked>(?-x:{MARKER}))
    |(?P<fence>`{{3,}}+|^[ ]*+~{{3,}}+)
    |(?P<quote>``[^\n]*?``|`[^`\n]*+`|^[ ]*+>[^\n]*+)
    |(?P<bare>{_OPEN_KEY}|{JSON_HEAD}\s*+"[^"\n]{{1,64}}+"\s*+:|(?:\[\s*+|{GEMINI_HEAD})[\w.-]{{1,200}}+\())""",
    re.VERBOSE | re.MULTILINE,
)
_HARMONY_BEGINS = ("<|channel|>", "<|start|>")
_HARMONY_FRAME = re.compile(
    r"<\|channel\|>analysis<\|message\|>.*?(?:<\|end\|>|\Z)|<\|channel\|>\w++<\|message\|>"
    r"|<\|start\|>assistant|<\|(?:end|return)\|>",
    re.DOTALL,
)
_ANY_SIGN = re.compile(r"[<\[{(=]|```t")
_WHOLE_MESSAGE = re.compile(
    rf"(?P<fence>```(?!tool_code\b)\w*+\s*+)?(?:(?P<marked>{MARKER})|{JSON_HEAD}|{PYTHON_HEAD}|{NAMED_HEAD})"
)
_BARE_NAME = re.compile(
    r"""[^(]{0,200}?\b(?:name|skill|tool|function)["'”]?\s*+[:：]\s*+["'“](?P<json>[\w.-]++)["'”]
    |(?:```\w*+\s*+)?\[?\s*+(?:print\(\s*+(?=default_api\.))?(?P<python>[\w.-]++)(?:\(|\[ARGS\]|\s?\{)""",
    re.VERBOSE,
)
_ENDS_BEFORE_NAME = re.compile(
    rf"""(?:```\w*+\s*+)?{JSON_HEAD}\s*+["'](?:\w*+|(?:{_one_of(CALL_KEYS)})["'][\s:]*+["']?[\w.-]*+)\Z"""
)
_SKILL_KEY = re.compile(rf"""{JSON_HEAD}\s*+["'“]?(?:skill|parameters)\b""")
_MARKER = re.compile(MARKER)
_WORD = re.compile(r"[\w.:-]{1,200}+")
_CALL_GOES_ON = re.compile(
    r"""\s*+(?:\Z|[{\[]|<(?!/)|```|["'][\w.-]*+(?:\Z|["']\s*+[:/>])
    |\w[\w.:-]{0,200}+(?<=\w)(?:(?:\ json|\ code)?\s*+[<{]|[>(\[])|(?a:\w[\w.:-]{0,200}+(?:\ \w{1,4})?\s*+\Z))|\r?\n""",
    re.VERBOSE,
)
_ENDS_WITH_TAG = re.compile(rf"(?:{CLOSING_TAG})\s*+\Z")
_CUT_PYTHON = re.compile(r"\[\s*+(?P<name>[\w.-]{1,200}+)\Z")
# A name and its arguments, in a format that is not in the table. After a colon, the object would be a result.
_NAME_BEFORE = re.compile(
    r"(?<![\w.-])(?P<name>[\w.-]++)(?:\s*+(?:<[^<>]*+>|\[ARGS\]|✿ARGS✿:|Action Input:))*+(?:(?<![\w.-])\s*+)?\Z"
)
_OPENING_QUOTE = re.compile(r"""(?:[“‘「『]|(?:^|[\s:：(])["'`])\Z""")
_CLOSING_QUOTE = re.compile(r"""(?<![, ])(?:["'”’」』]|`(?!`))|</code>|</pre>|-->""")
_INDENTED = re.compile(r"\n\r?\n(?: {4}|\t)[ \t]*+\Z")


class Tools(Protocol):
    """What a reader asks about the names in a text."""

    def knows(self, name: str) -> bool: ...
    def nearly_knows(self, name: str) -> bool: ...
    def knows_beginning(self, beginning: str) -> bool: ...


@dataclass(frozen=True, slots=True)
class TextReading:
    """What a reply's text comes to.

    Attributes:
        prose: The text without its calls.
        calls: Those that are meant.
        problem: Why something that looks like a call cannot run, in words that ask for it again.
    """

    prose: str
    calls: list[WrittenCall] = field(default_factory=list)
    problem: str | None = None


def read_text(
    text: str, tools: Tools, *, reasoning: str = "", prompted: bool = False, cut_off: bool = False
) -> TextReading:
    """Read a reply that has no tool calls of the provider's own.

    Args:
        tools: Their names are what tells bare JSON and Python from data.
        reasoning: What the provider gave apart from the text.
        prompted: Whether the model was asked for `{"skill": ...}`, which then counts as markup.
        cut_off: Whether the model was stopped, so that the slightest beginning of markup counts.
    """
    if not _ANY_SIGN.search(text) and not reasoning:
        return TextReading(text)
    scanner = _Scanner(text, tools, prompted, cut_off=cut_off)
    reading = scanner.read()
    is_empty = skip_space(text, scanner.answer) == len(text)
    if is_empty and any(map(scanner.holds_call, [reasoning, *scanner.thoughts])):
        return TextReading("", problem=ONLY_THOUGHT)
    if text.lstrip().startswith(_HARMONY_BEGINS):
        return replace(reading, prose=_HARMONY_FRAME.sub("", reading.prose))
    return reading


class _Scanner:
    def __init__(self, text: str, tools: Tools, prompted: bool, *, nested: bool = False, cut_off: bool = False) -> None:
        self.text, self.tools, self.prompted, self.nested = text, tools, prompted, nested
        self.cut_off = cut_off
        self.thoughts: list[str] = []
        self.answer = 0  # Where the message begins, after the thoughts.
        self.meant: TextReading | None = None
        self.refused: TextReading | None = None
        self.is_lost = False  # Something never closed, so all that follows may be inside one of its values.
        self.is_call_open = False  # That was a marked call, or began the message.
        self.ends_like_call = _ENDS_WITH_TAG.search(text[-100:]) is not None

    def read(self) -> TextReading:
        position = self._begin(0)
        while self.meant is None and (mark := _MARK.search(self.text, position)):
            match mark.lastgroup:
                case "thought":
                    position = self._thought(mark)
                case "thought_ends":  # Some chat templates open the thought themselves, so the reply only closes it.
                    if not self.thoughts and not self.is_call_open and self.text.endswith("\n", 0, mark.start()):
                        self.is_lost = False  # Thoughts are full of drafts that never close.
                    self.thoughts.append(self.text[self.answer : mark.start()])
                    self.refused = None
                    position = self._begin(mark.end())
                case "fence":
                    position = self._fence(mark)
                case "quote":
                    if mark.start() == self.answer and skip_space(self.text, mark.end()) == len(self.text):
                        self._refuse_if_call(mark.start(), mark[0].strip("`"))
                    position = mark.end()
                case kind:
                    position = self._calls(mark.start(), mark.end(), marked=kind == "marked")
        return self.refused or self.meant or self._cut_before_name() or TextReading(self.text)

    def holds_call(self, text: str) -> bool:
        """Whether a thought or a quotation has anything like a call in it."""
        if self.nested:
            return False
        reading = _Scanner(text, self.tools, self.prompted, nested=True).read()
        return bool(reading.calls or reading.problem)

    def _begin(self, position: int) -> int:
        """At the start of the message, a call may be bare or fenced."""
        self.answer = start = skip_space(self.text, position)
        head = _WHOLE_MESSAGE.match(self.text, start)
        if head is None or (head["name"] and not self.tools.knows(head["name"])):
            return start
        if not head["fence"]:
            return self._calls(start, head.end(), marked=bool(head["marked"]))
        if not self.is_lost:
            refused = self.refused
            self._calls(start, head.end(), marked=bool(head["marked"]))
            if self.meant is None and _fence_ends(self.text, "```", head.end("fence")) < len(self.text):
                self.refused = refused  # Prose follows, so it is a quotation.
        return start

    def _thought(self, mark: re.Match[str]) -> int:
        closing = _THOUGHT_ENDS[mark[0]]
        end = self.text.find(closing, mark.end())
        thought = self.text[mark.end() : end] if end >= 0 else self.text[mark.end() :]
        after = end + len(closing) if end >= 0 else len(self.text)
        if mark.start() == self.answer:
            self.thoughts.append(thought)
            return self._begin(after)
        if end < 0:  # The tag may only have been mentioned.
            self._refuse_if_call(mark.start(), thought)
        return after

    def _fence(self, mark: re.Match[str]) -> int:
        fence = mark[0].strip()[:20]
        end = _fence_ends(self.text, fence, mark.end())
        if end == len(self.text):
            inside = self.text[mark.end() :].rstrip()
            # A model that was asked for JSON often fences it. And a fence that is left open may hide a real call.
            if self.prompted or not inside.endswith(fence):
                self._refuse_if_call(mark.start(), inside.removesuffix(fence))
        return end

    def _calls(self, start: int, head_ends: int, *, marked: bool) -> int:
        """Judge what begins at `start`, and return the place to go on from."""
        text = self.text
        is_first = start == self.answer
        before = text[max(start - 20, 0) : start]
        is_quoted = _OPENING_QUOTE.search(before) is not None
        marked = marked or (self.prompted and _SKILL_KEY.match(text, start) is not None)
        if not is_first and self._is_mention(start, head_ends, marked):
            return head_ends
        try:
            if self.is_lost:
                raise Broken
            calls, end = read_calls(text, start)
        except Broken:
            if is_first and self._is_mention(start, head_ends, marked):
                return head_ends
            self.is_lost = True
            self.is_call_open = self.is_call_open or marked or is_first
            if not is_quoted and (marked or self._names_tool(start, is_first)):
                self._refuse(start, CUT_OFF)
            return head_ends
        ends_message = end == len(text)
        if (is_quoted and not ends_message) or (not is_first and _CLOSING_QUOTE.match(text, end)):
            return max(end, head_ends)
        if not calls:
            if marked:
                self._refuse(start, CUT_OFF)
            elif not is_first:
                self._refuse_if_arguments(start, end)
        elif any(map(self._is_for_tool, calls)) or (marked and (ends_message or is_first or before.endswith("\n"))):
            is_shown = is_quoted or _INDENTED.search(before) is not None
            self._judge(calls, start, end, may_run=is_first or (marked and not is_shown))
        return max(end, head_ends)

    def _is_mention(self, start: int, head_ends: int, marked: bool) -> bool:
        """Whether it only speaks of markup, as in "put it in <tool_call> tags", or is a bracket of plain prose."""
        text = self.text
        if not marked:
            return text[head_ends - 1] == "(" and start != self.answer and not self._names_tool(start, False)
        if text[start] == "{" or _CALL_GOES_ON.match(text, head_ends):
            return False
        if self.ends_like_call and not _MARKER.search(text, head_ends):
            return False
        inside = text[start:head_ends].partition("=")[2].removesuffix(">")
        following = _WORD.match(text, skip_space(text, head_ends))
        if following and following.end() == len(text) and self.tools.knows_beginning(following[0]):
            return False
        return not (self.tools.knows(inside) or (following and self.tools.knows(following[0])))

    def _refuse_if_arguments(self, start: int, end: int) -> None:
        """An object that ends the message, right after a tool's name, is a call in some format of its own."""
        if skip_space(self.text, end) == len(self.text):
            named = _NAME_BEFORE.search(self.text[max(start - 200, 0) : start])
            if named and any(map(self.tools.knows, (named["name"], named["name"].rpartition(".")[2]))):
                self._refuse(start, MISPLACED)

    def _is_for_tool(self, call: WrittenCall) -> bool:
        """A clear call to a name that is only near a tool's will not run, but the model should hear why."""
        return self.tools.knows(call.name) or (call.arguments is not None and self.tools.nearly_knows(call.name))

    def _judge(self, calls: list[WrittenCall], start: int, end: int, *, may_run: bool) -> None:
        ends_message = end == len(self.text)
        is_clear = all(call.arguments is not None for call in calls)
        if may_run and ends_message:
            if is_clear:
                self.meant = TextReading(self.text[:start], calls)
            else:
                self._refuse(start, UNCLEAR)
        elif self.text[start].isalnum() and not _MARK.match(self.text, start):
            return  # A sentence may begin with a function's name: "weather() gives the forecast".
        elif is_clear and (may_run or ends_message):
            self._refuse(start, MISPLACED)

    def _names_tool(self, start: int, is_first: bool) -> bool:
        """Whether bare JSON or Python that is broken was going to be a call."""
        beginning = self.text[start : start + 400]
        named = _BARE_NAME.match(beginning)
        if named:
            return self.tools.knows(named["json"] or named["python"])
        return is_first and _ENDS_BEFORE_NAME.match(beginning) is not None

    def _refuse(self, start: int, problem: str) -> None:
        self.refused = self.refused or TextReading(self.text[:start], problem=problem)

    def _refuse_if_call(self, start: int, inside: str) -> None:
        if self.holds_call(inside):
            self._refuse(start, MISPLACED)

    def _cut_before_name(self) -> TextReading | None:
        python = _CUT_PYTHON.match(self.text, self.answer)
        if python and self.tools.knows_beginning(python["name"]):
            return TextReading(self.text[: self.answer], problem=CUT_OFF)
        begun = _begun_marker(self.text)
        if len(begun) < (1 if self.cut_off else 5) or begun[0].isalpha() or not begun.strip("`"):
            return None
        return TextReading(self.text.removesuffix(begun), problem=CUT_OFF)


def _fence_ends(text: str, fence: str, position: int) -> int:
    """Where a code block ends: after the next fence of its kind that ends a line, or on the line that opened it."""
    line_ends = re.compile(rf"\n|{fence}").search(text, position)
    if line_ends and line_ends[0] == fence:
        return skip_space(text, line_ends.end())
    closing = re.compile(rf"(?<!{fence[0]}){fence}{fence[0]}*+[ \t\r]*+(?=$|{MARKER})", re.MULTILINE).search(
        text, position
    )
    return skip_space(text, closing.end()) if closing else len(text)


_BEGINNINGS = frozenset(marker[:length] for marker in USUAL_MARKERS for length in range(1, len(marker)))
_LONGEST_MARKER = max(map(len, USUAL_MARKERS))


def _begun_marker(text: str) -> str:
    """The longest end of `text` that could grow into a marker."""
    ends = (text[start:] for start in range(max(len(text) - _LONGEST_MARKER, 0), len(text)))
    return next((end for end in ends if end in _BEGINNINGS), "")


_MAY_BE_CALL = re.compile(rf"{MARKER}|{GEMINI_HEAD}|{_OPEN_KEY}|\[\s*+[\w.-]{{1,200}}+\(")
_MAY_GROW = re.compile(r"""(?:<[^<>\n]{0,40}+|\[\s*+[\w.-]*+|(?:\[\s*+)?\{\s*+["'“]?\w*+["'”]?\s*+)\Z""")
_MOST_HELD = 250


class ProseStream:
    """Passes on a streamed reply's text as it comes, but holds back all that follows the first sign of a call.

    Args:
        names: Those of the tools, since a message may be a Python call.
    """

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._held_beginnings = ("`", "{", *_HARMONY_BEGINS, *(name + sign for name in names for sign in "({[\n"))
        self._unsure = ""
        self._shown = 0
        self._is_holding = False

    def feed(self, piece: str) -> str:
        """The text that is now known to be prose."""
        if self._is_holding:
            return ""
        text = self._unsure + piece
        sign = _MAY_BE_CALL.search(text)
        first = "" if self._shown else text.lstrip()
        if first and first.startswith(self._held_beginnings):
            self._is_holding, sure = True, 0
        elif sign:
            self._is_holding, sure = True, sign.start()
        elif not self._shown and len(text) < _MOST_HELD and any(name.startswith(first) for name in self._names):
            sure = 0
        else:
            growing = _MAY_GROW.search(text, max(len(text) - _MOST_HELD, 0))
            sure = min(growing.start() if growing else len(text), len(text) - len(_begun_marker(text)))
        self._unsure = text[sure:]
        self._shown += sure
        return text[:sure]

    def rest(self, prose: str) -> str:
        """What was held back of the reply's prose, once the whole reply has been read."""
        return prose[self._shown :]
