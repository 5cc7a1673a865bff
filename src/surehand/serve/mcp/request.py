"""One `tools/call` request, run as a call that reports progress and can be cancelled."""

import asyncio
import math
from collections import deque
from contextlib import suppress
from typing import Any

import anyio
from mcp.server import ServerRequestContext
from mcp.types import CallToolRequestParams

from surehand.calling.terms import Terms
from surehand.core.context import Context, Progress
from surehand.core.result import Result
from surehand.skillset import SkillSet

Request = ServerRequestContext[Any, Any]
KEY = "surehand/key"
_CLEAN_UP_SECONDS = 5.0
_MOST_WAITING = 64


class _Reports:
    """Progress on its way from a handler's thread to the client. A slow client misses the older reports."""

    def __init__(self) -> None:
        self.waiting: deque[Progress] = deque(maxlen=_MOST_WAITING)
        self.changed = asyncio.Event()
        self.loop = asyncio.get_running_loop()
        self.highest = -math.inf

    def hear(self, progress: Progress) -> None:
        if self.highest < progress.done < math.inf:  # The protocol wants each number above the last.
            self.highest = progress.done
            self.waiting.append(progress)
            if not self.changed.is_set():
                with suppress(RuntimeError):  # A thread can outlive the loop.
                    self.loop.call_soon_threadsafe(self.changed.set)

    async def send(self, request: Request, call: asyncio.Task[Result]) -> None:
        call.add_done_callback(lambda _: self.changed.set())
        while not call.done():
            await self.changed.wait()
            self.changed.clear()
            while self.waiting:
                progress = self.waiting.popleft()
                await request.session.report_progress(progress.done, progress.total, progress.message)


async def run(
    skills: SkillSet, request: Request, params: CallToolRequestParams, context: Context, timeout: float | None
) -> Result:
    """The call has a task of its own: the SDK's would cancel every `await` of its clean-up too."""
    meta: Any = request.meta or {}
    reports = _Reports() if "progress_token" in meta else None
    terms = Terms(
        tool_call_id=str(request.request_id), progress=reports.hear if reports else None, timeout=timeout, served=True
    )
    call = asyncio.create_task(
        skills.call(params.name, params.arguments, context=context, key=meta.get(KEY), terms=terms)
    )
    try:
        if reports:
            await reports.send(request, call)
        return await asyncio.shield(call)
    finally:
        if call.cancel():
            with anyio.CancelScope(shield=True):
                await asyncio.wait([call], timeout=_CLEAN_UP_SECONDS)
