"""Measure surehand beside its peers, and print the figures and the targets as Markdown.

Exit status: 0 when every measured target is met, 1 when one is missed, 2 when the run itself fails.
"""

import argparse
import json
import os
import platform
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

from environments import CONTENDERS, FLOOR, OURS, BenchmarkError, Contender
from probes.answers import expect, value_in

BATCH_SECONDS = 0.02
WARM_UP_CALLS = 200
FEW, MANY = 1_000, 10_000


@dataclass(frozen=True)
class Column:
    title: str
    unit: float  # What one printed unit is, in seconds or bytes.


ASYNC = Column("Async call, µs", 1e-6)
SYNC = Column("Sync call, µs", 1e-6)
START = Column("Start, ms", 1e-3)
MEMORY = Column("Memory, MiB", 2**20)
DEFINE_FEW = Column(f"{FEW:,} skills, ms", 1e-3)
DEFINE_MANY = Column(f"{MANY:,} skills, ms", 1e-3)
FOLDERS = Column(f"{FEW:,} folders, ms", 1e-3)
COLUMNS = [ASYNC, SYNC, START, MEMORY, DEFINE_FEW, DEFINE_MANY, FOLDERS]


@dataclass
class Run:
    """Who takes part, and what has been measured so far."""

    contenders: list[Contender]
    quick: bool
    samples: dict[tuple[Column, Contender], list[float]] = field(default_factory=lambda: defaultdict(list))
    on_the_loop: set[Contender] = field(default_factory=set)

    def turns(self, *, full: int, quick: int) -> Iterator[Contender]:
        """Yield everyone once a round, in a new order each time, so that noise falls on all alike."""
        for _ in range(quick if self.quick else full):
            yield from random.sample(self.contenders, len(self.contenders))

    def figure(self, column: Column, contender: Contender) -> float | None:
        samples = self.samples.get((column, contender))
        return median(samples) if samples else None


def measure_calls(run: Run, kind: str, column: Column) -> None:
    with ExitStack() as stack:
        probes, batch = {}, {}
        for contender in run.contenders:
            probe = probes[contender] = stack.enter_context(contender.probe("calls", kind))
            if json.loads(probe.read()):
                run.on_the_loop.add(contender)
            for _ in range(2):  # The first batch warms up; the second sizes the rest.
                probe.send(WARM_UP_CALLS)
                batch[contender] = max(50, round(BATCH_SECONDS / float(probe.read())))
        for contender in run.turns(full=75, quick=15):
            probes[contender].send(batch[contender])
            run.samples[column, contender].append(float(probes[contender].read()))


def measure_start(run: Run) -> None:
    for contender in run.contenders:  # Untimed: fills the page cache and compiles the probe.
        with contender.probe("start") as probe:
            probe.process.communicate()
    for contender in run.turns(full=15, quick=3):
        start = perf_counter()
        with contender.probe("start") as probe:
            answer = probe.read()
            run.samples[START, contender].append(perf_counter() - start)
            run.samples[MEMORY, contender].append(float(probe.read()))
        expect(value_in(answer), 3)


def measure_defining(run: Run) -> None:
    for contender in run.turns(full=5, quick=1):
        sizes = {DEFINE_FEW: FEW, DEFINE_MANY: MANY} if contender == OURS else {DEFINE_FEW: FEW}
        for column, count in sizes.items():
            with contender.probe("define", count) as probe:
                run.samples[column, contender].append(float(probe.read()))
        if contender == OURS:
            with contender.probe("folders", FEW) as probe:
                run.samples[FOLDERS, contender].append(float(probe.read()))


SECTIONS: dict[str, Callable[[Run], None]] = {
    "async": partial(measure_calls, kind="async", column=ASYNC),
    "sync": partial(measure_calls, kind="sync", column=SYNC),
    "start": measure_start,
    "define": measure_defining,
}


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    met: bool


