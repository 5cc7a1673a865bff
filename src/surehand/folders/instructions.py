"""`SKILL.md`, the Agent Skills format, read as leniently as its authors write it."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from surehand.core.handler import Handler
from surehand.core.skill import Skill, build
from surehand.errors import DefinitionError
from surehand.folders.contents import reader
from surehand.folders.documents import Document, read_text
from surehand.folders.problems import FileProblem
from surehand.schema.canonical import Schema, canonical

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
    slips: list[FileProblem]


def read_front_matter(file: str | os.PathLike[str]) -> SkillFile:
    """Raises `FileProblem` only for a file that cannot be read or has no front matter."""
    text = read_text(file)
    opening = _OPENING.match(text)
    if not opening:
        raise FileProblem(file, 1, "It must begin with a name and a description, between two lines of ---.")
    first_line = text.count("\n", 0, opening.end()) + 1
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise FileProblem(file, first_line - 1, "The front matter has no closing line of ---.")
    head, body = text[opening.end() : closing.start()], text[closing.end() :].strip("\n")
    if len(head) > LONGEST:
        raise FileProblem(file, first_line, f"The front matter is longer than {LONGEST:,} characters.")
    try:
        return SkillFile(*_as_yaml(file, head, first_line), body, [])
    except FileProblem as slip:
        return SkillFile(*_key_by_key(file, head, first_line), body, [slip])


def _as_yaml(file: str | os.PathLike[str], text: str, first_line: int) -> tuple[dict[str, Any], dict[str, int]]:
    document = Document(file, text, first_line)
    fields = document.data
    if not isinstance(fields, dict):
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
        with suppress(FileProblem):
            # More than one key means that a line of the text holds a colon.
            read = _as_yaml(file, f"{key}: {typed}", line)[0]
            if len(read) == 1:
                fields |= read
    return fields, lines


def _as_typed(value: str) -> str:
    lines = re.sub(r"\n#.*", "", value).split("\n")
    words = " ".join(lines[1:] if re.fullmatch(r"[>|][-+]?", lines[0].strip()) else lines).split()
    text = " ".join(words)
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


# Every such skill sends these to the model, so they are short.
_FIELDS: dict[str, Schema] = {
    "read": {
        "file": {"type": "string", "description": "A file of the skill. Leave out to get its instructions first."},
        "offset": {"type": "integer", "minimum": 0, "description": "From `next`, to read on."},
    },
    "run": {
        "script": {"type": "string", "description": "Its path, such as scripts/check.py."},
        "arguments": {"type": "array", "items": {"type": "string"}, "description": "One for each word; no shell."},
        "input": {"type": "string", "description": "Its standard input."},
    },
}


def read_instructions(file: str, scripts: bool | Collection[str]) -> list[Skill]:
    """The skill that reads the folder and, where `scripts` allows, the one that runs its scripts."""
    found, folder = read_front_matter(file), Path(file).parent
    name = (found.fields.get("name") or "").strip() or folder.resolve().name
    origin = (file, found.lines.get("name", 1))
    description = (found.fields.get("description") or "").strip()
    if not description:
        cause = "The front matter needs a description."
        raise FileProblem(file, found.lines.get("description", 1), " ".join([cause, *(s.cause for s in found.slips)]))
    is_allowed = scripts if isinstance(scripts, bool) else name in scripts
    runner = f"{name}-script" if is_allowed and (folder / "scripts").is_dir() else None
    options = _options(found.fields)
    try:
        handler = Handler(reader(folder, found.body, runner), False, ("context",))
        skills = [build(name, description, *_parameters("read"), handler, options | {"effect": "read"}, origin=origin)]
        if runner:
            from surehand.folders.programs import script_handler

            handler = Handler(script_handler(folder), True, ("context",))
            description = f"Run a script of the skill {name}, in its folder. Read that skill's instructions first."
            options |= {"use_when": None}
            skills.append(build(runner, description, *_parameters("run"), handler, options, origin=origin))
    except DefinitionError as error:
        raise FileProblem(*origin, str(error)) from None
    return skills


def is_instructions(skill: Skill) -> bool:
    """Whether this is the skill that reads a `SKILL.md`. Its `origin` names that file."""
    return is_from_skill_md(skill) and skill.effect == "read"


def is_from_skill_md(skill: Skill) -> bool:
    """Whether this skill reads a `SKILL.md`, or runs its scripts."""
    return skill.origin is not None and os.path.basename(skill.origin[0]).lower() == "skill.md"


def _options(fields: dict[str, Any]) -> dict[str, Any]:
    metadata, when = fields.get("metadata"), fields.get("when_to_use")
    versions = [fields.get("version"), metadata.get("version") if isinstance(metadata, dict) else None]
    return {
        "version": next(iter(_texts(versions)), None),
        "use_when": _texts(when if isinstance(when, list) else [when]),
        "hidden": str(fields.get("disable-model-invocation")).lower() in ("true", "1"),
    }


def _texts(values: list[Any]) -> list[str]:
    return [value.strip() for value in values if isinstance(value, str) and value.strip()]


@cache
def _parameters(kind: str) -> tuple[Schema, Schema]:
    required = {"required": ["script"]} if kind == "run" else {}
    declared = {"type": "object", "properties": _FIELDS[kind], **required, "additionalProperties": False}
    return declared, canonical(declared)
