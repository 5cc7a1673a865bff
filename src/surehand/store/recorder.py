"""Records are written in batches by a thread, so that no call waits for the disk, or for SQLAlchemy's import."""

import logging
import os
import threading
from collections import deque
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from surehand.store import StoreError

_GATHER_SECONDS = 0.2
_MOST_WAITING = 50_000
_BATCH = 1000

logger = logging.getLogger("surehand")


class Recorder:
    """The queue of one store."""

    def __init__(self, write: Callable[[list[dict[str, Any]]], None]) -> None:
        self._write = write
        self.observers: WeakSet[Callable[[list[dict[str, Any]]], None]] = WeakSet()  # They see each batch.
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._waiting: deque[dict[str, Any]] = deque()
        self._dropped = 0
        self._writer = threading.Lock()
        self._flushing = threading.Lock()
        self._flushed = threading.Event()

    def add(self, record: dict[str, Any]) -> None:
        """Queue a record."""
        if self._process != os.getpid():
            self._reset()
        if len(self._waiting) >= _MOST_WAITING:
            self._dropped += 1
            return
        self._waiting.append(record)
        if self._writer.acquire(blocking=False):
            self._flushed.clear()
            try:
                # Not a daemon, so that the process waits for it. A multiprocessing child runs no exit hooks.
                threading.Thread(target=self._write_soon, name="surehand-records", daemon=False).start()
            except RuntimeError:  # The process is ending.
                self._writer.release()
                self.flush()

    def _write_soon(self) -> None:
        while True:
            try:
                self._flushed.wait(_GATHER_SECONDS)
                self.flush()
            finally:
                self._flushed.clear()
                self._writer.release()
            if not self._waiting or not self._writer.acquire(blocking=False):
                return

    def flush(self) -> None:
        """Write what is queued. Records that cannot be written are dropped, with a warning."""
        with self._flushing:
            while self._waiting and self._process == os.getpid():
                batch = [self._waiting.popleft() for _ in range(min(_BATCH, len(self._waiting)))]
                for observe in list(self.observers):
                    observe(batch)
                try:
                    self._write(batch)
                except StoreError as error:
                    logger.warning("%d call records were not kept. %s", len(batch) + len(self._waiting), error)
                    self._waiting.clear()
            if dropped := self._dropped:
                self._dropped = 0
                logger.warning("%d call records were not kept. They came faster than the store took them.", dropped)
        self._flushed.set()
