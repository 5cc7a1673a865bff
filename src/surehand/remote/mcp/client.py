"""An MCP server that we are a client of: what it offers, and which connection each caller's request goes over."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

import httpx2
from mcp import Client, ConnectionClosedError, SessionNotFoundError, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError

from surehand.core.context import Context
from surehand.errors import SkillError
from surehand.remote.mcp.connection import (
    Ask,
    Connection,
    PendingRequest,
    ServerOffer,
    close_all,
    connection_loop,
    on_loop,
    open_connections,
    submit,
)
from surehand.remote.mcp.transport import Credentials, Refused, Target, cause_of, ways_to

T = TypeVar("T")
FindCredentials = Callable[[Context | None], Awaitable[Credentials]]
"""A caller's credentials or, for None, those with which the tools are listed."""

MOST_CONNECTIONS = 64
RETRY_SECONDS = 30.0
ELICITATION = types.ClientCapabilities.model_validate({"elicitation": {"form": {}, "url": {}}})

logger = logging.getLogger("surehand")

_served: contextvars.ContextVar[Callable[[], types.ClientCapabilities | None]] = contextvars.ContextVar("mcp_served")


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
        self.offer: ServerOffer | None = None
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
        self._pool: dict[Credentials, Connection] = {}

    @property
    def is_usable(self) -> bool:
        """Whether it has listed its tools."""
        return self.offer is not None

    def start(self) -> Future[None]:
        """Connect, and list the tools. Once the future is done, there is an `offer` or a `failure`."""
        return submit(self._start())

    def close(self) -> Future[None]:
        """End the connections, and so stop a command."""
        return submit(self._close())

    def retire(self) -> None:
        """End each connection once its requests have their answers."""
        self.listeners.clear()
        submit(self._retire())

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
        return await on_loop(
            connection_loop(), self._send(send, credentials, PendingRequest(context.owner, ask), patience)
        )

    async def subscribe(self, uri: str, context: Context, *, wanted: bool = True) -> None:
        """Have the server tell the listeners when a resource changes, or no longer."""

        async def send(client: Client) -> None:
            await next(each for each in open_connections if each.client is client).subscribe(uri, wanted)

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
        await close_all({connection for connection in open_connections if connection.server is self})

    async def _connected(self, credentials: Credentials, patience: float | None) -> Connection:
        connection = self._pool.pop(credentials, None)
        if connection not in open_connections or connection.ended.is_set():  # After a fork, none is this process's.
            connection = Connection(self, credentials)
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
        request: PendingRequest,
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
