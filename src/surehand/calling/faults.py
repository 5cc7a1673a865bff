"""From an exception to a truthful result."""

import asyncio
import json
import logging
import re
import traceback
from collections.abc import Mapping
from contextlib import suppress

from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call
from surehand.calling.redaction import learn_surroundings
from surehand.core.options import ErrorMap
from surehand.core.result import Failure, Issue, Result
from surehand.errors import SkillError
from surehand.secrets.redaction import Remover, redact
from surehand.store.base import StoreError, StoreTooNew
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
    if isinstance(error, Refusal) and not call.is_in_doubt:
        return Result(call.id, error=error.failure)
    if isinstance(error, StoreError) and not call.is_in_doubt:
        logger.error("Call %s did not run. %s", call.id, error)
        cause = error if isinstance(error, StoreTooNew) else f"The store cannot be used. (call {call.id})"
        return call.fail("unavailable", str(cause))
    if not isinstance(error, SkillError):
        log_exception(call, error)
        if call.is_in_doubt:
            return call.fail_unknown("The skill failed unexpectedly.")
        return call.fail("internal", f"The skill failed unexpectedly. The details are in the log. (call {call.id})")
    message = clip(redact(error.message), 100_000)
    if error.code == "outcome_unknown":
        return call.fail_unknown(message)
    if call.is_in_doubt:  # The error speaks for its own code, but not for a write that went before it.
        return call.fail_unknown(f"The call failed after a write had begun: {message}")
    issues = (Issue(error.field, message),) if error.field else ()
    approval_id = error.failure and error.failure.approval_id
    return Result(call.id, error=Failure(error.code, message, error.retryable, issues, error.retry_after, approval_id))


def translated(call: Call, error: BaseException) -> BaseException:
    """The `SkillError` that the `errors` option of the skill, or else of its set, makes of an exception."""
    if isinstance(error, SkillError) or not isinstance(error, Exception):
        return error
    for rule in (call.skill.errors, *call.route.host.errors):
        try:
            told = _apply(rule, error) if rule else None
        except Exception as mistake:
            return mistake
        if told is not None:
            told.__cause__ = error
            return told
    return error


def _apply(rule: ErrorMap, error: Exception) -> SkillError | None:
    if not isinstance(rule, Mapping):
        told = rule(error)
        if told is not None and not isinstance(told, SkillError):
            raise TypeError("The function given as errors must return a SkillError or None.") from error
        return told
    code = next((rule[kind] for kind in type(error).__mro__ if kind in rule), None)
    return code and SkillError(_message_of(error) or type(error).__name__, code)


def _message_of(error: Exception) -> str:
    """What an exception says to a user."""
    if isinstance(driver_error := getattr(error, "orig", None), Exception):
        return str(driver_error).partition("\n")[0]  # SQLAlchemy adds the statement, and PostgreSQL the row.
    if detail := getattr(error, "detail", None):  # Where a web framework's exception keeps its message.
        return detail if isinstance(detail, str) else json.dumps(detail, ensure_ascii=False, default=str)
    return str(error.args[0] if isinstance(error, KeyError) and error.args else error)  # Its own text is quoted.


def log_exception(call: Call, error: BaseException) -> None:
    """The traceback is logged as text. As `exc_info`, it would reach each log handler with its secrets."""
    if call.is_rehearsing:
        return
    details = _INPUT.sub("", "".join(traceback.format_exception(error)).rstrip())
    details = sensitive_in(call).text(redact(details))
    logger.error("Skill %s failed in call %s\n%s", redact(str(call.name)), call.id, details)


def sensitive_in(call: Call | None) -> Remover:
    """Removes the sensitive arguments of the call, and of those that it is nested in."""
    from surehand.arguments.masking import MASKED, mask, may_be_sensitive

    hidden: list[str] = []
    while call:
        if hasattr(call, "route") and (call.values is None or may_be_sensitive(call.route.reader.shape, call.values)):
            with suppress(Refusal, ValueError, RecursionError):  # Arguments that were not read may be anything.
                values = call.values or json.loads(as_text(call.arguments, call.route.host.limits))
                mask(call.route.reader.shape, values, hidden)
        call = call.parent
    return Remover(hidden, MASKED)
