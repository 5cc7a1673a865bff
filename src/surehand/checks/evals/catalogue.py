"""What a target knows of the skills, in a form that can be saved and compared."""

from typing import Any

from surehand.arguments.fingerprint import digest
from surehand.core.skill import Skill
from surehand.secrets.redaction import redact_data
from surehand.skillset import SkillSet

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
