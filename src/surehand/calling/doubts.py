"""This process's memory of writes whose outcome is unknown. A model that retries sends no key, or a new one."""

import threading
from copy import copy
from dataclasses import dataclass
from time import monotonic

from surehand.calling.call import Call
from surehand.calling.identity import fingerprint_of
from surehand.calling.outcomes import held_back
from surehand.core.result import Result


@dataclass(frozen=True, slots=True)
class Doubt:
    """A write whose outcome is unknown.

    Attributes:
        call_id: The call that may have acted.
        call: That call, to which a late result may still come; or one that heard of it from the store.
    """

    call_id: str
    call: Call
    until: float

    def answer(self, repeat: Call) -> Result | None:
        """What an identical write gets in place of a second run. None if the first turned out to have done nothing."""
        late = self.call.late
        if late is None or (not late.ok and self.call.acted):
            return held_back(repeat, self.call_id)
        if not late.ok:
            return None
        result = copy(late)
        result.replayed, repeat.repairs[:] = True, self.call.repairs
        return result


class Doubts:
    """Those of one skill."""

    def __init__(self) -> None:
        self.by_hash: dict[str, Doubt] = {}
        self._lock = threading.Lock()

    def remember(self, call: Call, call_id: str) -> None:
        """Hold back the identical writes of this user for a while."""
        found = fingerprint_of(call)
        with self._lock:
            for digest in found:
                known = self.by_hash.pop(digest, None)
                first = known.call if known and known.call_id == call_id else call
                self.by_hash[digest] = Doubt(call_id, first, monotonic() + call.route.host.limits.doubt)

    def find(self, call: Call) -> Doubt | None:
        """The write that this call repeats."""
        found = fingerprint_of(call)
        with self._lock:
            while self.by_hash and self.by_hash[oldest := next(iter(self.by_hash))].until < monotonic():
                del self.by_hash[oldest]
            return next((self.by_hash[digest] for digest in found if digest in self.by_hash), None)

    def forget(self, call_id: str) -> None:
        """The store has shown that this write is no longer in doubt."""
        with self._lock:
            self.by_hash = {digest: doubt for digest, doubt in self.by_hash.items() if doubt.call_id != call_id}
