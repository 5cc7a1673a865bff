"""Values that fit their schema, but that the model cannot have meant: they were damaged on the way."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

from surehand.arguments.refusal import MOST_ISSUES, Refusal
from surehand.arguments.spelling import key_words
from surehand.core.names import wire_keys
from surehand.core.result import Issue
from surehand.schema.shape import Shape
from surehand.text import Path, field_name

_DSML = r"(?:[｜|]DSML[｜|])?"
_MARKUP = re.compile(
    rf"""(?P<closes></{_DSML}(?:parameter|arg_value|invoke|function|tool_call)>|<\|tool_call_end\|>|<｜tool▁call▁end｜>)
    |(?:</(?P<closed>[\w.-]{{1,64}})>\s*+)?
        <(?:{_DSML}parameter(?:=|\ name=["'])|arg_key>)(?P<parameter>[^"'<>\n]{{1,64}})
    |<{_DSML}(?:parameter|arg_value|invoke|function|tool_call)\b|<\|tool_call_begin\|>|<｜tool▁call▁begin｜>""",
    re.VERBOSE,
)
# In JSON text, a tag of call markup, or a drive letter before a control character.
_SIGN = re.compile(
    r"(?:<|\\u003[cC])\\?/?(?:[|｜]|\\u|parameter|arg_|invoke|function|tool_call)|:\\[bfnrt](?<=[\"'][A-Za-z]:..)"
)
_END_OR_TAG = re.compile(r"\s*+(?:\Z|<)")
_CONTROL = re.compile(r"[\x00-\x1f]")
# What is left of C:\temp\new.txt, in a field of any kind.
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\b\f\n\r\t][^ :]*(?:\.[A-Za-z]\w{0,4}|\\[^ :\\]*)")
_PATH_FORMATS = frozenset({"path", "file-path", "directory-path"})
_PATH_KEYS = frozenset({"path", "filepath", "filename", "dir", "directory", "folder", "cwd"})


class DamageCheck:
    """Refuses text that has swallowed call markup, and paths whose backslashes were read as escapes."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._names = {*shape.properties, *wire_keys(shape.properties).values()}
        self._takes_paths = shape.reaches(_has_path)

    def refuse(self, text: str, values: dict[str, Any]) -> None:
        """Raise `Refusal` for damaged values. A look at the `text` that they were read from clears most calls."""
        if self._takes_paths or _SIGN.search(text):
            issues = list(islice(_issues(self._shape, values, (), self._names), MOST_ISSUES + 1))
            if issues:
                raise Refusal.of(issues)


def _issues(shape: Shape, value: Any, path: Path, names: set[str]) -> Iterator[Issue]:
    if isinstance(value, str):
        if "<" in value and _has_stray_markup(value, names):
            yield Issue(field_name(path), "holds part of the call's own markup. Send each argument on its own.")
        elif _CONTROL.search(value) and (_is_path(shape, path) or _WINDOWS_PATH.fullmatch(value)):
            yield Issue(field_name(path), "is a path with a control character. In JSON, write each backslash as \\\\.")
        return
    shape = next(iter(shape.branches_for(value)), shape)
    if isinstance(value, dict):
        for name, member in value.items():
            if isinstance(member, str | dict | list):
                yield from _issues(shape.member(name) or shape, member, (*path, name), names)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if isinstance(item, str | dict | list):
                yield from _issues(shape.item(index), item, (*path, index), names)


def _has_stray_markup(text: str, names: set[str]) -> bool:
    """Whether the text goes on into the call around it. A document that shows whole markup opens and closes it."""
    tags = list(_MARKUP.finditer(text))
    if not tags:
        return False
    first = tags[0]
    if first["closes"]:
        return _END_OR_TAG.match(text, first.end()) is not None
    left_open = takewhile(lambda tag: not tag["closes"], reversed(tags))  # The model began its call again.
    return first["closed"] in names or any(tag["parameter"] in names for tag in (first, *left_open))


def _has_path(shape: Shape) -> bool:
    return shape.get("format") in _PATH_FORMATS or any(_is_path_key(key.removesuffix("s")) for key in shape.properties)


def _is_path(shape: Shape, path: Path) -> bool:
    if any(each.get("format") in _PATH_FORMATS for each in (shape, *shape.branches)):
        return True
    key = next(step for step in reversed(path) if isinstance(step, str))
    return _is_path_key(key.removesuffix("s") if isinstance(path[-1], int) else key)


def _is_path_key(key: str) -> bool:
    words = key_words(key[-64:])
    return key.endswith(("路径", "文件名")) or words[-2:] == ("file", "name") or not _PATH_KEYS.isdisjoint(words[-1:])
