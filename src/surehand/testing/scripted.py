"""A model that says what it is told to."""

import json
from collections import deque
from collections.abc import AsyncIterator, Mapping
from typing import Any

from surehand.core.extras import needs_extra
from surehand.core.names import wire_name

with needs_extra("agent", "A scripted model"):
    from pydantic_ai import ModelMessage, ModelRequest, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import AgentInfo, DeltaToolCall, DeltaToolCalls, FunctionModel

ToolCall = tuple[str, Mapping[str, Any] | str]
Reply = str | ToolCall | list[ToolCall] | Exception


class ScriptedModel(FunctionModel):
    """Gives its replies in turn: a text, a call as `(name, arguments)`, a list of calls, or an exception to raise.

    Attributes:
        heard: The user's messages and the tools' results that it has been sent, as text.
        tools: The names of the tools that it was last offered.
    """

    def __init__(self, *replies: Reply) -> None:
        super().__init__(self._reply, stream_function=self._stream, model_name="scripted")
        self.heard: list[str] = []
        self.tools: list[str] = []
        self._replies = deque(replies)
        self._overrun = False

    def assert_finished(self) -> None:
        """Fail unless it was asked for exactly its replies. An agent turns a model's exception into an answer."""
        __tracebackhide__ = True
        if self._overrun:
            raise AssertionError("The scripted model was asked for more replies than it has.")
        if self._replies:
            raise AssertionError(f"The scripted model was never asked for {list(self._replies)!r}.")

    def _next(self, messages: list[ModelMessage], info: AgentInfo) -> str | list[tuple[str, str]]:
        self.tools = [tool.name for tool in info.function_tools]
        if isinstance(last := messages[-1], ModelRequest):
            self.heard += [str(getattr(part, "content", "")) for part in last.parts]
        if not self._replies:
            self._overrun = True
            self.assert_finished()
        reply = self._replies.popleft()
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, str):
            return reply
        calls = reply if isinstance(reply, list) else [reply]
        return [(wire_name(name), sent if isinstance(sent, str) else json.dumps(dict(sent))) for name, sent in calls]

    async def _reply(self, messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        reply = self._next(messages, info)
        return ModelResponse([TextPart(reply)] if isinstance(reply, str) else [ToolCallPart(*call) for call in reply])

    async def _stream(self, messages: list[ModelMessage], info: AgentInfo) -> AsyncIterator[str | DeltaToolCalls]:
        reply = self._next(messages, info)
        yield reply if isinstance(reply, str) else {at: DeltaToolCall(*call) for at, call in enumerate(reply)}
