"""The tool manager that an agent uses for one step, prepared once: no agent or model request."""

from collections.abc import Sequence

from pydantic_ai import FunctionToolset, RunContext, RunUsage, ToolCallPart, ToolReturnPart
from pydantic_ai.models.test import TestModel
from pydantic_ai.tool_manager import ToolManager

from contenders import Functions


class Tools:
    def __init__(self, functions: Functions) -> None:
        self.toolset = FunctionToolset(functions)
        self.manager: ToolManager[None] | None = None

    async def prepare(self) -> ToolManager[None]:
        context = RunContext(deps=None, model=TestModel(), usage=RunUsage())
        self.manager = await ToolManager(self.toolset).for_run_step(context)
        return self.manager

    async def export(self) -> Sequence[object]:
        manager = self.manager or await self.prepare()
        return [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
            for tool in manager.tool_defs
        ]

    async def call(self, name: str, arguments: str) -> str:
        manager = self.manager or await self.prepare()
        value = await manager.handle_call(ToolCallPart(name, arguments, tool_call_id="call"))
        text: str = ToolReturnPart(name, value, tool_call_id="call").model_response_str()
        return text
