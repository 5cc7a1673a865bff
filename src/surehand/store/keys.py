"""Idempotency keys.

A key's row is `held` while its call waits for approval, `running` once the handler may have begun, and then `done` or
`unknown`. A failure that is known to have done nothing deletes it. The owner of a live row renews `alive_until`, so a
row past that time has lost its process.
"""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    Connection,
    Delete,
    Row,
    Update,
    and_,
    bindparam,
    case,
    delete,
    insert,
    null,
    or_,
    select,
    update,
)

from surehand.secrets.redaction import redact, redact_json
from surehand.store import StoreError
from surehand.store.database import Database, Raced, storable
from surehand.store.leases import LEASE, Leases
from surehand.store.pruning import Pruner
from surehand.store.tables import keys
from surehand.text import dumps

State = Literal["held", "running", "done", "unknown"]
_LIVE = ("held", "running")
_SLACK = 0.1  # For the owner to record its own timeout before others conclude it.

# Built once, since building a statement takes longer than running it.
_INSERT = insert(keys)
_BY_ID = select(keys).where(keys.c.id == bindparam("id")).with_for_update()
_TWINS = (
    select(keys)
    .where(keys.c.doubted_until > bindparam("now"))
    .where(or_(keys.c.said == bindparam("said"), keys.c.meant == bindparam("meant")))
    .order_by(keys.c.id)
    .with_for_update()
)
_RELEASE = delete(keys).where(keys.c.call_id == bindparam("call"))
_FINISH = (
    update(keys)
    .where(keys.c.call_id == bindparam("call"))
    .values(doubted_until=case((keys.c.state == "running", null()), else_=keys.c.doubted_until))
)


@dataclass(frozen=True, slots=True)
class Claim:
    """A call's request for a key.

    Attributes:
        asked: When the call first asked for the key.
        timeout: The seconds that it may run. Its row is not alive beyond them.
        doubt: For how long an unknown outcome holds back identical calls. None for a skill that is safe to repeat.
    """

    id: str
    call_id: str
    user_id: str | None
    skill: str
    label: str
    said: str
    meant: str
    arguments: str
    state: State
    asked: float
    timeout: float
    doubt: float | None


@dataclass(frozen=True, slots=True)
class Earlier:
    """The call that has a key, or that holds back an identical one."""

    call_id: str
    state: State
    outcome: str | None
    is_same_request: bool = True


@dataclass(frozen=True, slots=True)
class UnknownCall:
    """A write that may or may not have happened."""

    call_id: str
    user: str | None
    skill: str
    key: str
    arguments: Any
    started: datetime


