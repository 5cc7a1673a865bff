"""Get a page's bytes, within limits."""

from dataclasses import dataclass

from surehand import SkillError
from surehand.bundled._setup import needs_extra

with needs_extra():
    import httpcore2
    import httpx2

HTML = ("text/html", "application/xhtml+xml")
READABLE = (*HTML, "text/", "application/json")
MOST_REDIRECTS = 5
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; surehand)", "Accept": "text/html, */*", "Accept-Encoding": "gzip"}
TIMEOUTS = {"connect": 4, "read": 10, "write": 10, "pool": 10}
BROKEN = (httpcore2.NetworkError, httpcore2.ProtocolError, httpx2.DecodingError)


@dataclass(frozen=True)
class Page:
    url: str
    content_type: str
    body: bytes


async def download(pool: httpcore2.AsyncConnectionPool, address: str, most_bytes: int) -> Page:
    """It uses the bare pool, because a client would keep one caller's cookies for the next."""
    url = checked(address)
    try:
        for _ in range(MOST_REDIRECTS + 1):
            target = httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
            headers = [("Host", url.netloc.decode()), *HEADERS.items()]
            async with pool.stream("GET", target, headers=headers, extensions={"timeout": TIMEOUTS}) as raw:
                response = httpx2.Response(raw.status, headers=raw.headers, content=raw.aiter_stream())
                if not response.has_redirect_location:
                    return await page_of(response, url, most_bytes)
            url = checked(response.headers["location"], url)
    except httpcore2.TimeoutException as error:
        raise SkillError(f"{url.host} did not answer in time.", "timeout") from error
    except BROKEN as error:
        raise SkillError(f"The connection to {url.host} failed. {error}", "unavailable") from error
    raise SkillError(f"The page redirects more than {MOST_REDIRECTS} times.")


def checked(address: str, base: httpx2.URL | None = None) -> httpx2.URL:
    try:
        url = base.join(address) if base else httpx2.URL(address)
        is_valid = bool(url.host) and "%" not in url.host and 0 < (url.port or 80) < 65536
    except (httpx2.InvalidURL, ValueError) as error:
        raise SkillError(f"{address} is not a web address: {error}", "invalid_arguments") from error
    if url.scheme not in ("http", "https"):
        raise SkillError("Only addresses that begin with http:// or https:// can be fetched.", "forbidden")
    if url.userinfo:
        raise SkillError("An address with a user name or a password cannot be fetched.", "forbidden")
    if not is_valid:
        raise SkillError(f"{address} has no valid host and port.", "invalid_arguments")
    return url


async def page_of(response: httpx2.Response, url: httpx2.URL, most_bytes: int) -> Page:
    if not response.is_success:
        status = response.status_code
        message = f"{url.host} answered HTTP {status} {response.reason_phrase}."
        if status in (404, 410):
            raise SkillError(message, "not_found")
        raise SkillError(message, "rate_limited" if status == 429 else "unavailable" if status >= 500 else "failed")
    content_type = response.headers.get("content-type", "text/html").lower()
    if not content_type.startswith(READABLE):
        raise SkillError(f"This is {content_type[:80]}, not a web page or a text.")
    body = bytearray()
    async for piece in response.aiter_bytes():  # Decompressed, and at most 1 MiB at a time.
        body += piece
        if len(body) > most_bytes:
            raise SkillError(f"The page is larger than {most_bytes:,} bytes.", "too_large")
    return Page(str(url), content_type, bytes(body))
