"""The stage that tries again."""

import asyncio
import random
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import monotonic
from typing import Any

from surehand.calling.call import Call, Route, Stage
from surehand.core.errors import SkillError
from surehand.core.result import Result


def retry(route: Route, inner: Stage) -> Stage:
    """The last failure is returned as soon as the next try could not begin within the deadline."""
    policy = route.skill.retry
    assert policy is not None
    conditions: Any = policy.on
    exceptions = tuple(condition for condition in conditions if isinstance(condition, type))

    async def stage(call: Call) -> Result:
        attempt = 1
        while True:
            call.error = None
            result = await inner(call)
            failure = result.error
            if failure is None or attempt >= policy.attempts or call.is_in_doubt(result):
                return result
            if not (
                isinstance(call.error, exceptions) or failure.code in conditions if conditions else failure.retryable
            ):
                return result
            longest = min(policy.max_wait, policy.wait * 2 ** min(attempt - 1, 30))
            pause = max(random.uniform(longest / 2, longest), failure.retry_after or _retry_after(call.error))
            if monotonic() + pause >= call.ends:
                return result
            await asyncio.sleep(pause)
            attempt += 1
            assert call.values is not None
            call.inputs = route.reader.convert(call.values)  # The last try may have changed what it was given.

    return stage


def _retry_after(error: BaseException | None) -> float:
    """The Retry-After header of an HTTP client's exception, in seconds."""
    if error is None or isinstance(error, SkillError):
        return 0
    headers = getattr(getattr(error, "response", error), "headers", None)
    text = str(headers.get("Retry-After", "")).strip() if headers else ""
    try:
        return float(text) if text[:1].isdigit() else (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0