class Keys:
    """The keys of one store."""

    def __init__(self, database: Database, keep: float) -> None:
        self._database = database
        self._keep = keep
        self._leases = Leases(self._renew)
        self._pruner = Pruner(database, keys, lambda now: keys.c.expires < now)

    def claim(self, claim: Claim) -> Earlier | None:
        """Take the key, or say who has it."""
        self._pruner.now_and_then()
        while True:
            is_taken = False
            try:
                with self._database.transaction() as connection:
                    earlier = self._claim(connection, claim, time.time())
                    is_taken = earlier is None
            except Raced:
                continue
            except StoreError:
                if is_taken:  # The commit may have gone through although its answer was lost.
                    self._leases.owe(partial(self._write, _RELEASE, claim.call_id))
                raise
            if is_taken:
                self._leases.hold(claim.call_id, _ends(claim, claim.state, time.time()))
            return earlier

    def _claim(self, connection: Connection, claim: Claim, now: float) -> Earlier | None:
        row = connection.execute(_BY_ID, {"id": claim.id}).first()
        if row is not None:
            has_lapsed = row.state in _LIVE and row.alive_until < now
            is_free = (has_lapsed and row.doubted_until is None) or (row.expires or now) < now
            if not is_free:
                state: State = "unknown" if has_lapsed else row.state
                if state == "unknown":  # Whoever hears this may retry under a new key, however old the call is.
                    doubted = max(row.doubted_until or 0, now + (claim.doubt or 0))
                    connection.execute(_row(row.id).values(state=state, doubted_until=doubted))
                return Earlier(row.call_id, state, row.outcome, row.said == claim.said or row.meant == claim.meant)
            connection.execute(delete(keys).where(keys.c.id == claim.id))
        values = {name: getattr(claim, name) for name in ("id", "call_id", "skill", "said", "meant", "arguments")}
        values |= {"user_id": claim.user_id and storable(redact(claim.user_id)), "label": storable(redact(claim.label))}
        values["started"] = now
        twins = connection.execute(_TWINS, {"said": claim.said, "meant": claim.meant, "now": now}).all()
        for twin in twins:
            if twin.state != "running" or twin.alive_until < now:
                return _tie(connection, values, twin)
        for twin in twins:
            # A process that has just died looks alive until its lease lapses, so wait for a sign of life.
            if _last_seen(twin) < claim.asked and not self._leases.holds(twin.call_id):
                return Earlier(twin.call_id, "running", None)
        connection.execute(_INSERT, values | self._life(claim, claim.state, now))
        return None

    def has_died(self, call_id: str, asked: float) -> bool | None:
        """Whether a keyed call lost its process. None until it ends, lapses or shows life after `asked`."""
        if self._leases.holds(call_id):
            return False
        with self._database.transaction(write=False) as connection:
            row = connection.execute(select(keys).where(keys.c.call_id == call_id, keys.c.state.in_(_LIVE))).first()
        if row is None or row.alive_until < time.time():
            return row is not None
        return None if _last_seen(row) < asked else False

    def _life(self, claim: Claim, state: State, now: float) -> dict[str, Any]:
        alive_until = min(now + LEASE, _ends(claim, state, now))
        doubt = claim.doubt if state == "running" else None
        return {
            "state": state,
            "alive_until": alive_until,
            "doubted_until": None if doubt is None else alive_until + doubt,
            "expires": alive_until + self._keep if doubt is None else None,
        }

    def begin(self, claim: Claim) -> bool:
        """Move a held key on to running. False if it was lost in the meantime."""
        with self._database.transaction() as connection:
            values = self._life(claim, "running", time.time()) | {"meant": claim.meant, "arguments": claim.arguments}
            mine = update(keys).where(keys.c.call_id == claim.call_id, keys.c.state == "held")
            is_mine = connection.execute(mine.values(values)).rowcount > 0
        if is_mine:
            self._leases.hold(claim.call_id, _ends(claim, "running", time.time()))
        return is_mine

    def finish(self, call_id: str, outcome: Callable[[], str]) -> None:
        """Record a success. If it was in doubt before, it goes on answering identical calls."""
        # The outcome is made at each try, since sealing it may need the store too.
        self._leases.end(call_id, lambda: self._write(_FINISH, call_id, outcome=outcome(), **self._done()))

    def _done(self) -> dict[str, Any]:
        # The arguments were kept only for the person who might have had to settle the call.
        return {"state": "done", "arguments": "{}", "expires": time.time() + self._keep}

    def doubt(self, call_id: str, seconds: float, *, first_call: str | None = None) -> None:
        """Record that nobody knows, unless a late success got here first.

        With `first_call`, the key passes to that earlier call, which held this one back.
        """
        is_done = keys.c.state == "done"
        doubted = {
            "call_id": first_call or call_id,
            "state": case((is_done, "done"), else_="unknown"),
            "expires": case((is_done, keys.c.expires), else_=null()),
            "doubted_until": time.time() + seconds,
        }
        statement = update(keys).where(keys.c.call_id == bindparam("call")).values(doubted)
        self._leases.end(call_id, partial(self._write, statement, call_id))

    def release(self, call_id: str) -> None:
        """Free the key of a call that did nothing."""
        self._leases.end(call_id, partial(self._write, _RELEASE, call_id))

    def withdraw(self, call_id: str) -> None:
        """`release`, for a call that left while it asked for a key and may not have got it."""
        if self._leases.holds(call_id):
            self.release(call_id)

    def _write(self, statement: Update | Delete, call_id: str, **values: Any) -> None:
        with self._database.transaction() as connection:
            connection.execute(statement, {"call": call_id, **values})

    def _renew(self, lives: dict[str, float]) -> None:
        with self._database.transaction() as connection:
            for call_id, until in sorted(lives.items()):
                doubted = keys.c.doubted_until + (until - keys.c.alive_until)
                mine = update(keys).where(keys.c.call_id == call_id, keys.c.state.in_(_LIVE))
                connection.execute(mine.values(alive_until=until, doubted_until=doubted))

    def unknown(self) -> list[UnknownCall]:
        """The writes whose outcome nobody knows, oldest first."""
        with self._database.transaction(write=False) as connection:
            rows = connection.execute(select(keys).where(_is_unknown(time.time())).order_by(keys.c.started)).all()
        first = {row.call_id: row for row in reversed(rows)}
        return [
            UnknownCall(
                row.call_id,
                row.user_id,
                row.skill,
                row.label,
                json.loads(row.arguments),
                datetime.fromtimestamp(row.started, UTC),
            )
            for row in rows
            if first[row.call_id] is row
        ]

    def settle(self, call_id: str, *, happened: bool, value: Any = None) -> bool:
        """Say what became of an unknown write. Returns False if there is no such write.

        If it happened, repeats get a success with `value`. If not, its key is free and a repeat runs.
        """
        now = time.time()
        outcome = dumps({"value": redact_json(dumps(value)), "message": "A person confirmed that this was done."})
        done = update(keys).values(self._done() | {"outcome": outcome})
        with self._database.transaction() as connection:
            statement = (done if happened else delete(keys)).where(
                keys.c.call_id == storable(call_id), _is_unknown(now)
            )
            return connection.execute(statement).rowcount > 0


def _ends(claim: Claim, state: State, now: float) -> float:
    return now + claim.timeout + _SLACK if state == "running" else math.inf


def _last_seen(row: Row[Any]) -> float:
    return float(max(row.started, row.alive_until - LEASE))


def _row(identity: str) -> Update:
    return update(keys).where(keys.c.id == identity)


def _tie(connection: Connection, values: dict[str, Any], twin: Row[Any]) -> Earlier:
    """Give a new key to the call in doubt that it repeats, so that it shares whatever becomes of that."""
    state: State = "done" if twin.state == "done" else "unknown"
    connection.execute(_row(twin.id).values(state=state))
    shared = {name: getattr(twin, name) for name in ("call_id", "arguments", "outcome", "alive_until", "expires")}
    connection.execute(_INSERT, values | shared | {"state": state})
    return Earlier(twin.call_id, state, twin.outcome)


def _is_unknown(now: float) -> ColumnElement[bool]:
    has_died = and_(keys.c.state == "running", keys.c.alive_until < now, keys.c.doubted_until.is_not(None))
    return or_(keys.c.state == "unknown", has_died)
