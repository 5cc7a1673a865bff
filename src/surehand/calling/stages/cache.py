"""The stage that remembers reads."""

import asyncio
import threading
from concurrent.futures import Future
from copy import copy, deepcopy
from typing import NamedTuple

from surehand.arguments.settle import with_defaults
from surehand.calling.call import Call, Route, Stage
from surehand.core.result import Result
from surehand.runtime.forks import after_fork
from surehand.secrets.credentials import secrets_in
from surehand.secrets.redaction import held_in, hold

_MOST_JSON = 32 * 2**20


class _Kept(NamedTuple):
    """A result, and the call's own secrets in its value. A hit opens no resource, and so would not know them."""

    result: Result
    secrets: list[str]


class _Misses:
    """The reads under way, whose results other calls wait for."""

    def __init__(self) -> None:
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self.coming: dict[str, Future[_Kept | None]] = {}
        self.lock = threading.Lock()


def cache(route: Route, inner: Stage) -> Stage:
    """Concurrent misses make one call, and share its result even if it failed. Only successes are kept.

    The results are not in `route.memory`: a set that this skill is merged into may inject another database.
    """
    skill, policy = route.skill, route.skill.cache
    if policy is None:
        return inner
    from cachetools import TTLCache

    from surehand.arguments.fingerprint import digest

    least = _MOST_JSON // policy.size or 1  # Counting each result as at least this much also bounds their number.
    results = TTLCache[str, _Kept](least * policy.size, policy.ttl, getsizeof=lambda r: max(least, _size(r)))
    misses = _Misses()

    def key_of(call: Call) -> str:
        context = call.context
        seen = (context.session_id, context.now) if skill.handler.contexts else ()  # The handler may go by these.
        # Not its fingerprint: a read may answer otherwise for the same instant in another zone.
        values = with_defaults(route.reader.shape, call.values)
        # One user may have several accounts.
        credentials = [secrets_in(own, getattr(kind, "__name__", "")) for kind, own in (context.provide or {}).items()]
        return digest(context.owner, sorted(context.roles), context.timezone, seen, credentials, values)

    async def lead(call: Call, key: str, shared: Future[_Kept | None]) -> Result:
        kept = None
        try:
            result = await inner(call)
            twin = None if call.acted or call.uncommitted else _copied(result)  # What it read may yet be rolled back.
            kept = _Kept(twin, held_in(twin.whole_json or "")) if twin else None
            return result
        finally:
            with misses.lock:
                del misses.coming[key]
                if kept and kept.result.ok and _size(kept) <= results.maxsize:
                    results[key] = kept
            shared.set_result(kept)

    async def stage(call: Call) -> Result:
        if call.context.provide and call.context.user is None:  # Only their own objects tell such callers apart.
            return await inner(call)
        if call.parent and any(outer.resources and outer.resources.is_used for outer in call.ancestors()):
            return await inner(call)  # Inside a transaction, a read must see what that has written.
        key = await call.offload(key_of, call)
        # A leader that was cancelled, or has nothing to share, is replaced once. After that each call runs for itself.
        for _ in range(2):
            with misses.lock:
                found = results.get(key)
                if is_leader := found is None and key not in misses.coming:
                    misses.coming[key] = Future()
                    misses.coming[key].set_running_or_notify_cancel()  # So that no follower's cancellation reaches it.
                shared = misses.coming.get(key)
            if shared and is_leader:
                return await lead(call, key, shared)
            if shared and not found:
                found = await asyncio.wrap_future(shared)
            if found and (result := _copied(found.result)):
                if call.parent or route.holds_secrets or call.context.provide:
                    hold(*found.secrets)
                result.call_id, result.replayed = call.id, True
                return result
        return await inner(call)

    return stage


def _size(kept: _Kept) -> int:
    return len(kept.result.value_json) + sum(len(media.data) for media in kept.result.media)


def _copied(result: Result) -> Result | None:
    """With a value of its own, so that what one caller does to it reaches no other. None if it cannot be copied."""
    twin = copy(result)
    try:
        twin.value = deepcopy(result.value)
    except Exception:
        return None
    return twin
