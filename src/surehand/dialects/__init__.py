"""Each provider's way of listing tools, calling them and hearing back.

This package is imported at start-up, so a dialect's module is loaded only when it is asked for.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surehand.dialects.base import Dialect

DIALECTS = ("openai", "openai-responses", "anthropic", "gemini", "bedrock", "mcp", "prompt")


def get_dialect(name: str) -> Dialect:
    """The dialect called `name`, one of `DIALECTS`."""
    return _class_of(name)(_providers)


def _providers() -> Iterator[Dialect]:
    """The dialects whose replies have a shape of their own."""
    return (get_dialect(name) for name in DIALECTS if name != "prompt")


@cache
def _class_of(name: str) -> type[Dialect]:
    match name:
        case "openai":
            from surehand.dialects.openai import OpenAIChat

            return OpenAIChat
        case "openai-responses":
            from surehand.dialects.openai import OpenAIResponses

            return OpenAIResponses
        case "anthropic":
            from surehand.dialects.anthropic import Anthropic

            return Anthropic
        case "gemini":
            from surehand.dialects.gemini import Gemini

            return Gemini
        case "bedrock":
            from surehand.dialects.bedrock import Bedrock

            return Bedrock
        case "mcp":
            from surehand.dialects.mcp import MCP

            return MCP
        case "prompt":
            from surehand.dialects.prompt import Prompt

            return Prompt
    raise ValueError(f"Unknown dialect {name!r}. Choose one of: {', '.join(DIALECTS)}.")
