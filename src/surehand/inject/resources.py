"""What `Inject` supplies: made on first use, reused, and closed with the set."""

import asyncio
import logging
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, NewType

from surehand.errors import DefinitionError
from surehand.inject.factories import (
    is_async,
    is_factory,
    is_session,
    needs_of,
    open_async,
    open_sync,
    refuse_shared_session,
    takes_nothing,
)
from surehand.inject.per_call import Dependency, PerCall
from surehand.inject.settings import explain_settings, is_settings
from surehand.runtime.forks import after_fork, no_fork
from surehand.runtime.semaphore import wake
from surehand.runtime.threads import in_thread, start
from surehand.secrets.redaction import learn_from
from surehand.store import Store

if TYPE_CHECKING:
    from surehand.inject.sources import SettingSources

logger = logging.getLogger("surehand")

_Key = tuple[Any, asyncio.AbstractEventLoop | None]
_ABANDONED = object()  # The loop that was making a resource ended first; a waiter on another loop starts again.
_CLOSE_SECONDS = 5.0
_VAULT_SECONDS = 1.0
_inherited: list[object] = []


@dataclass
class _Recipe:
    """How to make one type of resource."""

    factory: Callable[..., Any]
    needs: Mapping[str, Any]
    # An async pool works only on the loop that made it, so each loop gets its own.
    per_loop: bool
    reads_settings: bool


@dataclass
class _Held:
    """One resource, from before it is made until after it is closed."""

    made: Future[Any] = field(default_factory=Future)
    closing: ExitStack = field(default_factory=ExitStack)
    keeper: asyncio.Task[None] | None = None
    release: asyncio.Future[None] | None = None
    closed: Future[None] = field(default_factory=Future)
    is_filed: bool = False
    is_retired: bool = False


