"""The scripts that come with a `SKILL.md`."""

import os
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from surehand.core.context import Context
from surehand.errors import SkillError
from surehand.folders.contents import inside
from surehand.folders.processes import ProgramFailed, environment, run_program

# An archive or a checkout on Windows loses the executable bit, so the usual kinds do not need it.
_INTERPRETERS = {".py": "python", ".sh": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}
_MODULE = re.compile(r"(?:python3? )?(?:-m )?(scripts(?:\.[\w-]+)+)")


def script_handler(folder: Path) -> Callable[..., Awaitable[dict[str, Any]]]:
    """These scripts are written for a model to run, so it reads their status and both of their streams."""

    async def run(context: Context, script: str, arguments: Sequence[str] = (), input: str = "") -> dict[str, Any]:
        argv = [*_command(folder, script), *arguments]
        try:
            ended = await run_program(argv, str(folder), environment(context), input.encode())
        except ProgramFailed as error:
            raise SkillError(str(error), "outcome_unknown") from None
        output = ended.output.decode("utf-8-sig", "backslashreplace")
        return {"exit_status": ended.status, "stdout": output, "stderr": ended.errors}

    return run


def _as_path(folder: Path, script: str) -> str:
    """Instructions that say `python -m scripts.check` mean `scripts/check.py`, or that package's `__main__.py`."""
    module = _MODULE.fullmatch(script)
    if not module:
        return script
    path = module[1].replace(".", "/")
    return f"{path}/__main__.py" if os.path.isdir(folder / path) else f"{path}.py"  # noqa: PTH112


def _command(folder: Path, script: str) -> list[str]:
    path = inside(folder, _as_path(folder, script))
    if not path.is_relative_to(folder.resolve() / "scripts") or not path.is_file():
        raise SkillError("Only the files in scripts/ can be run.", "forbidden")
    suffix = path.suffix.lower()
    if suffix == ".py":
        return ["python", "-P", str(Path(__file__).with_name("run_script.py")), str(folder.resolve()), str(path)]
    if suffix in _INTERPRETERS:
        return [_INTERPRETERS[suffix], str(path)]
    # Windows hands the arguments of a batch file to a shell.
    if suffix in (".bat", ".cmd") or not os.access(path, os.X_OK):
        raise SkillError(f"A script must be executable, or end in one of {', '.join(_INTERPRETERS)}.", "forbidden")
    return [str(path)]
