"""Rates and the concurrency cap, shared between processes through Redis. Its clock is the only one that counts."""

import asyncio
import os
import random
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import monotonic
from typing import Any

from surehand.arguments.fingerprint import digest
from surehand.calling.call import Call
from surehand.calling.faults import logger
from surehand.calling.rates import Limiter
from surehand.core.context import Owner
from surehand.core.extras import needs_extra
from surehand.core.policies import RateLimit
from surehand.errors import SkillError
from surehand.runtime.semaphore import Semaphore
from surehand.runtime.threads import in_thread, start
from surehand.secrets.redaction import learn_url, redact

with needs_extra("redis", "Sharing a rate through Redis"):
    from redis import BlockingConnectionPool, Redis, RedisError

# A key is a list of starts, newest first. ARGV has the calls and the milliseconds of each key's rate.
_TAKE_CALL = """
local time = redis.call('TIME')
local now, wait = time[1] * 1000 + math.floor(time[2] / 1000), 0
for at, key in ipairs(KEYS) do
    local oldest = redis.call('LINDEX', key, ARGV[2 * at - 1] - 1)
    if oldest then wait = math.max(wait, oldest + ARGV[2 * at] - now) end
end
if wait > 0 then return wait end
for at, key in ipairs(KEYS) do
    redis.call('LPUSH', key, now)
    redis.call('LTRIM', key, 0, ARGV[2 * at - 1] - 1)
    redis.call('PEXPIRE', key, ARGV[2 * at])
end
return 0
"""

# A place lapses at its call's deadline, so that a process which dies gives its places back.
_TAKE_PLACE = """
local time = redis.call('TIME')
local now = time[1] + time[2] / 1000000
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end
redis.call('ZADD', KEYS[1], now + ARGV[3], ARGV[2])
return 1
"""
_LONGEST_PLACE = 86400
_CONNECTIONS = 16
_PATIENCE = 5
_RENEW_SECONDS = 0.3


class SharedLimiter(Limiter):
    """While Redis cannot be reached, calls are refused: a limit that is not known is not kept."""

    def __init__(self, name: str, policy: RateLimit, url: str) -> None:
        super().__init__(policy)
        learn_url(url)
        patience = dict.fromkeys(("timeout", "socket_timeout", "socket_connect_timeout"), _PATIENCE)
        self._redis = Redis(connection_pool=BlockingConnectionPool.from_url(url, **patience))
        self._askers = Semaphore(_CONNECTIONS)
        self._name = name
        self._concurrency = policy.concurrency

    async def take(self, user: Owner) -> float:
        if not self.windows:
            return 0
        # With the rate in the key, processes that differ about it during a deploy do not trim each other's lists.
        names = [digest(self._name, w.calls, w.seconds, w.per_user and [user]) for w in self.windows]
        rates = [number for window in self.windows for number in (window.calls, window.seconds * 1000)]
        return await self._ask(_TAKE_CALL, [f"surehand/rate/{name}" for name in names], rates) / 1000

    @asynccontextmanager
    async def place(self, call: Call) -> AsyncIterator[None]:
        if not self._concurrency:
            yield
            return
        places = f"surehand/places/{digest(self._name)}"
        holder = os.urandom(12).hex()  # Not the call's id: its next try may begin before this place is given back.

        def give_back(_: object = None) -> None:
            with suppress(RedisError):
                self._redis.zrem(places, holder)

        def keep_until_the_thread_ends(late: Future[Any]) -> None:
            while not wait([late], timeout=_RENEW_SECONDS).done:
                with suppress(RedisError):
                    self._redis.zadd(places, {holder: self._redis.time()[0] + 3})
            give_back()

        async def take() -> int:
            seconds = min(call.ends - monotonic(), _LONGEST_PLACE) + 1
            return await self._ask(_TAKE_PLACE, [places], [self._concurrency, holder, seconds], give_back)

        async with super().place(call):  # So that no more of this process's calls poll than could run.
            while not await take():
                await asyncio.sleep(random.uniform(0.02, 0.06))
            try:
                yield
            finally:
                if call.late:
                    start(partial(keep_until_the_thread_ends, call.late))
                else:  # Not awaited, so that the deadline cannot take a result that is in. Exit waits for it.
                    threading.Thread(target=give_back, name="surehand-place", daemon=False).start()

    async def _ask(
        self, script: str, keys: list[str], values: list[Any], late: Callable[[object], None] | None = None
    ) -> int:
        await self._askers.acquire()
        try:
            answer: Any = await in_thread(lambda: self._redis.eval(script, len(keys), *keys, *values), late)
            return int(answer)
        except RedisError as error:
            logger.error("The rate limit of %s cannot be checked: %s", self._name, redact(str(error)))
            raise SkillError("The rate limit cannot be checked at the moment.", "unavailable") from None
        finally:
            self._askers.release()
