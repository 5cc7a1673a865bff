"""The contenders, and a virtual environment for each: their pins conflict, and one's plugins would slow another."""

import compileall
import hashlib
import os
import subprocess
import sys
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent
PINS = HERE / "pins.txt"


class BenchmarkError(Exception):
    """An environment could not be built, or a probe failed."""


@dataclass(frozen=True)
class Probe:
    """A running program from `probes/`."""

    label: str
    process: subprocess.Popen[str]

    def send(self, line: object) -> None:
        print(line, file=self.process.stdin, flush=True)

    def read(self) -> str:
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            raise BenchmarkError(f"{self.label} stopped without an answer; its error is above")
        return line.strip()


@dataclass(frozen=True)
class Contender:
    name: str
    title: str
    package: str
    role: Literal["ours", "floor", "peer"] = "peer"

    @property
    def folder(self) -> Path:
        return HERE / ".envs" / self.name

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    def install(self) -> None:
        """Build the environment, unless one stands that was built from the same inputs."""
        ours = self.role == "ours"
        inputs = [sys.version, str(PROJECT), PINS.read_text(), (PROJECT / "pyproject.toml").read_text() if ours else ""]
        digest = hashlib.sha256("\n".join(inputs).encode()).hexdigest()
        stamp = self.folder / "built-from"
        if not (stamp.exists() and stamp.read_text() == digest):
            print(f"Installing {self.package}", file=sys.stderr)
            venv.create(self.folder, clear=True, symlinks=True, with_pip=True)
            pip = [str(self.python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--compile"]
            wanted = ["--editable", str(PROJECT)] if ours else [self.package]
            if subprocess.run([*pip, "--constraint", str(PINS), *wanted], check=False).returncode:
                raise BenchmarkError(f"pip could not install {self.package}")
            stamp.write_text(digest)
        if ours:  # pip compiles what it copies, but not an editable source tree.
            compileall.compile_dir(PROJECT / "src", quiet=1)

    def version(self) -> str:
        code = f"from importlib.metadata import version; print(version({self.package!r}))"
        return subprocess.check_output([self.python, "-I", "-c", code], text=True).strip()

    @contextmanager
    def probe(self, name: str, *arguments: object) -> Iterator[Probe]:
        """Start a probe with a bare environment, so that no variable turns on tracing or changes a default."""
        command = [str(self.python), "-m", f"probes.{name}", self.name, *map(str, arguments)]
        variables = {key: os.environ[key] for key in ("PATH", "HOME", "LD_LIBRARY_PATH") if key in os.environ}
        pipe = subprocess.PIPE
        with subprocess.Popen(command, cwd=HERE, env=variables, stdin=pipe, stdout=pipe, text=True) as process:
            yield Probe(f"the {name} probe of {self.title}", process)


OURS = Contender("surehand", "surehand", "surehand", "ours")
FLOOR = Contender("pydantic", "bare pydantic", "pydantic", "floor")
RECOGNIZERS = Contender("recognizers", "Recognizers-Text", "recognizers-text-date-time")
CONTENDERS = [
    OURS,
    FLOOR,
    Contender("mcp", "mcp SDK", "mcp"),
    Contender("autogen", "AutoGen", "autogen-core"),
    Contender("pydantic_ai", "Pydantic AI", "pydantic-ai-slim"),
    Contender("fastmcp", "FastMCP", "fastmcp"),
    Contender("langchain", "LangChain", "langchain-core"),
]