class Resources:
    """The resources of one set.

    Args:
        provide: For each type, a ready object or a factory. A type that is not listed is its own factory.
        store: Its vault is one source of settings.
        outer: The resources of the set that this one was merged into, which serve the types that only it lists.
    """

    def __init__(self, provide: Mapping[Any, Any], store: Store, outer: "Resources | None" = None) -> None:
        self.store = store
        self.outer = outer
        self.provide = provide
        shared = {kind: thing for kind, thing in provide.items() if not isinstance(thing, PerCall)}
        for kind, thing in shared.items():
            refuse_shared_session(kind, thing)
        self._given = {kind: thing for kind, thing in shared.items() if not is_factory(thing)}
        self._factories = {kind: thing for kind, thing in shared.items() if is_factory(thing)}
        self._recipes: dict[Any, _Recipe] = {}
        self._held: dict[_Key, _Held] = {}
        self._lock = threading.Lock()
        self._refreshing: Future[None] | None = None
        self._refreshing_since = 0.0
        after_fork(self._disown)
        self._sources: SettingSources | None = None
        self.learn()
        for kind in self._factories:
            self._recipe(kind)
        for kind in provide:
            self._check_per_call(kind)

    def _disown(self) -> None:
        """A forked child makes its own. It must not close its parent's either, as collecting them would."""
        _inherited.append(self._held)
        self._held, self._lock, self._refreshing = {}, threading.Lock(), None

    def per_call(self, kind: Any) -> PerCall | None:
        """How to make this type, if each call gets its own."""
        if isinstance(kind, Dependency):
            return kind
        if kind not in self._given and kind not in self.provide:
            return self.outer.per_call(kind) if self.outer else None
        thing = self._given[kind] if kind in self._given else self.provide[kind]
        return thing if isinstance(thing, PerCall) else None

    def listed_for(self, dependency: Dependency) -> Any:
        """The key in `provide` that stands for what a `Depends` names, or else the dependency itself."""
        listed = dependency.key_in(self._given) or dependency.key_in(self.provide)
        return listed or (self.outer.listed_for(dependency) if self.outer else dependency)

    def _check_per_call(self, kind: Any, above: tuple[Any, ...] = ()) -> None:
        """Read the signatures of what is made for each call, so that a mistake shows when the set is built."""
        if isinstance(kind, Dependency):
            kind = self.listed_for(kind)
        if kind in above:
            raise DefinitionError(f"The factory of {kind!r} needs its own result.")
        if recipe := self.per_call(kind):
            for need in recipe.needs.values():
                self._check_per_call(need, (*above, kind))

    def unprovided(self, kind: Any) -> list[Any]:
        """What this type needs, itself included, that only a caller's `Context.provide` could supply."""
        if isinstance(kind, Dependency):
            kind = self.listed_for(kind)
        if per_call := self.per_call(kind):
            needs = per_call.needs
        elif kind in self._factories:
            needs = self._recipe(kind).needs
        elif kind in self._given:
            return []
        elif self.outer and self.outer.provides(kind):
            return self.outer.unprovided(kind)
        else:
            return [] if _makes_itself(kind) else [kind]
        return [missing for need in needs.values() for missing in self.unprovided(need)]

    async def get(self, kind: Any) -> Any:
        """The resource of this type. Concurrent first uses make it once, and a failure is not remembered."""
        if kind in self._given:
            return self._given[kind]
        if self.outer and kind not in self._factories and self.outer.provides(kind):
            return await self.outer.get(kind)
        recipe = self._recipe(kind)
        if recipe.reads_settings and (self._sources is None or monotonic() > self._sources.fresh_until):
            await self._refreshed()
        key = (kind, asyncio.get_running_loop() if recipe.per_loop else None)
        while True:
            with self._lock:
                if (held := self._held.get(key)) is None:
                    held = self._held[key] = _Held()
                    held.made.set_running_or_notify_cancel()  # One waiter's timeout must not cancel it for all.
                    held.keeper = asyncio.create_task(_keep(weakref.ref(self), key, held))
            value = held.made.result() if held.made.done() else await self._wait_for(key, held)
            if value is not _ABANDONED:
                return value

    def learn(self, learn_from: Callable[..., None] = learn_from) -> None:
        """Learn the secrets that the resources hold now. A client may have got a token since it was made."""
        for kind, thing in self._given.items():
            learn_from(thing, getattr(kind, "__name__", ""))
        for held in list(self._held.values()):
            if held.made.done() and not held.is_retired and not held.made.exception():
                learn_from(held.made.result())
        if self.outer:
            self.outer.learn(learn_from)

    async def _refreshed(self) -> None:
        """Read the settings again. If the vault is slow to answer, calls go on with the values that they had."""
        with self._lock:
            if self._refreshing is None or self._refreshing.done():
                self._refreshing, self._refreshing_since = start(self._refresh), monotonic()
            refreshing, left = self._refreshing, self._refreshing_since + _VAULT_SECONDS - monotonic()
        has_values = self._sources is not None and self._sources.fresh_until > 0
        with suppress(TimeoutError):
            async with asyncio.timeout(left if has_values else None):
                await asyncio.wrap_future(refreshing)

    def _refresh(self) -> None:
        """When a setting has changed, whatever was built from it is made anew. Calls under way keep the old."""
        from surehand.inject.sources import SettingSources

        with no_fork:
            sources = self._sources = self._sources or SettingSources(self.store)
            if monotonic() <= sources.fresh_until or not sources.refresh():
                return
            for (kind, _), held in list(self._held.items()):
                if self._is_own_settings(kind):
                    with suppress(ValueError):  # Now missing or not valid, which its next use will say.
                        if held.made.done() and sources.build(kind) == held.made.result():
                            continue
                    self._retire(lambda made, kind=kind: made == kind or self._depends(made, kind))

    def _retire(self, is_stale: Callable[..., bool]) -> None:
        """Put resources out of reach. They are closed with the rest."""
        with self._lock:
            for key in [key for key in self._held if is_stale(key[0])]:
                held = self._held.pop(key)
                held.is_retired = True
                if held.is_filed:  # One that is still being made files itself away.
                    self._held[(object(), key[1])] = held

    def _is_own_settings(self, kind: Any) -> bool:
        return is_settings(kind) and self._factories.get(kind, kind) is kind

    def _build_settings(self, kind: Any) -> Any:
        assert self._sources is not None
        try:
            return self._sources.build(kind)
        except ValueError:
            if self._sources.failure:  # The missing setting may well be in the vault.
                raise self._sources.failure from None
            logger.warning("The settings %s could not be read from %s.", kind.__name__, self._sources.places())
            raise

    def provides(self, kind: Any) -> bool:
        """Whether the host said how to get this type."""
        return kind in self.provide or (self.outer is not None and self.outer.provides(kind))

    async def _wait_for(self, key: _Key, held: _Held) -> Any:
        try:
            return await asyncio.wrap_future(held.made)
        finally:
            if not held.made.done():  # A call ran out of time on it. The factory may be stuck, so the next tries anew.
                self._forget(key, held)

    @contextmanager
    def override(self, kind: Any, replacement: Any) -> Iterator[None]:
        """Inside the block, supply `replacement`, and make afresh whatever is built from it."""
        given, held = self._given, self._held
        affected = {made for made in self._recipes if self._depends(made, kind)}
        aside = {key: held.pop(key) for key in list(held) if key[0] in affected}
        learn_from(replacement, getattr(kind, "__name__", ""))
        self._given = given | {kind: replacement}
        try:
            yield
        finally:
            self._given = given
            self._retire(lambda made: self._depends(made, kind))
            held.update(aside)

    async def aclose(self, blocked: asyncio.AbstractEventLoop | None = None) -> None:
        """Close what was made here, the last made first. Objects that the host gave stay open.

        The `blocked` loop is waiting for this very call, so it closes its resources when it next runs.
        """
        with self._lock:
            resources = [held for held in self._held.values() if held.made.done()]
            self._held.clear()
        async with AsyncExitStack() as stack:
            for held in resources:
                stack.push_async_callback(_close, held, blocked)

    def _depends(self, kind: Any, on: Any) -> bool:
        needs = self._recipes[kind].needs.values() if kind in self._recipes else ()
        return any(need == on or self._depends(need, on) for need in needs)

    def _recipe(self, kind: Any, above: tuple[Any, ...] = ()) -> _Recipe:
        if kind in self._recipes:
            return self._recipes[kind]
        if kind in above:
            raise DefinitionError(f"The factory of {kind!r} needs its own result.")
        if above and self.per_call(kind):
            raise DefinitionError(f"{above[-1]!r} needs {kind!r}, which is made for each call. Wrap it in PerCall too.")
        if above:
            refuse_shared_session(kind)
        is_own_settings = self._is_own_settings(kind)
        factory = partial(self._build_settings, kind) if is_own_settings else self._factories.get(kind, kind)
        needs = needs_of(kind, factory) if kind in self._factories else {}
        below = [self._recipe(need, (*above, kind)) for need in needs.values() if need not in self._given]
        per_loop = is_async(kind, factory) or any(recipe.per_loop for recipe in below)
        self._recipes[kind] = _Recipe(factory, needs, per_loop, is_own_settings or any(r.reads_settings for r in below))
        return self._recipes[kind]

    async def _make(self, key: _Key, held: _Held, stack: AsyncExitStack) -> _Key:
        """Make a resource and hand it to those who wait. Returns the key that it is held under."""
        kind, recipe = key[0], self._recipes[key[0]]
        if kind not in self._factories and not _makes_itself(kind):
            own = "A caller's own goes in Context(provide=), which a job does not keep."
            raise DefinitionError(f"{how_to_provide(kind)} {own}")
        make = partial(recipe.factory, **{name: await self.get(need) for name, need in recipe.needs.items()})
        with explain_settings():
            if recipe.per_loop:
                value = await open_async(make, stack)
            else:
                value = await in_thread(partial(open_sync, make, held.closing))
        refuse_shared_session(kind, value)
        learn_from(value, getattr(kind, "__name__", ""), source=(id(self), kind))
        with self._lock:  # Move it behind what it needs, which makes the order of closing right.
            is_late = held.is_retired or self._held.get(key, held) is not held
            key = (object(), key[1]) if is_late else key
            self._held[key] = self._held.pop(key, held)
            held.is_filed = True
        if recipe.per_loop:
            held.release = asyncio.get_running_loop().create_future()
            # If the set is dropped unclosed, this closes the resource. Until then it keeps the waiting task alive.
            when_dropped = weakref.finalize(self, wake, held.release)
            when_dropped.atexit = False
            stack.callback(when_dropped.detach)
        held.made.set_result(value)
        return key

    def _forget(self, key: _Key, held: _Held) -> None:
        with self._lock:
            if self._held.get(key) is held:
                del self._held[key]


