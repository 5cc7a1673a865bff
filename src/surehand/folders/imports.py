"""Import a folder's Python files as a package of their own.

Two folders can then each have a `main.py` and a `helpers.py`. A plain `import helpers` finds the neighbour, as it
would in a script, yet nothing is added to `sys.path`.
"""

import builtins
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from itertools import count
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_PREFIX = "_surehand_source_"
_numbers = count(1)


class Package:
    """One import of a folder. Another `Package` of the same folder reads its files afresh."""

    def __init__(self, folder: Path) -> None:
        self.name = f"{_PREFIX}{next(_numbers)}"
        spec = ModuleSpec(self.name, None, is_package=True)
        spec.submodule_search_locations = [str(folder.resolve())]
        sys.modules[self.name] = module_from_spec(spec)
        sys.path_importer_cache.pop(str(folder.resolve()), None)
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)

    def start(self) -> ModuleType:
        """Run the folder's `__init__.py`, if it has one."""
        module = sys.modules[self.name]
        if (file := Path(module.__path__[0], "__init__.py")).is_file():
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
    def get_code(self, fullname: str) -> CodeType:
        # Cached bytecode is matched by size and by the second, so it can hide a quick edit.
        source = self.get_data(self.path)
        if b"\0" in source:  # Python's own error names no file.
            cause = "The file holds null bytes, as one in UTF-16 does. Save it as UTF-8."
            raise SyntaxError(cause, (self.path, 1, None, None))
        return self.source_to_code(source, self.path)

    def exec_module(self, module: ModuleType) -> None:
        package, _, own_name = module.__name__.partition(".")
        folder = Path(sys.modules[package].__path__[0])

        def find(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> ModuleType:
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
        super().exec_module(module)


def _holds(folder: Path, name: str) -> bool:
    if (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file():
        return True
    return (folder / name).is_dir() and name not in sys.modules and PathFinder.find_spec(name) is None
