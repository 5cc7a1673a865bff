"""How an MCP server is reached: the SDK's transports, and the slips of servers that its client would not pass."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias

import httpx2
from mcp import StdioServerParameters, stdio_client, types
from mcp.client._memory import InMemoryTransport
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types.methods import validate_server_result
from mcp.types.version import LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION
from pydantic import ValidationError

from surehand.secrets.redaction import learn_from, redact
from surehand.text import show

Way = Literal["auto", "legacy", "sse"]
"""`auto` offers the newest revision first, `legacy` begins with `initialize`, and `sse` is the older HTTP+SSE."""

Target: TypeAlias = "StdioServerParameters | str | LocalServer"

MALFORMED = "surehand/malformed"
"""In the `_meta` of a page of tools, the names of those that were left out."""
LARGEST_EVENT = 64 * 2**20
_TURNED_AWAY = (401, 403, 413, 429)


@dataclass(frozen=True, slots=True)
class LocalServer:
    """A server object of the SDK or of FastMCP, which runs in this process."""

    server: Any

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        async with AsyncExitStack() as stack:
            server = self.server
            if hasattr(server, "_lifespan_manager"):  # FastMCP's own client does the same. It has no public way.
                await stack.enter_async_context(server._lifespan_manager())
                server = server._mcp_server
            yield await stack.enter_async_context(InMemoryTransport(server))


@dataclass(frozen=True, slots=True)
class Credentials:
    """What is sent to a URL for one caller. Callers with equal credentials share a connection."""

    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    account: str | None = None
    auth: httpx2.Auth | None = field(default=None, repr=False, compare=False)


class Refused(OAuthError):
    """An HTTP status which proves that a request reached no tool.

    It is an `OAuthError` since that is the one public kind which the SDK's transports hand to the caller unchanged.
    """

    def __init__(self, response: httpx2.Response, *, session_is_gone: bool) -> None:
        super().__init__(f"The MCP server answered {response.status_code} {response.reason_phrase}.")
        self.status = response.status_code
        self.session_is_gone = session_is_gone
        seconds = response.headers.get("retry-after", "")
        self.retry_after = float(seconds) if seconds.isdecimal() else None


class _HttpClient(httpx2.AsyncClient):
    """Raises `Refused`, where the SDK would report every status as an internal error."""

    is_sse = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        if self.auth:  # It may have refreshed the token.
            learn_from({"authorization": response.request.headers.get("authorization")}, source=id(self))
        if request.method != "POST":
            return response
        # Many servers answer 400 for a session that they have forgotten, where the protocol says 404.
        has_session = self.is_sse or "mcp-session-id" in request.headers
        session_is_gone = has_session and response.status_code in (400, 404)
        if session_is_gone or response.status_code in _TURNED_AWAY:
            await response.aclose()
            raise Refused(response, session_is_gone=session_is_gone)
        return response


class _Incoming:
    """A transport's read stream, which mends replies, since the SDK refuses a whole one for one slip in it.

    The SDK leaves the stream when the server hangs up, and gives no other sign of that.
    """

    def __init__(self, stream: Any, closed: asyncio.Event) -> None:
        self._stream = stream
        self._closed = closed

    @property
    def last_context(self) -> object:
        """Over HTTP, the SDK's tie between a server's question and the request that raised it."""
        return getattr(self._stream, "last_context", None)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        item = await anext(self._stream)
        if isinstance(message := getattr(item, "message", None), types.JSONRPCResponse):
            message.result = _mend_reply(message.result)
        return item

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed.set()
        await self._stream.aclose()


def ways_to(target: Target, *, is_sse: bool = False) -> list[Way]:
    """The ways to try, in order. Some older commands exit at a request that they do not know."""
    if not isinstance(target, str):
        return ["auto", "legacy"]
    return ["sse", "auto"] if is_sse or httpx2.URL(target).path.rstrip("/").endswith("/sse") else ["auto", "sse"]


@asynccontextmanager
async def transport(target: Target, way: Way, credentials: Credentials, closed: asyncio.Event) -> AsyncIterator[Any]:
    """The pair of streams that the SDK's client takes. `closed` is set when the server hangs up."""
    async with AsyncExitStack() as stack:
        if isinstance(target, str):
            # No timeout, since each call has its own deadline.
            http = _HttpClient(headers=credentials.headers, auth=credentials.auth, timeout=None)
            http.is_sse = way == "sse"
            if http.is_sse:
                opening = sse_client(
                    target, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=LARGEST_EVENT
                )
            else:
                await stack.enter_async_context(http)
                opening = streamable_http_client(
                    target, http_client=http, max_sse_event_size=LARGEST_EVENT, keep_open_on_network_error=True
                )
        elif isinstance(target, LocalServer):
            opening = target.streams()
        else:
            opening = stdio_client(target)
        incoming, outgoing = await stack.enter_async_context(opening)
        yield _Incoming(incoming, closed), outgoing


def _mend_reply(reply: dict[str, Any]) -> dict[str, Any]:
    if "structuredContent" in reply:
        return reply if reply.get("content") else reply | {"content": []}
    if isinstance(reply.get("tools"), list):
        tools = [(tool, _mend_tool(tool)) for tool in reply["tools"]]
        malformed = [_name_of(tool) for tool, mended in tools if not mended]
        return reply | {"tools": [mended for _, mended in tools if mended], "_meta": {MALFORMED: malformed}}
    if "protocolVersion" in reply:
        with suppress(AttributeError, TypeError):  # Past mending, which the SDK will say.
            return _mend_handshake(reply)
    return reply


def _name_of(tool: Any) -> str:
    name = tool.get("name") if isinstance(tool, dict) else None
    return name if isinstance(name, str) else show(tool)


def _mend_handshake(reply: dict[str, Any]) -> dict[str, Any]:
    """PHP writes an empty object as `[]`, and some servers give no version."""
    capabilities: Any = {name: {} if each == [] else each for name, each in (reply.get("capabilities") or {}).items()}
    about = {"name": "", "version": "", **(reply.get("serverInfo") or {})}
    return reply | {"capabilities": capabilities, "serverInfo": about}


def _mend_tool(tool: Any) -> dict[str, Any] | None:
    """A tool's definition as clients of every revision accept it, without the optional parts that they would not."""
    if not isinstance(tool, dict) or not isinstance(schema := tool.get("inputSchema") or {}, dict):
        return None
    schema = {keyword: value for keyword, value in schema.items() if value is not None}
    schema.setdefault("type", "object")
    if isinstance(fields := schema.get("properties"), dict) or fields == []:
        schema["properties"] = {name: {} if each in (True, []) else each for name, each in dict(fields).items()}
    essentials = {"name": tool.get("name"), "inputSchema": schema}
    if not _is_valid(essentials):
        return None
    whole = {name: value for name, value in tool.items() if value is not None} | essentials
    if _is_valid(whole):
        return whole
    return {name: value for name, value in whole.items() if _is_valid({name: value} | essentials)}


def _is_valid(tool: Mapping[str, Any]) -> bool:
    page = {"tools": [tool], "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    with suppress(ValidationError):
        types.Tool.model_validate(tool)
        for version in (LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION):
            validate_server_result("tools/list", version, page)
        return True
    return False


def innermost(error: BaseException) -> BaseException:
    """What went wrong, out of the SDK's task groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def cause_of(error: BaseException) -> str:
    """An error in words, without secrets."""
    error = innermost(error)
    if isinstance(error, TimeoutError):
        return "It did not answer in time."
    cause = error.__cause__ if isinstance(error.__cause__, httpx2.RequestError) else error
    return redact(str(cause) or repr(cause))
