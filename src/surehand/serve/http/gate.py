"""What stands between a request and its handler. The order: room, size, caller, role, share, body."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surehand.calling.faults import logger
from surehand.core.context import Context
from surehand.errors import ErrorCode
from surehand.secrets.redaction import redact
from surehand.serve.http.replies import Problem, reply
from surehand.serve.http.resource import Endpoint, Fields
from surehand.serve.http.routes.oauth import add_challenge
from surehand.serve.http.service import Seat, Service
from surehand.serve.http.visit import Visit
from surehand.store import StoreError
from surehand.text import field_name

_UPLOAD_SECONDS = 60
_NOBODY = Context()
_CODES: dict[int, ErrorCode] = {401: "forbidden", 403: "forbidden", 404: "not_found", 429: "rate_limited"}


class Gate:
    """The ASGI app of one path."""

    def __init__(self, service: Service, endpoints: Iterable[Endpoint]) -> None:
        self._service = service
        self.endpoints = {endpoint.method: endpoint for endpoint in endpoints}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service, request = self._service, Request(scope, receive)
        endpoint = self.endpoints["GET" if scope["method"] == "HEAD" else scope["method"]]

        def send_counted(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                service.metrics.count_request(endpoint.path, message["status"])
            return send(message)

        with Seat(service.room) as seat:  # Until the reply is sent, since a slow reader holds memory too.
            try:
                answer = await self._answer(endpoint, request, seat)
            except ClientDisconnect:
                return
            except Exception as error:
                answer = problem_of(error).reply()
                add_challenge(answer, service, request)
            await answer(scope, receive, send_counted)

    async def _answer(self, endpoint: Endpoint, request: Request, seat: Seat) -> ASGIApp:
        service = self._service
        caller, content = _NOBODY, b""
        limit = service.own_skills.limits.argument_bytes + endpoint.envelope
        if not endpoint.public:  # A busy server is still healthy, and a stranger's body is never read.
            seat.take()
            if int(request.headers.get("content-length") or 0) > limit:
                raise _too_large(limit)
            caller = await self._caller(request)
            if endpoint.role and endpoint.role not in caller.roles:
                advice = f"`surehand tokens create USER --role {endpoint.role}` makes a token for a person."
                raise Problem("forbidden", f"This needs the role {endpoint.role}. {advice}")
            seat.assign(caller.owner)
            content = await _content(request, limit)
        given = {name: value for name, value in request.path_params.items() if f"{{{name}" in endpoint.path}
        if endpoint.query:
            given["query"] = _fields(endpoint.query.model_validate, dict(request.query_params))
        if endpoint.body:
            given["body"] = _fields(endpoint.body.model_validate_json, content.removeprefix(b"\xef\xbb\xbf") or b"{}")
        answer = await endpoint.handler(Visit(service, request, _in_conversation(caller, request), content), **given)
        return answer if callable(answer) else reply(answer, endpoint.status)

    async def _caller(self, request: Request) -> Context:
        caller = await self._service.login(request)
        if caller is None:
            raise Problem("forbidden", "Log in first.", 401)
        if not isinstance(caller, Context):
            raise TypeError(f"The login must return a Context or None, not {type(caller).__name__}.")
        return caller


def problem_of(error: Exception) -> Problem:
    """Of an unexpected error the caller learns nothing. The details go to the log."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, HTTPException):  # From the router, or from a host's login.
        return Problem(_CODES.get(error.status_code, "failed"), str(error.detail), error.status_code, error.headers)
    if isinstance(error, StoreError):
        logger.error("A request failed. %s", error)
        return Problem("unavailable", "The store cannot be used. The details are in the log.")
    logger.error("A request failed\n%s", redact("".join(traceback.format_exception(error)).rstrip()))
    return Problem("internal", "The server failed unexpectedly. The details are in the log.")


def _in_conversation(caller: Context, request: Request) -> Context:
    """The caller with the conversation and the user's words that the client names, both percent-encoded."""
    session, words = request.headers.get("surehand-session"), request.headers.get("surehand-request")
    if not (session or words):
        return caller
    session_id, user_words = unquote(session or "") or caller.session_id, unquote(words or "") or caller.request
    return replace(caller, session_id=session_id, request=user_words)


async def _content(request: Request, limit: int) -> bytes:
    content = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            async for chunk in request.stream():
                content += chunk
                if len(content) > limit:  # A body in chunks does not say its length.
                    raise _too_large(limit)
    except TimeoutError:
        raise Problem("timeout", f"The body took over {_UPLOAD_SECONDS} seconds to come.", 408) from None
    return bytes(content)


def _too_large(limit: int) -> Problem:
    return Problem("too_large", f"The body is over the limit of {limit:,} bytes.")


def _fields(read: Callable[[Any], Fields], given: Any) -> Fields:
    try:
        return read(given)
    except ValidationError as error:
        issues = (f"{field_name(each['loc']) or 'The body'}: {each['msg']}." for each in error.errors()[:10])
        raise Problem("invalid_arguments", " ".join(issues)) from None
