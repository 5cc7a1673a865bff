"""`surehand chat`."""

import json
import os
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, TextIO

import click

from surehand.chat import Chat, model_settings
from surehand.cli.loading import loaded
from surehand.cli.options import (
    Source,
    caller_options,
    embed_option,
    json_option,
    model_options,
    source_option,
    store_option,
)
from surehand.cli.output import printable, repair_lines
from surehand.core.context import Context
from surehand.core.policies import ApprovalRequest
from surehand.core.result import Result
from surehand.runtime.loops import wait_for
from surehand.skillset import SkillSet
from surehand.text import clip, dumps

_asking = threading.Lock()


@click.command("chat")
@click.option("--session", help="Go on with this conversation, or begin it. Default: a new one.")
@model_options
@embed_option
@source_option
@store_option
@json_option
@caller_options
def command(
    session: str | None, source: Source, store: str | None, context: Context, as_json: bool, **given: Any
) -> None:
    """Talk to the skills: through a model if one is configured, and by dialogue otherwise.

    Each line of standard input is a turn. Calls and repairs are shown on standard error.
    """
    context = replace(context, session_id=session or uuid.uuid4().hex)
    with os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace") as out, loaded(source, store) as skills:
        settings = model_settings(**given)
        chat = Chat(SkillSet(skills, skills.store, approver=_ask), **settings)
        if sys.stdin.isatty():
            click.echo(f"{len(skills)} skills, {settings.get('model', 'no model')}. Ctrl-D ends the chat.", err=True)
        for text in _lines():
            try:
                wait_for(_turn(chat, text, context, out, as_json))
            except KeyboardInterrupt:
                click.echo("\nA write that had begun may have taken effect. See: surehand logs", err=True, nl=False)
                raise


def _lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from filter(None, (line.decode("utf-8-sig", "replace").strip() for line in sys.stdin.buffer))
        return
    with suppress(EOFError):
        while True:
            if text := input("> ").strip():
                yield text


def _ask(request: ApprovalRequest) -> bool | None:
    """A pipe is not a person, so its requests wait in the store."""
    if not sys.stdin.isatty():
        return None
    with _asking:  # Steps that run together must not share one answer.
        click.echo(printable(f"Allow {request.skill} {dumps(request.arguments)}? [y/N]: "), nl=False, err=True)
        # Not through `sys.stdin`: after Ctrl-C this thread would hold its lock, and Python would abort at exit.
        return os.read(0, 4096).decode(errors="replace").strip().lower() in ("y", "yes", "是", "好")


async def _turn(chat: Chat, text: str, context: Context, out: TextIO, as_json: bool) -> None:
    say, said = partial(print, file=out, flush=True), ""
    async for event in chat.stream(text, context):
        if isinstance(event, Result):
            if said:
                say()
            said, outcome = "", f"{event.error.code}: {event.error.message}" if event.error else event.value_json
            for line in (*repair_lines(event), f"{event.skill} -> {clip(outcome, 200)}"):
                click.secho(printable(f"  · {line}"), dim=True, err=True)
        elif isinstance(event, str):
            if not as_json:
                said += event
                say(printable(event), end="")
        elif as_json:
            say(json.dumps(event, ensure_ascii=False, default=datetime.isoformat))
        else:
            say("" if said and event["state"] in ("done", "waiting") else printable(event["text"]))
            for request in event.get("approvals", ()):
                if request["reason"]:
                    click.echo(printable(f"  · {request['reason']}"), err=True)
                click.echo(f"  · waits for: surehand approvals approve {request['id']}", err=True)
