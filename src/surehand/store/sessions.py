"""Conversations in progress. A row is JSON that belongs to one owner, and is replaced only by who has read it."""

import hashlib
import json
import secrets
import time
from typing import Any

from sqlalchemy import delete, insert, select, update

from surehand.core.context import Owner
from surehand.secrets.redaction import redact_data
from surehand.store.base import RowExists
from surehand.store.database import Database
from surehand.store.pruning import Pruner
from surehand.store.tables import sessions
from surehand.store.vault import Vault


class Sessions:
    """The sessions of one store. `kind` keeps the dialogue's apart from the agent's."""

    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault
        self._pruner = Pruner(database, sessions, lambda now: sessions.c.expires < now)

    def load(self, kind: str, owner: Owner, session_id: str) -> tuple[Any, int]:
        """The data, or None if there is none or it has expired, and the version to pass to `save`."""
        if not self._database.exists:
            return None, 0
        with self._database.transaction(write=False) as connection:
            row = connection.execute(select(sessions).where(sessions.c.id == _id(kind, owner, session_id))).first()
        if row is None or row.expires < time.time():
            return None, 0
        return json.loads(self._vault.unseal(row.data)), row.version

    def save(
        self, kind: str, owner: Owner, session_id: str, data: Any, *, version: int, lasts: float, seal: bool = False
    ) -> bool:
        """Keep `data` for `lasts` seconds, encrypted if `seal`. Returns False if it has changed since `version`."""
        self._pruner.now_and_then()
        text = json.dumps(redact_data(data))
        id, now = _id(kind, owner, session_id), time.time()
        # Random, since a count would start again after `forget`, and an old reader could then match it.
        new = {"version": secrets.randbits(62) + 1, "expires": now + lasts}
        row = {**new, "data": self._vault.seal(text) if seal else text}
        try:
            with self._database.transaction() as connection:
                if version:
                    read = update(sessions).where(sessions.c.id == id, sessions.c.version == version)
                    return connection.execute(read.values(row)).rowcount > 0
                connection.execute(delete(sessions).where(sessions.c.id == id, sessions.c.expires < now))
                connection.execute(insert(sessions), {"id": id, **row})
        except RowExists:
            return False
        return True

    def forget(self, kind: str, owner: Owner, session_id: str) -> bool:
        """End a session. Returns False if there was none."""
        if not self._database.exists:
            return False
        row = delete(sessions).where(sessions.c.id == _id(kind, owner, session_id))
        with self._database.transaction() as connection:
            return connection.execute(row).rowcount > 0


def _id(kind: str, owner: Owner, session_id: str) -> str:
    return hashlib.sha256(json.dumps([kind, owner, session_id]).encode()).hexdigest()
