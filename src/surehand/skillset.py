"""A set of skills: what is handed to a model, and what runs the model's calls."""

from __future__ import annotations

import asyncio
import logging
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack, cast

from surehand.calling.call import Host, Middleware, Route, Stage
from surehand.calling.path import drain, enter
from surehand.calling.table import (
    Table,
    adopted,
    is_for_jobs,
    is_for_paging,
    is_tracked,
    mapped,
    register,
    swap,
    track,
    track_if_needed,
)
from surehand.calling.terms import PLAIN, Approver, Terms
from surehand.core.context import Arguments, Context
from surehand.core.limits import Limits
from surehand.core.options import ErrorMap, check_options
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.defining.decorator import as_skill
from surehand.defining.foreign import from_toolset, is_mcp_server, is_toolset
from surehand.dialects import get_dialect
from surehand.errors import DefinitionError
from surehand.inject.resources import Resources
from surehand.runtime.loops import wait_for
from surehand.runtime.threads import in_thread, start
from surehand.secrets.redaction import redact
from surehand.store import Store
from surehand.text import did_you_mean
from surehand.workflow.stage import workflow

if TYPE_CHECKING:
    from pathlib import Path

    from surehand.folders.collecting import Found, Upstream
    from surehand.folders.problems import FileProblem
    from surehand.folders.source import OpenGateway, Source, Sources

logger = logging.getLogger("surehand")

_NOBODY = Context()


class SetOptions(TypedDict, total=False):
    """The keyword options of a `SkillSet`."""

    store: str | Store | None
    limits: Limits
    provide: Mapping[Any, Any]
    middleware: Iterable[Middleware]
    stages: Iterable[Middleware]
    errors: ErrorMap
    approver: Approver
    record: bool


