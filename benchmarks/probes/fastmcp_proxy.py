"""`python probes/fastmcp_proxy.py default|shared COMMAND...`: FastMCP's proxy on stdio, in front of a command."""

import asyncio
import sys

from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def main(sessions: str, command: str, *arguments: str) -> None:
    transport = StdioTransport(command, list(arguments))
    if sessions == "default":
        await create_proxy(transport).run_async(show_banner=False, log_level="WARNING")
        return
    async with Client(transport) as client:  # Given a connected client, it opens no session for each request.
        await create_proxy(client).run_async(show_banner=False, log_level="WARNING")


asyncio.run(main(*sys.argv[1:]))
