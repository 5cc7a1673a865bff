"""The stage for a workflow: a skill that acts only through the calls that it makes.

So it is safe to run again, as long as its finished steps are not. Under a key, each step has a key of its own. With no
key, the process remembers the steps of a run that stopped halfway, for an identical call to go on from there.
"""

import threading
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from heapq import heappop, heappush

from cachetools import TTLCache

from surehand.arguments.fingerprint import digest
from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call, Route, Stage
from surehand.calling.identity import fingerprint_of
from surehand.calling.reading import restore, write_reading
from surehand.calling.steps_stored import Stored
from surehand.calling.terms import Terms
from surehand.core.context import Arguments
from surehand.core.result import Result
from surehand.errors import UNSETTLED
from surehand.text import listing

_MOST_STOPPED = 10_000


@dataclass(slots=True)
class Past:
    """What a process knows of a run.

    Attributes:
        marks: The fingerprint of its arguments, if it is remembered by that.
        reading: Those arguments, if a time among them was read from words.
        finished: For each step, a hash of what was sent, and the result.
        written: The steps that acted, in their order.
    """

    marks: tuple[str, ...] = ()
    reading: str | None = None
    finished: dict[str, tuple[str, Result]] = field(default_factory=dict)
    written: dict[str, None] = field(default_factory=dict)


class Steps:
    """The calls that one run makes, and the jobs that it submits."""

    def __init__(self, call: Call, past: Past, key: str | None) -> None:
        self._call = call
        self._past = past
        self._key = key
        self._numbers: dict[str, list[int]] = {}  # For each skill, a heap of the numbers that are free.

    async def call(self, name: str, arguments: Arguments, key: str | None, step: str | None, terms: Terms) -> Result:
        """A step with no name of its own is known by its skill, and by how many calls of that came before."""
        if step is not None:
            return await self._step(name, arguments, key, step, terms)
        step = f"job {name}" if terms.path == "submit" else name
        free = self._numbers.setdefault(step, [1])
        number = heappop(free)
        if not free:
            free.append(number + 1)
        result = await self._step(name, arguments, key, step if number == 1 else f"{step} #{number}", terms)
        # A call that did nothing does not count. Else, on resuming, it could succeed beside the retry that had.
        if not result.ok and not self._call.is_in_doubt(result):
            heappush(free, number)
        return result

    async def _step(self, name: str, arguments: Arguments, key: str | None, step: str, terms: Terms) -> Result:
        call, finished, scope = self._call, self._past.finished, self._call.route.scope
        if key is None and self._key is not None:
            key = f"step-{digest(call.name, self._key, step)[:32]}"
        sent = ""
        with suppress(Refusal):
            sent = digest(name, as_text(arguments, call.limits), terms.at, terms.cron)
        writes = name in scope and (terms.path == "submit" or scope[name].skill.effect == "write")
        if step in finished and finished[step][0] == sent:
            result = copy(finished[step][1])
            result.replayed = True
        elif step in self._past.written:
            result = call.fail("conflict", "This step was done before, with other arguments.")
        else:
            call.acted += writes  # The run is in doubt only while one of its writes is.
            result = await call.enter(scope, call.route.host, name, arguments, call.own_context(), key, terms)
            call.acted += call.is_in_doubt(result) - writes
        # Later steps have acted on a failure that was passed over, so a resumed run must not see a success instead.
        if result.error is None or (terms.may_fail and result.error.code not in UNSETTLED):
            finished[step] = (sent, result)
        if result.ok and writes:
            self._past.written[step] = None
        return result


class Stopped:
    """The runs of one workflow that had no key and stopped halfway."""

    def __init__(self, lasts: float) -> None:
        self._lock = threading.Lock()
        self._runs = TTLCache[str, Past](_MOST_STOPPED, min(lasts, 1e9))

    def take(self, call: Call) -> Past:
        """The run that the call goes on with, or a new one."""
        marks = tuple(dict.fromkeys(fingerprint_of(call)))
        with self._lock:
            if past := next(filter(None, map(self._runs.get, marks)), None):
                for mark in past.marks:
                    self._runs.pop(mark, None)
                return past
        return Past(marks, write_reading(call) if marks[1:] else None)

    def keep(self, past: Past) -> None:
        with self._lock:
            self._runs.update(dict.fromkeys(past.marks, past))


def steps(route: Route, inner: Stage) -> Stage:
    """A failure says which writes were done before it."""
    stopped: Stopped = route.memory.setdefault("stopped", Stopped(route.host.limits.doubt))

    async def stage(call: Call) -> Result:
        key = None if call.skill.effect == "read" and call.terms.path == "plain" else call.key
        if stored := await Stored.find(call):
            past, key = Past(reading=stored.reading), stored.note.key
        else:
            past = Past() if key else stopped.take(call)
        call.steps, result = Steps(call, past, key).call, None
        try:
            result = (past.reading and await restore(call, past.reading)) or await inner(call)
        finally:
            waits = bool(result and result.error and result.error.approval_id)
            if stored:
                await stored.leave(result, has_written=bool(past.written))
            elif call.acted or ((past.written or waits) and not (result and result.ok)):
                stopped.keep(past)
        if result.ok and call.acted:
            result = call.fail_unknown("The outcome of one of its steps is unknown.")
        if result.error and past.written:
            done = f"These steps were done, and stay done: {listing(past.written)}."
            message = result.error.message.removeprefix("Nothing ran. ")
            result.error = replace(result.error, message=f"{message} {done}")
        return result

    return stage
