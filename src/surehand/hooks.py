"""Where a lower layer calls a higher one that it may not import. The package's `__init__` fills each place."""

from collections.abc import Callable
from typing import Any

open_gateway: Callable[..., Any]
"""Makes the `folders.source.OpenGateway` of a file, from its path, a store, and a function to call at a change."""

open_mcp_server: Callable[[Any], Any]
"""Makes the `SkillSet` of a FastMCP server or one of the MCP SDK, which then runs in this process."""
