"""One module a contender, each with a class `Tools` of the shape below and the library's default settings.

A module imports its own library and next to nothing else, because its import is part of what is timed.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Protocol

Functions = Sequence[Callable[..., Any]]


class Tools(Protocol):
    """Plain functions, turned into one library's tools."""

    async def export(self) -> Sequence[object]:
        """Return a definition for each tool, in order, as plain JSON data."""

    async def call(self, name: str, arguments: str) -> str:
        """Go from the JSON text that a model wrote to the text that it would read."""


def load(contender: str) -> Callable[[Functions], Tools]:
    """Import a contender and return its `Tools` class."""
    tools: Callable[[Functions], Tools] = import_module(f"contenders.with_{contender}").Tools
    return tools
