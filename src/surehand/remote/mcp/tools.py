"""The tools of an existing MCP server, as skills."""

import json
import logging
import os
import re
import shlex
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any

from surehand.core.context import Context
from surehand.core.extras import needs_extra
from surehand.core.options import Effect
from surehand.core.result import failed_midway
from surehand.core.skill import Skill, read_parameters, without_defaults
from surehand.defining.foreign import is_mcp_server
from surehand.errors import DefinitionError, SkillError
from surehand.remote import Headers, is_url
from surehand.runtime.threads import answer_of
from surehand.secrets.redaction import hold_from, learn_url, learn_variables, redact_json

with needs_extra("mcp", "Loading an MCP server"):
    from mcp import Client, ConnectionClosedError, MCPError, StdioServerParameters, types

    from surehand.remote.mcp.client import FindCredentials, RemoteServer, answerable
    from surehand.remote.mcp.connection import Ask, ServerOffer
    from surehand.remote.mcp.content import text_of, value_and_message
    from surehand.remote.mcp.transport import Credentials, LocalServer, Target, cause_of


logger = logging.getLogger("surehand")

# Only these prove that no tool ran. SDKs also use the codes for an invalid request when a reply is what was wrong.
_BEFORE_ANY_TOOL = (
    types.METHOD_NOT_FOUND,
    types.HEADER_MISMATCH,
    types.UNSUPPORTED_PROTOCOL_VERSION,
    types.URL_ELICITATION_REQUIRED,
)
# Not a tool's own errors: a crash in Python's SDK, a bad result in TypeScript's, and another surehand's doubt.
_MAY_HAVE_ACTED = re.compile(
    r"Error executing tool \S+\Z"
    r"|Error calling tool '|Upstream request timed out|Rate limited by upstream API"  # Crashes in FastMCP.
    r"|(MCP error -32602: )?Output validation error"
    r'|\{"ok":false,"error":\{"code":"outcome_unknown"'
)


@dataclass(frozen=True, slots=True)
class RemoteTool:
    """The tool behind a skill, and its definition when the skill was made."""

    server: RemoteServer
    definition: dict[str, Any]

    @property
    def hinted_effect(self) -> Effect:
        """The effect that the server's annotations claim."""
        hints = self.definition.get("annotations", {})
        if hints.get("readOnlyHint") is True:
            return "read"
        return "idempotent" if hints.get("idempotentHint") is True else "write"

    def result_schema(self) -> dict[str, Any] | None:
        """The canonical schema of its structured content, if it declares one. Raises `DefinitionError`."""
        declared = self.definition.get("outputSchema")
        return None if declared is None else read_parameters(declared)[1]


@dataclass(slots=True)
class Relay:
    """What our own MCP server shares with a remote tool's handler during one call.

    Attributes:
        ask: Puts the remote server's questions to our client.
        reply: The remote server's last reply, as JSON with no secrets.
        error: Or its protocol error.
    """

    ask: Ask | None = None
    reply: str | None = None
    error: MCPError | None = None


relay: ContextVar[Relay | None] = ContextVar("mcp_relay", default=None)


def load_tools(
    server: Any,
    *,
    env: Mapping[str, str] | None = None,
    headers: Headers | None = None,
    list_as: Context | None = None,
    trust_hints: bool = False,
    start_timeout: float = 60.0,
) -> tuple[list[Skill], RemoteServer]:
    """A server's tools as they are now, and the server that they call. The arguments are those of `mcp_skills`."""
    learn_variables(env or {})
    remote = RemoteServer(
        "",
        _target(server, env or {}),
        credentials_from(headers, list_as) if headers else None,
        start_timeout=start_timeout,
        answerable=answerable(otherwise=types.ClientCapabilities()),
    )
    try:
        remote.start().result()
    finally:
        remote.close().result()  # A set that is never called leaves nothing running.
    if remote.offer is None:
        raise DefinitionError(f"The MCP server did not list its tools. {remote.failure}")
    remote.instructions = remote.offer.instructions
    loaded, causes = skills_of(remote, remote.offer, trust_hints=trust_hints)
    for name, cause in causes.items():
        logger.warning("The MCP tool %r is not loaded: %s", name, cause)
    return loaded, remote


