"""The texts that speak for a skill."""

from collections.abc import Iterator
from typing import Any

from surehand.core.examples import plain
from surehand.core.skill import Skill
from surehand.schema.canonical import Schema, map_subschemas


def requests_of(skill: Skill) -> list[str]:
    """What it says of the requests that it serves."""
    return [*map(plain, skill.examples), *skill.use_when]


def parameter_words(skill: Skill) -> tuple[str, str]:
    """The names and choices of its parameters, and their descriptions."""
    names: list[str] = []
    descriptions: list[str] = []
    for part in _parts(skill.schema):
        aliases = [word for words in part.get("x-aliases", {}).values() for word in words]
        names += [
            *part.get("properties", ()),
            *(each for each in part.get("enum", ()) if isinstance(each, str)),
            *aliases,
        ]
        descriptions.append(str(part.get("description", "")))
    return " ".join(names), " ".join(descriptions[1:])


def _parts(schema: Schema) -> Iterator[Schema]:
    parts: list[Any] = [schema]
    for part in parts:
        yield part
        map_subschemas(part, parts.append)
