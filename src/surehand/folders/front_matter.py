"""The two parts of a `SKILL.md`, read as leniently as their authors write them."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from surehand.folders.documents import Document, read_text
from surehand.folders.problems import Problem

LONGEST = 2**16

# Generators and licence tools put HTML comments above the front matter.
_OPENING = re.compile(r"(?>\s+|<!--.*?-->)*+---+[^\S\n]*\n", re.DOTALL)
_CLOSING = re.compile(r"^---+[^\S\n]*$", re.MULTILINE)
_KEY = re.compile(r"^([A-Za-z][\w-]*)[^\S\n]*[:：](?!//)", re.MULTILINE)
_TEXTS = ("name", "description", "version", "when_to_use")


@dataclass(frozen=True, slots=True)
class SkillFile:
    """What a `SKILL.md` holds.

    Attributes:
        fields: The front matter, unknown keys included.
        lines: The line of each field.
        body: The Markdown below it.
        slips: What a strict YAML reader would have refused.
    """

    fields: dict[str, Any]
    lines: dict[str, int]
    body: str
    slips: list[Problem]


def read_front_matter(file: str | os.PathLike[str]) -> SkillFile:
    """Raises `Problem` only for a file that cannot be read or has no front matter."""
    text = read_text(file)
    if not (opening := _OPENING.match(text)):
        raise Problem(file, 1, "It must begin with a name and a description, between two lines of ---.")
    first_line = text.count("\n", 0, opening.end()) + 1
    if not (closing := _CLOSING.search(text, opening.end())):
        raise Problem(file, first_line - 1, "The front matter has no closing line of ---.")
    head, body = text[opening.end() : closing.start()], text[closing.end() :].strip("\n")
    if len(head) > LONGEST:
        raise Problem(file, first_line, f"The front matter is longer than {LONGEST:,} characters.")
    try:
        return SkillFile(*_as_yaml(file, head, first_line), body, [])
    except Problem as slip:
        return SkillFile(*_key_by_key(file, head, first_line), body, [slip])


def _as_yaml(file: str | os.PathLike[str], text: str, first_line: int) -> tuple[dict[str, Any], dict[str, int]]:
    document = Document(file, text, first_line)
    if not isinstance(fields := document.data, dict):
        raise document.problem("The front matter must be lines of key: value.")
    document.as_text(fields, *_TEXTS)
    document.as_text(fields.get("metadata"), "version")
    document.as_switch(fields, "disable-model-invocation")
    for key, value in fields.items():
        if key.lower() in _TEXTS and key not in _TEXTS:
            raise document.problem(f"Write {key} in lower case.", key)
        if key in _TEXTS and (isinstance(value, dict) or (isinstance(value, list) and key != "when_to_use")):
            raise document.problem(f"The {key} must be text. Quote it.", key)
    return fields, {key: document.line(key) for key in fields}


def _key_by_key(file: str | os.PathLike[str], text: str, line: int) -> tuple[dict[str, Any], dict[str, int]]:
    """A value that is not YAML is taken as it was typed, and spoils no other. Of two equal keys the last counts."""
    fields, lines, counted = dict[str, Any](), {}, 0
    for found, following in pairwise([*_KEY.finditer(text), None]):
        assert found is not None
        key, typed = found[1].lower(), text[found.end() : following.start() if following else None]
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        fields[key], lines[key] = _as_typed(typed), line
        with suppress(Problem):
            # More than one key means that a line of the text holds a colon.
            if len(read := _as_yaml(file, f"{key}: {typed}", line)[0]) == 1:
                fields |= read
    return fields, lines


def _as_typed(value: str) -> str:
    lines = re.sub(r"\n#.*", "", value).split("\n")
    words = " ".join(lines[1:] if re.fullmatch(r"[>|][-+]?", lines[0].strip()) else lines).split()
    text = " ".join(words)
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
