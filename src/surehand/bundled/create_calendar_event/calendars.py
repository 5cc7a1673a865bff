"""The two places where an event can be kept."""

import ssl
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, FilePath, HttpUrl, SecretStr
from pydantic_settings import BaseSettings

from surehand import SkillError
from surehand.bundled._setup import is_loopback, needs_extra, not_set_up

if TYPE_CHECKING:
    import httpx2


class CalendarSettings(BaseSettings, env_ignore_empty=True):
    caldav_url: HttpUrl | None = None
    caldav_username: str | None = None
    caldav_password: SecretStr | None = None
    caldav_ca_file: FilePath | None = None
    caldav_timeout: float = Field(15, gt=0)
    calendar_folder: Path = Path("calendar")

    def check(self) -> None:
        """A server that is half set up must not lead to a file that nobody looks for."""
        url = self.caldav_url
        if bool(self.caldav_username) != bool(self.caldav_password):
            raise not_set_up(f"{'CALDAV_PASSWORD' if self.caldav_username else 'CALDAV_USERNAME'} is not set")
        if self.caldav_username and not url:
            raise not_set_up("CALDAV_URL is not set")
        if url and url.scheme == "http" and not is_loopback((url.host or "").strip("[]")):
            raise not_set_up("CALDAV_URL must begin with https, unless the server is on this machine")
        if url and (url.username or url.query or url.fragment):
            raise not_set_up("CALDAV_URL must be the calendar's plain address, with no login, ? or #")


def save_file(settings: CalendarSettings, name: str, event: bytes) -> str:
    file = settings.calendar_folder.expanduser().absolute() / name
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = file.with_suffix(".part")
        draft.write_bytes(event)
        draft.rename(file)
    except OSError as error:
        raise not_set_up(f"CALENDAR_FOLDER cannot be written to ({error.strerror})") from error
    return str(file)


class CalDAV:
    """Creates events over pooled connections."""

    def __init__(self) -> None:
        self._clients: dict[Path | None, httpx2.Client] = {}

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def put(self, settings: CalendarSettings, name: str, event: bytes) -> str:
        """The new event's URL."""
        with needs_extra():
            import httpx2

        url, login = f"{str(settings.caldav_url).rstrip('/')}/{name}", None
        if settings.caldav_username and settings.caldav_password:
            login = (settings.caldav_username, settings.caldav_password.get_secret_value())
        if (trusted := settings.caldav_ca_file) not in self._clients:
            self._clients.setdefault(trusted, httpx2.Client(verify=_tls(trusted)))
        headers = {"Content-Type": "text/calendar; charset=utf-8", "If-None-Match": "*"}  # Never over another event.
        try:
            answer = self._clients[trusted].put(
                url,
                content=event,
                headers=headers,
                auth=login or httpx2.USE_CLIENT_DEFAULT,
                timeout=settings.caldav_timeout,
            )
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise not_set_up("CALDAV_URL's certificate is not trusted; see CALDAV_CA_FILE") from error
            raise SkillError(
                f"Nothing was created. The calendar server cannot be reached: {error}", "unavailable"
            ) from error
        except httpx2.RequestError as error:
            raise SkillError(
                "The calendar server was sent the event, and did not answer.", "outcome_unknown"
            ) from error
        _check(answer.status_code)
        return url


def _tls(trusted: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=trusted)
    except OSError:
        raise not_set_up("CALDAV_CA_FILE holds no certificate in PEM form") from None


def _check(status: int) -> None:
    if status in (201, 204):
        return
    if status == 401:
        raise not_set_up("the calendar server wants another CALDAV_USERNAME or CALDAV_PASSWORD")
    if status in (403, 404, 405, 409, 501) or 300 <= status < 400:
        raise not_set_up(f"CALDAV_URL is not a calendar that this user can write to (HTTP {status})")
    if status in (408, 423, 429, 503):
        raise SkillError(f"Nothing was created. The calendar server is busy (HTTP {status}).", "unavailable")
    if 400 <= status < 500 or status == 507:
        raise SkillError(f"Nothing was created. The calendar server refused the event (HTTP {status}).")
    # A gateway's error says nothing of what the server behind it did.
    raise SkillError(f"The calendar server answered HTTP {status}.", "outcome_unknown")
