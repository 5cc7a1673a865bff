"""The tool itself: no workbench or agent."""

import json
from collections.abc import Sequence

from autogen_core import CancellationToken
from autogen_core.tools import FunctionTool

from contenders import Functions


class Tools:
    def __init__(self, functions: Functions) -> None:
        self.tools = {each.__name__: FunctionTool(each, description=each.__doc__ or "") for each in functions}

    async def export(self) -> Sequence[object]:
        return [tool.schema for tool in self.tools.values()]

    async def call(self, name: str, arguments: str) -> str:
        tool = self.tools[name]
        text: str = tool.return_value_as_string(await tool.run_json(json.loads(arguments), CancellationToken()))
        return text
