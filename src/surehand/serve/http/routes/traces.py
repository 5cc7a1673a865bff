"""`/traces`: the records of calls, and of a model's turns."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from surehand.errors import ERROR_CODES
from surehand.serve.http.callers import OPERATOR
from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Fields, Resource
from surehand.serve.http.visit import Visit
from surehand.store import Store
from surehand.store.records import Chart, Filter, Trace

_LONGEST_LISTED = 100
_LONGEST_ALONE = 2000

resource = Resource("traces")


class Matching(Fields):
    skill: str | None = None
    user: str | None = None
    """Only an operator may name another."""
    tenant: str | None = None
    """Only an operator with no tenant may name another."""
    outcome: Annotated[str | None, Field(pattern=f"^(ok|error|cancelled|{'|'.join(ERROR_CODES)})$")] = None
    """`ok`, an error code, or `error` for any failure. Waiting for approval is none."""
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
    """List the caller's traces that have a matching record, newest first. An operator sees the tenant's."""
    wanted, longest = _filter(visit, query), _LONGEST_ALONE if query.id else _LONGEST_LISTED
    await visit.stored(_catch_up)
    traces = await visit.stored(
        lambda store: store.records.traces(wanted, limit=query.limit, before=query.before, longest=longest)
    )
    if not visit.runs_server:
        for record in (record for trace in traces for record in trace.records):
            record.pop("exception", None)  # It names the server's files.
    return traces


@resource.route("GET", "/traces/chart", query=Span, gives=Chart)
async def chart_calls(visit: Visit, query: Span) -> Chart:
    """Count the caller's matching calls and errors, and give their latency. An operator sees the tenant's."""
    wanted = _filter(visit, query)
    await visit.stored(_catch_up)
    return await visit.stored(lambda store: store.records.chart(wanted, query.since, query.seconds, query.steps))


@resource.route("GET", "/traces/skills", role=OPERATOR, gives=list[str])
async def list_traced_skills(visit: Visit) -> list[str]:
    """Name every skill whose calls an operator may see, whatever roles it needs."""
    return [skill.name for skill in visit.skills]


def _catch_up(store: Store) -> None:
    """Add the records of calls that ended a moment ago, and of those that were killed."""
    store.recorder.flush()
    store.records.add_interrupted()


def _filter(visit: Visit, query: Page | Span) -> Filter:
    caller, is_operator = visit.caller, OPERATOR in visit.caller.roles
    user = caller.user if query.user is None and not is_operator else query.user
    tenant = caller.tenant if query.tenant is None else query.tenant
    if not visit.sees(user, tenant):
        raise Problem("forbidden", f"The records of other users need the role {OPERATOR}, in their tenant.")
    return Filter(
        skill=query.skill,
        user=user,
        tenant=tenant,
        no_tenant=tenant is None and not is_operator,
        outcome=query.outcome,
        id=query.id,
        since=query.since,
    )
