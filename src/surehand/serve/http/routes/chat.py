"""`/chat`: a conversation with the skills."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic import Field

from surehand.calling.faults import logger
from surehand.chat import Chat, model_settings
from surehand.core.extras import MissingExtra
from surehand.errors import DefinitionError
from surehand.runtime.threads import in_thread
from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Fields, Resource
from surehand.serve.http.service import Service
from surehand.serve.http.visit import Visit

resource = Resource("chat")


class Said(Fields):
    text: str = Field(max_length=10_000)
    """What the user says. Empty text lets an agent that waited for approval go on."""
    session_id: str | None = Field(None, min_length=1, max_length=200)
    """The conversation, which belongs to the caller's user. Default: a new one."""


@asynccontextmanager
async def _chat(service: Service) -> AsyncIterator[Chat]:
    yield await in_thread(lambda: Chat(service.own_skills, **model_settings()))


@resource.route("POST", "/chat", body=Said, gives=dict[str, Any])
async def chat(visit: Visit, body: Said) -> dict[str, Any]:
    """Take a turn. The reply has `text`, `state`, `skill`, `slots`, `result` and `session_id`."""
    context = replace(visit.caller, session_id=body.session_id or uuid.uuid4().hex)
    try:
        talk = await visit.service.part(_chat)
        return await visit.service.carry_on(talk.reply(body.text, context)) | {"session_id": context.session_id}
    except (DefinitionError, MissingExtra) as error:
        logger.error("The chat is not set up. %s", error)
        raise Problem("unavailable", "The chat is not set up; the cause is in the server's log.") from None
