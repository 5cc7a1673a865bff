"""The call path. Every door comes in through `enter`, and this file alone states the order."""

from collections.abc import Callable, Coroutine, Mapping
from importlib import import_module
from typing import Any

from surehand.calling.background_overseer import admit, hear
from surehand.calling.call import Call, Host, Route, Stage
from surehand.calling.check import check
from surehand.calling.deadline import deadline
from surehand.calling.faults import fault, must_propagate
from surehand.calling.middleware import middleware
from surehand.calling.once import durably_once, once
from surehand.calling.redaction import learn_surroundings, redact_the_rest
from surehand.calling.resolve import refuse_unknown
from surehand.calling.run import run
from surehand.calling.terms import Path, Terms
from surehand.calling.trace import is_watched, trace
from surehand.core.context import Context
from surehand.core.result import Result

Builder = Callable[[Route, Stage], Stage]


def _optional(option: str, module: str, name: str) -> Builder:
    """A stage that is imported, and composed, only for a skill that sets its option."""

    def build(route: Route, inner: Stage) -> Stage:
        if not getattr(route.skill, option):
            return inner
        builder: Builder = getattr(import_module(f"surehand.calling.{module}"), name)
        return builder(route, inner)

    return build


_authorise, _guard = _optional("roles", "access", "authorise"), _optional("guard", "access", "guard")

# Outermost first, inside the trace and the resolving of the name.
STAGES: tuple[Builder, ...] = (
    _authorise,
    middleware,
    check,  # Size and depth, parse, validate; on failure repair and validate again.
    _guard,
    once,  # Replay by key, or claim it.
    _optional("approval", "approval", "approval"),
    _optional("cache", "cache", "cache"),
    _optional("workflow", "steps", "steps"),
    deadline,
    _optional("retry", "retry", "retry"),
    _optional("rate", "rate", "rate"),
)
PATHS: dict[Path, tuple[Builder, ...]] = {
    "plain": STAGES,
    "durable": tuple(each for stage in STAGES for each in ((hear, durably_once, admit) if stage is once else (stage,))),
    "submit": (_authorise, check, _guard),  # Then the job's key, approval and the queue. The rest runs when it is due.
}


def compose(call: Call) -> Stage:
    """Build a skill's chain, at its first call."""
    learn_surroundings(call)
    chain: Stage
    if call.skill.deferred:
        from surehand.calling.importing import importing

        chain, stages = importing(call.route, compose), STAGES[:1]
    elif call.terms.path == "submit" or (call.terms.path == "plain" and call.skill.background):
        from surehand.calling.background import submit

        chain, stages = submit, PATHS["submit"]
    else:
        chain, stages = run(call.route), PATHS[call.terms.path]  # Inject, run the handler, check and redact its output.
    for stage in reversed(stages):
        chain = stage(call.route, chain)
    call.route.chains[call.terms.path] = chain
    return chain


def enter(
    routes: Mapping[str, Route],
    host: Host,
    name: str,
    arguments: Any,
    context: Context,
    key: str | None,
    terms: Terms,
) -> Coroutine[Any, Any, Result]:
    """Make one call. Only cancellation and Ctrl-C are raised; all else is a `Result`."""
    call = Call(enter, name, arguments, context, key, terms)
    if (route := routes.get(name) if isinstance(name, str) else None) is not None:
        call.route, call.name, host = route, route.skill.name, route.host
    running = _answer(call, route, routes, host)
    return trace(call, host, running) if terms.record or is_watched(host) else running


async def _answer(call: Call, route: Route | None, routes: Mapping[str, Route], host: Host) -> Result:
    try:
        if route is None:
            result = refuse_unknown(call, routes)
        elif call.parent and call.depth > host.limits.nesting:
            result = call.fail("too_large", f"Skills call one another more than {host.limits.nesting} levels deep.")
        else:
            result = await (route.chains.get(call.terms.path) or compose(call))(call)
    except BaseException as error:
        if must_propagate(error):
            raise
        result = fault(call, error)
    finally:
        call.ended = True
    result.budget = host.limits.text
    result.skill = result.skill or call.name
    if call.repairs or not result.ok:
        redact_the_rest(call, result)
    return result
