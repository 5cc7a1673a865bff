"""The formats in which models write a tool call as text: a table of them, over a few shared readers.

A reader only finds where a call's parts begin and end. It completes nothing, and leaves dirty arguments to the call
path. Each reads its text a bounded number of times.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from surehand.arguments.loose import as_strict
from surehand.text import dumps


class Broken(Exception):
    """The text begins like a call, but is cut off or does not go on like one."""


class WrittenParameter(NamedTuple):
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
    arguments: str | list[WrittenParameter] | None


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
_REMARK_KEYS = frozenset(
    {"id", "call_id", "tool_call_id", "type", "thought", "thoughts", "reason", "reasoning", "explanation", "comment"}
)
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


def _printed_call(text: str, head: re.Match[str]) -> Read:
    """`print(f(x=1))`. The head ends where the inner call begins."""
    call, end = _python_call(text, head.end())
    end = skip_space(text, end)
    if not text.startswith(")", end):
        raise Broken
    return [call], end + 1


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


def _name_alone(text: str, head: re.Match[str]) -> Read:
    """The head is a whole call."""
    return [WrittenCall(head["name"], "{}")], head.end()


def _tagged(parameter: str, call_ends: str) -> Callable[[str, re.Match[str]], Read]:
    """A reader of arguments that each stand between tags. The call must be closed, or more of them might follow."""
    next_parameter = re.compile(rf"\s*+{parameter}", re.DOTALL)
    closing = re.compile(rf"\s*+{call_ends}")

    def read(text: str, head: re.Match[str]) -> Read:
        parameters, position = [], head.end()
        while found := next_parameter.match(text, position):
            if _PARAMETER_BEGINS.search(found["value"]):  # It was left open, and what closed it is another's tag.
                raise Broken
            is_text = found.groupdict().get("string") == "true"
            parameters.append(WrittenParameter(found["key"].strip(), found["value"], is_text))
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


# Servers and clients change a token's bars, its underscores and the spaces in it, so none is matched literally.
_BAR = r" ?[|｜]{1,2}+ ?"
_PREFIX = rf"(?:{_BAR}DSML{_BAR}|\w{{1,20}}+:)?"
_KEY = r"""(?P<key>[^<>"'\n]{1,200}?)"""
_QUOTE = r"""["']?+"""


def _token(words: str) -> str:
    """A pattern for a chat template's special token, such as `<|tool_sep|>`."""
    return f"<{_BAR}(?:{words.replace('_', '[_▁]')}){_BAR}>"


_CALL_BEGINS, _SEPARATOR, _CALL_ENDS = map(_token, ("tool_call_begin", "tool_sep", "tool_call_end"))
_KIMI = rf"{_CALL_BEGINS}\s*+{_NAME}\s*+{_token('tool_call_argument_begin')}\s*+"
_FUNCTION = rf"<function(?:=| name=){_QUOTE}{_NAME}{_QUOTE}"
_INVOKE = rf"<{_PREFIX}invoke\s++name={_QUOTE}{_NAME}{_QUOTE}\s*+"
_CHANNEL = r"<\|channel\|>(?:commentary|analysis)"
_HARMONY_FILLER = rf"(?:{_CHANNEL}|<\|constrain\|>|json|code|\s){{0,12}}+"
_HARMONY = (
    rf"(?:(?:<\|start\|>assistant|{_CHANNEL}|assistant(?:commentary|analysis)){_HARMONY_FILLER}to="
    r"|(?:commentary )?to=(?=functions\.))"
)

_PARAMETER_BEGINS = re.compile(rf"<{_PREFIX}parameter(?:=|\s++name=)|<arg_value>")
_read_qwen = _tagged(
    rf"<parameter(?:=| name=){_QUOTE}{_KEY}{_QUOTE}>(?:\r?\n)?+(?P<value>.*?)(?:\r?\n)?</parameter>", "</function>"
)
_read_glm = _tagged(rf"<arg_key>\s*+{_KEY}\s*+</arg_key>\s*+<arg_value>(?P<value>.*?)</arg_value>", "</tool_call>")
_read_invoke = _tagged(
    rf"""<{_PREFIX}parameter\s++name={_QUOTE}{_KEY}{_QUOTE}(?: string="(?P<string>true|false)"| type="\w++")? ?>"""
    rf"(?P<value>.*?)</{_PREFIX}parameter>",
    rf"</{_PREFIX}invoke>",
)
_TABLE = {
    "Llama": (rf"{_FUNCTION}>?\s*+(?=\{{)", _named_json),
    "Qwen XML": (rf"{_FUNCTION}>", _read_qwen),
    "GLM": (rf"<tool_call>\s*+{_NAME}(?=\s*+<)", _read_glm),
    "GLM, with JSON": (rf"<tool_call>\s*+{_NAME}\s*+(?=\{{)", _named_json),
    "invoke XML and DSML, with JSON": (rf"{_INVOKE}>\s*+(?=\{{)", _named_json),
    "invoke XML, with no arguments": (rf"{_INVOKE}/>", _name_alone),
    "invoke XML and DSML": (rf"{_INVOKE}>", _read_invoke),
    "DeepSeek V3": (rf"{_CALL_BEGINS}function{_SEPARATOR}{_NAME}\s++(?:```json\s*+)?", _named_json),
    "DeepSeek": (rf"{_CALL_BEGINS}\s*+{_NAME}\s*+{_SEPARATOR}\s*+", _named_json),
    "Kimi, with no arguments": (rf"{_KIMI}{_CALL_ENDS}", _name_alone),
    "Kimi": (_KIMI, _named_json),
    "Harmony": (rf"{_HARMONY}{_NAME}{_HARMONY_FILLER}(?:<\|message\|>)?\s*+", _named_json),
    "Mistral": (rf"\[TOOL_CALLS\]\s*+{_NAME}\s*+(?:\[CALL_ID\]\w++)?(?:\[ARGS\]\s*+|(?=\{{))", _named_json),
    "Gemini": (r"print\(\s*+(?=default_api\.)", _printed_call),
}
_FORMATS = [Format(re.compile(head), read) for head, read in _TABLE.values()]

JSON_HEAD = r"(?:\[\s*+)?\{"
PYTHON_HEAD = r"(?:\[\s*+)?[\w.-]{1,200}+\("
GEMINI_HEAD = r"(?:print\(\s*+)?default_api\."
NAMED_HEAD = r"(?P<name>[\w.-]{1,200}+)(?:\[ARGS\]|\r?\n)?(?=\{)"
"""What is left of Mistral's call when a server drops the special tokens. GLM-4 writes the same."""
_NAMED = Format(re.compile(NAMED_HEAD), _named_json)
_PYTHON = Format(re.compile(rf"(?={PYTHON_HEAD})"), _python_calls)
_PRINTED = Format(re.compile(rf"print\(\s*+(?={PYTHON_HEAD})"), _printed_call)
# Hermes is JSON after an opening token. With no such token, the same JSON may be data.
_MARKED = [*_FORMATS, Format(re.compile(rf"(?={JSON_HEAD})"), partial(_json_calls, marked=True)), _PRINTED, _PYTHON]
_BARE = [*_FORMATS, Format(re.compile(rf"(?={JSON_HEAD})"), partial(_json_calls, marked=False)), _PYTHON]

_TAG = rf"(?:tool_calls?|function_calls?|tool_use|tool_code|TOOLCALL|{_BAR}DSML{_BAR}calls)"
_OPENING = "|".join(
    (
        rf"<{_PREFIX}{_TAG}>",
        _token("tool_calls?(?:_section)?_(?:begin|start)|tool_call|python_tag|python_start|action_start|START_ACTION"),
        r"<\|tool_call>|<start_function_call>|<\|tools_prefix\|>|\[TOOL_CALLS?\]|\[TOOL_REQUEST\]|```tool_code\b",
    )
)
CLOSING_TAG = (
    rf"</{_PREFIX}(?:{_TAG}|function|invoke|tools)>|(?:```\s*+)?{_CALL_ENDS}|\[(?:END_TOOL_REQUEST|/TOOL_CALL)\]"
)
_END_OF_TURN = _token(r"(?!channel|start\b)\w[\w▁]{0,40}+") + r"|<\|start\|>assistant|</s>|<seed:eos>|\[e~\["

_GLM_WITHOUT_OPENING = r"(?<=\w\n)<arg_key>"
MARKER = rf"{_OPENING}|<function=(?:[\w.-]{{1,200}}+>)?|<{_PREFIX}invoke\s++name=|{_HARMONY}|{_GLM_WITHOUT_OPENING}"
"""A pattern for each way in which call markup begins."""

USUAL_MARKERS = (
    *("<tool_call>", "<tool_calls>", "<function_calls>", "<TOOLCALL>", "<minimax:tool_call>", "<seed:tool_call>"),
    *("<｜DSML｜tool_calls>", "<｜DSML｜function_calls>", "<｜tool▁calls▁begin｜>", "<|tool_calls_section_begin|>"),
    *("<|tool_call_start|>", "<|python_tag|>", "<|python_start|>", "[TOOL_CALLS]", "[TOOL_REQUEST]"),
    *("<function=", "<invoke name=", "<｜DSML｜invoke name=", "<｜tool▁call▁begin｜>", "<|tool_call_begin|>"),
    *("<|start|>assistant to=", "<|start|>assistant<|channel|>commentary to=", "<|channel|>commentary to="),
    *("<|start|>assistant<|channel|>analysis to=", "<|channel|>analysis to=", "assistantcommentary to="),
    *("commentary to=functions.", "to=functions.", "<｜DSML｜ calls>", "<｜DSML｜ invoke name="),
    *("```tool_code", "<tool_code>", "print(default_api.", "default_api."),
)
"""Their usual spellings, by which a text is seen to end inside one."""


_WRAPPING = re.compile(rf"(?P<opens>{_OPENING})|{CLOSING_TAG}|{_END_OF_TURN}|[;,}}]|(?P<fence>```\w*+)")
_SPACE = re.compile(r"[\s\ufeff\u200b]*+")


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
    if _NAMED.head.match(text, position):  # After a call of any other format, this would be prose.
        formats = [_NAMED]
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
            if wrapping[0].startswith("```") and (wrapping["opens"] or wrapping["fence"]):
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
