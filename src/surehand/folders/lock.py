"""`surehand.lock`: what a project has taken from elsewhere, pinned so that a change is noticed.

It is a JSON file with one section for each kind of thing. Whoever edits a section leaves the others as they are.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surehand.errors import DefinitionError

LOCK = "surehand.lock"
FORMAT = 1


def find_lock(start: Path, default: Path | None = None) -> Path:
    """The lock of the project that the folder `start` is in. The file need not exist.

    It lies in the nearest folder, from `start` up, that has a lock or a `pyproject.toml`. With no such folder it lies
    in `default`, or else in `start`.
    """
    here = Path(os.path.normpath(start.absolute()))
    for folder in (here, *here.parents):
        if (folder / LOCK).is_file() or (folder / "pyproject.toml").is_file():
            return folder / LOCK
    return (default or here).absolute() / LOCK


def read_section(file: Path, name: str) -> dict[str, Any]:
    """One section, which is empty if it or the file is absent. Raises `DefinitionError` for a damaged file."""
    section: dict[str, Any] = _read(file).get(name, {})
    return section


@contextmanager
def edit_section(file: Path, name: str) -> Iterator[dict[str, Any]]:
    """One section, to change in place. It is saved when the block ends without an error, if it has changed.

    Other editors wait meanwhile, and a reader sees either the whole old file or the whole new one.
    """
    with _exclusive(file.parent):
        sections = _read(file)
        before = _text(sections)
        yield sections.setdefault(name, {})
        after = _text(sections)
        if after != before:
            draft = file.with_name(f".{file.name}.new")
            draft.write_text(after, "utf-8", newline="\n")
            draft.replace(file)


def _read(file: Path) -> dict[str, Any]:
    try:
        sections = json.loads(file.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise DefinitionError(f"{file} cannot be read as JSON ({error}). Mend it, or restore it.") from None
    if not isinstance(sections, dict) or "format" not in sections:
        raise DefinitionError(f"{file} is not a lock: it has no format.")
    version = sections.pop("format")
    if version != FORMAT:
        raise DefinitionError(f"{file} has format {version!r}, and this surehand reads format {FORMAT}. Upgrade it.")
    for name, section in sections.items():
        if not isinstance(section, dict):
            raise DefinitionError(f"In {file}, the section {name!r} is not an object. Mend it, or restore it.")
    return sections


def _text(sections: dict[str, Any]) -> str:
    """Sorted and one value a line, so that a change makes a small diff."""
    filled = {name: section for name, section in sections.items() if section}
    return json.dumps({"format": FORMAT, **filled}, ensure_ascii=False, indent=2, sort_keys=True) + "\n"


@contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    """Lock the folder, since the file itself is replaced. Windows cannot, so there the last editor wins."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
