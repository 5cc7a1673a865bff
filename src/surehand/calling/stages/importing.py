"""The first call of a skill whose code has not been imported."""

import asyncio
from collections.abc import Callable

from surehand.calling.call import Call, Route, Stage
from surehand.calling.faults import logger
from surehand.calling.table import reachable, track
from surehand.core.result import Result
from surehand.errors import DefinitionError, SkillError
from surehand.runtime.threads import in_thread
from surehand.secrets.redaction import redact


def importing(route: Route, compose: Callable[[Call], Stage]) -> Stage:
    """The call goes on along a route of its own, so that what the set lists never changes."""
    runnable: Route | None = None

    async def stage(call: Call) -> Result:
        nonlocal runnable
        if runnable is None:
            try:
                async with asyncio.timeout(min(max(call.timeout, route.host.limits.timeout), 1e9)):
                    skill = await in_thread(route.skill.loaded)
            except TimeoutError:
                return call.fail("timeout", "The skill's code is still being imported.")
            except DefinitionError as error:
                if isinstance(error.__cause__, SkillError):  # The author meant it for the model.
                    raise error.__cause__ from None
                call.error = error
                logger.error("Skill %s cannot be loaded for call %s. %s", call.name, call.id, redact(str(error)))
                return call.fail("internal", f"The skill's code is broken; see the log. (call {call.id})")
            if skill.untrusted:  # Its decorator may say what its manifest does not.
                track(reachable([route]))
            runnable = runnable or Route(skill, route.host, route.scope, route.memory, is_tracked=route.is_tracked)
        call.route = runnable
        return await (runnable.chains.get(call.terms._chain) or compose(call))(call)

    return stage
