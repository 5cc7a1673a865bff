"""`/approvals`: the calls that wait for a person."""

from surehand.core.policies import ApprovalRequest
from surehand.errors import SkillError
from surehand.serve.http.callers import APPROVER
from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Fields, Resource
from surehand.serve.http.visit import Visit
from surehand.text import show

resource = Resource("approvals")


class Decision(Fields):
    change: bool = False
    """Replace an earlier decision, unless the call has gone ahead. Without this, the first one stands."""


@resource.route("GET", "/approvals", gives=list[ApprovalRequest])
async def list_approvals(visit: Visit) -> list[ApprovalRequest]:
    """List the caller's requests that wait, oldest first. An approver or an operator sees the tenant's."""
    waiting = await visit.stored(lambda store: store.approvals.pending())
    return [request for request in waiting if _is_visible(visit, request)]


@resource.route("GET", "/approvals/{id}", gives=ApprovalRequest)
async def get_approval(visit: Visit, id: str) -> ApprovalRequest:
    """Give a request in any state, with who decided it and when."""
    request = await visit.stored(lambda store: store.approvals.get(id))
    if request is None or not _is_visible(visit, request):
        raise Problem("not_found", f"There is no approval {show(id)}.")
    return request


@resource.route("POST", "/approvals/{id}/approve", role=APPROVER, query=Decision, gives=dict[str, bool])
async def approve(visit: Visit, id: str, query: Decision) -> dict[str, bool]:
    """Let a call run once, when it is sent again."""
    return await _decide(visit, id, "approved", change=query.change)


@resource.route("POST", "/approvals/{id}/deny", role=APPROVER, query=Decision, gives=dict[str, bool])
async def deny(visit: Visit, id: str, query: Decision) -> dict[str, bool]:
    """Decline a call."""
    return await _decide(visit, id, "denied", change=query.change)


def _is_visible(visit: Visit, request: ApprovalRequest) -> bool:
    is_approver = APPROVER in visit.caller.roles and visit.reaches(request.tenant)
    return is_approver or visit.sees(request.user, request.tenant)


async def _decide(visit: Visit, id: str, state: str, *, change: bool) -> dict[str, bool]:
    approved, caller = state == "approved", visit.caller
    try:
        if await visit.stored(lambda store: store.approvals.decide(id, approved=approved, by=caller, change=change)):
            return {"ok": True}
    except SkillError as error:
        raise Problem(error.code, error.message) from None
    request = await get_approval(visit, id)
    if (request.state, request.decided_by) == (state, caller.user):  # The same request again, as after a lost reply.
        return {"ok": True}
    raise Problem("not_found" if request.state == "pending" else "conflict", request.why_closed())
