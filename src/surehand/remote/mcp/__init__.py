"""The client side of MCP. Its modules need the `mcp` extra."""
