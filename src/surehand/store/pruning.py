"""Old rows are deleted by whoever writes new ones, so that nobody has to schedule it."""

import time
from collections.abc import Callable

from sqlalchemy import ColumnElement, Table, delete, select

from surehand.store.database import Database

_EVERY = 3600.0
_BATCH = 2000  # Small enough that the call which pays for it hardly notices.


class Pruner:
    """Deletes the rows of one table that are old at a given time."""

    def __init__(self, database: Database, table: Table, is_old: Callable[[float], ColumnElement[bool]]) -> None:
        self._database = database
        self._table = table
        self._is_old = is_old
        self._due = 0.0

    def now_and_then(self) -> None:
        """Delete a batch: at a process's first write, then hourly, or at each write while there is a backlog."""
        if (now := time.time()) < self._due:
            return
        self._due = now + _EVERY
        old = select(self._table.c.id).where(self._is_old(now)).limit(_BATCH).with_for_update(skip_locked=True)
        with self._database.transaction() as connection:
            if connection.execute(delete(self._table).where(self._table.c.id.in_(old))).rowcount == _BATCH:
                self._due = now
