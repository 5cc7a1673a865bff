"""Idempotency keys.

A key's row is `held` while its call waits for approval, `running` once the handler may have begun, and then `done` or
`unknown`. A failure that is known to have done nothing deletes it. The owner of a live row renews `alive_until`, so a
row past that time has lost its process.
"""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Delete, Update, and_, case, delete, insert, null, or_, select, update

from surehand.core.secrets import redact, redact_json
from surehand.core.text import dumps
from surehand.store.database import Database, Raced, storable
from surehand.store.leases import LEASE, Leases
from surehand.store.pruning import Pruner
from surehand.store.tables import keys

State = Literal["held", "running", "done", "unknown"]
_LIVE = ("held", "running")


@dataclass(frozen=True, slots=True)
class Claim:
    """A call's request for a key.

    Attributes:
        ends: When the call's deadline passes. Its row is not alive beyond that.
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
    ends: float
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
            try:
                with self._database.transaction() as connection:
                    earlier = self._claim(connection, claim, time.time())
            except Raced:
                continue
            if earlier is None:
                self._leases.hold(claim.call_id, claim.ends if claim.state == "running" else None)
            return earlier

    def _claim(self, connection: Connection, claim: Claim, now: float) -> Earlier | None:
        row = connection.execute(select(keys).where(keys.c.id == claim.id).with_for_update()).first()
        if row is not None:
            has_lapsed = row.state in _LIVE and row.alive_until < now
            is_free = (has_lapsed and (row.state == "held" or claim.doubt is None)) or (row.expires or now) < now
            if not is_free:
                is_same = row.said == claim.said or row.meant == claim.meant
                if has_lapsed:
                    connection.execute(update(keys).where(keys.c.id == claim.id).values(state="unknown"))
                return Earlier(row.call_id, "unknown" if has_lapsed else row.state, row.outcome, is_same)
            connection.execute(delete(keys).where(keys.c.id == claim.id))
        values = {name: value for name, value in asdict(claim).items() if name in keys.c}
        values |= {"started": now} | {
            name: values[name] and storable(redact(values[name])) for name in ("user_id", "label")
        }
        if claim.doubt is not None and (twin := self._doubted_twin(connection, claim, now)) is not None:
            # The new key is tied to the first call, so that it shares whatever becomes of that.
            state = "done" if twin.state == "done" else "unknown"
            tied = {"call_id": twin.call_id, "state": state, "outcome": twin.outcome, "expires": twin.expires}
            connection.execute(update(keys).where(keys.c.id == twin.id).values(state=state))
            connection.execute(insert(keys), values | tied | {"alive_until": twin.alive_until})
            return Earlier(twin.call_id, state, twin.outcome)  # type: ignore[arg-type]
        connection.execute(insert(keys), values | self._life(claim, claim.state, now))
        return None

    def _doubted_twin(self, connection: Connection, claim: Claim, now: float) -> Any:
        is_twin = or_(keys.c.said == claim.said, keys.c.meant == claim.meant)
        has_ended = or_(keys.c.state.in_(("unknown", "done")), _is_unknown(now))
        doubted = select(keys).where(keys.c.doubted_until > now, is_twin, has_ended)
        return connection.execute(doubted.limit(1).with_for_update()).first()

    def _life(self, claim: Claim, state: State, now: float) -> dict[str, Any]:
        may_act = state == "running" and claim.doubt is not None
        return {
            "state": state,
            "alive_until": min(now + LEASE, claim.ends) if state == "running" else now + LEASE,
            "doubted_until": now + LEASE + (claim.doubt or 0) if may_act else None,
            "expires": None if may_act else now + self._keep,
        }

    def begin(self, claim: Claim) -> bool:
        """Move a held key on to running. False if it was lost in the meantime."""
        with self._database.transaction() as connection:
            values = self._life(claim, "running", time.time()) | {"meant": claim.meant, "arguments": claim.arguments}
            mine = update(keys).where(keys.c.call_id == claim.call_id, keys.c.state == "held")
            is_mine = connection.execute(mine.values(values)).rowcount > 0
        self._leases.hold(claim.call_id, claim.ends)
        return is_mine

    def finish(self, call_id: str, outcome: Callable[[], str]) -> None:
        """Record a success. If it was in doubt before, it goes on answering identical calls."""
        doubted = case((keys.c.state == "running", null()), else_=keys.c.doubted_until)
        done = {"state": "done", "expires": time.time() + self._keep, "doubted_until": doubted}
        self._end(call_id, lambda: update(keys).values(done | {"outcome": outcome()}))

    def doubt(self, call_id: str, seconds: float) -> None:
        """Record that nobody knows, unless a late success got here first."""
        state = case((keys.c.state == "done", "done"), else_="unknown")
        doubted = {"state": state, "doubted_until": time.time() + seconds}
        self._end(call_id, lambda: update(keys).values(doubted))

    def release(self, call_id: str) -> None:
        """Free the key of a call that did nothing."""
        self._end(call_id, lambda: delete(keys))

    def _end(self, call_id: str, change: Callable[[], Update | Delete]) -> None:
        def write() -> None:
            statement = change().where(keys.c.call_id == call_id)  # Sealing an outcome may need the store too.
            with self._database.transaction() as connection:
                connection.execute(statement)

        self._leases.end(call_id, write)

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
        done = update(keys).values(state="done", outcome=outcome, expires=now + self._keep)
        with self._database.transaction() as connection:
            statement = (done if happened else delete(keys)).where(
                keys.c.call_id == storable(call_id), _is_unknown(now)
            )
            return connection.execute(statement).rowcount > 0


def _is_unknown(now: float) -> ColumnElement[bool]:
    has_died = and_(keys.c.state == "running", keys.c.alive_until < now, keys.c.doubted_until.is_not(None))
    return or_(keys.c.state == "unknown", has_died)
