"""Who is behind a request. A token says so, or the host's own login; the request itself never does."""

from __future__ import annotations

import os
import secrets
import time
from collections.abc import Awaitable, Callable
from hmac import compare_digest
from typing import TYPE_CHECKING

from starlette.requests import Request

from surehand.core.context import Context
from surehand.secrets.redaction import learn
from surehand.serve.http.lookups import Lookups
from surehand.serve.http.replies import InvalidToken, Problem
from surehand.serve.http.sites import host_of, is_loopback
from surehand.skillset import SkillSet
from surehand.store import Store
from surehand.store.base import in_store
from surehand.store.tokens import CACHE_SECONDS

if TYPE_CHECKING:
    from surehand.serve.http.openid import OpenID

Login = Callable[[Request], Awaitable[Context | None] | Context | None]

APPROVER = "approver"
OPERATOR = "operator"
MONITOR = "monitor"
STORE_PATIENCE = 15.0
_CODE_SECONDS = 600

# The default token is pasted into agents, so it has no role. A model that held `approver` could approve its own call,
# and one that held `operator` could declare that a write in doubt never happened, and repeat it.
OWNER = Context(user="owner")


def given_token() -> str:
    """The owner's token, if the environment sets one."""
    return os.environ.get("SUREHAND_TOKEN", "").strip()


def by_token(store: Store, openid: OpenID | None = None) -> Callable[[Request], Awaitable[Context]]:
    """The login for bearer tokens: the owner's, those in the store, and a provider's JWTs."""
    learn(given_token())
    owners = os.fsencode(given_token())

    async def look_up(token: str) -> Context:
        caller = await in_store(lambda: store.tokens.caller_of(token), patience=STORE_PATIENCE)
        if caller is None:
            raise InvalidToken("This token is not known, or was revoked. `surehand tokens create USER` makes one.")
        return caller

    stored = Lookups(look_up, CACHE_SECONDS)

    async def login(request: Request) -> Context:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token:
            message = "Send a token, in the header `Authorization: Bearer TOKEN`."
            raise Problem("forbidden", message, 401, {"WWW-Authenticate": "Bearer"})
        if compare_digest(token.encode("latin-1"), owners):
            return OWNER
        if openid and "." in token:
            return await openid.caller_of(token)
        return await stored.get(token)

    return login


class Developer:
    """The login of `surehand dev`: one token that is in no store, for a person who may do everything.

    The browser gets the token for a code that works once, since other users can read a browser's command line. Any
    other token means what it always does.

    Attributes:
        code: The code that works next.
    """

    def __init__(self, skills: SkillSet, announce: Callable[[str], object]) -> None:
        self._skills = skills
        self._announce = announce
        self._token = secrets.token_hex(32)
        self._others = by_token(skills.store)
        self.code = secrets.token_hex(16)
        self._code_expires = time.monotonic() + _CODE_SECONDS
        learn(self._token)

    def redeem(self, code: str) -> str | None:
        """The token, if the code is good. A new code is then announced in the terminal, for another tab."""
        if not compare_digest(code.encode(errors="replace"), self.code.encode()):
            return None
        is_in_time = time.monotonic() < self._code_expires
        self.code, self._code_expires = secrets.token_hex(16), float("inf")
        self._announce(self.code)
        return self._token if is_in_time else None

    async def __call__(self, request: Request) -> Context:
        if compare_digest(request.headers.get("authorization", "").encode("latin-1"), f"Bearer {self._token}".encode()):
            named = {role for skill in self._skills for role in skill.roles}  # Anew, since skills are reloaded.
            named.update(*(skill.approval.roles for skill in self._skills if skill.approval))
            return Context(user="developer", roles=sorted({APPROVER, OPERATOR, *named}))
        return await self._others(request)


async def on_loopback(request: Request) -> Context:
    """With tokens off, whoever is on this machine is the owner. The name counts too, as a local proxy may relay."""
    if request.client and is_loopback(request.client.host) and is_loopback(host_of(request.headers)):
        return OWNER
    raise Problem("forbidden", "With tokens off, the server answers only on loopback.")
