"""The answer to a name that no skill has."""

from collections.abc import Mapping

from surehand.arguments.parse import CUT_OFF, cut_off
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call, Route
from surehand.core.result import Result
from surehand.text import did_you_mean, listing, show


def refuse_unknown(call: Call, routes: Mapping[str, Route]) -> Result:
    """Suggest near names, but never call one."""
    if call.arguments is CUT_OFF:  # The name may be what was cut.
        return Result(call.id, error=cut_off().failure)
    if isinstance(call.arguments, Refusal):  # A call in text that could not be read.
        return Result(call.id, error=call.arguments.failure)
    # The table also has each skill under the name that providers know it by. A skill is listed once.
    names = list(
        {route: name for name, route in reversed(list(routes.items())) if route.skill.is_listed(call.context)}.values()
    )[::-1]
    name = str(call.name)
    known = f"The skills are {listing(names)}." if names else "There are no skills."
    return call.fail("unknown_skill", f"There is no skill called {show(name)}.{did_you_mean(name, names)} {known}")
