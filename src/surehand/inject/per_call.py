"""Resources that are made for one call and closed with it, such as a database transaction."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)
from contextvars import Context, ContextVar, Token, copy_context
from functools import cached_property, partial
from typing import Any, NamedTuple

from surehand.errors import DefinitionError, SkillError
from surehand.inject.factories import Parameters, closer_of, parameters_of
from surehand.inject.settings import explain_settings
from surehand.runtime.semaphore import Semaphore
from surehand.runtime.threads import PinnedThread, Work, any_thread, in_thread
from surehand.secrets.redaction import hold_from

Closer = Callable[[BaseException | None], object]
"""Commits a resource, or throws an exception into it. It blocks."""

_keepers: set[asyncio.Task[None]] = set()


class PerCall:
    """As a value in `provide`: a resource that is made for each call, and closed before its outcome is recorded.

    Args:
        factory: A generator that yields the resource, as a FastAPI dependency does, or a function that returns it or a
            context manager; sync or async. It may ask for the `Context`, for `Inject` parameters and for FastAPI's
            `Depends`. If the call fails, the exception is thrown into it.
    """

    closes_values = True

    def __init__(self, factory: Callable[..., Any]) -> None:
        if not callable(factory):
            raise DefinitionError(f"PerCall takes a function, not a {type(factory).__name__}. Do not call it.")
        self.factory = factory
        self.parameters = parameters_of(factory, repr(self))

    @cached_property
    def needs(self) -> Mapping[str, Any]:
        """The resources that its factory takes, by parameter."""
        dependencies = {name: Dependency(function) for name, function in self.parameters.dependencies.items()}
        return {**self.parameters.injected, **dependencies}

    def __repr__(self) -> str:
        return f"PerCall({_name(self.factory)})"


class Dependency(PerCall):
    """What `Depends(function)` asks for. As in FastAPI, a call makes it once, and only a generator is closed."""

    closes_values = False

    def __init__(self, function: Callable[..., Any]) -> None:
        self.factory = function

    @cached_property
    def parameters(self) -> Parameters:  # type: ignore[override]
        """Read only if `provide` has nothing in its place, since it may need a request."""
        try:
            return parameters_of(self.factory, repr(self))
        except DefinitionError as error:
            advice = f"Or replace it, with provide={{{_name(self.factory)}: PerCall(a function of the Context)}}."
            raise DefinitionError(f"{self!r} cannot run without a request. {error} {advice}") from None

    def key_in(self, provide: Mapping[Any, Any]) -> Any:
        """The function itself if it is listed, else the type that it is listed as making, else None."""
        if self.factory in provide:
            return self.factory
        made_by_it = (kind for kind, it in provide.items() if isinstance(it, PerCall) and it.factory == self.factory)
        return next(made_by_it, None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dependency) and other.factory == self.factory

    def __hash__(self) -> int:
        return hash(self.factory)

    def __repr__(self) -> str:
        return f"Depends({_name(self.factory)})"


class Opened(NamedTuple):
    """A resource, and the context variables that its factory set, such as the current tenant."""

    value: Any
    variables: dict[ContextVar[Any], Any]


class CallResources:
    """Those of one call, which the calls nested in it share. They may use it from other threads and loops.

    Attributes:
        thread: Where its sync resources are opened and closed, once it has one.
        is_used: Whether any was asked for.
        opening: How many are being opened in that thread.
        is_partly_committed: Whether one failed to close after another may have committed.
    """

    thread: PinnedThread | None = None
    is_used = False
    opening = 0
    is_partly_committed = False

    def __init__(self) -> None:
        self._made: dict[object, Future[Opened]] = {}
        self._closers: list[Closer] = []
        self._may_commit: set[Closer] = set()
        self._afterwards: list[Callable[[bool], object]] | None = []
        self._tokens: list[Token[Any]] = []
        self._lock = threading.Lock()
        self._has_ended = self._is_closed = False
        self._turns: Semaphore | None = None  # Of the calls nested in this one.
        self._turn: Semaphore | None = None  # The outer one that this call holds.

    def __contains__(self, key: object) -> bool:
        return key in self._made

    async def get(self, key: object, recipe: PerCall, arguments: Callable[[], Awaitable[dict[str, Any]]]) -> Opened:
        """The resource for this key, which is opened at its first use. A failure to open is not remembered."""
        mine = _running_future()
        with self._lock:
            if self._has_ended:
                raise SkillError("The call that this one is nested in has ended.", "timeout", retryable=False)
            made = self._made.setdefault(key, mine)
            self.is_used = True
        if made is not mine:
            return made.result() if made.done() else await asyncio.wrap_future(made)
        try:
            make = partial(recipe.factory, **await arguments())
            with explain_settings():
                opened = await self._open(make, recipe.closes_values)
        except BaseException as error:
            del self._made[key]
            made.set_exception(error if isinstance(error, Exception) else RuntimeError("It was never opened."))
            raise
        made.set_result(opened)
        return opened

    def use(self, opened: Opened, name: str) -> Any:
        """Give the running call a resource: its value, its variables and the redaction of its secrets."""
        hold_from(opened.value, name)
        self._tokens += [variable.set(value) for variable, value in opened.variables.items()]
        return opened.value

    @property
    def has_turn(self) -> bool:
        """Whether its call is using the resources of an outer one."""
        return self._turn is not None

    async def take_turn(self, outer: "CallResources") -> None:
        """Wait until no call beside this one uses `outer`. A database session serves one of them at a time."""
        with outer._lock:
            turns = outer._turns = outer._turns or Semaphore(1)
        await turns.acquire()
        self._turn = turns

    def leave(self) -> None:
        """Undo `use` and `take_turn`, once the handler has run."""
        if self._turn:
            self._turn.release()
            self._turn = None
        while self._tokens:
            token = self._tokens.pop()
            with suppress(ValueError):  # A dropped coroutine is closed in another context.
                token.var.reset(token)

    def after(self, callback: Callable[[bool], object]) -> bool:
        """Call back with whether the resources were committed. Returns False if they are closed already."""
        with self._lock:
            if self._afterwards is None:
                return False
            self._afterwards.append(callback)
            return True

    def end(self) -> bool:
        """Open no more. Returns whether there is anything to `close`."""
        with self._lock:
            had_ended, self._has_ended = self._has_ended, True
            return self.is_used and not had_ended

    def finish(self, work: Work[Any]) -> None:
        """Run the work that calls `close`, where the resources were opened."""
        if self.thread:
            self.thread.finish(work)
        else:
            any_thread(work)

    def close(self, error: BaseException | None) -> BaseException | None:
        """Close each resource, the last made first. Returns what the call has failed with, if it has. It blocks."""
        with self._lock:
            self._is_closed = True
        has_committed = False
        for closer in reversed(self._closers):
            try:
                closer(error)  # A resource that swallows the failure has still rolled back.
            except BaseException as raised:
                error = raised
            if error is None and closer in self._may_commit:
                has_committed = True
        self.is_partly_committed = has_committed and error is not None
        with self._lock:  # Only now, so that whoever came during the commit hears how it ended.
            callbacks, self._afterwards = self._afterwards or [], None
        for callback in callbacks:
            callback(error is None)
        return error

    async def _open(self, make: "partial[Any]", closes_values: bool) -> Opened:
        code = inspect.unwrap(make.func)
        if inspect.iscoroutinefunction(code) or inspect.isasyncgenfunction(code):
            return await self._open_async(make(), closes_values)
        with self._lock:
            if self._has_ended:  # Nothing would give the thread back.
                raise SkillError("The call that this one is nested in has ended.", "timeout", retryable=False)
            self.thread = self.thread or PinnedThread()
            self.opening += 1
        made = await in_thread(partial(self._open_sync, make, closes_values), runner=self.thread)
        return made if isinstance(made, Opened) else await self._open_async(made, closes_values)

    def _open_sync(self, make: Callable[[], Any], closes_values: bool) -> Any:
        """An `Opened`, or what a plain function returned for the event loop to open."""
        before, variables = copy_context(), copy_context()  # A factory may set a variable, and reset it as it closes.
        try:
            made = variables.run(make)
            is_async_manager = closes_values and isinstance(made, AbstractAsyncContextManager)
            if inspect.isawaitable(made) or inspect.isasyncgen(made) or is_async_manager:
                return made
            manager = _as_manager(made, closes_values)
            value = variables.run(manager.__enter__)
            self._add(lambda error: variables.run(manager.__exit__, *_as_exit(error)), made, closes_values)
            return Opened(value, _changes(before, variables))
        finally:
            with self._lock:
                self.opening -= 1

    async def _open_async(self, made: Any, closes_values: bool) -> Opened:
        """A task of its own enters and leaves it, as a task group or a cancel scope inside it demands."""
        opened, ending, closed = _running_future(), _running_future(), _running_future()

        async def keep() -> None:
            nonlocal made
            before = copy_context()
            try:
                if inspect.isawaitable(made) and not isinstance(made, AbstractAsyncContextManager):
                    made = await made
                async with _as_async_manager(made, closes_values) as value:
                    opened.set_result(Opened(value, _changes(before, copy_context())))
                    if error := await asyncio.wrap_future(ending):
                        raise error
            except BaseException as error:
                if opened.done():
                    closed.set_exception(error)
                    return
                opened.set_exception(error)
            closed.set_result(None)

        def close(error: BaseException | None) -> None:
            ending.set_result(error)
            closed.result()

        keeper = asyncio.create_task(keep())
        _keepers.add(keeper)
        keeper.add_done_callback(_keepers.discard)
        try:
            result: Opened = await asyncio.wrap_future(opened)
        except BaseException:
            keeper.cancel()  # Such as one that waits for a pool. If it has just opened, this rolls it back.
            raise
        self._add(close, made, closes_values)
        return result

    def _add(self, closer: Closer, made: Any, closes_values: bool) -> None:
        is_manager = closes_values and isinstance(made, AbstractContextManager | AbstractAsyncContextManager)
        with self._lock:
            if self._is_closed:  # The call ran out of time while this was being opened.
                any_thread(Work(lambda: closer(TimeoutError()), lambda _: None))
                return
            self._closers.append(closer)
            if is_manager or inspect.isgenerator(made) or inspect.isasyncgen(made):
                self._may_commit.add(closer)


def _as_manager(made: Any, closes_values: bool) -> AbstractContextManager[Any]:
    if inspect.isgenerator(made):
        return contextmanager(lambda: made)()
    return _closing(made) if closes_values else nullcontext(made)


@contextmanager
def _closing(made: Any) -> Iterator[Any]:
    """A connection may commit as its `with` block ends and still be open, as those of sqlite3 do."""
    value = made
    try:
        with made if isinstance(made, AbstractContextManager) else nullcontext(made) as value:
            yield value
    finally:
        if value is made:
            closer_of(made)()


@asynccontextmanager
async def _as_async_manager(made: Any, closes_values: bool) -> AsyncIterator[Any]:
    if inspect.isasyncgen(made):
        made, closes_values = asynccontextmanager(lambda: made)(), True
    if not closes_values:
        yield made
    elif isinstance(made, AbstractAsyncContextManager):
        async with made as value:
            yield value
    elif isinstance(made, AbstractContextManager):
        with _closing(made) as value:
            yield value
    else:
        try:
            yield made
        finally:
            if inspect.isawaitable(closing := closer_of(made)()):
                await closing


def _changes(before: Context, after: Context) -> dict[ContextVar[Any], Any]:
    return {each: value for each, value in after.items() if each not in before or before[each] is not value}


def _name(factory: Any) -> str:
    """Never its `repr`, which may show the arguments of a partial."""
    factory = factory.func if isinstance(factory, partial) else factory
    return str(getattr(factory, "__name__", type(factory).__name__))


def _as_exit(error: BaseException | None) -> tuple[Any, Any, Any]:
    return (None, None, None) if error is None else (type(error), error, error.__traceback__)


def _running_future() -> Future[Any]:
    """One that no waiter's cancellation can reach."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future
