"""`/approvals`: the calls that wait for a person."""

from surehand.core.policies import ApprovalRequest
from surehand.serve.http.callers import APPROVER
from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Resource
from surehand.serve.http.visit import Visit
from surehand.text import show

resource = Resource("approvals")


@resource.route("GET", "/approvals", gives=list[ApprovalRequest])
async def list_approvals(visit: Visit) -> list[ApprovalRequest]:
    """List the caller's requests that wait, oldest first. An approver or an operator sees everybody's."""
    waiting = await visit.stored(lambda store: store.approvals.pending())
    return [request for request in waiting if APPROVER in visit.caller.roles or visit.sees(request.user)]


@resource.route("POST", "/approvals/{id}/approve", role=APPROVER, gives=dict[str, bool])
async def approve(visit: Visit, id: str) -> dict[str, bool]:
    """Let a call run once, when it is sent again."""
    return await _decide(visit, id, approved=True)


@resource.route("POST", "/approvals/{id}/deny", role=APPROVER, gives=dict[str, bool])
async def deny(visit: Visit, id: str) -> dict[str, bool]:
    """Decline a call."""
    return await _decide(visit, id, approved=False)


async def _decide(visit: Visit, id: str, *, approved: bool) -> dict[str, bool]:
    if not await visit.stored(lambda store: store.approvals.decide(id, approved=approved)):
        raise Problem("not_found", f"There is no approval {show(id)}. It may have expired, or been used.")
    return {"ok": True}
