"""From an exception to a truthful result."""

import asyncio
import logging

from surehand.calling.call import Call
from surehand.core.errors import SkillError
from surehand.core.result import Failure, Result
from surehand.core.text import clip

logger = logging.getLogger("surehand")


def must_propagate(error: BaseException) -> bool:
    """Whether the caller itself is being stopped."""
    if isinstance(error, asyncio.CancelledError):
        # A handler can also get this from awaiting something that was cancelled, which is its own failure.
        task = asyncio.current_task()
        return task is None or task.cancelling() > 0
    return isinstance(error, KeyboardInterrupt | GeneratorExit)


def fault(call: Call, error: BaseException) -> Result:
    """The model reads a `SkillError`. Of anything else it learns only the call id; the details go to the log."""
    # From a task group. It counts as written if the call is a write, since its other tasks may have acted.
    while isinstance(error, BaseExceptionGroup) and error.split(SkillError)[1] is None:
        error = error.exceptions[0]
    if not isinstance(error, SkillError):
        logger.error("Skill %s failed in call %s", call.name, call.id, exc_info=error)
        if call.acted:
            return call.fail_unknown("The skill failed unexpectedly.")
        return call.fail("internal", f"The skill failed unexpectedly. The details are in the log. (call {call.id})")
    message = clip(error.message, 100_000)
    if error.code == "outcome_unknown":
        return call.fail_unknown(message)
    if call.acted:  # The error speaks for its own code, but not for a write that went before it.
        return call.fail_unknown(f"The call failed after a write had begun: {message}")
    return Result(call.id, error=Failure(error.code, message, error.retryable, retry_after=error.retry_after))
