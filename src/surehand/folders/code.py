"""The Python in a skill's folder, imported when it is first needed."""

import builtins
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from surehand.errors import DefinitionError
from surehand.folders.imports import Package
from surehand.folders.python import imported
from surehand.text import did_you_mean


def split(reference: str, module: str = "main") -> tuple[str, str]:
    """The module and the name in `main:run`, `main.py:run`, `main.run`, `main.py` or `run`."""
    if ":" in reference or reference.endswith(".py"):
        module, _, name = reference.partition(":")
        return module.removeprefix("./").removesuffix(".py").replace("/", "."), name or "run"
    within, _, name = reference.rpartition(".")
    return within or module, name


def is_in(folder: str, module: str) -> bool:
    """Whether the folder has this module."""
    path = Path(folder, *module.split("."))
    return path.with_name(f"{path.name}.py").is_file() or (path / "__init__.py").is_file()


class Code:
    """One import of a folder, shared by the skills in it. A bare name is looked for in `module`."""

    def __init__(self, folder: str, module: str = "main") -> None:
        self.folder = folder
        self.module = module

    @cached_property
    def _package(self) -> Package:
        return Package(Path(self.folder))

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
