"""Jobs in the store. A job is an entry of the ledger with a due time; the queue only wakes a worker for it.

A job has a turn for each time that it is put in the queue, and a run for each time that a worker takes up that turn.
So a turn that is delivered twice changes nothing.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable, Collection, Iterable
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, delete, insert, or_, select, true, update

from surehand.core.context import Context, Owner, Progress
from surehand.core.job import Job, JobState
from surehand.core.media import Media
from surehand.core.result import Failure
from surehand.core.zones import find_zone
from surehand.errors import ErrorCode, SkillError
from surehand.ledger import machine
from surehand.ledger.entry import LEASE, LIVE, State
from surehand.store import Store
from surehand.store.approvals import withdraw
from surehand.store.base import storable
from surehand.store.entries import SqlEntries
from surehand.store.tables import approvals, entries, workers
from surehand.text import dumps, show

if TYPE_CHECKING:
    from surehand.jobs.queue import Queue

LONGEST_PAGE = 1000
REQUEST = ("owner", "user_id", "tenant", "skill", "kind", "arguments", "payload", "zone", "approval")
"""The columns that a submission fills, and that each firing of a schedule takes over."""

_IN_DOUBT = (
    "The job failed or was interrupted. It may have taken effect. Do not repeat it; tell the user, who can check."
)
_NOT_DONE = "The write that was in doubt turned out not to have happened."

_job = entries.c
_STEPS = entries.alias()
_JOBS = select(*(column for column in _job if column.name != "payload")).where(_job.turn.is_not(None))
_INSERT = insert(entries).returning(*_JOBS.selected_columns)
_TURN = select(entries).where(_job.id == bindparam("id"), _job.turn == bindparam("turn")).with_for_update()
_ANY_WORKER = select(workers.c.id).where(workers.c.alive_until > bindparam("now")).limit(1)


class JobTable:
    """The jobs of one store, as `store.part(JobTable)`. Given a `context`, a method sees only that caller's jobs."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database

    @cached_property
    def queue(self) -> "Queue":
        """Not to be first used inside a transaction. Raises `SkillError` if jobs cannot work here."""
        from surehand.jobs.queue import Queue

        return Queue(self._database)

    # For those who submit, read and cancel

    def insert(self, connection: Connection, values: dict[str, Any]) -> Row[Any]:
        row = connection.execute(_INSERT, values).one()
        if row.state == "scheduled":
            self.queue.put(connection, row.id, row.turn, row.due or 0)
        return row

    def has_worker(self, connection: Connection) -> bool:
        return connection.scalar(_ANY_WORKER, {"now": time.time()}) is not None

    def get(self, id: str, context: Context | None) -> Job | None:
        rows = self._rows(_of(context).where(_job.id == storable(id)))
        return self.read(rows[0]) if rows else None

    def media_of(self, id: str) -> list[Media]:
        """The images, sounds and files in a job's result."""
        rows = self._rows(_JOBS.where(_job.id == id))
        return [Media.from_dict(each) for row in rows for each in self._outcome(row).get("media", ())]

    def page(
        self,
        context: Context | None,
        limit: int,
        before: str | None = None,
        state: JobState | None = None,
        **wanted: str | None,
    ) -> list[Job]:
        """Newest first. `wanted` can name a `skill`, a `schedule_id` and a `tenant`."""
        if not 0 < limit <= LONGEST_PAGE:
            raise ValueError(f"The limit must be from 1 to {LONGEST_PAGE}.")
        query = _of(context).where(*(_job[name] == storable(value) for name, value in wanted.items() if value))
        if before:
            query = query.where(_job.id < storable(before))
        query = query.order_by(_job.id.desc()).limit(limit)
        rows = self._rows(*(query.where(condition) for condition in _in_state(state)))  # Each can use an index.
        return [self.read(row) for row in sorted(rows, key=lambda row: row.id, reverse=True)[:limit]]

    def cancel(self, id: str, context: Context | None) -> Job:
        """End a job that waits, or ask one that has begun to stop. Raises `SkillError` if neither can be done."""
        its = _of(context).where(_job.id == storable(id))
        with self._database.transaction() as connection:
            row = connection.execute(its.with_for_update()).first()
            if row is None:
                raise no_such_job(id)
            state = _state_of(row)
            if state == "scheduled" and (row.runs == 0 or row.kind == "read"):
                has_steps = bool(row.started and row.kind == "workflow")
                note = "It was cancelled." + " The steps that it had done stay done." * has_steps
                self.end(connection, row, "cancelled", failure("failed", note, nothing_ran=not has_steps))
            elif state not in ("scheduled", "running", "cancelled"):
                raise SkillError(f"The job cannot be cancelled: it has ended as {state}.", "conflict")
            elif state != "cancelled":
                if row.kind not in ("read", "workflow"):  # Stopping it halfway would leave its outcome unknown.
                    raise SkillError(
                        "The job cannot be cancelled: it has begun, and may have taken effect.", "conflict"
                    )
                connection.execute(update(entries).where(_job.id == row.id).values(cancelling=True))
            row = connection.execute(its).one()
        return self.read(row)

    def read(self, row: Row[Any]) -> Job:
        zone, state, outcome = read_zone(row.zone), _state_of(row), self._outcome(row)
        error = Failure.from_dict(outcome["error"]) if outcome.get("error") else None
        if state in ("scheduled", "running"):
            error = None
        elif state == "outcome_unknown" and (error is None or error.code != state):
            error = Failure("outcome_unknown", _IN_DOUBT)
        elif state == "failed" and error is None:
            error = Failure("failed", _NOT_DONE)
        has_ended = state not in ("scheduled", "running")
        return Job(
            id=row.id,
            state=state,
            skill=row.skill,
            user=row.user_id,
            tenant=row.tenant,
            arguments=json.loads(row.arguments),
            created=datetime.fromtimestamp(row.created, zone),
            due=datetime.fromtimestamp(row.due or row.created, zone),
            started=row.started and datetime.fromtimestamp(row.started, zone),
            ended=datetime.fromtimestamp(row.ended or row.lease, zone) if has_ended else None,
            cron=row.cron,
            schedule_id=row.schedule_id,
            approval_id=row.waits_for if state == "scheduled" else None,
            cancelling=row.cancelling and not has_ended,
            progress=row.progress and Progress(*json.loads(self._store.unseal(row.progress))),
            result=json.loads(outcome.get("value", "null")),
            message=outcome.get("message"),
            error=error,
            call_id=(row.waits_for or row.call_id) if has_ended and row.started else None,
        )

    def _outcome(self, row: Row[Any]) -> dict[str, Any]:
        outcome: dict[str, Any] = json.loads(self._store.unseal(row.outcome or "{}"))
        return outcome

    def _rows(self, *queries: Select[Any]) -> list[Row[Any]]:
        with self._database.transaction(write=False) as connection:
            return [row for query in queries for row in connection.execute(query)]

    # For workers

    def take(self, ledger: SqlEntries, id: str, turn: int, call_id: str) -> Row[Any] | None:
        """Give a job that is due to this call. Returns the row as it then is, or None if this turn is over.

        A schedule is left as it is, and so is a job that another call still has.
        """
        now, connection = time.time(), ledger.connection
        job = connection.execute(_TURN, {"id": id, "turn": turn}).first()
        if job is None or job.state not in ("scheduled", *LIVE) or job.waits_for:
            return None
        is_had = job.state in LIVE and (job.lease >= now or ledger.whereabouts(job.call_id) != "elsewhere")
        if job.cron or is_had:
            return job
        if job.state == "running":
            machine.doubt(ledger, job.call_id, hold=max((job.hold or 0) - now, 0))
            return None
        if job.approval is None and job.runs:
            ledger.refund(job.call_id)
        taken = {"state": "held", "call_id": call_id, "lease": now + LEASE, "runs": job.runs + 1, "outcome": None}
        taken["started"] = job.started or now
        return connection.execute(update(entries).where(_job.id == id).returning(entries), taken).one()

    def change(self, connection: Connection, job: Row[Any], **values: Any) -> bool:
        """Change a job, unless it has since been cancelled, or taken by another call."""
        as_seen = (_job.id == job.id) & (_job.turn == job.turn) & (_job.call_id == job.call_id)
        is_open = _job.state.in_(["scheduled", *LIVE, "unknown"])
        return connection.execute(update(entries).where(as_seen, is_open).values(values)).rowcount > 0

    def end(self, connection: Connection, job: Row[Any], state: State, outcome: str | None, **more: Any) -> None:
        """End a job without success. A request for approval that it waits for is withdrawn."""
        if self.change(connection, job, **ending(state, outcome, self._store.keep_jobs), **more) and job.waits_for:
            withdraw(connection, job.waits_for)

    def again(self, connection: Connection, job: Row[Any], when: float = 0, **more: Any) -> None:
        """Give a job another turn."""
        fresh = dict.fromkeys(("waits_for", "waits_until", "ended", "outcome", "hold"))
        if self.change(connection, job, state="scheduled", lease=0, turn=job.turn + 1, runs=0, **fresh, **more):
            self.queue.put(connection, job.id, job.turn + 1, when)

    def await_approval(self, connection: Connection, job: Row[Any], approval_id: str, **more: Any) -> None:
        """Take a job out of the queue until `resume` finds an answer."""
        expires = connection.scalar(select(approvals.c.expires).where(approvals.c.id == approval_id))
        waiting = {"waits_for": approval_id, "waits_until": expires or time.time() + LEASE}
        self.change(connection, job, state="scheduled", lease=0, runs=0, hold=None, **waiting, **more)

    def fire(self, schedule: Row[Any], plan: Callable[[Row[Any]], tuple[Iterable[dict[str, Any]], float]]) -> None:
        """Add the jobs that `plan` makes of a schedule, and move it on to the time that `plan` gives."""
        firings, due = plan(schedule)
        with self._database.transaction() as connection:
            if self.change(connection, schedule, due=due):
                for firing in firings:
                    self.insert(connection, firing)
                self.again(connection, schedule, due)

    def cancelling(self, ids: Collection[str]) -> set[str]:
        return {row.id for row in self._rows(select(_job.id).where(_job.id.in_(ids), _job.cancelling))}

    def resume(self) -> None:
        """Go on with the jobs whose approval has an answer, and the workflows whose step in doubt has been settled."""
        now, steps = time.time(), _STEPS
        waiting = select(_job.id, _job.turn, _job.call_id, _job.waits_for, _job.waits_until)
        waiting = waiting.where(_job.waits_for.is_not(None))
        is_pending = select(approvals.c.id).where(approvals.c.id == _job.waits_for, approvals.c.state == "pending")
        answered = waiting.where(_job.state == "scheduled", or_(~is_pending.exists(), _job.waits_until < now))
        step_state = select(steps.c.state).where(steps.c.call_id == _job.waits_for).limit(1).scalar_subquery()
        in_doubt = waiting.add_columns(step_state.label("step")).where(_job.state == "unknown")
        for job in self._rows(answered, in_doubt):
            step = job._mapping.get("step", "done")
            if step in ("unknown", *LIVE):
                continue
            with self._database.transaction() as connection:
                if job.waits_until and job.waits_until < now:
                    cause = f"Approval {job.waits_for} expired. Any steps that were done before it stay done."
                    self.end(connection, job, "failed", failure("forbidden", cause))
                elif step == "done":
                    self.again(connection, job)
                else:
                    self.end(connection, job, "failed", None)

    def expired(self, limit: int) -> dict[str, int]:
        """The last turn of each job that has been kept long enough."""
        old = select(_job.id, _job.turn).where(_job.expires < time.time(), _job.turn.is_not(None)).limit(limit)
        return {row.id: row.turn for row in self._rows(old)}

    def delete(self, ids: Collection[str]) -> None:
        with self._database.transaction() as connection:
            connection.execute(delete(entries).where(_job.id.in_(ids)))

    def beat(self, worker: str) -> None:
        """Show that a worker is alive."""
        life = {"alive_until": time.time() + LEASE}
        with self._database.transaction() as connection:
            if not connection.execute(update(workers).where(workers.c.id == worker), life).rowcount:
                connection.execute(delete(workers).where(workers.c.alive_until < time.time()))
                connection.execute(insert(workers), life | {"id": worker})

    def leave(self, worker: str) -> None:
        with self._database.transaction() as connection:
            connection.execute(delete(workers).where(workers.c.id == worker))

    def workers(self) -> set[str]:
        """Those that are alive."""
        return {row.id for row in self._rows(select(workers.c.id).where(workers.c.alive_until > time.time()))}


