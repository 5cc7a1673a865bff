"""Bring a job's state in line with what its key says, after its worker died or its call was settled."""

import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, exists, or_, select, update

from surehand.store.database import Database
from surehand.store.jobs_rows import ending, failure
from surehand.store.tables import jobs, keys, workers

DIED = "The job was interrupted. It may have taken effect. Do not repeat it; tell the user, who can check."
_NOT_DONE = "The write that was in doubt turned out not to have happened."

_IS_SERVED = exists().where(workers.c.id == jobs.c.worker, workers.c.alive_until > bindparam("now"))
_DESERTED = select(jobs.c.id, jobs.c.runs, jobs.c.kind, jobs.c.claim).where(jobs.c.state == "running", ~_IS_SERVED)
_SETTLED = (
    select(jobs.c.id, keys.c.outcome)
    .outerjoin(keys, keys.c.call_id == jobs.c.call_id)
    .where(jobs.c.state == "outcome_unknown", jobs.c.call_id.is_not(None))
    .where(
        or_(
            (keys.c.state == "done") & (jobs.c.kind != "workflow"),  # A workflow goes on, once a worker sees this.
            keys.c.id.is_(None) & (jobs.c.ended > bindparam("kept_since")),  # Else it may be a success that expired.
        )
    )
)


class Trace(NamedTuple):
    """What a job's key holds of a call that has acted, or may have.

    Attributes:
        outcome: Set if it succeeded.
        is_own: False if that is an identical call, which held the job back.
    """

    call_id: str
    outcome: str | None
    is_own: bool
    is_alive: bool


def trace_of(connection: Connection, claim: str) -> Trace | None:
    row = connection.execute(select(keys).where(keys.c.id == claim)).first()
    if row is None or (row.state in ("held", "running") and row.doubted_until is None):
        return None
    first = connection.scalar(select(keys.c.id).where(keys.c.call_id == row.call_id).order_by(keys.c.started).limit(1))
    return Trace(row.call_id, row.outcome, first == claim, row.state == "running" and row.alive_until > time.time())


def catch_up(database: Database, keep_keys: float, keep: float) -> None:
    """Whoever reads jobs does this first, so that their states are true even when no worker is left."""
    now = time.time()
    changes: list[tuple[Any, dict[str, Any]]] = []
    with database.transaction(write=False) as connection:
        for job in connection.execute(_DESERTED, {"now": now}).all():
            as_seen = (jobs.c.id == job.id) & (jobs.c.runs == job.runs) & (jobs.c.state == "running")
            if (trace := trace_of(connection, job.claim)) is None or not trace.is_own:
                changes.append((as_seen, {"state": "scheduled"}))
            elif trace.outcome:
                changes.append((as_seen, ending("done", trace.outcome, keep) | {"call_id": trace.call_id}))
            elif not trace.is_alive:
                unknown = ending("outcome_unknown", failure("outcome_unknown", DIED), keep)
                changes.append((as_seen, unknown | {"call_id": trace.call_id}))
        for id, outcome in connection.execute(_SETTLED, {"kept_since": now - keep_keys}):
            end = ending("done", outcome, keep) if outcome else ending("failed", failure("failed", _NOT_DONE), keep)
            changes.append(((jobs.c.id == id) & (jobs.c.state == "outcome_unknown"), end))
    for as_seen, values in changes:
        with database.transaction() as connection:
            connection.execute(update(jobs).where(as_seen).values(values))
