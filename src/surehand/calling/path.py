"""The call path. Every door comes in through `enter`, and this file alone states the order."""

from collections.abc import Callable, Mapping
from typing import Any

from surehand.calling.call import Call, Host, Route, Stage
from surehand.calling.check import check
from surehand.calling.deadline import deadline
from surehand.calling.faults import fault, must_propagate
from surehand.calling.middleware import middleware
from surehand.calling.resolve import refuse_unknown
from surehand.calling.run import run
from surehand.core.context import Context
from surehand.core.result import Result

# Outermost first. Each takes the stages inside it, and hands them straight back if the skill has no use for it.
STAGES: tuple[Callable[[Route, Stage], Stage], ...] = (
    middleware,
    check,  # Size and depth, parse, validate; on failure repair and validate again.
    deadline,
)


def compose(route: Route) -> Stage:
    """Build a skill's chain, once."""
    chain = run(route)  # Inject, run the handler, check its output.
    for stage in reversed(STAGES):
        chain = stage(route, chain)
    route.chain = chain
    return chain


async def enter(
    routes: Mapping[str, Route], host: Host, name: str, arguments: Any, context: Context, key: str | None
) -> Result:
    """Make one call. Only cancellation and Ctrl-C are raised; all else is a `Result`."""
    call = Call(enter, name, arguments, context, key)
    try:
        route = routes.get(name) if isinstance(name, str) else None
        if route is None:
            result = refuse_unknown(call, routes)
        elif call.parent and call.depth > host.limits.nesting:
            result = call.fail("too_large", f"Skills call one another more than {host.limits.nesting} levels deep.")
        else:
            call.route, call.name, host = route, route.skill.name, route.host
            result = await (route.chain or compose(route))(call)
    except BaseException as error:
        if must_propagate(error):
            raise
        result = fault(call, error)
    finally:
        call.ended = True
    result.budget = host.limits.text
    if call.repairs:
        result.repairs = tuple(call.repairs)
    return result
