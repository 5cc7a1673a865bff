"""Find the skills in Python files, modules and packages."""

import importlib
import inspect
import traceback
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from surehand.core.skill import Skill
from surehand.defining.classes import OPTIONS, is_class_form
from surehand.errors import DefinitionError
from surehand.folders.imports import Package
from surehand.folders.problems import Problem


class MissingSource(DefinitionError):
    """There is nothing of that name to load."""


def import_named(name: str) -> ModuleType:
    """Import an installed module or package."""
    if name.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        raise MissingSource(f"There is no file or folder {name}.")
    try:
        return imported(name, partial(importlib.import_module, name))
    except DefinitionError as error:
        if isinstance(cause := error.__cause__, ModuleNotFoundError) and f"{name}.".startswith(f"{cause.name}."):
            raise MissingSource(f"There is no file, folder or module {name}.") from None
        raise


def modules_of(source: Path | ModuleType, without: Collection[str]) -> list[ModuleType]:
    """Import a file, a folder's files, or the members of a package, but not those at the paths `without`."""
    if isinstance(source, ModuleType):
        members = [(folder, each) for folder in getattr(source, "__path__", []) for each in iter_modules([folder])]
        paths = {each.name: str(Path(folder, each.name + ("" if each.ispkg else ".py"))) for folder, each in members}
        names = [name for name, path in paths.items() if _is_public(name) and path not in without]
        return [source, *(import_named(f"{source.__name__}.{name}") for name in names)]
    if source.is_file():
        if source.suffix != ".py" or "." in source.stem:
            raise DefinitionError(f"{source} cannot be imported. A file of skills has a name such as skills.py.")
        return [imported(str(source), partial(Package(source.parent).load, source.stem))]
    package = Package(source)
    files = [f for f in sorted(source.glob("*.py")) if _is_public(f.stem) and str(f) not in without]
    return [imported(str(source), package.start), *(imported(str(f), partial(package.load, f.stem)) for f in files)]


def _is_public(name: str) -> bool:
    return not name.startswith(("_", "test_")) and "." not in name and name not in ("conftest", "setup", "tests")


def imported(label: str, load: Callable[[], ModuleType]) -> ModuleType:
    """Run an import. Its failure is raised as a `Problem` at the line of the author's module that was running."""
    try:
        return load()
    except (Exception, SystemExit) as error:
        if isinstance(error, SyntaxError):
            raise Problem(error.filename or label, error.lineno or 1, _cause(error)) from error
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        if own := [frame for frame in frames if "site-packages" not in frame.filename] or frames[:1]:
            raise Problem(own[-1].filename, own[-1].lineno or 1, _cause(error)) from error
        raise DefinitionError(f"{label}: {_cause(error)}") from error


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
