"""The stage that waits for a person.

Nothing in a call's arguments can grant approval: only the host's callback, or a row in the store.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from surehand.calling.call import Call, Route, Stage
from surehand.calling.stages.access import arguments_of, ask
from surehand.calling.stages.once import begin
from surehand.calling.terms import Approver
from surehand.core.context import Context
from surehand.core.policies import Approval, ApprovalRequest
from surehand.core.result import Result
from surehand.runtime.threads import answer_of, start
from surehand.secrets.redaction import redact
from surehand.store.base import in_store, outcome_of

_DENIED = "A person declined this call."

Begin = Callable[[Call], Awaitable[Result | None]]


def approval(route: Route, inner: Stage) -> Stage:
    """A call goes on with the values that the person saw."""
    if not route.may_wait:
        return inner

    async def begin_if_claimed(call: Call) -> Result | None:
        return await begin(call) if call.claim else None

    async def stage(call: Call) -> Result:
        return await approve(call, begin_if_claimed) or await inner(call)

    return stage


def ready(route: Route) -> Stage:
    """The end of the path that only prepares a call. It files a request that is needed, and spends none."""

    async def stage(call: Call) -> Result:
        request = await _request_for(call)
        if request and not (call.terms.approver or route.host.approver):
            filed, _ = await _file(call, request)
            if filed.state != "approved":
                return _refusal(call, filed)
        return Result(call.id)

    return stage


async def _nothing(call: Call) -> None:
    pass


async def approve(call: Call, go_ahead: Begin = _nothing) -> Result | None:
    """Get the call's approval if it needs one, and call `go_ahead`. Returns the answer, if the call is not to run."""
    from surehand.calling.claims import patience_of
    from surehand.calling.identity import restore_reading, restore_repairs

    request = await _request_for(call)
    if request is None:
        return await go_ahead(call)
    if answered := await _ask_approver(call, request):
        _note(call, answered)
        return await go_ahead(call) if answered.state == "approved" else _refusal(call, answered)
    store, has_begun = call.route.host.store, False
    while True:
        filed, payload = await _file(call, request)
        _note(call, filed)
        if filed.state != "approved":
            restore_repairs(call, payload)
            return _refusal(call, filed)
        refusal = await restore_reading(call, payload)  # "In 2 hours" runs as the instant that the person saw.
        # The entry comes first, so that after a crash whoever settles it can give the approval back.
        if refusal or (not has_begun and (refusal := await go_ahead(call))):
            return refusal
        has_begun = True
        call.spending = start(partial(store.approvals.spend, str(filed.id), call.id))
        if await outcome_of(call.spending, patience_of(call)):
            return None


async def _request_for(call: Call) -> ApprovalRequest | None:
    """What a person must allow, or None if the call needs nobody."""
    from surehand.calling.identity import shown_arguments

    policy = _policy(call)
    if call.claim and call.claim.entry and call.claim.entry.approval:  # A job, or a workflow that goes on.
        call.approval = json.loads(call.claim.entry.approval)
        return None
    if call.terms.approved or _has_spent_approval(call):  # Middleware may proceed twice.
        return None
    reason = None
    if call.route.is_tracked:
        from surehand.calling.stages.provenance import reason_to_ask

        reason = await reason_to_ask(call)
    if reason is None and call.skill.approval is None:
        return None
    if reason is None and policy.when and await ask(call, policy.when, arguments_of(call), call.context) is False:
        return None
    return ApprovalRequest(
        call.name,
        call.context.user,
        await call.offload(shown_arguments, call),
        tenant=call.context.tenant,
        reason=reason,
        roles=tuple(policy.roles),
        self_approval=policy.self_approval,
    )


def _has_spent_approval(call: Call) -> bool:
    spending = call.spending
    return spending is not None and spending.done() and spending.exception() is None and spending.result()


async def _ask_approver(call: Call, request: ApprovalRequest) -> ApprovalRequest | None:
    """The request with the answer of the host's callback. None leaves it to the store."""
    approver: Approver | None = call.terms.approver or call.route.host.approver
    if approver is None:
        return None
    try:
        async with asyncio.timeout(_policy(call).expires):
            answer = await answer_of(approver, request)
    except TimeoutError:  # An answer that comes after the request has expired counts for nothing.
        return None
    by = answer if isinstance(answer, Context) else None
    is_approved = answer is True or by is not None
    is_foreign = by is not None and by.tenant not in (None, request.tenant)
    if answer is None or is_foreign or (is_approved and request.objection_to(by)):
        return None
    name = by and by.user and redact(by.user)
    state = "approved" if is_approved else "denied"
    return replace(request, state=state, decided_by=name, decided_at=datetime.now(UTC))  # type: ignore[arg-type]


async def _file(call: Call, request: ApprovalRequest) -> tuple[ApprovalRequest, str]:
    from surehand.calling.claims import patience_of
    from surehand.calling.identity import fingerprint_of, protected, write_reading

    store = call.route.host.store

    def file() -> tuple[ApprovalRequest, str]:
        from surehand.store.approvals import Filing

        said, meant = map(store.vault.hide, fingerprint_of(call, call.skill.version))
        payload = store.vault.hide(protected(call, write_reading(call)))
        filed, payload = store.approvals.file(request, Filing(said, meant, payload, _policy(call).expires))
        return filed, store.unseal(payload)

    return await in_store(file, patience_of(call))


def _policy(call: Call) -> Approval:
    return call.skill.approval or Approval()


def _note(call: Call, request: ApprovalRequest) -> None:
    """Keep who decided, and when, for the call's record."""
    at = request.decided_at and request.decided_at.isoformat()
    call.approval = {"id": request.id, "state": request.state, "by": request.decided_by, "at": at}


def _refusal(call: Call, request: ApprovalRequest) -> Result:
    if request.state != "pending":
        return call.fail("forbidden", _DENIED)
    reason = f" {request.reason}" if request.reason else ""
    advice = "Tell the user. Once they have approved it, send the same call again."
    message = f"A person must approve this call first (approval {request.id}).{reason} {advice}"
    return call.fail("approval_required", message, approval_id=request.id)
