"""Secrets, encrypted with a master key that is not in the store."""

import hmac
import re
import time
from datetime import UTC, datetime
from functools import cached_property

from cryptography.fernet import Fernet, InvalidToken
from sqlalchemy import Connection, delete, insert, select, update

from surehand.ledger.entry import Blinded, Sealed
from surehand.secrets.credentials import secrets_in_text
from surehand.secrets.redaction import learn
from surehand.store.base import SEALED, StoreError
from surehand.store.database import Database
from surehand.store.master_key import MasterKey
from surehand.store.tables import about, secrets

# Sensitive arguments are encrypted with this key, itself a secret here. So a rotation need not touch them.
_DATA_KEY = "surehand:data"
_OWN = "surehand:"


class Vault:
    """The vault of one store. A secret's name is that of the environment variable that it stands for."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._opened: dict[str, str] = {}

    def set(self, name: str, value: str) -> None:
        """Add a secret or replace it."""
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,199}", name) or not value:
            raise ValueError("A secret needs a value, and a name like an environment variable's.")
        with self._database.transaction(alone=True) as connection:
            self._put(connection, name, value)

    def remove(self, name: str) -> bool:
        """Returns False if there is no such secret."""
        with self._database.transaction(alone=True) as connection:
            return connection.execute(delete(secrets).where(secrets.c.name == name, _IS_USERS)).rowcount > 0

    def names(self) -> dict[str, datetime]:
        """When each secret was last set."""
        with self._database.transaction(write=False) as connection:
            rows = connection.execute(select(secrets).where(_IS_USERS).order_by(secrets.c.name))
            return {row.name: datetime.fromtimestamp(row.changed, UTC) for row in rows}

    def values(self) -> dict[str, str]:
        """Every secret, decrypted. From now on each is removed from whatever leaves this process."""
        with self._database.transaction(write=False) as connection:
            rows = connection.execute(select(secrets).where(_IS_USERS)).all()
            opened = {row.token: self._opened.get(row.token) or self._open(connection, row.token) for row in rows}
        self._opened = opened
        in_urls = [secret for value in opened.values() for secret in secrets_in_text(value)]
        learn(*opened.values(), *in_urls, source=id(self))
        return {row.name: opened[row.token] for row in rows}

    def own(self, name: str) -> str | None:
        """A secret that surehand keeps for itself, such as an OAuth token. It is no setting, and is not listed."""
        with self._database.transaction(write=False) as connection:
            return self._own(connection, name)

    def swap_own(self, name: str, expected: str | None, value: str | None) -> bool:
        """Replace such a secret, or with None delete it, if it is still `expected`. Returns whether it was."""
        with self._database.transaction(alone=True) as connection:
            if self._own(connection, name) != expected:
                return False
            if value is None:
                connection.execute(delete(secrets).where(secrets.c.name == _OWN + name))
            else:
                self._put(connection, _OWN + name, value)
            return True

    def _own(self, connection: Connection, name: str) -> str | None:
        token = connection.scalar(select(secrets.c.token).where(secrets.c.name == _OWN + name))
        return self._open(connection, token) if token else None

    def rotate(self) -> int:
        """Encrypt every secret with a new master key, all or none, and return their number.

        The new key is the first of those listed if it is not in use yet. Otherwise a key file gets one from here.
        """
        with self._database.transaction(alone=True) as connection:
            rows = connection.execute(select(secrets)).all()
            values = {row.name: self._open(connection, row.token) for row in rows}
            master = _master(connection)
            if rows and master.is_newest(rows[0].token):
                master.add()
            cipher = master.cipher()
            for name, value in values.items():
                token = cipher.encrypt(value.encode()).decode()
                connection.execute(update(secrets).where(secrets.c.name == name).values(token=token))
        return len(values.keys() - {_DATA_KEY})

    def seal(self, text: str) -> str:
        """Encrypt text that must be stored elsewhere."""
        return SEALED + Fernet(self._data_key).encrypt(text.encode()).decode()

    def unseal(self, text: str) -> str:
        """The text that was sealed. One that was not is returned as it is."""
        if not text.startswith(SEALED):
            return text
        return Fernet(self._data_key).decrypt(text.removeprefix(SEALED)).decode()

    def blind(self, digest: str) -> str:
        """A hash that tells nothing without the master key. A plain hash of a PIN gives the PIN away."""
        return hmac.new(b"blind" + self._data_key.encode(), digest.encode(), "sha256").hexdigest()

    def hide(self, text: str) -> str:
        """A text as the store may keep it: encrypted or keyed, if its type asks for that."""
        if isinstance(text, Sealed):
            return self.seal(text)
        return self.blind(text) if isinstance(text, Blinded) else text

    @property
    def is_open(self) -> bool:
        """Whether `seal`, `unseal` and `blind` can work without a transaction of their own."""
        return "_data_key" in vars(self)

    def open(self) -> None:
        """Read their key, or make it."""
        _ = self._data_key

    @cached_property
    def _data_key(self) -> str:
        with self._database.transaction(alone=True) as connection:
            if token := connection.scalar(select(secrets.c.token).where(secrets.c.name == _DATA_KEY)):
                return self._open(connection, token)
            self._put(connection, _DATA_KEY, key := Fernet.generate_key().decode())
            return key

    def _put(self, connection: Connection, name: str, value: str) -> None:
        master = _master(connection)
        if token := connection.scalar(select(secrets.c.token).limit(1)):
            self._open(connection, token)  # With another key than the others', nobody could read them all.
        elif not master.keys():
            master.add()
        connection.execute(delete(secrets).where(secrets.c.name == name))
        token = master.cipher().encrypt(value.encode()).decode()
        connection.execute(insert(secrets), {"name": name, "token": token, "changed": time.time()})

    def _open(self, connection: Connection, token: str) -> str:
        master = _master(connection)
        try:
            return master.cipher().decrypt(token).decode()
        except InvalidToken:
            raise StoreError(f"The master key in {master.place} is not the one that locked this vault.") from None


_IS_USERS = ~secrets.c.name.startswith(_OWN)


def _master(connection: Connection) -> MasterKey:
    return MasterKey(connection.execute(select(about.c.id)).scalar_one())
