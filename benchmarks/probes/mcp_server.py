"""`python probes/mcp_server.py mcp|fastmcp`: a peer's server on stdio. `surehand mcp` loads the same file."""

import sys


async def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def add_sync(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


if __name__ != "__main__":
    from surehand import SkillSet, skill

    skills = SkillSet([skill(add, effect="read"), skill(add_sync, effect="read")])
elif sys.argv[1] == "mcp":
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("benchmark", log_level="WARNING")
    server.add_tool(add)
    server.add_tool(add_sync)
    server.run()
else:
    from fastmcp import FastMCP

    peer = FastMCP("benchmark")
    peer.add_tool(add)
    peer.add_tool(add_sync)
    peer.run(show_banner=False, log_level="WARNING")  # The banner looks for a newer version over the network.
