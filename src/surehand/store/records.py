"""One record a call."""

import json
import math
import time
from array import array
from bisect import bisect_left
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, pairwise
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    FromClause,
    case,
    func,
    insert,
    literal,
    or_,
    select,
    tuple_,
    update,
)

from surehand.core.budget import shortened
from surehand.secrets.redaction import redact
from surehand.store.base import storable
from surehand.store.database import Database
from surehand.store.pruning import Pruner
from surehand.store.tables import entries, records
from surehand.text import dumps

MODEL = "(model)"  # The `skill` of a model's turn.
_NO_ERROR = ("ok", "approval_required")  # A call that waits for a person has not failed.
_ON_ITS_WAY_SECONDS = 2  # For so long after a call's end, its record may still be in some process's queue.
_INTERRUPTED = "The call left no record of its own, as when its process is killed. It may have taken effect."


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    """Which records are wanted.

    Attributes:
        outcome: `"ok"`, an error code, or `"error"` for any of those but `approval_required`.
        no_tenant: Only the records of callers who have no tenant.
        id: A call's id. With an outermost call come those nested in it.
    """

    skill: str | None = None
    user: str | None = None
    tenant: str | None = None
    no_tenant: bool = False
    outcome: str | None = None
    id: str | None = None
    since: datetime | None = None

    def conditions(self, table: FromClause = records) -> list[ColumnElement[bool]]:
        equal = {table.c.skill: self.skill, table.c.user_id: self.user, table.c.tenant: self.tenant}
        found = [column == storable(value) for column, value in equal.items() if value is not None]
        if self.no_tenant:
            found.append(table.c.tenant.is_(None))
        if self.outcome == "error":
            found.append(table.c.outcome.not_in(_NO_ERROR))
        elif self.outcome:
            found.append(table.c.outcome == self.outcome)
        if self.id:
            found.append(or_(table.c.call_id == storable(self.id), table.c.trace_id == storable(self.id)))
        if self.since:
            found.append(table.c.at >= self.since.timestamp())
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


@dataclass(frozen=True, slots=True)
class Trace:
    """An outermost call with those nested in it, or an agent's run.

    Attributes:
        number: Its place in the list, to ask for those before it.
        size: How many records it has. Of a long trace, `records` holds the last.
    """

    id: str
    number: int
    size: int
    records: list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Tally:
    """The calls of a span of time."""

    calls: int = 0
    errors: int = 0
    p50_ms: float | None = None
    p95_ms: float | None = None


