"""An MCP server that we are a client of: its connections, what it offers, and its questions and notifications.

Every connection lives on one event loop, in a thread of its own. So a command runs once, whichever loops and threads
call it, and is heard between calls too.
"""

import asyncio
import atexit
import contextvars
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from typing import Any, TypeVar

import httpx2
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from surehand.core.context import Context
from surehand.errors import SkillError
from surehand.remote.mcp.transport import (
    MALFORMED,
    Credentials,
    Refused,
    Target,
    Way,
    cause_of,
    innermost,
    transport,
    ways_to,
)

T = TypeVar("T")
Ask = Callable[[types.InputRequest], Coroutine[Any, Any, types.InputResponse | types.ErrorData]]
"""Puts a server's question to a client. It may be awaited on any loop."""
FindCredentials = Callable[[Context | None], Awaitable[Credentials]]
"""A caller's credentials or, for None, those with which the tools are listed."""

MOST_CONNECTIONS = 64
MOST_PAGES = 1000
RETRY_SECONDS = 30.0
_CLOSE_SECONDS = 8.0
ELICITATION = types.ClientCapabilities.model_validate({"elicitation": {"form": {}, "url": {}}})

logger = logging.getLogger("surehand")

_served: contextvars.ContextVar[Callable[[], types.ClientCapabilities | None]] = contextvars.ContextVar("mcp_served")

_loops: list[tuple[asyncio.AbstractEventLoop, threading.Thread]] = []
_loop_lock = threading.Lock()
_connections: set["_Connection"] = set()


@contextmanager
def serving_client(capabilities: Callable[[], types.ClientCapabilities | None]) -> Iterator[None]:
    """The servers that are loaded inside the block are told that they may ask what this client can answer."""
    token = _served.set(capabilities)
    try:
        yield
    finally:
        _served.reset(token)


def answerable(*, otherwise: types.ClientCapabilities) -> types.ClientCapabilities:
    """What the client that will be served can answer, if that is known. It may block."""
    return _served.get(lambda: None)() or otherwise


def unanswered(question: types.InputRequest) -> types.InputResponse | types.ErrorData:
    """What a server gets when there is nobody to ask."""
    if isinstance(question, types.ElicitRequest):
        return types.ElicitResult(action="cancel")
    return types.ErrorData(code=types.INVALID_REQUEST, message="There is no client that can answer this.")


def _connection_loop() -> asyncio.AbstractEventLoop:
    with _loop_lock:
        if not _loops or _loops[0][0].is_closed():
            loop = asyncio.new_event_loop()
            thread = threading.Thread(target=loop.run_forever, name="surehand-mcp", daemon=True)
            thread.start()
            _loops[:] = [(loop, thread)]
        return _loops[0][0]


def take_connection_loop() -> asyncio.AbstractEventLoop:
    """Stop the connections' thread and hand their loop over, as a `loop_factory`. Calls on it change no thread.

    Nothing on that loop may block until a server has answered, as `call_sync` would.
    """
    loop = _connection_loop()
    loop.call_soon_threadsafe(loop.stop)
    _loops[0][1].join()
    return loop


def _submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _connection_loop())


