"""One record a call. They are written in batches by a thread, so that no call waits for the disk."""

import json
import logging
import os
import threading
from collections import deque
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, case, func, insert, or_, select

from surehand.core.text import dumps
from surehand.store import StoreError
from surehand.store.database import Database, storable
from surehand.store.pruning import Pruner
from surehand.store.tables import records

_GATHER_SECONDS = 0.2
_MOST_WAITING = 50_000
_BATCH = 1000

logger = logging.getLogger("surehand")


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    """Which records are wanted.

    Attributes:
        outcome: `"ok"`, an error code, or `"error"` for any of those.
        id: A call's id. With an outermost call come those nested in it.
    """

    skill: str | None = None
    user: str | None = None
    outcome: str | None = None
    id: str | None = None
    since: datetime | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        equal = {records.c.skill: self.skill, records.c.user_id: self.user}
        found = [column == storable(value) for column, value in equal.items() if value is not None]
        if self.outcome:
            found.append(records.c.outcome != "ok" if self.outcome == "error" else records.c.outcome == self.outcome)
        if self.id:
            found.append(or_(records.c.call_id == storable(self.id), records.c.trace_id == storable(self.id)))
        if self.since:
            found.append(records.c.at >= self.since.timestamp())
        return found


@dataclass(frozen=True, slots=True)
class Summary:
    """The calls of one skill. `repaired` counts the calls that needed any repair."""

    skill: str
    calls: int
    errors: int
    repaired: int
    p50_ms: float
    p95_ms: float


class Records:
    """The records of one store."""

    def __init__(self, database: Database, keep: float) -> None:
        self._database = database
        self._pruner = Pruner(database, records, lambda now: records.c.at < now - keep)
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._waiting: deque[dict[str, Any]] = deque()
        self._dropped = 0
        self._writer = threading.Lock()
        self._flushing = threading.Lock()
        self._flushed = threading.Event()

    def add(self, record: dict[str, Any]) -> None:
        """Queue a record."""
        if self._process != os.getpid():
            self._reset()
        if len(self._waiting) >= _MOST_WAITING:
            self._dropped += 1
            return
        self._waiting.append(record)
        if self._writer.acquire(blocking=False):
            self._flushed.clear()
            try:
                # Not a daemon, so that the process waits for it. A multiprocessing child runs no exit hooks.
                threading.Thread(target=self._write_soon, name="surehand-records", daemon=False).start()
            except RuntimeError:  # The process is ending.
                self._writer.release()
                self.flush()

    def _write_soon(self) -> None:
        while True:
            try:
                self._flushed.wait(_GATHER_SECONDS)
                self.flush()
            finally:
                self._flushed.clear()
                self._writer.release()
            if not self._waiting or not self._writer.acquire(blocking=False):
                return

    def flush(self) -> None:
        """Write what is queued. Records that cannot be written are dropped, with a warning."""
        with self._flushing:
            while self._waiting and self._process == os.getpid():
                batch = [_row(self._waiting.popleft()) for _ in range(min(_BATCH, len(self._waiting)))]
                try:
                    self._pruner.now_and_then()
                    with self._database.transaction() as connection:
                        connection.execute(insert(records), batch)
                except StoreError as error:
                    logger.warning("%d call records were not kept. %s", len(batch) + len(self._waiting), error)
                    self._waiting.clear()
            if dropped := self._dropped:
                self._dropped = 0
                logger.warning("%d call records were not kept. They came faster than the store took them.", dropped)
        self._flushed.set()

    def find(self, wanted: Filter, *, limit: int = 50, after: int | None = None) -> dict[int, dict[str, Any]]:
        """Records by their number, oldest first: the last ones, or the first ones after a number."""
        query = select(records.c.id, records.c.record).where(*wanted.conditions()).limit(limit)
        if after is None:
            query = query.order_by(records.c.id.desc())
        else:
            query = query.where(records.c.id > after).order_by(records.c.id)
        with self._database.transaction(write=False) as connection:
            return {number: json.loads(text) for number, text in sorted(connection.execute(query).all())}

    def summarise(self, wanted: Filter) -> list[Summary]:
        """A summary for each skill, the busiest first."""
        share = func.cume_dist().over(partition_by=records.c.skill, order_by=records.c.duration_ms).label("share")
        columns = (records.c.skill, records.c.outcome, records.c.repairs, records.c.duration_ms, share)
        calls = select(*columns).where(*wanted.conditions()).subquery().c
        query = select(
            calls.skill,
            func.count(),
            func.count(case((calls.outcome != "ok", 1))),
            func.count(case((calls.repairs > 0, 1))),
            *(func.min(case((calls.share >= part, calls.duration_ms))) for part in (0.5, 0.95)),
        )
        with self._database.transaction(write=False) as connection:
            rows = connection.execute(query.group_by(calls.skill).order_by(func.count().desc(), calls.skill))
            return [Summary(*row) for row in rows]


def _row(record: dict[str, Any]) -> dict[str, Any]:
    return {name: record[name] for name in ("call_id", "trace_id", "outcome", "duration_ms")} | {
        "at": datetime.fromisoformat(record["timestamp"]).timestamp(),
        "user_id": record["user"] and storable(record["user"]),
        "skill": storable(record["skill"]),
        "repairs": len(record["repairs"]),
        "record": storable(dumps(record)),
    }
