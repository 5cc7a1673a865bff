"""One client on a pair of pipes."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, TextIO

from mcp import stdio_server, types
from mcp.server import NotificationOptions, Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ResourcesListChanged, ToolsListChanged

from surehand.core.context import Context
from surehand.runtime.threads import in_thread
from surehand.serve.mcp.request import Request
from surehand.serve.mcp.server import build_server
from surehand.skillset import SkillSet

_POLL_SECONDS = 0.25


class _Pipe:
    """A file as the SDK uses one, on daemon threads. A read on the SDK's own would keep a stopped server alive."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := await in_thread(self._file.readline):
            yield line

    async def write(self, text: str) -> None:
        await in_thread(partial(print, text, end="", file=self._file, flush=True))

    async def flush(self) -> None:
        """`write` has."""


async def serve(skills: SkillSet, context: Context, incoming: TextIO, outgoing: TextIO, *, reloads: bool) -> None:
    """Serve until `incoming` ends. The person at the client started this process, and so may approve its calls."""
    server = build_server(skills, lambda _: context, may_approve=lambda _: True)
    announcing = asyncio.create_task(_announcer(server, skills)) if reloads else None
    options = server.create_initialization_options(
        NotificationOptions(tools_changed=reloads, resources_changed=reloads)
    )
    pipes: Any = (_Pipe(incoming), _Pipe(outgoing))
    try:
        async with stdio_server(*pipes) as (reading, writing):
            await server.run(reading, writing, options)
    finally:
        if announcing:
            announcing.cancel()


async def _announcer(server: Server[Any], skills: SkillSet) -> None:
    """Tell the client of each reload: on its `subscriptions/listen` stream, or in the earlier era on its session."""
    bus, handshakes = InMemorySubscriptionBus(), list[Request]()

    async def initialized(request: Request, params: object) -> None:
        handshakes[:] = [request]

    server.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, ListenHandler(bus))
    server.add_notification_handler("notifications/initialized", types.NotificationParams, initialized)
    announced = skills.revision
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        if announced != skills.revision:
            announced = skills.revision
            await bus.publish(ToolsListChanged())
            await bus.publish(ResourcesListChanged())
            for request in handshakes:
                await request.session.send_tool_list_changed()
                await request.session.send_resource_list_changed()
