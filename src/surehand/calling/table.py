"""A set's routes by name: adding to them, merging those of another set, and replacing them at a reload."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from surehand.calling.call import Host, Route
from surehand.core.limits import Limits
from surehand.core.names import wire_name
from surehand.core.skill import Skill
from surehand.errors import DefinitionError
from surehand.inject.resources import Resources

F = TypeVar("F", bound=Callable[..., Any])

_built_in: set[Callable[..., Any]] = set()

Table = dict[str, Route]
"""Each skill stands under its name, and under the name that providers know it by if that differs."""


def register(table: Table, routes: Iterable[Route]) -> None:
    """Add all of the routes, or none."""
    new: Table = {}
    for route in routes:
        for name in dict.fromkeys((route.skill.name, wire_name(route.skill.name))):
            other = table.get(name) or new.get(name)
            if other is None:
                new[name] = route
            elif not (is_built_in(other.skill) and is_built_in(route.skill)):
                raise DefinitionError(f"Two skills are called {name!r}. Rename one, or merge under a prefix.")
    table.update(new)


def built_in(handler: F) -> F:
    """Mark the handler of a skill such as `job_status`. A set holds it once, however many of its parts bring it."""
    _built_in.add(handler)
    return handler


def is_built_in(skill: Skill) -> bool:
    return any(skill.handler.function is handler for handler in _built_in)


def is_for_jobs(skill: Skill) -> bool:
    """Whether it is `job_status` or `cancel_job`."""
    return is_built_in(skill) and "jobs" in skill.tags


def is_for_paging(skill: Skill) -> bool:
    """Whether it is `read_result`."""
    return is_built_in(skill) and skill.name == "read_result"


def adopted(
    routes: list[Route],
    outer: Host,
    scope: Mapping[str, Route],
    prefix: str,
    limits: Limits | None = None,
    provide: Mapping[Any, Any] | None = None,
) -> list[Route]:
    """Another set's routes, as they stand inside the set of `outer`. `limits` and `provide` override their own."""

    def inside(host: Host) -> Host:
        store = host.store if outer.store.is_default and not host.store.is_default else outer.store
        resources = host.resources
        if outer.resources.provide or store.url != host.store.url:
            kept = {kind: thing for kind, thing in resources.provide.items() if kind not in (provide or {})}
            resources = Resources(kept, store, outer.resources)
        return replace(
            outer,
            limits=limits or host.limits,
            resources=resources,
            middleware=outer.middleware + host.middleware,
            stages=outer.stages + host.stages,
            errors=host.errors + outer.errors,
            store=store,
            approver=outer.approver or host.approver,
            record=outer.record or host.record,
        )

    def renamed(skill: Skill) -> Skill:
        return replace(skill, name=f"{prefix}_{skill.name}") if prefix and not is_built_in(skill) else skill

    return mapped(routes, inside, renamed, scope)


def mapped(
    routes: list[Route],
    change_host: Callable[[Host], Host],
    change_skill: Callable[[Skill], Skill],
    scope: Mapping[str, Route],
    *,
    remembers: bool = True,
) -> list[Route]:
    """Copies of routes, with their hosts and skills changed, that call one another and then those of `scope`.

    Args:
        remembers: Whether they share the originals' rates and writes in doubt.
    """
    reached = reachable(routes)  # The skills that were filtered out move too, since the others can still call them.
    scopes = {id(route.scope): route.scope for route in reached}
    hosts = {host: change_host(host) for host in {route.host for route in reached}}
    moved = {
        route: Route(change_skill(route.skill), hosts[route.host], route.scope, route.memory if remembers else {})
        for route in reached
    }
    if not any(route.skill.untrusted for route in reached):  # Then the cause is out of sight, as a server that is down.
        track(moved[route] for route in reached if route.is_tracked)
    for identity, own in scopes.items():
        scopes[identity] = ChainMap({name: moved[route] for name, route in own.items()}, scope)  # type: ignore[arg-type]
    for route in moved.values():
        route.scope = scopes[id(route.scope)]
    return [moved[route] for route in routes]


def reachable(routes: Iterable[Route]) -> list[Route]:
    """These routes, and all that their handlers can call, however indirectly."""
    waiting = list(routes)
    reached = dict.fromkeys(waiting)
    seen: set[int] = set()
    while waiting:
        scope = waiting.pop().scope
        if id(scope) not in seen:
            seen.add(id(scope))
            waiting += scope.values()
            reached |= dict.fromkeys(scope.values())
    return list(reached)


def is_tracked(table: Mapping[str, Route]) -> bool:
    """Whether a set has an untrusted skill within reach. If it has, all of its routes are tracked."""
    return any(route.is_tracked for route in islice(table.values(), 1))


def track_if_needed(table: Table, scope: Mapping[str, Route], new: list[Route]) -> None:
    """Track the routes that have joined a set with an untrusted skill, or all routes if they bring the first."""
    arrivals = [*new, *reachable(route for route in new if route.scope is not scope)]
    if is_tracked(table):
        track(arrivals)
    elif is_tracked(scope) or any(route.skill.untrusted or route.is_tracked for route in arrivals):
        track(reachable(table.values()))


def track(routes: Iterable[Route]) -> None:
    """Have these routes follow where values come from. Their stages are composed anew."""
    for route in routes:
        if not route.is_tracked:
            route.is_tracked = True
            route.chains.clear()


def swap(table: Table, fresh: Table) -> None:
    """Make `table` into `fresh` in place, with no moment at which a skill that stays is missing."""
    for name, route in fresh.items():
        if (old := table.get(name)) and old is not route:
            route.memory = old.memory  # A write in doubt stays so, and a rate stays used.
            if route.skill.rate != old.skill.rate:
                route.memory.pop("rate", None)
    table.update(fresh)
    for name in table.keys() - fresh.keys():
        del table[name]
