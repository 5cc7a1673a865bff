"""A model client for AutoGen that mends the replies of another. AutoGen has no other place that sees a whole reply."""

from collections.abc import AsyncGenerator, Sequence
from contextvars import ContextVar
from typing import Any

from autogen_core import FunctionCall
from autogen_core.models import (
    AssistantMessage,
    ChatCompletionClient,
    CreateResult,
    LLMMessage,
    ModelInfo,
    RequestUsage,
    UserMessage,
)

from surehand.adapters.replies import (
    MOST_TRIES,
    keep_note,
    mend_reply,
    new_call_id,
    note_on,
    warn_of_giving_up,
    with_cut_off,
)
from surehand.dialects.base import Reply, ToolCall
from surehand.skillset import SkillSet

said: ContextVar[Sequence[Any]] = ContextVar("said", default=())
"""The user's messages in the last request to the model, for the tools that its reply calls."""


class MendingClient(ChatCompletionClient):
    """Use as `AssistantAgent(name, client(model_client, skills), tools=tools(skills))`."""

    def __init__(self, inner: ChatCompletionClient, skills: SkillSet) -> None:
        self._inner, self._skills = inner, skills

    async def create(self, messages: Sequence[LLMMessage], **options: Any) -> CreateResult:
        asked = _heard(messages)
        for tries in range(1, MOST_TRIES + 1):
            result = await self._inner.create(asked, **options)
            if not self._asks_again(result, asked, options.get("tools", ()), tries):
                break
        return result

    async def create_stream(
        self, messages: Sequence[LLMMessage], **options: Any
    ) -> AsyncGenerator[str | CreateResult, None]:
        asked = _heard(messages)
        for tries in range(1, MOST_TRIES + 1):
            result = None
            async for piece in self._inner.create_stream(asked, **options):
                if isinstance(piece, str):
                    yield piece
                else:
                    result = piece
            if result is None or not self._asks_again(result, asked, options.get("tools", ()), tries):
                break
        if result is not None:
            yield result

    def _asks_again(self, result: CreateResult, asked: list[LLMMessage], tools: Sequence[Any], tries: int) -> bool:
        """Mend `result` in place, or add to `asked` the messages that ask for its call again."""
        offered = [tool["name"] if isinstance(tool, dict) else tool.name for tool in tools]
        reply = _read(result)
        earlier = [each.content for each in asked if isinstance(each, AssistantMessage)]
        used_ids = {call.id for calls in earlier if isinstance(calls, list) for call in calls}
        mended = mend_reply(self._skills, reply, offered, used_ids)
        if mended.calls:
            result.content = [_function_call(call) for call in mended.calls]
            if mended.in_text:
                result.thought, result.finish_reason = mended.prose.strip() or result.thought, "function_calls"
        if mended.problem is None:
            return False
        if tries == MOST_TRIES:
            warn_of_giving_up(mended.problem)
        if reply.text:
            asked.append(AssistantMessage(content=reply.text, source="assistant"))
        asked.append(UserMessage(content=mended.problem, source="user"))
        return True

    async def close(self) -> None:
        await self._inner.close()

    def actual_usage(self) -> RequestUsage:
        return self._inner.actual_usage()

    def total_usage(self) -> RequestUsage:
        return self._inner.total_usage()

    def count_tokens(self, messages: Sequence[LLMMessage], *, tools: Sequence[Any] = ()) -> int:
        return self._inner.count_tokens(messages, tools=tools)

    def remaining_tokens(self, messages: Sequence[LLMMessage], *, tools: Sequence[Any] = ()) -> int:
        return self._inner.remaining_tokens(messages, tools=tools)

    @property
    def capabilities(self) -> Any:
        return self._inner.capabilities

    @property
    def model_info(self) -> ModelInfo:
        return self._inner.model_info


def _heard(messages: Sequence[LLMMessage]) -> list[LLMMessage]:
    """A copy of the messages. Another agent's come as a `UserMessage` too, under its own name."""
    said.set([each.content for each in messages if isinstance(each, UserMessage) and each.source == "user"])
    return list(messages)


def _read(result: CreateResult) -> Reply:
    if isinstance(result.content, str):
        return Reply([], result.content, result.thought or "", result.finish_reason)
    calls = [ToolCall.of(call.id, call.name, call.arguments) for call in result.content]
    return Reply(with_cut_off(calls, result.finish_reason), finish_reason=result.finish_reason)


def _function_call(call: ToolCall) -> FunctionCall:
    call_id = str(call.id)
    if note := note_on(call):
        call_id = new_call_id()  # The id is all that the tool is told.
        keep_note(call_id, note)
    return FunctionCall(call_id, call.arguments_text, call.name)
