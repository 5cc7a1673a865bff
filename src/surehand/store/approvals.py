"""Calls that wait for a person, and who answered.

An approval is spent by the call that goes ahead with it, and is given back if that call turns out to do nothing.
"""

import json
import os
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, insert, or_, select, update

from surehand.core.context import Context
from surehand.core.policies import ApprovalRequest, PastDecision
from surehand.errors import SkillError
from surehand.secrets.redaction import redact
from surehand.store.base import RowExists, storable
from surehand.store.database import Database
from surehand.store.pruning import Pruner
from surehand.store.tables import approvals

_IS_UNSPENT = approvals.c.call_id.is_(None) & (approvals.c.state != "withdrawn")


@dataclass(frozen=True, slots=True)
class Filing:
    """What a request is bound to.

    Attributes:
        payload: The values as they were first read.
        lasts: The seconds within which it must be approved and used.
    """

    said: str
    meant: str
    payload: str
    lasts: float


class Approvals:
    """The approvals of one store."""

    def __init__(self, database: Database, keep: float) -> None:
        self._database = database
        self._pruner = Pruner(database, approvals, lambda now: approvals.c.expires < now - keep)

    def pending(self, *, tenant: str | None = None) -> list[ApprovalRequest]:
        """The requests that wait for an answer, oldest first: those of one tenant, or else everybody's."""
        waiting = select(approvals).where(approvals.c.state == "pending", approvals.c.expires >= time.time())
        if tenant is not None:
            waiting = waiting.where(approvals.c.tenant == storable(tenant))
        with self._database.transaction(write=False) as connection:
            return [_request(row) for row in connection.execute(waiting.order_by(approvals.c.created))]

    def get(self, id: str) -> ApprovalRequest | None:
        """A request in any state, with who decided it and when. It is kept for as long as call records are."""
        with self._database.transaction(write=False) as connection:
            row = connection.execute(select(approvals).where(approvals.c.id == storable(id))).first()
        return _request(row) if row else None

    def decide(self, id: str, *, approved: bool, by: Context | None = None, change: bool = False) -> bool:
        """Answer a request. Returns False if it has an answer already, has expired, was used, or never was.

        Args:
            by: Who answers. One with a tenant can answer only that tenant's requests. If they may not approve this
                request, `SkillError` is raised.
            change: Replace an earlier answer, unless the call has gone ahead. The request keeps it under `replaced`.
        """
        now = time.time()
        is_open = (approvals.c.id == storable(id)) & (approvals.c.expires >= now) & _IS_UNSPENT
        with self._database.transaction() as connection:
            row = connection.execute(select(approvals).where(is_open).with_for_update()).first()
            if row is None or (by and by.tenant is not None and storable(by.tenant) != row.tenant):
                return False
            if row.state != "pending" and not change:
                return False
            name = by and by.user and _shown(by.user)
            is_taking_back = not approved and name == row.user_id  # Callers may always decline their own calls.
            if not is_taking_back and (objection := _request(row).objection_to(by)):
                raise SkillError(objection, "forbidden")
            decision = {"state": "approved" if approved else "denied", "decided_by": name, "decided_at": now}
            if row.state != "pending":
                replaced = [*json.loads(row.replaced or "[]"), [row.state, row.decided_by, row.decided_at]]
                decision["replaced"] = json.dumps(replaced)
            connection.execute(update(approvals).where(is_open).values(decision))
        return True

    def file(self, request: ApprovalRequest, filing: Filing) -> tuple[ApprovalRequest, str]:
        """File a request unless it is filed. Returns it as it stands, and its payload."""
        self._pruner.now_and_then()
        while True:
            try:
                with self._database.transaction() as connection:
                    row = _file(connection, request, filing, time.time())
                    return _request(row), row.payload
            except RowExists:
                continue

    def spend(self, id: str, call_id: str) -> bool:
        """Use an approval for a call. Returns False if another call was quicker, or the answer has changed."""
        usable = (approvals.c.id == id) & (approvals.c.state == "approved") & _IS_UNSPENT
        with self._database.transaction() as connection:
            return connection.execute(update(approvals).where(usable).values(call_id=call_id, slot=None)).rowcount > 0

    def mark_shown(self, id: str, call: str) -> None:
        """Note the paused call for which a framework shows a request, where the framework cannot keep its id."""
        with self._database.transaction() as connection:
            connection.execute(update(approvals).where(approvals.c.shown_for == call).values(shown_for=None))
            connection.execute(update(approvals).where(approvals.c.id == id).values(shown_for=call))

    def shown_for(self, call: str) -> ApprovalRequest | None:
        """The request that was last shown for a paused call."""
        with self._database.transaction(write=False) as connection:
            row = connection.execute(select(approvals).where(approvals.c.shown_for == call)).first()
        return _request(row) if row else None


def withdraw(connection: Connection, id: str) -> None:
    """Take back the request of a job that was cancelled."""
    its = (approvals.c.id == id) & (approvals.c.state != "denied") & _IS_UNSPENT
    connection.execute(update(approvals).where(its).values(state="withdrawn", slot=None, payload=None))


def _file(connection: Connection, request: ApprovalRequest, filing: Filing, now: float) -> Row[Any]:
    is_same = or_(approvals.c.said == filing.said, approvals.c.meant == filing.meant)
    filed = select(approvals).where(is_same, _IS_UNSPENT, approvals.c.expires >= now)
    if row := connection.execute(filed.order_by(approvals.c.state, approvals.c.created)).first():
        return row
    # The values of an expired request are never needed again.
    has_lapsed = (approvals.c.expires < now) & approvals.c.payload.is_not(None)
    connection.execute(update(approvals).where(has_lapsed).values(slot=None, payload=None))
    new = {
        "id": os.urandom(6).hex(),
        "user_id": request.user and _shown(request.user),
        "tenant": request.tenant and storable(request.tenant),
        "skill": request.skill,
        "said": filing.said,
        "meant": filing.meant,
        "slot": filing.said,
        "arguments": json.dumps(request.arguments),
        "payload": filing.payload,
        "reason": request.reason and storable(request.reason),
        "roles": json.dumps(request.roles),
        "self_approval": request.self_approval,
        "state": "pending",
        "created": now,
        "expires": now + filing.lasts,
    }
    return connection.execute(insert(approvals).returning(approvals), new).one()


def _shown(user: str) -> str:
    return storable(redact(user))


def _request(row: Row[Any]) -> ApprovalRequest:
    return ApprovalRequest(
        skill=row.skill,
        user=row.user_id,
        arguments=json.loads(row.arguments),
        id=row.id,
        expires=datetime.fromtimestamp(row.expires, UTC),
        tenant=row.tenant,
        reason=row.reason,
        roles=tuple(json.loads(row.roles)),
        self_approval=row.self_approval,
        state=row.state,
        decided_by=row.decided_by,
        decided_at=_moment(row.decided_at),
        replaced=tuple(PastDecision(state, by, _moment(at)) for state, by, at in json.loads(row.replaced or "[]")),
    )


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