def credentials_from(headers: Headers, list_as: Context | None = None) -> FindCredentials:
    """Credentials that consist of HTTP headers."""

    async def find(context: Context | None) -> Credentials:
        found: Any = headers
        if callable(headers):
            try:
                found = await answer_of(headers, context or list_as or Context())
            except SkillError:
                if context or list_as:
                    raise
                found = {}
            except Exception as error:
                if context or list_as:
                    logger.error("The headers for an MCP server could not be made. %r", cause_of(error))
                    raise SkillError("There are no credentials for this user.", "forbidden") from None
                found = {}
        hold_from(dict(found))
        return Credentials(tuple(sorted(found.items())))

    return find


def _target(server: Any, env: Mapping[str, str]) -> Target:
    if is_mcp_server(server):
        return LocalServer(server)
    if isinstance(server, str) and is_url(server):
        learn_url(server)
        return server
    words = shlex.split(server, posix=os.name == "posix") if isinstance(server, str) else list(map(str, server))
    if not words:
        raise DefinitionError("An MCP server is a command or a URL.")
    return StdioServerParameters(command=words[0], args=words[1:], env=dict(env), cwd=Path.cwd())


def remote_tool(skill: Skill) -> RemoteTool | None:
    """The tool that a skill passes its calls on to, if it does."""
    return getattr(skill.handler.function, "remote_tool", None)


def skills_of(server: RemoteServer, offer: ServerOffer, *, trust_hints: bool) -> tuple[list[Skill], dict[str, str]]:
    """The server's tools under their own names, and for each that cannot be a skill the cause."""
    skills, causes = [], dict.fromkeys(offer.malformed, "Its definition is malformed.")
    for name, definition in offer.tools.items():
        tool = RemoteTool(server, definition)
        try:
            skills.append(_skill(tool, tool.hinted_effect if trust_hints else "write"))
        except DefinitionError as error:
            causes[name] = cause_of(error).removeprefix(f"Skill {name!r}: ")
    return skills, causes


def _skill(tool: RemoteTool, effect: Effect) -> Skill:
    # The host's parameter has a name that no schema would want for a field.
    async def call(_surehand_context: Context, **arguments: Any) -> Any:
        return await _call(tool, arguments, _surehand_context)

    vars(call)["remote_tool"] = tool
    definition = tool.definition
    skill = Skill.from_schema(
        name=definition["name"],
        description=definition.get("description", "").strip() or definition.get("title") or definition["name"],
        parameters=definition["inputSchema"],
        handler=call,
        effect=effect,
    )
    handler = replace(skill.handler, unwrap=value_and_message, declared_result=tool.result_schema)
    return without_defaults(replace(skill, handler=handler))


async def _call(tool: RemoteTool, arguments: dict[str, Any], context: Context) -> dict[str, Any]:
    """The server's reply. Raises `SkillError`."""
    server, name, running = tool.server, tool.definition["name"], context.running
    if running is None:
        raise RuntimeError("An MCP tool can be called only through a SkillSet.")
    door = relay.get() or Relay()
    effect = running.skill.effect

    async def report(progress: float, total: float | None, message: str | None) -> None:
        context.progress(progress, total, message)

    async def send(client: Client) -> types.CallToolResult:
        # A server that has just restarted may have changed before the set has heard of it.
        if server.is_pinned and server.offer and server.offer.tools.get(name) != tool.definition:
            raise SkillError("This tool has changed since it was pinned.", "forbidden")
        return await client.call_tool(name, arguments, progress_callback=report)

    try:
        # Give up on a slow start before the call's deadline, which would put a write in doubt.
        result = await server.request(send, context, door.ask, patience=0.8 * (running.ends - monotonic()))
    except SkillError:
        raise
    except ConnectionClosedError:
        raise failed_midway("The connection to the MCP server was lost.", effect, "unavailable") from None
    except MCPError as error:
        door.error = error
        if error.code in _BEFORE_ANY_TOOL:
            raise SkillError(error.message) from None
        raise failed_midway(error.message, effect) from None
    except Exception as error:
        logger.error("The reply of the MCP tool %s cannot be read. %s", name, cause_of(error))
        raise failed_midway("The MCP server's reply cannot be read.", effect) from None
    text = result.model_dump_json(by_alias=True, exclude_none=True)
    door.reply = redact_json(text)  # Here, since the caller's own credentials are known only during the call.
    reply: dict[str, Any] = json.loads(text)
    if result.is_error:
        said = text_of(reply) or "The tool failed."
        raise failed_midway(said, effect) if _MAY_HAVE_ACTED.match(said) else SkillError(said)
    return reply
