"""One client on a pair of pipes."""

import asyncio
import json
import os
import select
import stat
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any, TextIO

import anyio
from mcp import stdio_server, types
from mcp.server import NotificationOptions

from surehand.core.context import Context
from surehand.runtime.threads import in_thread
from surehand.serve.mcp.menu import Menu
from surehand.serve.mcp.notifications import Notifier
from surehand.serve.mcp.questions import Questions
from surehand.serve.mcp.server import build_server
from surehand.serve.mcp.upstreams import Upstreams

_CHUNK_BYTES = 2**16


class _Pipe:
    """A file as the SDK uses one. Where the file is ready, the event loop reads and writes it, which is far faster.

    Otherwise a daemon thread does. A read on one of the SDK's own threads would keep a stopped server alive.
    """

    def __init__(self, file: TextIO) -> None:
        self._file: Any = file.buffer
        mode = os.fstat(file.fileno()).st_mode
        self._can_poll = os.name == "posix" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))

    async def __aiter__(self) -> AsyncIterator[str]:
        read = partial(self._file.read1, _CHUNK_BYTES)
        unfinished: list[bytes] = []
        chunk = await in_thread(read)  # What was peeked at is in the buffer, where polling would miss it.
        while chunk:
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield b"".join([*unfinished, end]).decode(errors="replace")
                unfinished.clear()
            unfinished.append(rest)
            if self._can_poll:
                await anyio.wait_readable(self._file)
            chunk = read() if self._can_poll else await in_thread(read)
        if any(unfinished):
            yield b"".join(unfinished).decode(errors="replace")

    async def write(self, text: str) -> None:
        data = text.encode()
        if self._can_poll and len(data) <= select.PIPE_BUF and select.select([], [self._file], [], 0)[1]:
            self._write(data)
        else:
            await in_thread(partial(self._write, data))

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()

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
