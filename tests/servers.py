"""Real servers on loopback, as fixtures. A test that needs one skips when its program is not installed."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for_port(port, seconds=30):
    ends = time.monotonic() + seconds
    while time.monotonic() < ends:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return
        time.sleep(0.02)
    raise TimeoutError(f"Nothing listens on port {port}.")


class Postgres:
    """A cluster of its own, in a temporary folder."""

    @staticmethod
    def programs():
        found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        return found and Path(found).resolve().parent

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="surehand-pg-")), free_port()
        self.user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # It refuses to run as root.
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=300"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self):
        """As abruptly as a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self):
        import psycopg

        server, name = f"postgresql://postgres@127.0.0.1:{self.port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"create database {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self.programs() / program, *arguments, "--pgdata", self.folder / "data"]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True, timeout=120)


@contextmanager
def running(command, port, **options):
    """A server process, from when it listens to the end of the block."""
    with subprocess.Popen([*map(str, command)], **options) as process:
        try:
            wait_for_port(port)
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="session")
def postgres():
    if not Postgres.programs():
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    """An empty store on each database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def redis_url(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed")
    port = free_port()
    with running(
        ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""], port, stdout=subprocess.DEVNULL
    ):
        yield f"redis://127.0.0.1:{port}"
