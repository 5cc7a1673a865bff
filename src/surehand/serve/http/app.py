"""The ASGI app."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Route

from surehand.serve.http.callers import Login, by_token
from surehand.serve.http.gate import Gate, problem_of
from surehand.serve.http.resource import Endpoint
from surehand.serve.http.routes import RESOURCES, openapi
from surehand.serve.http.service import Service
from surehand.serve.http.sites import Sites, read_host, read_origin
from surehand.serve.http.worker import await_jobs
from surehand.skillset import SkillSet

if TYPE_CHECKING:
    from surehand.serve.http.openid import OpenID


def create_app(
    skills: SkillSet,
    *,
    login: Login | None = None,
    openid: OpenID | None = None,
    hosts: Iterable[str] = (),
    origins: Iterable[str] = (),
    max_requests: int = 1000,
    worker: bool = False,
    mcp_sessions: bool = False,
) -> Starlette:
    """Serve skills over HTTP and MCP. The app runs by itself, or mounted in another under any prefix.

    Args:
        login: Takes the request and returns its caller's `Context`, or None to refuse it. Default: bearer tokens.
        openid: A provider whose JWTs are accepted beside the store's tokens, and to which MCP clients are sent.
        hosts: The names that the server answers to, besides `localhost` and addresses. `*` stands for any text.
        origins: The other sites whose pages may use it, such as `https://app.example.com`.
        max_requests: How many requests may be under way. One user may have half of them.
        worker: Whether this process also runs jobs.
        mcp_sessions: Whether MCP clients older than 2026-07-28 get a session. Only for a server of one process.
    """
    callers = login or by_token(skills.store, openid)
    service = Service(skills, callers, max_requests, openid=openid, runs_jobs=worker, mcp_sessions=mcp_sessions)
    paths: dict[str, list[Endpoint]] = defaultdict(list)
    for resource in (*RESOURCES, openapi.resource_for(RESOURCES, tokens=login is None)):
        for endpoint in resource.endpoints:
            paths[endpoint.path].append(endpoint)
    gates = {path: Gate(service, endpoints) for path, endpoints in paths.items()}

    origins = [read_origin(origin) for origin in _each(origins)]
    middleware = [Middleware(Sites, [read_host(host) for host in _each(hosts)], origins)]
    if origins:
        middleware.append(Middleware(CORSMiddleware, origins, ["*"], ["*"], expose_headers=["*"]))

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with skills:  # Closing it writes the records that wait.
            looking = asyncio.create_task(await_jobs(service))
            try:
                yield
            finally:
                looking.cancel()
                await service.drain()

    app = Starlette(
        routes=[Route(path, gate, methods=list(gate.endpoints)) for path, gate in gates.items()],
        middleware=middleware,
        exception_handlers={HTTPException: lambda _, error: problem_of(error).reply()},
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False  # Behind a proxy, the redirect would lead to the wrong scheme.
    return app


def _each(texts: Iterable[str]) -> Iterable[str]:
    return [texts] if isinstance(texts, str) else texts
