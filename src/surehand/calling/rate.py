"""The stage that limits how often, and how many at once."""

import os
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from surehand.arguments.fingerprint import digest
from surehand.calling.call import Call, Route, Stage
from surehand.calling.gate import Gate
from surehand.core.policies import RateLimit, read_rate
from surehand.core.result import Result


class Limiter:
    """The allowances of one skill, kept in this process."""

    def __init__(self, name: str, policy: RateLimit, storage: Any = None) -> None:
        self.name = name
        self.windows = MovingWindowRateLimiter(storage or MemoryStorage())
        rates = {"user": policy.per_user, "total": policy.total}
        self.rates = {
            scope: RateLimitItemPerSecond(*read_rate(rate), namespace="surehand")
            for scope, rate in rates.items()
            if rate
        }
        self.gate = Gate(policy.concurrency) if policy.concurrency else None
        self._lock = threading.Lock()

    def take_now(self, user: str | None) -> float | None:
        """Use up one call, or say in how many seconds there will be one."""
        keys = [(rate, digest(self.name, scope, scope == "user" and user)) for scope, rate in self.rates.items()]
        with self._lock:
            # All are tested before any is used, so that a refused call costs nobody anything.
            spent = [key for key in keys if not self.windows.test(*key)] or [
                k for k in keys if not self.windows.hit(*k)
            ]
            waits = [self.windows.get_window_stats(*key).reset_time - time.time() for key in spent]
        return round(max(*waits, 0) + 0.01, 2) if waits else None

    async def take(self, user: str | None) -> float | None:
        return self.take_now(user)

    @asynccontextmanager
    async def place(self, call: Call) -> AsyncIterator[None]:
        """Wait for one of the places that the concurrency cap allows."""
        if self.gate:
            await self.gate.acquire()
        try:
            yield
        finally:
            if self.gate:
                self.gate.release()


def rate(route: Route, inner: Stage) -> Stage:
    """A rate is counted once a call has its place, which is when it reaches the service."""
    policy = route.skill.rate
    assert policy is not None
    if url := policy.redis or os.environ.get("SUREHAND_REDIS"):
        from surehand.calling.shared_rate import SharedLimiter

        made: Limiter = SharedLimiter(route.skill.name, policy, url)
    else:
        made = Limiter(route.skill.name, policy)
    limiter: Limiter = route.memory.setdefault("rate", made)

    async def stage(call: Call) -> Result:
        async with limiter.place(call):
            if (wait := await limiter.take(call.context.user)) is None:
                return await inner(call)
        return call.fail("rate_limited", f"Nothing ran. Too many calls; try again in {wait:g} s.", retry_after=wait)

    return stage
