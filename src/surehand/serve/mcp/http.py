"""Streamable HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from surehand.core.context import CONNECTION_SESSION, Context
from surehand.serve.mcp.request import Request
from surehand.serve.mcp.server import build_server
from surehand.skillset import SkillSet

_ENVELOPE_BYTES = 2**16


class Endpoint:
    """An ASGI app that serves inside `lifespan()`. It checks no Host, Origin or token: the app around it does."""

    def __init__(self, skills: SkillSet, sessions: bool) -> None:
        self._server = build_server(skills, _caller, may_approve=lambda context: "approver" in context.roles)
        self._largest = skills.limits.argument_bytes + _ENVELOPE_BYTES
        self._sessions = sessions
        self._manager: StreamableHTTPSessionManager | None = None

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """Requests still under way at its end are cancelled."""
        self._manager = StreamableHTTPSessionManager(
            self._server, stateless=not self._sessions, max_request_body_size=self._largest
        )
        async with self._manager.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._manager is None:
            raise RuntimeError("The MCP endpoint serves only inside `async with endpoint.lifespan()`.")
        if scope["method"] == "GET":  # That stream would carry nothing, and would hold up a shutdown.
            return await Response(status_code=405, headers={"Allow": "POST"})(scope, receive, send)
        if self._sessions:  # The SDK lets only the same user go on with a session, and so answer its questions.
            context: Context = scope["state"]["context"]
            owner = AccessToken(token="", client_id=repr((context.owner, sorted(context.roles))), scopes=[])
            scope = {**scope, "user": AuthenticatedUser(owner)}
        return await self._manager.handle_request(scope, receive, send)


def endpoint(skills: SkillSet, *, sessions: bool = False) -> Endpoint:
    """The ASGI app for `/mcp`. The caller is the `Context` in `scope["state"]["context"]`.

    Args:
        sessions: Keep a session for each client older than 2026-07-28, which needs one to cancel a call or to be asked
            for approval. Sessions are in memory, so this is for a server of one process.
    """
    return Endpoint(skills, sessions)


def _caller(request: Request) -> Context:
    assert request.request is not None
    context: Context = request.request.scope["state"]["context"]
    session = request.request.headers.get("mcp-session-id")  # With none, the user's calls are one conversation.
    return replace(context, session_id=CONNECTION_SESSION + session) if session and not context.session_id else context
