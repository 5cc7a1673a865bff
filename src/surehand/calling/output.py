"""From what a handler returned to a result."""

from collections.abc import Callable
from typing import Any

from surehand.calling.call import Call, Route
from surehand.calling.faults import log_exception
from surehand.calling.redaction import watch
from surehand.core.output import plain_json
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.secrets.redaction import redact, redact_json
from surehand.text import clip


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
        result = Result(call.id, value, redact_json(whole := to_json(value)))
        if result.value_json is not whole:
            result.whole_json = whole
        if message:
            result.message = clip(redact(message), 100_000)
        if phrases:
            _phrase(skill, call, result)
        return result

    return finish


def _phrase(skill: Skill, call: Call, result: Result) -> None:
    try:
        if skill.summary:
            result.summary_json = redact_json(plain_json(skill.summary(result.value)))
        if skill.say:
            result.message = clip(redact(str(skill.say(result.value))), 100_000)
    except Exception as error:
        # The skill did its work, so the call stays a success and the model reads the value.
        log_exception(call, error)
