"""The stage that limits how often, and how many at once."""

import os

from surehand.calling.call import Call, Route, Stage
from surehand.calling.faults import fault
from surehand.calling.rates import Limiter
from surehand.core.result import Result
from surehand.errors import SkillError


def rate(route: Route, inner: Stage) -> Stage:
    """A rate is counted once a call has its place, which is when it reaches the service."""
    policy = route.skill.rate
    if policy is None:
        return inner
    if url := policy.redis or os.environ.get("SUREHAND_REDIS"):
        from surehand.calling.rates_shared import SharedLimiter

        made: Limiter = SharedLimiter(route.skill.name, policy, url)
    else:
        made = Limiter(policy)
    limiter: Limiter = route.memory.setdefault("rate", made)

    async def stage(call: Call) -> Result:
        try:
            async with limiter.place(call):
                if not (wait := await limiter.take(call.context.owner)):
                    return await inner(call)
        except SkillError as error:  # The limiter's own. As a result, it can be retried.
            return fault(call, error)
        wait = round(wait + 0.01, 2)
        return call.fail("rate_limited", f"Too many calls; try again in {wait:g} s.", retry_after=wait)

    return stage