class SkillSet:
    """Skills by name, with the limits, resources and middleware that they share.

    Args:
        skills: Skills, or what `@skill` could make one of: functions, bound methods, classes and instances.
            Also the tools of other frameworks. Other sets, and those frameworks' toolsets and servers, are merged in.
        store: A SQLAlchemy URL or a `Store`. Default: that of a merged set, else `SUREHAND_STORE`, else a file.
        limits: The bounds on each call.
        provide: What `Inject[T]` supplies, by `T`: an object, a factory of one, or a `PerCall`.
        middleware: Async functions `(call, proceed)` around every call, the first outermost.
        stages: Functions like middleware, which see a call once its arguments are valid and its guards have passed.
        errors: Which of the application's exceptions the model is told of, after each skill's own `errors`.
        approver: Asks a person about an `ApprovalRequest`. True or that person's `Context` allows it, False declines,
            and None leaves it in the store.
        record: Whether each call's record is kept in the store, for `surehand logs`.

    Attributes:
        problems: The files that `load` or `reload` could not read.
        upstreams: The MCP servers that its skills pass their calls on to. They are closed with it.
        revision: Goes up whenever the skills change.
    """

    def __init__(
        self,
        skills: Iterable[Any] = (),
        store: str | Store | None = None,
        *,
        limits: Limits | None = None,
        provide: Mapping[Any, Any] | None = None,
        middleware: Iterable[Middleware] = (),
        stages: Iterable[Middleware] = (),
        errors: ErrorMap | None = None,
        approver: Approver | None = None,
        record: bool = False,
    ) -> None:
        things = [_as_set(thing) for thing in ([skills] if isinstance(skills, SkillSet) else skills)]
        store = _store_of(store, things)
        self._host = Host(
            limits=limits or Limits(),
            resources=Resources(provide or {}, store),
            middleware=tuple(middleware),
            stages=tuple(stages),
            errors=tuple(check_options({"errors": errors}).values()),
            store=store,
            approver=approver,
            record=record,
            workflow=workflow,
            submit=_submit,
        )
        self._routes: Table = {}
        self._scope = self._routes
        self._given = (limits, provide)
        self._sources: Sources | None = None
        self._loaded: set[Route | Upstream] = set()
        self._retired: list[Resources] = []
        self.problems: list[FileProblem] = []
        self.upstreams: list[Upstream] = []
        self.revision = 0
        for thing in things:
            if isinstance(thing, SkillSet):
                self._adopt(thing, "", *self._given)
            else:
                self.add(thing)

    @classmethod
    def load(
        cls, source: Source, *more: Source, scripts: bool | Collection[str] = False, **options: Unpack[SetOptions]
    ) -> Self:
        """Load the skills of `.py` files, folders, modules or packages by name, `plugin:NAME` and gateway files.

        Where a source builds a `SkillSet`, the skills in it keep its providers and middleware. A broken skill folder
        is logged and listed in `problems`, and the others load.

        Args:
            scripts: The SKILL.md skills whose scripts a model may run, by name, or True for all.
        """
        from surehand.folders.collecting import sets_in
        from surehand.folders.source import Sources

        sources = Sources([source, *more], scripts)
        store = _store_of(options.get("store"), sets_in(sources.modules, SkillSet))
        loaded = cls((), **options | {"store": store})
        loaded._sources = sources
        with sources.lock, sources.connected(loaded._open_gateway):
            found = sources.collect(SkillSet)
            loaded._take(found)
            if not loaded._routes and not any(upstream.is_usable for upstream in loaded.upstreams):
                names = ", ".join(str(each) for each in (source, *more))
                causes = "\n".join(map(str, found.problems))
                raise DefinitionError(
                    causes or f"There is no skill in {names}. Mark a function with @skill, or add a folder."
                )
            loaded._report(found.problems)
        return loaded

    def _open_gateway(self, file: Path) -> OpenGateway:
        from surehand.gateway.source import Gateway

        return Gateway(file, self.store, on_change=partial(start, partial(self._refresh, files=False)))

    def reload(self) -> bool:
        """Read the files that have changed since `load`, and say whether any had. It blocks.

        A skill whose files no longer load stays as it was, and the cause is in `problems`. Calls under way finish on
        the old code.
        """
        return self._refresh(files=True)

    def _refresh(self, *, files: bool) -> bool:
        if self._sources is None:
            return False
        with self._sources.lock:
            if not self._sources.read_again(files=files):
                return False
            added = {name: route for name, route in self._routes.items() if route not in self._loaded}
            fresh = copy(self)
            fresh._routes = dict(added)
            fresh.upstreams = [each for each in self.upstreams if each not in self._loaded]
            try:
                found = self._sources.collect(SkillSet)
                fresh._take(found)
            except DefinitionError as error:
                self._report([*self._sources.problems, self._sources.blame(error)])
                return False
            self._retired = self._resources()
            swap(self._routes, fresh._routes)
            self._loaded, self.upstreams = fresh._loaded, fresh.upstreams
            self.revision += 1
            self._report(found.problems)
        return True

    def watch(self, seconds: float = 1.0) -> AbstractContextManager[None]:
        """Use as `with skills.watch():`. Inside the block, a thread calls `reload` every so many seconds."""
        from surehand.folders.watching import repeating

        return repeating(self.reload, seconds)

    @property
    def limits(self) -> Limits:
        """The bounds on each call."""
        return self._host.limits

    @property
    def store(self) -> Store:
        """Where keys, approvals, secrets and records are kept."""
        return self._host.store

    @property
    def has_untrusted(self) -> bool:
        """Whether one of the skills, or one that they can call, is `untrusted`."""
        return is_tracked(self._routes)

    def unprovided(self) -> dict[str, list[Any]]:
        """By skill, the `Inject` types that only a `Context` could supply. A folder's code is not imported for this."""
        missing: dict[str, list[Any]] = {}
        for route in self._each():
            for kind in route.skill.handler.injected.values():
                for need in route.host.resources.unprovided(kind):
                    missing.setdefault(route.skill.name, []).append(need)
        return missing

    def add(self, skill: Any, *, calling: SkillSet | None = None) -> Skill:
        """Register a skill, and return it as a `Skill`.

        Args:
            calling: The set whose skills its handler calls, if that is not this one.
        """
        made = as_skill(skill)
        if made.unbound:
            raise DefinitionError(f"Skill {made.name!r}: It is a method. Take it from an instance, not the class.")
        with self._between_reloads():
            self._register([Route(made, self._host, self._scope if calling is None else calling._routes)])
        return made

    def merge(self, other: SkillSet | Any, *, prefix: str = "") -> None:
        """Add the skills of another set, as `prefix_name` if a prefix is given.

        They keep their own set's limits, resources and middleware, and call one another by their own names. This
        set's middleware goes around them too. They use this set's store, unless only theirs was given one.
        """
        other = _as_set(other)
        with self._between_reloads():
            self._adopt(other, prefix)

    def filter(self, *tags: str) -> Self:
        """The skills that have any of these tags. The new set shares everything else with this one."""
        tagged = {skill for skill in self if not set(tags).isdisjoint(skill.tags)}
        has_jobs = any(skill.background for skill in tagged)
        return self.select(lambda skill: skill in tagged or is_for_paging(skill) or (has_jobs and is_for_jobs(skill)))

    def select(self, wanted: Callable[[Skill], bool]) -> Self:
        """The skills for which `wanted` is true. The new set shares everything else with this one."""
        subset = copy(self)
        subset._sources = None
        subset._routes = {name: route for name, route in self._routes.items() if wanted(route.skill)}
        return subset

    def map(
        self,
        change: Callable[[Skill], Skill],
        *,
        store: Store | None = None,
        limits: Limits | None = None,
        record: bool | None = None,
        middleware: Iterable[Middleware] = (),
        stages: Iterable[Middleware] = (),
    ) -> SkillSet:
        """A set with `change(skill)` in place of each skill, also in nested calls. It shares this one's resources.

        `store`, `limits` and `record` take the place of this set's, and `middleware` and `stages` go outside this
        set's. With a store of its own, the new set has its own rates and writes in doubt too.
        """
        options = {"store": store, "limits": limits, "record": record}
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        around, after = tuple(middleware), tuple(stages)

        def changed(host: Host) -> Host:
            return replace(host, middleware=around + host.middleware, stages=after + host.stages, **given)

        made = SkillSet((), store or self.store)
        made._host = changed(self._host)
        made._register(mapped(self._each(), changed, change, made._scope, remembers=store is None))
        return made

    def with_read_result(self) -> SkillSet:
        """These skills and `read_result`. This set is not changed, and the new one follows it through reloads."""
        return self if "read_result" in self else _WithReadResult(self)

    def visible(self, context: Context | None) -> list[Skill]:
        """The skills that this caller's model is told of: those that its roles allow, and that are not hidden."""
        return [skill for skill in self if skill.is_listed(context)]

    def tools(self, dialect: str, *, strict: bool = False, context: Context | None = None) -> Any:
        """The skills as a provider's tool definitions; for the `prompt` dialect, as text for the system prompt."""
        return get_dialect(dialect).tools(self.visible(context), strict=strict)

    async def call(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: Context | None = None,
        key: str | None = None,
        terms: Terms = PLAIN,
    ) -> Result:
        """Call a skill with JSON text or a mapping. Only cancellation and Ctrl-C are raised; all else is a `Result`."""
        return await enter(self._routes, self._host, name, arguments, context or _NOBODY, key, terms)

    def call_sync(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: Context | None = None,
        key: str | None = None,
        terms: Terms = PLAIN,
    ) -> Result:
        """`call`, for code that is not async. It also works inside a running loop, as in Jupyter."""
        return wait_for(self.call(name, arguments, context=context, key=key, terms=terms))

    async def prepare(
        self, name: str, arguments: Arguments = None, *, context: Context | None = None, terms: Terms = PLAIN
    ) -> Result:
        """Check a call as far as approval, and run nothing: no middleware, and no handler.

        The result is a success if the call is ready, `approval_required` once its request is filed, or the refusal.
        """
        return await self.call(name, arguments, context=context, terms=replace(terms, path="prepare"))

    async def answer(self, reply: Any, dialect: str, *, context: Context | None = None) -> list[dict[str, Any]]:
        """Run the tool calls in a provider's reply, and return the messages to send back: none if it called nothing."""
        from surehand.calling.batch import answer  # Reading replies is more than a first call needs.

        return await answer(self, reply, get_dialect(dialect), context)

    def answer_sync(self, reply: Any, dialect: str, *, context: Context | None = None) -> list[dict[str, Any]]:
        """`answer`, for code that is not async."""
        return wait_for(self.answer(reply, dialect, context=context))

    async def note_request(self, context: Context) -> None:
        """Let `context.request` vouch for targets in later turns. A call does so too, but a turn may make none."""
        if context.request and self.has_untrusted:
            from surehand.calling.stages.provenance import note_request

            await note_request(self.store, context)

    def override(self, kind: Any, replacement: Any) -> AbstractContextManager[Any]:
        """Use as `with skills.override(Pool, fake):`. Inside the block, `Inject[Pool]` supplies the fake."""
        stack = ExitStack()
        for resources in self._resources():
            stack.enter_context(resources.override(kind, replacement))
        return stack

    async def aclose(self) -> None:
        """Close the resources that were made for the skills. A later call makes them anew.

        Remote clients' writes that are under way finish first.
        """
        await drain()
        for resources in self._resources():
            await resources.aclose()
        await in_thread(self._disconnect)

    def close(self) -> None:
        """`aclose`, for code that is not async."""
        try:
            blocked = asyncio.get_running_loop()
        except RuntimeError:
            blocked = None
        for resources in self._resources():
            wait_for(resources.aclose(blocked))
        self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __iter__(self) -> Iterator[Skill]:
        return (route.skill for route in self._each())

    def __len__(self) -> int:
        return len(self._each())

    def __contains__(self, name: object) -> bool:
        return (name.name if isinstance(name, Skill) else name) in self._routes

    def __getitem__(self, name: str) -> Skill:
        if name not in self._routes:
            raise KeyError(f"There is no skill called {name!r}.{did_you_mean(name, (skill.name for skill in self))}")
        return self._routes[name].skill

    def __repr__(self) -> str:
        return f"SkillSet({[skill.name for skill in self]})"

    def _between_reloads(self) -> AbstractContextManager[object]:
        """A server's change reloads the set on another thread, which would drop what is added meanwhile."""
        return self._sources.lock if self._sources else nullcontext()

    def _each(self) -> list[Route]:
        return list(dict.fromkeys(self._routes.values()))

    def _resources(self) -> list[Resources]:
        return list(
            dict.fromkeys([*self._retired, *(route.host.resources for route in self._each()), self._host.resources])
        )

    def _take(self, found: Found[SkillSet]) -> None:
        before: set[Route | Upstream] = {*self._routes.values(), *self.upstreams}
        for inner in found.sets:
            self._adopt(inner, "", *self._given)
        for skill in found.skills:
            self.add(skill)
        if found.expects_untrusted:
            track(self._routes.values())
        self.upstreams = [*self.upstreams, *found.upstreams]
        after: set[Route | Upstream] = {*self._routes.values(), *self.upstreams}
        self._loaded = after - before

    def _report(self, problems: list[FileProblem]) -> None:
        known = set(map(str, self.problems))
        for problem in problems:
            if str(problem) not in known:
                logger.warning("Not loaded: %s", redact(str(problem)))
        self.problems = problems

    def _disconnect(self) -> None:
        for closing in [upstream.close() for upstream in self.upstreams]:
            closing.result()
        for store in {resources.store for resources in self._resources()}:
            store.close()

    def _adopt(self, other: SkillSet, prefix: str, *given: Any) -> None:
        self._register(adopted(other._each(), self._host, self._scope, prefix, *given))
        self.upstreams = list(dict.fromkeys([*self.upstreams, *other.upstreams]))

    def _register(self, routes: Iterable[Route]) -> None:
        """A background skill brings `job_status` and `cancel_job`."""
        routes = list(routes)
        if host := next((route.host for route in routes if route.skill.background), None):
            from surehand.jobs.skills import cancel_job, job_status

            routes += [Route(skill, host, self._scope) for skill in (job_status, cancel_job)]
        register(self._routes, routes)
        track_if_needed(self._routes, self._scope, routes)
        self.revision += 1


