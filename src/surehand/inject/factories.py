"""The ways in which a resource's factory can be written."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import Any

from surehand.core.handler import EMPTY, Signature
from surehand.errors import DefinitionError

_CLOSERS = ("aclose", "close", "dispose")


def is_factory(thing: Any) -> bool:
    """Whether `thing` makes a resource, or is one."""
    return isinstance(thing, type | partial) or inspect.isroutine(thing)


def is_async(kind: Any, factory: Callable[..., Any]) -> bool:
    """Whether the resource belongs to an event loop."""
    code = inspect.unwrap(factory)
    methods = (getattr(kind, name, None) for name in ("__aenter__", *_CLOSERS))
    return inspect.isasyncgenfunction(code) or any(map(inspect.iscoroutinefunction, (code, *methods)))


def needs_of(kind: Any, factory: Callable[..., Any]) -> Mapping[str, Any]:
    """The resources that a factory asks for, by parameter."""
    if isinstance(factory, type):
        return {}
    signature = Signature(factory)
    for parameter in signature.split(lenient=True):
        if parameter.default is EMPTY and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            raise DefinitionError(f"The factory of {kind!r} needs {parameter.name!r}. Annotate it as Inject[...].")
    return signature.injected


def _closer(value: Any) -> Callable[[], Any]:
    return next((getattr(value, name) for name in _CLOSERS if hasattr(value, name)), lambda: None)


def open_sync(make: "partial[Any]", stack: ExitStack) -> Any:
    """Make a resource, and put its closing on the stack."""
    if inspect.isgeneratorfunction(make.func):
        return stack.enter_context(contextmanager(make)())
    if inspect.isgeneratorfunction(inspect.unwrap(make.func)):  # Already under `@contextmanager`.
        return stack.enter_context(make())
    value = make()
    stack.callback(_closer(value))
    return value


async def open_async(make: "partial[Any]", stack: AsyncExitStack) -> Any:
    """`open_sync`, for a resource that belongs to the running loop."""
    if inspect.isasyncgenfunction(make.func):
        return await stack.enter_async_context(asynccontextmanager(make)())
    if inspect.isasyncgenfunction(inspect.unwrap(make.func)):
        return await stack.enter_async_context(make())
    if inspect.isgeneratorfunction(inspect.unwrap(make.func)):
        return open_sync(make, stack.enter_context(ExitStack()))
    value = make()
    if inspect.isawaitable(value):
        value = await value

    async def close() -> None:
        if inspect.isawaitable(closing := _closer(value)()):
            await closing

    stack.push_async_callback(close)
    return value
