"""How long the console's requests take with many records, on a real server.

    python benchmarks/console.py [--records 100000] [--store URL] [--analyze]

The store must be empty; the default is a new SQLite file. The records are spread over 29 days, 50 users and 20 skills.
A third of the traces are an agent's run of three records, and 5% of calls fail. For scale, the last line is
`surehand logs --summary`'s query, which has SQL rank the same rows.
"""

import argparse
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count, islice
from typing import Any

import httpx

from surehand import Context, Store
from surehand.store.records import MODEL, Filter

NOW = datetime.now(UTC)


def records(total: int) -> Iterator[dict[str, Any]]:
    chance, numbers = random.Random(1), count()
    for trace in count():
        user, skill = f"user{chance.randrange(50)}", f"skill{chance.randrange(20)}"
        for name in (MODEL, skill, MODEL) if chance.random() < 1 / 3 else (skill,):
            number = next(numbers)
            yield {
                "call_id": f"call{number}",
                "trace_id": f"trace{trace}",
                "timestamp": (NOW - timedelta(days=29) * (1 - number / total)).isoformat(),
                "user": user,
                "skill": name,
                "arguments": {"text": "x" * 300},
                "repairs": [],
                "outcome": "not_found" if name != MODEL and chance.random() < 0.05 else "ok",
                "duration_ms": chance.lognormvariate(3, 1),
            }


def report(label: str, work: Callable[[], object]) -> None:
    times = []
    for _ in range(12):
        started = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - started))
    print(f"{label:46}{statistics.median(times[1:]):8.0f} ms{max(times[1:]):8.0f} ms", flush=True)


def measure(client: httpx.Client, operator: str, user: str, total: int) -> None:
    def get(token: str, path: str, query: dict[str, Any]) -> None:
        client.get(path, params=query, headers={"Authorization": f"Bearer {token}"}).raise_for_status()

    month = {"since": (NOW - timedelta(days=30)).isoformat()}
    day = {"since": (NOW - timedelta(days=1)).isoformat(), "seconds": 1800, "steps": 48}
    days = month | {"seconds": 86400, "steps": 30}
    for label, *request in [
        ("Timeline, first page", operator, "/traces", month),
        ("Timeline, a page 99% of the way back", operator, "/traces", month | {"before": total // 100}),
        ("Timeline, one skill's errors", operator, "/traces", month | {"skill": "skill3", "outcome": "error"}),
        ("Timeline, a filter that nothing fits", operator, "/traces", month | {"outcome": "timeout"}),
        ("Timeline, as one user", user, "/traces", month),
        ("Timeline, by id", operator, "/traces", {"id": "trace77"}),
        ("Charts, 24 hours", operator, "/traces/chart", day),
        ("Charts, 30 days (every record)", operator, "/traces/chart", days),
        ("Charts, 30 days, as one user", user, "/traces/chart", days),
        *((f"GET {path}", operator, path, {}) for path in ("/me", "/skills", "/approvals", "/unknown", "/jobs")),
    ]:
        report(label, partial(get, *request))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--store")
    parser.add_argument("--analyze", action="store_true", help="Gather statistics now, as autovacuum soon would.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        url = options.store or f"sqlite:///{folder}/store.db"
        with closing(Store(url)) as store:
            if store.records.find(Filter(), limit=1):
                sys.exit("The store has records. Name an empty one.")
            made = islice(records(options.records), options.records)
            while batch := list(islice(made, 5000)):
                store.records.write(batch)
            if options.analyze:
                with store.database.transaction() as connection:
                    connection.exec_driver_sql("analyze")
            tokens = [store.tokens.create(Context(user="user7", roles=roles))[1] for roles in (["operator"], [])]
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            line = [sys.executable, "-m", "surehand", "serve", "-s", "surehand.bundled", "--store", url]
            with (
                subprocess.Popen([*line, "--port", str(port)], cwd=folder, stderr=subprocess.DEVNULL) as server,
                httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
            ):
                try:
                    while server.poll() is None:
                        with suppress(httpx.ConnectError):
                            client.get("/healthz")
                            break
                        time.sleep(0.2)
                    print(f"{f'{options.records:,} records':46}{'median':>11}{'slowest':>11}")
                    measure(client, tokens[0], tokens[1], options.records)
                finally:
                    server.terminate()
            report("For scale: a summary ranked in SQL", lambda: store.records.summarise(Filter()))


if __name__ == "__main__":
    main()
