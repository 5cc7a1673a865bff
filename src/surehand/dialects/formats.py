"""The formats in which models write a tool call as text: a table of them, over a few shared readers.

A reader only finds where a call's parts begin and end. It completes nothing, and leaves dirty arguments to the call
path. Each reads its text a bounded number of times.
"""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from surehand.arguments.loose import as_strict
from surehand.text import dumps


class Broken(Exception):
    """The text begins like a call, but is cut off or does not go on like one."""


class Parameter(NamedTuple):
    """An argument without quotes. Unless its format says that it `is_text`, only the schema can tell its type."""

    name: str
    value: str
    is_text: bool


@dataclass(frozen=True, slots=True)
class WrittenCall:
    """One call in a reply's text.

    Attributes:
        arguments: JSON text, or parameters without quotes. None if it is unclear which part holds the arguments.
    """

    name: str
    arguments: str | list[Parameter] | None


Read = tuple[list[WrittenCall], int]
"""The calls that a reader found, and where they end."""

# JSON and Python values

_STRING = r'''"""(?:[^"\\]|\\.|"(?!""))*+"""|"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|“[^”]*+”'''
_TOKEN = re.compile(
    rf"""(?P<open>[{{\[(])|(?P<close>[}}\])])|(?P<comma>[,，])|(?P<colon>[:：=])
    |(?P<comment>(?<!:)//[^\n]*+|/\*.*?(?:\*/|\Z))
    |(?P<word>r?(?:\'\'\'(?:[^'\\]|\\.|'(?!''))*+\'\'\'|{_STRING})|[^\s{{}}\[\](),，:：="'“]++)
    |(?P<unclosed>["'“])""",
    re.DOTALL | re.VERBOSE,
)


def members(text: str, start: int) -> tuple[list[tuple[str | None, str]], int]:
    """The members of the bracket at `start`, each as its key, if it has one, and its text. Then the bracket's end."""
    found: list[tuple[str | None, str]] = []
    key, first, last, depth = None, None, start, 0
    for token in _TOKEN.finditer(text, start + 1):
        kind = token.lastgroup
        if kind == "unclosed":
            break
        if kind == "comment":
            continue
        if depth == 0 and kind in ("comma", "close"):
            if first is not None or key is not None:
                found.append((key, "" if first is None else text[first:last]))
            if kind == "close":
                return found, token.end()
            key, first = None, None
        elif depth == 0 and kind == "colon" and key is None and first is not None:
            key, first = _unquoted(text[first:last]), None
        else:
            depth += (kind == "open") - (kind == "close")
            first, last = token.start() if first is None else first, token.end()
    raise Broken


def _unquoted(text: str) -> str:
    try:
        return str(json.loads(text)) if text.startswith('"') else text.strip("'“”")
    except ValueError:
        return text.strip('"')


_NAME_KEYS = frozenset({"name", "skill", "tool", "tool_name", "function", "action"})
_ARGUMENT_KEYS = frozenset({"arguments", "parameters", "params", "args", "input", "action_input"})
_WRAPPER_KEYS = frozenset({"tool_calls", "calls", "tool_call", "function_call", "function"})
_REMARK_KEYS = frozenset({"id", "type", "thought", "thoughts", "reason", "reasoning", "explanation", "comment"})
_MOST_WRAPPERS = 4
CALL_KEYS = _NAME_KEYS | _ARGUMENT_KEYS | _WRAPPER_KEYS | _REMARK_KEYS


def _json_calls(text: str, head: re.Match[str], *, marked: bool) -> Read:
    """An object with a name and arguments, or a list or a wrapper of them. Any other JSON holds no call."""
    start = head.end()
    end = members(text, start)[1]
    return _calls_in(text[start:end], marked, _MOST_WRAPPERS), end


def _calls_in(value: str, marked: bool, wrappers: int) -> list[WrittenCall]:
    if not wrappers or not value.startswith(("{", "[")):
        return []
    found, end = members(value, 0)
    if end < len(value):  # A comma is missing, so a second call may follow the first.
        return [WrittenCall(call.name, None) for call in _calls_in(value[:end], marked, wrappers - 1)]
    if value.startswith("["):
        items = [_calls_in(item, marked, wrappers - 1) for _, item in found]
        calls = [call for item in items for call in item]
        return calls if all(items) else [WrittenCall(call.name, None) for call in calls]

    names = [each for key, each in found if key in _NAME_KEYS and each.startswith(('"', "'", "“"))]
    arguments = [each for key, each in found if key in _ARGUMENT_KEYS]
    keys = [key for key, _ in found]
    if not names:
        wrapped = [each for key, each in found if key in _WRAPPER_KEYS]
        return [call for each in wrapped for call in _calls_in(each, marked, wrappers - 1)]
    if "description" in keys and not marked:
        return []  # A tool's definition.
    name = _unquoted(names[0])
    if not arguments:  # On its own, a name may be data, and `id` an argument.
        return [WrittenCall(name, "{}" if len(keys) == 1 and (marked or keys == ["skill"]) else None)]
    if sum(key not in _REMARK_KEYS for key in keys) > 2 or not arguments[0]:
        return [WrittenCall(name, None)]  # Picking some members would drop the others unseen.
    given = arguments[0]
    if given.startswith('"'):
        given = _unquoted(given)
    return [WrittenCall(name, "{}" if given in ("null", "None") else given)]


