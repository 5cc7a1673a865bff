"""What the requests of one app share."""

import asyncio
import contextvars
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any, TypeVar

from surehand.serve.http.callers import Login
from surehand.serve.http.replies import Problem
from surehand.skillset import SkillSet

T = TypeVar("T")
Part = Callable[["Service"], AbstractAsyncContextManager[T]]


class Service:
    """The skills, the count of requests, and the work that outlasts a request.

    Attributes:
        work: The tasks that `carry_on` began and that have not ended.
    """

    def __init__(
        self, skills: SkillSet, login: Login, max_requests: int, *, runs_jobs: bool, mcp_sessions: bool
    ) -> None:
        self.skills = skills
        self.login = login
        self.runs_jobs = runs_jobs
        self.mcp_sessions = mcp_sessions
        self.work: set[asyncio.Task[Any]] = set()
        self._most = max_requests
        self._open = 0
        self._open_by_user: Counter[str | None] = Counter()
        self._parts: dict[Part[Any], tuple[asyncio.Future[Any], asyncio.Task[None]]] = {}

    @contextmanager
    def room(self) -> Iterator[None]:
        """Count a request. One too many is refused at once, since a queue would only grow."""
        if self._open >= self._most:
            raise Problem("unavailable", "Nothing ran. The server is busy. Try again in a moment.")
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1

    @contextmanager
    def share(self, user: str | None) -> Iterator[None]:
        """Count a user's request. Nobody gets more than half the room, so that one runaway agent stops no other."""
        if self._open_by_user[user] * 2 >= self._most:
            raise Problem("rate_limited", "Nothing ran. This user has too many requests under way.")
        self._open_by_user[user] += 1
        try:
            yield
        finally:
            self._open_by_user[user] -= 1
            if not self._open_by_user[user]:
                del self._open_by_user[user]

    async def carry_on(self, work: Coroutine[Any, Any, T]) -> T:
        """Await work that must end even if the request is cancelled, as some servers do when the client leaves."""
        task = asyncio.create_task(work)
        self.work.add(task)
        task.add_done_callback(self.work.remove)
        return await asyncio.shield(task)

    async def part(self, opener: Part[T]) -> T:
        """What `opener` yields. It is opened at its first use, since a mounted app has no lifespan, and then kept."""
        ready, holder = self._parts.get(opener, (None, None))
        if ready is None or holder is None or holder.done():
            ready = asyncio.get_running_loop().create_future()
            # A task of its own, because a task group must be left by the task that entered it.
            self._parts[opener] = ready, asyncio.create_task(self._hold(opener, ready), context=contextvars.Context())
        opened: T = await asyncio.shield(ready)
        return opened

    async def _hold(self, opener: Part[T], ready: asyncio.Future[T]) -> None:
        try:
            async with opener(self) as opened:
                ready.set_result(opened)
                await asyncio.Event().wait()
        except Exception as error:
            if ready.done():
                raise
            ready.set_exception(error)
        finally:
            ready.cancel()

    async def drain(self) -> None:
        """Let the work end, and then close the parts."""
        await asyncio.gather(*self.work, return_exceptions=True)
        holders = [holder for _, holder in self._parts.values()]
        for holder in holders:
            holder.cancel()
        await asyncio.gather(*holders, return_exceptions=True)
