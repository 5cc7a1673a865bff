"""Tools that run elsewhere, read as skills: those of MCP servers, and the operations of HTTP APIs."""

SEARCH_ONLY = "search-only"
"""The tag of skills that an MCP client finds through search, and not in its list. Those of a large API get it."""
