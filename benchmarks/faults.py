"""Kill the processes that make keyed writes, and check that no effect happens twice and no success is made up.

Each effect is a line in a ledger, a plain file that surehand knows nothing of. Prints a Markdown table.
Exit status: 0 when every check holds, 1 when one does not. Needs Linux or macOS.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surehand import Result, SkillError, SkillSet, skill

PROCESSES = 4
COPIES = 2  # Each write is sent by this many processes, at about the same time.
AT_ONCE = 4  # Calls in flight in each process, besides those that wait for a killed one's key.
REFUSED = 0.02  # The share of tries that fail before their effect.
LINE = 42  # Bytes of a ledger line.
PRELOADED = [
    *(f"surehand.{name}" for name in ("skillset", "calling.claims", "defining.functions", "store.entries")),
    *("surehand.store.migrations", "sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite", "psycopg"),
]


@dataclass(frozen=True)
class Run:
    """One store, one ledger and the writes to make."""

    store: str
    folder: Path
    writes: int
    seed: int = 0

    @property
    def ledger(self) -> Path:
        return self.folder / "ledger"

    def log(self, worker: int) -> Path:
        return self.folder / f"worker-{worker}"

    def share(self, worker: int) -> list[int]:
        dice = random.Random(self.seed)
        return [number for number in range(self.writes) if worker in dice.sample(range(PROCESSES), COPIES)]


@dataclass(frozen=True)
class Report:
    """What a run came to. `twice`, `made_up` and `lost` must be zero."""

    kills: int
    seconds: float
    answers: int
    unknown: int
    unknown_but_happened: int
    twice: int
    made_up: int
    lost: int


def append(file: Path, line: str) -> None:
    """One system call, so that a kill leaves the line whole or absent."""
    with file.open("ab", buffering=0) as opened:
        opened.write(f"{line}\n".encode())


def skills_of(run: Run, refused: float) -> SkillSet:
    def effect(number: int) -> str:
        if random.random() < refused:
            raise SkillError("The bank is busy.", "unavailable")
        append(run.ledger, f"{number:08} {(receipt := uuid.uuid4().hex)}")
        return receipt

    @skill
    def pay(number: int) -> str:
        """Pay from a thread."""
        time.sleep(random.uniform(0, 0.002))
        receipt = effect(number)
        time.sleep(random.uniform(0, 0.002))
        return receipt

    @skill
    async def pay_async(number: int) -> str:
        """Pay from the loop."""
        await asyncio.sleep(random.uniform(0, 0.002))
        receipt = effect(number)
        await asyncio.sleep(random.uniform(0, 0.002))
        return receipt

    return SkillSet([pay, pay_async], run.store)


async def send(skills: SkillSet, number: int) -> Result:
    """As a client would: the same request again for as long as the answer says that it may be."""
    while True:
        result = await skills.call("pay_async" if number % 2 else "pay", {"number": number}, key=f"payment-{number}")
        if not (result.error and result.error.retryable):
            return result
        await asyncio.sleep(0.01)


def read_log(file: Path) -> list[list[Any]]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def work(run: Run, worker: int) -> None:
    """Carry on from this worker's log. What a killed process had sent, and not heard back from, is sent again last."""
    skills, log = skills_of(run, REFUSED), run.log(worker)
    is_answered = {entry[0]: len(entry) > 1 for entry in read_log(log)}
    numbers = [number for number in run.share(worker) if number not in is_answered]
    numbers += [number for number, answered in is_answered.items() if not answered]

    async def one(number: int) -> None:
        append(log, json.dumps([number]))
        result = await send(skills, number)
        append(log, json.dumps([number, result.error.code if result.error else "ok", result.value]))

    async def lane(group: asyncio.TaskGroup, waiting: Iterable[int]) -> None:
        for number in waiting:
            await asyncio.wait([group.create_task(one(number))], timeout=0.5)

    async def main() -> None:
        waiting = iter(numbers)
        async with asyncio.TaskGroup() as group:
            for _ in range(AT_ONCE):
                group.create_task(lane(group, waiting))

    asyncio.run(main())


