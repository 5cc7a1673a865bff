"""The SDK's server, with a set's skills as its tools."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.extensions.skills.server import Skills
from mcp.server import Server, apply_extensions

from surehand.core.context import Context
from surehand.core.limits import Limits
from surehand.core.result import Result
from surehand.remote.mcp.connection import Ask
from surehand.remote.mcp.tools import Relay, relay, remote_tool
from surehand.serve.mcp.approval import can_ask, with_approval
from surehand.serve.mcp.catalog import Catalogs
from surehand.serve.mcp.menu import Menu, relayed_tool
from surehand.serve.mcp.output import own_reply, relayed_reply
from surehand.serve.mcp.questions import Questions
from surehand.serve.mcp.request import Request, run
from surehand.serve.mcp.upstreams import Upstreams
from surehand.skillset import SkillSet

# In place of the default timeout. A remote tool may run long or ask the person, and our client can cancel it.
_REMOTE_SECONDS = 600.0


def build_server(
    skills: SkillSet,
    caller: Callable[[Request], Context],
    *,
    may_approve: Callable[[Context], bool],
    menu: Menu | None = None,
) -> Server[Any]:
    """A server for any transport and either era.

    Args:
        caller: Who sent a request.
        may_approve: Whether that caller is asked to approve its own calls.
        menu: How the skills are listed.
    """
    menu = menu or Menu(skills)
    questions = Questions()
    remote_timeout = _REMOTE_SECONDS if skills.limits.timeout == Limits().timeout else None

    async def list_tools(request: Request, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=menu.tools(caller(request)))

    async def call_tool(request: Request, params: types.CallToolRequestParams) -> Any:
        context = caller(request)
        if not skills.upstreams:
            return await answer(request, params, context, None)
        return await questions.around(request, params, context, partial(answer, request, params, context))

    async def answer(
        request: Request, params: types.CallToolRequestParams, context: Context, ask: Ask | None
    ) -> types.CallToolResult | types.InputRequiredResult | dict[str, Any]:
        offered = menu.set_for(params.name)
        skill = offered[params.name] if params.name in offered else None  # noqa: SIM401
        relay.set(shared := Relay(ask))
        meant = (params.arguments or {}).get("name") if params.name == "call_skill" else params.name
        is_remote = isinstance(meant, str) and meant in skills and remote_tool(skills[meant])
        timeout = remote_timeout if is_remote else None
        call = partial(run, offered, request, params, context, timeout)
        if can_ask(request) and may_approve(context):
            result = await with_approval(skills.store, context, request, params, call)
        else:
            result = await call()
        if not isinstance(result, Result):
            return result
        if skill is None:
            if result.error:
                raise MCPError(types.INVALID_PARAMS, result.error.message)
            return own_reply(None, result)
        # Through `call_skill`, the result is another skill's.
        ran = skills[result.skill] if offered is not skills and result.skill in skills else skill
        tool = relayed_tool(ran)
        reply = tool and relayed_reply(tool, result, shared, request.protocol_version)
        return reply or own_reply(skill, result)

    server: Server[Any] = Server(
        "surehand",
        version=version("surehand"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # No argument travels in a header. Without this, the SDK would list all tools at each call to find that out.
        get_tool_input_schema=lambda name: None,
    )
    if skills.upstreams:
        upstreams = Upstreams(skills, caller, questions)
        upstreams.add_to(server)
        server.instructions = upstreams.instructions(Context())  # They are sent before a caller is known.
    catalogs = Catalogs(menu.offered)
    apply_extensions(server, [Skills(get_catalog=lambda request: catalogs.of(caller(request)))])
    return server
