"""The stage that reads the arguments."""

from surehand.arguments.reader import Reader
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call, Route, Stage
from surehand.core.result import Result


def check(route: Route, inner: Stage) -> Stage:
    """Nothing inside this stage sees arguments that do not fit the schema."""
    reader = Reader(route.skill, route.host.limits)

    async def stage(call: Call) -> Result:
        try:
            call.values = reader.read(call.arguments, call.repairs)
            call.inputs = reader.convert(call.values)
        except Refusal as refusal:
            return Result(call.id, error=refusal.failure)
        return await inner(call)

    return stage
