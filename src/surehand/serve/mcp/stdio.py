"""One client on a pair of pipes."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any, TextIO

from mcp import stdio_server, types
from mcp.server import NotificationOptions

from surehand.core.context import Context
from surehand.runtime.threads import in_thread
from surehand.serve.mcp.menu import Menu
from surehand.serve.mcp.notifications import Notifier
from surehand.serve.mcp.questions import Questions
from surehand.serve.mcp.server import build_server
from surehand.serve.mcp.upstreams import Upstreams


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


def capabilities_on(incoming: TextIO) -> types.ClientCapabilities | None:
    """What the client says that it can do, in the first request. That is waited for, and is left to be read."""
    buffer: Any = incoming.buffer
    with suppress(ValueError, LookupError, TypeError):
        if not incoming.isatty():
            params = json.loads(buffer.peek().partition(b"\n")[0])["params"]
            said = (
                params["capabilities"]
                if "capabilities" in params
                else params["_meta"][types.CLIENT_CAPABILITIES_META_KEY]
            )
            return types.ClientCapabilities.model_validate(said)
    return None


async def serve(menu: Menu, context: Context, incoming: TextIO, outgoing: TextIO, *, reloads: bool) -> None:
    """Serve until `incoming` ends. The person at the client started this process, and so may approve its calls."""
    skills = menu.skills
    server = build_server(skills, lambda _: context, may_approve=lambda _: True, menu=menu)
    upstreams = Upstreams(skills, lambda _: context, Questions())
    server.instructions = upstreams.instructions(context)
    changes = reloads or bool(skills.upstreams)
    notifying = asyncio.create_task(Notifier(server, skills, upstreams, context).run()) if changes else None
    options = server.create_initialization_options(NotificationOptions(changes, changes, changes))
    pipes: Any = (_Pipe(incoming), _Pipe(outgoing))
    try:
        async with stdio_server(*pipes) as (reading, writing):
            await server.run(reading, writing, options)
    finally:
        if notifying:
            notifying.cancel()
