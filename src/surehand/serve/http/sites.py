"""The checks of Host and Origin, which keep other sites' pages from using the server through a browser."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from surehand.serve.http.replies import Problem
from surehand.text import show

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.*-]+))(?::\d+)?")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/*\s]+")


def host_of(headers: Headers) -> str:
    """The name or address that a request was sent to, with no port. Empty if it has none that can be read."""
    return _name(headers.get("host", ""))


def is_loopback(host: str) -> bool:
    """Whether a name or an address can only be this machine."""
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def read_host(text: str) -> str:
    """A name to allow, as it is compared."""
    if not (name := _name(text)):
        raise ValueError(f"{show(text)} is not a host's name. Write it as api.example.com, or *.example.com.")
    return name


def read_origin(text: str) -> str:
    """An origin to allow, as a browser sends it."""
    if not _ORIGIN.fullmatch(origin := text.lower().removesuffix("/")):
        raise ValueError(f"{show(text)} is not an origin. Write it as https://app.example.com, with no path.")
    return origin


class Sites:
    """Middleware. An address is always a good Host: only a name can be pointed at us by somebody else's DNS."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], origins: Collection[str]) -> None:
        self._app = app
        self._hosts = ("localhost", *hosts)
        self._origins = origins
        self._verdict = lru_cache(maxsize=256)(self._problem)  # Nearly all requests have the same few.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        problem = None
        if scope["type"] == "http":
            headers = dict(
                reversed(list(scope["headers"]))
            )  # Of two with one name, the first counts, as in a `Request`.
            problem = self._verdict(headers.get(b"host", b""), headers.get(b"origin"))
        await (problem.reply() if problem else self._app)(scope, receive, send)

    def _problem(self, sent_host: bytes, sent_origin: bytes | None) -> Problem | None:
        own = sent_host.decode("latin-1").lower()
        host, origin = _name(own), None if sent_origin is None else sent_origin.decode("latin-1")
        if not (_address(host) or any(fnmatchcase(host, allowed) for allowed in self._hosts)):
            advice = "Allow it with --allow-host, or with hosts= in create_app."
            return Problem("forbidden", f"The server does not answer to the name {show(host)}. {advice}", 421)
        if origin is not None and origin.lower() not in (f"http://{own}", f"https://{own}", *self._origins):
            advice = "Allow it with --allow-origin, or with origins= in create_app."
            return Problem("forbidden", f"Pages of {show(origin)} may not use this server. {advice}")
        return None


def _name(host: str) -> str:
    found = _HOST.fullmatch(host.lower())
    return found[1] or found[2] if found else ""


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
