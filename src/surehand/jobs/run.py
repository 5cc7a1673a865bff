"""One run of a job: its call, and the state that the result amounts to."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, fields
from typing import Any

from sqlalchemy import Row

from surehand.calling.call import Call, Stage
from surehand.calling.claims import Claim
from surehand.calling.faults import logger
from surehand.calling.terms import Terms
from surehand.core.context import Context, Progress
from surehand.core.result import Failure, Result
from surehand.errors import ErrorCode
from surehand.jobs.client import Skills
from surehand.jobs.table import JobTable, failure, read_zone
from surehand.ledger import machine
from surehand.ledger.entry import Entry, Sealed, State
from surehand.runtime.threads import answer_of
from surehand.secrets.redaction import hold, holding, redact
from surehand.store.approvals import withdraw
from surehand.store.base import SEALED, StoreError, in_store
from surehand.text import dumps

Roles = Callable[..., Awaitable[Collection[str]] | Collection[str]]
"""A function of the user, and of the tenant if the job has one."""

MOST_RUNS = 10  # A job that kills its worker must not do so for ever.
_LOOKUP_SECONDS = 30
_PAUSE = 5.0
_CANCELLED = "The job was cancelled."


@dataclass(frozen=True, slots=True)
class Rules:
    """What a worker holds each job to."""

    grace: float
    timeout: float
    roles: Roles | None


class JobRun(Claim):
    """The claim of a job's call, whose entry is the job itself. `call` runs on the handlers' loop.

    Attributes:
        is_handed_back: Whether it was interrupted with nothing in doubt, and so is left for another run.
        left_behind: The types that its submitter had in `Context.provide`.
    """

    def __init__(self, skills: Skills, rules: Rules, job: Row[Any]) -> None:
        super().__init__(skills.store.keys, {"id": job.id, "key": job.id}, keep=skills.store.keep_jobs)
        self.entry = Entry(**{each.name: getattr(job, each.name) for each in fields(Entry) if each.name != "scope"})
        self.has_acted = job.run is not None
        self.job = job
        self.is_handed_back = False
        self.left_behind: list[str] = []
        self._skills, self._rules = skills, rules
        self._table = skills.store.part(JobTable)
        self._progress: Progress | None = None
        self._written: Progress | None = None
        self._task: asyncio.Task[Any] | None = None
        self._is_stopped = self._is_interrupted = False

    async def call(self) -> None:
        """Run the job, and have the ledger record what it came to."""
        self._task = asyncio.current_task()
        state: State = "failed"
        result = None
        try:
            if self.job.due and self.job.started > self.job.due + self._rules.grace:
                state = "missed"
                result = _refusal("timeout", f"No worker took the job within {self._rules.grace:g} s of its time.")
            elif self.job.runs > MOST_RUNS:
                result = _refusal("internal", f"The job was given up, after {MOST_RUNS} workers had died running it.")
            elif not self._is_interrupted:
                await self._call()
        except asyncio.CancelledError:
            pass
        except Exception as error:
            logger.error("Job %s could not start. %s", self.job.id, redact(f"{type(error).__name__}: {error}"))
            self.met_store_error = isinstance(error, StoreError)
            result = _refusal("internal", "The job could not start. The details are in the worker's log.")
        if not self.is_closed:
            self.outcome = dumps({"error": asdict(result.error)}) if result and result.error else None
            self.ledger.close(self.job.call_id, lambda entries: self._end(entries, result, state))

    async def _call(self) -> None:
        job, rules, store = self.job, self._rules, self._skills.store
        payload = json.loads(await in_store(lambda: store.unseal(job.payload)) if self._is_private else job.payload)
        user, tenant, roles = payload["user"], payload.get("tenant"), payload["roles"]
        if rules.roles:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                roles = await answer_of(rules.roles, *([user] if tenant is None else [user, tenant]))
        context = Context(user, roles, read_zone(job.zone), session_id=payload["session_id"], tenant=tenant)
        terms = Terms(
            path="inline",
            approved=payload["approved"],
            timeout=rules.timeout,
            progress=lambda progress: setattr(self, "_progress", progress),
            trace_id=job.id,
            stages=(self._stop_if_cancelled,),
            _claim=self,
        )
        self.left_behind = payload.get("provided", [])
        with holding():
            hold(*payload.get("secrets", ()))
            await self._skills.call(job.skill, payload["values"], context=context, key=job.id, terms=terms)

    async def _stop_if_cancelled(self, call: Call, proceed: Stage) -> Result:
        """No write may begin once a cancellation has been accepted. A step that is replayed does not come here."""
        is_cancelling = self._is_stopped or self.job.cancelling
        if call.parent and call.skill.effect != "read" and self.job.kind == "workflow":
            is_cancelling |= bool(await in_store(lambda: self._table.cancelling([self.job.id])))
        if is_cancelling and (call.parent or self.job.kind == "read"):
            self._is_stopped = True
            return call.fail("failed", _CANCELLED)
        return await proceed(call)

    def cancel(self) -> None:
        """Stop a read now. A workflow stops before its next write."""
        if self.job.kind == "read":
            self._is_stopped = True
            self.interrupt()

    def interrupt(self) -> None:
        was, self._is_interrupted = self._is_interrupted, True
        if self._task and not was:
            with suppress(RuntimeError):  # Its loop is closed.
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def flush(self) -> None:
        """Write the latest progress. It blocks."""
        progress = self._progress
        if progress is not self._written:
            self._skills.store.keys.transact(
                lambda entries: self._table.change(entries.connection, self.job, **self._last_progress(entries))
            )
            self._written = progress

    def succeed(self, entries: Any, call: Call, *, is_late: bool = False) -> None:
        held_until = time.time() + call.limits.doubt if is_late else None
        ending = {"hold": held_until, "payload": None, **self._last_progress(entries)}
        if machine.finish(entries, call.id, self.outcome, keep=self.keep, **ending) and self.entry and self.entry.run:
            entries.remove_steps(self.entry.run)

    def fail(self, entries: Any, call: Call, result: Result | None) -> None:
        if self.last_steps and self.has_steps:
            self.last_steps(entries)
        self.met_store_error |= isinstance(call.error, StoreError)
        self._end(entries, result, "failed")

    def fail_late(self, entries: Any, call: Call, **changes: Any) -> None:
        super().fail_late(entries, call, payload=None)

    def _end(self, entries: Any, result: Result | None, state: State) -> None:
        """Write what a run that did not succeed comes to."""
        table, job, connection = self._table, self.job, entries.connection
        error, progress = result.error if result else None, self._last_progress(entries)
        outcome = self.outcome and entries.hide(self.outcome)
        is_cancelling = self._is_stopped or bool(entries.where("id = ? AND cancelling", job.id))
        if error is None and not self._is_stopped:
            self.is_handed_back = True
            table.change(connection, job, state="scheduled", lease=0, hold=None, **progress)
        elif doubted := self.doubted or self._step_in_doubt(entries):
            unknown = {"state": "unknown", "outcome": outcome, "ended": time.time(), "lease": 0}
            table.change(connection, job, waits_for=doubted, **unknown, **progress)
        elif error is None or self._is_stopped or (is_cancelling and error.approval_id):
            table.end(connection, job, "cancelled", outcome or failure("failed", _CANCELLED), **progress)
            if error and error.approval_id:
                withdraw(connection, error.approval_id)
        elif error.code == "outcome_unknown" and result:
            cause = f"An identical write (call {result.call_id}) is in doubt."
            table.end(connection, job, "failed", failure("conflict", cause, nothing_ran=True), **progress)
        elif error.approval_id:
            table.await_approval(connection, job, error.approval_id, **progress)
        elif later := self._later(error):
            table.again(connection, job, later, **progress)
        else:
            table.end(connection, job, state, outcome, **progress)

    def _step_in_doubt(self, entries: Any) -> str | None:
        """One that an earlier run left, if this run was refused before it came to its steps."""
        steps: list[Entry] = entries.steps(self.job.run) if self.job.run else []
        return next((step.call_id for step in steps if step.state in ("running", "unknown")), None)

    def _later(self, error: Failure) -> float | None:
        """When to try again, if what stood in the way was a rate limit, the store or another worker."""
        if error.code in ("rate_limited", "in_progress") or self.met_store_error:
            later = time.time() + (error.retry_after or _PAUSE)
            return later if later < self.job.started + self._rules.grace else None
        return None

    def _last_progress(self, entries: Any) -> dict[str, str]:
        if self._progress is None:
            return {}
        text = json.dumps(astuple(self._progress), default=float)
        # Whatever a skill says may quote its sensitive arguments.
        return {"progress": entries.hide(Sealed(text)) if self._is_private else text}

    @property
    def _is_private(self) -> bool:
        return str(self.job.payload).startswith(SEALED)


def _refusal(code: ErrorCode, message: str) -> Result:
    return Result("", error=Failure(code, message))
