"""The tools of an existing MCP server, as skills."""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from surehand.calling.faults import logger
from surehand.core.context import Context
from surehand.core.extras import needs_extra
from surehand.core.handler import Inject
from surehand.core.options import Effect, Options
from surehand.core.skill import Skill, read_parameters
from surehand.errors import DefinitionError, SkillError
from surehand.runtime.loops import wait_for
from surehand.secrets.redaction import learn_from, learn_url, learn_variables
from surehand.skillset import SkillSet
from surehand.text import did_you_mean

with needs_extra("mcp", "Loading an MCP server"):
    from mcp import ConnectionClosedError, MCPError, SessionNotFoundError, StdioServerParameters, types

    from surehand.adapters.mcp_link import Address, Link, cause_of

# With these a server turns a request down before any tool runs.
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND, types.INVALID_REQUEST, types.PARSE_ERROR)


def mcp_skills(
    server: str | Sequence[str | os.PathLike[str]],
    *,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    trust_hints: bool = False,
    tools: Mapping[str, Options] | None = None,
    start_timeout: float = 60.0,
    **options: Unpack[Options],
) -> SkillSet:
    """List a server's tools now, and return them as a set. It blocks, and raises `DefinitionError`.

    Args:
        server: A URL, or a command as a list of words or as one text. No shell reads it.
        env: Variables for the command. Of ours it gets only a few, such as PATH and HOME.
        headers: HTTP headers for the URL.
        trust_hints: Take each effect from the server's annotations. Otherwise every tool is a write.
        tools: Options by tool name, which win over `options`.
        start_timeout: Seconds that the server has to come up.
        options: Those of `@skill`, for every tool.
    """
    address, tools = Address(_target(server, env or {}), dict(headers or {}), start_timeout), tools or {}
    learn_from(address.headers)
    learn_variables(env or {})
    try:
        listed = wait_for(_list_tools(address))
    except Exception as error:
        raise DefinitionError(f"The MCP server did not list its tools. {cause_of(error)}") from None
    # A misspelt name would leave a tool without its approval or roles.
    if unknown := min(tools.keys() - listed.keys(), default=None):
        raise DefinitionError(f"The MCP server has no tool called {unknown!r}.{did_you_mean(unknown, listed)}")

    async def link() -> AsyncIterator[Link]:
        made = Link(address)
        try:
            await made.client()  # Here, a slow start is a plain timeout. In the handler it would put a write in doubt.
            yield made
        finally:
            await made.aclose()

    skills = SkillSet(provide={Link: link})
    for name, tool in listed.items():
        chosen: Any = {"effect": _hinted(tool) if trust_hints else "write", **options, **tools.get(name, {})}
        try:
            read_parameters(tool.input_schema)
        except DefinitionError as error:  # The server's mistake, which need not cost its other tools.
            logger.warning("The MCP tool %r is not loaded: %s", name, cause_of(error))
        else:
            skills.add(_skill(tool, chosen))
    return skills


def _target(server: str | Sequence[str | os.PathLike[str]], env: Mapping[str, str]) -> StdioServerParameters | str:
    if isinstance(server, str) and server.lower().startswith(("http://", "https://")):
        learn_url(server)
        return server
    words = shlex.split(server, posix=os.name == "posix") if isinstance(server, str) else list(map(str, server))
    if not words:
        raise DefinitionError("An MCP server is a command or a URL.")
    return StdioServerParameters(command=words[0], args=words[1:], env=dict(env), cwd=Path.cwd())


async def _list_tools(address: Address) -> dict[str, types.Tool]:
    """On a connection of its own, so that a set which is never called leaves nothing running."""
    found, cursor = dict[str, types.Tool](), None
    async with address.connect() as client, asyncio.timeout(address.start_timeout):
        while True:
            page = await client.list_tools(cursor=cursor)
            found |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor):
                return found


def _hinted(tool: types.Tool) -> Effect:
    hints = tool.annotations or types.ToolAnnotations()
    return "read" if hints.read_only_hint else "idempotent" if hints.idempotent_hint else "write"


def _skill(tool: types.Tool, options: Options) -> Skill:
    writes = options.get("effect") not in ("read", "idempotent")

    # The host's parameters have names that no schema would want for a field.
    async def call(_surehand_context: Context, _surehand_link: Inject[Link], **arguments: Any) -> Any:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            _surehand_context.progress(progress, total, message)

        client = await _surehand_link.client()
        try:
            result = await client.call_tool(tool.name, arguments, progress_callback=report)
        except SessionNotFoundError:
            raise SkillError("Nothing ran. The MCP server has ended the session.", "unavailable") from None
        except ConnectionClosedError:
            message = "The connection to the MCP server was lost."
            raise SkillError(message, "outcome_unknown" if writes else "unavailable") from None
        except MCPError as error:
            may_have_acted = writes and error.code not in _REFUSALS
            raise SkillError(error.message, "outcome_unknown" if may_have_acted else "failed") from None
        if result.is_error:
            # The protocol has one flag for a refusal and for a crash halfway through.
            said = "\n".join(each.text for each in result.content if isinstance(each, types.TextContent))
            raise SkillError(said or "The tool failed.", "outcome_unknown" if writes else "failed")
        return _value(result)

    description = (tool.description or "").strip() or tool.title or tool.name
    return Skill.from_schema(
        name=tool.name, description=description, parameters=tool.input_schema, handler=call, **options
    )


def _value(result: types.CallToolResult) -> Any:
    if result.structured_content is not None:
        return result.structured_content
    texts = [each.text for each in result.content if isinstance(each, types.TextContent)]
    if len(texts) == len(result.content):
        return "\n".join(texts)
    return [each.model_dump(mode="json", by_alias=True, exclude_none=True) for each in result.content]
