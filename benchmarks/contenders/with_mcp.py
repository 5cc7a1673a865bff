"""The server's own methods: no client, transport or JSON-RPC envelope."""

import json
from collections.abc import Sequence
from typing import Any

from mcp.server.mcpserver import MCPServer

from contenders import Functions


class Tools:
    def __init__(self, functions: Functions) -> None:
        self.server = MCPServer("benchmark")
        for function in functions:
            self.server.add_tool(function)

    async def export(self) -> Sequence[object]:
        tools = await self.server.list_tools()
        return [{"name": tool.name, "description": tool.description, "parameters": tool.input_schema} for tool in tools]

    async def call(self, name: str, arguments: str) -> str:
        result: Any = await self.server.call_tool(name, json.loads(arguments))
        text: str = result.content[0].text
        return text
