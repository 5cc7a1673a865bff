"""Measure the time that `surehand mcp` adds in front of an MCP server, beside FastMCP's proxy, and print it as Markdown.

Exit status: 0 when it adds at most half of what that proxy does by default, else 1.
"""

import json
import random
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from time import perf_counter

from environments import HERE, PINS, Probe
from mcp_speed import FASTMCP, OURS, SDK, ask, call

WARM_UP_CALLS, BATCHES, CALLS_A_BATCH = 100, 30, 30
DIRECT, GATEWAY, PROXY, SHARED = "Direct", "surehand", "FastMCP's proxy", "FastMCP's proxy, on one shared session"


def commands(folder: Path) -> dict[str, list[str]]:
    """Each of them ends at the same server, which is the SDK's own."""
    server = [str(SDK.python), "-P", str(HERE / "probes" / "mcp_server.py"), "mcp"]
    proxy = [str(FASTMCP.python), "-P", str(HERE / "probes" / "fastmcp_proxy.py")]
    file = folder / "gateway.json"
    file.write_text(json.dumps({"mcpServers": {"sums": {"command": server[0], "args": server[1:]}}}))
    return {
        DIRECT: server,
        GATEWAY: [str(OURS.python), "-m", "surehand", "mcp", "-s", str(file)],
        PROXY: [*proxy, "default", *server],
        SHARED: [*proxy, "shared", *server],
    }


def measure(folder: Path) -> dict[str, list[float]]:
    """Seconds a call, one sample a round. The order changes each round, so that noise falls on all alike."""
    with ExitStack() as stack:
        servers, pipe = {}, subprocess.PIPE
        for title, command in commands(folder).items():
            process = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True)
            servers[title] = Probe(title, stack.enter_context(process))

        def seconds_a_call(title: str, calls: int) -> float:
            began = perf_counter()
            for number in range(calls):
                call(servers[title], "sums_add" if title == GATEWAY else "add", number)
            return (perf_counter() - began) / calls

        for title, server in servers.items():
            ask(server, "tools/list")
            seconds_a_call(title, WARM_UP_CALLS)
        samples: dict[str, list[float]] = {title: [] for title in servers}
        for _ in range(BATCHES):
            for title in random.sample(list(servers), len(servers)):
                samples[title].append(seconds_a_call(title, CALLS_A_BATCH))
    return samples


def report(samples: dict[str, list[float]]) -> bool:
    """Print the table, and say whether the target is met."""
    direct = median(samples[DIRECT])
    added = {title: median(taken) - direct for title, taken in samples.items()}
    print("| Path | A call, µs | Times a direct call | Added, µs |\n| --- | ---: | ---: | ---: |")
    for title, extra in added.items():
        print(f"| {title} | {(direct + extra) * 1e6:,.0f} | {1 + extra / direct:.2f} | {extra * 1e6:,.0f} |")
    for peer in (PROXY, SHARED):
        print(f"\nsurehand adds {added[GATEWAY] / added[peer]:.2f} of what is added by {peer}.")
    return added[GATEWAY] <= added[PROXY] / 2


if __name__ == "__main__":
    for each in (OURS, SDK, FASTMCP):
        each.install()
    subprocess.run([OURS.python, "-m", "pip", "install", "-qq", "--constraint", PINS, "mcp[skills]"], check=True)
    with tempfile.TemporaryDirectory() as project:
        sys.exit(0 if report(measure(Path(project))) else 1)
