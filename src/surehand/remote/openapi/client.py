"""Send a request, and tell from the answer what happened."""

import json
import re
import time
from contextlib import suppress
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2

from surehand.core.media import UNKNOWN_TYPE, Media
from surehand.core.options import Effect
from surehand.core.result import failed_midway
from surehand.errors import ErrorCode, SkillError
from surehand.remote.openapi.operations import essence, is_json
from surehand.secrets.redaction import redact
from surehand.text import clip

LARGEST_RESPONSE = 10 * 2**20
MOST_REDIRECTS = 5

Outcome = tuple[Any, str | None]  # A value, and a sentence for the model.

# With these, a server has turned the request down. So it has with every other 4xx, which is a plain failure.
_REFUSALS: dict[int, ErrorCode] = {
    400: "invalid_arguments",
    401: "forbidden",
    403: "forbidden",
    404: "not_found",
    408: "unavailable",
    409: "conflict",
    410: "not_found",
    413: "too_large",
    422: "invalid_arguments",
    429: "rate_limited",
    501: "failed",
}
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_TEXT = re.compile(r"^text/|[/+](json|xml|yaml)$|ndjson|jsonl|x-yaml|javascript|urlencoded")
_SHOWN_HEADERS = re.compile(r"link|location|etag|x-(total|next|page|per-page)[\w-]*")
_METADATA = re.compile(r"content-[\w-]+|last-modified|allow|accept-ranges|" + _SHOWN_HEADERS.pattern)


class Connections:
    """The connections of one set to its APIs. No cookie is kept, since the next call may be another user's."""

    def __init__(self) -> None:
        self._client: httpx2.AsyncClient | None = None

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        """Send a request as it is. The response's body is not read yet. The time limit is the call's."""
        if self._client is None:
            self._client = httpx2.AsyncClient(timeout=None, cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])))
        return await self._client.send(request, stream=True)

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()


async def exchange(
    connections: Connections, request: httpx2.Request, app: Any, most: int
) -> tuple[httpx2.Response, bytes | None]:
    """The final response, and its body unless that is over `most` bytes or broke off. Raises `httpx2.HTTPError`.

    Args:
        app: An ASGI app, which gets the requests for the first one's origin.
    """
    first = request.url
    for redirects in range(MOST_REDIRECTS + 1):
        if app is not None and is_same_origin(first, request.url):
            response = await _ask_app(app, request)
        else:
            response = await connections.send(request)
        following = _redirected(request, response) if redirects < MOST_REDIRECTS else None
        if following is None:
            break
        await response.aclose()
        request = following
    content = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > most:
                response.extensions["too_large"] = True
                return response, None
    except httpx2.HTTPError:
        return response, None  # The status has told what happened all the same.
    finally:
        await response.aclose()
    return response, bytes(content)


async def _ask_app(app: Any, request: httpx2.Request) -> httpx2.Response:
    try:
        response = await httpx2.ASGITransport(app).handle_async_request(request)
    except Exception as error:  # The app's own `ConnectError` must not pass for a request of ours that was never sent.
        raise RuntimeError("The ASGI app failed.") from error
    response.request = request
    return response


