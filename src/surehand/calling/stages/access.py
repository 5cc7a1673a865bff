"""Who may call a skill, and with what."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from surehand.calling.call import Call, Route, Stage
from surehand.calling.faults import translated
from surehand.core.policies import AllowList
from surehand.core.result import Result
from surehand.errors import SkillError
from surehand.runtime.threads import answer_of
from surehand.secrets.redaction import redact
from surehand.text import clip


def authorise(route: Route, inner: Stage) -> Stage:
    """First of all, so that a caller without the role learns nothing of the skill's parameters."""
    skill = route.skill
    if not skill.roles:
        return inner

    async def stage(call: Call) -> Result:
        if skill.allows(call.context):
            return await inner(call)
        return call.fail("forbidden", "This user may not use this skill.")

    return stage


def guard(route: Route, inner: Stage) -> Stage:
    """Guards see the values that the handler would get."""
    if not route.skill.guard:
        return inner

    async def stage(call: Call) -> Result:
        return await run_guards(call) or await inner(call)

    return stage


async def run_guards(call: Call) -> Result | None:
    """The refusal of the first guard that does not allow the call."""
    for check in call.skill.guard:
        verdict = await ask(call, check, arguments_of(call), call.context)
        # None refuses too: it is what `re.match` gives, and what a guard gives that forgot a case.
        if not verdict or isinstance(verdict, str):
            return call.fail("forbidden", clip(redact(verdict or "These arguments are not allowed."), 2000))
    return None


def arguments_of(call: Call) -> Mapping[str, Any]:
    """The handler's arguments by name, defaults included."""
    return call.skill.handler.by_name(call.inputs)


async def ask(call: Call, question: Callable[..., Any], *arguments: Any) -> Any:
    """Call one of the author's checks, sync or async, within the skill's timeout."""
    if isinstance(question, AllowList):
        return question(*arguments)
    try:
        async with asyncio.timeout(min(call.timeout, 1e9)) as limit:
            return await answer_of(question, *arguments)
    except Exception as error:
        if isinstance(error, TimeoutError) and limit.expired():
            raise SkillError("A check of the call took too long.", "timeout") from None
        failure = translated(call, error)
    raise failure
