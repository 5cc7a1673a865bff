"""Who is behind a request. A token says so, or the host's own login; the request itself never does."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from hmac import compare_digest

from starlette.requests import Request

from surehand.calling.access import answer_of
from surehand.calling.storing import in_store
from surehand.core.context import Context
from surehand.secrets.redaction import learn
from surehand.serve.http.replies import Problem
from surehand.serve.http.sites import host_of, is_loopback
from surehand.skillset import SkillSet
from surehand.store import Store

Login = Callable[[Request], Awaitable[Context | None] | Context | None]

APPROVER = "approver"
OPERATOR = "operator"
STORE_PATIENCE = 15.0

# The default token is pasted into agents, so it has no role. A model that held `approver` could approve its own call,
# and one that held `operator` could declare that a write in doubt never happened, and repeat it.
OWNER = Context(user="owner")


def given_token() -> str:
    """The owner's token, if the environment sets one."""
    return os.environ.get("SUREHAND_TOKEN", "").strip()


def by_token(store: Store) -> Login:
    """Nothing is cached, so that a revoked token stops working at once, in every process."""
    learn(given_token())
    owners = os.fsencode(given_token())
    lookups: dict[str, asyncio.Task[Context | None]] = {}

    async def look_up(token: str) -> Context | None:
        try:
            return await in_store(lambda: store.tokens.caller_of(token), patience=STORE_PATIENCE)
        finally:
            del lookups[token]

    async def login(request: Request) -> Context:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            message = "Send a token, in the header `Authorization: Bearer TOKEN`."
            raise Problem("forbidden", message, 401, {"WWW-Authenticate": "Bearer"})
        if compare_digest(token.encode("latin-1"), owners):
            return OWNER
        if token not in lookups:  # Requests that come together share one, since it costs more than most calls.
            lookups[token] = asyncio.create_task(look_up(token))
        if caller := await asyncio.shield(lookups[token]):
            return caller
        message = "This token is not known, or was revoked. `surehand tokens create USER` makes one."
        raise Problem("forbidden", message, 401, {"WWW-Authenticate": 'Bearer error="invalid_token"'})

    return login


def as_developer(skills: SkillSet, token: str) -> Login:
    """One token that is in no store, for a person who may do everything. Any other token means what it always does."""
    learn(token)
    header, others = f"Bearer {token}".encode(), by_token(skills.store)

    async def login(request: Request) -> Context | None:
        if compare_digest(request.headers.get("authorization", "").encode("latin-1"), header):
            named = {role for skill in skills for role in skill.roles}  # Anew each time, since skills are reloaded.
            return Context(user="developer", roles=sorted({APPROVER, OPERATOR, *named}))
        caller: Context | None = await answer_of(others, request)
        return caller

    return login


async def on_loopback(request: Request) -> Context:
    """With tokens off, whoever is on this machine is the owner. The name counts too, as a local proxy may relay."""
    if request.client and is_loopback(request.client.host) and is_loopback(host_of(request.headers)):
        return OWNER
    raise Problem("forbidden", "With tokens off, the server answers only on loopback.")
