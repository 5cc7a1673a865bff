"""The connections to MCP servers: the loop that they live on, and how each lists tools and hears its server.

Every connection lives on one event loop, in a thread of its own. So a command runs once, whichever loops and threads
call it, and is heard between calls too.
"""

import asyncio
import atexit
import contextvars
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar

from mcp import Client, MCPError, types
from mcp.client.oauth import OAuthError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from surehand.remote.mcp.transport import MALFORMED, Credentials, Way, cause_of, innermost, transport
from surehand.runtime.forks import after_fork

if TYPE_CHECKING:
    from surehand.remote.mcp.client import RemoteServer

T = TypeVar("T")
Ask = Callable[[types.InputRequest], Coroutine[Any, Any, types.InputResponse | types.ErrorData]]
"""Puts a server's question to a client. It may be awaited on any loop."""

MOST_PAGES = 1000
_CLOSE_SECONDS = 8.0

logger = logging.getLogger("surehand")

_loops: list[tuple[asyncio.AbstractEventLoop, threading.Thread]] = []
_loop_lock = threading.Lock()
open_connections: set["Connection"] = set()
after_fork(_loops.clear)
after_fork(open_connections.clear)


def connection_loop() -> asyncio.AbstractEventLoop:
    """The loop, which is started when it is first needed."""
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
    loop = connection_loop()
    loop.call_soon_threadsafe(loop.stop)
    _loops[0][1].join()
    return loop


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Begin a coroutine on the connections' loop, from any thread."""
    return asyncio.run_coroutine_threadsafe(work, connection_loop())


async def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on that loop, and wait for it on this one. Cancellation reaches it."""
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


async def close_all(connections: set["Connection"]) -> None:
    """End these connections, side by side."""
    await asyncio.gather(*(connection.close() for connection in connections))


@atexit.register
def _stop_commands() -> None:
    """For a set that was never closed. Not every command ends when its input does."""
    if open_connections:
        with suppress(TimeoutError):
            submit(close_all(set(open_connections))).result(10)


def unanswered(question: types.InputRequest) -> types.InputResponse | types.ErrorData:
    """What a server gets when there is nobody to ask."""
    if isinstance(question, types.ElicitRequest):
        return types.ElicitResult(action="cancel")
    return types.ErrorData(code=types.INVALID_REQUEST, message="There is no client that can answer this.")


@dataclass(frozen=True, slots=True)
class ServerOffer:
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
class PendingRequest:
    """A request under way, and who can answer the questions that it raises."""

    owner: object
    ask: Ask | None


_current: contextvars.ContextVar[PendingRequest | None] = contextvars.ContextVar("mcp_request", default=None)


class Connection:
    """One session with a server, under one caller's credentials.

    It has a task of its own, since the SDK's client must be entered and left by one task.
    """

    def __init__(self, server: "RemoteServer", credentials: Credentials) -> None:
        self.server = server
        self.client: Client | None = None
        self.failure: BaseException | None = None
        self.settled = asyncio.Event()
        self.ended = asyncio.Event()
        self._credentials = credentials
        self._lists = credentials == server.listing_credentials and (server.follows or server.offer is None)
        self._is_stale = asyncio.Event()
        self._is_retired = False
        self._requests: list[PendingRequest] = []
        self._tasks: dict[object, asyncio.Task[None]] = {}
        # In a context of its own, since it outlives the request that needed it.
        self._keeper = asyncio.create_task(self._keep(), context=contextvars.Context())
        open_connections.add(self)

    async def send(self, send: Callable[[Client], Awaitable[T]], request: PendingRequest) -> T:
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
        open_connections.discard(self)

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
        offer = ServerOffer(tools, malformed, client.instructions, capabilities)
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
        self._tasks[Connection._list] = asyncio.create_task(list_again())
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
