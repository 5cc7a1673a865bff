"""Skills as an MCP server, on the official SDK."""

from surehand.core.extras import needs_extra

with needs_extra("mcp", "MCP"):
    from surehand.serve.mcp.http import Endpoint, endpoint

__all__ = ["Endpoint", "endpoint"]
