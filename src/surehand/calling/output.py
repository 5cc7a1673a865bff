"""From what a handler returned to a result."""

from collections.abc import Callable
from typing import Any

from surehand.calling.call import Call, Route
from surehand.calling.faults import log_exception
from surehand.calling.redaction import watch
from surehand.core.outcome import clean_message, write_phrases, write_value
from surehand.core.result import Result
from surehand.core.values import plain_json


def output(route: Route) -> Callable[[Call, Any], Result]:
    """The function raises for a value that is not of the declared type, or that cannot be written as JSON.

    All of the result is redacted but `value`, which is the handler's own object and stays in the process.
    """
    skill = route.skill
    to_json = skill.output.to_json if skill.output else plain_json
    unwrap = skill.handler.unwrap
    learn_changes = None if skill.handler.owner is None else watch(skill.handler.owner)
    phrases = bool(skill.summary or skill.say)

    def finish(call: Call, value: Any) -> Result:
        message = None
        if unwrap:
            value, message = unwrap(value)
        if learn_changes:
            learn_changes()
        result = Result(call.id, value)
        write_value(result, to_json)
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
