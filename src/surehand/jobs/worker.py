"""Runs a store's jobs in this process."""

import asyncio
import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Self, TypeVar

from surehand.calling.faults import logger
from surehand.core.policies import seconds
from surehand.jobs.run import Roles, Rules, Run
from surehand.jobs.schedules import plan
from surehand.runtime.loops import wait_for
from surehand.runtime.threads import in_thread
from surehand.secrets.redaction import redact
from surehand.skillset import SkillSet
from surehand.store import StoreError
from surehand.store.jobs_runs import Runs
from surehand.store.leases import LEASE

T = TypeVar("T")
_BATCH = 500
_CLEAN_UP = 3  # Seconds for an interrupted call to record its key.


class Worker:
    """Use as `with Worker(skills):`, or with `async with`, which runs async handlers on the current loop.

    A process can have one at a time. All the workers of a store must have the same skills.

    Args:
        concurrency: How many jobs each worker of the store runs at once. The last worker to start sets it.
        grace: How late a job with a time may still start. After that it is `missed`.
        timeout: For a skill that sets none of its own.
        drain: How long leaving the block waits for running jobs, before it interrupts them.
        roles: Gives a user's roles when their job is due. Default: the roles that they had at submission.
    """

    def __init__(
        self,
        skills: SkillSet,
        *,
        concurrency: int = 16,
        grace: float | timedelta = 3600,
        timeout: float | timedelta = 3600,
        drain: float | timedelta = 3600,
        roles: Roles | None = None,
    ) -> None:
        if concurrency < 1:
            raise ValueError("The concurrency must be at least 1.")
        self._skills = skills
        self._concurrency = concurrency
        self._rules = Rules(seconds(grace), seconds(timeout), roles)
        self._drain = min(seconds(drain), threading.TIMEOUT_MAX / 2)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._running: set[Run] = set()

    def __enter__(self) -> Self:
        self.id = f"{os.getpid()}-{os.urandom(6).hex()}"
        self._runs = Runs(self._skills.store, self.id)  # First, since it says so if DBOS is not installed.
        from surehand.jobs import engine

        self._engine = engine
        self._draining, self._leaving, self._left = threading.Event(), threading.Event(), threading.Event()
        self._trusts_from = self._prunes_at = 0.0
        self._runs.beat()
        self._threads = [self._every(1.0, self._beat, self._left), self._every(0.25, self._look, self._left)]
        try:
            engine.launch(self._runs.queue.url, self.id, self._concurrency, self._take)
        except BaseException:
            self._leave()
            raise
        self._upkeep = self._every(1.0, self._keep_up, self._draining)
        return self

    def __exit__(self, *_: object) -> None:
        self._draining.set()
        timer = threading.Timer(self._drain, self.interrupt)
        timer.daemon = True
        timer.start()
        try:
            self._upkeep.join(_CLEAN_UP)
            self._engine.shut_down(math.ceil(self._drain) + _CLEAN_UP)
        finally:
            timer.cancel()
            self.interrupt()
            self._leave()

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        return await in_thread(self.__enter__, lambda started: started.error or self.__exit__())

    async def __aexit__(self, *_: object) -> None:
        await in_thread(self.__exit__)
        self._loop = None

    def interrupt(self) -> None:
        """Cut the drain short. Running jobs fare as if this worker had died."""
        self._leaving.set()
        for run in list(self._running):
            run.interrupt()

    def _leave(self) -> None:
        self._left.set()
        for thread in self._threads:
            thread.join(_CLEAN_UP)
        with suppress(StoreError):  # Its lease then lapses.
            self._runs.leave()

    def _take(self, id: str, turn: int) -> None:
        if (job := self._insist(partial(self._runs.begin, id, turn))) is None:
            self._insist(partial(self._runs.fire, id, turn, partial(plan, self._skills.store)))
            return
        run = Run(self._skills, self._runs, self._rules, job)
        self._running.add(run)
        try:
            if self._leaving.is_set():
                raise self._engine.Left
            call = run.call()
            result = asyncio.run_coroutine_threadsafe(call, self._loop).result() if self._loop else wait_for(call)
            if not self._insist(partial(run.conclude, result)):
                if self._leaving.is_set():
                    raise self._engine.Left
                self._take(id, turn)  # Something in this process cancelled it. Nobody else would recover it.
        except Exception as error:  # The application's loop has closed under it.
            raise self._engine.Left from error
        finally:
            self._running.discard(run)

    def _insist(self, work: Callable[[], T]) -> T:
        """An entry must not end before its job's row says how."""
        pause = 0.25
        while True:
            try:
                return work()
            except Exception as error:
                _warn(error)
                if self._leaving.wait(pause := min(pause * 2, 30)):
                    raise self._engine.Left from None

    def _every(self, pause: float, work: Callable[[], None], until: threading.Event) -> threading.Thread:
        def repeat() -> None:
            while not until.is_set():
                try:
                    work()
                except Exception as error:
                    _warn(error)
                until.wait(pause)

        thread = threading.Thread(target=repeat, name="surehand-jobs", daemon=True)
        thread.start()
        return thread

    def _beat(self) -> None:
        try:
            self._runs.beat()
        except StoreError:
            self._trusts_from = time.time() + 2 * LEASE  # After an outage every worker looks dead for a moment.
            raise

    def _look(self) -> None:
        if running := list(self._running):
            cancelling = self._runs.cancelling([run.job.id for run in running])
            for run in running:
                run.flush()
                if run.job.id in cancelling:
                    run.cancel()

    def _keep_up(self) -> None:
        holders = self._engine.holders()  # Before the living are read, or one that has just started would be dead.
        if (dead := holders - self._runs.alive() - {self.id}) and time.time() > self._trusts_from:
            self._engine.recover(dead)
        self._runs.resume()
        if time.time() > self._prunes_at:
            self._prune()

    def _prune(self) -> None:
        from surehand.store.jobs_queue import entry_id

        old = self._runs.expired(_BATCH)
        entries = [entry_id(id, turn) for id, turn in old.items()]
        others = self._engine.prune(entries, time.time() - self._skills.store.keep_jobs, _BATCH)
        if old:
            self._runs.delete(old.keys())
        if max(len(old), others) < _BATCH:
            self._prunes_at = time.time() + 3600


def _warn(error: Exception) -> None:
    logger.warning("The worker will try again. %s", redact(f"{type(error).__name__}: {error}"))
