"""Use the store from a call, without blocking the loop."""

import asyncio
import math
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from surehand.runtime.threads import Job
from surehand.store import StoreError

T = TypeVar("T")
_THREADS = 10  # Within the connection pool.


class _Lane:
    """A few threads and a queue. What is queued runs even if its caller has gone, since it records the truth."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.queue: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self.busy = 0

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        with self.lock:
            self.queue.append((work, future))
            if self.busy < _THREADS:
                Job(self._drain, lambda _: None).start()
                self.busy += 1
        return future

    def _drain(self) -> None:
        while True:
            with self.lock:
                if not self.queue:
                    self.busy -= 1
                    return
                work, future = self.queue.popleft()
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)


_lane = _Lane()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_lane.reset)


async def in_store(work: Callable[[], T], undo: Callable[[], object] | None = None, patience: float = math.inf) -> T:
    """Run blocking work. If it fails or the caller leaves first, `undo` follows it, and nobody waits for that.

    Raises `StoreError` after `patience` seconds. The work still runs.
    """
    future = _lane.submit(work)
    try:
        async with asyncio.timeout(None if patience == math.inf else patience):
            return await asyncio.wrap_future(future)
    except BaseException as error:
        if undo:
            future.add_done_callback(lambda _: _lane.submit(undo))
        if isinstance(error, TimeoutError):
            raise StoreError(f"The store did not answer within {patience:g} seconds.") from None
        raise
