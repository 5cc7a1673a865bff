"""Tools that were written for another framework, read as skills.

The framework still runs its tool, so its validators and hooks hold. Its module here is imported only once one of its
objects has come, so never before the user has imported the framework.
"""

from collections.abc import Mapping
from typing import Any

from surehand.core.hidden import class_names
from surehand.core.skill import Skill


def from_tool(thing: Any, options: Mapping[str, Any]) -> Skill | None:
    """The skill of a LangChain, Pydantic AI or OpenAI Agents tool. None if `thing` is no such tool."""
    names = [] if isinstance(thing, type) else class_names(thing)
    if "langchain_core.BaseTool" in names:
        from surehand.defining.foreign.langchain import from_langchain

        return from_langchain(thing, options)
    if "pydantic_ai.Tool" in names:
        from surehand.defining.foreign.pydantic_ai import from_pydantic_ai

        return from_pydantic_ai(thing, options)
    if "agents.FunctionTool" in names:
        from surehand.defining.foreign.openai_agents import from_openai_agents

        return from_openai_agents(thing, options)
    return None


def from_toolset(toolset: Any) -> list[Skill]:
    """The skills of a Pydantic AI toolset or a LangChain toolkit."""
    if "pydantic_ai.AbstractToolset" in class_names(toolset):
        from surehand.defining.foreign.pydantic_ai import from_pydantic_ai_toolset

        return from_pydantic_ai_toolset(toolset)
    from surehand.defining.foreign.langchain import from_langchain

    return [from_langchain(tool, {}) for tool in toolset.get_tools()]


def is_toolset(thing: Any) -> bool:
    """Whether `thing` is another framework's collection of tools, which becomes a set and not one skill."""
    kinds = ("pydantic_ai.AbstractToolset", "langchain_core.BaseToolkit")
    return is_mcp_server(thing) or any(name in kinds for name in class_names(type(thing)))


def is_mcp_server(thing: Any) -> bool:
    """Whether `thing` is a server of the MCP SDK or of FastMCP."""
    return any(name in ("mcp.MCPServer", "mcp.Server", "fastmcp.FastMCP") for name in class_names(type(thing)))
