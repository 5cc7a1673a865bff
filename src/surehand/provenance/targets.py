"""The values in a call's arguments that say where it goes."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from surehand.core.policies import AllowList
from surehand.core.skill import Skill, property_names
from surehand.provenance.marks import as_text, is_url, links_in, texts_in

_NAMED_AS_URL = re.compile(r"(?i:(?:^|[_-])(?:ur[li]s?|links?))$|[a-z](?:Ur[li]s?|UR[LI]s?|Links?)$|网址|链接")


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
    found: list[Target] = []
    for name, value in values.items():
        schema = parameters.get(name)
        is_default = isinstance(schema, dict) and schema.get("default") == value
        if name in allowed or is_default:
            continue
        found += _declared(skill, name, value)
        if name not in (skill.targets or ()):
            found += _undeclared(skill, name, value)
    return list(dict.fromkeys(found))


def _declared(skill: Skill, name: str, value: Any) -> Iterator[Target]:
    """What `targets` names in one argument: all of it, or fields inside it."""
    for path in skill.targets or ():
        if path == name or path.startswith(f"{name}."):
            members = _members(value, path.removeprefix(name).split(".")[1:])
            yield from (Target(path, text) for text in _scalars(members, property_names(skill.schema)))


def _undeclared(skill: Skill, name: str, value: Any) -> list[Target]:
    """The links in one argument of a write, or the URLs in one of a read."""
    if skill.effect != "read":
        links = chain.from_iterable(map(links_in, texts_in(value)))
        return [Target(name, link, is_link=True) for link in links]
    if skill.targets is None and _NAMED_AS_URL.search(name):  # The skill may add the scheme itself.
        texts = _scalars(value, property_names(skill.schema))
        return [Target(name, text) for text in texts if "." in text or is_url(text)]
    return [Target(name, text) for text in texts_in(value) if is_url(text)]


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
