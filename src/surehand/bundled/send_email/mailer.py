"""SMTP, with the truth about each failure.

A server takes a message only when it gets the final dot. So whatever fails before that has sent nothing, and a refusal
of the dot has sent nothing. Only when the answer to the dot is lost can nobody know.
"""

import smtplib
import ssl
from collections import deque
from contextlib import suppress
from time import monotonic

from surehand import SkillError
from surehand.bundled._mail.settings import MailSettings
from surehand.bundled._setup import not_set_up

_MOST_IDLE = 4
_IDLE_SECONDS = 60  # After longer, a firewall may have dropped the connection without a word.


class Mailer:
    """Sends mail, and keeps a few connections open for the next."""

    def __init__(self) -> None:
        self._idle: deque[tuple[MailSettings, float, smtplib.SMTP]] = deque()

    def send(self, settings: MailSettings, address: str, message: bytes) -> None:
        connection = None
        try:
            try:
                connection = self._reuse(settings) or _connect(settings)
                _expect(connection.mail(settings.sender[1]), 250)
                _expect(connection.rcpt(address), 250, 251)
                _expect(connection.docmd("DATA"), 354)
                connection.send(message)
            except (OSError, UnicodeError) as error:  # The second is for a malformed host name.
                raise _not_sent(error) from error
            _finish(connection)
        except BaseException:
            if connection:
                connection.close()
            raise
        if len(self._idle) < _MOST_IDLE:
            self._idle.append((settings, monotonic(), connection))
        else:
            connection.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[2].close()

    def _reuse(self, settings: MailSettings) -> smtplib.SMTP | None:
        with suppress(IndexError):
            while True:
                made_with, since, connection = self._idle.pop()
                with suppress(OSError):
                    if made_with == settings and monotonic() - since < _IDLE_SECONDS and connection.rset()[0] == 250:
                        return connection
                connection.close()
        return None


def _connect(settings: MailSettings) -> smtplib.SMTP:
    try:
        tls = ssl.create_default_context(cafile=settings.smtp_ca_file)  # smtplib's own would check no certificate.
    except OSError:
        raise not_set_up("SMTP_CA_FILE holds no certificate in PEM form") from None
    host, port, timeout = settings.smtp_host, settings.port, settings.smtp_timeout
    name = settings.sender[1].partition("@")[2]  # Else smtplib looks up the machine's name, with no timeout.
    connection: smtplib.SMTP
    if settings.security == "tls":
        connection = smtplib.SMTP_SSL(host, port, name, timeout=timeout, context=tls)
    else:
        connection = smtplib.SMTP(host, port, name, timeout)
    try:
        if settings.security == "starttls":
            connection.starttls(context=tls)
        connection.ehlo_or_helo_if_needed()
        if settings.smtp_username and settings.smtp_password:
            connection.login(settings.smtp_username, settings.smtp_password.get_secret_value())
    except BaseException:
        connection.close()
        raise
    return connection


def _finish(connection: smtplib.SMTP) -> None:
    code, said = -1, b""
    with suppress(OSError):
        code, said = connection.docmd(".")
    if 400 <= code < 600:
        raise _not_sent(smtplib.SMTPResponseException(code, said))
    if not 200 <= code < 300:
        raise SkillError("The mail server got the whole message, but did not say if it took it.", "outcome_unknown")


def _expect(reply: tuple[int, bytes], *codes: int) -> None:
    if reply[0] not in codes:
        raise smtplib.SMTPResponseException(*reply)


def _not_sent(error: Exception) -> SkillError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return not_set_up(f"SMTP_HOST's certificate is not trusted ({error.verify_message}); see SMTP_CA_FILE")
    if isinstance(error, smtplib.SMTPNotSupportedError):
        return not_set_up(f"{str(error).rstrip('.')}; check SMTP_PORT and SMTP_SECURITY")
    if not isinstance(error, smtplib.SMTPResponseException):
        return SkillError(f"Nothing was sent. The connection to the mail server failed: {error}", "unavailable")
    said = error.smtp_error if isinstance(error.smtp_error, str) else error.smtp_error.decode(errors="replace")
    reply = f"{error.smtp_code} {said[:300]}"
    if error.smtp_code < 500:
        return SkillError(f"Nothing was sent. The mail server cannot take it now: {reply}", "unavailable")
    if isinstance(error, smtplib.SMTPAuthenticationError) or error.smtp_code == 530:
        return not_set_up(f"the mail server wants another SMTP_USERNAME or SMTP_PASSWORD ({reply})")
    return SkillError(f"Nothing was sent. The mail server refused it: {reply}")
