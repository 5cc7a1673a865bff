"""Runs a store's jobs in this process."""

import asyncio
import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self, TypeVar

from sqlalchemy import Row

from surehand.calling.call import new_call_id
from surehand.calling.faults import logger
from surehand.core.policies import seconds
from surehand.jobs.client import Skills
from surehand.jobs.run import JobRun, Roles, Rules
from surehand.jobs.table import REQUEST, JobTable, ending, failure, new_row, read_zone
from surehand.jobs.times import firing
from surehand.ledger.entry import LEASE
from surehand.runtime.loops import wait_for
from surehand.runtime.threads import in_thread
from surehand.secrets.redaction import redact
from surehand.store.base import StoreError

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
        roles: Gives a user's roles when their job is due, from the user and, if the job has one, the tenant.
            Default: the roles that they had at submission.
    """

    def __init__(
        self,
        skills: Skills,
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
        self._running: set[JobRun] = set()

    def __enter__(self) -> Self:
        self.id = f"{os.getpid()}-{os.urandom(6).hex()}"
        self._ledger, self._table = self._skills.store.keys, self._skills.store.part(JobTable)
        queue = self._table.queue  # First, since it says so if DBOS is not installed.
        from surehand.jobs import engine

        self._engine = engine
        self._draining, self._leaving, self._left = threading.Event(), threading.Event(), threading.Event()
        self._trusts_from = self._prunes_at = 0.0
        self._table.beat(self.id)
        self._threads = [self._every(1.0, self._beat, self._left), self._every(0.25, self._look, self._left)]
        try:
            engine.launch(queue.url, self.id, self._concurrency, self._take)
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
            self._table.leave(self.id)

    def _take(self, id: str, turn: int) -> None:
        """Run one turn of a job. It returns only once the store says what came of that."""
        while True:
            call_id = new_call_id()
            job = self._insist(
                partial(self._ledger.transact, partial(self._table.take, id=id, turn=turn, call_id=call_id))
            )
            if job is None:
                return
            if job.cron:
                self._insist(partial(self._table.fire, job, self._plan))
                return
            if job.call_id == call_id and self._run(job):
                return
            # Its last worker's lease has not lapsed yet, or something in this process cancelled it.
            if self._leaving.wait(0.25):
                raise self._engine.Left

    def _run(self, job: Row[Any]) -> bool:
        """Returns False if the job was interrupted, and is left for another run."""
        self._ledger.keep_alive(job.call_id)
        run = JobRun(self._skills, self._rules, job)
        self._running.add(run)
        try:
            if self._leaving.is_set():
                run.interrupt()
            call = run.call()
            asyncio.run_coroutine_threadsafe(call, self._loop).result() if self._loop else wait_for(call)
        except Exception as error:  # The application's loop has closed under it.
            self._ledger.close(job.call_id, None)
            raise self._engine.Left from error
        finally:
            self._running.discard(run)
        gives_up = time.monotonic() + _CLEAN_UP
        while self._ledger.whereabouts(job.call_id) == "closing":
            time.sleep(0.01)
            if self._leaving.is_set() and time.monotonic() > gives_up:
                raise self._engine.Left
        return not run.is_handed_back

    def _plan(self, schedule: Row[Any]) -> tuple[list[dict[str, Any]], float]:
        """A schedule's jobs to add, and its next firing. Of several that are overdue, only the last may run."""
        zone = read_zone(schedule.zone)
        now = datetime.fromtimestamp(max(time.time(), schedule.due) + 0.001, zone)
        last = max(firing(schedule.cron, now, back=True).timestamp(), schedule.due)
        request = {name: getattr(schedule, name) for name in REQUEST}
        rows = [new_row(request, due, schedule_id=schedule.id) for due in sorted({schedule.due, last})]
        if len(rows) > 1:
            cause = f"No worker took this firing, or any other before {datetime.fromtimestamp(last, zone).isoformat()}."
            rows[0] |= ending("missed", failure("timeout", cause, nothing_ran=True), self._skills.store.keep_jobs)
        return rows, firing(schedule.cron, now).timestamp()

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
            self._table.beat(self.id)
        except StoreError:
            self._trusts_from = time.time() + 2 * LEASE  # After an outage every worker looks dead for a moment.
            raise

    def _look(self) -> None:
        if running := list(self._running):
            cancelling = self._table.cancelling([run.job.id for run in running])
            for run in running:
                run.flush()
                if run.job.id in cancelling:
                    run.cancel()

    def _keep_up(self) -> None:
        holders = self._engine.holders()  # Before the living are read, or one that has just started would be dead.
        if (dead := holders - self._table.workers() - {self.id}) and time.time() > self._trusts_from:
            self._engine.recover(dead)
        self._table.resume()
        if time.time() > self._prunes_at:
            self._prune()

    def _prune(self) -> None:
        from surehand.jobs.queue import entry_id

        old = self._table.expired(_BATCH)
        entries = [entry_id(id, turn) for id, turn in old.items()]
        others = self._engine.prune(entries, time.time() - self._skills.store.keep_jobs, _BATCH)
        if old:
            self._table.delete(old.keys())
        if max(len(old), others) < _BATCH:
            self._prunes_at = time.time() + 3600


def _warn(error: Exception) -> None:
    logger.warning("The worker will try again. %s", redact(f"{type(error).__name__}: {error}"))
