"""`run_code` and `search_skills`, for a set of skills."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, cast

from surehand.arguments.parse import as_text
from surehand.calling.call import Call, Route
from surehand.calling.paging import read_result
from surehand.calling.table import is_for_paging, swap, track
from surehand.calling.terms import PLAIN, Terms
from surehand.codemode.checking import mistakes_in, refuse
from surehand.codemode.functions import Function, describe, functions_of
from surehand.codemode.sandbox import Bounds, Execution
from surehand.codemode.source import Source
from surehand.core.context import Arguments, Context
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.errors import SkillError
from surehand.inject.resources import Resources
from surehand.skillset import SkillSet
from surehand.workflow.mending import ProgramRun

if TYPE_CHECKING:
    from surehand.routing.router import Router

LONGEST_CODE = 100_000
LONGEST_LISTING = 16_000

_RULES = """\
Run a short Python program that calls skills. Only its last expression comes back, so filter and add up in the code.
Await each function. asyncio.gather runs reads together. Results are plain dicts and lists. A failed call raises \
SkillError. There are no files, network, generators or del, and few modules (json, re, math, datetime, collections).
If a program stops, send all of it again, mended: writes that were done are not repeated."""
_SEARCH_FIRST = "Find the functions with search_skills first."
_SEARCH_FOR_MORE = "# search_skills may find more."
_HOW_TO_MEND = "If you send a mended program, a write that was done and comes with the same arguments is not repeated."
_SEARCH = {
    "properties": {"query": {"type": "string", "maxLength": 10_000}},
    "required": ["query"],
}

_source = lru_cache(maxsize=16)(Source)  # A call reads its code at several stages.


class CodeMode:
    """Lets a model call skills from a short Python program, so that it reads only the program's result.

    Args:
        timeout: Seconds that a program may take, with its calls.
        compute: Seconds of those that its own code may take.
        memory: Bytes that it may use, and the characters of all its calls' arguments and results. Checking the
            types of a program that writes takes up to 10 MB of it.
        calls: How many calls it may make.
        output: The characters of its result or of one call's arguments, and the bytes that it may print.
        search_above: With more skills than this, the model finds the functions with `search_skills`.
        embed: The embedding model for that search.
    """

    def __init__(
        self,
        skills: SkillSet,
        *,
        timeout: float = 120.0,
        compute: float = 10.0,
        memory: int = 128 * 2**20,
        calls: int = 2500,
        output: int = 1_000_000,
        search_above: int = 40,
        embed: Any = None,
    ) -> None:
        if not timeout > 0 or not all(0 < limit < math.inf for limit in (compute, memory, calls, output)):
            raise ValueError("Every limit must be above zero, and only the timeout can be infinite.")
        self.skills = skills
        self._timeout = timeout
        self._bounds = Bounds(compute, memory, calls, output)
        self._search_above = search_above
        self._embed = embed

    def tools(self) -> SkillSet:
        """A set with `run_code`, `search_skills` and `read_result`. It follows the skills through reloads."""
        return _Tools(self)

    @cached_property
    def _router(self) -> "Router":
        from surehand.routing.router import Router

        return Router(self.skills, self._embed)


class _Catalogue:
    """The functions of one revision of a set, and the two skills that offer them."""

    def __init__(self, mode: CodeMode) -> None:
        self._mode = mode
        self.revision = mode.skills.revision
        self._functions = functions_of(filter(_is_for_programs, mode.skills))
        self._roles = {role for each in self._functions.values() for role in each.skill.roles}
        self._listed: dict[frozenset[str] | None, Skill] = {}
        code: dict[str, Any] = {"type": "string", "maxLength": LONGEST_CODE}
        if any(function.is_sensitive for function in self._functions.values()):
            code["x-sensitive"] = True  # A sensitive argument is written out in the code.
        runner = Skill.from_schema(
            name="run_code",
            description=_RULES,
            parameters={"properties": {"code": code}, "required": ["code"]},
            handler=self._run,
            workflow=True,
            targets=[],  # Its calls are judged one by one.
            timeout=mode._timeout,
        )
        self._runner = replace(runner, program=self, handler=replace(runner.handler, unwrap=lambda pair: pair))
        self.searcher = Skill.from_schema(
            name="search_skills",
            description="Find functions for run_code by what they do, in Chinese or English.",
            parameters=_SEARCH,
            handler=self._search,
            effect="read",
        )

    def runner(self, context: Context | None) -> Skill:
        """`run_code` as this caller's model is told of it."""
        roles = frozenset(self._roles.intersection(context.roles)) if context else None
        if roles not in self._listed:
            functions = self._allowed(context).values()
            listed = describe(functions) if len(functions) <= self._mode._search_above else None
            if listed is None or len(listed) > LONGEST_LISTING:
                listed = _SEARCH_FIRST
            elif context is None and self._roles:  # A framework may list its tools before it knows the caller.
                listed += f"\n{_SEARCH_FOR_MORE}"
            self._listed[roles] = replace(self._runner, description=f"{_RULES}\n\n{listed}".strip())
        return self._listed[roles]

    def may_write(self, values: Mapping[str, Any]) -> bool:
        return any(function.writes for function in self._named(_source(values["code"])))

    def shown(self, values: Mapping[str, Any]) -> dict[str, Any]:
        source = _source(values["code"])
        # A name that is not known may be a sensitive skill's, misspelt.
        is_unclear = bool(source.syntax_error or source.unknown_names(self._functions))
        is_private = is_unclear or any(function.is_sensitive for function in self._named(source))
        return {"code": source.masked() if is_private else source.code}

    def _named(self, source: Source) -> list[Function]:
        return [self._functions[name] for name in source.names if name in self._functions]

    def _allowed(self, context: Context | None) -> dict[str, Function]:
        return {name: function for name, function in self._functions.items() if function.skill.allows(context)}

    def _search(self, query: str, context: Context) -> str:
        by_skill = {function.skill.name: function for function in self._functions.values()}
        matches = self._mode._router.search(query, context=context)
        return describe(by_skill[match.name] for match in matches if match.name in by_skill) or "Nothing fits."

    async def _run(self, code: str, context: Context) -> tuple[Any, str | None]:
        call = cast(Call, context.running)
        source, allowed = _source(code), self._allowed(context)

        def read(function: Function, arguments: dict[str, Any]) -> None:
            route = call.route.scope.get(function.skill.name)
            if route and not (route.host.middleware or route.skill.deferred):  # Middleware may yet mend them.
                route.reader.read(as_text(arguments, route.host.limits), context, [], call.ends)

        refuse(await call.offload(mistakes_in, source, allowed, read))
        functions = {name: allowed[name] for name in sorted(source.names) if name in allowed}
        run = cast(ProgramRun, call.run)
        execution = Execution(source, functions, context, self._mode._bounds, run)
        if not call.is_rehearsing:
            run.made = execution.made
        try:
            value, notes = await execution.run()
        except SkillError as error:
            error.message = "\n".join([error.message, *execution.note_on_borrowing()])
            if execution.made and error.code not in ("approval_required", "outcome_unknown"):
                error.message = f"{error.message}\n{_HOW_TO_MEND}"
            raise
        return value, "\n".join(notes) or None


