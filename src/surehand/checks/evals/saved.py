"""What baselines and recordings share: their files, and their summary of the skills that a target saw."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from surehand.arguments.fingerprint import digest
from surehand.core.skill import Skill
from surehand.folders.problems import FileProblem
from surehand.secrets.redaction import redact_data
from surehand.skillset import SkillSet

T = TypeVar("T")


def read_saved(file: Path, kind: type[T], option: str) -> T:
    """A JSON file that `surehand eval` wrote when it was given `option`."""
    try:
        return TypeAdapter(kind).validate_python(json.loads(file.read_bytes()))
    except OSError as error:
        raise FileProblem(file, 1, f"The file cannot be read: {error.strerror}. Make it with {option}.") from None
    except (ValueError, RecursionError) as error:
        raise FileProblem(file, getattr(error, "lineno", 1), f"This is not a file that {option} wrote.") from None


def as_json(data: Any) -> str:
    """With a line for each value, for a readable diff."""
    return json.dumps(data, ensure_ascii=False, indent=1) + "\n"


def write(file: Path, text: str) -> None:
    """Make the file's folder too."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8", "backslashreplace")
    except OSError as error:
        raise FileProblem(file, 1, f"The file cannot be written: {error.strerror}.") from None


Catalogue = dict[str, dict[str, Any]]


def catalogue_of(skills: SkillSet) -> Catalogue:
    """For each skill: its version, its schema, and a hash of all else that bears on choosing it."""
    return {
        skill.name: {"version": skill.version, "description": _wording(skill), "schema": redact_data(skill.schema)}
        for skill in skills
    }


def _wording(skill: Skill) -> str:
    names = "description use_when avoid_when examples tags priority deprecated hidden roles effect background"
    return digest([getattr(skill, name) for name in names.split()], [each.pattern for each in skill.patterns])[:16]


def differences(before: Catalogue, after: Catalogue) -> list[tuple[str, str]]:
    """Each skill that is `new` or `gone`, or whose `description` or `schema` has changed."""
    found = [(name, "gone") for name in before if name not in after]
    for name, entry in after.items():
        parts = [p for p in ("description", "schema") if entry[p] != before[name][p]] if name in before else ["new"]
        found += [(name, part) for part in parts]
    return found


def describe(name: str, part: str) -> str:
    """One difference, as a sentence."""
    return f"The skill {name} is {part}." if part in ("new", "gone") else f"The {part} of {name} changed."
