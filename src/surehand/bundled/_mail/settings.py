"""The mail server, and where the contact list is."""

from email.utils import parseaddr
from pathlib import Path
from typing import Literal

from pydantic import Field, FilePath, SecretStr
from pydantic_settings import BaseSettings

from surehand.bundled._mail.contacts import ADDRESS
from surehand.bundled._setup import is_loopback, not_set_up


class MailSettings(BaseSettings, env_ignore_empty=True):
    smtp_host: str
    smtp_port: int | None = Field(None, ge=1, le=65535)
    smtp_security: Literal["starttls", "tls", "none"] | None = None
    smtp_username: str | None = None
    smtp_password: SecretStr | None = None
    smtp_from: str | None = None
    smtp_ca_file: FilePath | None = None
    smtp_timeout: float = Field(15, gt=0)
    contacts_file: Path = Path("contacts.csv")

    @property
    def port(self) -> int:
        return self.smtp_port or {"tls": 465, "none": 25}.get(self.smtp_security or "", 587)

    @property
    def security(self) -> str:
        return self.smtp_security or ("tls" if self.port == 465 else "starttls")

    @property
    def sender(self) -> tuple[str, str]:
        """The name and the address that mail comes from."""
        return parseaddr(self.smtp_from or self.smtp_username or "")

    def check(self) -> None:
        """Refuse settings that are each valid, but with which no mail could be sent."""
        password = self.smtp_password.get_secret_value() if self.smtp_password else ""
        if bool(self.smtp_username) != bool(password):
            raise not_set_up(f"{'SMTP_USERNAME' if password else 'SMTP_PASSWORD'} is not set")
        if not f"{self.smtp_username}{password}".isascii():
            raise not_set_up("SMTP_USERNAME and SMTP_PASSWORD must be ASCII")
        if not ADDRESS.fullmatch(self.sender[1]):
            raise not_set_up(f"SMTP_FROM is not {'an address' if self.smtp_from else 'set'}")
        if self.security == "none" and not is_loopback(self.smtp_host):
            raise not_set_up("SMTP_SECURITY can be none only for a server on this machine")
