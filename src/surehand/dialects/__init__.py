"""Each provider's way of listing tools, calling them and hearing back.

This package is imported at start-up, so a dialect's module is loaded only when it is asked for.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surehand.dialects.base import Dialect

_HOMES = {
    "openai": ("openai", "OpenAIChat"),
    "openai-responses": ("openai", "OpenAIResponses"),
    "anthropic": ("anthropic", "Anthropic"),
    "gemini": ("gemini", "Gemini"),
    "bedrock": ("bedrock", "Bedrock"),
    "mcp": ("mcp", "MCP"),
    "prompt": ("prompt", "Prompt"),
}

DIALECTS = tuple(_HOMES)


def get_dialect(name: str) -> Dialect:
    """The dialect called `name`, one of `DIALECTS`."""
    if name not in _HOMES:
        raise ValueError(f"Unknown dialect {name!r}. Choose one of: {', '.join(DIALECTS)}.")
    module, attribute = _HOMES[name]
    dialect: Dialect = getattr(import_module(f"{__name__}.{module}"), attribute)()
    return dialect
