"""A framework's pause, joined to the request that waits in the store.

The store keeps the values as first read, lets them run once, and expires them. A pause only carries the answer, and
only for the request that it showed.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from surehand.core.context import Context
from surehand.core.policies import ApprovalRequest
from surehand.core.result import Result
from surehand.errors import SkillError
from surehand.secrets.redaction import redact
from surehand.skillset import SkillSet
from surehand.store import in_store


async def waiting(skills: SkillSet, result: Result, shown_for: str | None = None) -> dict[str, Any] | None:
    """What to show the person that this result waits for, if it waits for one. It is plain JSON data.

    Args:
        shown_for: Names the paused call, so that `shown` can find the request again.
    """
    if result.error is None or result.error.approval_id is None:
        return None
    approval_id = result.error.approval_id
    request = await in_store(lambda: skills.store.approvals.get(approval_id))
    if request is None or request.state != "pending":
        return None
    if shown_for:
        await in_store(lambda: skills.store.approvals.mark_shown(approval_id, shown_for))
    shown = {"id": request.id, "skill": request.skill, "user": request.user, "arguments": request.arguments}
    return shown | {"reason": request.reason} if request.reason else shown


async def shown(skills: SkillSet, shown_for: str) -> ApprovalRequest | None:
    """The request that was last shown for a paused call."""
    return await in_store(lambda: skills.store.approvals.shown_for(shown_for) if skills.store.exists else None)


async def approve(skills: SkillSet, approval_id: str) -> None:
    """A framework does not say who answered, so a request that needs a named approver goes on waiting."""
    with suppress(SkillError):
        await in_store(lambda: skills.store.approvals.decide(approval_id, approved=True))


async def decline(skills: SkillSet, approval_id: object, context: Context) -> None:
    """Deny a request, even if somebody has approved it in the store. It counts only for the caller's own request."""

    def deny() -> None:
        request = skills.store.approvals.get(str(approval_id))
        is_own = request and (request.user, request.tenant) == (context.user and redact(context.user), context.tenant)
        if request and is_own and request.state != "denied":
            skills.store.approvals.decide(str(approval_id), approved=False, by=context, change=True)

    await in_store(deny)


async def resume(
    skills: SkillSet, send: Callable[[], Awaitable[Result]], *, shown: str | None, unseen: bool = False
) -> Result:
    """Send a call that a person allowed during a pause, in which they saw the request `shown`.

    If that has expired or was used, sending files a new one; so does a workflow's next step. Nobody has seen it, so it
    is left waiting, unless the person has allowed `unseen` calls too.
    """
    result = await send()
    if result.error and result.error.approval_id and (unseen or result.error.approval_id == shown):
        await approve(skills, result.error.approval_id)
        return await send()
    return result
