"""The stage that reads the arguments."""

from collections.abc import Coroutine
from functools import partial
from typing import Any

from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call, Route, Stage
from surehand.core.result import Result
from surehand.runtime.threads import in_thread

# Repair of this much text can take long enough to hold up other calls, so it is read in a thread.
_LARGE = 100_000


def check(route: Route, inner: Stage) -> Stage:
    """Nothing inside this stage sees arguments that do not fit the schema."""
    limits = route.host.limits
    reader = route.reader

    # Not async itself: a coroutine less is a twentieth of a trivial call.
    def stage(call: Call) -> Coroutine[Any, Any, Result]:
        try:
            text = as_text(call.arguments, limits)
            if len(text) >= _LARGE:
                return large(call, text)
            values = call.values = reader.read(text, call.context, call.repairs)
            call.inputs = reader.convert(values)
        except Refusal as refusal:
            return _refused(call, refusal)
        return inner(call)

    async def large(call: Call, text: str) -> Result:
        try:
            call.values = await in_thread(partial(reader.read, text, call.context, call.repairs))
            call.inputs = reader.convert(call.values)
        except Refusal as refusal:
            return await _refused(call, refusal)
        return await inner(call)

    return stage


async def _refused(call: Call, refusal: Refusal) -> Result:
    return Result(call.id, error=refusal.failure)
