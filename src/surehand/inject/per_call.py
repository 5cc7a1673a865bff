"""Resources that are made for one call and closed with it, such as a database transaction."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, contextmanager
from typing import Any

from surehand.errors import SkillError
from surehand.inject.factories import closer_of, signature_of
from surehand.runtime.threads import PinnedThread, Work, any_thread, in_thread
from surehand.secrets.redaction import hold_from

Closer = Callable[[BaseException | None], object]
"""Commits a resource, or throws an exception into it. It blocks."""

_keepers: set[asyncio.Task[None]] = set()


class PerCall:
    """As a value in `provide`: a resource that is made for each call, and closed before its outcome is recorded.

    Args:
        factory: A generator that yields the resource, as a FastAPI dependency does, or a function that returns it or a
            context manager; sync or async. It may ask for the `Context` and for `Inject` parameters. If the call
            fails, the exception is thrown into it.
    """

    def __init__(self, factory: Callable[..., Any]) -> None:
        self.factory = factory
        self.needs, self.contexts = signature_of(factory, "a PerCall")

    def __repr__(self) -> str:
        return f"PerCall({self.factory!r})"


class CallResources:
    """Those of one call, which the calls nested in it share. They may use it from other threads and loops.

    Attributes:
        thread: Where its sync resources are opened and closed, once it has one.
    """

    thread: PinnedThread | None = None

    def __init__(self) -> None:
        self._made: dict[object, Future[Any]] = {}
        self._closers: list[Closer] = []
        self._afterwards: list[Callable[[bool], object]] = []
        self._lock = threading.Lock()
        self._has_ended = self._is_closed = False

    def __contains__(self, key: object) -> bool:
        return key in self._made

    async def get(self, key: object, factory: Callable[[], Awaitable[Callable[[], Any]]], name: str) -> Any:
        """The resource for this key, which is opened at its first use."""
        mine = _running_future()
        with self._lock:
            if self._has_ended:
                raise SkillError("The call that this one is nested in has ended.", "timeout", retryable=False)
            made = self._made.setdefault(key, mine)
        if made is not mine:
            return await asyncio.wrap_future(made)
        try:
            value = await self._open(await factory())
        except BaseException as error:
            made.set_exception(error if isinstance(error, Exception) else RuntimeError("It was never opened."))
            raise
        hold_from(value, name)
        made.set_result(value)
        return value

    def after(self, callback: Callable[[bool], object]) -> bool:
        """Call back with whether the resources were committed. Returns False if they are closed already."""
        with self._lock:
            self._afterwards.append(callback)
            return not self._is_closed

    def end(self) -> bool:
        """Open no more. Returns whether there is anything to `close`."""
        with self._lock:
            had_ended, self._has_ended = self._has_ended, True
            return bool(self._made) and not had_ended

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
        for closer in reversed(self._closers):
            try:
                closer(error)  # A resource that swallows the failure has still rolled back.
            except BaseException as raised:
                error = raised
        for callback in self._afterwards:
            callback(error is None)
        return error

    async def _open(self, factory: Callable[[], Any]) -> Any:
        code = inspect.unwrap(getattr(factory, "func", factory))
        if inspect.iscoroutinefunction(code) or inspect.isasyncgenfunction(code):
            return await self._open_async(factory())
        with self._lock:
            self.thread = self.thread or PinnedThread()
        is_open, made = await in_thread(lambda: self._open_sync(factory), runner=self.thread)
        return made if is_open else await self._open_async(made)

    def _open_sync(self, factory: Callable[[], Any]) -> tuple[bool, Any]:
        variables = contextvars.copy_context()  # A factory may set a variable, and reset it as it closes.
        made = variables.run(factory)
        if inspect.isawaitable(made) or inspect.isasyncgen(made) or isinstance(made, AbstractAsyncContextManager):
            return False, made
        manager = _as_manager(made)
        value = variables.run(manager.__enter__)
        self._add(lambda error: variables.run(manager.__exit__, *_as_exit(error)))
        return True, value

    async def _open_async(self, made: Any) -> Any:
        """A task of its own enters and leaves it, as a task group or a cancel scope inside it demands."""
        opened, ending, closed = _running_future(), _running_future(), _running_future()

        async def keep() -> None:
            try:
                async with _as_async_manager(made) as value:
                    opened.set_result(value)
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
        self._add(close)
        return await asyncio.wrap_future(opened)

    def _add(self, closer: Closer) -> None:
        with self._lock:
            self._closers.append(closer)
            if self._is_closed:  # The call ran out of time while this was being opened.
                any_thread(Work(lambda: closer(TimeoutError()), lambda _: None))


def _as_manager(made: Any) -> AbstractContextManager[Any]:
    if inspect.isgenerator(made):
        return contextmanager(lambda: made)()
    return made if isinstance(made, AbstractContextManager) else _closing(made)


@contextmanager
def _closing(made: Any) -> Any:
    try:
        yield made
    finally:
        closer_of(made)()


@asynccontextmanager
async def _as_async_manager(made: Any) -> Any:
    if inspect.isawaitable(made) and not isinstance(made, AbstractAsyncContextManager):
        value = await made
        try:
            yield value
        finally:
            if inspect.isawaitable(closing := closer_of(value)()):
                await closing
    else:
        async with asynccontextmanager(lambda: made)() if inspect.isasyncgen(made) else made as value:
            yield value


def _as_exit(error: BaseException | None) -> tuple[Any, Any, Any]:
    return (None, None, None) if error is None else (type(error), error, error.__traceback__)


def _running_future() -> Future[Any]:
    """One that no waiter's cancellation can reach."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future
