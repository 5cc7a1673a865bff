"""`/search` and `/lint`: questions about the skills as a whole."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any

from pydantic import Field

from surehand.runtime.threads import in_thread
from surehand.serve.http.callers import OPERATOR
from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Fields, Resource
from surehand.serve.http.service import Service
from surehand.serve.http.visit import Visit

resource = Resource("skills")


class Search(Fields):
    q: str = Field(max_length=1000)
    """A request in plain words."""


@asynccontextmanager
async def _router(service: Service) -> AsyncIterator[Any]:
    def make() -> Any:
        from surehand.routing.router import Router

        return Router(service.skills)

    yield await in_thread(make)


@asynccontextmanager
async def _linter(service: Service) -> AsyncIterator[Callable[[], list[dict[str, Any]]]]:
    skills = service.skills

    @lru_cache(maxsize=1)
    def findings(*state: object) -> list[dict[str, Any]]:
        from surehand.checks.lint import lint

        return [finding.to_dict() for finding in lint(skills)]

    yield lambda: findings(skills.revision, *map(str, skills.problems))  # A file that breaks makes no revision.


@resource.route("GET", "/search", query=Search, gives=list[str])
async def search_skills(visit: Visit, query: Search) -> list[str]:
    """Name up to ten of the caller's skills that fit a request, best first."""
    router = await visit.service.part(_router)
    return [match.name for match in await in_thread(lambda: router.search(query.q, 10, context=visit.caller))]


@resource.route("GET", "/lint", role=OPERATOR, gives=list[dict[str, Any]])
async def list_findings(visit: Visit) -> list[dict[str, Any]]:
    """List what `surehand lint` finds, with the paths of files on the server."""
    if not visit.runs_server:
        raise Problem("forbidden", "The findings are for an operator with no tenant.")
    return await in_thread(await visit.service.part(_linter))
