"""Other programs: no shell, a clean environment, bounded output, and nothing left running after a cancellation."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from surehand.core.context import Context
from surehand.errors import SkillError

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
    message = f"Nothing ran. The program {Path(program).name} cannot be started: {cause}."
    return SkillError(message, "unavailable", retryable=False)


def _kill_group(pid: int) -> None:
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, timeout=5)
        else:
            os.killpg(pid, signal.SIGKILL)
