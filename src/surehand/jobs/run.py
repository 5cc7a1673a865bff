"""One run of a job: its call, and the state that the result amounts to."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass
from typing import Any

from sqlalchemy import Row

from surehand.calling.access import answer_of
from surehand.calling.call import Call
from surehand.calling.faults import logger
from surehand.calling.storing import in_store
from surehand.calling.terms import Terms
from surehand.core.context import Context, Progress
from surehand.core.job import JobState
from surehand.core.result import Failure, Result
from surehand.errors import ErrorCode
from surehand.secrets.redaction import redact
from surehand.skillset import SkillSet
from surehand.store import SEALED
from surehand.store.jobs_doubts import DIED
from surehand.store.jobs_rows import ending, read_zone
from surehand.store.jobs_runs import Runs
from surehand.text import dumps

Roles = Callable[[str | None], Awaitable[Collection[str]] | Collection[str]]
MOST_RUNS = 10  # A job that kills its worker must not do so for ever.
_LOOKUP_SECONDS = 30
_PAUSE = 5.0


@dataclass(frozen=True, slots=True)
class Rules:
    """What a worker holds each job to."""

    grace: float
    timeout: float
    roles: Roles | None


class Run:
    """It oversees its call. `call` runs on the handlers' loop, `conclude` blocks, and the rest suit any thread."""

    def __init__(self, skills: SkillSet, runs: Runs, rules: Rules, job: Row[Any]) -> None:
        self.job = job
        self.progress: Progress | None = None
        self.is_cancelling: bool = job.cancelling
        self._skills, self._runs, self._rules = skills, runs, rules
        self._written: Progress | None = None
        self._task: asyncio.Task[Any] | None = None
        self._root: Call | None = None  # Once it has its key, and so may run.
        self._is_heard = self._is_stopped = self._is_missed = self._is_interrupted = False
        self._doubted: str | None = None

    async def call(self) -> Result | None:
        """None if it was interrupted."""
        self._task = asyncio.current_task()
        try:
            return None if self._is_interrupted else await self._call()
        except asyncio.CancelledError:
            return None
        except Exception as error:
            logger.error("Job %s could not start. %s", self.job.id, redact(f"{type(error).__name__}: {error}"))
            return _refusal("internal", "The job could not start. The details are in the worker's log.")

    async def _call(self) -> Result:
        job, rules = self.job, self._rules
        if job.due and job.started > job.due + rules.grace:
            self._is_missed = True
            return _refusal("timeout", f"Nothing ran. No worker took the job within {rules.grace:g} s of its time.")
        if job.runs > MOST_RUNS:
            return _refusal("internal", f"The job was given up, after {MOST_RUNS} workers had died while running it.")
        store = self._skills.store
        payload = json.loads(await in_store(lambda: store.unseal(job.payload)) if self._is_private else job.payload)
        roles = payload["roles"]
        if rules.roles:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                roles = await answer_of(rules.roles, payload["user"])
        context = Context(payload["user"], roles, read_zone(job.zone), session_id=payload["session_id"])
        terms = Terms(
            path="durable",
            approved=payload["approved"],
            timeout=rules.timeout,
            progress=lambda progress: setattr(self, "progress", progress),
            trace_id=job.id,
            overseer=self,
        )
        return await self._skills.call(job.skill, payload["values"], context=context, key=job.id, terms=terms)

    async def admit(self, call: Call) -> Result | None:
        if call.parent is None:
            self._root = call
        elif call.skill.effect != "read":  # No write may begin once a cancellation has been accepted.
            self.is_cancelling |= bool(await in_store(lambda: self._runs.cancelling([self.job.id])))
        if self.is_cancelling and (call.parent is not None or call.skill.effect == "read"):
            self._is_stopped = True
            return call.fail("failed", "The job was cancelled.")
        return None

    def hear(self, call: Call, result: Result | None) -> None:
        if call.parent is None:
            self._is_heard = True
        elif call.key and not call.skill.workflow and call.is_in_doubt(result):
            self._doubted = result.call_id if result else call.id

    def cancel(self) -> None:
        """Stop a read now, and a workflow before its next step."""
        self.is_cancelling = True
        if self._root and self._root.skill.effect == "read":
            self._is_stopped = True
            self.interrupt()

    def interrupt(self) -> None:
        was, self._is_interrupted = self._is_interrupted, True
        if self._task and not was:
            with suppress(RuntimeError):  # Its loop is closed.
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def flush(self) -> None:
        """Write the latest progress. It blocks."""
        if (progress := self.progress) is not self._written:
            self._runs.write(self.job, self._progress())
            self._written = progress

    def conclude(self, result: Result | None) -> bool:
        """Write what the job has come to. False if it is left for another worker."""
        if result is None and not self._is_stopped:
            return False
        if result is None:
            acted = self._root is not None and self._root.acted
            result = _refusal("outcome_unknown", DIED) if acted else _refusal("failed", "The job was cancelled.")
        job, error = self.job, result.error
        is_unknown = error is not None and error.code == "outcome_unknown"
        # What this run was told says nothing of what an interrupted one did. The key does.
        trace = self._runs.trace(job) if is_unknown or (job.runs > 1 and not self._root) else None
        if self._is_heard and not self._root and result.replayed and (job.runs == 1 or (trace and not trace.is_own)):
            cause = f"Nothing ran. An identical write (call {result.call_id}) is in doubt, or was a moment ago."
            self._end("failed", _refusal("conflict", cause))
        elif trace and trace.is_own and trace.outcome:
            self._runs.write(job, self._ending("done", trace.outcome) | {"call_id": trace.call_id})
        elif trace and trace.is_own:
            self._end("outcome_unknown", result if is_unknown else _refusal("outcome_unknown", DIED), trace.call_id)
        elif is_unknown:
            self._end("outcome_unknown", result, self._doubted)
        elif error and job.kind == "workflow" and job.runs > 1 and not self._root:
            self._end("outcome_unknown", _refusal("outcome_unknown", f"{DIED} It cannot resume: {error.message}"))
        elif self._is_stopped or (self.is_cancelling and error and error.approval_id):
            self._end("cancelled", result if error else _refusal("failed", "The job was cancelled."), result.call_id)
        elif error and error.approval_id:
            self.flush()
            self._runs.await_approval(job, error.approval_id)
        elif error and (later := self._later(error)):
            self._runs.again(job, later)
        else:
            self._end("missed" if self._is_missed else "failed" if error else "done", result, result.call_id)
        return True

    def _later(self, error: Failure) -> float | None:
        """When to try again, if what stood in the way was a rate limit or the store, which never gave it its key."""
        if error.code == "rate_limited" or (error.code == "unavailable" and self._is_heard and not self._root):
            later = time.time() + (error.retry_after or _PAUSE)
            return later if later < self.job.started + self._rules.grace else None
        return None

    def _end(self, state: JobState, result: Result, call_id: str | None = None) -> None:
        told = {"error": asdict(result.error)} if result.error else {"value": result.value_json}
        outcome = self._kept(dumps(told | {"message": result.message}))
        self._runs.write(self.job, self._ending(state, outcome) | {"call_id": call_id or None})

    def _ending(self, state: JobState, outcome: str) -> dict[str, Any]:
        return ending(state, outcome, self._skills.store.keep_jobs) | self._progress()

    def _progress(self) -> dict[str, Any]:
        progress = self.progress
        return {"progress": self._kept(json.dumps(astuple(progress), default=float))} if progress else {}

    @property
    def _is_private(self) -> bool:
        return str(self.job.payload).startswith(SEALED)

    def _kept(self, text: str) -> str:
        """Whatever a skill says may quote its sensitive arguments."""
        return self._skills.store.vault.seal(text) if self._is_private else text


def _refusal(code: ErrorCode, message: str) -> Result:
    return Result("", error=Failure(code, message))
