"""The stage that reads the arguments."""

from functools import partial

from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call, Route, Stage
from surehand.calling.threads import in_thread
from surehand.core.result import Result

# Repair of this much text can take long enough to hold up other calls, so it is read in a thread.
_LARGE = 100_000


def check(route: Route, inner: Stage) -> Stage:
    """Nothing inside this stage sees arguments that do not fit the schema."""
    limits = route.host.limits
    reader = route.reader

    async def stage(call: Call) -> Result:
        try:
            text = as_text(call.arguments, limits)
            if len(text) < _LARGE:
                call.values = reader.read(text, call.context, call.repairs)
            else:
                call.values = await in_thread(partial(reader.read, text, call.context, call.repairs))
            call.inputs = reader.convert(call.values)
        except Refusal as refusal:
            return Result(call.id, error=refusal.failure)
        return await inner(call)

    return stage