def is_same_origin(one: httpx2.URL, other: httpx2.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def _redirected(request: httpx2.Request, response: httpx2.Response) -> httpx2.Request | None:
    """The request that follows a redirect. Another origin gets no header of ours, and no request that could act."""
    is_read = request.method in ("GET", "HEAD", "OPTIONS")
    if response.status_code not in ((301, 302, 303, 307, 308) if is_read else (307, 308)):
        return None
    try:
        url = request.url.join(response.headers["location"])
    except (KeyError, httpx2.InvalidURL):
        return None
    if is_same_origin(request.url, url):
        headers, extensions = request.headers, request.extensions
        return httpx2.Request(request.method, url, headers=headers, content=request.read(), extensions=extensions)
    # Only over TLS, so that an API which redirects wherever it is told does not lead to this machine's own services.
    if is_read and url.scheme == "https":
        # A server that moves a request to another host tends to copy its query, with any key in it.
        for name in request.extensions.get("secret_parameters", ()):
            url = url.copy_remove_param(name) if name in url.params else url
        return httpx2.Request(request.method, url, headers={"accept": request.headers.get("accept", "*/*")})
    return None


async def call(connections: Connections, request: httpx2.Request, effect: Effect, app: Any) -> Outcome:
    """Send an operation's request. Raises `SkillError` unless it succeeded."""
    try:
        response, content = await exchange(connections, request, app, LARGEST_RESPONSE)
    except _NEVER_SENT as error:
        raise SkillError(f"The API cannot be reached: {_cause(error)}", "unavailable") from error
    except httpx2.HTTPError as error:
        raise failed_midway(f"The API did not answer: {_cause(error)}", effect, "unavailable") from error

    status = response.status_code
    if response.is_success or status == 304 or (status == 303 and effect != "read"):
        if content is not None:
            return _value(response, content), _note(response)
        if effect != "read":
            return None, f"The API answered {status}, so the call took effect, but its answer could not be read."
        if response.extensions.get("too_large"):
            raise SkillError(f"The answer is over {LARGEST_RESPONSE // 2**20} MiB. Ask for less.", "too_large")
        raise SkillError("The API's answer broke off.", "unavailable")

    said = f"The API answered {status} {httpx2.codes.get_reason_phrase(status)}".strip()
    if response.is_redirect:
        # A 302 after a write may lead to its result, or to a login page.
        code: ErrorCode = "outcome_unknown" if status == 302 and effect != "read" else "failed"
        where = clip(response.headers.get("location", "nowhere").partition("?")[0], 300)
        raise SkillError(f"{said}, to {where}. The redirect was not followed.", code)
    details = clip(redact(_decoded(response, content or b"").strip()), 2000)
    message = f"{said}: {details}" if details else f"{said}."
    retry_after = _retry_after(response)
    if status in _REFUSALS or status < 500:
        raise SkillError(message, _REFUSALS.get(status, "failed"), retry_after=retry_after)
    # A proxy also answers 503 when it has lost a request halfway. One that names a time has not begun.
    if status == 503 and retry_after is not None:
        raise SkillError(message, "unavailable", retry_after=retry_after)
    failure = failed_midway(message, effect, "unavailable")
    failure.retry_after = retry_after
    raise failure


def _cause(error: Exception) -> str:
    return f"{str(error).rstrip('.') or type(error).__name__}."


def _decoded(response: httpx2.Response, content: bytes) -> str:
    return content.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")


def _value(response: httpx2.Response, content: bytes) -> Any:
    if response.request.method == "HEAD" or (response.request.method == "OPTIONS" and not content):
        return {name: value for name, value in response.headers.items() if _METADATA.fullmatch(name)}
    if not content:
        return None
    media_type = essence(response.headers.get("content-type"))
    if is_json(media_type) or not media_type:
        with suppress(ValueError, RecursionError):
            return json.loads(_decoded(response, content))
    if not media_type:
        return content  # The call path tells text from a file.
    if _TEXT.search(media_type):
        return _decoded(response, content)
    headers = Message()
    headers["content-disposition"] = response.headers.get("content-disposition", "")
    try:
        return Media(content, media_type, headers.get_filename())
    except ValueError:
        return Media(content, UNKNOWN_TYPE, headers.get_filename())


def _note(response: httpx2.Response) -> str | None:
    """Some APIs give the next page, or the address of what they made, only in a header."""
    shown = [f"{name}: {value}" for name, value in response.headers.items() if _SHOWN_HEADERS.fullmatch(name)]
    return "\n".join(shown) if response.request.method != "HEAD" and shown else None


def _retry_after(response: httpx2.Response) -> float | None:
    text = response.headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        return float(text)
    moment = parsedate_tz(text)
    return max(0.0, mktime_tz(moment) - time.time()) if moment else None
