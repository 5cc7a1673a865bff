"""The files that come with a `SKILL.md`, as far as a model may see them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from surehand.errors import SkillError
from surehand.folders.documents import LARGEST_FILE, read_text
from surehand.folders.problems import Problem
from surehand.text import clip, did_you_mean, show

MOST_LISTED = 2_000
_UNLISTED = ("__pycache__", "node_modules", "venv")


def inside(folder: Path, name: str) -> Path:
    """Where a name leads, links followed. Raises `SkillError` unless that is in the folder and not hidden."""
    root = folder.resolve()
    with suppress(OSError, ValueError):
        path = root / name.replace("\\", "/")
        # The first pass keeps secret whether a file elsewhere exists. Only the second gets past a loop of links.
        for strict in (False, True):
            if not _is_open(root, path := Path(os.path.realpath(path, strict=strict))):
                raise SkillError("Only the skill's own files can be used, and no hidden ones.", "forbidden")
        return path
    near = did_you_mean(name, list_files(folder))
    raise SkillError(f"The skill has no file {show(name)}.{near}", "not_found")


def list_files(folder: Path, under: Path | None = None) -> list[str]:
    """Paths from the folder, the nearest first. There is one more than `MOST_LISTED` if some are left out."""
    root = folder.resolve()
    return list(islice(_walk(root, under or root), MOST_LISTED + 1))


def read_file(folder: Path, name: str) -> str:
    """The text of a file, or the list of a subfolder. Raises `SkillError`."""
    if (path := inside(folder, name)).is_dir():
        files = list_files(folder, path)
        more = ["(There are more. Name a subfolder.)"] if len(files) > MOST_LISTED else []
        return "\n".join(files[:MOST_LISTED] + more)
    if (size := path.stat().st_size) > LARGEST_FILE:
        raise SkillError(f"The file has {size:,} bytes, and at most {LARGEST_FILE:,} can be read.", "too_large")
    if not os.access(path, os.R_OK):
        raise SkillError("The file's permissions do not let it be read.", "forbidden")
    with suppress(Problem):
        if "\0" not in (text := read_text(path)):
            return text
    raise SkillError(f"The file ({size:,} bytes) is binary, or text that is not in Unicode, so it cannot be shown.")


def _is_open(root: Path, path: Path) -> bool:
    return path.is_relative_to(root) and not any(part.startswith(".") for part in path.relative_to(root).parts)


def _walk(root: Path, start: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(start):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _UNLISTED)
        for path in (Path(parent, name) for name in sorted(files) if name[0] != "."):
            if not path.is_symlink() or (_is_open(root, Path(os.path.realpath(path))) and path.is_file()):
                yield clip(path.relative_to(root).as_posix(), 4096)
