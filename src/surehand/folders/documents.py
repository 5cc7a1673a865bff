"""YAML and JSON files, read as JSON values that remember their lines.

Scalars follow YAML 1.2, so `NO`, `on`, `010`, `12:30` and `2027-01-01` are text. The document is built from the
parser's events, which lets the limits stop it early.
"""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import yaml

from surehand.errors import DefinitionError
from surehand.folders.problems import FileProblem
from surehand.text import show

LARGEST_FILE = 2**20
DEEPEST = 64
MOST_VALUES = 200_000  # With aliases written out; a long text counts as several.

_Loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_WORDS = {
    spelt: value
    for words, value in ((("", "~", "null"), None), (("true",), True), (("false",), False))
    for word in words
    for spelt in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]{0,99})(\.[0-9]*)?|(\.[0-9]+))([eE][-+]?[0-9]{1,2})?")
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_FENCE = "Remove the lines of ``` around it."
_NO_BREAK = "A no-break or wide space stands where a plain one must. Type the spaces again."
_OWN_TAG = "tag:yaml.org,2002:"


def read_text(file: str | os.PathLike[str]) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with plain line ends."""
    try:
        if not os.path.isfile(file):  # A pipe would never end.
            raise FileProblem(file, 1, "There is no such file.")
        with open(file, "rb", buffering=0) as stream:
            if os.fstat(stream.fileno()).st_size > LARGEST_FILE:
                raise FileProblem(file, 1, f"The file is larger than {LARGEST_FILE // 2**20} MiB.")
            data = stream.read()
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise FileProblem(
            file, data.count(b"\n", 0, error.start) + 1, "The file is not Unicode. Save it as UTF-8."
        ) from None
    except OSError as error:
        raise FileProblem(file, 1, f"The file cannot be read: {error.strerror}.") from None


class Document:
    """One file's data. Raises `FileProblem`.

    Args:
        text: The YAML, if it is only a part of the file.
        first_line: The line of the file on which `text` begins.
    """

    def __init__(self, file: str | os.PathLike[str], text: str | None = None, first_line: int = 1) -> None:
        self.file = os.fspath(file)
        self._first_line = first_line
        self._lines: dict[tuple[int, str | int], int] = {}
        self._spelt: dict[tuple[int, str | int], str] = {}
        self._run_on: set[int] = set()  # Lists in [ ] whose one item is unquoted and holds a full-width comma.
        self._kept: list[Any] = []  # So that no id in those tables is used again.
        text = read_text(file) if text is None else text
        self.data: Any = self._parse(self._json_as_yaml(text) if self.file.endswith(".json") else text)

    def line(self, *place: str | int) -> int:
        """The line of a member, or of the nearest one above it that exists."""
        line, holder = 0, self.data
        for step in place:
            if (id(holder), step) not in self._lines:
                break
            line, holder = self._lines[id(holder), step], holder[step]
        return line + self._first_line

    def problem(self, cause: str, *place: str | int) -> FileProblem:
        """A problem at a member."""
        return FileProblem(self.file, self.line(*place), cause)

    def problem_in(self, holder: Any, key: str, cause: str) -> FileProblem:
        """A problem at a member of one of the data's mappings."""
        return FileProblem(self.file, self._lines.get((id(holder), key), 0) + self._first_line, cause)

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Blame a member for any mistake that is found inside the block."""
        try:
            yield
        except FileProblem:
            raise
        except DefinitionError as error:
            raise self.problem(str(error), *place) from error.__cause__

    def as_text(self, holder: Any, *keys: str | int) -> None:
        """Where only text can be meant, read `1.10` or `true` as it was typed. In a list, that holds of each item."""
        for key in keys:
            spelt = self._spelt.get((id(holder), key))
            if spelt is not None:
                holder[key] = spelt
            elif (id(holder), key) in self._lines and isinstance(items := holder[key], list):
                self.as_text(items, *range(len(items)))

    def as_switch(self, holder: Any, *keys: str) -> None:
        """Where true or false can be meant, read `yes`, `no`, `on` and `off` so."""
        for key in keys:
            if isinstance(holder, dict) and isinstance(word := holder.get(key), str):
                holder[key] = _SWITCHES.get(word.lower(), word)

    def refuse_wide_commas(self, holder: Any, *keys: str) -> None:
        """Where a list holds names or choices and not prose, `[甲，乙]` is meant as two, and YAML reads it as one."""
        for key in keys:
            if isinstance(holder, dict) and id(holder.get(key)) in self._run_on:
                cause = f"{key} has the one item {show(holder[key][0])}, since a full-width comma does not part items."
                raise self.problem_in(holder, key, f"{cause} Write , between them, or quote it if it is one.")

    def _json_as_yaml(self, text: str) -> str:
        """JSON is YAML but for tabs and escaped surrogate pairs. Its own parser gives the better messages."""
        try:
            with suppress(RecursionError):
                json.loads(text, parse_int=str)
        except json.JSONDecodeError as error:
            raise FileProblem(self.file, error.lineno, explain_json(error)) from None
        pairs = re.compile(r"\\\\|(?:\\ud[89ab]..\\ud[c-f]..)", re.IGNORECASE)
        return pairs.sub(lambda m: m[0] if len(m[0]) == 2 else json.loads(f'"{m[0]}"'), text.replace("\t", " "))

    def _parse(self, text: str) -> Any:
        loader = _Loader(text)
        self._next = loader.get_event
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._count = self._reach = 0
        try:
            self._next()
            if isinstance(self._next(), yaml.StreamEndEvent):
                return None
            data = self._value(self._next(), 0)
            while not isinstance(event := self._next(), yaml.StreamEndEvent):
                if isinstance(event, yaml.NodeEvent) and getattr(event, "value", True):
                    raise self._refuse(event, "The file holds a second YAML document.")
            return data
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            raise FileProblem(
                self.file, (mark.line if mark else 0) + self._first_line, explain_yaml(error, text)
            ) from None
        except yaml.YAMLError as error:
            raise FileProblem(self.file, self._first_line, f"This is not YAML: {str(error).splitlines()[0]}.") from None
        finally:
            del self._next, self._anchors

    def _refuse(self, event: Any, cause: str) -> FileProblem:
        return FileProblem(self.file, event.start_mark.line + self._first_line, cause)

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.ScalarEvent and not event.anchor and not event.tag and self._count < MOST_VALUES:  # Most are.
            self._count += 1 + len(event.value) // 32
            if depth > self._reach:
                self._reach = depth
            return event.value if event.style else plain_scalar(event.value)
        count, reach = self._count, self._reach
        self._reach = depth
        value: Any
        if kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise self._refuse(event, f"*{event.anchor} names no anchor above it. If it is text, quote it.")
            value, size, height = self._anchors[event.anchor]
            self._count, self._reach = count + size, depth + height
        elif event.tag and event.tag.removeprefix(_OWN_TAG) not in ("str", "map", "seq", "!"):
            raise self._refuse(event, f"The tag {show(event.tag)} is not supported. If it is text, quote it.")
        elif kind is yaml.ScalarEvent:
            value = event.value if event.style or event.tag else plain_scalar(event.value)
            self._count += 1 + len(event.value) // 32
        elif depth < DEEPEST:
            self._count += 1
            value = self._mapping(depth + 1) if kind is yaml.MappingStartEvent else self._sequence(event, depth + 1)
        else:
            self._reach += 1
        if self._reach > DEEPEST:
            raise self._refuse(event, f"The file nests more than {DEEPEST} levels deep.")
        if self._count > MOST_VALUES:
            raise self._refuse(event, f"With its aliases written out, the file holds over {MOST_VALUES:,} values.")
        if event.anchor and kind is not yaml.AliasEvent:
            self._anchors[event.anchor] = (value, self._count - count, self._reach - depth)
        self._reach = max(reach, self._reach)
        return value

    def _note(self, holder: Any, key: str | int, start: Any, event: Any, value: Any) -> None:
        self._lines[id(holder), key] = start.start_mark.line
        if type(value) in (int, float, bool):
            self._spelt[id(holder), key] = getattr(event, "value", None) or json.dumps(value)

    def _sequence(self, start: Any, depth: int) -> list[Any]:
        items: list[Any] = []
        self._kept.append(items)
        first = None
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            first = first or event
            items.append(self._value(event, depth))
            self._note(items, len(items) - 1, event, event, items[-1])
        is_bare = start.flow_style and len(items) == 1 and isinstance(first, yaml.ScalarEvent) and not first.style
        if is_bare and "，" in str(items[0]):
            self._run_on.add(id(items))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        self._kept.append(members)
        while type(key := self._next()) is not yaml.MappingEndEvent:
            if not isinstance(key, yaml.ScalarEvent):
                raise self._refuse(key, _BRACES)
            if not key.style and key.value.startswith(("\xa0", "\u3000")):
                raise self._refuse(key, _NO_BREAK)
            if key.value in members:
                raise self._refuse(key, f"The key {show(key.value)} stands twice.")
            value = self._value(event := self._next(), depth)
            if key.value == "<<" and not key.style:
                for other in value if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise self._refuse(key, "Only mappings can be merged with <<.")
                    merged = dict.fromkeys(other, other) | merged
            else:
                members[key.value] = value
                self._note(members, key.value, key, event, value)
        for name, other in merged.items():
            if name not in members:
                members[name] = other[name]
                self._lines[id(members), name] = self._lines[id(other), name]
                if (id(other), name) in self._spelt:
                    self._spelt[id(members), name] = self._spelt[id(other), name]
        return members


_BRACES = "A value that begins with { or [ must be quoted if it is text."


def plain_scalar(text: str) -> Any:
    """The value of an unquoted YAML 1.2 scalar."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789-+." or not (found := _NUMBER.fullmatch(text)):
        return text
    number = float(text) if any(found.groups()) else int(text)
    return number if math.isfinite(number) else text


