"""What the store knows of a workflow's run that has not come to its end, so that a repeat can go on from there.

The note on a run holds the key that its steps are under, and its arguments as first read. It is found in two ways:

- by the caller's key, for as long as keys are kept;
- by the user and the arguments, for a while. A caller that cannot send a key again always goes on from there. One with
  a new key of its own does so only if the run is in doubt or has lost its process, as for any other write.
"""

import asyncio
import os
import time
from dataclasses import asdict, dataclass, replace
from functools import partial

from surehand.arguments.fingerprint import digest
from surehand.calling.call import Call
from surehand.calling.faults import logger
from surehand.calling.identity import sealed, stored_fingerprint
from surehand.calling.keyed import patience_of
from surehand.calling.reading import write_reading
from surehand.calling.storing import in_store
from surehand.calling.terms import OF_A_TURN
from surehand.core.result import Result
from surehand.store import StoreError

_KIND = "workflow"


@dataclass(frozen=True, slots=True)
class Note:
    """One run.

    Attributes:
        key: What the keys of its steps are made from.
        marks: The fingerprint of its arguments.
        reading: Those arguments, sealed, if a time among them was read from words.
        runner: The call that is running it, or was when its process died.
        is_open: Whether it stopped for a caller that cannot send a key again.
    """

    key: str
    marks: list[str]
    reading: str | None
    runner: str | None = None
    is_open: bool = False
    is_in_doubt: bool = False
    has_written: bool = False


class Stored:
    """One call's use of the notes. Its private methods block.

    Attributes:
        reading: The arguments of the run that the call goes on with, if it must take those.
    """

    note: Note
    reading: str | None = None

    def __init__(self, call: Call, longest_wait: float) -> None:
        self._call = call
        self._store = call.route.host.store
        self._longest_wait = longest_wait
        self._own = call.key and digest(call.name, call.key)
        self._is_open = call.key is None or call.key.startswith(OF_A_TURN)
        self._has_own_note = False

    @classmethod
    async def find(cls, call: Call) -> "Stored | None":
        """None for a call with no key, unless a step could wait for a person: that outlasts a process."""
        waits = [each.skill.approval.expires for each in call.route.scope.values() if each.skill.approval]
        if call.skill.effect == "read" or (call.key is None and not waits):
            return None
        stored, asked = cls(call, max(waits, default=0)), time.time()
        while not await in_store(partial(stored._begin, asked), patience=patience_of(call)):
            await asyncio.sleep(0.1)  # For no longer than a lease.
        return stored

    async def leave(self, result: Result | None, *, has_written: bool) -> None:
        """`result` is None if the run was cancelled."""
        try:
            await in_store(partial(self._end, result, has_written), patience=patience_of(self._call))
        except StoreError as error:  # The caller must still hear what was done.
            logger.warning("The store was not told where call %s stopped. %s", self._call.id, error)

    def _begin(self, asked: float) -> bool:
        """False while it is too soon to tell whether an identical run has lost its process."""
        call, own, marks = self._call, self._own, [*dict.fromkeys(stored_fingerprint(self._call))]
        earlier = self._load(own)[0] if own else None
        for twin in () if earlier else filter(None, (self._load(mark)[0] for mark in marks)):
            is_meant = twin.key == own or twin.is_in_doubt or (twin.is_open and self._is_open)
            goes_on = is_meant or (twin.runner is not None and self._store.keys.has_died(twin.runner, asked))
            if goes_on is None:
                return False
            if goes_on:
                earlier = twin
                break
        if earlier and not set(earlier.marks).isdisjoint(marks):
            self.note = earlier
            self.reading = earlier.reading and self._store.unseal(earlier.reading)
        else:
            key = earlier.key if earlier else own or os.urandom(16).hex()
            self.note = Note(key, marks, sealed(call, write_reading(call)) if marks[1:] else None)
        if own:
            self._has_own_note = self.note.key != own or self.note.reading is not None
            if self._has_own_note:
                self._save(own, self.note, self._store.keep_keys)
            for mark in self.note.marks:
                self._save(mark, replace(self.note, runner=call.id), self._lasts + call.timeout)
        return True

    def _end(self, result: Result | None, has_written: bool) -> None:
        has_written |= self.note.has_written
        is_in_doubt, waits = self._call.acted > 0, bool(result and result.error and result.error.approval_id)
        is_unfinished = is_in_doubt or (not (result and result.ok) and (waits or has_written))
        is_open = self._is_open or self.note.is_open
        note = replace(self.note, runner=None, is_open=is_open, is_in_doubt=is_in_doubt, has_written=has_written)
        for mark in note.marks:
            if is_in_doubt or (is_unfinished and is_open):
                self._save(mark, note, self._lasts if waits else self._call.limits.doubt)
            else:
                self._drop(mark)
        if self._own and self._has_own_note:
            if is_unfinished:
                self._save(self._own, note, self._store.keep_keys)
            elif note.key == self._own:  # Else the key must go on leading to the steps that it took over.
                self._drop(self._own)

    @property
    def _lasts(self) -> float:
        return self._call.limits.doubt + self._longest_wait

    def _load(self, place: str) -> tuple[Note | None, int]:
        data, version = self._store.sessions.load(_KIND, self._call.context.user, place)
        return data and Note(**data), version

    def _save(self, place: str, note: Note, lasts: float) -> None:
        """Identical runs share a place. One in doubt has the first claim to it, and one that is running the last."""
        while True:
            found, version = self._load(place)
            if found and found.key != note.key and (found.is_in_doubt or note.runner) and not note.is_in_doubt:
                return
            user = self._call.context.user
            if self._store.sessions.save(_KIND, user, place, asdict(note), version=version, lasts=lasts):
                return

    def _drop(self, place: str) -> None:
        if (found := self._load(place)[0]) and found.key == self.note.key:
            self._store.sessions.forget(_KIND, self._call.context.user, place)
