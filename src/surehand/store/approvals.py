"""Calls that wait for a person. A row is `pending`, `approved` or `denied`, and is deleted when it is used."""

import json
import os
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import delete, insert, or_, select, update

from surehand.core.policies import ApprovalRequest
from surehand.secrets.redaction import redact
from surehand.store.database import Database, Raced, storable
from surehand.store.pruning import Pruner
from surehand.store.tables import approvals


@dataclass(frozen=True, slots=True)
class Verdict:
    """Where a request stands. `payload` holds the values as they were first read."""

    id: str
    state: str
    payload: str


class Approvals:
    """The approvals of one store."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._pruner = Pruner(database, approvals, lambda now: approvals.c.expires < now)

    def ask(self, request: ApprovalRequest, said: str, meant: str, payload: str, lasts: float) -> Verdict:
        """File a request unless it is filed. An approved one is used up by this, so that it works once."""
        self._pruner.now_and_then()
        is_same = or_(approvals.c.said == said, approvals.c.meant == meant)
        while True:
            now = time.time()
            try:
                with self._database.transaction() as connection:
                    connection.execute(delete(approvals).where(is_same, approvals.c.expires < now))
                    found = select(approvals).where(is_same).order_by(approvals.c.state).with_for_update()
                    if (row := connection.execute(found).first()) is not None:
                        if row.state == "approved":
                            connection.execute(delete(approvals).where(approvals.c.id == row.id))
                        return Verdict(row.id, row.state, row.payload)
                    new: dict[str, Any] = {"id": os.urandom(6).hex(), "state": "pending", "payload": payload}
                    shown = {
                        "user_id": request.user and storable(redact(request.user)),
                        "skill": request.skill,
                        "arguments": json.dumps(request.arguments),
                    }
                    bound = {"said": said, "meant": meant, "created": now, "expires": now + lasts}
                    connection.execute(insert(approvals), new | shown | bound)
                    return Verdict(**new)
            except Raced:
                continue

    def pending(self) -> list[ApprovalRequest]:
        """The requests that wait for an answer, oldest first."""
        waiting = select(approvals).where(approvals.c.state == "pending", approvals.c.expires >= time.time())
        with self._database.transaction(write=False) as connection:
            rows = connection.execute(waiting.order_by(approvals.c.created)).all()
        return [
            ApprovalRequest(r.skill, r.user_id, json.loads(r.arguments), r.id, datetime.fromtimestamp(r.expires, UTC))
            for r in rows
        ]

    def decide(self, id: str, *, approved: bool) -> bool:
        """Answer a request, or change the answer. Returns False if it has expired, was used, or never was."""
        row = update(approvals).where(approvals.c.id == storable(id), approvals.c.expires >= time.time())
        with self._database.transaction() as connection:
            return connection.execute(row.values(state="approved" if approved else "denied")).rowcount > 0
