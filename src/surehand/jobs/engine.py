"""DBOS, set up so that it neither loses nor repeats work. It hands each entry of the queue to one worker."""

import contextvars
import threading
from collections.abc import Callable, Collection
from datetime import UTC, datetime

from dbos import DBOS, DBOSPortableJSONSerializer

from surehand.jobs.queue import NAME, SCHEMA, VERSION

POLL_SECONDS = 0.25
_only_one = threading.Lock()


class Left(BaseException):
    """Leaves an entry pending, for another worker to recover. DBOS would record an `Exception` as its end."""


def launch(url: str, worker: str, concurrency: int, take: Callable[[str, int], None]) -> None:
    """Call `take(id, turn)` in a thread for each entry that is due."""
    taken = RuntimeError("This process already runs DBOS, and it can run only one. Start the worker in another.")
    if not _only_one.acquire(blocking=False):
        raise taken
    try:
        DBOS(
            config={
                "name": NAME,
                "system_database_url": url,
                "dbos_system_schema": SCHEMA,
                "application_version": VERSION,
                "executor_id": worker,  # With the default, a process that starts would run another's jobs again.
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "sys_db_pool_size": 8,
                "log_level": "WARNING",
            }
        )
        if DBOS.executor_id != worker:  # The application's own, which is not ours to stop.
            raise taken
    except BaseException:
        _only_one.release()
        raise

    @DBOS.workflow(name=NAME, max_recovery_attempts=None)
    def entry(id: str, turn: int) -> None:
        # In an empty context, so that DBOS does not take a handler for a part of this workflow.
        contextvars.Context().run(take, id, turn)
        DBOS.wake_queue(NAME)

    try:
        DBOS.launch()
        DBOS.register_queue(
            NAME, worker_concurrency=concurrency, polling_interval_sec=POLL_SECONDS, on_conflict="always_update"
        )
    except BaseException:
        shut_down(0)
        raise


def shut_down(seconds: int) -> None:
    """Take no more entries, and wait this long for those under way."""
    try:
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=seconds)
    finally:
        _only_one.release()


def holders() -> set[str]:
    """The workers that have entries under way."""
    pending = DBOS.list_workflows(status="PENDING", queue_name=NAME, load_input=False, load_output=False)
    return {entry.executor_id for entry in pending if entry.executor_id}


def recover(workers: Collection[str]) -> None:
    """Put the entries of these workers back in the queue."""
    DBOS.recover_workflows(list(workers))


def prune(entries: list[str], older_than: float, limit: int) -> int:
    """Delete these entries, and some that are old and finished. Returns how many of the latter."""
    before = datetime.fromtimestamp(max(older_than, 0), UTC).isoformat()
    old = DBOS.list_workflows(status="SUCCESS", end_time=before, limit=limit, load_input=False, load_output=False)
    if doomed := entries + [entry.workflow_id for entry in old]:
        DBOS.delete_workflows(doomed)
    return len(old)
