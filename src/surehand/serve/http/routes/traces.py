"""`/traces`: the records of calls, and of a model's turns."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from surehand.errors import ERROR_CODES
from surehand.serve.http.callers import OPERATOR
from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Fields, Resource
from surehand.serve.http.visit import Visit
from surehand.store.records import Chart, Filter, Trace

_LONGEST_LISTED = 100
_LONGEST_ALONE = 2000

resource = Resource("traces")


class Matching(Fields):
    skill: str | None = None
    user: str | None = None
    """Only an operator may name another."""
    outcome: Annotated[str | None, Field(pattern=f"^(ok|error|cancelled|{'|'.join(ERROR_CODES)})$")] = None
    """`ok`, an error code, or `error` for any failure."""
    id: str | None = None
    """The id of a call or a trace."""


class Page(Matching):
    since: AwareDatetime | None = None
    before: Annotated[int | None, Field(ge=0, lt=2**53)] = None
    """For the next page: the `number` of the last trace on this one."""
    limit: Annotated[int, Field(ge=1, le=100)] = 25


class Span(Matching):
    since: AwareDatetime
    seconds: Annotated[int, Field(ge=1, le=366 * 86400)] = 3600
    """The length of a step."""
    steps: Annotated[int, Field(ge=1, le=200)] = 24


@resource.route("GET", "/traces", query=Page, gives=list[Trace])
async def list_traces(visit: Visit, query: Page) -> list[Trace]:
    """List the caller's traces that have a matching record, newest first. An operator sees everybody's."""
    wanted, longest = _filter(visit, query), _LONGEST_ALONE if query.id else _LONGEST_LISTED
    if query.id:  # The call may have ended a moment ago.
        await visit.stored(lambda store: store.recorder.flush())
    traces = await visit.stored(
        lambda store: store.records.traces(wanted, limit=query.limit, before=query.before, longest=longest)
    )
    if not visit.runs_server:
        for record in (record for trace in traces for record in trace.records):
            record.pop("exception", None)  # It names the server's files.
    return traces


@resource.route("GET", "/traces/chart", query=Span, gives=Chart)
async def chart_calls(visit: Visit, query: Span) -> Chart:
    """Count the caller's matching calls and errors, and give their latency. An operator sees everybody's."""
    wanted = _filter(visit, query)
    return await visit.stored(lambda store: store.records.chart(wanted, query.since, query.seconds, query.steps))


@resource.route("GET", "/traces/skills", role=OPERATOR, gives=list[str])
async def list_traced_skills(visit: Visit) -> list[str]:
    """Name every skill whose calls an operator may see, whatever roles it needs."""
    return [skill.name for skill in visit.skills]


def _filter(visit: Visit, query: Page | Span) -> Filter:
    user = query.user
    if user is None and OPERATOR not in visit.caller.roles:
        user = visit.caller.user
    if not visit.sees(user):
        raise Problem("forbidden", f"Only a user's own records are shown. Those of others need the role {OPERATOR}.")
    return Filter(skill=query.skill, user=user, outcome=query.outcome, id=query.id, since=query.since)
