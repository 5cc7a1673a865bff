"""Connections to public addresses only.

The check sits where the socket is opened. So it covers every redirect and every spelling of a host, and a name cannot
resolve to one address for the check and to another for the connection. No proxy is used: it would hide the address.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

from surehand import SkillError
from surehand.bundled._setup import needs_extra

with needs_extra():
    import httpcore2

Resolver = Callable[[str], Awaitable[list[str]]]

_NAT64 = ip_network("64:ff9b::/96")
_UNICAST = ip_network("2000::/3")
# Some Pythons call these global: the protocols' own ranges, with Teredo, and the address of Azure's host agent.
_SPECIAL = [ip_network(each) for each in ("192.0.0.0/24", "2001::/23", "168.63.129.16/32")]


async def resolve(host: str) -> list[str]:
    """The addresses that the system gives for a name."""
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(each[4][0]) for each in found]


class PublicWeb:
    """As `Inject[PublicWeb]`, the pooled connections. A test gives it a resolver and a connector of its own."""

    def __init__(self, resolver: Resolver = resolve, connector: httpcore2.AsyncNetworkBackend | None = None) -> None:
        self._resolver = resolver
        self._connector = connector or httpcore2.AnyIOBackend()
        self._pools: dict[frozenset[str], httpcore2.AsyncConnectionPool] = {}

    def pool(self, allowed: frozenset[str]) -> httpcore2.AsyncConnectionPool:
        """One for each list of further hosts and networks, so that no open connection outlasts its permission."""
        if allowed not in self._pools:
            guard = _Guard(self._resolver, self._connector, allowed)
            self._pools[allowed] = httpcore2.AsyncConnectionPool(
                network_backend=guard, max_connections=50, keepalive_expiry=5
            )
        return self._pools[allowed]

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


class _Guard(httpcore2.AsyncNetworkBackend):
    def __init__(self, resolver: Resolver, connector: httpcore2.AsyncNetworkBackend, allowed: frozenset[str]) -> None:
        self._resolver = resolver
        self._connector = connector
        self._hosts = allowed
        self._networks = []
        for each in allowed:
            with suppress(ValueError):
                self._networks.append(ip_network(each, strict=False))

    async def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, local_address: Any = None, socket_options: Any = None
    ) -> httpcore2.AsyncNetworkStream:
        try:
            found = await self._resolver(host)
        except (OSError, UnicodeError) as error:
            raise SkillError(f"The name {host} could not be resolved. Check its spelling.", "unavailable") from error
        permitted = [each for each in found if host in self._hosts or self._permits(each)]
        if not permitted:
            advice = "Only the operator can allow it, in FETCH_ALLOWED_HOSTS."
            raise SkillError(f"{host} is not a public address. {advice}", "forbidden")
        for address in permitted[:-1]:
            with suppress(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                return await self._connector.connect_tcp(address, port, timeout)
        return await self._connector.connect_tcp(permitted[-1], port, timeout)

    def _permits(self, text: str) -> bool:
        address = _destination(ip_address(text))
        if any(address in network for network in self._networks):
            return True
        is_unicast = address in _UNICAST if address.version == 6 else not address.is_multicast
        return is_unicast and address.is_global and not any(address in network for network in _SPECIAL)


def _destination(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Some IPv6 addresses are only a way to reach an IPv4 one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
