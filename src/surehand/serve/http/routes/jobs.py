"""`/jobs`: calls that run later, or take long."""

from typing import Annotated, Any
from urllib.parse import quote

from pydantic import Field
from starlette.responses import Response

from surehand.calling.terms import Terms
from surehand.core.context import Context
from surehand.core.job import Job, JobState
from surehand.jobs.client import Jobs, table_of
from surehand.jobs.table import LONGEST_PAGE, no_such_job
from surehand.serve.http.callers import OPERATOR
from surehand.serve.http.replies import Problem, Result, reply, result_reply
from surehand.serve.http.resource import Fields, Resource
from surehand.serve.http.visit import Visit
from surehand.serve.http.worker import start_worker

resource = Resource("jobs")


class Order(Fields):
    skill: str
    at: str | None = None
    """When to run: a time, or a phrase such as "明天上午9点". Default: now."""
    cron: str | None = None
    """Run again and again, on a schedule of five fields in the caller's zone."""


class Wanted(Fields):
    state: JobState | None = None
    skill: str | None = None
    schedule_id: str | None = None
    before: str | None = None
    """For the next page: the id of the last job on this one."""
    limit: Annotated[int, Field(ge=1, le=LONGEST_PAGE)] = 50


@resource.route("POST", "/jobs", query=Order, gives=Result, status=202, calls=True)
async def submit_job(visit: Visit, query: Order) -> Response:
    """Check a call now, and have a worker run it. The body is the arguments, and the result's value is the job."""
    _whose(visit)
    jobs, key = Jobs(visit.skills), visit.key
    await start_worker(visit.service)
    result = await jobs.submit(
        query.skill,
        visit.content or None,
        at=query.at,
        cron=query.cron,
        key=key,
        context=visit.caller,
        terms=Terms(served=True),
    )
    if not result.ok:
        return result_reply(result, keyed=key is not None)
    return reply(result.to_dict(), 202, {"Location": quote(f"{visit.prefix}/jobs/{result.value.id}")})


@resource.route("GET", "/jobs", query=Wanted, gives=list[Job])
async def list_jobs(visit: Visit, query: Wanted) -> list[dict[str, Any]]:
    """List the caller's jobs, newest first. An operator sees the tenant's."""
    jobs = await Jobs(visit.skills).list(context=_whose(visit), tenant=visit.caller.tenant, **query.model_dump())
    return [job.to_dict() for job in jobs if visit.reaches(job.tenant)]


@resource.route("GET", "/jobs/{id}", gives=Job)
async def get_job(visit: Visit, id: str) -> dict[str, Any]:
    """Give a job's state, progress and result, with `media` if the result has any."""
    job = await _find(visit, id)
    media = await visit.stored(lambda store: table_of(store).media_of(job.id)) if job.state == "done" else []
    return job.to_dict() | ({"media": [each.to_dict() for each in media]} if media else {})


@resource.route("POST", "/jobs/{id}/cancel", gives=Job)
async def cancel_job(visit: Visit, id: str) -> dict[str, Any]:
    """End a job that waits, or ask a running read or workflow to stop. An operator may cancel any of the tenant's."""
    await _find(visit, id)
    result = await Jobs(visit.skills).cancel(id, context=_whose(visit))
    if result.error:
        raise Problem(result.error.code, result.error.message)
    job: Job = result.value
    return job.to_dict()


async def _find(visit: Visit, id: str) -> Job:
    job = await Jobs(visit.skills).get(id, context=_whose(visit))
    if job is None or not visit.reaches(job.tenant):
        raise Problem("not_found", no_such_job(id).message)
    return job


def _whose(visit: Visit) -> Context | None:
    """None for everybody's."""
    if OPERATOR in visit.caller.roles:
        return None
    if visit.caller.user is None:  # All such callers would see one another's jobs.
        raise Problem("forbidden", "Jobs are only for callers who have a user.")
    return visit.caller