def new_row(request: dict[str, Any], due: float | None, **more: Any) -> dict[str, Any]:
    """The row of a job that is yet to run. Ids sort by age, so one index both finds and orders."""
    now = time.time()
    id = f"{int(now * 1e6):013x}{os.urandom(4).hex()}"
    entry = {"id": id, "call_id": id, "key": id, "trace_id": id, "said": "", "meant": "", "state": "scheduled"}
    life = {"lease": 0, "exclusive": True, "position": 0, "turn": 0, "runs": 0, "cancelling": False}
    return request | entry | life | {"created": now, "due": due} | more


def ending(state: State, outcome: str | None, keep: float) -> dict[str, Any]:
    """The columns of a job that has ended with nothing in doubt."""
    now = time.time()
    gone = dict.fromkeys(("payload", "hold", "waits_for", "waits_until"))
    return {"state": state, "outcome": outcome, "ended": now, "expires": now + keep, "lease": 0} | gone


def failure(code: ErrorCode, message: str, *, nothing_ran: bool = False) -> str:
    """An outcome that is no success."""
    return dumps({"error": {"code": code, "message": message, "nothing_ran": nothing_ran}})


def no_such_job(id: str) -> SkillError:
    """Also the answer for another caller's job."""
    return SkillError(f"There is no job {show(id)}.", "not_found")