@dataclass(frozen=True, slots=True)
class Chart:
    """A span of time as a whole, and in equal steps."""

    whole: Tally
    steps: list[Tally]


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

    def add_interrupted(self) -> None:
        """Give a record to each write in doubt that has none. A killed process leaves only its entry in the ledger."""
        now = time.time()
        is_in_doubt = entries.c.state.in_(["unknown", "running"]) & entries.c.waits_for.is_(None)
        is_over = (entries.c.lease < now) & (func.coalesce(entries.c.ended, 0) < now - _ON_ITS_WAY_SECONDS)
        with self._database.transaction(write=False) as connection:
            if not _unrecorded(connection, is_in_doubt & is_over):
                return
        with self._database.transaction(alone=True) as connection:
            for record in _unrecorded(connection, is_in_doubt & is_over):
                connection.execute(insert(records), _row(record))

    def find(self, wanted: Filter, *, limit: int = 50, after: int | None = None) -> dict[int, dict[str, Any]]:
        """Records by their number, oldest first: the last ones, or the first ones after a number."""
        query = select(records.c.id, records.c.record).where(*wanted.conditions()).limit(limit)
        if after is None:
            query = query.order_by(records.c.id.desc())
        else:
            query = query.where(records.c.id > after).order_by(records.c.id)
        with self._database.transaction(write=False) as connection:
            found = {number: json.loads(text) for number, text in sorted(connection.execute(query).all())}
            _with_settlements(connection, list(found.values()))
        return found

    def summarise(self, wanted: Filter) -> list[Summary]:
        """A summary for each skill, the busiest first."""
        share = func.cume_dist().over(partition_by=records.c.skill, order_by=records.c.duration_ms).label("share")
        columns = (records.c.skill, records.c.outcome, records.c.repairs, records.c.duration_ms, share)
        calls = select(*columns).where(*wanted.conditions()).subquery().c
        query = select(
            calls.skill,
            func.count(),
            func.count(case((calls.outcome.not_in(_NO_ERROR), 1))),
            func.count(case((calls.repairs > 0, 1))),
            *(func.min(case((calls.share >= part, calls.duration_ms))) for part in (0.5, 0.95)),
        )
        with self._database.transaction(write=False) as connection:
            rows = connection.execute(query.group_by(calls.skill).order_by(func.count().desc(), calls.skill))
            return [Summary(*row) for row in rows]

    def traces(self, wanted: Filter, *, limit: int = 25, before: int | None = None, longest: int = 100) -> list[Trace]:
        """The traces that have a wanted record, newest first. Each comes with its other records of that user."""
        other = records.alias()
        # A trace stands where its last wanted record does, so it is on one page only.
        later = select(other.c.id).where(other.c.trace_id == records.c.trace_id, other.c.id > records.c.id)
        is_last = later.where(*wanted.conditions(other)).limit(1).scalar_subquery().is_(None)
        heads = select(records.c.trace_id, records.c.id).where(*wanted.conditions(), is_last)
        if before is not None:
            then = select(other.c.at).where(other.c.id == before).scalar_subquery()
            heads = heads.where(tuple_(records.c.at, records.c.id) < tuple_(then, literal(before, BigInteger)))
        place = func.row_number().over(partition_by=records.c.trace_id, order_by=records.c.id.desc()).label("place")
        size = func.count().over(partition_by=records.c.trace_id).label("size")
        with self._database.transaction(write=False) as connection:
            page = connection.execute(heads.order_by(records.c.at.desc(), records.c.id.desc()).limit(limit)).all()
            members = select(records.c.id, place, size).where(records.c.trace_id.in_([id for id, _ in page]))
            whose = Filter(user=wanted.user, tenant=wanted.tenant, no_tenant=wanted.no_tenant)
            ranked = members.where(*whose.conditions()).subquery()
            query = select(records.c.trace_id, ranked.c.size, records.c.record).join(
                ranked, ranked.c.id == records.c.id
            )
            rows = connection.execute(query.where(ranked.c.place <= longest).order_by(records.c.id)).all()
            found = _with_settlements(connection, [json.loads(row.record) for row in rows])
        sizes = {row.trace_id: row.size for row in rows}
        return [
            Trace(id, number, sizes.get(id, 0), [record for record in found if record["trace_id"] == id])
            for id, number in page
        ]

    def chart(self, wanted: Filter, start: datetime, seconds: float, steps: int) -> Chart:
        """The calls of skills in so many steps of time from `start`. A model's turns are not counted."""
        edges = [start.timestamp() + seconds * step for step in range(steps + 1)]
        query = select(records.c.at, case((records.c.outcome.not_in(_NO_ERROR), 1), else_=0), records.c.duration_ms)
        query = query.where(records.c.at >= edges[0], records.c.at < edges[-1], records.c.skill != MODEL)
        query = query.where(*wanted.conditions()).order_by(records.c.at).execution_options(yield_per=10_000)
        with self._database.transaction(write=False) as connection:
            # Reading the rows and ranking them here is quicker than ranking them in SQL.
            cells = array("d", chain.from_iterable(connection.execute(query)))
        times, failures, durations = cells[0::3], cells[1::3], cells[2::3]

        def tally(first: int, end: int) -> Tally:
            ranked = sorted(durations[first:end])
            if not ranked:
                return Tally()
            p50, p95 = (ranked[math.ceil(len(ranked) * percent / 100) - 1] for percent in (50, 95))
            return Tally(len(ranked), int(sum(failures[first:end])), p50, p95)

        places = [bisect_left(times, edge) for edge in edges]
        return Chart(tally(0, len(times)), [tally(first, end) for first, end in pairwise(places)])


