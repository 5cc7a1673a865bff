"""The ways in which a resource's factory can be written."""

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from surehand.core.handler import EMPTY, Signature, is_injected
from surehand.core.hidden import class_names
from surehand.errors import DefinitionError
from surehand.inject.settings import is_settings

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
    if isinstance(factory, type):
        return {}
    asked = parameters_of(factory, repr(kind))
    if asked.contexts or asked.dependencies:
        what = "asks for the Context" if asked.contexts else "uses Depends"
        raise DefinitionError(f"The factory of {kind!r} {what}, so wrap it in PerCall(...).")
    return asked.injected


class Parameters(NamedTuple):
    """What a factory asks for, by parameter: `Inject` types, the `Context`, and functions named by `Depends`."""

    injected: Mapping[str, Any]
    contexts: list[str]
    dependencies: Mapping[str, Callable[..., Any]]


def parameters_of(factory: Callable[..., Any], of: str) -> Parameters:
    """Read a factory's signature. A parameter that nothing would supply is a `DefinitionError`."""
    if isinstance(factory, type) and takes_nothing(factory):
        return Parameters({}, [], {})
    signature = Signature(factory)
    if isinstance(factory, type):
        signature.code = factory.__init__  # type: ignore[misc]
    dependencies = {}
    for parameter in signature.parameters.copy():
        if dependency := _dependency_of(signature, parameter):
            dependencies[parameter.name] = dependency
            signature.parameters.remove(parameter)
    for parameter in signature.split(lenient=True):
        if _is_required(parameter):
            raise DefinitionError(f"The factory of {of} needs {parameter.name!r}. Annotate it as Inject[...].")
    return Parameters(signature.injected, signature.contexts, dependencies)


def _is_required(parameter: inspect.Parameter) -> bool:
    """A default such as `Query(10)` is no value."""
    if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
        return False
    return parameter.default is EMPTY or any(name.startswith("fastapi.") for name in class_names(parameter.default))


def takes_nothing(cls: type) -> bool:
    """Whether `cls()` makes one."""
    try:
        return is_settings(cls) or not any(map(_is_required, inspect.signature(cls).parameters.values()))
    except ValueError:  # A built-in type.
        return True


def _dependency_of(signature: Signature, parameter: inspect.Parameter) -> Callable[..., Any] | None:
    """The function that FastAPI's `Depends` names for a parameter, unless it is marked `Inject` too."""
    annotation = parameter.annotation
    with suppress(DefinitionError):  # `split` reports it, if it matters.
        annotation = signature.resolve(annotation, parameter.name)
    kind, *marks = get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)
    depends = [mark for mark in (*marks, parameter.default) if "fastapi.Depends" in class_names(mark)]
    if not depends or is_injected(annotation):
        return None
    function: Callable[..., Any] = depends[-1].dependency or kind
    return function if depends[-1].use_cache else partial(function)


def is_session(thing: Any) -> bool:
    """Whether this is a SQLAlchemy session, or the class of one."""
    classes = (thing if isinstance(thing, type) else type(thing)).__mro__
    return any(cls.__module__.startswith("sqlalchemy.") and cls.__name__ in _SESSIONS for cls in classes)


def refuse_shared_session(kind: Any, thing: Any = None) -> None:
    """A database session holds one transaction, so calls that shared it would commit and roll back each other."""
    if is_session(kind) or is_session(thing):
        raise DefinitionError(
            "A SQLAlchemy session cannot be shared between calls. "
            "Provide it as PerCall(get_db), with a generator that yields one and commits."
        )


def closer_of(value: Any) -> Callable[[], Any]:
    """The method that closes a resource, if it has one."""
    return next((getattr(value, name) for name in _CLOSERS if callable(getattr(value, name, None))), lambda: None)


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


def lasting_name(kind: Any) -> str:
    """Names a key of `provide` alike in every process. The name of its module depends on how that was loaded."""
    file = getattr(sys.modules.get(getattr(kind, "__module__", "")), "__file__", None) or ""
    return f"{Path(file).name}:{getattr(kind, '__qualname__', kind)}"
