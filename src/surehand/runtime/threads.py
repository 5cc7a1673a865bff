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

from surehand.runtime.semaphore import wake

T = TypeVar("T")
_IDLE_SECONDS = 30.0
_idle: list["_Worker"] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class Job(Generic[T]):
    """A function on its way through a thread. `then` is called in that thread, once it is free for other work."""

    value: T

    def __init__(self, function: Callable[[], T], then: Callable[["Job[T]"], object]) -> None:
        self.function = function
        self.then = then
        self.variables = contextvars.copy_context()
        self.error: BaseException | None = None

    def start(self) -> None:
        try:
            worker = _idle.pop()
        except IndexError:
            worker = _Worker()
        worker.run = self._run
        worker.has_work.release()

    def result(self) -> T:
        """What the function returned. What it raised is raised."""
        if self.error is not None:
            raise self.error
        return self.value

    def _run(self, worker: "_Worker") -> None:
        try:
            self.value = self.variables.run(self.function)
        except BaseException as error:
            self.error = error
        _idle.append(worker)  # Before the caller wakes, so that its next call finds this thread.
        self.then(self)


class _Worker:
    run: Callable[["_Worker"], None]

    def __init__(self) -> None:
        self.has_work = threading.Lock()
        self.has_work.acquire()
        threading.Thread(target=self._serve, name="surehand-worker", daemon=True).start()

    def _serve(self) -> None:
        while self.has_work.acquire(timeout=_IDLE_SECONDS) or self._still_wanted():
            self.__dict__.pop("run")(self)

    def _still_wanted(self) -> bool:
        try:
            _idle.remove(self)
        except ValueError:  # Taken in this very moment.
            return self.has_work.acquire()
        return False


async def in_thread(function: Callable[[], T], late: Callable[[Job[T]], object] | None = None) -> T:
    """Run `function` in a thread. If the caller is cancelled it runs on, and `late` gets its job in the end."""
    done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    second = threading.Lock()  # Of the thread's end and the caller's leaving, whichever comes second calls `late`.

    def hand_over(job: Job[T]) -> None:
        if late and not second.acquire(blocking=False):
            Job(lambda: late(job), lambda _: None).start()

    def ended(job: Job[T]) -> None:
        hand_over(job)
        wake(done)

    job = Job(function, ended)
    job.start()
    try:
        await done
    except BaseException:
        hand_over(job)
        raise
    return job.result()
