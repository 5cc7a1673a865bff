"""Real uvicorn on loopback: in a thread for an app, and as a process for the command."""

import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import uvicorn
from servers import free_port


def until(holds, seconds=60):
    ends = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < ends, "It did not happen in time."
        time.sleep(0.01)
    return found


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def signed(skills, context):
    return bearer(skills.store.tokens.create(context)[1])


def client_for(port, **options):
    # No TLS is used, and loading the certificates would take longer than most tests.
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, verify=False, timeout=30, **options)


@contextmanager
def serving(app, **options):
    """A client of the app."""
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_config=None, ws="none", timeout_graceful_shutdown=5))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        until(lambda: server.started)
        with client_for(server.servers[0].sockets[0].getsockname()[1], **options) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join(30)


@contextmanager
def sent(client, path, headers, body=b""):
    """A connection on which a POST has gone out exactly as given."""
    lines = "".join(f"{name}: {value}\r\n" for name, value in ({"Host": "localhost"} | headers).items())
    with socket.create_connection(("127.0.0.1", client.base_url.port), 30) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\n{lines}\r\n".encode() + body)
        yield connection


@contextmanager
def command(*arguments, workers=1):
    """A client of `surehand serve`, with its `process`, its `log` and the `token` that it showed."""
    port = free_port()
    log = Path(f"serve-{port}.log")
    line = [sys.executable, "-m", "surehand", "serve", "--port", str(port), "--workers", str(workers), *arguments]
    with log.open("w") as output, subprocess.Popen(line, stdout=output, stderr=output) as process:

        def is_up():
            text = log.read_text("utf-8")
            assert process.poll() is None, text
            return "running on" in text and text.count("startup complete") == workers

        try:
            until(is_up)
            with client_for(port) as client:
                shown = re.search(r"surehand_\w{64}", log.read_text("utf-8"))
                client.process, client.log, client.token = process, log, shown and shown[0]
                yield client
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
