"""`surehand mcp`."""

import asyncio
import gc
import os
import signal
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from functools import cache, partial
from typing import Any, TextIO

import click

from surehand.cli.loading import has_only_gateways, loaded, warn_of_unprovided
from surehand.cli.options import Source, caller_options, embed_option, source_option, store_option
from surehand.core.context import Context
from surehand.core.extras import needs_extra
from surehand.skillset import SkillSet

_YOUNG_OBJECTS = 10_000  # Between collections. With the default of 700, one falls in every other request.


@click.command("mcp")
@source_option
@store_option
@click.option("--reload", is_flag=True, help="Load the skills again when their files change.")
@click.option("--search", is_flag=True, help="Offer search_skills and call_skill in place of every skill.")
@click.option("--code", is_flag=True, help="Offer run_code, whose programs call the skills, in place of every skill.")
@embed_option
@caller_options
def command(
    source: Source, store: str | None, reload: bool, search: bool, code: bool, embed: str | None, context: Context
) -> None:
    """Serve the skills to one MCP client, on standard input and output."""
    incoming, outgoing = _take_pipes()
    # The SDK's import makes many lasting objects and no garbage, so the collector would only slow it.
    gc.disable()
    with needs_extra("mcp", "MCP"):
        from surehand.remote.mcp.client import serving_client
        from surehand.remote.mcp.connection import take_connection_loop
        from surehand.serve.mcp.menu import Menu
        from surehand.serve.mcp.stdio import capabilities_on, serve

    gc.freeze()
    gc.enable()
    with ExitStack() as stack:
        # The servers behind the skills are told what this client can answer, as if it had started them itself.
        with serving_client(cache(partial(capabilities_on, incoming))):
            skills = stack.enter_context(loaded(source, store))
        warn_of_unprovided(skills)
        if reload:
            stack.enter_context(skills.watch())
        menu = Menu(skills, search=search, code=code, embed=embed)
        # With none of the user's code to block it, the loop that talks to the servers can serve the client too.
        only_passes_on = skills.upstreams and has_only_gateways(source)
        runner = stack.enter_context(asyncio.Runner(loop_factory=take_connection_loop if only_passes_on else None))
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)
        runner.run(_until_stopped(skills, serve(menu, context, incoming, outgoing, reloads=reload)))


def _take_pipes() -> tuple[TextIO, TextIO]:
    """From here on, skills and their child processes read nothing from standard input and print to standard error."""
    incoming = os.fdopen(os.dup(0), encoding="utf-8", errors="replace", closefd=False)
    outgoing = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n", closefd=False)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    return incoming, outgoing


async def _until_stopped(skills: SkillSet, serving: Coroutine[Any, Any, None]) -> None:
    """Clients stop a server with SIGTERM. Even then its resources are closed and its records written."""
    task, loop = asyncio.create_task(serving), asyncio.get_running_loop()
    before = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
    async with skills:
        with suppress(asyncio.CancelledError):
            await task
    signal.signal(signal.SIGTERM, before)
