"""Wait for a coroutine from code that is not async, whether or not its thread has a running loop.

The coroutines run on a loop in a background thread. That loop lasts, so a pool made in one call serves the next.
"""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar

from surehand.runtime.forks import after_fork
from surehand.runtime.threads import serving, spawn, start

T = TypeVar("T")

_loops: list[asyncio.AbstractEventLoop] = []
_inherited: list[asyncio.AbstractEventLoop] = []
_lock = threading.Lock()


def _forget_loops() -> None:
    global _lock
    _lock = threading.Lock()
    _inherited.extend(_loops)  # Collecting one would take the parent's sockets out of a selector that both share.
    _loops.clear()


after_fork(_forget_loops)


class _DaemonExecutor(ThreadPoolExecutor):
    """Keeps a handler's stuck `asyncio.to_thread` from starving others. A loop takes no other kind of executor."""

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return start(partial(function, *args, **kwargs))


@cache
def _keep_loops_to_their_greenlets() -> None:
    """Under gevent our threads are greenlets of one real thread, which is where asyncio notes the running loop."""
    greenlet, gevent = sys.modules["greenlet"], sys.modules["gevent"]

    def switch(event: str, greenlets: tuple[Any, Any]) -> None:
        origin, target = greenlets
        origin.surehand_loop = running = asyncio._get_running_loop()
        # A greenlet that a coroutine starts for itself, as SQLAlchemy's do, is a part of that coroutine.
        is_apart = target.parent is gevent.get_hub() or target is gevent.get_hub()
        asyncio._set_running_loop(getattr(target, "surehand_loop", None if is_apart else running))
        if previous:
            previous(event, greenlets)

    previous = greenlet.settrace(switch)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while not loop.is_closed():
        try:
            loop.run_forever()
        except (KeyboardInterrupt, SystemExit):
            continue  # Raised by some task, which holds it for its own waiter. The loop serves others too.


def _background_loop() -> asyncio.AbstractEventLoop:
    # A background loop that waited for itself would wait for ever, so it is served by the next one.
    running = asyncio._get_running_loop()
    level = _loops.index(running) + 1 if running in _loops else 0
    with _lock:
        if level < len(_loops):
            return _loops[level]
        if "gevent.monkey" in sys.modules and sys.modules["gevent.monkey"].is_module_patched("threading"):
            _keep_loops_to_their_greenlets()
        loop = asyncio.new_event_loop()
        loop.set_default_executor(_DaemonExecutor())
        _loops.append(loop)
    try:
        spawn(partial(_serve, loop), "surehand-loop")
    except RuntimeError:  # No thread is to be had, so the next call must try again.
        _loops.remove(loop)
        raise
    return loop


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end. Ctrl-C cancels it, gives it a moment to clean up, and is raised here."""
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await coroutine
        finally:
            ended.set()

    future = serving(partial(asyncio.run_coroutine_threadsafe, watched(), _background_loop()))
    try:
        return future.result()
    except BaseException:
        if future.cancel():
            ended.wait(2)
        raise
