"""The stage that tries again."""

import asyncio
from datetime import UTC, datetime
from time import monotonic
from typing import Any

from surehand.calling.call import Call, Route, Stage
from surehand.core.result import Failure, Result
from surehand.errors import SkillError


def retry(route: Route, inner: Stage) -> Stage:
    """The last failure is returned as soon as the next try could not begin within the deadline."""
    policy = route.skill.retry
    if policy is None:
        return inner
    import random

    conditions: Any = policy.on
    exceptions = tuple(condition for condition in conditions if isinstance(condition, type))

    maps_errors = bool(route.skill.errors or route.host.errors)

    def is_named(failure: Failure, error: BaseException | None) -> bool:
        if not conditions:
            return failure.retryable
        raised = error.__cause__ if isinstance(error, SkillError) and maps_errors else error
        return isinstance(error, exceptions) or isinstance(raised, exceptions) or failure.code in conditions

    async def stage(call: Call) -> Result:
        attempt = 1
        while True:
            call.error = None
            result = await inner(call)
            failure = result.error
            if failure is None or attempt >= policy.attempts or failure.code == "outcome_unknown":
                return result
            if not is_named(failure, call.error):
                return result
            longest = min(policy.max_wait, policy.wait * 2 ** min(attempt - 1, 30))
            # A handler often turns its client's exception into a `SkillError`, and the header still holds.
            told = failure.retry_after or _retry_after(call.error) or _retry_after(call.error and call.error.__cause__)
            pause = max(random.uniform(longest / 2, longest), told)
            if monotonic() + pause >= call.ends:
                return result
            await asyncio.sleep(pause)
            attempt += 1
            assert call.values is not None
            call.inputs = route.reader.convert(call.values)  # The last try may have changed what it was given.

    return stage


def _retry_after(error: BaseException | None) -> float:
    """The Retry-After header of an HTTP client's exception, in seconds."""
    from email.utils import parsedate_to_datetime

    headers = getattr(getattr(error, "response", error), "headers", None)
    text = str(headers.get("Retry-After", "")).strip() if headers else ""
    try:
        if text[:1].isdigit():
            return float(text)
        moment = parsedate_to_datetime(text)
    except ValueError:
        return 0
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
