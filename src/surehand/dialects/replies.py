"""Reading an SDK's reply object and its dict in the same way, without importing the SDK."""

from collections.abc import Mapping
from typing import Any


def field(source: Any, *spellings: str) -> Any:
    """The key or attribute of `source` under the first spelling that is set, else None."""
    for name in spellings:
        value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
        if value is not None:
            return value
    return None


def inside(source: Any, *path: str) -> Any:
    """`source` without the envelopes in `path`, any of which the caller may have taken off already."""
    for name in path:
        if (inner := field(source, name)) is not None:
            source = inner
    return source


def listed(value: Any) -> list[Any]:
    """A list as it is, and one item as a list."""
    return list(value) if isinstance(value, list | tuple) else [value]
