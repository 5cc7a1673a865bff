"""The SDK's client, connected to a set through each transport."""

import asyncio
import os
import socket
import sys
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from mcp import Client, StdioServerParameters, stdio_client
from mcp.shared.memory import create_client_server_memory_streams

from surehand import Context
from surehand.serve.mcp import endpoint
from surehand.serve.mcp.server import build_server

ERAS = ["legacy", "auto"]
ANYONE = Context()


@asynccontextmanager
async def in_memory(skills, context=ANYONE, **options):
    """JSON-RPC messages on a pair of streams, as on stdio."""
    server = build_server(skills, lambda _: context, may_approve=lambda _: True)

    @asynccontextmanager
    async def transport():
        async with create_client_server_memory_streams() as (ours, theirs):
            serving = asyncio.create_task(server.run(*theirs, server.create_initialization_options()))
            yield ours
            await ours[1].aclose()
            await serving

    async with Client(transport(), **options) as client:
        yield client


@asynccontextmanager
async def listening(app, port=0):
    """The URL of an ASGI app on loopback."""
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None, ws="none", interface="asgi3"))
    server.config.load()
    server.lifespan = server.config.lifespan_class(server.config)
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    await server.startup([listener])
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    finally:
        await server.shutdown([listener])


def calling_as(context, app):
    async def signed_in(scope, receive, send):
        await app({**scope, "state": {"context": context}}, receive, send)

    return signed_in


@asynccontextmanager
async def over_http(skills, context=ANYONE, sessions=False, **options):
    app = endpoint(skills, sessions=sessions)
    async with app.lifespan(), listening(calling_as(context, app)) as url, Client(url, **options) as client:
        yield client


@contextmanager
def command(*arguments):
    """A transport to `surehand mcp`, whose standard error goes to the file `errors`."""
    words = ["-m", "surehand", "mcp", *arguments]
    with open("errors", "w") as errors:  # noqa: PTH123
        yield stdio_client(StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ)), errors)


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():
            await asyncio.sleep(0.01)
