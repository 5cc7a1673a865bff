"""A copy of a set in which no write can run, and whose store is in memory."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from cryptography.fernet import Fernet

from surehand.arguments.masking import mask
from surehand.calling.call import Call, Route, Stage
from surehand.calling.check import check
from surehand.calling.path import PATHS, compose
from surehand.core.result import Result
from surehand.skillset import SkillSet
from surehand.store import Store
from surehand.store.vault import Vault


@dataclass(frozen=True, slots=True)
class Attempt:
    """A call that the target made. `values` are its arguments after repair, or None if they were refused."""

    skill: str
    values: dict[str, Any] | None
    result: Result | None = None
    has_run: bool = False


@dataclass
class Watch:
    """What the calls of one trial may do, and what they did.

    Attributes:
        runs: The reads that really run: None for all of them.
        hidden: The texts of sensitive arguments.
    """

    runs: set[str] | None = field(default_factory=set)
    attempts: list[Attempt] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)


_watch: ContextVar[Watch] = ContextVar("watch")


@contextmanager
def watching() -> Iterator[Watch]:
    """Note the calls that this task makes inside the block."""
    token = _watch.set(watch := Watch())
    try:
        yield watch
    finally:
        _watch.reset(token)


def sandbox(skills: SkillSet) -> SkillSet:
    """The copy shares the set's resources, and so its settings and fakes. It must not be closed."""
    store = _Scratch("sqlite://")
    routes: dict[Route, Route] = {}
    scopes: dict[int, dict[str, Route]] = {}

    def gated(route: Route) -> Route:
        if route not in routes:
            host = replace(route.host, store=store, approver=lambda _: True, record=False)
            skill, scope = route.skill, scopes.setdefault(id(route.scope), {})
            gate = _gate(Route(replace(skill, rate=None, cache=None), host, scope))
            routes[route] = Route(skill, host, scope, chains=dict.fromkeys(PATHS, gate))
            waiting.setdefault(id(route.scope), route.scope)
        return routes[route]

    # A handler can also reach skills that were filtered out of the set, so the scopes are followed to their ends.
    waiting: dict[int, Mapping[str, Route]] = {}
    box = copy(skills)
    box._routes = box._scope = {name: gated(route) for name, route in skills._routes.items()}
    box._host, box._sources = replace(skills._host, store=store, record=False), None
    while unfilled := [identity for identity, scope in waiting.items() if scope and not scopes[identity]]:
        for identity in unfilled:
            scopes[identity] |= {name: gated(route) for name, route in waiting[identity].items()}
    return box


def _gate(real: Route) -> Stage:
    """Stands in for a skill's whole chain. Only a read can get past it."""
    is_read = real.skill.effect == "read" and not real.skill.background

    async def pretend(call: Call) -> Result:
        return Result(call.id)

    async def stage(call: Call) -> Result:
        watch = None if call.parent else _watch.get()
        is_wanted = watch is None or watch.runs is None or call.name in watch.runs
        if runs := is_read and is_wanted and call.terms.path != "submit":
            call.route = real
            result = await (real.chains.get(call.terms.path) or compose(call))(call)
        elif real.skill.allows(call.context):
            result = await check(real, pretend)(call)
        else:
            result = call.fail("forbidden", "The caller has no role that allows this skill.")
        if watch:
            is_refused = not runs and not result.ok
            watch.attempts.append(Attempt(call.name, None if is_refused else call.values, result, runs))
            for arguments in (call.arguments, call.values):
                mask(real.reader.shape, arguments, watch.hidden)
        return result

    return stage


class _ScratchVault(Vault):
    """Its key ends with the process. A real vault would leave a master key in the user's home."""

    @cached_property
    def _data_key(self) -> str:
        return Fernet.generate_key().decode()


class _Scratch(Store):
    @cached_property
    def vault(self) -> Vault:
        return _ScratchVault(self.database)
