"""Rates and the concurrency cap, kept in this process."""

import threading
from collections import OrderedDict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic

from surehand.calling.call import Call
from surehand.core.context import Owner
from surehand.core.policies import RateLimit, read_rate
from surehand.runtime.forks import after_fork
from surehand.runtime.semaphore import Semaphore


class Window:
    """One rate, as a moving window for each caller. Those who have gone quiet are forgotten.

    The `limits` package will not do: it keeps every caller for ever, and walks them all a hundred times a second.
    """

    def __init__(self, rate: str, per_user: bool) -> None:
        self.calls, self.seconds = read_rate(rate)
        self.per_user = per_user
        self._starts: OrderedDict[Owner, deque[float]] = OrderedDict()

    def wait(self, user: Owner, now: float) -> float:
        """The seconds until there is a call to spare."""
        starts = self._starts.get(user if self.per_user else None)
        return starts[0] + self.seconds - now if starts and len(starts) == self.calls else 0

    def count(self, user: Owner, now: float) -> None:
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
        self._places = Semaphore(policy.concurrency) if policy.concurrency else None
        self._new_lock()
        after_fork(self._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.Lock()

    async def take(self, user: Owner) -> float:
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
        """Wait for one of the places that the concurrency cap allows. A thread keeps its place until it ends."""
        places = self._places
        if places:
            await places.acquire()
        try:
            yield
        finally:
            if places and call.late:
                call.late.add_done_callback(lambda _: places.release())
            elif places:
                places.release()
