"""Telling the one client on a pair of pipes of what changes: after a reload, or in a server behind the set."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from mcp import Client, MCPError, types
from mcp.server import Server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ResourcesListChanged,
    ResourceUpdated,
    ToolsListChanged,
)

from surehand.core.context import Context
from surehand.errors import SkillError
from surehand.remote.mcp.client import RemoteServer
from surehand.serve.mcp.questions import asking_at_once
from surehand.serve.mcp.request import Request
from surehand.serve.mcp.upstreams import Upstreams, redacted, servers_of
from surehand.skillset import SkillSet

_POLL_SECONDS = 0.1
_MOST_WAITING = 1024


class Notifier:
    """A client hears on its `subscriptions/listen` stream or, if it is from before 2026-07-28, on its session."""

    def __init__(self, server: Server[Any], skills: SkillSet, upstreams: Upstreams, context: Context) -> None:
        self._skills = skills
        self._upstreams = upstreams
        self._context = context
        self._bus = InMemorySubscriptionBus()
        self._listen = ListenHandler(self._bus)
        self._handshake: Request | None = None
        self._heard: set[RemoteServer] = set()
        self._waiting: asyncio.Queue[types.ServerNotification] = asyncio.Queue(_MOST_WAITING)
        server.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, self._on_listen)
        server.add_notification_handler("notifications/initialized", types.NotificationParams, self._on_initialized)
        if skills.upstreams:
            server.add_request_handler("resources/subscribe", types.SubscribeRequestParams, self._on_subscribe)
            server.add_request_handler("resources/unsubscribe", types.UnsubscribeRequestParams, self._on_subscribe)
            server.add_request_handler("logging/setLevel", types.SetLevelRequestParams, self._on_set_level)
            server.add_notification_handler(
                "notifications/roots/list_changed", types.NotificationParams, self._on_roots
            )

    async def run(self) -> None:
        """Until it is cancelled."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch_the_set())
            while True:
                await self._send(await self._waiting.get())

    async def _watch_the_set(self) -> None:
        announced = self._skills.revision
        self._attach()
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if announced != self._skills.revision:
                announced = self._skills.revision
                self._attach()
                await self._send(types.ToolListChangedNotification())
                await self._send(types.ResourceListChangedNotification())
                if self._skills.upstreams:
                    await self._send(types.PromptListChangedNotification())

    def _attach(self) -> None:
        loop = asyncio.get_running_loop()
        servers = set(servers_of(self._skills))
        for server in servers:
            if self._handshake:
                server.ask = asking_at_once(self._handshake)
            if server not in self._heard:

                def hear(notification: types.ServerNotification | None, server: RemoteServer = server) -> None:
                    with suppress(RuntimeError):  # The loop has ended.
                        loop.call_soon_threadsafe(self._queue, server, notification)

                server.listeners.append(hear)
        self._heard = servers

    def _queue(self, server: RemoteServer, notification: types.ServerNotification | None) -> None:
        if notification and not self._waiting.full() and server in self._upstreams.allowed(self._context):
            self._waiting.put_nowait(notification)

    async def _send(self, notification: types.ServerNotification) -> None:
        match notification:
            case types.ToolListChangedNotification():
                await self._bus.publish(ToolsListChanged())
            case types.ResourceListChangedNotification():
                await self._bus.publish(ResourcesListChanged())
            case types.PromptListChangedNotification():
                await self._bus.publish(PromptsListChanged())
            case types.ResourceUpdatedNotification():
                await self._bus.publish(ResourceUpdated(uri=notification.params.uri))
            case types.LoggingMessageNotification() | types.ElicitCompleteNotification():
                pass
            case _:
                return
        if self._handshake:
            await self._handshake.session.send_notification(redacted(notification))

    async def _on_initialized(self, request: Request, params: object) -> None:
        self._handshake = request
        self._attach()
        await self._on_roots(request, params)  # The servers asked for them before the client was there.

    async def _on_roots(self, request: Request, params: object) -> None:
        servers = [server for server in self._upstreams.allowed(self._context) if server.answerable.roots]
        await self._tell(servers, lambda client: client.session.send_notification(types.RootsListChangedNotification()))

    async def _on_set_level(self, request: Request, params: types.SetLevelRequestParams) -> types.EmptyResult:
        servers = [
            each for each in self._upstreams.allowed(self._context) if each.offer and each.offer.capabilities.logging
        ]
        setting = types.SetLevelRequest(params=types.SetLevelRequestParams(level=params.level))
        await self._tell(servers, lambda client: client.session.send_request(setting, types.EmptyResult))
        return types.EmptyResult()

    async def _tell(self, servers: list[RemoteServer], send: Callable[[Client], Awaitable[object]]) -> None:
        await asyncio.gather(*(server.request(send, self._context) for server in servers), return_exceptions=True)

    async def _on_subscribe(self, request: Request, params: Any) -> types.EmptyResult:
        await self._subscribe(params.uri, wanted=request.method == "resources/subscribe")
        return types.EmptyResult()

    async def _on_listen(self, request: Request, params: types.SubscriptionsListenRequestParams) -> Any:
        for uri in params.notifications.resource_subscriptions or ():
            await self._subscribe(uri, wanted=True)
        return await self._listen(request, params)

    async def _subscribe(self, uri: str, *, wanted: bool) -> None:
        servers, own_uri = await self._upstreams.owners(uri, self._context)
        for server in servers:
            with suppress(MCPError, SkillError):  # It has no such resource, or takes no subscriptions.
                await server.subscribe(own_uri, self._context, wanted=wanted)
