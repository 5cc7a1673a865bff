"""`requires`: the skills that a skill calls, and the versions of them that it needs."""

import re
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from surehand.core.skill import Skill
from surehand.text import did_you_mean

_REQUIREMENT = re.compile(r"(.*?)\s*((?:[<>=!~^]).*)?", re.DOTALL)


def unmet(skills: Iterable[Skill], trusted: Collection[str], broken: Collection[str]) -> dict[str, str]:
    """Why each skill that cannot work cannot, by name. A skill that needs such a skill is one too.

    The `trusted` ones come from sets of their own, where the names may be others.
    """
    by_name = {skill.name: skill for skill in skills}
    needs = {
        name: dict(map(_split, skill.requires))
        for name, skill in by_name.items()
        if skill.requires and name not in trusted
    }
    causes = dict.fromkeys(broken, "")
    while True:
        try:
            graph = {name: needed for name, needed in needs.items() if name not in causes}
            order = list(TopologicalSorter(graph).static_order())
            break
        except CycleError as error:
            cycle = error.args[1][::-1]
            causes |= dict.fromkeys(cycle, f"Skills require one another in a cycle: {' -> '.join(cycle)}.")
    for name in order:
        for needed, versions in needs.get(name, {}).items():
            if name not in causes and (cause := _why_not(needed, versions, by_name, causes)):
                causes[name] = f"It requires {needed}{versions}, {cause}"
    return causes


def needed_by(skill: Skill) -> list[str]:
    """The names that a skill requires."""
    return [_split(requirement)[0] for requirement in skill.requires]


def _split(requirement: str) -> tuple[str, str]:
    found = _REQUIREMENT.fullmatch(requirement.strip())
    assert found is not None
    return found[1], found[2] or ""


def _why_not(name: str, versions: str, skills: Mapping[str, Skill], causes: Mapping[str, str]) -> str | None:
    if name not in skills:
        return f"but there is no such skill.{did_you_mean(name, skills)}"
    if name in causes:
        return "which could not be loaded."
    if not versions:
        return None
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        wanted = SpecifierSet(versions)
    except InvalidSpecifier:
        return "but that is not a range. Write one as pip does, such as >=1.2,<2."
    version = skills[name].version
    if version is None:
        return "which has no version."
    return None if wanted.contains(version, prereleases=True) else f"but its version is {version}."