def _is_for_programs(skill: Skill) -> bool:
    """Code mode's own tools are not, although they are in a set that offers both plain calls and code."""
    return not (skill.hidden or is_for_paging(skill) or isinstance(skill.handler.owner, _Catalogue))


class _Tools(SkillSet):
    """A view of a set through code. It is made anew when that set changes, and closes it."""

    def __init__(self, mode: CodeMode) -> None:
        skills = self._skills = mode.skills
        self._mode = mode
        self._table: dict[str, Route] = {}
        self._catalogue: _Catalogue | None = None
        self._added = 0
        super().__init__((), skills.store, limits=skills.limits, record=skills._host.record)

    @property
    def _routes(self) -> dict[str, Route]:
        if self._catalogue is None or self._catalogue.revision != self._skills.revision:
            catalogue = _Catalogue(self._mode)
            own = (catalogue.runner(None), catalogue.searcher, read_result)
            routes = self._table | {each.name: Route(each, self._host, self._skills._routes) for each in own}
            if self._skills.has_untrusted:  # The user's words, pages and replays come through these routes.
                track(routes.values())
            swap(self._table, routes)
            self._catalogue = catalogue
        return self._table

    @_routes.setter
    def _routes(self, routes: dict[str, Route]) -> None:
        self._table = routes

    @property
    def revision(self) -> int:
        return self._skills.revision + self._added

    @revision.setter
    def revision(self, revision: int) -> None:
        self._added = revision - self._skills.revision

    async def call(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: Context | None = None,
        key: str | None = None,
        terms: Terms = PLAIN,
    ) -> Result:
        """A worker also runs the jobs that programs have submitted. Nobody else reaches a skill but through code."""
        is_a_programs_job = terms._claim is not None and name not in self
        call = self._skills.call if is_a_programs_job else super().call
        return await call(name, arguments, context=context, key=key, terms=terms)

    def visible(self, context: Context | None) -> list[Skill]:
        listed = super().visible(context)
        assert self._catalogue is not None
        return [self._catalogue.runner(context) if each.program is self._catalogue else each for each in listed]

    def reload(self) -> bool:
        return self._skills.reload()

    def _resources(self) -> list[Resources]:
        return self._skills._resources()

    async def aclose(self) -> None:
        await self._skills.aclose()

    def close(self) -> None:
        self._skills.close()
