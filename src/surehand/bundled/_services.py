"""Calls to a hosted JSON service, whose failures become errors that a model can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from surehand import SkillError
from surehand.bundled._setup import needs_extra, not_set_up

with needs_extra():
    import httpx2


class Client(httpx2.AsyncClient):
    """As `Inject[Client]`, one pool of connections for all calls."""

    def __init__(self) -> None:
        super().__init__(timeout=httpx2.Timeout(10, connect=5))


def json_of(response: httpx2.Response, service: str, check: str) -> Any:
    """The body of a good reply. `check` names the settings that a refusal points to."""
    status = response.status_code
    if status == 429:
        wait = response.headers.get("retry-after", "")
        message = f"{service} takes no more requests for now."
        raise SkillError(message, "rate_limited", retry_after=int(wait) if wait.isdecimal() else None)
    if status >= 500:
        raise SkillError(f"{service} is down (HTTP {status}).", "unavailable")
    if not response.is_success:
        raise not_set_up(f"{service} refused the request (HTTP {status}); check {check}")
    return response.json()


@contextmanager
def outages(service: str) -> Iterator[None]:
    """Around a request and the reading of its reply, so that neither failure can pass for an empty answer."""
    try:
        yield
    except httpx2.TimeoutException as error:
        raise SkillError(f"{service} did not answer in time.", "timeout") from error
    except httpx2.HTTPError as error:
        raise SkillError(f"{service} cannot be reached.", "unavailable") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SkillError(f"{service} sent a reply that cannot be read.", "unavailable") from error
