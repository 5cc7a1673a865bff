"""The ways in which a resource's factory can be written."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import Any

from surehand.core.handler import EMPTY, Signature
from surehand.errors import DefinitionError

_SESSIONS = ("Session", "AsyncSession", "scoped_session", "async_scoped_session")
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
    """The resources that a shared resource's factory asks for, by parameter."""
    needs, contexts = signature_of(factory, repr(kind))
    if contexts:
        raise DefinitionError(f"The factory of {kind!r} asks for the Context, so wrap it in PerCall(...).")
    return needs


def signature_of(factory: Callable[..., Any], of: str) -> tuple[Mapping[str, Any], list[str]]:
    """The resources that a factory asks for by parameter, and the parameters that take the `Context`."""
    if isinstance(factory, type):
        return {}, []
    signature = Signature(factory)
    for parameter in signature.split(lenient=True):
        if parameter.default is EMPTY and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            raise DefinitionError(f"The factory of {of} needs {parameter.name!r}. Annotate it as Inject[...].")
    return signature.injected, signature.contexts


def refuse_shared_session(kind: Any, thing: Any = None) -> None:
    """A database session holds one transaction, so calls that shared it would commit and roll back each other."""
    for each in (kind, thing):
        for cls in getattr(each if isinstance(each, type) else type(each), "__mro__", ()):
            if cls.__module__.startswith("sqlalchemy.") and cls.__name__ in _SESSIONS:
                raise DefinitionError(
                    f"A SQLAlchemy {cls.__name__} cannot be shared between calls. "
                    f"Provide it as PerCall(get_db), with a generator that yields one and commits."
                )


def closer_of(value: Any) -> Callable[[], Any]:
    """The method that closes a resource, if it has one."""
    return next((getattr(value, name) for name in _CLOSERS if hasattr(value, name)), lambda: None)


def open_sync(make: "partial[Any]", stack: ExitStack) -> Any:
    """Make a resource, and put its closing on the stack."""
    if inspect.isgeneratorfunction(make.func):
        return stack.enter_context(contextmanager(make)())
    if inspect.isgeneratorfunction(inspect.unwrap(make.func)):  # Already under `@contextmanager`.
        return stack.enter_context(make())
    value = make()
    stack.callback(closer_of(value))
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
        if inspect.isawaitable(closing := closer_of(value)()):
            await closing

    stack.push_async_callback(close)
    return value
