"""Submit jobs, follow them and cancel them."""

import asyncio
import builtins
import math
import os
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Protocol, TypedDict, TypeVar, Unpack

from surehand.calling.terms import PLAIN, Terms
from surehand.core.context import Arguments, Context
from surehand.core.job import Job, JobState
from surehand.core.result import Failure, Result
from surehand.errors import SkillError
from surehand.runtime.loops import wait_for
from surehand.secrets.redaction import redact
from surehand.store import Store
from surehand.store.base import in_store
from surehand.text import dumps

if TYPE_CHECKING:
    from surehand.jobs.table import JobTable

T = TypeVar("T")


class Skills(Protocol):
    """What jobs need of a `SkillSet`."""

    @property
    def store(self) -> Store: ...

    async def call(
        self, name: str, arguments: Arguments, *, context: Context | None, key: str | None, terms: Terms
    ) -> Result: ...


class Submission(TypedDict, total=False):
    """The keyword options of `Jobs.submit`."""

    at: datetime | str | None
    cron: str | None
    key: str | None
    context: Context | None
    terms: Terms


class Filters(TypedDict, total=False):
    """The keyword options of `Jobs.list`."""

    context: Context | None
    state: JobState | None
    skill: str | None
    schedule_id: str | None
    tenant: str | None
    before: str | None
    limit: int


class Jobs:
    """The jobs in a set's store. A `Worker` runs them.

    With a `context`, a method sees only the jobs of that user; with none, everyone's. If the store cannot be used,
    `submit` answers `unavailable` and the others raise `StoreError`.
    """

    def __init__(self, skills: Skills) -> None:
        self._skills = skills

    async def submit(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        at: datetime | str | None = None,
        cron: str | None = None,
        key: str | None = None,
        context: Context | None = None,
        terms: Terms = PLAIN,
    ) -> Result:
        """Check a call now, and have a worker run it. The result's value is the `Job`.

        Args:
            at: When to run: a time, or a phrase such as "明天上午9点". Default: now.
            cron: Run again and again, on a schedule of five fields in the caller's zone.
            key: A repeat of the request under this key gets the same job.
        """
        terms = replace(terms, path="submit", at=at, cron=cron)
        return await self._skills.call(name, arguments, context=context, key=key, terms=terms)

    async def get(self, id: str, *, context: Context | None = None) -> Job | None:
        """The job, or None if there is none with this id."""
        return await self._read(lambda table: table.get(id, context))

    async def list(
        self,
        *,
        context: Context | None = None,
        state: JobState | None = None,
        skill: str | None = None,
        schedule_id: str | None = None,
        tenant: str | None = None,
        before: str | None = None,
        limit: int = 50,
    ) -> builtins.list[Job]:
        """Up to `limit` jobs, newest first. For the next page, give the last one's id as `before`."""
        wanted = {"skill": skill, "schedule_id": schedule_id, "tenant": tenant}
        return await self._read(lambda table: table.page(context, limit, before, state, **wanted)) or []

    async def cancel(self, id: str, *, context: Context | None = None) -> Result:
        """End a job that waits, or ask a running read or workflow to stop. The result's value is the `Job`."""
        call_id = os.urandom(6).hex()
        try:
            job = await in_store(lambda: table_of(self._skills.store).cancel(id, context))
        except SkillError as error:
            return Result(call_id, error=Failure(error.code, redact(error.message)))
        return Result(call_id, job, dumps(job.brief()))

    async def wait(self, id: str, *, timeout: float = math.inf, context: Context | None = None) -> Job | None:
        """The job once it has ended, or as it stands after `timeout` seconds."""
        ends, pause = time.monotonic() + timeout, 0.01
        while (job := await self.get(id, context=context)) and not job.has_ended and time.monotonic() < ends:
            await asyncio.sleep(min(pause := min(pause * 1.5, 0.5), ends - time.monotonic()))
        return job

    def submit_sync(self, name: str, arguments: Arguments = None, **options: Unpack[Submission]) -> Result:
        """`submit`, for code that is not async."""
        return wait_for(self.submit(name, arguments, **options))

    def get_sync(self, id: str, *, context: Context | None = None) -> Job | None:
        """`get`, for code that is not async."""
        return wait_for(self.get(id, context=context))

    def list_sync(self, **filters: Unpack[Filters]) -> builtins.list[Job]:
        """`list`, for code that is not async."""
        return wait_for(self.list(**filters))

    def cancel_sync(self, id: str, *, context: Context | None = None) -> Result:
        """`cancel`, for code that is not async."""
        return wait_for(self.cancel(id, context=context))

    def wait_sync(self, id: str, *, timeout: float = math.inf, context: Context | None = None) -> Job | None:
        """`wait`, for code that is not async."""
        return wait_for(self.wait(id, timeout=timeout, context=context))

    async def _read(self, read: Callable[["JobTable"], T]) -> T | None:
        store = self._skills.store
        return await in_store(lambda: read(table_of(store)) if store.exists else None)


def table_of(store: Store) -> "JobTable":
    """The store's jobs. It blocks, since the first use imports SQLAlchemy."""
    from surehand.jobs.table import JobTable

    return store.part(JobTable)
