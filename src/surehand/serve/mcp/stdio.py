"""One client on a pair of pipes."""

import asyncio
import json
import os
import select
import stat
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self, TextIO

import anyio
from mcp import stdio_server, types
from mcp.server import NotificationOptions
from mcp.shared.message import SessionMessage
from opentelemetry import trace

from surehand.core.context import CONNECTION_SESSION, Context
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
        self._turn = asyncio.Lock()
        mode = os.fstat(file.fileno()).st_mode
        self._can_poll = os.name == "posix" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))

    async def __aiter__(self) -> AsyncIterator[str]:
        unfinished: list[bytes] = []
        async for chunk in self._chunks():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield b"".join([*unfinished, end]).decode(errors="replace")
                unfinished.clear()
            unfinished.append(rest)
        if any(unfinished):
            yield b"".join(unfinished).decode(errors="replace")

    async def _chunks(self) -> AsyncIterator[bytes]:
        read = partial(self._file.read1, _CHUNK_BYTES)
        while chunk := await in_thread(read):  # First of all, what was peeked at, which polling would miss.
            yield chunk
            if self._can_poll:
                break
        if not chunk:
            return
        loop, chunks = asyncio.get_running_loop(), asyncio.Queue[bytes]()
        loop.add_reader(self._file, lambda: chunks.put_nowait(read()))
        try:
            while chunk := await chunks.get():
                yield chunk
        finally:
            loop.remove_reader(self._file)

    async def write(self, text: str) -> None:
        data = text.encode()
        async with self._turn:
            if self._can_poll and len(data) <= select.PIPE_BUF and select.select([], [self._file], [], 0)[1]:
                self._write(data)
            else:
                await in_thread(partial(self._write, data))

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()

    async def flush(self) -> None:
        """`write` has."""


class _Outgoing:
    """The SDK's write stream, but a message goes straight to the pipe and not through another task."""

    def __init__(self, stream: Any, pipe: _Pipe) -> None:
        self._pipe = pipe
        self.aclose = stream.aclose

    async def send(self, item: SessionMessage) -> None:
        try:
            await self._pipe.write(item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n")
        except BrokenPipeError:
            raise anyio.BrokenResourceError from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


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
    context = replace(context, session_id=context.session_id or CONNECTION_SESSION + os.urandom(8).hex())
    server = build_server(skills, lambda _: context, may_approve=lambda _: True, menu=menu)
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        server.middleware.clear()  # The SDK's only one makes spans, which nobody has asked for.
    upstreams = Upstreams(skills, lambda _: context, Questions())
    server.instructions = upstreams.instructions(context)
    changes = reloads or bool(skills.upstreams)
    notifying = asyncio.create_task(Notifier(server, skills, upstreams, context).run()) if changes else None
    options = server.create_initialization_options(NotificationOptions(changes, changes, changes))
    pipes: Any = (_Pipe(incoming), _Pipe(outgoing))
    try:
        async with stdio_server(*pipes) as (reading, writing):
            direct: Any = _Outgoing(writing, pipes[1])
            await server.run(reading, direct, options)
    finally:
        if notifying:
            notifying.cancel()
