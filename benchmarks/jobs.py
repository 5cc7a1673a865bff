"""Jobs under kills and a deploy, and their speed beside bare DBOS. Prints Markdown tables.

Each effect is a line in a ledger, a plain file that surehand knows nothing of.
Exit status: 0 when every check of the fault run holds, 1 when one does not. Needs Linux or macOS.
"""

import argparse
import asyncio
import multiprocessing
import random
import sqlite3
import statistics
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from surehand import Context, Job, Jobs, SkillSet, Worker, skill

NewStore = Callable[[], str]
CONCURRENCY = 16
KINDS = ["pay"] * 4 + ["pay_async"] * 2 + ["look", "put", "order", "order"]
STEPS = 3
PRELOADED = [
    *(f"surehand.{name}" for name in ("jobs.worker", "jobs.engine", "defining.functions", "folders.source")),
    *("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite", "psycopg"),
]
SOURCE = """
import asyncio, random, time, uuid
from surehand import Context, SkillError, skill

def effect(mark):
    if random.random() < 0.02:
        raise SkillError("Refused.")
    receipt = uuid.uuid4().hex
    with open({ledger!r}, "ab", buffering=0) as ledger:  # One system call, so a kill leaves it whole or absent.
        ledger.write(f"{{mark}} {{receipt}} {release}\\n".encode())
    return receipt

def slowly(mark: str) -> str:
    "Act from a thread."
    time.sleep(random.uniform(0, 0.03))
    receipt = effect(mark)
    time.sleep(random.uniform(0, 0.03))
    return receipt

pay = skill(slowly, name="pay")
look = skill(slowly, name="look", effect="read")
put = skill(slowly, name="put", effect="idempotent")

@skill
async def pay_async(mark: str) -> str:
    "Act from the loop."
    await asyncio.sleep(random.uniform(0, 0.03))
    receipt = effect(mark)
    await asyncio.sleep(random.uniform(0, 0.03))
    return receipt

@skill(workflow=True)
async def order(mark: str, context: Context) -> list[str]:
    "Act in steps."
    return [(await context.call("pay", {{"mark": f"{{mark}}.{{step}}"}})).unwrap() for step in range({steps})]
"""

processes = multiprocessing.get_context("forkserver")  # So that a restart does not pay for the imports again.
processes.set_forkserver_preload(PRELOADED)


def work(source: Path, store: str) -> None:
    with Worker(SkillSet.load(source, store=store), concurrency=CONCURRENCY):
        threading.Event().wait()


def is_true(job: Job, receipts: dict[str, list[str]], settled: bool) -> bool:
    """Whether the ledger bears out a job's state."""
    mark = job.arguments["mark"]
    if job.state == "outcome_unknown":
        return job.skill not in ("look", "put") and not settled
    if job.skill == "order":
        done = [receipt for step in range(STEPS) for receipt in receipts[f"{mark}.{step}"]]
        return job.result == done if job.state == "done" else len(done) < (STEPS if job.state == "failed" else 1)
    if job.state == "done":
        return job.result in receipts[mark]
    return not receipts[mark] or (job.state == "failed" and job.skill in ("look", "put"))


