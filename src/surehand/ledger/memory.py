"""The ledger's back end for calls with no key, which never touch the store.

It keeps a request only while that matters to a repeat: a write in doubt, a success that nobody heard of, a workflow
that is running or stopped halfway. When a call that uses the store repeats one of these, the entry moves there, and
memory keeps a pointer. So each request is in one place only.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeVar

from surehand.ledger.entry import LIVE, Entries, Entry, Ledger, Raced, State
from surehand.runtime.forks import after_fork

T = TypeVar("T")

MOST_REQUESTS = 10_000
MOST_CHARACTERS = 64 * 2**20  # Of the outcomes of finished steps.

_Mark = tuple[object, str]
"""A fingerprint within its scope."""


@dataclass(frozen=True, slots=True)
class _Pointer:
    ledger: Ledger
    until: float


class Memory:
    """Both the `Ledger` and its `Entries`. A transaction is a lock.

    Attributes:
        scopes: Counts what is known of each skill. A write whose skill is not here needs no fingerprint.
    """

    def __init__(self) -> None:
        self.scopes: Counter[object] = Counter()
        self._entries: dict[str, Entry] = {}
        self._roots: dict[str, Entry] = {}  # Those that are no step, the least recently changed first.
        self._by_call: dict[str, Entry] = {}
        self._by_mark: dict[_Mark, dict[str, Entry]] = {}
        self._by_parent: dict[str, dict[str, Entry]] = {}
        self._by_run: dict[str, Entry] = {}
        self._pointers: dict[_Mark, _Pointer] = {}  # A call's id stands here too, with the scope None.
        self._characters = 0
        self._new_lock()
        after_fork(self._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.RLock()

    # As a ledger

    def submit(self, change: Callable[[Entries], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            future.set_result(change(self))
            self._sweep()
        return future

    def put_first(self, change: Callable[[Entries], object]) -> None:
        self.submit(change)

    def keep_alive(self, call_id: str) -> None:
        """A call dies only with its process, and then memory does too."""

    def close(
        self,
        call_id: str,
        change: Callable[[Entries], object] | None,
        after: Future[Any] | None = None,
        *,
        is_alive: bool = False,
    ) -> Future[None]:
        def apply(entries: Entries) -> None:
            if change:
                change(entries)

        with self._lock:
            if moved := self._pointers.get((None, call_id)):
                return moved.ledger.close(call_id, change)
            return self.submit(apply)

    async def as_kept(self, *fingerprints: str) -> list[str]:
        return list(fingerprints)

    # Between the back ends

    def point_to(self, ledger: Ledger, entry: Entry, until: float) -> None:
        """Send identical calls with no key to another back end for a while, which knows of this request."""
        with self._lock:
            for mark in _marks(entry):
                self._point(mark, _Pointer(ledger, until))
            self._sweep()

    def pointer_for(self, entry: Entry) -> Ledger | None:
        """The back end that knows of an identical request, if it is not this one."""
        with self._lock:
            self._sweep()
            pointers = [self._pointers[mark] for mark in _marks(entry) if mark in self._pointers]
        return next((pointer.ledger for pointer in pointers if pointer.until > time.time()), None)

    def hand_over(self, ledger: Ledger, entry: Entry) -> Entry | None:
        """Move the requests that this one may repeat to the store. Returns one in doubt whose workflow still runs."""
        with self._lock:
            for twin in self.twins(entry, time.time()):
                family = list(self._family(self._root_of(twin)))
                if any(member.state in LIVE and member.lease for member in family):
                    if twin.state == "unknown":
                        return twin
                    continue
                calls = {member.call_id for member in family}
                self.move(ledger, family + [root for root in self._roots.values() if root.step in calls])
        return None

    def move(self, ledger: Ledger, moving: list[Entry]) -> None:
        """Give entries to another back end, and point to them there."""
        with self._lock:
            ledger.put_first(partial(_add_missing, moving))
            for entry in moving:
                self._drop(entry)
                if entry.hold:
                    for mark in (*_marks(entry), (None, entry.call_id)):
                        self._point(mark, _Pointer(ledger, entry.hold))

    # As entries

    def get(self, id: str) -> Entry | None:
        return replace(self._entries[id]) if id in self._entries else None

    def twins(self, entry: Entry, now: float) -> list[Entry]:
        found = {id: twin for mark in _marks(entry) for id, twin in self._by_mark.get(mark, {}).items()}
        return [replace(twin) for twin in found.values() if (twin.hold or 0) > now]

    def steps(self, run: str) -> list[Entry]:
        return [replace(step) for step in self._by_parent.get(run, {}).values()]

    def add(self, entry: Entry) -> None:
        if entry.id in self._entries:
            raise Raced
        self._index(replace(entry, arguments="{}"))

    def update(self, call_id: str, states: Collection[State], /, **changes: Any) -> bool:
        entry = self._by_call.get(call_id)
        if entry is None or entry.state not in states:
            return False
        self._unindex(entry)
        changes.pop("arguments", None)
        entry = replace(entry, **changes)
        self._index(entry)
        if entry.parent is None and entry.state not in LIVE and not entry.hold:  # With no key, nothing can find it.
            self._drop(entry)
        return True

    def remove(self, id: str, call_id: str) -> bool:
        entry = self._entries.get(id)
        if entry is None or entry.call_id != call_id:
            return False
        self._drop(entry)
        return True

    def release(self, call_id: str) -> None:
        entry = self._by_call.get(call_id)
        if entry and entry.state != "done":
            self._drop(entry)

    def remove_steps(self, run: str) -> None:
        for step in list(self._by_parent.get(run, {}).values()):
            self._drop(step)

    def refund(self, call_id: str) -> None:
        """Only a crash leaves this to the ledger."""

    def kept(self, fingerprint: str) -> str:
        return fingerprint

    def whereabouts(self, call_id: str) -> Literal["running", "closing", "elsewhere"]:
        entry = self._by_call.get(call_id)
        return "running" if entry and entry.lease else "elsewhere"

    def _index(self, entry: Entry) -> None:
        self._entries[entry.id] = self._by_call[entry.call_id] = entry
        self._characters += len(entry.outcome or "")
        if entry.parent is None:
            self._roots[entry.id] = entry
        else:
            self._by_parent.setdefault(entry.parent, {})[entry.id] = entry
        if entry.run:
            self._by_run[entry.run] = entry
        if entry.hold:
            self.scopes[entry.scope] += 1
            for mark in _marks(entry):
                self._by_mark.setdefault(mark, {})[entry.id] = entry

    def _unindex(self, entry: Entry) -> None:
        del self._entries[entry.id]
        self._by_call.pop(entry.call_id, None)
        self._characters -= len(entry.outcome or "")
        if entry.parent is None:
            del self._roots[entry.id]
        else:
            _discard(self._by_parent, entry.parent, entry.id)
        if entry.run:
            self._by_run.pop(entry.run, None)
        if entry.hold:
            self._uncount(entry.scope)
            for mark in _marks(entry):
                _discard(self._by_mark, mark, entry.id)

    def _drop(self, entry: Entry) -> None:
        for member in list(self._family(entry)):
            self._unindex(member)

    def _family(self, entry: Entry) -> Iterator[Entry]:
        """The entry, and then its steps and theirs."""
        if entry.id in self._entries:
            yield self._entries[entry.id]
            for step in self._by_parent.get(entry.run or "", {}).values():
                yield from self._family(step)

    def _root_of(self, entry: Entry) -> Entry:
        while entry.parent in self._by_run:
            entry = self._by_run[entry.parent or ""]
        return entry

    def _point(self, mark: _Mark, pointer: _Pointer) -> None:
        if self._pointers.pop(mark, None) is None:
            self.scopes[mark[0]] += 1
        self._pointers[mark] = pointer

    def _uncount(self, scope: object) -> None:
        self.scopes[scope] -= 1
        if not self.scopes[scope]:
            del self.scopes[scope]

    def _sweep(self) -> None:
        """Forget what has expired and, past a bound, what is oldest."""
        now = time.time()
        for _ in range(len(self._roots)):
            oldest = next(iter(self._roots.values()))
            is_full = len(self._roots) > MOST_REQUESTS or self._characters > MOST_CHARACTERS
            if oldest.state in LIVE:
                self._roots[oldest.id] = self._roots.pop(oldest.id)
            elif is_full or (oldest.hold or 0) < now:
                self._drop(oldest)
                continue
            if not is_full:
                break
        while self._pointers:
            mark, pointer = next(iter(self._pointers.items()))
            if pointer.until > now and len(self._pointers) <= 3 * MOST_REQUESTS:
                break
            del self._pointers[mark]
            self._uncount(mark[0])


def _add_missing(moving: list[Entry], entries: Entries) -> None:
    for entry in moving:
        if entries.get(entry.id) is None:
            entries.add(entry)


def _marks(entry: Entry) -> set[_Mark]:
    return {(entry.scope, entry.said), (entry.scope, entry.meant)}


def _discard(index: dict[T, dict[str, Entry]], key: T, id: str) -> None:
    del index[key][id]
    if not index[key]:
        del index[key]


memory = Memory()
"""One for the process, so that one bound holds however many sets there are."""
