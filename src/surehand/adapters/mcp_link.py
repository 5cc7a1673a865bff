"""The connection to an MCP server: made once, and again when it is lost."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

import httpx2
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from surehand.calling.faults import logger
from surehand.errors import SkillError
from surehand.secrets.redaction import redact

_PROBE_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class Address:
    """A command or a URL, and the seconds that the server has to come up."""

    target: StdioServerParameters | str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    start_timeout: float

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        async with AsyncExitStack() as stack:
            if isinstance(self.target, str):
                # Each call has its own deadline.
                http = await stack.enter_async_context(httpx2.AsyncClient(headers=self.headers, timeout=None))
                transport = streamable_http_client(self.target, http_client=http, keep_open_on_network_error=True)
            # A result that misses the server's own schema is still the truth about what the tool did.
            client = Client(transport if isinstance(self.target, str) else self.target, validate_tool_results=False)
            async with asyncio.timeout(self.start_timeout):
                await stack.enter_async_context(client)
            yield client


class _Connection:
    """The SDK's client must be entered and left by one task, which no call's own task could be."""

    def __init__(self, address: Address) -> None:
        self.client: Client | None = None
        self.settled, self.release = asyncio.Event(), asyncio.Event()
        self.keeper = asyncio.create_task(self._keep(address))

    async def _keep(self, address: Address) -> None:
        try:
            async with address.connect() as self.client:
                self.settled.set()
                await self.release.wait()
        except Exception as error:
            logger.error("The connection to an MCP server failed. %s", cause_of(error))
        finally:
            self.client = None
            self.settled.set()

    async def close(self) -> None:
        self.release.set()
        if not self.settled.is_set():
            self.keeper.cancel()
        await asyncio.wait([self.keeper])


class Link:
    """What the skills of one server share."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._connection: _Connection | None = None

    async def client(self) -> Client:
        """A client whose server has just answered. Else a write sent to one that died while idle would be in doubt."""
        for _ in range(2):
            connection = self._connection = self._connection or _Connection(self._address)
            is_new = not connection.settled.is_set()
            await connection.settled.wait()
            if (client := connection.client) and (is_new or await _is_open(client)):
                return client
            if self._connection is connection:
                self._connection = None
            await connection.close()
            if is_new:
                break
        raise SkillError("Nothing ran. The MCP server cannot be reached.", "unavailable")

    async def aclose(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()


async def _is_open(client: Client) -> bool:
    """Raises `SkillError` for a server that is there but does not serve: other calls may be running on it."""
    session, version = client.session, client.protocol_version
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            await (session.send_discover(version) if version in MODERN_PROTOCOL_VERSIONS else session.send_ping())
    except (ConnectionClosedError, SessionNotFoundError):
        return False
    except (MCPError, TimeoutError) as error:
        if getattr(error, "code", None) != types.METHOD_NOT_FOUND:
            raise SkillError(f"Nothing ran. The MCP server is not serving. {cause_of(error)}", "unavailable") from None
    return True


def cause_of(error: BaseException) -> str:
    """What went wrong, out of the SDK's task groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return "It did not answer in time." if isinstance(error, TimeoutError) else redact(str(error) or repr(error))
