"""The tools of an existing MCP server, as a set of skills."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from surehand.core.context import Context
from surehand.core.options import Options, check_options
from surehand.errors import DefinitionError
from surehand.remote import Headers
from surehand.remote.mcp.tools import load_tools
from surehand.skillset import SkillSet
from surehand.text import did_you_mean


def mcp_skills(
    server: str | Sequence[str | os.PathLike[str]] | Any,
    *,
    env: Mapping[str, str] | None = None,
    headers: Headers | None = None,
    list_as: Context | None = None,
    trust_hints: bool = False,
    tools: Mapping[str, Options] | None = None,
    start_timeout: float = 60.0,
    **options: Unpack[Options],
) -> SkillSet:
    """List a server's tools now, and return them as a set. It blocks, and raises `DefinitionError`.

    Args:
        server: A URL, or a command as a list of words or as one text. No shell reads it. Or a server object of
            FastMCP or the SDK, which runs in this process.
        env: Variables for the command. Of ours it gets only a few, such as PATH and HOME.
        headers: HTTP headers for the URL, or a function that gives each caller's own from the `Context`.
        list_as: The caller whose headers list the tools. Default: one with no user, or no headers if that raises.
        trust_hints: Take each effect from the server's annotations. Otherwise every tool is a write.
        tools: Options by tool name, which win over `options`.
        start_timeout: Seconds that the server has to come up.
        options: Those of `@skill`, for every tool.
    """
    tools = tools or {}
    roles = check_options(options).get("roles", ())
    loaded, remote = load_tools(
        server, env=env, headers=headers, list_as=list_as, trust_hints=trust_hints, start_timeout=start_timeout
    )
    offered = remote.offer.tools if remote.offer else {}
    # A misspelt name would leave a tool without its approval or roles.
    if unknown := min(tools.keys() - offered.keys(), default=None):
        raise DefinitionError(f"The MCP server has no tool called {unknown!r}.{did_you_mean(unknown, offered)}")
    remote.roles = dict.fromkeys(remote.roles, roles)
    skills = SkillSet(skill.with_options(**options | tools.get(skill.name, {})) for skill in loaded)
    skills.upstreams.append(remote)
    return skills
