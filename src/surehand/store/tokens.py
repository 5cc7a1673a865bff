"""Bearer tokens. Only a hash is kept, and a quick one will do: a token is 256 random bits, not a password."""

import hashlib
import json
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, delete, insert, select

from surehand.core.context import Context
from surehand.store.base import storable
from surehand.store.database import Database
from surehand.store.tables import tokens

CACHE_SECONDS = 0.5  # How long a server may go by what it has read of a token.
_PREFIX = "surehand_"
_BY_DIGEST = select(tokens).where(tokens.c.digest == bindparam("digest"))


@dataclass(frozen=True, slots=True)
class Token:
    """What is known of a token. Its `id` is no part of its text, and can be shown."""

    id: str
    user: str
    roles: tuple[str, ...]
    timezone: str | None
    created: datetime
    tenant: str | None = None


class Tokens:
    """The tokens of one store."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, caller: Context) -> tuple[str, str]:
        """Make a token that carries this user, tenant, roles and zone. Returns its id and its text."""
        with self._database.transaction() as connection:
            return _insert(connection, caller)

    def create_first(self, caller: Context) -> str | None:
        """Make a token if there is none, and return its text. Of servers that start together, only one does."""
        with self._database.transaction(alone=True) as connection:
            return None if connection.scalar(select(tokens.c.id).limit(1)) else _insert(connection, caller)[1]

    def caller_of(self, text: str) -> Context | None:
        """Who a token stands for. None if it was revoked, or never was."""
        if not text.startswith(_PREFIX) or not self._database.exists:
            return None
        with self._database.transaction(write=False) as connection:
            row = connection.execute(_BY_DIGEST, {"digest": _digest(text)}).first()
        return None if row is None else Context(row.user_id, json.loads(row.roles), row.timezone, tenant=row.tenant)

    def all(self) -> list[Token]:
        """The tokens, oldest first."""
        with self._database.transaction(write=False) as connection:
            rows = connection.execute(select(tokens).order_by(tokens.c.created)).all()
        return [
            Token(
                id=row.id,
                user=row.user_id,
                roles=tuple(json.loads(row.roles)),
                timezone=row.timezone,
                created=datetime.fromtimestamp(row.created, UTC),
                tenant=row.tenant,
            )
            for row in rows
        ]

    def revoke(self, id: str) -> bool:
        """Delete a token. Returns False if there is none with this id.

        It waits out the servers' caches, so that once it returns, no process accepts the token.
        """
        with self._database.transaction() as connection:
            deleted = connection.execute(delete(tokens).where(tokens.c.id == storable(id))).rowcount > 0
        if deleted:
            time.sleep(CACHE_SECONDS)
        return deleted


def _insert(connection: Connection, caller: Context) -> tuple[str, str]:
    user = caller.user
    if not _is_name(user):
        raise ValueError("A token needs a user: printable text, with no space at either end.")
    if caller.tenant is not None and not _is_name(caller.tenant):
        raise ValueError("A tenant must be printable text, with no space at either end.")
    identity, text = secrets.token_hex(6), _PREFIX + secrets.token_hex(32)
    zone = None if caller.timezone is None else str(caller.timezone)
    Context(timezone=zone)  # Refuses a `tzinfo` that has no IANA name.
    row = {"user_id": user, "roles": json.dumps(list(caller.roles)), "timezone": zone, "created": time.time()}
    connection.execute(insert(tokens), {"id": identity, "digest": _digest(text), "tenant": caller.tenant, **row})
    return identity, text


def _is_name(text: str | None) -> bool:
    return bool(text and text.isprintable() and text == text.strip())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
