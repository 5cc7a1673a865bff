"""Tools that run elsewhere, read as skills: those of MCP servers, and the operations of HTTP APIs."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from surehand.core.context import Context
from surehand.core.skill import Skill

Headers = Mapping[str, str] | Callable[[Context], Mapping[str, str] | Awaitable[Mapping[str, str]]]
"""HTTP headers for every caller, or a function that gives each caller's own."""

SEARCH_ONLY = "search-only"
"""The tag of skills that an MCP client finds through search, and not in its list."""
MOST_LISTED = 40


def is_url(text: str) -> bool:
    """Whether it is an HTTP address, rather than a path or a command."""
    return text.lower().startswith(("http://", "https://"))


def behind_search_if_many(operations: list[Skill]) -> list[Skill]:
    """One API's skills, with the tag `search-only` if they are too many to list."""
    if len(operations) <= MOST_LISTED:
        return operations
    return [replace(skill, tags=(*skill.tags, SEARCH_ONLY)) for skill in operations]
