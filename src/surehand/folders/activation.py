"""What a model reads of a `SKILL.md` folder, in pages that fit the output budget."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from typing import Any

from surehand.core.context import Context
from surehand.core.limits import Limits
from surehand.errors import SkillError
from surehand.folders.contents import MOST_LISTED, list_files, read_file
from surehand.secrets.redaction import redact
from surehand.text import dumps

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
