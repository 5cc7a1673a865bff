"""Jobs, as those who submit, read and cancel them see them. A job's row is the truth; the queue only wakes a worker."""

import time
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, Select, bindparam, insert, select, update

from surehand.core.context import Context
from surehand.core.job import Job, JobState
from surehand.errors import SkillError
from surehand.store import Store
from surehand.store.database import Raced, storable
from surehand.store.jobs_doubts import catch_up
from surehand.store.jobs_rows import ending, failure, owner_of, read_job
from surehand.store.tables import jobs, workers
from surehand.text import show

if TYPE_CHECKING:
    from surehand.store.jobs_queue import Queue

LONGEST_PAGE = 1000
_SHOWN = [column for column in jobs.c if column.name != "payload"]
_INSERT = insert(jobs).returning(*_SHOWN)
_BY_KEY = select(*_SHOWN).where(jobs.c.key == bindparam("key"))
_ANY_WORKER = select(workers.c.id).where(workers.c.alive_until > bindparam("now")).limit(1)


class JobTable:
    """The jobs of one store. Given a `context`, a method sees only the jobs of its user."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database

    @cached_property
    def queue(self) -> "Queue":
        """Not to be first used inside a transaction. Raises `SkillError` if jobs cannot work here."""
        from surehand.store.jobs_queue import Queue

        return Queue(self._database)

    def before_adding(self, key: str | None) -> tuple[Row[Any] | None, bool]:
        """The job that has this key, and whether any worker is alive."""
        _ = self.queue
        with self._database.transaction(write=False) as connection:
            earlier = connection.execute(_BY_KEY, {"key": key}).first() if key else None
            return earlier, connection.scalar(_ANY_WORKER, {"now": time.time()}) is not None

    def add(self, values: dict[str, Any]) -> Row[Any]:
        """The new job, or the one that took its key in the meantime."""
        try:
            with self._database.transaction() as connection:
                return self.insert(connection, values)
        except Raced:
            with self._database.transaction(write=False) as connection:
                return connection.execute(_BY_KEY, {"key": values["key"]}).one()

    def insert(self, connection: Connection, values: dict[str, Any]) -> Row[Any]:
        row = connection.execute(_INSERT, values).one()
        if row.state == "scheduled":
            self.queue.put(connection, row.id, row.turn, row.due or 0)
        return row

    def get(self, id: str, context: Context | None) -> Job | None:
        return next(iter(self._read(_of(context).where(jobs.c.id == storable(id)))), None)

    def page(
        self,
        context: Context | None,
        limit: int,
        before: str | None = None,
        state: JobState | None = None,
        skill: str | None = None,
        schedule_id: str | None = None,
    ) -> list[Job]:
        """Newest first."""
        if not 0 < limit <= LONGEST_PAGE:
            raise ValueError(f"The limit must be from 1 to {LONGEST_PAGE}.")
        wanted = {jobs.c.state: state, jobs.c.skill: skill, jobs.c.schedule_id: schedule_id}
        query = _of(context).where(*(column == storable(value) for column, value in wanted.items() if value))
        if before:
            query = query.where(jobs.c.id < storable(before))
        return self._read(query.order_by(jobs.c.id.desc()).limit(limit))

    def _read(self, query: Select[Any]) -> list[Job]:
        catch_up(self._database, self._store.keep_keys, self._store.keep_jobs)
        with self._database.transaction(write=False) as connection:
            rows = connection.execute(query).all()
        return [read_job(row, self._store.unseal) for row in rows]

    def cancel(self, id: str, context: Context | None) -> Job:
        """End a job that waits, or ask one that has begun to stop. Raises `SkillError` if neither can be done."""
        if (job := self.get(id, context)) is None:
            raise no_such_job(id)
        its = update(jobs).where(jobs.c.id == job.id)
        with self._database.transaction() as connection:
            row = connection.execute(select(*_SHOWN).where(jobs.c.id == job.id).with_for_update()).one()
            if row.state == "scheduled" and (row.runs == 0 or row.kind == "read"):
                has_steps = row.started and row.kind == "workflow"
                note = "It was cancelled." + " The steps that it had done stay done." * bool(has_steps)
                connection.execute(its.values(ending("cancelled", failure("failed", note), self._store.keep_jobs)))
            elif row.state == "cancelled":
                pass
            elif row.ended:
                raise SkillError(f"The job cannot be cancelled: it has ended as {row.state}.", "conflict")
            elif row.kind == "write":  # Stopping it halfway would turn a known outcome into an unknown one.
                raise SkillError("The job cannot be cancelled: it has begun, and may have taken effect.", "conflict")
            else:
                connection.execute(its.values(cancelling=True))
        return self.get(id, context) or job


def no_such_job(id: str) -> SkillError:
    """Also the answer for another user's job."""
    return SkillError(f"There is no job {show(id)}.", "not_found")


def _of(context: Context | None) -> Select[Any]:
    query = select(*_SHOWN)
    return query if context is None else query.where(jobs.c.owner == owner_of(context.user))