async def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on that loop, and wait for it on this one. Cancellation reaches it."""
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


async def _close_all(connections: set["_Connection"]) -> None:
    await asyncio.gather(*(connection.close() for connection in connections))


@atexit.register
def _stop_commands() -> None:
    """For a set that was never closed. Not every command ends when its input does."""
    if _connections:
        with suppress(TimeoutError):
            _submit(_close_all(set(_connections))).result(10)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)
    os.register_at_fork(after_in_child=_connections.clear)


@dataclass(frozen=True, slots=True)
class Offer:
    """What a server said of itself.

    Attributes:
        tools: Each tool's definition, by name.
        malformed: The names of the tools that could not be read.
    """

    tools: dict[str, dict[str, Any]]
    malformed: list[str]
    instructions: str | None
    capabilities: types.ServerCapabilities


@dataclass(frozen=True, eq=False, slots=True)
class _Request:
    """A request under way, and who can answer the questions that it raises."""

    owner: object
    ask: Ask | None


_current: contextvars.ContextVar[_Request | None] = contextvars.ContextVar("mcp_request", default=None)


class RemoteServer:
    """One server. It connects when it is first needed, and again when the connection was lost or closed.

    Args:
        name: For messages. It may be empty.
        answerable: The kinds of question that the server is told it may ask.
        follows: Whether `offer` is kept up to date. If not, it stays as `start` found it.

    Attributes:
        offer: None until the server has listed its tools.
        failure: Why it has not.
        needs_sign_in: Whether that is for want of credentials.
        prefix: Begins the names of its prompts, as it does those of its skills.
        instructions: Those that are passed on to a model.
        is_pinned: Whether a tool that has changed since its skill was made is refused.
        roles: For `"resources"` and `"prompts"`, the roles of which a caller needs one. None denies them to all.
        listeners: Each hears the server's notifications, and None when `offer` has changed. They must not block.
        ask: Answers the questions that belong to no request, where the process serves one client.
    """

    def __init__(
        self,
        name: str,
        target: Target,
        credentials: FindCredentials | None = None,
        *,
        start_timeout: float,
        answerable: types.ClientCapabilities,
        follows: bool = False,
        is_sse: bool = False,
    ) -> None:
        self.name = name
        self.target = target
        self.start_timeout = start_timeout
        self.answerable = answerable
        self.follows = follows
        self.ways = ways_to(target, is_sse=is_sse)
        self.offer: Offer | None = None
        self.failure: str | None = None
        self.needs_sign_in = False
        self.prefix = ""
        self.instructions: str | None = None
        self.is_pinned = False
        self.roles: dict[str, tuple[str, ...] | None] = {"resources": (), "prompts": ()}
        self.listeners: list[Callable[[types.ServerNotification | None], object]] = []
        self.ask: Ask | None = None
        self.subscriptions: set[str] = set()
        self.listing_credentials = Credentials()
        self._credentials = credentials
        self._keeps_trying = follows and isinstance(target, str)  # A URL may come up, or someone may sign in.
        self._pool: dict[Credentials, _Connection] = {}

    @property
    def is_usable(self) -> bool:
        """Whether it has listed its tools."""
        return self.offer is not None

    def start(self) -> Future[None]:
        """Connect, and list the tools. Once the future is done, there is an `offer` or a `failure`."""
        return _submit(self._start())

    def close(self) -> Future[None]:
        """End the connections, and so stop a command."""
        return _submit(self._close())

    def retire(self) -> None:
        """End each connection once its requests have their answers."""
        self.listeners.clear()
        _submit(self._retire())

    async def request(
        self,
        send: Callable[[Client], Awaitable[T]],
        context: Context,
        ask: Ask | None = None,
        patience: float | None = None,
    ) -> T:
        """Call `send` with a client that has the caller's credentials.

        Raises `SkillError` if the request reached nothing. Any other error leaves that open.

        Args:
            patience: Seconds to wait for a connection. One that takes longer serves a later request.
        """
        credentials = await self._credentials(context) if self._credentials else self.listing_credentials
        return await on_loop(_connection_loop(), self._send(send, credentials, _Request(context.owner, ask), patience))

    async def subscribe(self, uri: str, context: Context, *, wanted: bool = True) -> None:
        """Have the server tell the listeners when a resource changes, or no longer."""

        async def send(client: Client) -> None:
            await next(each for each in _connections if each.client is client).subscribe(uri, wanted)

        await self.request(send, context)
        self.subscriptions = self.subscriptions | {uri} if wanted else self.subscriptions - {uri}

    def tell(self, notification: types.ServerNotification | None) -> None:
        """Pass something on to the listeners."""
        for listener in list(self.listeners):
            listener(notification)

    async def _start(self) -> None:
        try:
            if self._credentials:
                self.listing_credentials = await self._credentials(None)
            await self._connected(self.listing_credentials, None)
        except Exception as error:
            has_exited = isinstance(error, ConnectionClosedError) and not isinstance(self.target, str)
            failure = "Connection closed: see the command's own output." if has_exited else cause_of(error)
            self.needs_sign_in = isinstance(error, OAuthError) and _refusal(error).code == "forbidden"
            if failure != self.failure:
                self.failure = failure
                self.tell(None)
            if self._keeps_trying:
                asyncio.get_running_loop().call_later(RETRY_SECONDS, self._try_again)

    def _try_again(self) -> None:
        if self._keeps_trying and self.offer is None:
            self._attempt = asyncio.create_task(self._start())

    async def _retire(self) -> None:
        pool, self._pool, self._keeps_trying = self._pool, {}, False
        for connection in pool.values():
            connection.retire()

    async def _close(self) -> None:
        self._pool, self._keeps_trying = {}, False
        await _close_all({connection for connection in _connections if connection.server is self})

    async def _connected(self, credentials: Credentials, patience: float | None) -> "_Connection":
        connection = self._pool.pop(credentials, None)
        if connection not in _connections or connection.ended.is_set():  # After a fork, none is this process's.
            connection = _Connection(self, credentials)
        self._pool[credentials] = connection  # The last used comes last.
        if len(self._pool) > MOST_CONNECTIONS:
            self._pool.pop(next(each for each in self._pool if each != self.listing_credentials)).retire()
        if not connection.settled.is_set():
            await asyncio.wait_for(connection.settled.wait(), patience)
        if connection.failure:
            raise connection.failure
        return connection

    async def _send(
        self,
        send: Callable[[Client], Awaitable[T]],
        credentials: Credentials,
        request: _Request,
        patience: float | None,
    ) -> T:
        for _ in range(2):
            try:
                connection = await self._connected(credentials, patience)
            except OAuthError as error:
                raise _refusal(error) from None
            except Exception as error:
                logger.error("The MCP server %s cannot be reached. %s", self.name, cause_of(error))
                break
            try:
                return await connection.send(send, request)
            except (SessionNotFoundError, OAuthError) as error:
                if isinstance(error, OAuthError) and not (isinstance(error, Refused) and error.session_is_gone):
                    raise _refusal(error) from None
                if self._pool.get(credentials) is connection:
                    self._pool.pop(credentials).retire()
            except ConnectionClosedError as error:
                if not isinstance(error.__cause__, httpx2.ConnectError) or not _is_first_try(error.__cause__):
                    raise
                break
        raise SkillError("The MCP server cannot be reached.", "unavailable")


def _is_first_try(error: httpx2.RequestError) -> bool:
    """A GET resumes the reply to a request that did arrive."""
    return error.request.method == "POST"


def _refusal(error: OAuthError) -> SkillError:
    status = error.status if isinstance(error, Refused) else None
    if status in (401, 403) or isinstance(error, AuthorizationRequiredError):
        return SkillError(f"{str(error).rstrip('.')}. The user may need to sign in, or lacks the right.", "forbidden")
    if status == 413:
        return SkillError(str(error), "too_large")
    return SkillError(str(error), "rate_limited" if status == 429 else "unavailable", retry_after=error.retry_after)


class _Connection:
    """The SDK's client must be entered and left by one task, which no request's own task could be."""

    def __init__(self, server: RemoteServer, credentials: Credentials) -> None:
        self.server = server
        self.client: Client | None = None
        self.failure: BaseException | None = None
        self.settled = asyncio.Event()
        self.ended = asyncio.Event()
        self._credentials = credentials
        self._lists = credentials == server.listing_credentials and (server.follows or server.offer is None)
        self._is_stale = asyncio.Event()
        self._is_retired = False
        self._requests: list[_Request] = []
        self._tasks: dict[object, asyncio.Task[None]] = {}
        # In a context of its own, since it outlives the request that needed it.
        self._keeper = asyncio.create_task(self._keep(), context=contextvars.Context())
        _connections.add(self)

    async def send(self, send: Callable[[Client], Awaitable[T]], request: _Request) -> T:
        assert self.client is not None
        self._requests.append(request)
        token = _current.set(request)
        try:
            return await send(self.client)
        finally:
            _current.reset(token)
            self._requests.remove(request)
            if self._is_retired:
                self.retire()

    def retire(self) -> None:
        """End once no request is under way."""
        self._is_retired = True
        if not self._requests and self.settled.is_set():
            self.ended.set()

    async def close(self) -> None:
        self.ended.set()
        if not self.settled.is_set():
            self._keeper.cancel()
        await asyncio.wait([self._keeper], timeout=_CLOSE_SECONDS)
        self._keeper.cancel()  # A URL may never answer the request that ends its session.
        self._end()

    async def subscribe(self, uri: str, wanted: bool) -> None:
        assert self.client is not None
        if self.client.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            request: types.ClientRequest = (
                types.SubscribeRequest(params=types.SubscribeRequestParams(uri=uri))
                if wanted
                else types.UnsubscribeRequest(params=types.UnsubscribeRequestParams(uri=uri))
            )
            await self.client.session.send_request(request, types.EmptyResult)
        elif wanted and uri not in self._tasks:
            await self._listen(uri, resource_subscriptions=[uri])
        elif not wanted and uri in self._tasks:
            self._tasks.pop(uri).cancel()

    async def _keep(self) -> None:
        deadline = asyncio.get_running_loop().time() + self.server.start_timeout
        failures = []
        try:
            for way in list(self.server.ways):
                try:
                    return await self._serve(way, deadline)
                except Exception as error:
                    if self.settled.is_set():
                        return logger.error("The MCP server %s is lost. %s", self.server.name, cause_of(error))
                    failures.append(innermost(error))
                    if isinstance(failures[-1], OSError | OAuthError):  # No other way would do better.
                        break
            self.failure = failures[0]
        finally:
            self._end()

    def _end(self) -> None:
        if not self.settled.is_set():
            self.failure = self.failure or ConnectionError("The connection was closed.")
        for task in self._tasks.values():
            task.cancel()
        self.ended.set()
        self.settled.set()
        _connections.discard(self)

    async def _serve(self, way: Way, deadline: float) -> None:
        server, hung_up = self.server, asyncio.Event()
        async with AsyncExitStack() as stack:
            async with asyncio.timeout_at(deadline):
                client = self.client = await stack.enter_async_context(self._new_client(way, hung_up))
                if self._lists:
                    await self._follow(client)
                    await self._list(client)
                for uri in server.subscriptions:
                    with suppress(MCPError):
                        await self.subscribe(uri, True)
            server.ways.sort(key=lambda each: each != way)
            self.ended = hung_up
            self.settled.set()
            if self._is_retired:
                asyncio.get_running_loop().call_later(1, self.retire)  # Whoever waited for it goes first.
            await hung_up.wait()

    def _new_client(self, way: Way, hung_up: asyncio.Event) -> Client:
        answerable = self.server.answerable

        async def elicit(context: object, params: types.ElicitRequestParams) -> Any:
            return await self._ask(types.ElicitRequest(params=params))

        async def sample(context: object, params: types.CreateMessageRequestParams) -> Any:
            return await self._ask(types.CreateMessageRequest(params=params))

        async def list_roots(context: object) -> Any:
            return await self._ask(types.ListRootsRequest())

        return Client(
            transport(self.server.target, way, self._credentials, hung_up),
            mode="auto" if way == "auto" else "legacy",
            client_info=types.Implementation(name="surehand", version=version("surehand")),
            # A result that misses the server's own schema is still the truth about what the tool did.
            validate_tool_results=False,
            cache=None,
            message_handler=self._hear,
            elicitation_callback=elicit if answerable.elicitation else None,
            elicitation_capabilities=answerable.elicitation,
            sampling_callback=sample if answerable.sampling else None,
            sampling_capabilities=answerable.sampling,
            list_roots_callback=list_roots if answerable.roots else None,
        )

    async def _list(self, client: Client) -> None:
        tools: dict[str, dict[str, Any]] = {}
        malformed, cursor = [], None
        capabilities = client.server_capabilities
        for pages in count(1):
            try:
                page = await client.list_tools(cursor=cursor)
            except MCPError as error:
                if error.code == types.METHOD_NOT_FOUND and capabilities.tools is None:
                    break
                raise
            tools |= {tool.name: tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools}
            malformed += (page.meta or {}).get(MALFORMED, [])
            if page.next_cursor in (None, cursor):  # An empty cursor is one too, unless it only leads to itself.
                break
            if pages == MOST_PAGES:
                raise ValueError(f"Its list has more than {MOST_PAGES} pages.")
            cursor = page.next_cursor
        offer = Offer(tools, malformed, client.instructions, capabilities)
        if offer != self.server.offer:
            self.server.offer, self.server.failure = offer, None
            self.server.tell(None)

    async def _follow(self, client: Client) -> None:
        """Keep the server's `offer` up to date."""

        async def list_again() -> None:
            while await self._is_stale.wait():
                self._is_stale.clear()
                try:
                    await self._list(client)
                except Exception as error:
                    logger.warning("The MCP server %s did not list its tools. %s", self.server.name, cause_of(error))

        if not self.server.follows:
            return
        self._tasks[_Connection._list] = asyncio.create_task(list_again())
        offered = client.server_capabilities
        announces = any(each and each.list_changed for each in (offered.tools, offered.prompts, offered.resources))
        if announces and client.protocol_version in MODERN_PROTOCOL_VERSIONS:
            await self._listen(None, tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True)

    async def _listen(self, name: str | None, **wanted: Any) -> None:
        """Open a subscription, as servers need from 2026-07-28 on. Its notifications reach `_hear`."""
        assert self.client is not None
        subscription, is_open = self.client.listen(**wanted), asyncio.Event()

        async def hold() -> None:
            try:
                async with subscription as events:
                    is_open.set()
                    async for _ in events:
                        pass
            except Exception as error:
                logger.info("The MCP server %s tells of no more changes. %s", self.server.name, cause_of(error))
            is_open.set()

        self._tasks[name] = asyncio.create_task(hold(), context=contextvars.Context())
        await is_open.wait()

    async def _hear(self, message: types.ServerNotification | Exception) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._is_stale.set()
        elif not isinstance(message, Exception | types.ProgressNotification):
            self.server.tell(message)

    async def _ask(self, question: types.InputRequest) -> types.InputResponse | types.ErrorData:
        """Put a question to the caller whose request raised it, and never to another."""
        request = _current.get()
        # On a pair of pipes, a server from before 2026-07-28 does not say which request that is.
        if request is None and len({each.owner for each in self._requests}) == 1:
            request = self._requests[-1]
        ask = (request.ask if request else None) or self.server.ask
        return await ask(question) if ask else unanswered(question)
