"""The ledger's back end in the store: `store.keys`.

The statements are plain SQL that both databases take. Every keyed write runs three of them, and building one with
SQLAlchemy takes longer than running it.
"""

from __future__ import annotations

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import cache, partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from surehand.errors import SkillError
from surehand.ledger import machine
from surehand.ledger.entry import LEASE, Blinded, Entry, Raced, Sealed, State
from surehand.runtime.forks import after_fork, no_fork
from surehand.runtime.threads import Lane, run_here, spawn, start
from surehand.secrets.redaction import redact_json
from surehand.store.base import SEALED, RowExists, StoreError, in_store, storable
from surehand.text import dumps

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from surehand.store.database import Database
    from surehand.store.vault import Vault

T = TypeVar("T")

logger = logging.getLogger("surehand")

_THREADS = 10  # Within the connection pool.
_BEAT = 1.0
_KEEP_TRYING = 3600.0
_PRUNE_EVERY = 3600.0
_PRUNE_BATCH = 2000

_PRIVATE = frozenset({Sealed, Blinded})
_COLUMNS = [field.name for field in fields(Entry) if field.name != "scope"]
_values_of = attrgetter(*_COLUMNS)
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM surehand_entries WHERE "
_INSERT = f"INSERT INTO surehand_entries ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"
_IS_UNKNOWN = "(state = 'unknown' OR (state = 'running' AND lease < ?)) AND waits_for IS NULL"
# Each of them has a hold, passed or not, and few others do. So that index finds them, and writes pay for no other.
_ALL_UNKNOWN = f"""
    SELECT call_id, user_id, skill, key, arguments, started, tenant, trace_id, lease, step
    FROM surehand_entries WHERE hold >= 0 AND {_IS_UNKNOWN} ORDER BY started
"""
_PRUNE = """
    DELETE FROM surehand_entries WHERE id IN (
        SELECT id FROM surehand_entries old WHERE expires < ? AND lease < ? AND turn IS NULL
        AND NOT EXISTS (SELECT 1 FROM surehand_entries WHERE run = old.parent) LIMIT {} {}
    )
"""


@dataclass(frozen=True, slots=True)
class UnknownCall:
    """A write that may or may not have happened.

    Attributes:
        key: None if it had none.
        is_running: Whether its thread is still running after the call timed out.
    """

    call_id: str
    user: str | None
    skill: str
    key: str | None
    arguments: Any
    started: datetime
    tenant: str | None = None
    trace_id: str | None = None
    is_running: bool = False


class _VaultClosed(Exception):
    """Opening the vault takes a transaction of its own."""


class SqlEntries:
    """The `Entries` of one transaction."""

    def __init__(self, ledger: StoredLedger, connection: Connection) -> None:
        self.connection = connection
        self._ledger = ledger
        self._cursor = connection.connection.cursor()
        self._placeholder = _placeholder(connection)

    def execute(self, sql: str, *values: Any) -> Any:
        """Run a statement with `?` for each value. Text that is marked as private is hidden on the way."""
        if not _PRIVATE.isdisjoint(map(type, values)):
            values = tuple(map(self.hide, values))
        self._cursor.execute(sql.replace("?", self._placeholder), values)
        return self._cursor

    def where(self, condition: str, *values: Any) -> list[Entry]:
        return [self._entry(row) for row in self.execute(_SELECT + condition, *values).fetchall()]

    def get(self, id: str) -> Entry | None:
        return next(iter(self.where("id = ?", id)), None)

    def twins(self, entry: Entry, now: float) -> list[Entry]:
        return self.where("hold > ? AND (said = ? OR meant = ?) ORDER BY started", now, entry.said, entry.meant)

    def steps(self, run: str) -> list[Entry]:
        return self.where("parent = ?", run)

    def add(self, entry: Entry) -> None:
        self.execute(_INSERT, *_values_of(entry))

    def update(self, call_id: str, states: Collection[State], /, **changes: Any) -> bool:
        sql = _update(tuple(changes), len(states))
        return bool(self.execute(sql, *changes.values(), call_id, *states).rowcount)

    def remove(self, id: str, call_id: str) -> bool:
        return bool(self.execute("DELETE FROM surehand_entries WHERE id = ? AND call_id = ?", id, call_id).rowcount)

    def release(self, call_id: str) -> None:
        self.execute("DELETE FROM surehand_entries WHERE call_id = ? AND state != 'done'", call_id)

    def remove_steps(self, run: str) -> None:
        self.execute("DELETE FROM surehand_entries WHERE parent = ?", run)

    def refund(self, call_id: str) -> None:
        self.execute("UPDATE surehand_approvals SET call_id = NULL WHERE call_id = ?", call_id)

    def kept(self, fingerprint: str) -> str:
        return self.hide(fingerprint)

    def whereabouts(self, call_id: str) -> Literal["running", "closing", "elsewhere"]:
        return self._ledger.whereabouts(call_id)

    def hide(self, value: T) -> T:
        """A value as the store may keep it."""
        return self._vault.hide(value) if isinstance(value, Sealed | Blinded) else value  # type: ignore[return-value]

    def _entry(self, row: Sequence[Any]) -> Entry:
        entry = Entry(**dict(zip(_COLUMNS, row, strict=True)))
        entry.exclusive = bool(entry.exclusive)
        if entry.outcome and entry.outcome.startswith(SEALED):
            entry.outcome = Sealed(self._vault.unseal(entry.outcome))
        if entry.reading and entry.reading.startswith(SEALED):
            entry.reading = Sealed(self._vault.unseal(entry.reading))
        return entry

    @property
    def _vault(self) -> Vault:
        vault = self._ledger.vault()
        if not vault.is_open:
            raise _VaultClosed
        return vault


