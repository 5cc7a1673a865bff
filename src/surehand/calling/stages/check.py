"""The stage that reads the arguments."""

from collections.abc import Coroutine
from functools import partial
from time import monotonic
from typing import Any

from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import LARGE, Call, Route, Stage
from surehand.core.result import Result
from surehand.runtime.threads import in_thread


def check(route: Route, inner: Stage) -> Stage:
    """Nothing inside this stage sees arguments that do not fit the schema."""
    limits = route.host.limits
    read, convert = route.reader.read, route.reader.convert

    # Not async itself: a coroutine less is a twentieth of a trivial call.
    def stage(call: Call) -> Coroutine[Any, Any, Result]:
        try:
            text = call.text = as_text(call.arguments, limits)
            if len(text) >= LARGE:
                return large(call, text)
            values = call.values = read(text, call.context, call.repairs)
            call.inputs = convert(values)
        except Refusal as refusal:
            return _refused(call, refusal)
        return inner(call)

    async def large(call: Call, text: str) -> Result:
        try:
            await read_values(call, text)
            assert call.values is not None
            call.inputs = await in_thread(partial(convert, call.values))
        except Refusal as refusal:
            return await _refused(call, refusal)
        return await inner(call)

    return stage


async def read_values(call: Call, text: str) -> None:
    """Set the call's values. Large ones are read in a thread, until the deadline. Raises `Refusal`."""
    call.is_large = len(text) >= LARGE
    began = monotonic()
    ends = min(began + call.timeout, call.parent.ends) if call.parent else began + call.timeout
    call.values = await call.offload(call.route.reader.read, text, call.context, call.repairs, ends)
    call.spent = monotonic() - began


async def _refused(call: Call, refusal: Refusal) -> Result:
    return Result(call.id, error=refusal.failure)