def faults(store: str, folder: Path, workers: int, count: int, kills: int, seed: int) -> tuple[str, bool]:
    """Kill a worker whenever the ledger passes a random mark. Halfway, change the code and replace every worker."""
    dice, ledger, source = random.Random(seed), folder / "ledger", folder / f"shop_{uuid.uuid4().hex}.py"
    ledger.touch()

    def deploy(release: str) -> None:
        source.write_text(SOURCE.format(ledger=str(ledger), release=release, steps=STEPS))

    def start() -> Any:
        (process := processes.Process(target=work, args=(source, store), daemon=True)).start()
        return process

    def lines() -> list[list[str]]:
        return [line.split() for line in ledger.read_text().splitlines()]

    def is_busy() -> bool:
        is_left = any(jobs.list_sync(state=state, limit=1) for state in ("scheduled", "running", "scheduled"))
        return is_left and time.monotonic() < gives_up

    def at_rest() -> tuple[list[Job], dict[str, list[str]]]:
        while is_busy():
            time.sleep(0.2)
        receipts = defaultdict(list)
        for mark, receipt, _ in lines():
            receipts[mark].append(receipt)
        return [job for id in ids if (job := jobs.get_sync(id))], receipts

    deploy("old")
    with SkillSet.load(source, store=store) as skills:
        jobs, ids = Jobs(skills), []
        for number in range(count):
            at = datetime.now(UTC) + timedelta(seconds=dice.uniform(0, count / 50)) if number % 5 == 0 else None
            ids.append(jobs.submit_sync(dice.choice(KINDS), {"mark": str(number)}, at=at).unwrap().id)
            if number % 50 == 49:
                jobs.cancel_sync(ids[-1]).unwrap()
        running, killed, gives_up = [start() for _ in range(workers)], 0, time.monotonic() + 120 + count
        try:
            for number, mark in enumerate(sorted(dice.sample(range(1, count * 4 // 5), kills))):
                while len(lines()) < mark and is_busy():
                    time.sleep(0.02)
                if is_deploy := number == kills // 2:
                    deploy("newer")
                for victim in range(workers) if is_deploy else [dice.randrange(workers)]:
                    running[victim].kill()
                    running[victim].join()
                    killed += running[victim].exitcode == -9
                    running[victim] = start()
            first, receipts = at_rest()
            untrue = {job.id for job in first if not is_true(job, receipts, settled=False)}
            unknown = skills.store.keys.unknown()
            for call in unknown:  # As a person would, by the ledger.
                found = receipts[call.arguments["mark"]]
                skills.store.keys.settle(call.call_id, happened=bool(found), value=found[0] if found else None)
            ends = time.monotonic() + 10
            while jobs.list_sync(state="outcome_unknown") and time.monotonic() < ends:
                time.sleep(0.2)
            last, receipts = at_rest()
        finally:
            for process in running:
                process.kill()
    untrue |= {job.id for job in last if not is_true(job, receipts, settled=True)}
    repeatable = {job.arguments["mark"] for job in last if job.skill in ("look", "put")}
    twice = sum(len(found) > 1 for mark, found in receipts.items() if mark not in repeatable)
    lost = count - sum(job.has_ended and (not job.error or job.error.code == "failed") for job in last)
    states, releases = Counter(job.state for job in first), {release for *_, release in lines()}
    counts = [states[state] for state in ("done", "failed", "cancelled", "outcome_unknown")]
    row = " | ".join(map(str, [workers, f"{count:,}", killed, *counts, lost, twice, len(untrue)]))
    return row, not (lost or twice or untrue) and killed >= kills and len(releases) == 2


@skill
async def nothing(number: int = 0) -> int:
    """Do nothing, as a write."""
    return number


def ours(store: str, count: int) -> tuple[float, float]:
    """Jobs a second: submitted one by one, and then run. The second is timed from the first job's start."""
    with SkillSet([nothing], store) as skills:
        jobs = Jobs(skills)
        jobs.cancel_sync(jobs.submit_sync("nothing", at="in 1 hour").unwrap().id)
        started = time.perf_counter()
        ids = [jobs.submit_sync("nothing", {"number": number}).unwrap().id for number in range(count)]
        submitting = time.perf_counter() - started
        with Worker(skills, concurrency=CONCURRENCY):
            jobs.wait_sync(ids[-1])
            done: list[Any] = [jobs.wait_sync(id) for id in ids]
    assert all(job.state == "done" for job in done)
    running = max(job.ended for job in done) - min(job.started for job in done)
    return count / submitting, count / running.total_seconds()


def bare(store: str, count: int) -> tuple[float, float]:
    """The same for a DBOS workflow of one step, on a queue that is set up as ours is."""
    from dbos import DBOS, DBOSClient

    from surehand.jobs.engine import POLL_SECONDS

    if store.startswith("sqlite"):
        with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as connection:
            connection.execute("PRAGMA journal_mode=WAL")
    DBOS.migrate(store)
    client, times, has_ended = DBOSClient(system_database_url=store), [], threading.Event()
    options: Any = {"workflow_name": "job", "queue_name": "jobs", "app_version": "1"}
    started = time.perf_counter()
    for number in range(count):
        client.enqueue(options, number)
    submitting = time.perf_counter() - started
    DBOS(config={"name": "bare", "system_database_url": store, "application_version": "1", "log_level": "WARNING"})
    step = DBOS.step(name="step")(lambda number: number)

    @DBOS.workflow(name="job")
    def job(number: int) -> None:
        times.append(time.perf_counter())
        step(number)
        times.append(time.perf_counter())
        DBOS.wake_queue("jobs")
        if len(times) == 2 * count:
            has_ended.set()

    DBOS.launch()
    DBOS.register_queue("jobs", worker_concurrency=CONCURRENCY, polling_interval_sec=POLL_SECONDS)
    has_ended.wait()
    DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=5)
    client.destroy()
    return count / submitting, count / (max(times) - min(times))


def speed(new_store: NewStore, count: int, rounds: int = 3) -> str:
    found = [(*ours(new_store(), count), *bare(new_store(), count)) for _ in range(rounds)]
    submitted, run, bare_submitted, bare_run = map(statistics.median, zip(*found, strict=True))
    ratios = sorted(each[1] / each[3] for each in found)
    spread = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return f"{run:.0f} | {bare_run:.0f} | {spread} | {submitted:.0f} | {bare_submitted:.0f}"


def lateness(jobs: Jobs, count: int = 40) -> str:
    """Of jobs that come due one by one, with a worker that is otherwise idle."""
    dice, now = random.Random(0), datetime.now(UTC)
    times = [now + timedelta(seconds=dice.uniform(3, 13)) for _ in range(count)]
    ids = [jobs.submit_sync("nothing", at=at).unwrap().id for at in times]
    done: list[Any] = [jobs.wait_sync(id) for id in ids]
    late = [(job.started - job.due).total_seconds() for job in done]
    return f"{statistics.median(late):.2f} ({max(late):.2f})"


def fill(skills: SkillSet, count: int) -> None:
    """Copy a waiting job's rows, ours and DBOS's, for 1,000 users. Submitting so many would take minutes."""
    from sqlalchemy import MetaData, Table

    from surehand.jobs.queue import SCHEMA, entry_id
    from surehand.jobs.table import hash_of
    from surehand.store.tables import entries as jobs

    with skills.store.database.transaction() as connection:
        job = connection.execute(jobs.select().where(jobs.c.state == "scheduled").limit(1)).one()
        ids = [f"{int(time.time() * 1e6):013x}{number:08x}" for number in range(count)]
        copies = [{"id": id, "call_id": id, "owner": hash_of(str(number % 1000))} for number, id in enumerate(ids)]
        connection.execute(jobs.insert(), [job._asdict() | copy for copy in copies])
        schema = SCHEMA if connection.dialect.name == "postgresql" else None
        for name in ("workflow_status", "workflow_input"):
            table = Table(name, MetaData(), schema=schema, autoload_with=connection)
            row = connection.execute(table.select().where(table.c.workflow_uuid == entry_id(job.id, 0))).one()
            model = {column: value for column, value in row._asdict().items() if value is not None}
            connection.execute(table.insert(), [model | {"workflow_uuid": entry_id(id, 0)} for id in ids])


def backlog(store: str, waiting: int) -> list[str]:
    """Median milliseconds, and lateness, with few jobs waiting and then with many."""
    ann = Context("ann")

    async def timings() -> str:
        found = []
        for act in (
            lambda: jobs.submit("nothing", at="in 48 hours", context=ann, key=uuid.uuid4().hex),
            lambda: jobs.list(),
            lambda: jobs.list(context=ann, state="scheduled"),
        ):
            seconds = []
            for _ in range(100):
                started = time.perf_counter()
                await act()
                seconds.append(time.perf_counter() - started)
            found.append(f"{statistics.median(seconds) * 1000:.1f}")
        return " | ".join(found)

    rows = []
    with SkillSet([nothing], store) as skills:
        jobs = Jobs(skills)
        for more in (0, waiting):
            if more:
                fill(skills, more)
            timed = asyncio.run(timings())
            with Worker(skills):
                rows.append(f"{more or 100:,} | {timed} | {lateness(jobs)}")
    return rows


HEADS = {
    "faults": "Workers | Jobs | Kills | Done | Failed | Cancelled | Unknown | Lost | Writes repeated | Untrue states",
    "speed": "Jobs run/s | Bare DBOS | Ratio | Submitted/s | Bare DBOS",
    "backlog": "Waiting | Submit, ms | List, ms | List a user's, ms | Late, s: median (most)",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(HEADS), default=list(HEADS))
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--waiting", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    options, holds = parser.parse_args(), True
    with ExitStack() as stack:

        def folder() -> Path:
            return Path(stack.enter_context(tempfile.TemporaryDirectory()))

        makers: dict[str, NewStore] = {"sqlite": lambda: f"sqlite:///{folder() / 'store.db'}"}
        if "postgresql" in options.databases:
            sys.path.append(str(Path(__file__).parent.parent / "tests"))
            from servers import Postgres

            if not Postgres.programs():
                parser.error("PostgreSQL is not installed. Install it, or pass --databases sqlite.")
            makers["postgresql"] = stack.enter_context(Postgres()).new_database
        for part in options.parts:
            print(f"\n| Store | {HEADS[part]} |\n| --- |{' ---: |' * (HEADS[part].count('|') + 1)}")
            for database in options.databases:
                new_store = makers[database]
                if part == "faults":
                    workers = 1 if database == "sqlite" else 3
                    row, has_held = faults(new_store(), folder(), workers, options.jobs, options.kills, options.seed)
                    rows, holds = [row], holds and has_held
                else:
                    rows = (
                        [speed(new_store, options.jobs)] if part == "speed" else backlog(new_store(), options.waiting)
                    )
                for row in rows:
                    print(f"| {database} | {row} |", flush=True)
    return int(not holds)


if __name__ == "__main__":
    sys.exit(main())
