"""`/mcp`: MCP's streamable HTTP, behind the same checks as all else."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surehand.runtime.threads import in_thread
from surehand.serve.http.resource import Resource
from surehand.serve.http.service import Service
from surehand.serve.http.visit import Visit

_ENVELOPE = 2**16

resource = Resource("mcp")


@asynccontextmanager
async def _endpoint(service: Service) -> AsyncIterator[ASGIApp]:
    def make() -> Any:
        from surehand.serve.mcp import endpoint

        return endpoint(service.own_skills, sessions=service.mcp_sessions)

    endpoint = await in_thread(make)  # The SDK takes most of a second to import, and other routes answer meanwhile.
    async with endpoint.lifespan():
        yield endpoint


@resource.route("GET", "/mcp", listed=False)
@resource.route("DELETE", "/mcp", listed=False)
@resource.route("POST", "/mcp", listed=False, envelope=_ENVELOPE)
async def mcp(visit: Visit) -> ASGIApp:
    endpoint = await visit.service.part(_endpoint)
    unread: list[Message] = [{"type": "http.request", "body": visit.content}]

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        async def again() -> Message:
            return unread.pop() if unread else await receive()

        await endpoint({**scope, "state": {**scope.get("state", {}), "context": visit.caller}}, again, send)

    return answer
