"""From what a handler returned to a result."""

from collections.abc import Callable
from typing import Any

from surehand.calling.call import Call, Route
from surehand.calling.faults import logger
from surehand.core.output import plain_json
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.core.text import clip


def output(route: Route) -> Callable[[Call, Any], Result]:
    """The function raises for a value that is not of the declared type, or that cannot be written as JSON."""
    skill = route.skill
    to_json = skill.output.to_json if skill.output else plain_json
    unwrap = skill.handler.unwrap
    phrases = bool(skill.summary or skill.say)

    def finish(call: Call, value: Any) -> Result:
        message = None
        if unwrap:
            value, message = unwrap(value)
        result = Result(call.id, value, to_json(value))
        if message:
            result.message = clip(message, 100_000)
        if phrases:
            _phrase(skill, call, result)
        return result

    return finish


def _phrase(skill: Skill, call: Call, result: Result) -> None:
    try:
        if skill.summary:
            result.summary_json = plain_json(skill.summary(result.value))
        if skill.say:
            result.message = clip(str(skill.say(result.value)), 100_000)
    except Exception:
        # The skill did its work, so the call stays a success and the model reads the value.
        logger.exception("The summary or say function of %s failed in call %s", call.name, call.id)
