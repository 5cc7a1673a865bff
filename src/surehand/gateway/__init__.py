"""A gateway file: MCP servers and OpenAPI documents as skills, with rules and no code."""
