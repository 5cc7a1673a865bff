"""Threads for code that blocks.

A `ThreadPoolExecutor` will not do: stuck work fills its fixed size, and the interpreter waits for it at exit. These
are daemon threads, and one more is started whenever none is idle.
"""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from surehand.calling.gate import wake

T = TypeVar("T")
_IDLE_SECONDS = 30.0
_idle: list["_Worker"] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class _Job(Generic[T]):
    value: T

    def __init__(self, function: Callable[[], T]) -> None:
        self.function = function
        self.variables = contextvars.copy_context()
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.error: BaseException | None = None

    def run(self) -> None:
        try:
            self.value = self.variables.run(self.function)
        except BaseException as error:
            self.error = error


class _Worker:
    job: "_Job[object] | None"

    def __init__(self) -> None:
        self.has_work = threading.Lock()
        self.has_work.acquire()
        threading.Thread(target=self._serve, name="surehand-worker", daemon=True).start()

    def _serve(self) -> None:
        while self.has_work.acquire(timeout=_IDLE_SECONDS) or self._still_wanted():
            job, self.job = self.job, None
            assert job is not None
            job.run()
            _idle.append(self)  # Before the caller wakes, so that its next call finds this thread.
            wake(job.done)
            del job

    def _still_wanted(self) -> bool:
        try:
            _idle.remove(self)
        except ValueError:  # Taken in this very moment.
            return self.has_work.acquire()
        return False


async def in_thread(function: Callable[[], T]) -> T:
    """Run `function` in a thread. If the caller is cancelled, the function runs on alone."""
    job = _Job(function)
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _Worker()
    worker.job = job  # type: ignore[assignment]
    worker.has_work.release()
    await job.done
    if job.error is not None:
        raise job.error
    return job.value
