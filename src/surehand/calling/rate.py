"""The stage that limits how often, and how many at once."""

import os
import threading
from collections import OrderedDict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic

from surehand.calling.call import Call, Route, Stage
from surehand.calling.faults import fault
from surehand.core.policies import RateLimit, read_rate
from surehand.core.result import Result
from surehand.errors import SkillError
from surehand.runtime.semaphore import Gate


class Window:
    """One rate, as a moving window for each caller. Those who have gone quiet are forgotten.

    The `limits` package will not do: it keeps every caller for ever, and walks them all a hundred times a second.
    """

    def __init__(self, rate: str, per_user: bool) -> None:
        self.calls, self.seconds = read_rate(rate)
        self.per_user = per_user
        self._starts: OrderedDict[str | None, deque[float]] = OrderedDict()

    def wait(self, user: str | None, now: float) -> float:
        """The seconds until there is a call to spare."""
        starts = self._starts.get(user if self.per_user else None)
        return starts[0] + self.seconds - now if starts and len(starts) == self.calls else 0

    def count(self, user: str | None, now: float) -> None:
        caller = user if self.per_user else None
        self._starts.setdefault(caller, deque(maxlen=self.calls)).append(now)
        self._starts.move_to_end(caller)
        while self._starts[caller][0] < now - self.seconds:
            self._starts[caller].popleft()
        while next(iter(self._starts.values()))[-1] < now - self.seconds:
            self._starts.popitem(last=False)


class Limiter:
    """The allowances of one skill, kept in this process."""

    def __init__(self, policy: RateLimit) -> None:
        rates = ((policy.total, False), (policy.per_user, True))
        self.windows = [Window(rate, per_user) for rate, per_user in rates if rate]
        self._gate = Gate(policy.concurrency) if policy.concurrency else None
        self._lock = threading.Lock()

    async def take(self, user: str | None) -> float:
        """Use up one call and return 0, or say in how many seconds there will be one. A refusal uses up nothing."""
        with self._lock:
            now = monotonic()
            if wait := max([0, *(window.wait(user, now) for window in self.windows)]):
                return wait
            for window in self.windows:
                window.count(user, now)
        return 0

    @asynccontextmanager
    async def place(self, call: Call) -> AsyncIterator[None]:
        """Wait for one of the places that the concurrency cap allows."""
        if self._gate:
            await self._gate.acquire()
        try:
            yield
        finally:
            if self._gate:
                self._gate.release()


def rate(route: Route, inner: Stage) -> Stage:
    """A rate is counted once a call has its place, which is when it reaches the service."""
    policy = route.skill.rate
    assert policy is not None
    if url := policy.redis or os.environ.get("SUREHAND_REDIS"):
        from surehand.calling.shared_rate import SharedLimiter

        made: Limiter = SharedLimiter(route.skill.name, policy, url)
    else:
        made = Limiter(policy)
    limiter: Limiter = route.memory.setdefault("rate", made)

    async def stage(call: Call) -> Result:
        try:
            async with limiter.place(call):
                if not (wait := await limiter.take(call.context.user)):
                    return await inner(call)
        except SkillError as error:  # The limiter's own. As a result, it can be retried.
            return fault(call, error)
        wait = round(wait + 0.01, 2)
        return call.fail("rate_limited", f"Nothing ran. Too many calls; try again in {wait:g} s.", retry_after=wait)

    return stage
