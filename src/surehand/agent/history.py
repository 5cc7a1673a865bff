"""What a conversation remembers."""

import json
import logging
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pydantic_ai import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from surehand.core.context import Context
from surehand.store import Store, StoreError
from surehand.store.base import in_store

logger = logging.getLogger("surehand")

STILL_WAITING = "Nothing ran. This call still waits for a person's approval. Send it again once they have given it."
_CUT_OFF = "This call was interrupted. If it changes anything, it may have taken effect: tell the user, who can check."


@dataclass
class History:
    """Messages, and the approval that each paused call waits for, by the call's id."""

    messages: list[ModelMessage] = field(default_factory=list)
    waiting: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_data(cls, data: Any) -> "History":
        return (
            cls(ModelMessagesTypeAdapter.validate_json(json.dumps(data["messages"])), data["waiting"])
            if data
            else cls()
        )

    def to_data(self) -> dict[str, Any]:
        return {"messages": json.loads(ModelMessagesTypeAdapter.dump_json(self.messages)), "waiting": self.waiting}

    def to_send(self) -> list[ModelMessage]:
        """The messages for a provider. OpenAI's ids tie a reply's parts to its reasoning, so they go where that has."""
        return [_untied(message) if isinstance(message, ModelResponse) else message for message in self.messages]

    def within(self, characters: int) -> "History":
        """Old turns go whole, so that no call loses its result. A last turn that is too long keeps only its words."""
        turns: list[list[ModelMessage]] = []
        for message in self.messages:
            if not turns or all(isinstance(part, UserPromptPart) for part in message.parts):
                turns.append([])
            turns[-1].append(message)
        sizes = [sum(map(_size, turn)) for turn in turns]
        if (size := sum(sizes)) <= characters:
            return self
        while len(turns) > 1 and size > characters:
            size -= sizes.pop(0)
            del turns[0]
        kept = [message for turn in turns for message in turn]
        if self.waiting:
            return History(kept, self.waiting)
        # A provider may refuse thinking that it signed for a longer history.
        wanted = (lambda part: isinstance(part, UserPromptPart | TextPart)) if size > characters else _is_no_thought
        thinned = [replace(message, parts=list(filter(wanted, message.parts))) for message in kept]  # type: ignore[arg-type]
        return History([message for message in thinned if message.parts])


@dataclass
class Session:
    """Where one run's conversation is kept: in the store if its context has a `session_id`, else nowhere."""

    store: Store
    context: Context
    lasts: float
    characters: int
    seal: bool
    _version: int = 0

    async def load(self) -> History:
        if not (name := self.context.session_id):
            return History()
        data, self._version = await in_store(lambda: self.store.sessions.load("agent", self.context.owner, name))
        return History.from_data(data)

    async def save(self, before: History, after: History) -> History:
        """If another run has added to the conversation meanwhile, this one's turn follows that."""
        messages = _without_media(after.messages if after.waiting else _answered(after), bool(after.waiting))
        new = messages[len(before.messages) :]
        history = History(messages, after.waiting).within(self.characters)
        try:
            while self.context.session_id and not await in_store(partial(self._write, history)):
                other = await self.load()
                if before.waiting:  # Both answered the same paused calls.
                    return other
                history = History(_answered(other) + new, after.waiting).within(self.characters)
        except StoreError as error:  # The caller must still hear what was done.
            logger.warning("A turn was not added to its conversation. %s", error)
        return history

    def _write(self, history: History) -> bool:
        owner = ("agent", self.context.owner, str(self.context.session_id))
        return self.store.sessions.save(
            *owner, history.to_data(), version=self._version, lasts=self.lasts, seal=self.seal
        )


def _answered(history: History) -> list[ModelMessage]:
    """The messages, with a result for each call of the last reply. A model must not take silence for "nothing ran"."""
    answered: set[str | None] = set()
    for message in reversed(history.messages):
        if isinstance(message, ModelResponse):
            results = [
                ToolReturnPart(call.tool_name, STILL_WAITING if id in history.waiting else _CUT_OFF, id)
                for call in message.tool_calls
                if (id := call.tool_call_id) not in answered
            ]
            return [*history.messages, ModelRequest(results)] if results else history.messages
        answered |= {getattr(part, "tool_call_id", None) for part in message.parts}
    return history.messages


def _without_media(messages: list[ModelMessage], is_waiting: bool) -> list[ModelMessage]:
    """A model sees a result's media in the run that made them. Later runs get only the text, with its notes."""
    if not any(_has_media(part) for message in messages for part in message.parts):
        return messages
    lighter = []
    for message in messages:
        parts: list[Any] = [part for part in message.parts if is_waiting or _is_no_thought(part)]  # As in `within`.
        parts = [replace(part, content=part.content[0]) if _has_media(part) else part for part in parts]
        lighter.append(replace(message, parts=parts or list(message.parts)))  # type: ignore[arg-type]
    return lighter


def _has_media(part: object) -> bool:
    return isinstance(part, ToolReturnPart) and bool(part.files)


def _untied(response: ModelResponse) -> ModelResponse:
    if not all(map(_is_no_thought, response.parts)):
        return response
    parts = [replace(part, id=None) if isinstance(part, TextPart | ToolCallPart) else part for part in response.parts]
    return replace(response, parts=parts)


def _is_no_thought(part: object) -> bool:
    return not isinstance(part, ThinkingPart)


def _size(message: ModelMessage) -> int:
    return sum(len(str(getattr(part, "content", None) or getattr(part, "args", ""))) + 20 for part in message.parts)
