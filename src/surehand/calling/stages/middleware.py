"""The two places for stages of the host's own: around the checks, and after them."""

from collections.abc import Coroutine, Iterable
from copy import copy
from typing import Any

from surehand.calling.call import Call, Middleware, Route, Stage
from surehand.core.outcome import refresh
from surehand.core.result import Result


def middleware(route: Route, inner: Stage) -> Stage:
    """The set's middleware. It stands outside the checks, so whatever it does to the arguments is still checked."""
    if not route.host.middleware:
        return inner

    watched = _watched(inner)

    def proceed(call: Call) -> Coroutine[Any, Any, Result]:
        is_watched_further_in = route.host.stages or call.terms.stages
        return inner(call) if is_watched_further_in else watched(call)

    return _stack(route.host.middleware, proceed)


def own_stages(route: Route, inner: Stage) -> Stage:
    """The `stages` of the set, which see only valid arguments that the guards allow."""
    return _stack(route.host.stages, _watched(inner)) if route.host.stages else inner


def door_stages(route: Route, inner: Stage) -> Stage:
    """The `stages` of the call's terms, which stand just outside those of the set."""
    watched = inner if route.host.stages else _watched(inner)
    return lambda call: _stack(call.terms.stages, watched)(call)


def _watched(inner: Stage) -> Stage:
    """Keep the result as it was before any layer of the host's, so that none can repeat a write or hide a doubt."""

    async def proceed(call: Call) -> Result:
        if answer := _if_tried_before(call):
            return answer
        result = await inner(call)
        call.proceeded = copy(result)
        return result

    return proceed


def _if_tried_before(call: Call) -> Result | None:
    """The answer to middleware that proceeds once more, as to retry, where that could repeat an effect."""
    before = call.proceeded
    if call.run and call.ended:  # Its deadline has passed, and no step can begin any more.
        return copy(before)
    if call.run or call.acted == 0:
        return None
    if before and before.ok and call.claim is None:  # With no key, each success is a request of its own.
        return None
    # It may have rolled the first try back, or not.
    result = call.fail_unknown("Middleware tried the call again after a write had begun.")
    call.proceeded = copy(result)
    return result


def _stack(layers: Iterable[Middleware], inner: Stage) -> Stage:
    for layer in reversed(tuple(layers)):
        inner = _wrap(layer, inner)
    return inner


def _wrap(layer: Middleware, inner: Stage) -> Stage:
    async def stage(call: Call) -> Result:
        result = await layer(call, inner)
        if not isinstance(result, Result):
            raise TypeError(f"The middleware {layer!r} must return a Result, such as that of `await proceed(call)`.")
        refresh(result, call.skill)
        return result

    return stage