_NAME = r"(?P<name>[\w.:/-]{1,200}+)"
_PYTHON_CALL = re.compile(rf"{_NAME}\(")


def _python_calls(text: str, head: re.Match[str]) -> Read:
    """`f(x=1)`, or a list of such calls. It is never evaluated."""
    if text[head.end()] != "[":
        call, end = _python_call(text, head.end())
        return [call], end
    items, end = members(text, head.end())
    calls = []
    for key, item in items:
        call, item_end = _python_call(item, 0)
        if key is not None or item_end < len(item):
            raise Broken
        calls.append(call)
    return calls, end


def _python_call(text: str, start: int) -> tuple[WrittenCall, int]:
    head = _PYTHON_CALL.match(text, start)
    if head is None:
        raise Broken
    found, end = members(text, head.end() - 1)
    values = [_python_value(value) for _, value in found]
    if None in values or any(key is None for key, _ in found):
        return WrittenCall(head["name"], None), end
    pairs = (f"{dumps(key)}:{value}" for (key, _), value in zip(found, values, strict=True))
    return WrittenCall(head["name"], f"{{{','.join(pairs)}}}"), end


def _python_value(text: str) -> str | None:
    """A literal as JSON text."""
    string = _TOKEN.fullmatch(text)
    if string and text.startswith(('r"', "r'")):
        quotes = 3 if text[1:4] in ('"""', "'''") else 1
        return dumps(text[1 + quotes : -quotes])
    if string and text.startswith(('"""', "'''")):
        inner = re.sub(r"(\\.)|'", lambda found: found[1] or r"\'", text[3:-3], flags=re.DOTALL)
        text = f"'{inner}'"
    return as_strict(text) or None


def _named_json(text: str, head: re.Match[str]) -> Read:
    """The head names the tool, and an object follows it."""
    if not text.startswith("{", head.end()):
        raise Broken
    end = members(text, head.end())[1]
    return [WrittenCall(head["name"], text[head.end() : end])], end


def _tagged(parameter: str, call_ends: str) -> Callable[[str, re.Match[str]], Read]:
    """A reader of arguments that each stand between tags. The call must be closed, or more of them might follow."""
    next_parameter = re.compile(rf"\s*+{parameter}", re.DOTALL)
    closing = re.compile(rf"\s*+{call_ends}")

    def read(text: str, head: re.Match[str]) -> Read:
        parameters, position = [], head.end()
        while found := next_parameter.match(text, position):
            is_text = found.groupdict().get("string") == "true"
            parameters.append(Parameter(found["key"].strip(), found["value"], is_text))
            position = found.end()
        closed = closing.match(text, position)
        if closed is None:
            raise Broken
        return [WrittenCall(head["name"], parameters)], closed.end()

    return read


# The formats


class Format(NamedTuple):
    """What begins a call, and the reader of the rest. Tokens that only wrap calls are listed apart, below."""

    head: re.Pattern[str]
    read: Callable[[str, re.Match[str]], Read]


_DSML = r"(?:[｜|]DSML[｜|])?"
_KEY = r"(?P<key>[^<>\"'\n]{1,200}+)"
_CHANNEL = r"<\|channel\|>(?:commentary|analysis)"
_RECIPIENT = rf" ?to={_NAME}"

_QWEN_XML = _tagged(rf"<parameter={_KEY}>(?:\r?\n)?+(?P<value>.*?)(?:\r?\n)?</parameter>", "</function>")
_GLM = _tagged(rf"<arg_key>{_KEY}</arg_key>\s*+<arg_value>(?P<value>.*?)</arg_value>", "</tool_call>")
_INVOKE = _tagged(
    rf"""<{_DSML}parameter name=["']{_KEY}["'](?: string="(?P<string>true|false)")?>"""
    rf"(?P<value>.*?)</{_DSML}parameter>",
    rf"</{_DSML}invoke>",
)
_TABLE = {
    "Llama": (rf"<function={_NAME}>\s*+(?=\{{)", _named_json),
    "Qwen XML": (rf"<function={_NAME}>", _QWEN_XML),
    "GLM": (rf"<tool_call>\s*+{_NAME}(?=\s*+<)", _GLM),
    "GLM, with JSON": (rf"<tool_call>\s*+{_NAME}\s*+(?=\{{)", _named_json),
    "invoke XML and DSML": (rf"""<{_DSML}invoke name=["']{_NAME}["']>""", _INVOKE),
    "DeepSeek V3": (rf"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{_NAME}\s*+```json\s*+", _named_json),
    "DeepSeek": (rf"<｜tool▁call▁begin｜>\s*+{_NAME}\s*+<｜tool▁sep｜>\s*+", _named_json),
    "Kimi": (rf"<\|tool_call_begin\|>\s*+{_NAME}\s*+<\|tool_call_argument_begin\|>\s*+", _named_json),
    "Harmony": (
        rf"(?:<\|start\|>assistant|{_CHANNEL}|(?:assistant)?commentary){_RECIPIENT}"
        rf"(?:{_CHANNEL}|<\|constrain\|>|json|code| )*+(?:<\|message\|>)?\s*+",
        _named_json,
    ),
    "Mistral": (rf"\[TOOL_CALLS\]\s*+{_NAME}(?:\[CALL_ID\]\w++)?(?:\[ARGS\]\s*+|(?=\{{))", _named_json),
}
_FORMATS = [Format(re.compile(head), read) for head, read in _TABLE.values()]

