"""A set's routes by name: adding to them, merging those of another set, and replacing them at a reload."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from surehand.calling.call import Host, Route
from surehand.core.limits import Limits
from surehand.core.names import wire_name
from surehand.core.skill import Skill
from surehand.errors import DefinitionError
from surehand.inject.resources import Resources

Table = dict[str, Route]
"""Each skill stands under its name, and under the name that providers know it by if that differs."""


def register(table: Table, routes: Iterable[Route], scope: Mapping[str, Route]) -> None:
    """Add all of the routes, or none. A background skill brings `job_status` and `cancel_job`."""
    new: Table = {}
    routes = list(routes)
    if host := next((route.host for route in routes if route.skill.background), None):
        from surehand.calling.background_skills import cancel_job, job_status

        routes += [Route(skill, host, scope) for skill in (job_status, cancel_job)]
    for route in routes:
        for name in dict.fromkeys((route.skill.name, wire_name(route.skill.name))):
            if (other := table.get(name) or new.get(name)) is None:
                new[name] = route
            elif not (_is_built_in(other.skill) and _is_built_in(route.skill)):
                raise DefinitionError(f"Two skills are called {name!r}. Rename one, or merge under a prefix.")
    table.update(new)


def is_for_jobs(skill: Skill) -> bool:
    """Whether it is `job_status` or `cancel_job`. A set holds each once, however many of its parts bring them."""
    return getattr(skill.handler.function, "__module__", None) == "surehand.calling.background_skills"


def is_for_paging(skill: Skill) -> bool:
    """Whether it is `read_result`."""
    return getattr(skill.handler.function, "__module__", None) == "surehand.calling.paging"


def _is_built_in(skill: Skill) -> bool:
    return is_for_jobs(skill) or is_for_paging(skill)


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
        middleware, approver = outer.middleware + host.middleware, outer.approver or host.approver
        return Host(limits or host.limits, resources, middleware, store, approver, outer.record or host.record)

    # The skills that were filtered out move too, since the others can still call them.
    reached = dict.fromkeys(routes)
    scopes: dict[int, Mapping[str, Route]] = {}
    while waiting := {id(route.scope): route.scope for route in reached if id(route.scope) not in scopes}:
        scopes |= waiting
        reached |= dict.fromkeys(route for own in waiting.values() for route in own.values())
    hosts = {host: inside(host) for host in {route.host for route in reached}}
    moved = {}
    for route in reached:
        is_renamed = prefix and not _is_built_in(route.skill)
        skill = replace(route.skill, name=f"{prefix}_{route.skill.name}") if is_renamed else route.skill
        moved[route] = Route(skill, hosts[route.host], route.scope, route.memory)
    for identity, own in scopes.items():
        scopes[identity] = ChainMap({name: moved[route] for name, route in own.items()}, scope)  # type: ignore[arg-type]
    for route in moved.values():
        route.scope = scopes[id(route.scope)]
    return [moved[route] for route in routes]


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
