"""The tool itself, given a tool call so that it answers with a message: no agent or graph."""

import json
from collections.abc import Sequence

from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool

from contenders import Functions


class Tools:
    def __init__(self, functions: Functions) -> None:
        self.tools = {function.__name__: tool(function) for function in functions}

    async def export(self) -> Sequence[object]:
        return [convert_to_openai_tool(each) for each in self.tools.values()]

    async def call(self, name: str, arguments: str) -> str:
        request = {"type": "tool_call", "id": "call", "name": name, "args": json.loads(arguments)}
        text: str = (await self.tools[name].ainvoke(request)).content
        return text
