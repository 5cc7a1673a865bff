"""Access tokens from an OpenID provider, as JWTs."""

import json
import threading
import time
import urllib.request
from collections.abc import Callable, Iterable, Mapping
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

import jwt

from surehand.calling.faults import logger
from surehand.core.context import Context
from surehand.core.zones import find_zone
from surehand.runtime.threads import in_thread
from surehand.serve.http.lookups import Lookups
from surehand.serve.http.replies import InvalidToken, Problem
from surehand.serve.http.sites import is_loopback
from surehand.text import show

Claims = Mapping[str, Any]

# Public-key algorithms only: with a shared key, whoever can check a token can also make one.
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_CLOCK_SKEW_SECONDS = 30
_RECHECK_SECONDS = 60
_FETCH_SECONDS = 5
_HEADERS = {"User-Agent": "surehand"}  # Some providers' firewalls refuse Python's own.


class OpenID:
    """An OpenID provider whose access tokens the server accepts. Give it to `create_app` as `openid`.

    A claim is named as it stands in the token, or by a path such as `realm_access.roles`.

    Args:
        issuer: The provider's URL, exactly as in its tokens' `iss`. Its keys are found by discovery.
        audience: What a token's `aud` must hold, so that one made for another service is refused.
        user_claim: The claim that names the user.
        tenant_claim: The claim that names the tenant. If it is set, a token without it is refused.
        roles_claim: The claim that has the roles, as a list or as words with spaces between.
        scopes: The scopes that MCP clients are told to ask for.
        provide: Takes the token's text and its claims, and returns the caller's `Context.provide`. It runs in a thread.
    """

    def __init__(
        self,
        issuer: str,
        audience: str,
        *,
        user_claim: str = "sub",
        tenant_claim: str | None = None,
        roles_claim: str = "roles",
        scopes: Iterable[str] = (),
        provide: Callable[[str, Claims], Mapping[Any, Any]] | None = None,
    ) -> None:
        if not audience:
            raise ValueError("An issuer needs an audience, or its tokens for every other service would work here.")
        self.issuer = _secure(issuer)
        self.audience = audience
        self.user_claim = user_claim
        self.tenant_claim = tenant_claim
        self.roles_claim = roles_claim
        self.scopes = scopes.split() if isinstance(scopes, str) else list(scopes)
        self._provide = provide
        self._checked = Lookups(lambda token: in_thread(lambda: self._check(token)), _RECHECK_SECONDS)
        self._keys: jwt.PyJWKClient | None = None
        self._fetching = threading.Lock()
        self._next_try = 0.0

    async def caller_of(self, token: str) -> Context:
        """Who a token stands for. If it is not valid, this raises what the server answers with 401."""
        expires, caller = await self._checked.get(token)
        if time.time() >= expires + _CLOCK_SKEW_SECONDS:
            raise InvalidToken("This token has expired.")
        return caller

    def _check(self, token: str) -> tuple[float, Context]:
        try:
            claims = jwt.decode(
                token,
                self._key(jwt.get_unverified_header(token).get("kid", "")),
                _ALGORITHMS,
                audience=self.audience,
                issuer=[self.issuer],
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp"], "verify_sub": False},
            )
        except jwt.PyJWTError as error:
            raise InvalidToken(f"This token is not accepted: {str(error)[:200]}.") from None
        caller = Context(
            user=_name(claims, self.user_claim),
            tenant=_name(claims, self.tenant_claim) if self.tenant_claim else None,
            roles=_roles(claims, self.roles_claim),
            timezone=_zone(claims),
            provide=self._provide(token, claims) if self._provide else None,
        )
        return float(claims["exp"]), caller

    def _key(self, key_id: str) -> jwt.PyJWK:
        with self._fetching:
            if time.monotonic() >= self._next_try:  # After a failure, those who queued here are refused at once.
                try:
                    self._keys = self._keys or self._discover()
                    self._keys.get_signing_keys()
                except (OSError, HTTPException, ValueError, jwt.PyJWTError) as error:
                    logger.error("The keys of the identity provider %s cannot be read. %s", self.issuer, error)
                    self._next_try = time.monotonic() + _FETCH_SECONDS
                else:
                    try:
                        return self._keys.get_signing_key(key_id)
                    except jwt.PyJWKClientConnectionError as error:  # It looked for a new key.
                        logger.error("The identity provider %s does not answer. %s", self.issuer, error)
        raise Problem("unavailable", "The identity provider cannot be used. The details are in the log.")

    def _discover(self) -> jwt.PyJWKClient:
        url = f"{self.issuer.removesuffix('/')}/.well-known/openid-configuration"
        with urllib.request.urlopen(urllib.request.Request(url, headers=_HEADERS), timeout=_FETCH_SECONDS) as response:
            document = json.load(response)
        if (issuer := _claim(document, "issuer")) != self.issuer:
            raise ValueError(f"It calls itself {show(issuer)}. Give exactly that as the issuer.")
        return jwt.PyJWKClient(_secure(str(document.get("jwks_uri"))), headers=_HEADERS, timeout=_FETCH_SECONDS)


def _secure(url: str) -> str:
    parts = urlsplit(url)
    if parts.hostname and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))):
        return url
    raise ValueError(f"An identity provider's URL must begin with https://, unless it is on loopback: {show(url)}.")


def _claim(claims: Any, name: str) -> Any:
    """The claim of that name, which may have dots in it, or else the one at that path."""
    if isinstance(claims, dict) and name in claims:
        return claims[name]
    for step in name.split("."):
        claims = claims.get(step) if isinstance(claims, dict) else None
    return claims


def _name(claims: Claims, claim: str) -> str:
    value = _claim(claims, claim)
    if type(value) not in (str, int) or not str(value).strip() or not str(value).isprintable():
        raise InvalidToken(f"This token needs the claim {claim}, with one name or number in it.")
    return str(value)


def _roles(claims: Claims, claim: str) -> list[str]:
    value = _claim(claims, claim) or []
    roles = value.split() if isinstance(value, str) else value
    if not isinstance(roles, list) or not all(isinstance(role, str) for role in roles):
        raise InvalidToken(f"The claim {claim} of this token is not a list of roles.")
    return roles


def _zone(claims: Claims) -> str | None:
    """The standard claim `zoneinfo`. A profile may hold anything there, and that is no reason to shut its user out."""
    zone = claims.get("zoneinfo")
    try:
        return zone if isinstance(zone, str) and find_zone(zone) else None
    except ValueError:
        return None
