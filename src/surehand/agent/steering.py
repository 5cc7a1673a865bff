"""What the agent does with each reply before it is acted on: mend it, keep markup from the user, and end loops."""

from collections.abc import AsyncIterable, Callable
from dataclasses import dataclass, field
from typing import Any

import pydantic_ai as ai
from pydantic_ai.capabilities import AbstractCapability

from surehand.adapters.common import as_mapping
from surehand.adapters.pydantic_ai_replies import mend_response
from surehand.adapters.replies import MOST_TRIES, NOTES, Note, note_on
from surehand.core.context import Context
from surehand.core.names import wire_name
from surehand.core.result import Result
from surehand.dialects.base import ToolCall
from surehand.dialects.mending import ReplyMender
from surehand.dialects.text import ProseStream
from surehand.skillset import SkillSet

_JUST_MADE = (
    "You have just made this very call, and it worked, so it was not run again. Use its result. If the user wants it "
    "done once more, tell them that it was done once, and they can ask again."
)
_MOST_HELD = 2
_MOST_FRUITLESS = 3


class Stuck(Exception):
    """The model makes no progress. The message is for the user."""


@dataclass
class Steering(AbstractCapability[Any]):
    """Steers one run.

    Attributes:
        skills: Those that the model is offered.
        catalogue: Those that its calls can reach, which are more when it searches for them.
        tell: Hears the text that the user may see, if the run is streamed.
        results: Those of the latest reply's calls, by their ids.
    """

    skills: SkillSet
    catalogue: SkillSet
    context: Context
    tell: Callable[[str], None] | None
    results: dict[str | None, Result] = field(default_factory=dict)
    _stream: ProseStream | None = None
    _calls: list[ToolCall] = field(default_factory=list)
    _outcomes_before: list[object] | None = None  # Of the reply before, if the latest one repeats it.
    _held: int = 0
    _fruitless: int = 0
    _unreadable: int = 0

    async def show(self, _: object, events: AsyncIterable[Any]) -> None:
        """The handler of the run's events."""
        async for event in events:
            if isinstance(event, ai.PartStartEvent) and isinstance(event.part, ai.TextPart):
                self._tell(self._prose().feed(event.part.content))
            elif isinstance(event, ai.PartDeltaEvent) and isinstance(event.delta, ai.TextPartDelta):
                self._tell(self._prose().feed(event.delta.content_delta))

    async def before_model_request(self, ctx: ai.RunContext[Any], request_context: Any) -> Any:
        # The run is stopped here and not at the reply, so that each call has its true result in the history.
        if self._unreadable >= MOST_TRIES:
            raise Stuck("The model was stopped, because it kept writing a call that could not be read.")
        is_polling = any(result.skill == "job_status" for result in self.results.values())
        self._fruitless = self._fruitless + 1 if self._outcomes() == self._outcomes_before and not is_polling else 0
        if self._held >= _MOST_HELD or self._fruitless >= _MOST_FRUITLESS:
            raise Stuck("The model was stopped, because it kept repeating the same call.")
        return request_context

    async def after_model_request(
        self, ctx: ai.RunContext[Any], *, request_context: Any, response: ai.ModelResponse
    ) -> ai.ModelResponse:
        response, mended = mend_response(self.skills, response, request_context.model_request_parameters, ctx.messages)
        self._release(mended.prose)
        if mended.problem:
            self._unreadable += 1
            self._outcomes_before = None
            raise ai.ModelRetry(mended.problem)
        self._unreadable = 0
        repeated = self._repeated_by(mended.calls)
        if repeated and (self._held or all(map(self._acted, repeated))):
            self._held += 1
            notes = {call.id: note_on(call) | Note(held=_JUST_MADE) for call in mended.calls}
            response.metadata = (response.metadata or {}) | {NOTES: notes}
        else:
            self._held = 0
        self._outcomes_before = self._outcomes() if repeated else None
        self._calls, self.results = mended.calls, {}
        return response

    def _repeated_by(self, calls: list[ToolCall]) -> list[ToolCall]:
        """The last calls of the previous reply, if `calls` are those again."""
        previous = self._calls[-len(calls) :] if calls else []
        if [call.name for call in previous] != [call.name for call in calls]:
            return []
        if len(previous) < len(self._calls) and any(call.is_repeat for call in previous):
            return []  # The model was told to send it in its next reply, if it means it.
        request = ReplyMender(self.skills, self.context).request
        return previous if list(map(request, previous)) == list(map(request, calls)) else []

    def _acted(self, call: ToolCall) -> bool:
        """Whether it was a write that worked. Reads and failures may be tried again."""
        result = self.results.get(call.id)
        if result and result.ok and result.skill in self.skills and (program := self.skills[result.skill].program):
            return program.may_write(as_mapping(call.arguments, self.skills.limits))
        if result is None or not result.ok or result.skill not in self.catalogue:
            return call.is_repeat
        return self.catalogue[result.skill].effect != "read"

    def _outcomes(self) -> list[object]:
        results = [self.results.get(call.id) for call in self._calls]
        return [result and (result.value_json, result.error and result.error.code) for result in results]

    def _prose(self) -> ProseStream:
        if self._stream is None:
            self._stream = ProseStream({name for each in self.skills for name in (each.name, wire_name(each.name))})
        return self._stream

    def _release(self, prose: str) -> None:
        if self._stream is not None:
            self._tell(self._stream.rest(prose))
            self._stream = None

    def _tell(self, text: str) -> None:
        if text and self.tell:
            self.tell(text)
