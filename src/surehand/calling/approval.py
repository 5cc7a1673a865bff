"""The stage that waits for a person."""

import asyncio
from collections.abc import Collection

from surehand.calling.access import answer_of, arguments_of, ask
from surehand.calling.call import Call, Route, Stage
from surehand.calling.identity import sealed, shown_arguments, stored_fingerprint
from surehand.calling.keyed import patience_of
from surehand.calling.reading import restore, restore_repairs, write_reading
from surehand.calling.storing import in_store
from surehand.calling.terms import Approver
from surehand.core.policies import ApprovalRequest
from surehand.core.result import Result

_DENIED = "Nothing ran. A person declined this call."


def approval(route: Route, inner: Stage) -> Stage:
    """Nothing in a call's arguments can grant approval: only the host's callback, or a row in the store."""

    async def stage(call: Call) -> Result:
        if refusal := await approve(call):
            return refusal
        if call.on_approved and (refusal := await call.on_approved()):
            return refusal
        return await inner(call)

    return stage


async def approve(call: Call, beside: Collection[str] = ()) -> Result | None:
    """None if the call may go on. Its values may then be those that the person saw.

    Args:
        beside: Members of `call.values` that are approved with the arguments but are not among them, as a job's time.
    """
    host, policy = call.route.host, call.skill.approval
    if policy is None or call.terms.approved:
        return None
    if policy.when and await ask(call, policy.when, arguments_of(call), call.context) is False:
        return None
    lasts, approver = policy.expires, call.terms.approver or host.approver
    request = ApprovalRequest(call.name, call.context.user, shown_arguments(call))
    if approver and (answer := await _answer_within(lasts, approver, request)) is not None:
        return None if answer is True else call.fail("forbidden", _DENIED)

    def file() -> tuple[str, str, str]:
        said, meant = stored_fingerprint(call, call.skill.version)
        verdict = host.store.approvals.ask(request, said, meant, sealed(call, write_reading(call)), lasts)
        return verdict.id, verdict.state, host.store.unseal(verdict.payload)

    approval_id, state, payload = await in_store(file, patience=patience_of(call))
    if state == "denied":
        return call.fail("forbidden", _DENIED)
    if state == "pending":
        restore_repairs(call, payload)
        advice = "Tell the user. Once they have approved it, send the same call again."
        message = f"Nothing ran. A person must approve this call first (approval {approval_id}). {advice}"
        return call.fail("approval_required", message, approval_id=approval_id)
    return await restore(call, payload, beside)  # "In 2 hours" runs as the instant that the person saw.


async def _answer_within(seconds: float, approver: Approver, request: ApprovalRequest) -> object:
    """An answer that comes after the request has expired counts for nothing, so the request goes to the store."""
    try:
        async with asyncio.timeout(seconds):
            return await answer_of(approver, request)
    except TimeoutError:
        return None
