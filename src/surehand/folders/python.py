"""Find the skills in Python files, modules and packages."""

import importlib
import inspect
import os
import pkgutil
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from surehand.core.errors import DefinitionError
from surehand.core.skill import Skill
from surehand.defining.classes import OPTIONS, is_class_form
from surehand.folders.imports import Package


class MissingSource(DefinitionError):
    """There is nothing of that name to load."""


def modules_of(source: str | os.PathLike[str] | ModuleType) -> list[ModuleType]:
    """Import a file, a folder's files, or a module and those of its package."""
    if isinstance(source, ModuleType):
        return _with_members(source)
    path = Path(source).expanduser()
    if path.is_file():
        if path.suffix != ".py" or "." in path.stem:
            raise DefinitionError(f"{path} cannot be imported. A file of skills has a name such as skills.py.")
        return [_imported(str(path), partial(Package(path.parent).load, path.stem))]
    if path.is_dir():
        package = Package(path)
        files = [file for file in sorted(path.glob("*.py")) if _is_public(file.stem)]
        return [_imported(str(path), package.start), *(_imported(str(f), partial(package.load, f.stem)) for f in files)]
    name = os.fspath(source)
    if name.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        raise MissingSource(f"There is no file or folder {name}.")
    return _with_members(_imported(name, partial(importlib.import_module, name)))


def _is_public(name: str) -> bool:
    return not name.startswith(("_", "test_")) and "." not in name and name not in ("conftest", "setup", "tests")


def _with_members(module: ModuleType) -> list[ModuleType]:
    members = pkgutil.iter_modules(getattr(module, "__path__", []))
    names = [f"{module.__name__}.{member.name}" for member in members if _is_public(member.name)]
    return [module, *(_imported(name, partial(importlib.import_module, name)) for name in names)]


def _imported(label: str, load: Callable[[], ModuleType]) -> ModuleType:
    try:
        return load()
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{label}.".startswith(f"{error.name}."):
            raise MissingSource(f"There is no file, folder or module {label}.") from None
        raise DefinitionError(f"{_place(error) or label}: {_cause(error)}") from error


def _place(error: BaseException) -> str | None:
    """The line of the author's module that was running."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    own = [frame for frame in frames if "site-packages" not in frame.filename] or frames[:1]
    return f"{own[-1].filename}:{own[-1].lineno}" if own else None


def _cause(error: BaseException) -> str:
    if isinstance(error, DefinitionError):
        return str(error)
    return f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}"


def skills_in(modules: list[ModuleType]) -> list[Any]:
    """The modules' skills, each once. An instance stands for its class, and a class for its bases."""
    found = list({id(thing): thing for module in modules for thing in _candidates(module)}.values())
    classes = [thing if isinstance(thing, type) else type(thing) for thing in found]
    replaced = {type(thing) for thing in found} | {
        base for cls in classes for base in cls.__mro__[1:] if _is_base(base, cls)
    }
    return [thing for thing in found if not (isinstance(thing, type) and thing in replaced)]


def origins(skill: Skill) -> tuple[int, ...]:
    """The ids of all that a module could hold of this skill."""
    instance = getattr(skill.handler.function, "__self__", None) if skill.handler.unwrap else None
    return id(skill.handler), id(instance), id(type(instance))


def is_among(thing: Any, seen: set[int]) -> bool:
    """Whether a module's member is a skill whose `origins` have been seen."""
    return id(thing.handler if isinstance(thing, Skill) else thing) in seen


def _is_base(base: type, cls: type) -> bool:
    """Whether `base` is only there to be inherited from, and is no skill beside `cls`."""
    name = getattr(base, OPTIONS, {}).get("name") or getattr(base, "name", None)
    return not isinstance(name, str) or not name or name == getattr(cls, "name", None)


def _candidates(module: ModuleType) -> Iterator[Any]:
    for name, thing in list(vars(module).items()):
        if name.startswith("_"):
            continue
        cls = thing if isinstance(thing, type) else type(thing)
        if isinstance(thing, Skill) or (_is_skill_class(cls) and not inspect.isabstract(cls)):
            yield thing


def _is_skill_class(cls: type) -> bool:
    # A database connection has `execute` too, so the class must also be marked, or describe its parameters.
    marks = (OPTIONS, "parameters_schema", "input_model")
    return is_class_form(cls) and any(hasattr(cls, mark) for mark in marks)
