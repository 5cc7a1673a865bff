"""A worker inside the server. It starts with the first job, so that a server with no jobs never loads the engine."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING

from surehand.calling.faults import logger
from surehand.errors import SkillError
from surehand.jobs.client import Jobs
from surehand.runtime.threads import in_thread
from surehand.secrets.redaction import redact
from surehand.serve.http.service import Service
from surehand.store import StoreError

if TYPE_CHECKING:
    from surehand.jobs.worker import Worker

_LOOK_SECONDS = 2


async def start_worker(service: Service) -> None:
    """Start it, unless it runs or is not wanted."""
    if service.runs_jobs:
        await service.part(_worker)


async def await_jobs(service: Service) -> None:
    """Start it once the store has a job: one from before a restart, or one that came through another door."""
    jobs = Jobs(service.skills)
    while service.runs_jobs:
        with suppress(StoreError):
            if await jobs.list(state="scheduled", limit=1) or await jobs.list(state="running", limit=1):
                return await start_worker(service)
        await asyncio.sleep(_LOOK_SECONDS)
    return None


def _import_worker() -> "type[Worker]":
    from surehand.jobs.worker import Worker

    return Worker


@asynccontextmanager
async def _worker(service: Service) -> AsyncIterator[None]:
    """A `StoreError` is raised, and so it is tried again. Where no worker can ever run, the server goes on without."""
    worker_class = await in_thread(_import_worker)
    async with AsyncExitStack() as stack:
        try:
            await stack.enter_async_context(worker_class(service.own_skills, drain=service.skills.limits.timeout))
        except (SkillError, RuntimeError) as error:
            logger.warning("This server runs no jobs. %s", redact(str(error)))
        yield
