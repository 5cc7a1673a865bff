"""`SKILL.md`, the Agent Skills format."""

from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from surehand.core.handler import Handler
from surehand.core.skill import Skill, build
from surehand.errors import DefinitionError
from surehand.folders.activation import reader
from surehand.folders.front_matter import read_front_matter
from surehand.folders.problems import Problem
from surehand.schema.canonical import Schema, canonical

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
    if not (description := (found.fields.get("description") or "").strip()):
        cause = "The front matter needs a description."
        raise Problem(file, found.lines.get("description", 1), " ".join([cause, *(s.cause for s in found.slips)]))
    is_allowed = scripts if isinstance(scripts, bool) else name in scripts
    runner = f"{name}-script" if is_allowed and (folder / "scripts").is_dir() else None
    options = _options(found.fields)
    try:
        handler = Handler(reader(folder, found.body, runner), False, ("context",))
        skills = [build(name, description, *_parameters("read"), handler, options | {"effect": "read"}, origin=origin)]
        if runner:
            from surehand.folders.scripts import script_handler

            handler = Handler(script_handler(folder), True, ("context",))
            description = f"Run a script of the skill {name}, in its folder. Read that skill's instructions first."
            options |= {"use_when": None}
            skills.append(build(runner, description, *_parameters("run"), handler, options, origin=origin))
    except DefinitionError as error:
        raise Problem(*origin, str(error)) from None
    return skills


def is_instructions(skill: Skill) -> bool:
    """Whether this is the skill that reads a `SKILL.md`. Its `origin` names that file."""
    return skill.origin is not None and Path(skill.origin[0]).name.lower() == "skill.md" and skill.effect == "read"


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
