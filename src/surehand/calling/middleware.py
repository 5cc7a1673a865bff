"""The user's own stages."""

from surehand.calling.call import Call, Middleware, Route, Stage
from surehand.core.outcome import refresh
from surehand.core.result import Result


def middleware(route: Route, inner: Stage) -> Stage:
    """They stand outside the checks, so whatever they do to the arguments is still checked."""
    for layer in reversed(route.host.middleware):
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
