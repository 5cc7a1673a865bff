"""One record a call."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, case, func, insert, or_, select

from surehand.core.text import dumps
from surehand.store.database import Database, storable
from surehand.store.pruning import Pruner
from surehand.store.tables import records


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

    def write(self, batch: list[dict[str, Any]]) -> None:
        """Add records now. Calls go through the store's `recorder`."""
        self._pruner.now_and_then()
        with self._database.transaction() as connection:
            connection.execute(insert(records), list(map(_row, batch)))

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