def how_to_provide(kind: Any) -> str:
    """The message for a type that nothing provides."""
    form = ", as PerCall(get_db)" if is_session(kind) else ""
    return f"Nothing provides Inject[{getattr(kind, '__name__', kind)}]. Pass it to SkillSet in provide={form}."


def _makes_itself(kind: Any) -> bool:
    """An empty `Token()` or `dict()`, or a session with no database, is not what a skill asked for."""
    if isinstance(kind, NewType) or getattr(kind, "__module__", "") == "builtins" or is_session(kind):
        return False
    return not isinstance(kind, type) or (takes_nothing(kind) and not issubclass(kind, str))


async def _keep(owner: weakref.ref[Resources], key: _Key, held: _Held) -> None:
    """Make a resource. One that belongs to a loop is also closed by this task, at the latest with that loop."""

    def forget() -> None:
        if resources := owner():
            resources._forget(key, held)

    try:
        async with AsyncExitStack() as stack:
            if (resources := owner()) is None:
                return
            key = await resources._make(key, held, stack)
            del resources  # Waiting must not keep the set alive.
            if held.release is None:
                return
            with suppress(asyncio.CancelledError):
                await held.release
            forget()
    except BaseException as error:
        forget()
        if held.made.done():
            held.closed.set_exception(error)
        elif isinstance(error, asyncio.CancelledError):
            held.made.set_result(_ABANDONED)
        else:
            held.made.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))
    else:
        held.closed.set_result(None)


async def _close(held: _Held, blocked: asyncio.AbstractEventLoop | None) -> None:
    if held.release is None:
        await in_thread(held.closing.close)
        return
    wake(held.release)
    with suppress(TimeoutError):
        if (loop := held.release.get_loop()).is_running() and loop is not blocked:
            await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(held.closed)), _CLOSE_SECONDS)
