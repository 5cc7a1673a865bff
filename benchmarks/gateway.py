"""Measure what `surehand mcp` adds in front of an MCP server, beside FastMCP's proxy, and print it as Markdown.

Exit status: 0 when it adds at most half of what that proxy does by default, else 1.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median
from time import perf_counter, sleep

from environments import HERE, PINS, Probe
from mcp_speed import FASTMCP, OURS, SDK, ask, call

WARM_UP_CALLS, BATCHES, CALLS_A_BATCH = 100, 40, 30
DIRECT, READ, WRITE = "Direct", "surehand, a read", "surehand, a write"
PROXY, SHARED = "FastMCP's proxy", "FastMCP's proxy, on one shared session"


def commands(folder: Path) -> dict[str, list[str]]:
    """Each of them ends at the same server, which is the SDK's own."""
    server = [str(SDK.python), "-P", str(HERE / "probes" / "mcp_server.py"), "mcp"]
    proxy = [str(FASTMCP.python), "-P", str(HERE / "probes" / "fastmcp_proxy.py")]

    def gateway(effect: str) -> list[str]:
        file, servers = folder / f"{effect}.json", {"sums": {"command": server[0], "args": server[1:]}}
        file.write_text(json.dumps({"mcpServers": servers, "rules": [{"match": "*", "effect": effect}]}))
        return [str(OURS.python), "-m", "surehand", "mcp", "-s", str(file), "--store", f"sqlite:///{effect}.db"]

    return {
        DIRECT: server,
        READ: gateway("read"),
        WRITE: gateway("write"),
        PROXY: [*proxy, "default", *server],
        SHARED: [*proxy, "shared", *server],
    }


def cpu_seconds(root: int) -> float:
    """Of a process and its children, with all their threads. It needs Linux."""
    ticks = 0
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = file.read_text().rpartition(")")[2].split()
            if root in (int(file.parent.name), int(fields[1])):
                ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def measure(folder: Path) -> dict[str, dict[str, float]]:
    """Seconds a call, on the clock and of CPU. The order changes each round, so that noise falls on all alike."""
    with ExitStack() as stack:
        servers, pipe = {}, subprocess.PIPE
        for title, command in commands(folder).items():
            process = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True)
            servers[title] = Probe(title, stack.enter_context(process))

        def seconds_a_call(title: str, calls: int) -> float:
            began = perf_counter()
            for number in range(calls):
                call(servers[title], "sums_add" if title in (READ, WRITE) else "add", number)
            return (perf_counter() - began) / calls

        for title, server in servers.items():
            ask(server, "tools/list")
            seconds_a_call(title, WARM_UP_CALLS)
        sleep(3)  # The first record imports the store's libraries, in a thread.
        before = {title: cpu_seconds(server.process.pid) for title, server in servers.items()}
        samples: dict[str, list[float]] = {title: [] for title in servers}
        for _ in range(BATCHES):
            for title in random.sample(list(servers), len(servers)):
                samples[title].append(seconds_a_call(title, CALLS_A_BATCH))
        used = {title: cpu_seconds(server.process.pid) - before[title] for title, server in servers.items()}
    return {
        "Clock": {title: median(taken) for title, taken in samples.items()},
        "CPU": {title: seconds / (BATCHES * CALLS_A_BATCH) for title, seconds in used.items()},
    }


def report(figures: dict[str, dict[str, float]]) -> bool:
    """Print the table, and say whether the target is met."""
    print("| Path | Clock, µs a call | CPU, µs a call |\n| --- | ---: | ---: |")
    for title in (DIRECT, READ, WRITE, PROXY, SHARED):
        cells = [f"{each[title] * 1e6:,.0f} ({each[title] / each[DIRECT]:.2f}×)" for each in figures.values()]
        print(f"| {title} | {' | '.join(cells)} |")
    shares = {}
    for name, each in figures.items():
        shares[name] = [(each[title] - each[DIRECT]) / (each[PROXY] - each[DIRECT]) for title in (READ, WRITE)]
        print(f"\n{name}: of what {PROXY} adds, a read adds {shares[name][0]:.2f} and a write {shares[name][1]:.2f}.")
    return max(shares["Clock"]) <= 0.5


if __name__ == "__main__":
    for each in (OURS, SDK, FASTMCP):
        each.install()
    subprocess.run([OURS.python, "-m", "pip", "install", "-qq", "--constraint", PINS, "mcp[skills]"], check=True)
    with tempfile.TemporaryDirectory() as project:
        sys.exit(0 if report(measure(Path(project))) else 1)
