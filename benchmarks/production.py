"""The CPU time of the paths that production uses, each as a ratio to its floor in the same run."""

import argparse
import asyncio
import json
import sqlite3
import tempfile
import uuid
from collections.abc import Awaitable, Callable
from itertools import count
from statistics import median
from time import process_time

from pydantic import BaseModel

from surehand import SkillSet, Terms, skill

Work = Callable[[], Awaitable[object]]


class Row(BaseModel):
    id: int
    name: str
    email: str


@skill
async def pay(to: str, amount: int) -> str:
    """Pay."""
    return "paid"


@skill
async def load(rows: list[Row]) -> int:
    """Import rows."""
    return len(rows)


async def compare(contenders: dict[str, Work], rounds: int, batch: int) -> None:
    """Print each one's median beside the first's. They take turns, so that noise falls on all alike."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for round in range(rounds + 1):
        for name, work in contenders.items():
            began = process_time()
            for _ in range(batch):
                await work()
            if round:
                samples[name].append((process_time() - began) / batch)
    floor = median(next(iter(samples.values())))
    for name, seconds in samples.items():
        print(f"| {name} | {median(seconds) * 1e6:,.0f} | {median(seconds) / floor:.2f}× |")


async def keyed(folder: str) -> None:
    bare = sqlite3.connect(f"{folder}/bare.db", isolation_level=None)
    bare.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE keys (id PRIMARY KEY, state)")
    skills, numbers = SkillSet([pay], f"sqlite:///{folder}/keyed.db"), count()

    async def floor() -> None:
        key = uuid.uuid4().hex
        bare.execute("INSERT INTO keys VALUES (?, 'running')", (key,))
        bare.execute("UPDATE keys SET state = 'done' WHERE id = ?", (key,))

    async def write(key: str | None, terms: Terms) -> None:
        (await skills.call("pay", f'{{"to": "ann", "amount": {next(numbers)}}}', key=key, terms=terms)).unwrap()

    contenders: dict[str, Work] = {
        "A bare insert and update, each committed": floor,
        "A keyed write": lambda: write(uuid.uuid4().hex, Terms()),
        "A server's write with no key": lambda: write(None, Terms(served=True)),
    }
    await compare(contenders, rounds=15, batch=100)


async def large(folder: str) -> None:
    text = json.dumps({"rows": [{"id": n, "name": f"name {n}", "email": f"u{n}@ex.com"} for n in range(60_000)]})
    skills = SkillSet([load], f"sqlite:///{folder}/large.db")

    async def send(key: str | None = None, record: bool = False) -> None:
        (await skills.call("load", text, key=key, terms=Terms(record=record))).unwrap()
        skills.store.recorder.flush()

    contenders: dict[str, Work] = {
        f"A plain call with {len(text) / 1e6:.1f} MB of arguments": send,
        "With a key": lambda: send(key=uuid.uuid4().hex),
        "With a record": lambda: send(record=True),
    }
    await compare(contenders, rounds=5, batch=1)


if __name__ == "__main__":
    sections = {"keyed": keyed, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=sections)
    print("| Path | CPU, µs | Ratio |\n| --- | ---: | ---: |")
    for section in parser.parse_args().sections:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(sections[section](folder))
