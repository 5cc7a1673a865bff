"""A framework's pause, joined to the request that waits in the store.

The store keeps the values as first read, lets them run once, and expires them. A pause only carries the answer.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from surehand.calling.approval import approve
from surehand.calling.call import Call, Stage
from surehand.calling.terms import Terms
from surehand.core.context import Arguments, Context
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.runtime.threads import in_thread
from surehand.secrets.redaction import redact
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


async def decline(skills: SkillSet, approval_id: object, context: Context) -> None:
    """Deny a request that waits. The id came back through the framework, so it counts only for the request's user."""
    for request in await in_thread(skills.store.approvals.pending):
        if request.id and request.id == approval_id and request.user == (context.user and redact(context.user)):
            await decide(skills, request.id, False)


async def resume(
    skills: SkillSet, send: Callable[[], Awaitable[Result]], *, shown: str | None = None, unseen: bool = False
) -> Result:
    """Send a call that a person allowed during a pause.

    If its request has expired or was used, sending files a new one. Nobody has seen that, so it is left waiting,
    unless the person has allowed `unseen` calls too. `shown` is the id of the request that they saw, where the
    framework keeps it: a workflow's next step may be waiting already.
    """
    seen = {request.id for request in await in_thread(skills.store.approvals.pending) if shown in (None, request.id)}
    result = await send()
    if result.error and result.error.approval_id and (unseen or result.error.approval_id in seen):
        await decide(skills, result.error.approval_id, True)
        return await send()
    return result


async def must_wait(skills: SkillSet, skill: Skill, arguments: Arguments, context: Context, terms: Terms) -> bool:
    """For a framework that asks before it calls: take a call as far as approval, file its request, and run nothing."""
    asked: list[object] = []

    async def rehearse(call: Call, proceed: Stage) -> Result:
        stopped = call.fail("approval_required", "Nothing ran. This only checked whether the call needs approval.")

        async def stop() -> Result:
            # Passing although a person was needed has used up an approval from the store. The real call needs that.
            if asked and (again := await approve(call)) and again.error and again.error.approval_id:
                await decide(skills, again.error.approval_id, True)
            return stopped

        call.on_approved = stop
        return stopped if call.route.host.approver else await proceed(call)

    alone = SkillSet(skills.select(lambda each: each.name == skill.name), skills.store, middleware=[rehearse])
    result = await alone.call(skill.name, arguments, context=context, terms=replace(terms, approver=asked.append))
    return bool(result.error and result.error.approval_id)