def _submit(route: Route) -> Stage:
    from surehand.jobs.submit import submit

    return submit(route)


def _as_set(thing: Any) -> Any:
    """Another framework's toolset or server as a set. Anything else is returned as it is."""
    if isinstance(thing, Skill | SkillSet) or not is_toolset(thing):
        return thing
    if not is_mcp_server(thing):
        return SkillSet(from_toolset(thing))
    from surehand.remote.mcp.tools import load_tools

    tools, server = load_tools(thing, trust_hints=True)
    skills = SkillSet(tools)
    skills.upstreams.append(server)
    return skills


class _WithReadResult(SkillSet):
    """A view of a set, with one more skill. All other state is read from that set, and all changes go to it."""

    def __init__(self, skills: SkillSet) -> None:
        from surehand.calling.paging import read_result

        self._skills = skills
        reader = {read_result.name: Route(read_result, skills._host, skills._scope, is_tracked=skills.has_untrusted)}
        self._routes = cast(Table, ChainMap(reader, skills._routes))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_skills"), name)

    def visible(self, context: Context | None) -> list[Skill]:
        listed = super().visible(context)
        return listed if len(listed) > 1 else []  # With no other skill there is no result to read.

    def reload(self) -> bool:
        return self._skills.reload()

    def _register(self, routes: Iterable[Route]) -> None:
        self._skills._register(routes)

    def _adopt(self, other: SkillSet, prefix: str, *given: Any) -> None:
        self._skills._adopt(other, prefix, *given)


def _store_of(given: str | Store | None, things: Iterable[Any]) -> Store:
    if isinstance(given, Store):
        return given
    inner = [thing.store for thing in things if isinstance(thing, SkillSet) and not given]
    return next((each for each in inner if not each.is_default), None) or Store(given)
