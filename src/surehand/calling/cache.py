"""The stage that remembers reads."""

import asyncio
import threading
from concurrent.futures import Future
from copy import copy, deepcopy
from typing import Any

from cachetools import TTLCache

from surehand.calling.call import Call, Route, Stage
from surehand.calling.identity import fingerprint_of
from surehand.core.policies import Cache
from surehand.core.result import Result

_MOST_BYTES = 32 * 2**20


class _Memory:
    def __init__(self, policy: Cache) -> None:
        least = _MOST_BYTES / policy.size  # Counting each result as at least this much also bounds their number.
        self.results = TTLCache[str, Result](_MOST_BYTES, policy.ttl, getsizeof=lambda r: max(least, len(r.value_json)))
        self.coming: dict[str, Future[Result | None]] = {}
        self.lock = threading.Lock()


def cache(route: Route, inner: Stage) -> Stage:
    """Concurrent misses make one call, and share its result even if it failed. Only successes are kept."""
    assert route.skill.cache is not None
    memory: _Memory = route.memory.setdefault("cache", _Memory(route.skill.cache))

    async def stage(call: Call) -> Result:
        context = call.context
        key = fingerprint_of(call, route.skill.version, sorted(context.roles), context.timezone).meant
        while True:
            with memory.lock:
                found, coming = memory.results.get(key), memory.coming.get(key)
                if found is None and coming is None:
                    mine = memory.coming[key] = Future()
                    mine.set_running_or_notify_cancel()
                    break
            if found := found or await asyncio.wrap_future(coming):  # type: ignore[arg-type]
                result = _copied(found)
                result.call_id, result.replayed = call.id, True
                return result
        kept = None
        try:
            result = await inner(call)
            kept = None if call.acted else _snapshot(result)
            return result
        finally:
            with memory.lock:
                del memory.coming[key]
                if kept and kept.ok and len(kept.value_json) <= _MOST_BYTES:
                    memory.results[key] = kept
            mine.set_result(kept)

    return stage


def _copied(result: Result) -> Result:
    """With a value of its own, so that what one caller does to it reaches no other."""
    twin = copy(result)
    twin.value = deepcopy(result.value)
    return twin


def _snapshot(result: Result) -> Any:
    try:
        return _copied(result)
    except TypeError:  # It holds something that cannot be copied, so it cannot be shared.
        return None
