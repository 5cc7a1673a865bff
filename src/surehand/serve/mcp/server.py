"""The SDK's server, with a set's skills as its tools."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.extensions.skills.server import Skills
from mcp.server import Server, apply_extensions

from surehand.core.context import Context
from surehand.core.result import Result
from surehand.dialects import get_dialect
from surehand.dialects.mcp import content_blocks
from surehand.serve.mcp.approval import can_ask, with_approval
from surehand.serve.mcp.catalog import Catalogs
from surehand.serve.mcp.output import output_schema, structured_content
from surehand.serve.mcp.request import Request, run
from surehand.skillset import SkillSet


def build_server(
    skills: SkillSet, caller: Callable[[Request], Context], *, may_approve: Callable[[Context], bool]
) -> Server[Any]:
    """A server for any transport and either era.

    Args:
        caller: Who sent a request.
        may_approve: Whether that caller is asked to approve its own calls.
    """

    async def list_tools(request: Request, params: object) -> types.ListToolsResult:
        visible = skills.visible(caller(request))
        tools = get_dialect("mcp").tools(visible, strict=False)
        return types.ListToolsResult(
            tools=[
                types.Tool(**tool, output_schema=output_schema(skill))
                for skill, tool in zip(visible, tools, strict=True)
            ]
        )

    async def call_tool(
        request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        context, skill = caller(request), skills[params.name] if params.name in skills else None  # noqa: SIM401
        call = partial(run, skills, request, params, context)
        if can_ask(request) and may_approve(context):
            result = await with_approval(skills.store, request, params, call)
        else:
            result = await call()
        if not isinstance(result, Result):
            return result
        if result.error and skill is None:
            raise MCPError(types.INVALID_PARAMS, result.error.message)
        blocks: list[Any] = content_blocks(result)
        return types.CallToolResult(
            content=blocks,
            structured_content=structured_content(skill, blocks[0]["text"]) if skill and result.ok else None,
            is_error=not result.ok,
        )

    server: Server[Any] = Server(
        "surehand",
        version=version("surehand"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # No argument travels in a header. Without this, the SDK would list all tools at each call to find that out.
        get_tool_input_schema=lambda name: None,
    )
    catalogs = Catalogs(skills)
    apply_extensions(server, [Skills(get_catalog=lambda request: catalogs.of(caller(request)))])
    return server
