"""The files that come with a `SKILL.md`: which a model may see, and their text in pages that fit its budget."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from surehand.core.context import Context
from surehand.core.limits import Limits
from surehand.errors import SkillError
from surehand.folders.documents import LARGEST_FILE, read_text
from surehand.folders.problems import FileProblem
from surehand.secrets.redaction import redact
from surehand.text import clip, did_you_mean, dumps, show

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
    path = inside(folder, name)
    if path.is_dir():
        files = list_files(folder, path)
        more = ["(There are more. Name a subfolder.)"] if len(files) > MOST_LISTED else []
        return "\n".join(files[:MOST_LISTED] + more)
    size = path.stat().st_size
    if size > LARGEST_FILE:
        raise SkillError(f"The file has {size:,} bytes, and at most {LARGEST_FILE:,} can be read.", "too_large")
    if not os.access(path, os.R_OK):
        raise SkillError("The file's permissions do not let it be read.", "forbidden")
    with suppress(FileProblem):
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


_ENVELOPE = 40  # What `Result.text` puts around a value, and a little to spare.
_SHORTEST_PAGE = 20


def reader(folder: Path, body: str, runner: str | None) -> Callable[..., dict[str, Any]]:
    """The handler of a `SKILL.md` skill. `runner` is the skill that runs its scripts, if there is one."""

    def read(context: Context | None = None, file: str = "", offset: int = 0) -> dict[str, Any]:
        budget = (context.running.limits if context and context.running else Limits()).text - _ENVELOPE
        if file:
            return _page(read_file(folder, file), {"file": file}, int(offset), {}, budget)
        about = {} if offset else _about(folder, runner, budget // 4)
        return _page(body, {}, int(offset), about, budget)

    return read


def _about(folder: Path, runner: str | None, room: int) -> dict[str, Any]:
    files = [name for name in list_files(folder) if name.lower() != "skill.md"]
    fitting = bisect_right(list(accumulate(len(dumps(name)) + 1 for name in files[: MOST_LISTED - 1])), room)
    about: dict[str, Any] = {"folder": str(folder), "files": files[:fitting]}
    if fitting < len(files):
        about["all_files"] = {"file": "."}
    return about | ({"run_scripts_with": runner} if runner else {})


def _page(text: str, arguments: dict[str, Any], offset: int, about: dict[str, Any], budget: int) -> dict[str, Any]:
    """`next` holds the arguments that give the following page."""
    text = redact(text)  # Before it is cut: half of a secret could no longer be found.
    if offset > len(text):
        raise SkillError(f"The offset is past the end: the text has {len(text)} characters.", "invalid_arguments")
    room = budget - len(dumps({"text": "", "next": arguments | {"offset": len(text)}} | about))
    rest = text[offset : offset + budget]
    length = bisect_right(range(1, len(rest) + 1), room, key=lambda count: len(dumps(rest[:count])))
    length = max(length, _SHORTEST_PAGE)
    if offset + length >= len(text):
        return {"text": rest} | about
    length = rest.rfind("\n", length // 2, length) + 1 or length
    return {"text": rest[:length], "next": arguments | {"offset": offset + length}} | about