class StoredLedger:
    """The `Ledger` of one store. `unknown`, `settle`, `states` and `transact` block.

    Attributes:
        keep: The seconds for which a key's outcome is replayed.
    """

    def __init__(
        self, database: Callable[[], Database], vault: Callable[[], Vault], keep: float, keep_jobs: float
    ) -> None:
        self._database = database  # Not yet, since the first use imports SQLAlchemy, and this is made on a loop.
        self.vault = vault
        self.keep = keep
        self._keep_jobs = keep_jobs
        self._lane = Lane(_THREADS)
        self._prunes_at = 0.0
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._alive: dict[str, float] = {}  # When each call of this process began.
        self._closing: set[str] = set()
        self._owed: deque[tuple[float, str, Callable[[], None]]] = deque()
        self._first: list[Callable[[SqlEntries], object]] = []
        self._is_beating = False

    def unknown(self) -> list[UnknownCall]:
        """The writes whose outcome nobody knows, oldest first."""
        now = time.time()
        calls: dict[str, UnknownCall] = {}
        rows = self._read(_ALL_UNKNOWN, now)
        ids = {row.call_id for row in rows}
        running = {call_id for row in rows if row.lease > now for call_id in (row.call_id, row.step)}
        for row in rows:
            # The others are keys that were tied to it later, and writes that were nested in it.
            if row.call_id not in calls and row.step not in ids:
                calls[row.call_id] = UnknownCall(
                    call_id=row.call_id,
                    user=row.user_id,
                    skill=row.skill,
                    key=row.key,
                    arguments=json.loads(row.arguments),
                    started=datetime.fromtimestamp(row.started, UTC),
                    tenant=row.tenant,
                    trace_id=row.trace_id,
                    is_running=row.call_id in running,
                )
        return list(calls.values())

    def settle(self, call_id: str, *, happened: bool, value: Any = None, by: str | None = None) -> bool:
        """Say what became of an unknown write. Returns False if there is no such write.

        If it happened, repeats get a success with `value`. If not, its key is free and a repeat runs; that raises
        `SkillError` while the handler's thread has not ended. The call's record says what was found, and `by` whom.
        """
        from surehand.store.records import note_settled

        call_id = storable(call_id)
        outcome = dumps({"value": redact_json(dumps(value)), "message": "A person confirmed that this was done."})

        def change(entries: SqlEntries) -> bool:
            now = time.time()
            found = entries.where(f"call_id = ? AND {_IS_UNKNOWN}", call_id, now)
            if not found:
                return False
            nested = entries.where("hold > 0 AND step = ?", call_id)
            if happened:
                machine.finish(entries, call_id, outcome, keep=self.keep)
            elif any(entry.lease > now for entry in (found[0], *nested)):
                raise SkillError(f"Call {call_id} is still running, so it may yet take effect.", "conflict")
            else:
                machine.fail(entries, call_id, None, keep=self.keep, run=None)
                entries.refund(call_id)
            note_settled(entries.connection, call_id, happened=happened, by=by)
            for entry in nested:
                entries.remove(entry.id, entry.call_id)
            if found[0].run:
                entries.remove_steps(found[0].run)
            its = "UPDATE surehand_entries SET {} WHERE call_id = ? AND turn IS {}"
            entries.execute(its.format("arguments = '{}'", "NULL"), call_id)
            entries.execute(its.format("payload = NULL, expires = ?", "NOT NULL"), now + self._keep_jobs, call_id)
            return True

        return self.transact(change)

    def states(self, call_ids: Collection[str]) -> dict[str, State]:
        """The state of each of these calls that has an entry. It tells how one that was in doubt has been settled."""
        ids, now = [storable(each) for each in call_ids], time.time()
        sql = f"SELECT call_id, state, lease FROM surehand_entries WHERE call_id IN ({_marks(ids)})"
        rows = self._read(sql, *ids) if ids else []
        return {id: "unknown" if state == "running" and lease < now else state for id, state, lease in rows}

    def submit(self, change: Callable[[SqlEntries], T]) -> Future[T]:
        return start(partial(self.transact, change), self._lane)

    def keep_alive(self, call_id: str) -> None:
        with self._lock:
            self._alive[call_id] = time.time()
        self._wake()

    def close(
        self,
        call_id: str,
        change: Callable[[SqlEntries], object] | None,
        after: Future[Any] | None = None,
        *,
        is_alive: bool = False,
    ) -> Future[None]:
        def record() -> None:
            if change:
                self.transact(change)
            with self._lock:
                self._closing.discard(call_id)
                if not is_alive:
                    self._alive.pop(call_id, None)

        def record_or_owe() -> None:
            try:
                record()
            except StoreError as error:  # The caller's answer stands.
                logger.warning("The end of call %s is not recorded yet. %s", call_id, error)
                with self._lock:
                    self._owed.append((time.time() + _KEEP_TRYING, call_id, record))
                self._wake()

        self._closing.add(call_id)
        if change is None:
            return start(record, run_here)
        if after is None or after.done():
            return start(record_or_owe, self._lane)
        return start(record_or_owe, lambda work: after.add_done_callback(lambda _: self._lane(work)))

    async def as_kept(self, *fingerprints: str) -> list[str]:
        if not isinstance(fingerprints[0], Blinded):
            return list(fingerprints)
        return await in_store(lambda: [self.vault().blind(each) for each in fingerprints])

    def put_first(self, change: Callable[[SqlEntries], object]) -> None:
        with self._lock:
            self._first = [*self._first, change]

    def whereabouts(self, call_id: str) -> Literal["running", "closing", "elsewhere"]:
        if call_id in self._closing:
            return "closing"
        return "running" if call_id in self._alive else "elsewhere"

    def transact(self, change: Callable[[SqlEntries], T]) -> T:
        """Make a change in one transaction. Raises `StoreError`."""
        with no_fork:
            while True:
                try:
                    return self._try(change)
                except (Raced, RowExists):
                    continue
                except _VaultClosed:
                    self.vault().open()

    def _try(self, change: Callable[[SqlEntries], T]) -> T:
        with self._database().transaction() as connection:
            entries = SqlEntries(self, connection)
            first = self._first
            for each in first:
                each(entries)
            answer = change(entries)
            self._prune(entries)
        if first:
            with self._lock:
                self._first = [each for each in self._first if each not in first]
        return answer

    def _read(self, sql: str, *values: Any) -> list[Any]:
        with self._database().transaction(write=False) as connection:
            return list(connection.exec_driver_sql(sql.replace("?", _placeholder(connection)), values))

    def _prune(self, entries: SqlEntries) -> None:
        """Delete a batch of old entries: at the first change, then hourly, or at each change while there are more."""
        if (now := time.time()) >= self._prunes_at:
            self._prunes_at = now + _PRUNE_EVERY
            sharing = "" if entries.connection.dialect.name == "sqlite" else "FOR UPDATE SKIP LOCKED"
            if entries.execute(_PRUNE.format(_PRUNE_BATCH, sharing), now, now).rowcount == _PRUNE_BATCH:
                self._prunes_at = now

    def _wake(self) -> None:
        with self._lock:
            if self._is_beating:
                return
            self._is_beating = True
        try:
            spawn(self._beat, "surehand-leases")
        except RuntimeError:  # No thread is to be had, so the next call must try again.
            self._is_beating = False
            raise

    def _beat(self) -> None:
        """Renew the leases of this process's calls, and record the ends that the store did not take."""
        while True:
            time.sleep(_BEAT)
            with self._lock:
                if not self._alive and not self._owed:
                    self._is_beating = False
                    return
            self._pay_debts()
            now = time.time()
            with self._lock:
                # A renewal tells other processes that the caller still waits, so a call that has ended gets none.
                due = {call_id for call_id, since in self._alive.items() if now - since > _BEAT / 2} - self._closing
            if due:
                with suppress(StoreError):
                    self.transact(partial(_renew, sorted(due), now + LEASE))

    def _pay_debts(self) -> None:
        for _ in range(len(self._owed)):
            gives_up, call_id, record = self._owed.popleft()
            try:
                record()
            except StoreError:
                if time.time() < gives_up:
                    self._owed.append((gives_up, call_id, record))
                    return
                self._closing.discard(call_id)
                self._alive.pop(call_id, None)


def _renew(call_ids: Iterable[str], lease: float, entries: SqlEntries) -> None:
    sql = "UPDATE surehand_entries SET hold = hold + (? - lease), lease = ? WHERE call_id = ? AND lease > 0"
    for call_id in call_ids:
        entries.execute(sql, lease, lease, call_id)


def _placeholder(connection: Connection) -> str:
    return "?" if connection.dialect.paramstyle == "qmark" else "%s"


@cache
def _update(columns: tuple[str, ...], states: int) -> str:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    return f"UPDATE surehand_entries SET {assignments} WHERE call_id = ? AND state IN ({_marks(range(states))})"


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))
