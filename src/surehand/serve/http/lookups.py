"""A short-lived cache for look-ups that cost more than most calls, such as that of a token."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from cachetools import FIFOCache

T = TypeVar("T")
_MOST_KEPT = 10_000


class Lookups(Generic[T]):
    """Keeps each answer of `look_up` for `seconds`, counted from when it was asked for. A failure is not kept.

    Requests that come together share one look-up. An answer that is in use is renewed before it runs out, so a busy
    caller never waits.
    """

    def __init__(self, look_up: Callable[[str], Awaitable[T]], seconds: float) -> None:
        self._look_up = look_up
        self._seconds = seconds
        self._answers: FIFOCache[str, tuple[float, T]] = FIFOCache(_MOST_KEPT)
        self._running: dict[str, tuple[float, asyncio.Task[T]]] = {}

    async def get(self, key: str) -> T:
        """An answer that was true at most `seconds` before this call."""
        now = time.monotonic()
        if key in self._answers:
            asked, answer = self._answers[key]
            if now - asked < self._seconds:
                if now - asked > self._seconds / 2 and key not in self._running:
                    self._start(key, now)
                return answer
        while True:
            asked, task = self._running.get(key) or self._start(key, time.monotonic())
            answer = await asyncio.shield(task)
            if now - asked < self._seconds:  # Otherwise it was a slow one from before, and may be out of date.
                return answer

    def _start(self, key: str, now: float) -> tuple[float, asyncio.Task[T]]:
        task = asyncio.create_task(self._ask(key, now))
        task.add_done_callback(lambda _: task.cancelled() or task.exception())  # Nobody awaits a renewal.
        if not task.done():  # A loop with eager tasks may have finished it.
            self._running[key] = now, task
        return now, task

    async def _ask(self, key: str, asked: float) -> T:
        try:
            answer = await self._look_up(key)
            self._answers[key] = asked, answer
            return answer
        finally:
            self._running.pop(key, None)
