"""`/mcp`: MCP's streamable HTTP, behind the same checks as all else."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surehand.runtime.threads import in_thread
from surehand.serve.http.resource import Resource
from surehand.serve.http.service import Service
from surehand.serve.http.visit import Visit

_ENVELOPE = 2**16

resource = Resource("mcp")


@asynccontextmanager
async def _endpoint(service: Service) -> AsyncIterator[ASGIApp]:
    # The SDK takes most of a second to import, and the other routes answer meanwhile.
    module = await in_thread(lambda: import_module("surehand.serve.mcp"))
    endpoint = module.endpoint(service.own_skills, sessions=service.mcp_sessions)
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
