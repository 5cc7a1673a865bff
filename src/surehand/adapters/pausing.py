"""A framework's pause, joined to the request that waits in the store.

The store keeps the values as first read, lets them run once, and expires them. A pause only carries the answer.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from surehand.calling.threads import in_thread
from surehand.core.result import Result
from surehand.skillset import SkillSet


async def waiting(skills: SkillSet, result: Result) -> dict[str, Any] | None:
    """What to show the person that this result waits for, if it waits for one. It is plain JSON data."""
    if not (result.error and result.error.approval_id):
        return None
    for request in await in_thread(skills.store.approvals.pending):
        if request.id == result.error.approval_id:
            return {"id": request.id, "skill": request.skill, "user": request.user, "arguments": request.arguments}
    return None


async def decide(skills: SkillSet, approval_id: str, approved: bool) -> None:
    await in_thread(partial(skills.store.approvals.decide, approval_id, approved=approved))


async def resume(skills: SkillSet, send: Callable[[], Awaitable[Result]]) -> Result:
    """Send a call that a person allowed during a pause.

    If its request has expired or was used, sending files a new one. Nobody has seen that, so it is left waiting.
    """
    seen = {request.id for request in await in_thread(skills.store.approvals.pending)}
    result = await send()
    if result.error and result.error.approval_id and result.error.approval_id in seen:
        await decide(skills, result.error.approval_id, True)
        return await send()
    return result
