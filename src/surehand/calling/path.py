"""The call path. Every door comes in through `enter`, and this file alone states the order."""

import asyncio
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Builder, Call, Host, Route, Stage
from surehand.calling.closing import conclude, conclude_cancelled
from surehand.calling.faults import fault, must_propagate
from surehand.calling.records import is_watched, recorded
from surehand.calling.redaction import learn_surroundings, redact_repairs, with_own_secrets
from surehand.calling.resolve import refuse_unknown
from surehand.calling.stages.access import authorise, guard
from surehand.calling.stages.approval import approval, ready
from surehand.calling.stages.cache import cache
from surehand.calling.stages.check import check
from surehand.calling.stages.deadline import deadline
from surehand.calling.stages.importing import importing
from surehand.calling.stages.middleware import door_stages, middleware, own_stages
from surehand.calling.stages.once import once
from surehand.calling.stages.rate import rate
from surehand.calling.stages.retry import retry
from surehand.calling.stages.run import run
from surehand.calling.terms import PLAIN, Terms
from surehand.core.context import Context
from surehand.core.result import Result

_serving: set[asyncio.Task[Result]] = set()


def compose(call: Call) -> Stage:
    """Build a skill's chain, at its first call. A stage that the skill does not use leaves itself out."""
    learn_surroundings(call)
    route = call.route
    own: list[Builder] = [door_stages, own_stages] if call.terms.stages else [own_stages]
    stages: list[Builder]  # The outermost first.
    if route.skill.deferred:
        stages, chain = [authorise], importing(route, compose)
    elif call.terms.path == "prepare":
        stages, chain = [authorise, check, guard], ready(route)
    elif call.submits:  # The rest runs when the job is due.
        stages, chain = [authorise, check, guard, *own], route.host.submit(route)
    else:
        stages = [
            authorise,
            middleware,
            check,
            guard,
            *own,
            once,
            approval,
            cache,
            deadline,
            retry,
            rate,
            route.host.workflow,
        ]
        chain = run(route)
    for stage in reversed(stages):
        chain = stage(route, chain)
    route.chains[call.terms._chain] = chain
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
    route = routes.get(name) if isinstance(name, str) else None
    if route is not None:
        skill, host = route.skill, route.host
        if skill.forwards is not None and (target := _forwarded(route, arguments, context)):
            return enter(target[0], host, target[1], target[2], context, key, terms)
        call.route, call.name = route, skill.name
        if terms is PLAIN and not (call.parent or route.holds_secrets or context.provide or is_watched(host)):
            return _answer(call, route, routes, host)  # None of what follows applies.
    if terms._claim:
        call.claim, call.id = terms._claim, terms._claim.entry.call_id
    if call.parent and call.parent.run:
        return call.parent.run.step(call, partial(_observed, call, route, routes, host))
    running = _observed(call, route, routes, host)
    if terms.served and route and not call.parent and (route.skill.effect != "read" or call.submits):
        return _carry_on(call, running)
    return running


def _forwarded(route: Route, arguments: Any, context: Context) -> tuple[Mapping[str, Route], str, Any] | None:
    """The skills, the name and the arguments of the call that this one stands for. None if it cannot be read."""
    assert route.skill.forwards is not None
    with suppress(Refusal):
        sent = route.reader.read(as_text(arguments, route.host.limits), context, [])
        reachable = route.scope
        if sent["name"] not in route.skill.forwards:
            reachable = {name: each for name, each in reachable.items() if name in route.skill.forwards}
        return reachable, sent["name"], sent["arguments"]
    return None


def _observed(call: Call, route: Route | None, routes: Mapping[str, Route], host: Host) -> Coroutine[Any, Any, Result]:
    running = _answer(call, route, routes, host)
    if (call.terms.record or is_watched(host)) and call.terms.path != "prepare":
        running = recorded(call, host, running)
    if route and (route.holds_secrets or call.context.provide):
        return with_own_secrets(call, running)
    return running


async def _answer(call: Call, route: Route | None, routes: Mapping[str, Route], host: Host) -> Result:
    try:
        if call.replay:
            result = call.replay
        elif route is None:
            result = refuse_unknown(call, routes)
        elif call.parent and call.depth > host.limits.nesting:
            result = call.fail("too_large", f"Skills call one another more than {host.limits.nesting} levels deep.")
        else:
            result = await (route.chains.get(call.terms._chain) or compose(call))(call)
    except BaseException as error:
        if must_propagate(error):
            call.ended = True
            await conclude_cancelled(call, can_wait=not isinstance(error, GeneratorExit))
            raise
        result = fault(call, error)
    if route is not None and call.route.is_tracked:
        result = await _noted(call, result)
    call.ended = True
    if not result.ok or call.claim or call.parent or call.proceeded:
        result = await conclude(call, result)
    result.budget = host.limits.text
    result.skill = result.skill or call.name
    if call.repairs:
        redact_repairs(call, result)
    if "read_result" in routes and result.ok:
        from surehand.calling.paging import keep_the_rest

        await keep_the_rest(call, result, routes)
    return result


async def _noted(call: Call, result: Result) -> Result:
    """Note where the result's text came from. It comes before the entry is closed, since the caller may yet leave."""
    from surehand.calling.stages.provenance import note_result

    try:
        return await note_result(call, result)
    except asyncio.CancelledError:
        call.ended = True
        await conclude_cancelled(call, can_wait=True)
        raise


async def _carry_on(call: Call, running: Coroutine[Any, Any, Result]) -> Result:
    """Let a remote client's write finish even if the client leaves, since stopping it would leave it in doubt."""
    task = asyncio.create_task(running)
    _serving.add(task)
    task.add_done_callback(_serving.discard)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        call.abandon()
        raise


async def drain() -> None:
    """Wait for the writes that remote clients began on this loop. Each has its deadline."""
    loop = asyncio.get_running_loop()
    own = {task for task in list(_serving) if task.get_loop() is loop}
    if own and asyncio.current_task() not in own:  # A handler may close a set of its own.
        await asyncio.wait(own)
