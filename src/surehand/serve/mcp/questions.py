"""A remote server's questions, put to our own client: forms for the person, and requests for sampling or roots."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from typing import Any

from mcp import MCPError, types
from mcp.shared.message import ServerMessageMetadata
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from surehand.core.context import Context
from surehand.remote.mcp.connection import Ask, on_loop, unanswered
from surehand.secrets.redaction import redact_data
from surehand.serve.mcp.request import Request

Answer = types.InputResponse | types.ErrorData

_STATE = "question-"
_NAME = "question"
_KEPT_SECONDS = 600.0


def _can_answer(request: Request, question: types.InputRequest) -> bool:
    able = request.session.client_capabilities or types.ClientCapabilities()
    if isinstance(question, types.CreateMessageRequest):
        return able.sampling is not None
    if isinstance(question, types.ListRootsRequest):
        return able.roots is not None
    if able.elicitation is None:
        return False
    if question.params.mode == "url":
        return able.elicitation.url is not None
    return able.elicitation.form is not None or able.elicitation.url is None


def _redacted(question: types.InputRequest) -> types.InputRequest:
    if isinstance(question, types.ElicitRequest) and question.params.mode == "url":
        return question  # The person needs its link whole.
    return question.model_validate(redact_data(question.model_dump(mode="json", by_alias=True, exclude_none=True)))


def asking_at_once(request: Request) -> Ask:
    """For a client from before 2026-07-28, to which a server can send requests. `request` may be a notification."""
    loop = asyncio.get_running_loop()

    async def ask(question: types.InputRequest) -> Answer:
        if not _can_answer(request, question):
            return unanswered(question)
        kind: Any = types.ElicitResult if isinstance(question, types.ElicitRequest) else types.ListRootsResult
        if isinstance(question, types.CreateMessageRequest):
            kind = types.CreateMessageResultWithTools if question.params.tools else types.CreateMessageResult
        related = ServerMessageMetadata(related_request_id=request.request_id)
        try:
            answer: Answer = await request.session.send_request(_redacted(question), kind, metadata=related)
        except (MCPError, ValidationError):
            return unanswered(question)
        return answer

    return lambda question: on_loop(loop, ask(question))


class _Suspended:
    """Work that goes on while its client, which got a question in place of a result, is away."""

    def __init__(self, request: Request, asker: object, work: Callable[[Ask], Coroutine[Any, Any, Any]]) -> None:
        self.asker = asker
        self.question: types.InputRequest | None = None
        self.answer: asyncio.Future[Answer] | None = None
        self.has_news = asyncio.Event()
        self._request = request
        self._turn = asyncio.Lock()
        loop = asyncio.get_running_loop()
        self.task = asyncio.create_task(work(lambda question: on_loop(loop, self._ask(question))))
        self.task.add_done_callback(lambda _: self.has_news.set())

    async def _ask(self, question: types.InputRequest) -> Answer:
        if not _can_answer(self._request, question):
            return unanswered(question)
        async with self._turn:
            self.question, self.answer = _redacted(question), asyncio.get_running_loop().create_future()
            self.has_news.set()
            return await self.answer


class Questions:
    """From 2026-07-28 on, a question is a request's result, and the client answers by sending the request again.

    The remote request cannot be made again, so it waits in this process, which the answer must therefore reach.
    """

    def __init__(self) -> None:
        self._waiting: dict[str, _Suspended] = {}

    async def around(
        self, request: Request, params: Any, context: Context, work: Callable[[Ask | None], Coroutine[Any, Any, Any]]
    ) -> Any:
        """The result of `work`, which is given the way to ask this request's client, or else its next question."""
        if request.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return await work(asking_at_once(request))
        able = request.session.client_capabilities
        if able is None or (able.elicitation, able.sampling, able.roots) == (None, None, None):
            return await work(None)
        asker = (context.owner, request.method, getattr(params, "name", None))
        if (params.request_state or "").startswith(_STATE):
            suspended = self._resume(params, asker)
        else:
            suspended = _Suspended(request, asker, work)
        try:
            await suspended.has_news.wait()
        except asyncio.CancelledError:
            suspended.task.cancel()
            raise
        if suspended.task.done():
            return suspended.task.result()
        suspended.has_news.clear()
        state = _STATE + secrets.token_urlsafe(24)
        self._waiting[state] = suspended
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._abandon, state)
        assert suspended.question is not None
        return types.InputRequiredResult(input_requests={_NAME: suspended.question}, request_state=state)

    def _resume(self, params: Any, asker: object) -> _Suspended:
        suspended = self._waiting.get(params.request_state)
        if suspended is None or suspended.asker != asker:
            message = "The requestState has expired, or is not this request's. The call may have taken effect."
            raise MCPError(types.INVALID_PARAMS, message)
        del self._waiting[params.request_state]
        if suspended.question and suspended.answer and not suspended.answer.done():
            suspended.answer.set_result((params.input_responses or {}).get(_NAME) or unanswered(suspended.question))
        return suspended

    def _abandon(self, state: str) -> None:
        if suspended := self._waiting.pop(state, None):
            suspended.task.cancel()
