"""The stage that remembers reads."""

import asyncio
import threading
from concurrent.futures import Future
from copy import copy, deepcopy

from cachetools import TTLCache

from surehand.arguments.fingerprint import digest
from surehand.arguments.settle import settle
from surehand.calling.call import Call, Route, Stage
from surehand.core.result import Result

_MOST_JSON = 32 * 2**20


def cache(route: Route, inner: Stage) -> Stage:
    """Concurrent misses make one call, and share its result even if it failed. Only successes are kept.

    The results are not in `route.memory`: a set that this skill is merged into may inject another database.
    """
    skill, policy = route.skill, route.skill.cache
    assert policy is not None
    least = _MOST_JSON // policy.size or 1  # Counting each result as at least this much also bounds their number.
    results = TTLCache[str, Result](least * policy.size, policy.ttl, getsizeof=lambda r: max(least, len(r.value_json)))
    coming: dict[str, Future[Result | None]] = {}
    lock = threading.Lock()

    def key_of(call: Call) -> str:
        context = call.context
        seen = (context.session_id, context.now) if skill.handler.contexts else ()  # The handler may go by these.
        # Not its fingerprint: a read may answer otherwise for the same instant in another zone.
        values = settle(route.reader.shape, call.values)
        return digest(context.user, sorted(context.roles), context.timezone, seen, values)

    async def lead(call: Call, key: str, shared: Future[Result | None]) -> Result:
        kept = None
        try:
            result = await inner(call)
            kept = None if call.acted else _copied(result)
            return result
        finally:
            with lock:
                del coming[key]
                if kept and kept.ok and len(kept.value_json) <= results.maxsize:
                    results[key] = kept
            shared.set_result(kept)

    async def stage(call: Call) -> Result:
        key = key_of(call)
        # A leader that was cancelled, or has nothing to share, is replaced once. After that each call runs for itself.
        for _ in range(2):
            with lock:
                found = results.get(key)
                if is_leader := found is None and key not in coming:
                    coming[key] = Future()
                    coming[key].set_running_or_notify_cancel()  # So that no follower's cancellation reaches it.
                shared = coming.get(key)
            if shared and is_leader:
                return await lead(call, key, shared)
            if shared and not found:
                found = await asyncio.wrap_future(shared)
            if found and (result := _copied(found)):
                result.call_id, result.replayed = call.id, True
                return result
        return await inner(call)

    return stage


def _copied(result: Result) -> Result | None:
    """With a value of its own, so that what one caller does to it reaches no other. None if it cannot be copied."""
    twin = copy(result)
    try:
        twin.value = deepcopy(result.value)
    except Exception:
        return None
    return twin
