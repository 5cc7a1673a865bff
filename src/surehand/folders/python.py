"""A source's Python: importing a folder as a package of its own, and finding skills and handlers in it."""

import builtins
import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial, reduce
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from itertools import count
from pathlib import Path
from pkgutil import iter_modules
from types import CodeType, ModuleType
from typing import Any

from surehand.core.skill import Skill
from surehand.defining.classes import OPTIONS, is_class_form
from surehand.errors import DefinitionError
from surehand.folders.problems import FileProblem
from surehand.text import did_you_mean

_PREFIX = "_surehand_source_"
_numbers = count(1)


class Package:
    """One import of a folder. Another `Package` of the same folder reads its files afresh.

    Two folders can so each have a `main.py` and a `helpers.py`. A plain `import helpers` finds the neighbour, as it
    would in a script, yet nothing is added to `sys.path`.

    Attributes:
        stand_ins: By path, the texts to run in place of what is on the disk.
        texts: By path, the text of each file that it has read.
        failed: The files whose import failed, each before the one that imported it.
    """

    def __init__(self, folder: str | Path, stand_ins: Mapping[str, bytes] | None = None) -> None:
        self.name = f"{_PREFIX}{next(_numbers)}"
        self.stand_ins = stand_ins or {}
        self.texts: dict[str, bytes] = {}
        self.failed: list[str] = []
        spec = ModuleSpec(self.name, None, is_package=True, loader_state=self)
        location = os.path.realpath(folder)
        spec.submodule_search_locations = [location]
        sys.modules[self.name] = module_from_spec(spec)
        sys.path_importer_cache.pop(location, None)
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)

    def start(self) -> ModuleType:
        """Run the folder's `__init__.py`, if it has one."""
        module = sys.modules[self.name]
        file = Path(module.__path__[0], "__init__.py")
        if file.is_file():
            module.__file__ = str(file)
            _Loader(self.name, str(file)).exec_module(module)
        return module

    def load(self, module: str) -> ModuleType:
        """Import one of the folder's modules, by its dotted name."""
        return importlib.import_module(f"{self.name}.{module}")


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(_PREFIX) else None
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    @property
    def _package(self) -> Package:
        spec = sys.modules[self.name.partition(".")[0]].__spec__
        assert spec is not None
        package: Package = spec.loader_state
        return package

    def get_code(self, fullname: str) -> CodeType:
        # Cached bytecode is matched by size and by the second, so it can hide a quick edit.
        stand_in = self._package.stand_ins.get(self.path)
        source = self._package.texts[self.path] = self.get_data(self.path) if stand_in is None else stand_in
        if b"\0" in source:  # Python's own error names no file.
            cause = "The file holds null bytes, as one in UTF-16 does. Save it as UTF-8."
            raise SyntaxError(cause, (self.path, 1, None, None))
        return self.source_to_code(source, self.path)

    def exec_module(self, module: ModuleType) -> None:
        package, _, own_name = module.__name__.partition(".")

        def find(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> ModuleType:
            folder = Path(sys.modules[package].__path__[0])
            top, dot, rest = name.partition(".")
            # `from skills.a import x` inside `skills/` must not run the file a second time.
            if not level and top == folder.name and rest and _holds(folder, rest.partition(".")[0]):
                return builtins.__import__(f"{package}{dot}{rest}", globals, locals, fromlist)
            # A skill file called `calendar.py` or `openai.py` must not hide the library that it imports.
            if level or top == own_name or top in sys.stdlib_module_names or not _holds(folder, top):
                return builtins.__import__(name, globals, locals, fromlist, level)
            found = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
            return found if fromlist else sys.modules[f"{package}.{top}"]

        module.__dict__["__builtins__"] = vars(builtins) | {"__import__": find}
        try:
            super().exec_module(module)
        except BaseException:
            self._package.failed.append(self.path)
            raise


def _holds(folder: Path, name: str) -> bool:
    if (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file():
        return True
    return (folder / name).is_dir() and name not in sys.modules and PathFinder.find_spec(name) is None


class MissingSource(DefinitionError):
    """There is nothing of that name to load."""


def import_named(name: str) -> ModuleType:
    """Import an installed module or package."""
    if name.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        raise MissingSource(f"There is no file or folder {name}.")
    try:
        return imported(name, partial(importlib.import_module, name))
    except DefinitionError as error:
        cause = error.__cause__
        if isinstance(cause, ModuleNotFoundError) and f"{name}.".startswith(f"{cause.name}."):
            raise MissingSource(f"There is no file, folder or module {name}.") from None
        raise


class Importer:
    """Imports one source's Python, and again after each edit.

    A broken edit costs only its own file. That file's last good text is run in its place, and a new file is left out.

    Attributes:
        problems: Why the last import did without some files' edits.
    """

    def __init__(self, source: Path | ModuleType) -> None:
        self._source = source
        self._good_texts: dict[str, bytes] | None = None
        self._modules: list[ModuleType] = []
        self.problems: list[FileProblem] = []

    def modules(self, without: Collection[str]) -> list[ModuleType]:
        """Import a file, a folder's files, or the members of a package, but not those at the paths `without`."""
        source, self.problems = self._source, []
        if isinstance(source, ModuleType):
            return _members_of(source, without)
        stand_ins: dict[str, bytes] = {}
        left_out = set(without)
        while True:
            package = Package(source.parent if source.is_file() else source, stand_ins)
            try:
                modules = _files_of(source, package, left_out)
                break
            except FileProblem as problem:
                if not self._set_aside(package, stand_ins, left_out):
                    raise
                self.problems.append(problem)
        if not (self.problems and package.texts == self._good_texts):  # Else the old modules stay, with their state.
            self._modules, self._good_texts = modules, package.texts
        return self._modules

    def _set_aside(self, package: Package, stand_ins: dict[str, bytes], left_out: set[str]) -> bool:
        """Undo the edit that an import failed in. Returns False if there is none, and all must stay as it was."""
        good = self._good_texts
        if good is None or not package.failed:
            return False
        for file in package.failed:
            if file in good and file not in stand_ins and package.texts.get(file) != good[file]:
                stand_ins[file] = good[file]
                return True
        outermost = package.failed[-1]
        listed = str(Path(str(self._source), Path(outermost).name))
        # A new file that is an old one renamed may hold the middleware of the others, which must not run without it.
        if outermost in good or listed in left_out or not all(map(os.path.exists, good)):
            return False
        left_out.add(listed)
        return True


def _members_of(package: ModuleType, without: Collection[str]) -> list[ModuleType]:
    members = [(folder, each) for folder in getattr(package, "__path__", []) for each in iter_modules([folder])]
    paths = {each.name: str(Path(folder, each.name + ("" if each.ispkg else ".py"))) for folder, each in members}
    names = [name for name, path in paths.items() if _is_public(name) and path not in without]
    return [package, *(import_named(f"{package.__name__}.{name}") for name in names)]


def _files_of(source: Path, package: Package, without: Collection[str]) -> list[ModuleType]:
    if source.is_file():
        if source.suffix != ".py" or "." in source.stem:
            raise DefinitionError(f"{source} cannot be imported. A file of skills has a name such as skills.py.")
        return [imported(str(source), partial(package.load, source.stem))]
    files = [f for f in sorted(source.glob("*.py")) if _is_public(f.stem) and str(f) not in without]
    return [imported(str(source), package.start), *(imported(str(f), partial(package.load, f.stem)) for f in files)]


def _is_public(name: str) -> bool:
    return not name.startswith(("_", "test_")) and "." not in name and name not in ("conftest", "setup", "tests")


def imported(label: str, load: Callable[[], ModuleType]) -> ModuleType:
    """Run an import. Its failure is raised as a `FileProblem` at the line of the author's module that was running."""
    try:
        return load()
    except (Exception, SystemExit) as error:
        if isinstance(error, SyntaxError):
            raise FileProblem(error.filename or label, error.lineno or 1, _cause(error)) from error
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        if own := [frame for frame in frames if "site-packages" not in frame.filename] or frames[:1]:
            raise FileProblem(own[-1].filename, own[-1].lineno or 1, _cause(error)) from error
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


def split(reference: str, module: str = "main") -> tuple[str, str]:
    """The module and the name in `main:run`, `main.py:run`, `main.run`, `main.py` or `run`."""
    if ":" in reference or reference.endswith(".py"):
        module, _, name = reference.partition(":")
        return module.removeprefix("./").removesuffix(".py").replace("/", "."), name or "run"
    within, _, name = reference.rpartition(".")
    return within or module, name


def is_in(folder: str, module: str) -> bool:
    """Whether the folder has this module."""
    path = os.sep.join([folder, *module.split(".")])
    return os.path.isfile(f"{path}.py") or os.path.isfile(f"{path}{os.sep}__init__.py")


class Code:
    """One import of a folder, shared by the skills in it. A bare name is looked for in `module`."""

    def __init__(self, folder: str, module: str = "main") -> None:
        self.folder = folder
        self.module = module

    @cached_property
    def _package(self) -> Package:
        return Package(self.folder)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """If the block fails, the next one reads the files afresh."""
        try:
            yield
        except DefinitionError:
            vars(self).pop("_package", None)
            raise

    def module_named(self, name: str) -> ModuleType:
        """The folder's own module, else an installed one."""
        load = self._package.load if is_in(self.folder, name) else importlib.import_module
        return imported(name, partial(load, name))

    def find(self, reference: str) -> Any:
        """What a manifest names, in the folder or in an installed package."""
        module, name = split(reference, self.module)
        found = self.module_named(module)
        try:
            return reduce(getattr, name.split("."), found)
        except AttributeError:
            raise DefinitionError(f"{module}.py has no {name}.{did_you_mean(name, vars(found))}") from None

    def find_exception(self, reference: str) -> Any:
        """An exception type, built in or not."""
        return getattr(builtins, reference, None) or self.find(reference)
