"""Find the type that a fake stands for."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

from surehand.errors import DefinitionError
from surehand.inject.factories import is_factory, needs_of
from surehand.inject.per_call import Dependency
from surehand.inject.resources import Resources
from surehand.skillset import SkillSet
from surehand.text import listing


def injected_as(skills: SkillSet, wanted: Any) -> list[Any]:
    """The types in use that `wanted`, a type or its name, means.

    A source's files are imported under names of their own, so the class that a test imports is a twin of the one that
    the skills ask for. A fake for no type in use is an error, since the real thing would run in its place.
    """
    kinds = _injected(skills)
    if isinstance(wanted, str):
        found = [kind for kind in kinds if _name(kind) == wanted]
    else:
        found = [kind for kind in kinds if kind == wanted or _place(kind) == _place(wanted) is not None]
    if not found:
        known = f"They inject {listing(sorted(set(map(_name, kinds))))}." if kinds else "They inject nothing."
        raise LookupError(f"No skill injects {wanted!r}. {known}")
    return found


def _injected(skills: SkillSet) -> set[Any]:
    kinds: set[Any] = set()
    for skill in skills:
        with suppress(DefinitionError):  # Its own tests will say that it is broken.
            kinds.update(skill.loaded().handler.injected.values())
    for resources in skills._resources():
        for kind, thing in resources.provide.items():
            kinds.update([kind, *(needs_of(kind, thing).values() if is_factory(thing) else ())])
            kinds.update(_needed_per_call(resources, kind))
    return kinds


def _needed_per_call(resources: Resources, kind: Any) -> Iterator[Any]:
    """The types, and the functions named by `Depends`, that go into a resource that each call makes."""
    recipe = resources.per_call(kind)
    for need in recipe.needs.values() if recipe else ():
        listed = resources.listed_for(need) if isinstance(need, Dependency) else need
        yield listed.factory if isinstance(listed, Dependency) else listed
        yield from _needed_per_call(resources, listed)


def _name(kind: Any) -> str:
    return getattr(kind, "__name__", None) or repr(kind)


def _place(kind: Any) -> tuple[Path, str] | None:
    file = (
        getattr(sys.modules.get(kind.__module__), "__file__", None) if isinstance(kind, type | FunctionType) else None
    )
    return (Path(file).resolve(), kind.__qualname__) if file else None
