"""Threads for code that blocks.

A `ThreadPoolExecutor` will not do: stuck work fills its fixed size, and the interpreter waits for it at exit. These
are daemon threads, and one more is started whenever none is idle.

gevent may patch the standard library after this module is imported, as under `gunicorn --preload`. So queues and thread
ids are looked up when they are used, and no lock is held while a thread starts.
"""

import asyncio
import contextvars
import queue
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from time import perf_counter
from typing import Any, Generic, TypeVar

from surehand.runtime.forks import after_fork
from surehand.runtime.semaphore import wake

T = TypeVar("T")

_IDLE_SECONDS = 30.0
_QUICK_SECONDS = 50e-6
_LONGEST_WAIT = 500e-6
_idle: list["_Thread"] = []
after_fork(_idle.clear)
_pinned: dict[int, "PinnedThread"] = {}  # By the id of the thread.
after_fork(_pinned.clear)


def spawn(function: Callable[[], object], name: str) -> None:
    """Start a thread that the process does not wait for. Hold no lock: under gevent, others run meanwhile."""
    threading.Thread(target=function, name=name, daemon=True).start()


class Work(Generic[T]):
    """A function on its way through a thread. `then` is called in that thread, once it is free for other work."""

    value: T
    seconds: float

    def __init__(self, function: Callable[[], T], then: Callable[["Work[T]"], object]) -> None:
        self.function = function
        self.then = then
        self.variables = contextvars.copy_context()
        self.error: BaseException | None = None

    def run(self) -> None:
        began = perf_counter()
        try:
            self.value = self.variables.run(self.function)
        except BaseException as error:
            self.error = error
        self.seconds = perf_counter() - began

    def result(self) -> T:
        """What the function returned. What it raised is raised."""
        if self.error is not None:
            raise self.error
        return self.value


Runner = Callable[[Work[Any]], None]
"""Finds a thread for some work, and returns at once."""


class _Thread:
    work: Work[Any]

    def __init__(self) -> None:
        self.has_work = threading.Lock()
        self.has_work.acquire()
        spawn(self._serve, "surehand-worker")

    def _serve(self) -> None:
        while self.has_work.acquire(timeout=_IDLE_SECONDS) or self._is_still_wanted():
            self._do(self.__dict__.pop("work"))

    def _do(self, work: Work[Any]) -> None:
        work.run()
        _idle.append(self)  # Before the caller wakes, so that its next call finds this thread.
        work.then(work)

    def _is_still_wanted(self) -> bool:
        try:
            _idle.remove(self)
        except ValueError:  # Taken in this very moment.
            return self.has_work.acquire()
        return False


def any_thread(work: Work[Any]) -> None:
    """Run the work on an idle thread, or on a new one."""
    try:
        thread = _idle.pop()
    except IndexError:
        thread = _Thread()
    thread.work = work
    thread.has_work.release()


def run_here(work: Work[Any]) -> None:
    """Run the work in this thread, where it is known not to block."""
    work.run()
    work.then(work)


class Lane:
    """A queue that at most so many threads work through."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._queue: deque[Work[Any]] = deque()
        self._busy = 0

    def __call__(self, work: Work[Any]) -> None:
        with self._lock:
            self._queue.append(work)
            if self._busy == self._threads:
                return
            self._busy += 1
        try:
            any_thread(Work(self._drain, _nothing))
        except RuntimeError:  # No thread is to be had.
            with self._lock:
                self._busy -= 1
            raise

    def _drain(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._busy -= 1
                    return
                work = self._queue.popleft()
            run_here(work)


class PinnedThread:
    """One thread, for objects that work only in the thread that made them. It is kept until `finish`."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Work[Any] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._load = 0
        self._inbox: queue.SimpleQueue[Work[Any] | None] | None = None  # Set while its work only waits.
        any_thread(Work(self._serve, _nothing))

    def __call__(self, work: Work[Any]) -> None:
        """Work that comes while the thread is busy goes to another, since the busy work may be waiting for it."""
        with self._lock:
            if self._inbox:
                self._inbox.put(work)
                self._inbox = None
            elif self._load:
                any_thread(work)
            else:
                self._load += 1
                self._queue.put(work)

    def finish(self, work: Work[Any]) -> None:
        """Run this work after whatever the thread is doing, and then give the thread back."""
        with self._lock:
            self._load += 2  # It never comes down to zero again.
            self._queue.put(work)
            self._queue.put(None)

    def _serve(self) -> None:
        _pinned[threading.get_ident()] = self
        while work := self._queue.get():
            work.run()
            with self._lock:
                self._load -= 1
            work.then(work)
        _pinned.pop(threading.get_ident(), None)

    def _serve_until(self, future: Future[Any], inbox: queue.SimpleQueue[Work[Any] | None]) -> None:
        future.add_done_callback(lambda _: inbox.put(None))
        while work := inbox.get():
            work.run()
            self._inbox = inbox
            work.then(work)
        with self._lock:
            self._inbox = None
        if not inbox.empty() and (work := inbox.get()):
            any_thread(work)


def serving(begin: Callable[[], Future[T]]) -> Future[T]:
    """Begin something elsewhere. A pinned thread waits for it here, and meanwhile does the work that it is sent."""
    pinned = _pinned.get(threading.get_ident())
    if pinned is None:
        return begin()
    inbox = pinned._inbox = queue.SimpleQueue()
    future = begin()
    pinned._serve_until(future, inbox)
    return future


def start(function: Callable[[], T], runner: Runner = any_thread) -> Future[T]:
    """Begin `function` in a thread. It runs to its end, whatever becomes of those who wait for the future."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def ended(work: Work[T]) -> None:
        if work.error is None:
            future.set_result(work.value)
        else:
            future.set_exception(work.error)

    runner(Work(function, ended))
    return future


class Pace:
    """Whether a function's last run was so short that the next is better waited for than awaited.

    The way through the event loop takes longer than such a run, so the loop loses nothing by the wait.
    """

    is_quick = False


async def in_thread(
    function: Callable[[], T],
    late: Callable[[Work[T]], object] | None = None,
    runner: Runner = any_thread,
    left: Callable[[], object] | None = None,
    pace: Pace | None = None,
) -> T:
    """Run `function` in a thread. If the caller is cancelled it runs on: `left` is called, and in the end `late`."""
    done: asyncio.Future[None] | None = None
    finished = threading.Lock()
    finished.acquire()
    second = threading.Lock()  # Of the thread's end and the caller's leaving, whichever comes second calls `late`.

    def hand_over(work: Work[T]) -> None:
        if late and not second.acquire(blocking=False):
            any_thread(Work(partial(late, work), _nothing))

    def ended(work: Work[T]) -> None:
        if pace:
            pace.is_quick = work.seconds < _QUICK_SECONDS
        hand_over(work)
        finished.release()
        if done is not None:
            wake(done)

    work = Work(function, ended)
    runner(work)
    try:
        if not (pace and pace.is_quick and finished.acquire(timeout=_LONGEST_WAIT)):
            if pace and finished.locked():
                pace.is_quick = False
            done = asyncio.get_running_loop().create_future()
            if finished.locked():  # Then the thread has yet to look for that future.
                await done
    except BaseException:
        if left:
            left()
        hand_over(work)
        raise
    return work.result()


async def answer_of(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function of the host's, in a thread unless it is async."""
    asked = partial(function, *arguments)
    answer = asked() if iscoroutinefunction(function) else await in_thread(asked)
    return await answer if isawaitable(answer) else answer


def _nothing(work: Work[Any]) -> None:
    pass
