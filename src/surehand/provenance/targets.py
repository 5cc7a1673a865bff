"""The values in a call's arguments that say where it goes."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from surehand.core.policies import AllowList
from surehand.core.skill import Skill, property_names
from surehand.provenance.marks import as_text, is_url, links_in, texts_in


class Target(NamedTuple):
    """One value, and the parameter that it was found in."""

    parameter: str
    value: str
    is_link: bool = False


def targets_of(skill: Skill, values: Mapping[str, Any]) -> list[Target]:
    """Those that the skill declares, the links in a write's text, and a read's URLs.

    What the skill's author chose is left out: a default, and a value that has passed an allow-list.
    """
    if skill.targets == ():
        return []
    allowed = {name for guard in skill.guard if isinstance(guard, AllowList) for name in guard.fields}
    parameters = skill.schema.get("properties", {})
    declared_names = property_names(skill.schema) if skill.targets else set()
    found: list[Target] = []
    for name, value in values.items():
        schema = parameters.get(name)
        if name in allowed or (isinstance(schema, dict) and schema.get("default") == value):
            continue
        if name in (skill.targets or ()):
            found += [Target(name, text) for text in _scalars(value, declared_names)]
            continue
        for path in skill.targets or ():
            if path.startswith(f"{name}."):
                members = _members(value, path.removeprefix(f"{name}.").split("."))
                found += [Target(path, text) for text in _scalars(members, declared_names)]
        for text in texts_in(value):
            if skill.effect != "read":
                found += [Target(name, link, is_link=True) for link in links_in(text)]
            elif is_url(text) and ("\n" not in text.strip() or "url" in name.lower()):
                found.append(Target(name, text))
    return list(dict.fromkeys(found))


def _members(value: Any, path: list[str]) -> Any:
    """What lies at a path of names. A list on the way stands for each of its items."""
    if not path:
        return value
    if isinstance(value, list):
        return [_members(item, path) for item in value]
    return _members(value.get(path[0]), path[1:]) if isinstance(value, dict) else value


def _scalars(value: Any, declared_names: set[str]) -> Iterator[str]:
    """A key counts too, unless the schema names it: in `{address: amount}` it is the key that says where."""
    if isinstance(value, dict):
        yield from (name for name in value if name not in declared_names)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _scalars(item, declared_names)
    elif value is not None and value != "":
        yield as_text(value)
