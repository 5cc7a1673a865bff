"""The calls of one model turn."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from itertools import groupby
from typing import Any, TypeVar

from surehand.core.result import Result

T = TypeVar("T")


async def run_batch(
    calls: Sequence[T], is_read: Callable[[T], bool], run: Callable[[T], Coroutine[Any, Any, Result]]
) -> list[Result]:
    """Neighbouring reads run together. All else runs in the model's order, so a read after a write sees it."""
    results: list[Result] = []
    for reads, group in groupby(calls, is_read):
        if reads:
            results += await asyncio.gather(*map(run, group))
        else:
            results += [await run(call) for call in group]
    return results