JSON_HEAD = r"(?:\[\s*+)?\{"
PYTHON_HEAD = r"(?:\[\s*+)?[\w.-]{1,200}+\("
_PYTHON = Format(re.compile(rf"(?={PYTHON_HEAD})"), _python_calls)
# Hermes is JSON after an opening token. With no such token, the same JSON may be data.
_MARKED = [*_FORMATS, Format(re.compile(rf"(?={JSON_HEAD})"), partial(_json_calls, marked=True)), _PYTHON]
_BARE = [*_FORMATS, Format(re.compile(rf"(?={JSON_HEAD})"), partial(_json_calls, marked=False)), _PYTHON]

_TAGS = (
    *("tool_call", "tool_calls", "function_call", "function_calls", "TOOLCALL", "minimax:tool_call", "seed:tool_call"),
    *("｜DSML｜tool_calls", "｜DSML｜function_calls", "|DSML|tool_calls", "|DSML|function_calls"),
)
_OPENING = (
    *(f"<{tag}>" for tag in _TAGS),
    *("<｜tool▁calls▁begin｜>", "<|tool_calls_section_begin|>", "<|tool_call_start|>", "<|tool_call|>"),
    *("<|python_tag|>", "<|python_start|>", "[TOOL_CALLS]"),
)
_CLOSING = (
    *(f"</{tag}>" for tag in _TAGS),
    *("</function>", "<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>", "<|tool_call_end|>", "<|tool_calls_section_end|>"),
    *("<|call|>", "<|python_end|>", "<|start|>assistant", "```<｜tool▁call▁end｜>", ";", ",", "}"),
    *("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<|endoftext|>", "</s>", "<｜end▁of▁sentence｜>"),
)
MARKERS = (
    *_OPENING,
    *(
        "<function=",
        "<invoke name=",
        "<｜DSML｜invoke",
        "<|DSML|invoke",
        "<｜tool▁call▁begin｜>",
        "<|tool_call_begin|>",
    ),
    *("<|start|>assistant to=", "<|start|>assistant<|channel|>commentary to=", "assistantcommentary to="),
    *("<|start|>assistant<|channel|>analysis to=", "<|channel|>commentary to=", "<|channel|>analysis to="),
)
"""Each way in which call markup begins."""


def one_of(literals: Iterable[str]) -> str:
    """A pattern for any of these texts, the longest first."""
    return "|".join(map(re.escape, sorted(literals, key=lambda literal: (-len(literal), literal))))


_WRAPPING = re.compile(rf"(?P<opens>{one_of(_OPENING)})|{one_of(_CLOSING)}|(?P<fence>```\w*+)")
_SPACE = re.compile(r"[\s\ufeff]*+")


def skip_space(text: str, position: int) -> int:
    """The first place from `position` that is not blank."""
    space = _SPACE.match(text, position)
    return space.end() if space else position


def read_calls(text: str, start: int) -> Read:
    """The calls that follow one another from `start`, and where they and their wrapping end. Raises `Broken`."""
    calls: list[WrittenCall] = []
    formats, awaits_call = _BARE, False
    fence = None  # Where a fence that is still open began, and how many calls came before it.
    position = skip_space(text, start)
    while position < len(text):
        if read := _read_one(text, position, formats):
            found, end = read
            if not found:
                if awaits_call:
                    raise Broken
                return calls, position if calls else end
            calls += found
            awaits_call = False
        elif wrapping := _WRAPPING.match(text, position):
            end = wrapping.end()
            if wrapping["opens"]:
                formats, awaits_call = _MARKED, True
            elif wrapping["fence"]:
                fence = None if fence else (position, len(calls))
        else:
            break
        position = skip_space(text, end)
    if awaits_call:
        raise Broken
    if fence and fence[1]:  # It closes a quotation that began before these calls.
        return calls[: fence[1]], fence[0]
    return calls, position


def _read_one(text: str, position: int, formats: list[Format]) -> Read | None:
    for each in formats:
        if head := each.head.match(text, position):
            return each.read(text, head)
    return None
