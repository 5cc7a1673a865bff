"""The end of the path that submits a job: look up its key, get approval, and put it in the queue."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import Row

from surehand.arguments.fingerprint import digest
from surehand.calling.approval import approve
from surehand.calling.background_timed import AT, CRON, timed, untimed
from surehand.calling.background_times import firing, read_cron, refuse_unreachable
from surehand.calling.call import Call
from surehand.calling.identity import sealed, shown_arguments, stored_fingerprint
from surehand.calling.keyed import LONGEST_KEY, patience_of
from surehand.calling.storing import in_store
from surehand.core.job import Job
from surehand.core.result import Result
from surehand.secrets.redaction import redact
from surehand.store.database import storable
from surehand.store.jobs_rows import Request, new_row, owner_of, read_job, write_zone
from surehand.text import dumps, field_name

NO_WORKER = "No worker is alive, so it will not run until one is started (`surehand worker`)."


async def submit(call: Call) -> Result:
    """The result's value is the `Job`."""
    if call.key is not None and not (isinstance(call.key, str) and 0 < len(call.key) <= LONGEST_KEY):
        return call.fail("invalid_arguments", f"Nothing ran. A key must be text of 1 to {LONGEST_KEY} characters.")
    now, asked, new = call.context.local_now(), timed(call), None  # Before the store, whose first use takes seconds.
    table, patience = call.route.host.store.jobs, patience_of(call)
    key = call.key and digest(call.context.user, call.name, call.key)
    row, has_worker = await in_store(partial(table.before_adding, key), patience=patience)
    if row is None:
        if asked.values and AT in asked.values:
            refuse_unreachable(datetime.fromisoformat(asked.values[AT]), now)
        if refusal := await approve(asked, beside=(AT, CRON)):
            return refusal
        new = await in_store(partial(_row_of, asked, key), patience=patience)
        call.count_write(1)
        if call.parent and call.orphaned:
            call.count_write(-1)
            return call.fail("timeout", "The call that this one is nested in has ended.")
        row = await in_store(partial(table.add, new), patience=patience)
    if new and row.id == new["id"]:
        job = read_job(row, str)
        at = field_name((AT,))
        call.repairs[:] = [replace(each, field="at") if each.field == at else each for each in asked.repairs]
    else:
        call.count_write(-1 if new else 0)
        if (earlier := await in_store(partial(_same_job, asked, row), patience=patience)) is None:
            return call.fail("conflict", "Nothing ran. This key was used before, for other arguments or another time.")
        job = earlier
        call.repairs.clear()  # They tell how a time was read now, and the job keeps its first reading.
    result = Result(call.id, job, dumps(job.brief()))
    result.replayed = not new or job.id != new["id"]
    if not job.has_ended:
        result.message = f"Job {job.id} is {job.state}, and not done yet." + f" {NO_WORKER}" * (not has_worker)
    return result


def claim_of(user: str | None, skill: str, id: str) -> str:
    """The id of the key under which a job runs."""
    return digest(user, skill, id)


def _same_job(asked: Call, row: Row[Any]) -> Job | None:
    said, meant = stored_fingerprint(asked)
    return asked.route.host.store.jobs.get(row.id, None) if said == row.said or meant == row.meant else None


def _row_of(asked: Call, key: str | None) -> dict[str, Any]:
    assert asked.values is not None
    skill, context, now = asked.skill, asked.context, asked.context.local_now()
    payload = {
        "values": untimed(asked.values),
        "user": context.user,
        "roles": context.roles,
        "session_id": context.session_id,
        "approved": skill.approval is not None,  # If a deploy adds the need for approval, nobody has given it.
    }
    request = Request(
        owner=owner_of(context.user),
        user_id=context.user and storable(redact(context.user)),
        skill=asked.name,
        kind="read" if skill.effect == "read" else "workflow" if skill.workflow else "write",
        arguments=dumps(untimed(shown_arguments(asked))),
        payload=sealed(asked, dumps(payload)),
        zone=write_zone(now),
    )
    due = cron = None
    if CRON in asked.values:
        cron = read_cron(str(asked.terms.cron), now)
        due = firing(cron, now).timestamp()
    elif AT in asked.values:
        due = datetime.fromisoformat(asked.values[AT]).timestamp()
    said, meant = stored_fingerprint(asked) if key else (None, None)
    row = new_row(request, due, cron=cron, key=key, said=said, meant=meant)
    return row | {"claim": claim_of(context.user, asked.name, row["id"])}