def hash_of(owner: Owner) -> str:
    return hashlib.sha256(json.dumps(owner).encode()).hexdigest()[:32]


def write_zone(now: datetime) -> str:
    """The zone's name, or its offset in seconds if it has none."""
    return getattr(now.tzinfo, "key", None) or f"{(now.utcoffset() or timedelta()).total_seconds():+.0f}"


def read_zone(text: str) -> tzinfo:
    return timezone(timedelta(seconds=int(text))) if text[0] in "+-" else find_zone(text)


def _state_of(row: Row[Any]) -> JobState:
    """A job's state follows from its entry's, so it is true even when no worker is left."""
    if row.state in LIVE and row.lease >= time.time():
        return "running"
    state: JobState = {"held": "scheduled", "running": "outcome_unknown", "unknown": "outcome_unknown"}.get(  # type: ignore[assignment]
        row.state, row.state
    )
    return state


def _in_state(state: JobState | None) -> list[ColumnElement[bool]]:
    """`_state_of` in reverse, as conditions of which a job meets one."""
    has_lapsed = _job.lease < time.time()
    if state == "running":
        return [(_job.state == live) & ~has_lapsed for live in LIVE]
    if state == "scheduled":
        return [_job.state == "scheduled", (_job.state == "held") & has_lapsed]
    if state == "outcome_unknown":
        return [_job.state == "unknown", (_job.state == "running") & has_lapsed]
    return [_job.state == storable(state) if state else true()]


def _of(context: Context | None) -> Select[Any]:
    return _JOBS if context is None else _JOBS.where(_job.owner == hash_of(context.owner))
