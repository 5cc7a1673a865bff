"""A gateway file: MCP servers and OpenAPI documents as skills, with rules and no code."""

SEARCH_ONLY = "search-only"
"""The tag of skills that an MCP client finds through search, and not in its list. Those of a large API get it."""
