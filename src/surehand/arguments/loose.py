"""Rewrite almost-JSON as JSON, token by token.

Nothing is ever added: no closing quote, bracket or missing comma. So text that was cut off stays cut off, and the
strict parser that reads the rewritten text refuses it.
"""

import re
from json import JSONDecodeError
from math import inf
from typing import Any

from surehand.arguments.parse import parse, same
from surehand.arguments.refusal import check_deadline
from surehand.core.limits import Limits
from surehand.text import dumps

_TOKEN = re.compile(
    r"""(?P<space>[\s\ufeff\u200b]++)
    |(?P<comment>//[^\n]*+\n|/\*.*?\*/)
    |(?P<string>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|“(?:[^“”"\\]++|\\.)*+”|‘(?:[^‘’'\\]++|\\.)*+’|＂[^＂"\\]*+＂)
    |(?P<mark>[][{}(),:［］｛｝【】（），：])
    |(?P<word>[\w$.+-]++)""",
    re.VERBOSE | re.DOTALL,
)
_MARKS = str.maketrans("［］｛｝【】（），：", "[]{}[](),:")
_LITERALS = {"True": "true", "False": "false", "None": "null"}
_IN_STRING = re.compile(r'\\(?:x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|.)|["\x00-\x1f]', re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{2}|x[0-9a-fA-F]{2}|U000[0-9a-fA-F]|.)", re.DOTALL)
_JSON_ESCAPES = frozenset("\"'\\/bfnrt0\n")
_PYTHON_ESCAPES = _JSON_ESCAPES | frozenset("avN1234567")
_MARKDOWN_ESCAPES = frozenset("_*$#`")
_FENCE = re.compile(r"```[A-Za-z]*+5?(.*)```", re.DOTALL)


class CutOff(JSONDecodeError):
    """The text ends inside a value."""


def read_loosely(text: str, limits: Limits, ends: float = inf) -> tuple[Any, list[str]]:
    """The value, and the kinds of repair that it took. Raises as `parse` does."""
    kinds: dict[str, None] = {}
    text = text.strip().lstrip("\ufeff")
    if text.startswith("```"):
        if not (fenced := _FENCE.fullmatch(text)):
            raise (JSONDecodeError if "```" in text[3:] else CutOff)("Text outside the code fence", text, len(text))
        text, kinds["code_fence"] = fenced[1], None
    try:
        return parse(text, limits), list(kinds)
    except JSONDecodeError:
        values = [parse(strict, limits) for strict in _rewrite(text, kinds, ends)]
    return _only_object(values, kinds), list(kinds)


def as_strict(text: str) -> str | None:
    """One almost-JSON value as JSON text, which is not parsed yet. None if it is cut off or is not one value."""
    try:
        pieces = _rewrite(text, {}, inf)
    except JSONDecodeError:
        return None
    return pieces[0] if len(pieces) == 1 else None


def _only_object(values: list[Any], kinds: dict[str, None]) -> Any:
    """Clients that assemble a stream may put `{}` beside the arguments, or give them twice."""
    if len(values) == 1:
        return values[0]
    filled = [value for value in values if value != {}] or [{}]
    if not all(isinstance(value, dict) and same(value, filled[0]) for value in filled):
        raise JSONDecodeError("Extra data", "", 0)
    if len(filled) < len(values):
        kinds["empty_object"] = None
    if len(filled) > 1:
        kinds["repeated_object"] = None
    return filled[0]


def _rewrite(text: str, kinds: dict[str, None], ends: float) -> list[str]:
    """The text as strict JSON, cut after each outermost object."""
    pieces: list[str] = []
    tokens: list[str] = []
    opened: list[str] = []
    position, bare = 0, ""
    while position < len(text):
        check_deadline(ends)
        if (match := _TOKEN.match(text, position)) is None:
            unclosed = text[position] in "\"'" and opened and not text.rstrip().endswith("}")
            raise (CutOff if unclosed else JSONDecodeError)("Unexpected character", text, position)
        token, kind, position = match[0], match.lastgroup, match.end()
        if kind == "mark":
            if not token.isascii():
                token, kinds["full_width"] = token.translate(_MARKS), None
            if token == "}" and pieces and not tokens and position == len(text):
                kinds["extra_brace"] = None
                continue
            if token == ":" and bare:
                tokens[-1], kinds["bare_key"] = dumps(bare), None
            token = _mark(token, tokens, opened, kinds)
        elif kind == "string":
            token = _string(token, kinds)
        elif kind == "word":
            token = _LITERALS.get(token, token)
        else:
            if kind == "comment" or not token.isascii():
                kinds["comment" if kind == "comment" else "full_width"] = None
            continue
        if kind == "word" and token != match[0]:
            kinds["python_literal"] = None
        bare = match[0] if kind == "word" else ""
        tokens.append(token)
        if token == "}" and not opened:
            pieces.append(" ".join(tokens))  # With spaces, so that `1 2` does not become 12.
            tokens = []
    if opened:
        raise CutOff("Unclosed bracket", text, len(text))
    return [*pieces, " ".join(tokens)] if tokens or not pieces else pieces


def _mark(token: str, tokens: list[str], opened: list[str], kinds: dict[str, None]) -> str:
    if token in "{[(":
        opened.append(token)
    elif token == "," and opened[-1:] == ["("]:
        opened[-1] = "(,"
    elif token in "}])":
        bare_group = opened[-1:] == ["("]
        if not opened or opened.pop() + token not in ("{}", "[]", "()", "(,)"):
            return "!"  # No JSON has this, so the parser stops here.
        if bare_group and tokens[-1] != "[":
            return "!"  # In Python, (1) is 1 and not a list.
        if tokens[-1] == "," and tokens[-2] not in ("{", "[", ","):
            tokens.pop()
            kinds["trailing_comma"] = None
    if token in "()":
        kinds["python_literal"] = None
        return "[" if token == "(" else "]"
    return token


def _string(token: str, kinds: dict[str, None]) -> str:
    if token[0] != '"':
        kinds["single_quotes" if token[0] == "'" else "full_width"] = None
    if "\\" in token and _has_only_literal_backslashes(token):
        kinds["literal_backslash"] = None
        return dumps(token[1:-1])

    def respell(match: re.Match[str]) -> str:
        found = match[0]
        if len(found) == 1:
            if found != '"':
                kinds["raw_newline"] = None
            return dumps(found)[1:-1]
        # Python's escapes are read in Python's quotes. Any other stray backslash has several readings, and is refused.
        if found == "\\'" or (len(found) > 2 and token[0] == "'"):
            kinds["python_literal"] = None
            return "'" if found == "\\'" else "".join(f"\\u{unit:04x}" for unit in _utf16(int(found[2:], 16)))
        return found

    return f'"{_IN_STRING.sub(respell, token[1:-1])}"'


def _has_only_literal_backslashes(token: str) -> bool:
    """Whether no backslash in a string can begin an escape, as in `C:\\Users` or `\\d+`."""
    escaped = set(_ESCAPE.findall(token))
    escapes = _PYTHON_ESCAPES if token[0] == "'" else _JSON_ESCAPES
    could_escape = any(len(each) > 1 or each in escapes for each in escaped)
    return not could_escape and not escaped <= _MARKDOWN_ESCAPES


def _utf16(code: int) -> tuple[int, ...]:
    return (code,) if code < 0x10000 else (0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF))
