"""Wait for a coroutine from code that is not async, whether or not its thread has a running loop.

The coroutines run on a loop in a background thread. That loop lasts, so a pool made in one call serves the next.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from surehand.runtime.threads import Job

T = TypeVar("T")

_loops: list[asyncio.AbstractEventLoop] = []
_lock = threading.Lock()
_thread = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)


class _DaemonExecutor(ThreadPoolExecutor):
    """So that a handler's stuck `asyncio.to_thread` starves nobody either. A loop takes no other kind of executor."""

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def ended(job: Job[T]) -> None:
            future.set_exception(job.error) if job.error else future.set_result(job.value)

        Job(partial(function, *args, **kwargs), ended).start()
        return future


def _serve(loop: asyncio.AbstractEventLoop, level: int) -> None:
    _thread.level = level + 1
    while not loop.is_closed():
        try:
            loop.run_forever()
        except (KeyboardInterrupt, SystemExit):
            continue  # Raised by some task, which holds it for its own waiter. The loop serves others too.


def _background_loop() -> asyncio.AbstractEventLoop:
    # A background loop that waited for itself would wait for ever, so it is served by the next one.
    level: int = getattr(_thread, "level", 0)
    with _lock:
        while len(_loops) <= level:
            loop = asyncio.new_event_loop()
            loop.set_default_executor(_DaemonExecutor())
            threading.Thread(target=_serve, args=(loop, len(_loops)), name="surehand-loop", daemon=True).start()
            _loops.append(loop)
        return _loops[level]


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end. Ctrl-C cancels it, gives it a moment to clean up, and is raised here."""
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await coroutine
        finally:
            ended.set()

    future = asyncio.run_coroutine_threadsafe(watched(), _background_loop())
    try:
        return future.result()
    except BaseException:
        if future.cancel():
            ended.wait(2)
        raise
