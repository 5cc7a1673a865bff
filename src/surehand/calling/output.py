"""From what a handler returned to a result."""

from collections.abc import Callable
from typing import Any

from surehand.calling.call import Call, Route
from surehand.calling.faults import log_exception
from surehand.calling.redaction import watch_of
from surehand.core.outcome import CANNOT_BE_SHOWN, clean_message, write_phrases, write_value
from surehand.core.result import Continued, Result
from surehand.core.values import plain_json


def output(route: Route) -> Callable[[Call, Any], Result]:
    """The function that makes a skill's results.

    For a read it raises if the value is not of the declared type, or cannot be written as JSON. A write that returned
    has happened, so its result is a success even then, without the value in its JSON.
    All of the result is redacted but `value`, which is the handler's own object and stays in the process.
    """
    skill = route.skill
    to_json = skill.output.to_json if skill.output else plain_json
    unwrap = skill.handler.unwrap
    watch = watch_of(route)
    phrases = bool(skill.summary or skill.say)

    def finish(call: Call, value: Any) -> Result:
        message = None
        if unwrap:
            value, message = unwrap(value)
        if watch:
            watch.look(call)
        result = Result(call.id, value)
        if type(value) is Continued:  # From `read_result`.
            result.continued, result.value = value, value.page
        try:
            write_value(result, to_json)
        except Exception as error:
            if skill.effect == "read":
                raise
            log_exception(call, error)
            call.error = error
            result.message = CANNOT_BE_SHOWN
            return result
        if message:
            result.message = clean_message(message)
        if phrases:
            try:
                write_phrases(result, skill)
            except Exception as error:
                # The skill did its work, so the call stays a success and the model reads the value.
                log_exception(call, error)
        return result

    return finish
