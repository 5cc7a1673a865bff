"""A call's arguments as they were first read, for a repeat that must go on with them: "in 2 hours" has moved since."""

import json
from collections.abc import Collection
from dataclasses import astuple

from surehand.calling.access import run_guards
from surehand.calling.call import Call
from surehand.core.result import Repair, Result
from surehand.text import dumps


def write_reading(call: Call) -> str:
    """JSON that is neither masked nor redacted."""
    return dumps({"values": call.values, "repairs": [astuple(repair) for repair in call.repairs]})


def restore_repairs(call: Call, reading: str) -> None:
    """So that the result tells how a time was first read."""
    call.repairs[:] = [Repair(*repair) for repair in json.loads(reading)["repairs"]]


async def restore(call: Call, reading: str, beside: Collection[str] = ()) -> Result | None:
    """None if the call may go on with the first values, which are checked again.

    Args:
        beside: Members of `call.values` that are not among the arguments, as a job's time.
    """
    restore_repairs(call, reading)
    if (first := json.loads(reading)["values"]) == call.values:
        return None
    own = {name: value for name, value in first.items() if name not in beside}
    own = call.route.reader.read(dumps(own), call.context, [])
    call.values, call.inputs = first | own, call.route.reader.convert(own)
    return await run_guards(call)
