"""Tools that run elsewhere, read as skills: those of MCP servers, and the operations of HTTP APIs."""

from dataclasses import replace

from surehand.core.skill import Skill

SEARCH_ONLY = "search-only"
"""The tag of skills that an MCP client finds through search, and not in its list."""
MOST_LISTED = 40


def behind_search_if_many(operations: list[Skill]) -> list[Skill]:
    """One API's skills, with the tag `search-only` if they are too many to list."""
    if len(operations) <= MOST_LISTED:
        return operations
    return [replace(skill, tags=(*skill.tags, SEARCH_ONLY)) for skill in operations]