def drive(run: Run, kills: int) -> int:
    """Run the workers to their end, killing one whenever the ledger passes a random mark. Returns the kills."""
    context = multiprocessing.get_context("forkserver")  # So that a restart does not pay for the imports again.
    context.set_forkserver_preload(PRELOADED)
    dice, killed = random.Random(run.seed), 0

    def start(worker: int) -> Any:
        run.log(worker).touch()
        process = context.Process(target=work, args=(run, worker), daemon=True)
        process.start()
        return process

    run.ledger.touch()
    workers = [start(worker) for worker in range(PROCESSES)]
    for mark in sorted(dice.sample(range(1, run.writes * 4 // 5), kills)):
        while run.ledger.stat().st_size < mark * LINE and any(process.is_alive() for process in workers):
            time.sleep(0.005)
        time.sleep(dice.uniform(0, 0.02))
        if alive := [worker for worker, process in enumerate(workers) if process.is_alive()]:
            victim = dice.choice(alive)
            workers[victim].kill()
            workers[victim].join()
            killed += workers[victim].exitcode == -9
            workers[victim] = start(victim)
    for process in workers:
        process.join()
        if process.exitcode:
            raise RuntimeError(f"A worker ended with status {process.exitcode}.")
    return killed


def effects(run: Run) -> list[tuple[int, str]]:
    return [(int(line[:8]), line[9:]) for line in run.ledger.read_text().splitlines()]


async def settle_and_repeat(run: Run) -> tuple[list[bool], list[list[Any]]]:
    """Settle each unknown write by the ledger, as a person would, and then send every write once more."""
    receipts, happened = dict(effects(run)), []
    async with skills_of(run, refused=0) as skills:
        for call in skills.store.keys.unknown():
            receipt = receipts.get(call.arguments["number"])
            skills.store.keys.settle(call.call_id, happened=receipt is not None, value=receipt)
            happened.append(receipt is not None)
        results = [await send(skills, number) for number in range(run.writes)]
    return happened, [[number, "ok" if result.ok else "failed", result.value] for number, result in enumerate(results)]


def measure(run: Run, kills: int) -> Report:
    started = time.perf_counter()
    killed = drive(run, kills)
    seconds = time.perf_counter() - started
    answers = [entry for worker in range(PROCESSES) for entry in read_log(run.log(worker)) if len(entry) > 1]
    happened, last_answers = asyncio.run(settle_and_repeat(run))
    ledger = effects(run)
    times, real = Counter(number for number, _ in ledger), set(ledger)
    return Report(
        kills=killed,
        seconds=seconds,
        answers=len(answers),
        unknown=len(happened),
        unknown_but_happened=sum(happened),
        twice=sum(count > 1 for count in times.values()),
        made_up=sum(code == "ok" and (number, value) not in real for number, code, value in answers + last_answers),
        lost=sum(code != "ok" or number not in times for number, code, _ in last_answers),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writes", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=120)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    options = parser.parse_args()
    print("| Store | Writes | Kills | Unknown (had happened) | Twice | Made up | Lost | Writes/s | Answers/s |")
    print("| --- |" + " ---: |" * 8)
    has_failed = False
    for database in options.databases:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            store = f"sqlite:///{folder / 'store.db'}"
            if database == "postgresql":
                sys.path.append(str(Path(__file__).parent.parent / "tests"))
                from servers import Postgres

                if not Postgres.programs():
                    parser.error("PostgreSQL is not installed. Install it, or pass --databases sqlite.")
                store = stack.enter_context(Postgres()).new_database()
            found = measure(Run(store, folder, options.writes, options.seed), options.kills)
        print(
            f"| {database} | {options.writes:,} | {found.kills} | {found.unknown} ({found.unknown_but_happened}) "
            f"| {found.twice} | {found.made_up} | {found.lost} "
            f"| {options.writes / found.seconds:,.0f} | {found.answers / found.seconds:,.0f} |",
            flush=True,
        )
        has_failed |= bool(found.twice or found.made_up or found.lost or found.kills < options.kills)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