def judge(run: Run) -> Iterator[Verdict]:
    """Yield a verdict on each target that this run has the figures for."""
    peers = [contender for contender in run.contenders if contender.role == "peer"]
    for column, target, least in [
        (ASYNC, "Async call: at least 3× as fast as the fastest peer", 3),
        (SYNC, "Sync call: no slower than the fastest peer", 1),
        (DEFINE_FEW, f"{FEW:,} skills: faster than every peer", 1),
    ]:
        theirs = {peer.title: figure for peer in peers if (figure := run.figure(column, peer))}
        if (ours := run.figure(column, OURS)) and theirs:
            fastest = min(theirs, key=theirs.__getitem__)
            ratio = theirs[fastest] / ours
            yield Verdict(target, f"{ratio:.2f}× as fast as {fastest}", ratio >= least)
    for column, target, baseline, most in [
        (START, "Start: within 1.5× of bare pydantic", run.figure(START, FLOOR), 1.5),
        (MEMORY, "Memory: within 1.5× of bare pydantic", run.figure(MEMORY, FLOOR), 1.5),
        (DEFINE_MANY, f"{MANY:,} skills: within 10× of {FEW:,}", run.figure(DEFINE_FEW, OURS), 10),
    ]:
        if (ours := run.figure(column, OURS)) and baseline:
            yield Verdict(target, f"{ours / baseline:.2f}×", ours / baseline <= most)
    fastmcp = next((run.figure(DEFINE_FEW, peer) for peer in peers if peer.name == "fastmcp"), None)
    if (ours := run.figure(FOLDERS, OURS)) and fastmcp:
        target = f"{FEW:,} folders: listed 10× as fast as FastMCP defines as many tools"
        yield Verdict(target, f"{fastmcp / ours:.2f}× as fast", fastmcp / ours >= 10)


def cell(run: Run, column: Column, contender: Contender) -> str:
    figure, ours = run.figure(column, contender), run.figure(column, OURS)
    if figure is None:
        return ""
    units = figure / column.unit
    text = f"{units:,.0f}" if units >= 100 else f"{units:.1f}"
    if ours and contender != OURS:
        text += f" ({figure / ours:.2f}×)"
    return f"{text} †" if column == SYNC and contender in run.on_the_loop else text


def table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> str:
    rule = ["---", *[align] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    cpu = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    python = f"{platform.python_implementation()} {platform.python_version()}"
    return f"{cpu}, {os.cpu_count()} cores, {platform.system()}, {python}"


def report(run: Run, verdicts: Sequence[Verdict]) -> str:
    columns = [column for column in COLUMNS if any(run.figure(column, each) for each in run.contenders)]
    rows = [
        [f"{each.title} {each.version()}", *(cell(run, column, each) for column in columns)] for each in run.contenders
    ]
    parts = [
        f"{machine()}. {'A quick run; medians' if run.quick else 'Medians'}, and lower is better.\n"
        "In brackets: the figure divided by surehand's.",
        table(["Library", *(column.title for column in columns)], rows, "---:"),
    ]
    if SYNC in columns and run.on_the_loop:
        parts.append("† Runs the handler on the event loop, with no thread, so a slow handler blocks everything else.")
    if verdicts:
        rows = [[each.target, each.measured, "met" if each.met else "**missed**"] for each in verdicts]
        parts.append(table(["Target", "Measured", "Verdict"], rows, "---"))
    return "\n\n".join(parts)


def main() -> int:
    names = [contender.name for contender in CONTENDERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="take fewer samples of the same work")
    parser.add_argument("--sections", nargs="+", choices=list(SECTIONS), default=list(SECTIONS), help="default: all")
    parser.add_argument("--contenders", nargs="+", choices=names, default=names, help="default: all")
    options = parser.parse_args()

    run = Run([contender for contender in CONTENDERS if contender.name in options.contenders], options.quick)
    try:
        for contender in run.contenders:
            contender.install()
        for section in options.sections:
            print(f"Measuring: {section}", file=sys.stderr)
            SECTIONS[section](run)
    except (BenchmarkError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    verdicts = list(judge(run))
    print(report(run, verdicts))
    return 0 if all(verdict.met for verdict in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
