"""From an exception to a truthful result."""

import asyncio
import json
import logging
import re
import traceback
from contextlib import suppress

from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call
from surehand.calling.redaction import learn_surroundings
from surehand.core.result import Failure, Issue, Result
from surehand.errors import SkillError
from surehand.secrets.redaction import Remover, redact
from surehand.store import StoreError, StoreTooNew
from surehand.text import clip

logger = logging.getLogger("surehand")

# Pydantic quotes the two ends of a value that it refuses, and the ends of a secret could not be found.
_INPUT = re.compile(r" input_value=.{0,30}\.\.\..{0,30},(?= input_type=)")


def must_propagate(error: BaseException) -> bool:
    """Whether the caller itself is being stopped."""
    if isinstance(error, asyncio.CancelledError):
        # A handler can also get this from awaiting something that was cancelled, which is its own failure.
        task = asyncio.current_task()
        return task is None or task.cancelling() > 0
    return isinstance(error, KeyboardInterrupt | GeneratorExit)


def fault(call: Call, error: BaseException) -> Result:
    """The model reads a `SkillError`. Of anything else it learns only the call id; the details go to the log."""
    # From a task group. In a write it still counts as having acted, since the group's other tasks may have.
    while isinstance(error, BaseExceptionGroup) and error.split(SkillError)[1] is None:
        error = error.exceptions[0]
    call.error = error
    learn_surroundings(call)
    if isinstance(error, Refusal) and not call.acted:
        return Result(call.id, error=error.failure)
    if isinstance(error, StoreError) and not call.acted:
        logger.error("Call %s did not run. %s", call.id, error)
        cause = error if isinstance(error, StoreTooNew) else f"The store cannot be used. (call {call.id})"
        return call.fail("unavailable", f"Nothing ran. {cause}")
    if not isinstance(error, SkillError):
        log_exception(call, error)
        if call.acted:
            return call.fail_unknown("The skill failed unexpectedly.")
        return call.fail("internal", f"The skill failed unexpectedly. The details are in the log. (call {call.id})")
    message = clip(redact(error.message), 100_000)
    if error.code == "outcome_unknown":
        return call.fail_unknown(message)
    if call.acted:  # The error speaks for its own code, but not for a write that went before it.
        return call.fail_unknown(f"The call failed after a write had begun: {message}")
    issues = (Issue(error.field, message),) if error.field else ()
    return Result(
        call.id, error=Failure(error.code, message, error.retryable, issues, error.retry_after, error.approval_id)
    )


def log_exception(call: Call, error: BaseException) -> None:
    """The traceback is logged as text. As `exc_info`, it would reach each log handler with its secrets."""
    details = _INPUT.sub("", "".join(traceback.format_exception(error)).rstrip())
    details = sensitive_in(call).text(redact(details))
    logger.error("Skill %s failed in call %s\n%s", redact(str(call.name)), call.id, details)


def sensitive_in(call: Call | None) -> Remover:
    """Removes the sensitive arguments of the call, and of those that it is nested in."""
    from surehand.arguments.masking import MASKED, mask

    hidden: list[str] = []
    while call:
        if hasattr(call, "route"):
            with suppress(Refusal, ValueError, RecursionError):  # Arguments that were not read may be anything.
                values = call.values or json.loads(as_text(call.arguments, call.route.host.limits))
                mask(call.route.reader.shape, values, hidden)
        call = call.parent
    return Remover(hidden, MASKED)
