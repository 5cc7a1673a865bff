"""Many clients on `surehand serve` for a minute: errors, calls a second, latency, and the server's memory.

    python benchmarks/http_load.py [--clients 200] [--seconds 60]

The server has its defaults: a token from the store, and a record of each call. Of ten calls, six are clean reads,
two need repair, one runs in a thread, and one is a write under a new key. Every reply is checked. For scale, the same
clients then call a bare Starlette route. The exit status is 1 after any error, or if memory grew by more than 5%
from the second quarter of the run to the last. It needs Linux.
"""

import argparse
import asyncio
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from surehand import Context, Store

SKILLS = '''
from surehand import skill

@skill(effect="read")
async def double(number: int) -> int:
    """Double a number."""
    return 2 * number

@skill(effect="read")
def threaded(number: int) -> int:
    """Double a number, in a thread."""
    return 2 * number

@skill
async def write(number: int) -> int:
    """Double a number, once."""
    return 2 * number
'''
BARE = """
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

async def double(request):
    return JSONResponse({"value": 2 * int((await request.json())["number"])})

app = Starlette(routes=[Route("/skills/{name}", double, methods=["POST"])])
"""
CALLS = [("double", int)] * 6 + [("double", str)] * 2 + [("threaded", int), ("write", int)]


class Load:
    """Clients that each keep one connection. They speak HTTP themselves, as a library would take most of the CPU."""

    def __init__(self, port: int, token: str) -> None:
        self.port, self.token = port, token
        self.numbers = count()
        self.seconds: list[float] = []
        self.errors: Counter[str] = Counter()

    async def run(self, clients: int, seconds: float) -> float:
        """Returns the right answers a second."""
        began = time.monotonic()
        await asyncio.gather(*(self.client(began + seconds) for _ in range(clients)))
        return len(self.seconds) / (time.monotonic() - began)

    async def client(self, ends: float) -> None:
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            with closing(writer):
                while time.monotonic() < ends:
                    async with asyncio.timeout(30):
                        await self.call(reader, writer)
        except (OSError, EOFError) as error:
            self.errors[type(error).__name__] += 1

    async def call(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        number, began = next(self.numbers), time.monotonic()
        name, form = CALLS[number % len(CALLS)]
        body = json.dumps({"number": form(number)})
        writer.write(
            f"POST /skills/{name} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.token}\r\n"
            f'Idempotency-Key: "{number}"\r\nContent-Length: {len(body)}\r\n\r\n{body}'.encode()
        )
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower().split()
        reply = await reader.readexactly(int(head[head.index("content-length:") + 1]))
        if head[1] == "200" and json.loads(reply)["value"] == 2 * number:
            self.seconds.append(time.monotonic() - began)
        else:
            self.errors[f"status {head[1]}"] += 1


@contextmanager
def server(folder: str, *command: str) -> Iterator[tuple[int, int]]:
    """The port and process id of a server."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SUREHAND_")}
    with subprocess.Popen(
        [sys.executable, "-m", *command, "--port", str(port)], cwd=folder, env=environment
    ) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield port, process.pid
        finally:
            process.terminate()


def mebibytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


async def measure(load: Load, pid: int, clients: int, seconds: float) -> tuple[float, list[float]]:
    """Calls a second, and the most memory in each quarter of the run."""
    running, quarters = asyncio.create_task(load.run(clients, seconds)), []
    for _ in range(4):
        samples = []
        for _ in range(5):
            await asyncio.sleep(seconds / 20)
            samples.append(mebibytes(pid))
        quarters.append(max(samples))
    return await running, quarters


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "skills.py").write_text(SKILLS, "utf-8")
        Path(folder, "bare.py").write_text(BARE, "utf-8")
        url = f"sqlite:///{Path(folder, 'store.db')}"
        with closing(Store(url)) as store:
            _, token = store.tokens.create(Context(user="load"))
        with server(folder, "surehand", "serve", "--store", url) as (port, pid):
            load, idle = Load(port, token), cpu_seconds(pid)
            rate, memory = asyncio.run(measure(load, pid, options.clients, options.seconds))
            cpu = (cpu_seconds(pid) - idle) / len(load.seconds)
        with closing(Store(url)) as store, store.database.transaction(write=False) as connection:
            records = connection.exec_driver_sql("select count(*) from surehand_records").scalar()
        with server(folder, "uvicorn", "bare:app", "--no-access-log") as (port, pid):
            bare_load, idle = Load(port, token), cpu_seconds(pid)
            bare = asyncio.run(bare_load.run(options.clients, options.seconds / 3))
            bare_cpu = (cpu_seconds(pid) - idle) / len(bare_load.seconds)
    cuts = statistics.quantiles(load.seconds, n=100)
    print(f"Right answers: {len(load.seconds):,}. Records: {records:,}. Errors: {dict(load.errors) or 0}.")
    print(f"Calls a second: {rate:,.0f}, which is {rate / bare:.2f} of bare Starlette's {bare:,.0f}.")
    print(f"Server CPU a call: {cpu * 1e6:,.0f} µs. Bare: {bare_cpu * 1e6:,.0f} µs, or {bare_cpu / cpu:.2f} of that.")
    print(f"Latency: median {cuts[49] * 1000:,.0f} ms, 99th percentile {cuts[98] * 1000:,.0f} ms.")
    print(f"Memory by quarter: {', '.join(f'{each:.1f}' for each in memory)} MiB.")
    return int(bool(load.errors) or memory[3] > memory[1] * 1.05)


if __name__ == "__main__":
    sys.exit(main())
