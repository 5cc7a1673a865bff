"""`@skill`."""

from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, Protocol, TypeVar, Unpack, overload

from surehand.core.options import Options
from surehand.core.skill import Skill
from surehand.defining.classes import OPTIONS, check_class, from_class, from_instance, is_class_form
from surehand.defining.foreign import from_tool, is_toolset
from surehand.errors import DefinitionError

P = ParamSpec("P")
R = TypeVar("R")
C = TypeVar("C", bound=type)


class SkillOptions(Options, total=False):
    """What `@skill` takes."""

    name: str
    description: str
    input_model: type


class Executable(Protocol):
    """An instance of a class skill."""

    @property
    def execute(self) -> Callable[..., Any]: ...


class _Decorator(Protocol):
    @overload
    def __call__(self, target: C, /) -> C: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(self, target: Callable[P, R], /) -> Skill[P, R]: ...

    @overload
    def __call__(self, target: Executable, /) -> Skill: ...


@overload
def skill(target: C, /, **options: Unpack[SkillOptions]) -> C: ...  # type: ignore[overload-overlap]


@overload
def skill(target: Callable[P, R], /, **options: Unpack[SkillOptions]) -> Skill[P, R]: ...


@overload
def skill(target: Executable, /, **options: Unpack[SkillOptions]) -> Skill: ...


@overload
def skill(**options: Unpack[SkillOptions]) -> _Decorator: ...


def skill(target: Any = None, /, **options: Any) -> Any:
    """Make a skill of a function, a method, a class, an instance, or a tool of another framework.

    A function or an instance becomes a `Skill`. A class stays a class: put it, or an instance of it, in a `SkillSet`.
    """
    if target is None:
        return lambda target: skill(target, **options)
    if isinstance(target, type):
        check_class(target, options)
        setattr(target, OPTIONS, getattr(target, OPTIONS, {}) | options)
        return target
    if isinstance(target, Skill):
        raise DefinitionError(f"Skill {target.name!r}: It is a skill already. Give all of its options in one @skill.")
    if isinstance(target, staticmethod | classmethod):
        target = target.__func__
    return as_skill(target, options)


def as_skill(thing: Any, options: Mapping[str, Any] | None = None) -> Skill:
    """Whatever can be read as a skill, as a `Skill`."""
    if isinstance(thing, Skill):
        return thing
    if made := from_tool(thing, options or {}):
        return made
    if is_toolset(thing):
        raise DefinitionError(f"A {type(thing).__name__} holds several tools. Give it to SkillSet([...]) or to merge.")
    if is_class_form(thing):
        return (from_class if isinstance(thing, type) else from_instance)(thing, options or {})
    if isinstance(thing, type) or not callable(thing):
        hint = ' To name a skill, write @skill(name="...").' if isinstance(thing, str) else ""
        raise DefinitionError(f"{thing!r} is neither a function nor an object with execute(parameters).{hint}")
    from surehand.defining.functions import from_function  # It needs Pydantic, which a JSON Schema skill does not.

    return from_function(thing, options or {})
