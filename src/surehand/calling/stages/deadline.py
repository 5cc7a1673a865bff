"""The time limit of a call."""

import asyncio
import types
from collections.abc import Coroutine, Generator
from time import monotonic
from typing import Any

from surehand.calling.call import Call, Route, Stage
from surehand.core.result import Result

# A handler that swallows its cancellation is cancelled again, after this long to clean up.
_GRACE = 1.0
_FOR_EVER = 1e9


def deadline(route: Route, inner: Stage) -> Stage:
    """A timer costs as much as the rest of a call, so it is set only once the call first waits for something."""
    own, default = route.skill.timeout, route.host.limits.timeout

    async def stage(call: Call) -> Result:
        seconds = own or call.terms.timeout or default
        ends = call.ends = monotonic() + seconds - call.spent
        if call.parent:  # A moment later than the parent, whose own timeout is the one to report.
            ends = call.ends = min(ends, call.parent.ends + 0.05)
        running = inner(call)
        try:
            waiting_on = running.send(None)
        except StopIteration as done:
            result: Result | None = done.value
        else:
            result = await _finish_by(ends, running, waiting_on)
        if result is not None:
            return result
        call.ended = True  # First: a nested write in another thread notes itself, and then looks at this.
        cause = f"The skill did not finish within {seconds:g} seconds."
        return call.fail_unknown(cause) if call.is_in_doubt else call.fail("timeout", cause)

    return stage


async def _finish_by(ends: float, running: Coroutine[Any, Any, Result], waiting_on: Any) -> Result | None:
    """Carry on with a coroutine in this same task, whose cancel scopes it may have entered. None if time runs out."""
    loop = asyncio.get_running_loop()
    task = asyncio.current_task()
    assert task is not None
    before, cancels = task.cancelling(), 0
    timer: asyncio.TimerHandle

    def expire() -> None:
        nonlocal timer, cancels
        cancels += 1
        task.cancel()
        timer = loop.call_later(_GRACE, expire)

    timer = loop.call_later(min(ends - monotonic(), _FOR_EVER), expire)
    try:
        result: Result = await _resume(running, waiting_on)
    except asyncio.CancelledError:
        if cancels and task.cancelling() - cancels <= before:
            return None
        raise
    finally:
        timer.cancel()
        for _ in range(cancels):
            task.uncancel()
    # A success is the truth however late it is. A failure that the cancellation brought about is the timeout.
    return result if result.ok or not cancels else None


@types.coroutine
def _resume(running: Coroutine[Any, Any, Result], waiting_on: Any) -> Generator[Any, None, Result]:
    while True:
        thrown = None
        try:
            yield waiting_on
        except BaseException as error:
            thrown = error
        try:
            waiting_on = running.send(None) if thrown is None else running.throw(thrown)
        except StopIteration as done:
            result: Result = done.value
            return result
