"""Skills as an MCP server, on the official SDK."""

from importlib.util import find_spec

if find_spec("mcp") is None:
    raise ModuleNotFoundError('MCP needs an extra: pip install "surehand[mcp]"', name="mcp")

from surehand.serve.mcp.http import Endpoint, endpoint

__all__ = ["Endpoint", "endpoint"]
