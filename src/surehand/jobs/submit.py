"""The end of the path that submits a job. The job and the entry of its submission are written in one transaction."""

import time
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from surehand.calling.call import Call, Route, Stage
from surehand.calling.claims import Claim, patience_of
from surehand.calling.identity import JOB_AT, JOB_CRON, protected, shown_arguments, without_job_time
from surehand.calling.stages.approval import approve
from surehand.core.job import Job
from surehand.core.result import Result
from surehand.errors import SkillError
from surehand.inject.factories import lasting_name
from surehand.jobs.client import table_of
from surehand.jobs.times import add_time, firing, read_cron, refuse_unreachable
from surehand.ledger import machine
from surehand.secrets.redaction import held_in, redact
from surehand.store import Store
from surehand.store.base import StoreError, in_store, storable
from surehand.text import dumps, field_name

if TYPE_CHECKING:
    from surehand.jobs.table import JobTable

NO_WORKER = "No worker is alive, so it will not run until one is started (`surehand worker`)."

_CENTURY = 100 * 365 * 86400


def submit(route: Route) -> Stage:
    """The result's value is the `Job`."""

    async def stage(call: Call) -> Result:
        return await _Submission(call).result()

    return stage


class _Submission:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._store = call.route.host.store
        self._now = call.context.local_now()  # Before the store, whose first use takes seconds.
        self._row: Any = None
        self._has_worker = False

    async def result(self) -> Result:
        call = self._call
        add_time(call, self._now)
        claim = call.claim = await Claim.of(call)
        self._table = await in_store(lambda: _ready_table(self._store), patience_of(call))
        answer = None
        if call.route.may_wait:
            answer = await claim.acquire(call, "held", lambda _: self._refuse_unreachable()) or await approve(call)
        answer = answer or await self._add(claim)
        if answer is None:
            at = field_name((JOB_AT,))
            call.repairs[:] = [replace(each, field="at") if each.field == at else each for each in call.repairs]
            return self._told(await in_store(lambda: self._table.read(self._row)))
        return await self._repeated(answer) if answer.ok else answer

    async def _add(self, claim: Claim) -> Result | None:
        call, is_approved = self._call, claim.is_taken
        values = await call.offload(self._values)

        def insert(entries: Any) -> None:
            if not is_approved:
                self._refuse_unreachable()
            claim.may_have_submitted = True
            if claim.is_closed:  # After the line above, since the call does the two the other way round.
                raise StoreError("The call has ended.")
            row = self._table.insert(entries.connection, values | {"payload": entries.hide(values["payload"])})
            # The key names its job for as long as that is kept.
            lasts = _CENTURY if row.cron else max((row.due or 0) - time.time(), 0) + self._store.keep_jobs
            outcome = dumps({"value": dumps({"id": row.id})})
            hold = time.time() + call.limits.doubt if call.is_abandoned else None  # Nobody will hear of it.
            machine.finish(entries, call.id, outcome, keep=lasts if call.key else call.limits.doubt, hold=hold)
            self._has_worker = self._table.has_worker(entries.connection)
            self._row = row

        call.begin()
        try:
            if call.orphaned:
                raise SkillError("The call that this one is nested in has ended.", "timeout")
            answer = await claim.acquire(call, "held", insert)
        except Exception:
            claim.is_closed = True
            call.disclaim()
            raise
        if answer:
            call.disclaim()
        claim.is_recorded, claim.may_have_submitted = answer is None, False
        return answer

    async def _repeated(self, first: Result) -> Result:
        def read() -> Job | None:
            with self._store.database.transaction(write=False) as connection:
                self._has_worker = self._table.has_worker(connection)
            return self._table.get(first.value["id"], None)

        job = await in_store(read, patience_of(self._call))
        if job is None:
            return self._call.fail("conflict", "This key was used before, for a job that is no longer kept.")
        result = self._told(job)
        result.replayed = True
        return result

    def _told(self, job: Job) -> Result:
        result = Result(self._call.id, job, dumps(job.brief()))
        if not job.has_ended:
            result.message = f"Job {job.id} is {job.state}, and not done yet."
            result.message += "" if self._has_worker else f" {NO_WORKER}"
        return result

    def _refuse_unreachable(self) -> None:
        """Only for a new job: a repeat may well come after its time."""
        if at := (self._call.values or {}).get(JOB_AT):
            refuse_unreachable(datetime.fromisoformat(at), self._now)

    def _values(self) -> dict[str, Any]:
        from surehand.jobs.table import hash_of, new_row, write_zone

        call, skill, context = self._call, self._call.skill, self._call.context
        assert call.values is not None
        values = without_job_time(call.values)
        payload = {
            "values": values,
            "secrets": held_in(dumps(values)),  # The worker must redact them too. They make the payload sealed.
            "provided": [*call.left_behind, *map(lasting_name, context.provide or ())],
            "user": context.user,
            "tenant": context.tenant,
            "roles": context.roles,
            "session_id": context.session_id,
            "approved": skill.approval is not None,  # If a deploy adds the need for approval, nobody has given it.
        }
        request = {
            "owner": hash_of(context.owner),
            "user_id": context.user and storable(redact(context.user)),
            "tenant": context.tenant and storable(context.tenant),
            "skill": call.name,
            "kind": "workflow" if skill.workflow and skill.effect != "read" else skill.effect,
            "arguments": dumps(without_job_time(shown_arguments(call))),
            "payload": protected(call, dumps(payload)),
            "zone": write_zone(self._now),
            "approval": call.approval and dumps(call.approval),
        }
        if JOB_CRON in call.values:
            cron = read_cron(str(call.terms.cron), self._now)
            return new_row(request, firing(cron, self._now).timestamp(), cron=cron)
        at = call.values.get(JOB_AT)
        return new_row(request, at and datetime.fromisoformat(at).timestamp())


def _ready_table(store: Store) -> "JobTable":
    """It blocks: the first use imports SQLAlchemy and DBOS, and sets up the queue."""
    table = table_of(store)
    _ = table.queue
    return table
