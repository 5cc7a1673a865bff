"""A semaphore that callers on different event loops can share, as those of `call` and `call_sync` do."""

import asyncio
import threading
from collections import OrderedDict
from contextlib import suppress

from surehand.runtime.forks import after_fork


def wake(future: asyncio.Future[None]) -> None:
    """Finish a future from any thread, unless its waiter or its loop has gone."""

    def finish() -> None:
        if not future.done():
            future.set_result(None)

    with suppress(RuntimeError):
        future.get_loop().call_soon_threadsafe(finish)


class Semaphore:
    """Lets a number of holders in, and the rest in their order of arrival."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self._free = self._places
        self._lock = threading.Lock()
        self._waiting: OrderedDict[asyncio.Future[None], None] = OrderedDict()

    async def acquire(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn = asyncio.get_running_loop().create_future()
            self._waiting[turn] = None
        try:
            await turn
        except BaseException:
            with self._lock:
                was_given_a_place = self._waiting.pop(turn, True)
            if was_given_a_place:
                self.release()
            raise

    def release(self) -> None:
        """Give a place back, from any thread."""
        with self._lock:
            if self._waiting:
                wake(self._waiting.popitem(last=False)[0])
            else:
                self._free += 1
