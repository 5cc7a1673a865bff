"""A real SMTP server on loopback that demands TLS and a login, and a contact list to go with it."""

import asyncio
import ssl
from contextlib import contextmanager
from email import message_from_bytes, policy
from pathlib import Path

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from servers import free_port

PASSWORD = "correct-horse-71"
CONTACTS = "姓名,邮箱\n张三,zhangsan@example.com\nAnn Lee,ann@example.com\n李四,li1@example.com\n李四,li2@example.com\n"


class Inbox:
    """`faults` holds, for a command, what the next ones get: a reply, "drop" or "hang"."""

    def __init__(self):
        self.messages, self.recipients, self.logins, self.faults = [], [], 0, {}

    def authenticate(self, server, session, envelope, mechanism, given):
        self.logins += 1
        return AuthResult(
            success=(given.login, given.password) == (b"bot@example.com", PASSWORD.encode()), handled=False
        )

    async def answer(self, command, server):
        fault = self.faults[command].pop(0) if self.faults.get(command) else "250 OK"
        if fault == "hang":
            await asyncio.sleep(60)
        if fault == "drop":
            server.transport.abort()
        return fault

    async def handle_RSET(self, server, session, envelope):
        return await self.answer("RSET", server)

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return await self.answer("RCPT", server)

    async def handle_DATA(self, server, session, envelope):
        if not (self.faults.get("DATA") or ["250"])[0].startswith(("4", "5")):
            self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
            self.recipients += envelope.rcpt_tos
        return await self.answer("DATA", server)


@contextmanager
def mail_server(monkeypatch, security="starttls", certified="127.0.0.1"):
    authority, tls, inbox = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Inbox()
    authority.issue_cert(certified).configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    Path("contacts.csv").write_text(CONTACTS, "utf-8")
    options = {
        "starttls": {"tls_context": tls, "require_starttls": True, "auth_required": True},
        "tls": {"ssl_context": tls, "auth_require_tls": False},
        "none": {"auth_require_tls": False},
    }[security]
    server = Controller(
        inbox, "127.0.0.1", free_port(), server_hostname="mail", authenticator=inbox.authenticate, **options
    )
    settings = {"HOST": "127.0.0.1", "PORT": server.port, "USERNAME": "bot@example.com", "PASSWORD": PASSWORD}
    for name, value in (settings | {"CA_FILE": "ca.pem"}).items():
        monkeypatch.setenv(f"SMTP_{name}", str(value))
    server.start()
    try:
        yield inbox
    finally:
        server.stop()
