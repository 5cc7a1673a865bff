"""A model for the OpenAI Agents SDK that mends the replies of another. A tool sees only its own call."""

from collections.abc import AsyncIterator
from typing import Any

from agents import ItemHelpers, Model, ModelResponse, ModelSettings, Tool
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputText

from surehand.adapters.replies import (
    MOST_TRIES,
    by_source,
    keep_note,
    mend_reply,
    new_call_id,
    note_on,
    warn_of_giving_up,
    with_cut_off,
)
from surehand.dialects.base import Reply, ToolCall
from surehand.dialects.replies import words
from surehand.skillset import SkillSet


class MendingModel(Model):
    """Use as `Agent(name, model=model(inner, skills), tools=tools(skills))`."""

    def __init__(self, inner: Model, skills: SkillSet) -> None:
        self._inner, self._skills = inner, skills

    async def get_response(
        self,
        system_instructions: str | None,
        input: Any,
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: Any,
        handoffs: list[Any],
        *others: Any,
        **options: Any,
    ) -> ModelResponse:
        turn = _Turn(self._skills, input, model_settings, [*tools, *handoffs])
        spent = []
        while True:
            response = await self._inner.get_response(
                system_instructions, turn.input, model_settings, tools, output_schema, handoffs, *others, **options
            )
            if not turn.asks_again(response.output, response.usage):
                break
            spent.append(response.usage)
        for usage in spent:
            response.usage.add(usage)
        return response

    async def stream_response(
        self,
        system_instructions: str | None,
        input: Any,
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: Any,
        handoffs: list[Any],
        *others: Any,
        **options: Any,
    ) -> AsyncIterator[Any]:
        turn = _Turn(self._skills, input, model_settings, [*tools, *handoffs])
        asks = True
        while asks:
            asks = False
            events: AsyncIterator[Any] = self._inner.stream_response(
                system_instructions, turn.input, model_settings, tools, output_schema, handoffs, *others, **options
            )
            async for event in events:
                if event.type == "response.completed" and turn.asks_again(event.response.output, event.response.usage):
                    asks = True
                else:
                    yield event

    def get_default_model_settings(self) -> ModelSettings | None:
        return self._inner.get_default_model_settings()

    def get_live_input_mode(self) -> Any:
        return self._inner.get_live_input_mode()

    def get_retry_advice(self, request: Any) -> Any:
        return self._inner.get_retry_advice(request)

    def _get_request_settings(self, settings: ModelSettings, **options: Any) -> ModelSettings:
        return self._inner._get_request_settings(settings, **options)

    async def _cleanup_on_run_end(self, owner: object) -> None:
        await self._inner._cleanup_on_run_end(owner)

    async def close(self) -> None:
        await self._inner.close()


class _Turn:
    """The tries at one reply."""

    def __init__(self, skills: SkillSet, input: Any, settings: ModelSettings, tools: list[Any]) -> None:
        self.input = input
        self._skills, self._most_tokens = skills, settings.max_tokens
        self._offered = [getattr(tool, "tool_name", None) or tool.name for tool in tools]  # A handoff has the first.
        self._tries = 0

    def asks_again(self, output: list[Any], usage: Any) -> bool:
        """Mend `output` in place, or add to the input the messages that ask for its call again."""
        self._tries += 1
        earlier: list[Any] = ItemHelpers.input_to_new_input_list(self.input)
        reply = self._read(output, usage)
        mended = mend_reply(self._skills, reply, self._offered, {item.get("call_id") for item in earlier})
        if mended.calls:
            output[:] = self._rewritten(output, mended.calls, None if mended.prose == reply.text else mended.prose)
        if mended.problem is None:
            return False
        if self._tries == MOST_TRIES:
            warn_of_giving_up(mended.problem)
            return False
        said = [{"role": "assistant", "content": reply.text}] if reply.text else []
        self.input = [*earlier, *said, {"role": "user", "content": mended.problem}]
        return True

    def _read(self, output: list[Any], usage: Any) -> Reply:
        # The SDK drops Chat Completions' finish reason, so only the count of tokens can tell.
        reason = "length" if usage and self._most_tokens and usage.output_tokens >= self._most_tokens else ""
        calls = [
            ToolCall.of(item.call_id, item.name, item.arguments, cut_off=item.status == "incomplete", source=item)
            for item in output
            if item.type == "function_call"
        ]
        thoughts: list[str] = []
        text = words([item for item in output if item.type in ("message", "reasoning")], thoughts) or ""
        return Reply(with_cut_off(calls, reason), text, "\n".join(thoughts), reason)

    def _rewritten(self, output: list[Any], calls: list[ToolCall], prose: str | None) -> list[Any]:
        """The items with these calls, and with `prose`, if it is given, in place of their text."""
        calls_of = by_source(calls, self._item)
        items: list[Any] = []
        for item in output:
            if item.type != "message" or prose is None:
                items += calls_of.get(id(item), [item])
            elif prose.strip():
                text = ResponseOutputText(type="output_text", text=prose.rstrip(), annotations=[])
                items.append(item.model_copy(update={"content": [text]}))
                prose = ""
        return items + calls_of.get(id(None), [])

    def _item(self, call: ToolCall) -> ResponseFunctionToolCall:
        item: ResponseFunctionToolCall = call.source or ResponseFunctionToolCall(
            type="function_call", id=FAKE_RESPONSES_ID, call_id="", name="", arguments=""
        )
        call_id, note = str(call.id), note_on(call)
        # A note is found by the id alone. Only the Responses API's ids are sure to be unique.
        if note and item.id in (None, FAKE_RESPONSES_ID):
            call_id = new_call_id()
        if note:
            keep_note(call_id, note)
        return item.model_copy(update={"call_id": call_id, "name": call.name, "arguments": call.arguments_text})
