"""What outlasts a process: idempotency keys, approvals, jobs, secrets and call records.

This module is imported at start-up, and SQLAlchemy only when a store is first used. All of the store's methods block.
"""

from __future__ import annotations

import os
import threading
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from surehand.secrets.redaction import learn_url

if TYPE_CHECKING:
    from surehand.store.approvals import Approvals
    from surehand.store.database import Database
    from surehand.store.jobs import JobTable
    from surehand.store.keys import Keys
    from surehand.store.recorder import Recorder
    from surehand.store.records import Records
    from surehand.store.sessions import Sessions
    from surehand.store.tokens import Tokens
    from surehand.store.vault import Vault

T = TypeVar("T")
SEALED = "sealed:"
_MONTH = timedelta(days=30)


class StoreError(Exception):
    """The store cannot be opened, read or written."""


class StoreTooNew(StoreError):
    """A later surehand has changed the store's format."""


class Store:
    """One SQLite or PostgreSQL database. Nothing is opened or made until it is needed.

    Args:
        url: A SQLAlchemy URL. Default: `SUREHAND_STORE`, else `.surehand/store.db` in the project.
        keep_keys: How long a key's outcome is replayed. An unknown outcome is kept until it is settled.
        keep_records: How long a call's record is kept.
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
        self._lock = threading.Lock()
        self._database: Database | None = None
        if self.url:
            learn_url(self.url)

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
    def keys(self) -> Keys:
        """Idempotency keys and their outcomes."""
        from surehand.store.keys import Keys

        return self._only("keys", Keys(self.database, self.keep_keys))

    @cached_property
    def approvals(self) -> Approvals:
        """Calls that wait for a person."""
        from surehand.store.approvals import Approvals

        return Approvals(self.database)

    @cached_property
    def jobs(self) -> JobTable:
        """Calls that a worker runs."""
        from surehand.store.jobs import JobTable

        return JobTable(self)

    @cached_property
    def sessions(self) -> Sessions:
        """Conversations in progress."""
        from surehand.store.sessions import Sessions

        return Sessions(self)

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

    def _only(self, name: str, made: T) -> T:
        """Two threads can both run a cached property. Where it holds work in progress, they must get the same one."""
        first: T = vars(self).setdefault(name, made)
        return first

    def unseal(self, text: str) -> str:
        """Stored JSON, decrypted if the vault sealed it."""
        return self.vault.unseal(text) if text.startswith(SEALED) else text

    def close(self) -> None:
        """Write the records that are waiting and drop idle connections. The store can be used again."""
        if "recorder" in vars(self):
            self.recorder.flush()
        if self._database:
            self._database.close()
