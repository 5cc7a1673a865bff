"""Wait for a coroutine from code that is not async, whether or not its thread has a running loop.

The coroutines run on a loop in a background thread. That loop lasts, so a pool made in one call serves the next.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_loops: list[asyncio.AbstractEventLoop] = []
_lock = threading.Lock()
_thread = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)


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
