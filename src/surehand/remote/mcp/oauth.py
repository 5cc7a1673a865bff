"""Signing in to a remote MCP server. The SDK does OAuth, and the vault keeps its tokens."""

import json
import time
from collections.abc import Awaitable, Callable
from functools import partial
from hashlib import sha256

from mcp.client.oauth import InMemoryOAuthStore, OAuthApp, StoreKey, UserAuth, authorize_in_browser

from surehand.core.context import Context
from surehand.errors import SkillError
from surehand.remote.mcp.transport import Credentials
from surehand.runtime.threads import in_thread
from surehand.store import Store

_SHARED = json.dumps(None)


class _VaultStore:
    """The SDK's `OAuthStore`. A sign-in that is under way stays in the one process that runs it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pending = InMemoryOAuthStore()

    async def get(self, key: StoreKey, /) -> str | None:
        if key.context is None:
            return await self._pending.get(key)
        return _unexpired(await in_thread(partial(self._store.vault.own, f"oauth:{key}")))

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        if key.context is None:
            return await self._pending.compare_and_set(key, expected, value, ttl)
        name, vault = f"oauth:{key}", self._store.vault
        before = await in_thread(partial(vault.own, name))
        after = None if value is None else json.dumps({"value": value, "expires": ttl and time.time() + ttl})
        return _unexpired(before) == expected and await in_thread(partial(vault.swap_own, name, before, after))


def _unexpired(stored: str | None) -> str | None:
    if stored is None:
        return None
    entry = json.loads(stored)
    value: str = entry["value"]
    return None if entry["expires"] is not None and entry["expires"] < time.time() else value


class Accounts:
    """Who has signed in to one server. A sign-in with no user serves each caller who has none of their own."""

    def __init__(self, url: str, headers: dict[str, str], store: Store) -> None:
        self._url = url
        self._headers = tuple(sorted(headers.items()))
        self._store = store
        self._app = OAuthApp("surehand", store=_VaultStore(store))
        self._index = f"oauth:accounts/{sha256(url.encode()).hexdigest()}"
        self._is_in_use = False

    async def credentials(self, context: Context | None) -> Credentials:
        """A caller's own sign-in, else the shared one. The tools are listed with that too, else with the latest."""
        accounts = await in_thread(self._accounts) if context is None or self._is_in_use else []
        if context is None:
            self._is_in_use = bool(accounts)
        if not self._is_in_use:
            return Credentials(self._headers)
        choices = [_account(context), _SHARED] if context else [_SHARED, accounts[-1]]
        account = next((each for each in choices if each in accounts), None)
        if account is None:
            raise SkillError("This user has not signed in to the server. An operator runs: surehand login", "forbidden")
        return Credentials(self._headers, account, self._auth(account))

    async def sign_in(self, context: Context, open_url: Callable[[str], Awaitable[object]] | None = None) -> None:
        """Send the person to the server's page, and wait until they come back. Raises `OAuthError`."""
        account = _account(context)
        await authorize_in_browser(self._auth(account), open_url=open_url)
        await in_thread(partial(self._note, account, is_signed_in=True))

    async def sign_out(self, context: Context) -> bool:
        """Delete the tokens, and have them revoked if the server can. False if there were none."""
        account = _account(context)
        if account not in await in_thread(self._accounts):
            return False
        await self._auth(account).delete_tokens()
        await in_thread(partial(self._note, account, is_signed_in=False))
        return True

    def _auth(self, account: str) -> UserAuth:
        return self._app.auth(self._url, user_id=account)

    def _accounts(self) -> list[str]:
        accounts: list[str] = json.loads((self._store.exists and self._store.vault.own(self._index)) or "[]")
        return accounts

    def _note(self, account: str, *, is_signed_in: bool) -> None:
        while True:
            before = self._store.vault.own(self._index)
            others = [each for each in json.loads(before or "[]") if each != account]
            if self._store.vault.swap_own(self._index, before, json.dumps(others + [account] * is_signed_in)):
                return


def _account(context: Context) -> str:
    return json.dumps(context.owner)
