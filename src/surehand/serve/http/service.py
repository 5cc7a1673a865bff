"""What the requests of one app share."""

from __future__ import annotations

import asyncio
import contextvars
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from contextlib import AbstractAsyncContextManager
from functools import partial
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, Self, TypeVar

from starlette.requests import Request

from surehand.calling.path import drain
from surehand.runtime.threads import answer_of
from surehand.serve.http.callers import Developer, Login
from surehand.serve.http.metrics import Metrics
from surehand.serve.http.replies import Problem
from surehand.skillset import SkillSet

if TYPE_CHECKING:
    from surehand.serve.http.openid import OpenID

T = TypeVar("T")
Part = Callable[["Service"], AbstractAsyncContextManager[T]]


class Room:
    """The count of requests under way, in all and by caller."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.taken = 0
        self.taken_by: Counter[Hashable] = Counter()


class Seat:
    """One request's place in the room, given back at the end of a `with` block."""

    _is_taken = _is_assigned = False

    def __init__(self, room: Room) -> None:
        self._room = room

    def take(self) -> None:
        """Count the request. One too many is refused at once, since a queue would only grow."""
        if self._room.taken >= self._room.size:
            raise Problem("unavailable", "The server is busy. Try again in a moment.")
        self._room.taken += 1
        self._is_taken = True

    def assign(self, owner: Hashable) -> None:
        """Count it as this caller's. Nobody gets more than half the room, so that one runaway agent stops no other."""
        if self._room.taken_by[owner] * 2 >= self._room.size:
            raise Problem("rate_limited", "This user has too many requests under way.")
        self._room.taken_by[owner] += 1
        self._owner, self._is_assigned = owner, True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._room.taken -= self._is_taken
        if self._is_assigned:
            self._room.taken_by[self._owner] -= 1
            if not self._room.taken_by[self._owner]:
                self._room.taken_by.pop(self._owner)


class Service:
    """The skills, the count of requests, and the work that outlasts a request.

    Attributes:
        login: The app's login, as an async function.
        developer: That login, if it is the one of `surehand dev`.
        work: The tasks that `carry_on` began and that have not ended.
    """

    def __init__(
        self,
        skills: SkillSet,
        login: Login,
        max_requests: int,
        *,
        openid: OpenID | None,
        runs_jobs: bool,
        mcp_sessions: bool,
    ) -> None:
        self.own_skills = skills
        self.skills = skills.with_read_result()
        self.login: Callable[[Request], Awaitable[Any]] = (
            login if iscoroutinefunction(login) else partial(answer_of, login)
        )
        self.developer = login if isinstance(login, Developer) else None
        self.openid = openid
        self.runs_jobs = runs_jobs
        self.mcp_sessions = mcp_sessions
        self.room = Room(max_requests)
        self.metrics = Metrics(skills)
        self.work: set[asyncio.Task[Any]] = set()
        self._parts: dict[Part[Any], tuple[asyncio.Future[Any], asyncio.Task[None]]] = {}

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
        await asyncio.gather(*self.work, drain(), return_exceptions=True)
        holders = [holder for _, holder in self._parts.values()]
        for holder in holders:
            holder.cancel()
        await asyncio.gather(*holders, return_exceptions=True)
