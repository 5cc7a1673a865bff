"""The stage for a workflow: a skill that acts only through the calls that it makes.

So it is safe to run again, as long as its finished steps are not. Under a key, each step has a key of its own. With no
key, the process remembers the steps of a run that stopped halfway, for an identical call to go on from there.
"""

import threading
from contextlib import suppress
from copy import copy
from dataclasses import replace
from heapq import heappop, heappush
from typing import Any

from cachetools import TTLCache

from surehand.arguments.fingerprint import digest
from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call, Route, Stage
from surehand.calling.identity import fingerprint_of
from surehand.calling.steps_paused import Paused
from surehand.core.context import Arguments
from surehand.core.errors import UNSETTLED
from surehand.core.result import Result
from surehand.core.text import listing

_MOST_STOPPED = 10_000
_Finished = dict[str, tuple[str, Result]]


class Steps:
    """The calls that one run makes."""

    def __init__(self, call: Call, finished: _Finished, key: str | None) -> None:
        self._call = call
        self._key = key
        self._numbers: dict[str, list[int]] = {}  # For each skill, a heap of the numbers that are free.
        self.finished = finished
        self.written: dict[str, None] = {}

    async def call(self, name: str, arguments: Arguments, key: str | None, step: str | None, may_fail: bool) -> Result:
        """A step with no name of its own is known by its skill, and by how many calls of that came before."""
        if step is not None:
            return await self._step(name, arguments, key, step, may_fail)
        free = self._numbers.setdefault(name, [1])
        number = heappop(free)
        if not free:
            free.append(number + 1)
        result = await self._step(name, arguments, key, name if number == 1 else f"{name} #{number}")
        # A call that did nothing does not count. Else, on resuming, it could succeed beside the retry that had.
        if not result.ok and not self._call.is_in_doubt(result):
            heappush(free, number)
        return result

    async def _step(
        self, name: str, arguments: Arguments, key: str | None, step: str, may_fail: bool = False
    ) -> Result:
        call = self._call
        if key is None and self._key is not None:
            key = f"step-{digest(call.name, self._key, step)[:32]}"
        sent = ""
        with suppress(Refusal):
            sent = digest(name, as_text(arguments, call.limits))
        writes = name in call.route.scope and call.route.scope[name].skill.effect == "write"
        if step in self.finished and self.finished[step][0] == sent:
            result = copy(self.finished[step][1])
            result.replayed = True
        elif step in self.finished and self.finished[step][1].ok and writes:
            result = call.fail("conflict", "This step was done before, with other arguments.")
        else:
            call.acted += writes  # The run is in doubt only while one of its writes is.
            terms = replace(call.terms.nested("durable"), may_fail=may_fail)
            result = await call.enter(
                call.route.scope, call.route.host, name, arguments, call.own_context(), key, terms
            )
            call.acted += call.is_in_doubt(result) - writes
        # Later steps have acted on a failure that was passed over, so a resumed run must not see a success instead.
        if result.error is None or (may_fail and result.error.code not in UNSETTLED):
            self.finished[step] = (sent, result)
        if result.ok and writes:
            self.written[step] = None
        return result


def steps(route: Route, inner: Stage) -> Stage:
    """A failure says which writes were done before it."""
    fresh = (threading.Lock(), TTLCache[str, _Finished](_MOST_STOPPED, min(route.host.limits.doubt, 1e9)))
    lock, stopped = route.memory.setdefault("stopped", fresh)

    async def stage(call: Call) -> Result:
        mark: Any = fingerprint_of(call).said if call.key is None else None
        paused = await Paused.find(call)
        with lock:
            run = Steps(call, stopped.pop(mark, {}), paused.key if paused else call.key)
        call.steps, result = run.call, None
        try:
            result = await inner(call)
        finally:
            waits = bool(result and result.error and result.error.approval_id)
            if mark and not paused and (run.written or waits) and not (result and result.ok):
                with lock:
                    stopped[mark] = run.finished
            if paused:
                await paused.leave(result, has_written=bool(run.written))
        if result.ok and call.acted:
            result = call.fail_unknown("The outcome of one of its steps is unknown.")
        if result.error and run.written:
            done = f"These steps were done, and stay done: {listing(run.written)}."
            result.error = replace(result.error, message=f"{result.error.message} {done}")
        return result

    return stage
