"""One thread that keeps this process's claims alive, and records their ends once the store is back."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from surehand.store import StoreError

# A claim whose lease lapses is only ever reported as unknown, so a stall or a skewed clock cannot repeat a write.
LEASE = 5.0
_BEAT = 1.0
_KEEP_TRYING = 3600.0

logger = logging.getLogger("surehand")


class Leases:
    """The thread runs only while there is something to do."""

    def __init__(self, renew: Callable[[dict[str, float]], None]) -> None:
        self._renew = renew
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._held: dict[str, tuple[float, float]] = {}
        self._owed: deque[tuple[float, Callable[[], None]]] = deque()
        self._is_beating = False

    def _own_lock(self) -> threading.Lock:
        if self._process != os.getpid():  # A forked child has neither its parent's claims nor its thread.
            self._reset()
        return self._lock

    def hold(self, call_id: str, ends: float) -> None:
        """Renew a claim until its call ends, but not past the time `ends`."""
        with self._own_lock():
            self._held[call_id] = (time.time(), ends)
            self._wake()

    def holds(self, call_id: str) -> bool:
        """Whether this call is of this process, and has not ended."""
        with self._own_lock():
            return call_id in self._held

    def end(self, call_id: str, write: Callable[[], None]) -> None:
        """Write how a call ended. If that fails, keep trying in the background: the caller's answer stands."""
        with self._own_lock():
            self._held.pop(call_id, None)
        try:
            write()
        except StoreError as error:
            logger.warning("The end of call %s is not recorded yet. %s", call_id, error)
            self.owe(write)

    def owe(self, write: Callable[[], None]) -> None:
        """Write as soon as the store takes it."""
        with self._own_lock():
            self._owed.append((time.time() + _KEEP_TRYING, write))
            self._wake()

    def _wake(self) -> None:
        if not self._is_beating:
            threading.Thread(target=self._beat, name="surehand-leases", daemon=True).start()
            self._is_beating = True

    def _beat(self) -> None:
        while True:
            time.sleep(_BEAT)
            now = time.time()
            with self._lock:
                self._held = {call: life for call, life in self._held.items() if life[1] >= now}
                if not self._held and not self._owed:
                    self._is_beating = False
                    return
                due = {call: ends for call, (since, ends) in self._held.items() if now - since > _BEAT / 2}
            with suppress(StoreError):
                if due:
                    self._renew({call: min(now + LEASE, ends) for call, ends in due.items()})
                while self._owed:
                    self._owed[0][1]()
                    self._owed.popleft()
            while self._owed and self._owed[0][0] < now:
                self._owed.popleft()
