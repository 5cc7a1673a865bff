"""What a record says of an unexpected exception: its type and place. Its text may hold a secret that nobody knows."""

import sys
import traceback
from typing import Any

from surehand.errors import DefinitionError, SkillError
from surehand.folders.problems import FileProblem

_MACHINERY = sys.stdlib_module_names | {"surehand", "pydantic"}


def cause_of(error: BaseException) -> dict[str, Any]:
    """`file` and `line` are None if none of the skill's code was running, as when its value was refused."""
    while isinstance(error, BaseExceptionGroup):
        error = (error.split(SkillError)[1] or error).exceptions[0]
    file, line = _place(error)
    kind = type(error)
    if isinstance(error, FileProblem):  # The skill's code could not be loaded.
        kind = type(error.__cause__) if error.__cause__ else DefinitionError
    return {"type": kind.__name__, "file": file, "line": line}


def _place(error: BaseException) -> tuple[str | None, int | None]:
    """The last line of the author's own code, and not of a library that it called."""
    if isinstance(error, FileProblem):
        return error.file, error.line
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _MACHINERY
        and not frame.f_code.co_filename.startswith("<")
    ]
    own = [place for place in places if "site-packages" not in place[0] and "dist-packages" not in place[0]]
    if own:
        return own[-1]
    return places[0] if places else (None, None)  # An installed skill comes before the libraries that it calls.
