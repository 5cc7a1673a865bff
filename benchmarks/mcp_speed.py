"""Measure `surehand mcp` beside FastMCP and the SDK's own server, on stdio, and print the figures as Markdown.

Exit status: 0 when every target is met, 1 when one is missed.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from statistics import median
from time import perf_counter
from typing import Any

from environments import HERE, PINS, Contender, Probe
from probes.answers import expect, value_in

OURS = Contender("surehand_mcp", "surehand", "surehand", "ours")
SDK = Contender("mcp", "mcp SDK", "mcp")
FASTMCP = Contender("fastmcp", "FastMCP", "fastmcp")
CONTENDERS = [OURS, SDK, FASTMCP]
# How many times our time a peer's must be.
TARGETS = {FASTMCP: ("1.3× better than FastMCP", 1.3), SDK: ("within 15% of the SDK", 1 / 1.15)}

STARTS, WARM_UP_CALLS, BATCHES, CALLS_A_BATCH = 9, 200, 30, 50
TOOLS = {"Async calls a second": "add", "Sync calls a second": "add_sync"}
START, FIRST_CALL = "Start to tool list, ms", "Start to first result, ms"
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}

Samples = dict[str, dict[Contender, list[float]]]
ids = count()


@contextmanager
def started(contender: Contender, folder: str) -> Iterator[Probe]:
    file = HERE / "probes" / "mcp_server.py"
    words = ["-m", "surehand", "mcp", "-s", file] if contender is OURS else ["-P", file, contender.name]
    variables = {key: os.environ[key] for key in ("PATH", "HOME", "LD_LIBRARY_PATH") if key in os.environ}
    command, pipe = [contender.python, *words], subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, env=variables, stdin=pipe, stdout=pipe, text=True) as process:
        yield Probe(contender.title, process)


def ask(server: Probe, method: str, **params: object) -> Any:
    """Plain lines: the SDK's client would cost as much as the server, and hide the differences."""
    server.send(json.dumps({"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params | {"_meta": META}}))
    return json.loads(server.read())["result"]


def call(server: Probe, tool: str, number: int) -> None:
    result = ask(server, "tools/call", name=tool, arguments={"a": number, "b": 1})
    expect(value_in(result["content"][0]["text"]), number + 1)


def turns(rounds: int) -> Iterator[Contender]:
    """Everyone once a round, in a new order each time, so that noise falls on all alike."""
    for _ in range(rounds):
        yield from random.sample(CONTENDERS, len(CONTENDERS))


def measure(folder: str) -> Samples:
    """Seconds, one sample a round."""
    samples: Samples = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        servers = {contender: stack.enter_context(started(contender, folder)) for contender in CONTENDERS}
        for server in servers.values():
            for number in range(WARM_UP_CALLS):
                for tool in TOOLS.values():
                    call(server, tool, number)
        for column, tool in TOOLS.items():
            for contender in turns(BATCHES):
                began = perf_counter()
                for number in range(CALLS_A_BATCH):
                    call(servers[contender], tool, number)
                samples[column][contender].append((perf_counter() - began) / CALLS_A_BATCH)
    for contender in turns(STARTS):
        began = perf_counter()
        with started(contender, folder) as server:
            listed = {tool["name"] for tool in ask(server, "tools/list")["tools"]}
            expect(listed - {"read_result"}, set(TOOLS.values()))
            samples[START][contender].append(perf_counter() - began)
            call(server, "add", 1)
            samples[FIRST_CALL][contender].append(perf_counter() - began)
    return samples


def report(samples: Samples) -> bool:
    """Print the tables, and say whether every target is met."""
    print(f"| Server | {' | '.join(samples)} |\n| --- |{' ---: |' * len(samples)}")
    for contender in CONTENDERS:
        seconds = {column: median(samples[column][contender]) for column in samples}
        cells = [f"{1 / each if column in TOOLS else each * 1000:,.0f}" for column, each in seconds.items()]
        print(f"| {contender.title} {contender.version()} | {' | '.join(cells)} |")
    print("\n| Target | The peer's time over ours | Verdict |\n| --- | ---: | --- |")
    verdicts = []
    for peer, (target, least) in TARGETS.items():
        for column, taken in samples.items():
            # Round by round, since the machine's load drifts.
            ratio = median(theirs / ours for theirs, ours in zip(taken[peer], taken[OURS], strict=True))
            verdicts.append(ratio >= least)
            print(f"| {column.removesuffix(', ms')}: {target} | {ratio:.2f}× | {'met' if verdicts[-1] else 'missed'} |")
    return all(verdicts)


if __name__ == "__main__":
    for each in CONTENDERS:
        each.install()
    subprocess.run([OURS.python, "-m", "pip", "install", "-qq", "--constraint", PINS, "mcp[skills]"], check=True)
    with tempfile.TemporaryDirectory() as project:
        sys.exit(0 if report(measure(project)) else 1)
