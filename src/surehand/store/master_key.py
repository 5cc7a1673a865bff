"""The vault's master keys, which are kept outside the store. The first encrypts, and any of them decrypts."""

import os
import tempfile
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from surehand.secrets.redaction import learn
from surehand.store.base import StoreError

VARIABLE = "SUREHAND_MASTER_KEY"


class MasterKey:
    """Read afresh at each use, so that a rotation reaches a running process."""

    def __init__(self, store_id: str) -> None:
        config = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or Path.home() / ".config"
        self.file = Path(os.environ.get(f"{VARIABLE}_FILE") or Path(config, "surehand", f"{store_id}.key"))
        self.in_environment = bool(os.environ.get(VARIABLE))
        self.place = VARIABLE if self.in_environment else str(self.file)

    def keys(self) -> list[str]:
        """The keys, newest first. There are none before the first secret is set."""
        if self.in_environment:
            return os.environ[VARIABLE].replace(",", " ").split()
        return self.file.read_text("utf-8-sig").split() if self.file.exists() else []

    def cipher(self) -> MultiFernet:
        """Raises `StoreError` if there is no usable key."""
        try:
            keys = self.keys()
            learn(*keys)
            return MultiFernet([Fernet(key) for key in keys])
        except ValueError:
            raise StoreError(f"The vault's master key is missing from {self.place}, or is not a Fernet key.") from None

    def is_newest(self, token: str) -> bool:
        """Whether the first key is the one that made `token`."""
        try:
            Fernet(self.keys()[0]).decrypt(token)
        except InvalidToken:
            return False
        return True

    def add(self) -> None:
        """Put a new key in front. The old ones stay, for backups and for a rotation that is cut short."""
        if self.in_environment:
            raise StoreError(f"Put a new key before the old one in {self.place}, with a comma, and rotate again.")
        file = self.file.resolve()
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        keys = [Fernet.generate_key().decode(), *self.keys()]
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False, encoding="ascii") as draft:
            draft.write("".join(f"{key}\n" for key in keys))
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(file)
        if os.name == "posix":  # The key must be on the disk before anything that it has encrypted.
            folder = os.open(file.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
