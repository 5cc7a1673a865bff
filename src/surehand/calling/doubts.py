"""This process's memory of writes whose outcome is unknown. A model that retries sends no key, or a new one."""

import threading
from copy import copy
from time import monotonic

from surehand.calling.call import Call
from surehand.calling.identity import fingerprint_of
from surehand.calling.outcomes import held_back
from surehand.core.result import Result


class Doubts:
    """Those of one skill. Each is kept with its call, to which a late result may still come."""

    def __init__(self) -> None:
        self.calls: dict[str, tuple[float, Call]] = {}
        self._lock = threading.Lock()

    def remember(self, call: Call) -> None:
        """Hold back the identical writes of this user for a while."""
        found = fingerprint_of(call)
        with self._lock:
            for digest in found:
                self.calls.pop(digest, None)
                self.calls[digest] = (monotonic() + call.route.host.limits.doubt, call)

    def answer(self, call: Call) -> Result | None:
        """What an identical write gets in place of a second run."""
        found = fingerprint_of(call)
        with self._lock:
            while self.calls and self.calls[oldest := next(iter(self.calls))][0] < monotonic():
                del self.calls[oldest]
            first = next((self.calls[digest][1] for digest in found if digest in self.calls), None)
        # Between two keyed calls the store decides, since a person may have settled the first one there.
        if first is None or (first.key is not None and call.key is not None):
            return None
        if first.late is None or (not first.late.ok and first.acted):
            return held_back(call, first.id)
        if not first.late.ok:
            return None
        result = copy(first.late)
        result.replayed, call.repairs[:] = True, first.repairs
        return result