def note_settled(connection: Connection, call_id: str, *, happened: bool, by: str | None) -> None:
    """Put a person's finding in the record of a write in doubt, within the transaction that settles it."""
    for record in _unrecorded(connection, entries.c.call_id == call_id):
        connection.execute(insert(records), _row(record))
    finding = {"happened": happened, "by": by and redact(by), "at": datetime.now(UTC).isoformat()}
    in_doubt = (records.c.call_id == call_id) & (records.c.outcome == "outcome_unknown")
    for number, text in connection.execute(select(records.c.id, records.c.record).where(in_doubt)).all():
        record = json.loads(text) | _settled(finding)
        connection.execute(update(records).where(records.c.id == number).values(_row(record)))


def _settled(finding: dict[str, Any]) -> dict[str, Any]:
    if finding["happened"]:
        return {"outcome": "ok", "error": None, "settled": finding}
    return {"outcome": "failed", "error": "Its outcome was unknown at first. It did not happen.", "settled": finding}


def _with_settlements(connection: Connection, found: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Update those that read as unknown but no longer are: repeats of a settled call, and calls that ended late."""
    in_doubt = [
        (each.get("replay_of") or each["call_id"], each) for each in found if each["outcome"] == "outcome_unknown"
    ]
    if not in_doubt:
        return found
    ids = {call_id for call_id, _ in in_doubt}
    ended = select(entries.c.call_id, entries.c.ended).where(entries.c.call_id.in_(ids), entries.c.state == "done")
    findings = {
        call_id: {"happened": True, "by": None, "at": datetime.fromtimestamp(at or 0, UTC).isoformat()}
        for call_id, at in connection.execute(ended)
    }
    for text in connection.scalars(select(records.c.record).where(records.c.call_id.in_(ids))):
        original = json.loads(text)
        if "settled" in original:
            findings[original["call_id"]] = original["settled"]
    for call_id, record in in_doubt:
        if call_id in findings:
            record.update(_settled(findings[call_id]))
    return found


def _unrecorded(connection: Connection, wanted: ColumnElement[bool]) -> list[dict[str, Any]]:
    """What the ledger can tell of the wanted calls that have no record."""
    has_record = select(records.c.id).where(records.c.call_id == entries.c.call_id).exists()
    found: dict[str, dict[str, Any]] = {}
    for entry in connection.execute(select(entries).where(wanted, ~has_record).order_by(entries.c.started)):
        record: dict[str, Any] = {
            **dict.fromkeys(("parent_id", "tool_call_id", "session_id", "version", "replay_of", "job_id")),
            "call_id": entry.call_id,
            "trace_id": entry.trace_id or entry.call_id,
            "timestamp": datetime.fromtimestamp(entry.started or time.time(), UTC).isoformat(),
            "user": entry.user_id,
            "skill": entry.skill,
            "key": entry.key,
            "arguments": shortened(json.loads(entry.arguments), 4000),
            "repairs": [],
            "outcome": "outcome_unknown",
            "error": _INTERRUPTED,
            "duration_ms": 0.0,
            "interrupted": True,
        }
        if entry.tenant is not None:
            record["tenant"] = entry.tenant
        if entry.approval:
            record["approval"] = json.loads(entry.approval)
        found.setdefault(entry.call_id, record)  # The others are keys that were tied to it later.
    return list(found.values())


def _row(record: dict[str, Any]) -> dict[str, Any]:
    return {name: record[name] for name in ("call_id", "trace_id", "outcome", "duration_ms")} | {
        "at": datetime.fromisoformat(record["timestamp"]).timestamp(),
        "user_id": record["user"] and storable(record["user"]),
        "tenant": record.get("tenant") and storable(record["tenant"]),
        "skill": storable(record["skill"]),
        "repairs": len(record["repairs"]),
        "record": storable(dumps(record)),
    }
