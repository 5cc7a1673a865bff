"""What outlasts a process: idempotency keys, approvals, jobs, secrets and call records.

This module is imported at start-up, and SQLAlchemy only when a store is first used. All of the store's methods block.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from surehand.runtime.forks import after_fork
from surehand.secrets.redaction import learn_url
from surehand.store.base import StoreError as StoreError
from surehand.store.base import in_store as in_store

if TYPE_CHECKING:
    from surehand.store.approvals import Approvals
    from surehand.store.database import Database
    from surehand.store.entries import StoredLedger
    from surehand.store.recorder import Recorder
    from surehand.store.records import Records
    from surehand.store.sessions import Sessions
    from surehand.store.tokens import Tokens
    from surehand.store.vault import Vault

T = TypeVar("T")

_MONTH = timedelta(days=30)


class Store:
    """One SQLite or PostgreSQL database. Nothing is opened or made until it is needed.

    Args:
        url: A SQLAlchemy URL. Default: `SUREHAND_STORE`, else `.surehand/store.db` in the project.
        keep_keys: How long a key's outcome is replayed. An unknown outcome is kept until it is settled.
        keep_records: How long a call's record, and who approved it, are kept.
        keep_jobs: How long a job is kept after it has ended.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        keep_keys: timedelta = _MONTH,
        keep_records: timedelta = _MONTH,
        keep_jobs: timedelta = _MONTH,
    ) -> None:
        self.is_default = not url and keep_keys is keep_records is keep_jobs is _MONTH
        self.url = url or os.environ.get("SUREHAND_STORE") or None
        self.keep_keys = keep_keys.total_seconds()
        self.keep_records = keep_records.total_seconds()
        self.keep_jobs = keep_jobs.total_seconds()
        self.folder = os.getcwd()  # noqa: PTH109 (pathlib is slow to import.) A later chdir must not move the store.
        self._new_lock()
        after_fork(self._new_lock)
        self._parts: dict[object, Any] = {}
        self._database: Database | None = None
        if self.url:
            learn_url(self.url)

    def _new_lock(self) -> None:
        self._lock = threading.Lock()

    @property
    def database(self) -> Database:
        with self._lock:
            if self._database is None:
                from surehand.store.database import Database

                self._database = Database(self.url, self.folder)
            return self._database

    @property
    def exists(self) -> bool:
        """False if using the store would create a file. Finding out is cheap."""
        from surehand.core.project import own_folder

        return self.database.exists if self.url else (own_folder(self.folder) / "store.db").exists()

    @cached_property
    def keys(self) -> StoredLedger:
        """The ledger: what became of each write that has a key, or came through a server."""
        from surehand.store.entries import StoredLedger

        ledger = StoredLedger(lambda: self.database, lambda: self.vault, self.keep_keys, self.keep_jobs)
        return self._only("keys", ledger)

    @cached_property
    def approvals(self) -> Approvals:
        """Calls that wait for a person."""
        from surehand.store.approvals import Approvals

        return Approvals(self.database, self.keep_records)

    @cached_property
    def sessions(self) -> Sessions:
        """Conversations in progress."""
        from surehand.store.sessions import Sessions

        return Sessions(self.database, self.vault)

    @cached_property
    def vault(self) -> Vault:
        """Encrypted settings."""
        from surehand.store.vault import Vault

        return Vault(self.database)

    @cached_property
    def tokens(self) -> Tokens:
        """Who may use the HTTP server."""
        from surehand.store.tokens import Tokens

        return Tokens(self.database)

    @cached_property
    def records(self) -> Records:
        """One record a call."""
        from surehand.store.records import Records

        return Records(self.database, self.keep_records)

    @cached_property
    def recorder(self) -> Recorder:
        """Queues records, and never blocks."""
        from surehand.store.recorder import Recorder

        return self._only("recorder", Recorder(lambda batch: self.records.write(batch)))

    def part(self, kind: Callable[[Store], T]) -> T:
        """This store's one `kind(store)`, for a package that keeps tables here, as jobs do."""
        made: T = self._parts.get(kind) or self._parts.setdefault(kind, kind(self))
        return made

    def _only(self, name: str, made: T) -> T:
        """Two threads can both run a cached property. Where it holds work in progress, they must get the same one."""
        first: T = vars(self).setdefault(name, made)
        return first

    def unseal(self, text: str) -> str:
        """Stored JSON, decrypted if the vault sealed it."""
        return self.vault.unseal(text)

    def close(self) -> None:
        """Write the records that are waiting and drop idle connections. The store can be used again."""
        if "recorder" in vars(self):
            self.recorder.flush()
        if self._database:
            self._database.close()
