"""Records are written in batches by a thread, so that no call waits for the disk, or for SQLAlchemy's import."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any
from weakref import WeakSet

from surehand.runtime.forks import after_fork, no_fork
from surehand.store.base import StoreError

_GATHER_SECONDS = 0.2
_MOST_WAITING = 50_000
_BATCH = 1000
_PATIENCE = 3.0  # With a store that has stopped taking records, at a flush or at exit.
_FIRST_PATIENCE = 12.0  # The first batch has to open the store.

logger = logging.getLogger("surehand")


class Recorder:
    """The queue of one store."""

    def __init__(self, write: Callable[[list[dict[str, Any]]], None]) -> None:
        self._write = write
        self.observers: WeakSet[Callable[[list[dict[str, Any]]], None]] = WeakSet()  # They see each batch.
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._waiting: deque[dict[str, Any]] = deque()
        self._added = self._ended = self._dropped = 0
        self._hurry = threading.Event()
        self._writer: threading.Thread | None = None
        self._stuck_at: float | None = None  # When the batch that is being written counts as stuck.

    def add(self, record: dict[str, Any]) -> None:
        """Queue a record."""
        with self._lock:
            if len(self._waiting) >= _MOST_WAITING:
                self._dropped += 1
                return
            self._waiting.append(record)
            self._added += 1
            if self._writer:
                return
            writer = self._writer = threading.Thread(target=self._write_all, name="surehand-records", daemon=True)
        try:
            writer.start()
        except RuntimeError:  # The process is ending.
            self._hurry.set()
            self._write_all()
            return
        # The process waits for this one, since a multiprocessing child runs no exit hooks.
        threading.Thread(target=self._wait_for, args=(writer,), name="surehand-records-exit", daemon=False).start()

    def flush(self) -> None:
        """Wait until what is queued has been written, unless the store is stuck."""
        added = self._added
        while self._ended < added and (writer := self._writer) and not self._is_stuck():
            self._hurry.set()
            if writer.is_alive():
                writer.join(0.01)

    def _wait_for(self, writer: threading.Thread) -> None:
        while writer.is_alive() and (threading.main_thread().is_alive() or not self._is_stuck()):
            writer.join(0.1)

    def _is_stuck(self) -> bool:
        stuck_at = self._stuck_at
        return stuck_at is not None and monotonic() > stuck_at

    def _write_all(self) -> None:
        while True:
            if len(self._waiting) < _BATCH:
                self._hurry.wait(_GATHER_SECONDS)
            self._hurry.clear()
            self._write_batch([self._waiting.popleft() for _ in range(min(_BATCH, len(self._waiting)))])
            with self._lock:
                if not self._waiting:
                    self._writer = None
                    return

    def _write_batch(self, batch: list[dict[str, Any]]) -> None:
        """Records that cannot be written are dropped, with a warning."""
        self._stuck_at = monotonic() + (_PATIENCE if self._ended else _FIRST_PATIENCE)
        try:
            with no_fork:
                for observe in list(self.observers):
                    observe(batch)
                self._write(batch)
        except Exception as error:
            cause = error if isinstance(error, StoreError) else type(error).__name__
            logger.warning("%d call records were not kept. %s", len(batch), cause)
        if self._dropped:
            logger.warning("%d call records were not kept. They came faster than the store took them.", self._dropped)
            self._dropped = 0
        self._stuck_at = None
        self._ended += len(batch)
