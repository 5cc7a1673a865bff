"""Rates and the concurrency cap, shared between processes through Redis."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import TypeVar

from limits.storage import RedisStorage

from surehand.arguments.fingerprint import digest
from surehand.calling.call import Call
from surehand.calling.faults import logger
from surehand.calling.rate import Limiter
from surehand.calling.threads import Job, in_thread
from surehand.core.errors import DefinitionError, SkillError
from surehand.core.policies import RateLimit
from surehand.core.secrets import learn_url, redact

try:
    from redis import Redis, RedisError
except ImportError:
    raise DefinitionError("Sharing a rate through Redis needs surehand's `redis` extra.") from None

T = TypeVar("T")

# A place lapses at its call's deadline, so that a process which dies gives its places back.
_TAKE_PLACE = """
local now = tonumber(redis.call('TIME')[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end
redis.call('ZADD', KEYS[1], now + tonumber(ARGV[3]), ARGV[2])
return 1
"""
_LONGEST_PLACE = 86400


class SharedLimiter(Limiter):
    """While Redis cannot be reached, calls are refused: a limit that is not known is not kept."""

    def __init__(self, name: str, policy: RateLimit, url: str) -> None:
        learn_url(url)
        patience = {"socket_timeout": 5, "socket_connect_timeout": 5}
        self.redis = Redis.from_url(url, **patience)
        super().__init__(name, policy, RedisStorage(url, connection_pool=self.redis.connection_pool))
        self.concurrency = policy.concurrency
        self.places = f"surehand/places/{digest(name)}"

    async def take(self, user: str | None) -> float | None:
        return await self._ask(lambda: self.take_now(user)) if self.rates else None

    @asynccontextmanager
    async def place(self, call: Call) -> AsyncIterator[None]:
        if not self.concurrency:
            yield
            return

        def take() -> object:
            seconds = min(call.ends - monotonic(), _LONGEST_PLACE) + 2
            return self.redis.eval(_TAKE_PLACE, 1, self.places, str(self.concurrency), call.id, str(seconds))

        def give_back(_: object = None) -> None:
            with suppress(RedisError):
                self.redis.zrem(self.places, call.id)

        async with super().place(call):  # So that no more of this process's calls poll than could run.
            while not await self._ask(take, give_back):
                await asyncio.sleep(random.uniform(0.02, 0.06))
            try:
                yield
            finally:
                Job(give_back, lambda _: None).start()  # Not awaited: the deadline must not take a result that is in.

    async def _ask(self, question: Callable[[], T], late: Callable[[object], None] | None = None) -> T:
        try:
            return await in_thread(question, late)
        except RedisError as error:
            logger.error("The rate limit of %s cannot be checked: %s", self.name, redact(str(error)))
            raise SkillError("Nothing ran. The rate limit cannot be checked at the moment.", "unavailable") from None
