"""A stage around every call of every set, for the length of a test."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from surehand.calling import path
from surehand.calling.call import Call, Middleware
from surehand.core.result import Result


@contextmanager
def around_calls(layer: Middleware) -> Iterator[None]:
    """A set's own middleware would miss the sets that a test builds, and the skills that a filter hides."""
    answer = path._answer

    async def tapped(call: Call, *rest: Any) -> Result:
        return await layer(call, lambda call: answer(call, *rest))

    with patch.object(path, "_answer", tapped):
        yield
