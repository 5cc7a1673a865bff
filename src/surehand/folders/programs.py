"""Other programs as skills: a manifest's `command`, and the scripts of a `SKILL.md`.

They run with no shell, a clean environment and bounded output. Nothing is left running after a cancellation.
"""

import asyncio
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surehand.core.context import Context
from surehand.core.handler import Inject
from surehand.errors import SkillError
from surehand.folders.contents import inside
from surehand.text import dumps

MOST_OUTPUT = 8 * 2**20
_KEPT_ERRORS = 2**16
_INHERITED = (
    *("PATH", "HOME", "TMPDIR"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE"),
    *("APPDATA", "LOCALAPPDATA"),
)


class ProgramFailed(Exception):
    """A program that had started went wrong, so it may have acted."""


@dataclass(frozen=True, slots=True)
class Ended:
    """A program's exit status, all of its standard output, and the end of its standard error."""

    status: int
    output: bytes
    errors: str


def environment(context: Context) -> dict[str, str]:
    """What the system needs to run a program, and the facts of the call."""
    variables = {name: os.environ.get(name) for name in _INHERITED} | {
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "SUREHAND_USER": context.user,
        "SUREHAND_TENANT": context.tenant,
        "SUREHAND_KEY": context.key,
        "SUREHAND_TIMEZONE": str(context.zone),
        "SUREHAND_CALL_ID": context.call_id,
    }
    return {name: value for name, value in variables.items() if value is not None}


async def run_program(argv: Sequence[str], folder: str, variables: Mapping[str, str], given: bytes) -> Ended:
    """Run a program in `folder` until it has exited and its output is closed.

    Raises:
        SkillError: It could not be started, and so did nothing.
        ProgramFailed: It printed too much.
    """
    program = _find(argv[0], folder)
    try:
        transport, listener = await asyncio.get_running_loop().subprocess_exec(
            _Listener, program, *argv[1:], cwd=folder, env=variables, start_new_session=sys.platform != "win32"
        )
    except (OSError, ValueError) as error:
        cause = str(getattr(error, "strerror", error))
        if isinstance(error, FileNotFoundError) and Path(program).exists():
            cause = "its #! line names no installed program, or ends in CRLF"
        raise _not_started(argv[0], cause) from None
    try:
        stdin = transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        if not stdin.is_closing():
            stdin.write(given)
            stdin.close()
        await listener.done.wait()
        if len(listener.output) > MOST_OUTPUT:
            raise ProgramFailed(f"The program printed more than {MOST_OUTPUT // 2**20} MiB, and was stopped.")
    except BaseException:
        _kill_group(transport.get_pid())
        with suppress(TimeoutError):  # So that it has stopped acting by the time the caller hears.
            await asyncio.wait_for(listener.exited.wait(), 0.5)
        raise
    finally:
        transport.close()
    status = transport.get_returncode()
    assert status is not None
    return Ended(status, bytes(listener.output), listener.last_errors())


class _Listener(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output, self._errors = bytearray(), bytearray()
        self.done, self.exited = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._errors += data
            del self._errors[:-_KEPT_ERRORS]
        elif not self.done.is_set():
            self.output += data
            if len(self.output) > MOST_OUTPUT:
                self.done.set()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.done.set()

    def last_errors(self) -> str:
        text = self._errors.decode(errors="replace")
        # The line that was cut goes too: half of a secret could no longer be found and removed.
        return text if len(self._errors) < _KEPT_ERRORS else "(earlier lines left out)\n" + text.partition("\n")[2]


def _find(program: str, folder: str) -> str:
    if program == "python":
        return sys.executable
    if Path(program).name != program:
        return str(Path(folder, program))
    if found := shutil.which(program):
        return str(Path(found).absolute())
    is_beside = bool(program) and Path(folder, program).is_file()
    raise _not_started(program, f"write it as ./{program}" if is_beside else "it is not on PATH")


def _not_started(program: str, cause: str) -> SkillError:
    message = f"The program {Path(program).name} cannot be started: {cause}."
    return SkillError(message, "unavailable", retryable=False)


def _kill_group(pid: int) -> None:
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, timeout=5)
        else:
            os.killpg(pid, signal.SIGKILL)


def command_handler(argv: Sequence[str], folder: str, env_names: Sequence[str]) -> Callable[..., Awaitable[Any]]:
    """A handler that gives the program its arguments as JSON, and returns what it prints."""

    # The host's parameters have names that no schema would want for a field.
    async def run(_surehand_context: Context, **arguments: Any) -> Any:
        return _value(await run_program(argv, folder, environment(_surehand_context), dumps(arguments).encode()))

    async def run_with_settings(_surehand_context: Context, _surehand_settings: Any, **arguments: Any) -> Any:
        named = {
            name: secret.get_secret_value() for name, (_, secret) in zip(env_names, _surehand_settings, strict=True)
        }
        variables = environment(_surehand_context) | named
        return _value(await run_program(argv, folder, variables, dumps(arguments).encode()))

    if not env_names:
        return run
    run_with_settings.__annotations__["_surehand_settings"] = Inject[_settings(env_names)]  # type: ignore[misc]
    return run_with_settings


def _settings(names: Sequence[str]) -> type:
    """As a settings class, the variables are looked up, redacted and missed just as a Python skill's are."""
    from pydantic import Field, SecretStr, create_model
    from pydantic_settings import BaseSettings

    class Exact(BaseSettings, case_sensitive=True, env_ignore_empty=True):
        pass

    fields: Any = {f"variable_{at}": (SecretStr, Field(validation_alias=name)) for at, name in enumerate(names)}
    settings: type = create_model("Variables", __base__=Exact, **fields)
    return settings


def _value(ended: Ended) -> Any:
    try:
        value = _read(ended.output.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ProgramFailed(f"What the program printed is not UTF-8.\n{ended.errors}") from None
    if ended.status == 0:
        return value
    match value:
        case {"error": {"message": str(message)} as error} if ended.status > 0:  # Below zero, a signal ended it.
            raise SkillError(message, error.get("code") or "failed")
    raise ProgramFailed(f"The program ended with status {ended.status}.\n{ended.errors}")


def _read(text: str) -> Any:
    try:
        return json.loads(text, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        return text.replace("\r\n", "\n").removesuffix("\n") or None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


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
    return f"{path}/__main__.py" if os.path.isdir(folder / path) else f"{path}.py"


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
