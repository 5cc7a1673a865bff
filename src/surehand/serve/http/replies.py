"""What the server sends back: data, a call's result, or a problem with the request itself."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from typing import Any

from pydantic_core import to_jsonable_python
from starlette.responses import Response

from surehand.core import result as core
from surehand.errors import RETRYABLE, ErrorCode
from surehand.secrets.redaction import redact

PROBLEM_JSON = "application/problem+json"
STATUS: dict[ErrorCode, int] = {
    "approval_required": 403,  # Not 202: nothing runs until the call is sent again.
    "forbidden": 403,
    "unknown_skill": 404,
    "not_found": 404,
    "conflict": 409,
    "in_progress": 409,
    "too_large": 413,
    "invalid_arguments": 422,
    "failed": 422,
    "rate_limited": 429,
    "internal": 500,
    "outcome_unknown": 500,  # Not 502, 503 or 504, after which proxies and clients send a request again by themselves.
    "unavailable": 503,
    "timeout": 504,
}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=to_jsonable_python).encode


@dataclass(frozen=True, slots=True)
class Media:
    """An image, sound or file in a result. `data` is Base64, and `id` is the one in its note in the value."""

    id: str
    mime_type: str
    name: str | None
    data: str


@dataclass(frozen=True, slots=True)
class Result:
    """The outcome of a call. `value` is whole; `text` is what a model should read."""

    ok: bool
    value: Any
    error: core.Failure | None
    repairs: list[core.Repair]
    call_id: str
    text: str
    message: str | None
    replayed: bool
    timestamp: datetime
    media: tuple[Media, ...] = ()


def reply(
    data: Any, status: int = 200, headers: Mapping[str, str] | None = None, media_type: str = "application/json"
) -> Response:
    """JSON of plain data, dataclasses and times."""
    # Half a surrogate pair, which a caller can send, becomes its JSON escape.
    return Response(_encode(data).encode(errors="backslashreplace"), status, _HEADERS | dict(headers or {}), media_type)


def result_reply(result: core.Result, *, keyed: bool = False) -> Response:
    """A result's JSON form, under the status that fits it."""
    if (error := result.error) is None:
        return reply(result.to_dict())
    status = 422 if keyed and error.code == "conflict" else STATUS[error.code]  # As the Idempotency-Key draft has it.
    return reply(result.to_dict(), status, _retry_after(status, error.retryable, error.retry_after))


class Problem(Exception):
    """Raised to refuse a request before any call. The reply follows RFC 9457, and has a result's `ok` and `error`."""

    def __init__(
        self, code: ErrorCode, message: str, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.status = status or STATUS[code]
        self.headers = dict(headers or {})

    def reply(self) -> Response:
        status, message, retryable = self.status, redact(str(self)), self.code in RETRYABLE
        error = {"code": self.code, "message": message, "retryable": retryable}
        body = {"title": HTTPStatus(status).phrase, "status": status, "detail": message, "ok": False, "error": error}
        return reply(body, status, _retry_after(status, retryable) | self.headers, PROBLEM_JSON)


class InvalidToken(Problem):
    """Raised for a bearer token that was sent, and is not accepted."""

    def __init__(self, message: str) -> None:
        super().__init__("forbidden", message, 401, {"WWW-Authenticate": 'Bearer error="invalid_token"'})


def _retry_after(status: int, retryable: bool, seconds: float | None = None) -> dict[str, str]:
    if not retryable or (seconds is None and status not in (409, 429, 503)):
        return {}
    return {"Retry-After": str(math.ceil(seconds) if seconds and 1 < seconds < math.inf else 1)}
