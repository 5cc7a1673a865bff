"""Jobs, as a worker sees them.

A job has a turn for each time that it is put in the queue, and a run for each time that a worker takes up that turn.
A write names both, so an entry that comes twice and a worker that was given up for dead can change nothing.
"""

import time
from collections.abc import Callable, Collection, Iterable
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, or_, select, update

from surehand.store import Store
from surehand.store.jobs_doubts import Trace, catch_up, trace_of
from surehand.store.jobs_rows import ending, failure
from surehand.store.leases import LEASE
from surehand.store.tables import approvals, jobs, keys, workers

_BEGIN = (
    update(jobs)
    .where(jobs.c.id == bindparam("job"), jobs.c.turn == bindparam("its_turn"), jobs.c.ended.is_(None))
    .where(jobs.c.cron.is_(None), jobs.c.approval_id.is_(None))
    .values(state="running", runs=jobs.c.runs + 1, started=func.coalesce(jobs.c.started, bindparam("now")))
    .returning(jobs)
)
_AS_SEEN = update(jobs).where(
    jobs.c.id == bindparam("job"),
    jobs.c.turn == bindparam("its_turn"),
    jobs.c.runs == bindparam("its_runs"),
    jobs.c.state != "cancelled",
)


class Runs:
    """One worker's access to the store."""

    def __init__(self, store: Store, worker: str) -> None:
        self._store = store
        self._database = store.database
        self._worker = worker
        self.queue = store.jobs.queue

    def begin(self, id: str, turn: int) -> Row[Any] | None:
        """The job, now `running`. None if this turn is over, or is a schedule's."""
        with self._database.transaction() as connection:
            values = {"job": id, "its_turn": turn, "now": time.time(), "worker": self._worker}
            return connection.execute(_BEGIN, values).first()

    def write(self, job: Row[Any], values: dict[str, Any]) -> None:
        with self._database.transaction() as connection:
            _write(connection, job, values)

    def again(self, job: Row[Any], due: float = 0) -> None:
        """Give a job another turn."""
        with self._database.transaction() as connection:
            self._again(connection, job, due)

    def _again(self, connection: Connection, job: Row[Any], when: float, **more: Any) -> None:
        fresh = dict.fromkeys(("worker", "approval_id", "ended", "outcome", "call_id"))
        if _write(connection, job, fresh | {"state": "scheduled", "turn": job.turn + 1, "runs": 0} | more):
            self.queue.put(connection, job.id, job.turn + 1, when)

    def await_approval(self, job: Row[Any], approval_id: str) -> None:
        """The job leaves the queue until `resume` finds an answer."""
        with self._database.transaction() as connection:
            ends = connection.scalar(select(approvals.c.expires).where(approvals.c.id == approval_id))
            waiting = {"approval_id": approval_id, "approval_ends": ends or time.time() + LEASE}
            _write(connection, job, waiting | {"state": "scheduled", "runs": 0, "worker": None})

    def fire(self, id: str, turn: int, plan: Callable[[Row[Any]], tuple[Iterable[dict[str, Any]], float]]) -> None:
        """Add the jobs that `plan` makes of a schedule, and move it on to the time that `plan` gives."""
        its = select(jobs).where(jobs.c.id == id, jobs.c.turn == turn, jobs.c.cron.is_not(None), jobs.c.ended.is_(None))
        with self._database.transaction(write=False) as connection:
            if (schedule := connection.execute(its).first()) is None:
                return
        firings, due = plan(schedule)  # It may need the vault, and so a transaction of its own.
        with self._database.transaction() as connection:
            if connection.execute(its.with_for_update()).first():
                for firing in firings:
                    self._store.jobs.insert(connection, firing)
                self._again(connection, schedule, due, due=due)

    def trace(self, job: Row[Any]) -> Trace | None:
        with self._database.transaction(write=False) as connection:
            return trace_of(connection, job.claim)

    def cancelling(self, ids: Collection[str]) -> set[str]:
        with self._database.transaction(write=False) as connection:
            return set(connection.scalars(select(jobs.c.id).where(jobs.c.id.in_(ids), jobs.c.cancelling)))

    def resume(self) -> None:
        """Go on with the jobs whose approval has an answer, and the workflows whose step in doubt did happen."""
        catch_up(self._database, self._store.keep_keys, self._store.keep_jobs)
        now = time.time()
        marks = select(jobs.c.id, jobs.c.turn, jobs.c.runs, jobs.c.approval_id, jobs.c.approval_ends)
        # An approval that has gone early was used by an identical call. The job then asks for its own.
        answered = marks.outerjoin(approvals, approvals.c.id == jobs.c.approval_id).where(
            jobs.c.approval_id.is_not(None),
            or_(
                approvals.c.id.is_(None), approvals.c.state != "pending", jobs.c.approval_ends < now, jobs.c.cancelling
            ),
        )
        settled = marks.join(keys, keys.c.call_id == jobs.c.call_id).where(
            jobs.c.state == "outcome_unknown", jobs.c.kind == "workflow", keys.c.state == "done"
        )
        with self._database.transaction(write=False) as connection:
            found = [*connection.execute(answered), *connection.execute(settled)]
        for job in found:
            if job.approval_id and job.approval_ends < now:
                cause = f"Approval {job.approval_id} expired. Any steps that were done before it stay done."
                self.write(job, ending("failed", failure("forbidden", cause), self._store.keep_jobs) | {"runs": 1})
            else:
                self.again(job)

    def beat(self) -> None:
        """Show that this worker is alive."""
        life = {"alive_until": time.time() + LEASE}
        with self._database.transaction() as connection:
            if not connection.execute(update(workers).where(workers.c.id == self._worker), life).rowcount:
                connection.execute(delete(workers).where(workers.c.alive_until < time.time()))
                connection.execute(insert(workers), life | {"id": self._worker})

    def leave(self) -> None:
        with self._database.transaction() as connection:
            connection.execute(delete(workers).where(workers.c.id == self._worker))

    def alive(self) -> set[str]:
        with self._database.transaction(write=False) as connection:
            return set(connection.scalars(select(workers.c.id).where(workers.c.alive_until > time.time())))

    def expired(self, limit: int) -> dict[str, int]:
        """The last turn of each job that has been kept long enough."""
        with self._database.transaction(write=False) as connection:
            old = select(jobs.c.id, jobs.c.turn).where(jobs.c.expires < time.time()).limit(limit)
            return {row.id: row.turn for row in connection.execute(old)}

    def delete(self, ids: Collection[str]) -> None:
        with self._database.transaction() as connection:
            connection.execute(delete(jobs).where(jobs.c.id.in_(ids)))


def _write(connection: Connection, job: Row[Any], values: dict[str, Any]) -> bool:
    seen = {"job": job.id, "its_turn": job.turn, "its_runs": job.runs}
    return connection.execute(_AS_SEEN, seen | values).rowcount > 0