def explain_json(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    hints = (
        (after.startswith("```"), _FENCE),
        (after.startswith(("//", "/*", "#")), "JSON has no comments."),
        (re.match(r"[\]}]", after) and before.endswith(","), "Remove the comma after the last item."),
        (after.startswith(("'", "“", "，", "：")), 'Write quotes, commas and colons as " , and :.'),
        (after.startswith("\xa0"), _NO_BREAK),
    )
    return " ".join([f"This is not JSON: {error.msg}.", *[hint for applies, hint in hints if applies][:1]])


def explain_yaml(error: yaml.MarkedYAMLError, text: str) -> str:
    """The parser's words, and the slip that usually lies behind them."""
    lines = dict(enumerate(text.split("\n")))
    line, before = (lines.get(mark.line, "") if mark else "" for mark in (error.problem_mark, error.context_mark))
    # A line that lacks its colon is read as text, and the parser stops only at the next that has one.
    last = error.problem_mark.line if error.problem_mark else 0
    above = "\n".join([before, *(lines.get(at, "") for at in range(last - 3, last + 1))])
    hints = (
        (re.match(r" *\t", line), "Indent with spaces, not tabs."),
        (line.startswith("```"), _FENCE),
        (re.search(r"^[ -]*[\w-]+：", above, re.MULTILINE), "A key ends with : and a space, not with ：."),
        (re.search(r"^[ -]*(?:[\w-]+:)?[\xa0\u3000]", above, re.MULTILINE), _NO_BREAK),
        (re.search(r"(?:^ *-|:) +[\[{].*[\]}] *[^\s,\]}#]", line), _BRACES),
        (re.search(r": .*:( |$)", line), "Quote a value that holds a colon."),
        (any(re.match(r"[ -]*[\w-]+:\S", each) for each in (line, before)), "Put a space after the key's colon."),
    )
    return " ".join([f"This is not YAML: {error.problem}.", *[hint for applies, hint in hints if applies][:1]])
