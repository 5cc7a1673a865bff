"""The verdict on one trial of a case, and whether two values mean the same."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from typing import Any

from pydantic import TypeAdapter

from surehand.arguments.masking import MASKED, mask
from surehand.arguments.parse import same
from surehand.arguments.repair import Mender, Place
from surehand.checks.evals.sandbox import Attempt
from surehand.checks.evals.targets import Response
from surehand.core.context import Context
from surehand.core.limits import Limits
from surehand.folders.evals import ANY, Case
from surehand.schema.shape import Shape
from surehand.secrets.redaction import Remover, redact, redact_data
from surehand.skillset import SkillSet
from surehand.text import clip, did_you_mean, dumps

NOTHING = "(nothing)"


@dataclass(frozen=True, slots=True)
class Outcome:
    """One trial. It holds no secret and no sensitive argument.

    Attributes:
        name: The case's name.
        explanation: What happened, in a sentence or two.
        chosen: A skill, `(nothing)`, or `a or b` where the user was asked which.
        checks: Whether each of `choice`, `arguments`, `result` and `abstention` held, if it was looked at.
        error: Whether the target gave no answer, or the case cannot be run. It then counts in no accuracy.
    """

    name: str
    passed: bool
    explanation: str
    chosen: str = NOTHING
    arguments: dict[str, Any] | None = None
    checks: dict[str, bool] = field(default_factory=dict)
    error: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


def why_not_runnable(skills: SkillSet, case: Case) -> str | None:
    """A mistake in the case itself."""
    name = case.skill or case.avoid
    if name is None:
        return None
    if name not in skills:
        return f"There is no skill called {name!r}.{did_you_mean(name, (each.name for each in skills))}"
    skill, shape = skills[name], Shape(skills[name].schema)
    if case.skill and not skill.is_listed(case.context):
        return f"{name} is hidden." if skill.hidden else f"{name} needs a role. Add `roles: [{skill.roles[0]}]`."
    if unknown := [each for each in case.arguments if shape.member(each) is None]:
        return f"{name} has no parameter {unknown[0]!r}.{did_you_mean(unknown[0], shape.properties)}"
    if case.result is not ANY and (skill.effect != "read" or skill.background):
        return f"{name} is not a plain read, so an eval never runs it. Expect its arguments, not a result."
    return None


def judge(skills: SkillSet, case: Case, response: Response, hidden: list[str], seconds: float) -> Outcome:
    """`hidden` are the texts of the trial's sensitive arguments."""
    if response.error:
        outcome = Outcome(case.name, False, response.error, error=True)
    else:
        outcome = _verdict(skills, case, response)
    remover = Remover(hidden, MASKED)
    return replace(
        outcome,
        name=redact(remover.text(outcome.name)),
        explanation=redact(remover.text(outcome.explanation)),
        arguments=redact_data(remover.data(outcome.arguments)),
        input_tokens=response.input_tokens,
        output_tokens=response.output_tokens,
        seconds=seconds,
    )


def _verdict(skills: SkillSet, case: Case, response: Response) -> Outcome:
    attempts = [each for each in response.attempts if each.values is not None] or list(response.attempts)
    if not attempts:
        chosen = " or ".join(sorted(response.offered)) or NOTHING
        did = f"the user was asked to choose {chosen}" if response.offered else "nothing was chosen"
        return _of_choice(case, chosen, response.offered, did)

    def is_stray(attempt: Attempt) -> bool:
        """Of several calls at once, a write that nobody asked for spoils the right one."""
        return attempt.skill != case.skill and attempt.skill in skills and skills[attempt.skill].effect != "read"

    right = [each for each in attempts if each.skill == case.skill]
    if right and not any(map(is_stray, attempts)):
        return max((_of_call(skills, case, each) for each in right), key=lambda outcome: outcome.passed)
    first = min(attempts, key=lambda each: (each.skill != case.avoid, not is_stray(each)))
    return _of_choice(case, first.skill, (first.skill,), f"{first.skill} was chosen")


def _of_choice(case: Case, chosen: str, taken: tuple[str, ...], did: str) -> Outcome:
    if case.skill:
        return Outcome(case.name, False, f"Expected {case.skill}, but {did}.", chosen, checks={"choice": False})
    passed = case.avoid not in taken if case.avoid else not taken
    wanted = f"anything but {case.avoid}" if case.avoid else "nothing"
    explanation = f"Expected {wanted}, {'and' if passed else 'but'} {did}."
    return Outcome(case.name, passed, explanation, chosen, checks={"abstention": passed})


def _of_call(skills: SkillSet, case: Case, attempt: Attempt) -> Outcome:
    shape, result = Shape(skills[attempt.skill].schema), attempt.result
    checks, faults = {"choice": True}, []
    shown = attempt.values and mask(shape, shape.defaults | attempt.values, [])
    if attempt.values is None and result and result.error and not case.is_trigger:
        checks["arguments"] = False
        faults.append(f"The call was refused: {result.error.message}")
    elif case.arguments:
        wrong = wrong_arguments(shape, case.arguments, attempt.values or {}, case.context)
        wanted, got = mask(shape, case.arguments, []), shown or shape.defaults
        checks["arguments"] = not wrong
        faults += [f"{n} is {_show(got[n]) if n in got else 'missing'}, not {_show(wanted[n])}." for n in wrong]
    if case.result is not ANY:
        fault = _result_fault(case, attempt)
        checks["result"] = fault is None
        faults += [fault] if fault else []
    explanation = " ".join([f"{attempt.skill} was chosen.", *faults])
    return Outcome(case.name, not faults, explanation, attempt.skill, shown, checks)


def _result_fault(case: Case, attempt: Attempt) -> str | None:
    if attempt.result is None:
        return "There is no result, since the user was asked for more."
    if error := attempt.result.error:
        return f"It failed with {error.code}: {error.message}"
    value = json.loads(attempt.result.value_json)
    if holds(case.result, value):
        return None
    if isinstance(case.result, dict) and isinstance(value, dict):
        value = {name: value[name] for name in case.result if name in value}
    return f"The result is {_show(value)}, not {_show(case.result)}."


def _show(value: Any) -> str:
    return clip(redact(dumps(value)), 300)


_TIMES: dict[str, Any] = {"date-time": datetime, "time": time, "duration": timedelta}


def wrong_arguments(shape: Shape, wanted: dict[str, Any], got: dict[str, Any], context: Context) -> list[str]:
    """The names of those that differ. What a case wants is repaired as a call is, so it can say `tomorrow`."""
    mender, got = Mender(context, Limits(), only_nulls=False), shape.defaults | got
    return [
        name
        for name, value in wanted.items()
        if (member := shape.member(name)) is None
        or not _same_argument(member, value if value is None else mender.mend(member, value, Place()), got.get(name))
    ]


def _same_argument(shape: Shape, wanted: Any, got: Any) -> bool:
    shape = next(iter(shape.branches_for(got)), shape)
    if isinstance(wanted, dict) and isinstance(got, dict):
        wanted, got = shape.defaults | wanted, shape.defaults | got
        return all(
            _same_argument(shape.member(name) or Shape(True), wanted.get(name), got.get(name)) for name in wanted | got
        )
    if isinstance(wanted, list) and isinstance(got, list):
        if len(wanted) != len(got):
            return False
        if shape.get("uniqueItems"):
            return all(any(_same_argument(shape.item(0), each, item) for item in got) for each in wanted)
        return all(_same_argument(shape.item(at), each, got[at]) for at, each in enumerate(wanted))
    if isinstance(wanted, str) and isinstance(got, str) and (kind := _TIMES.get(shape.get("format"))):
        with suppress(ValueError):
            read = TypeAdapter(kind).validate_python
            return bool(read(wanted) == read(got))
    if type(wanted) is int and not shape.fits(wanted):  # In YAML, an order's number is typed with no quotes.
        wanted = str(wanted)
    return same(wanted, got)


def holds(wanted: Any, got: Any) -> bool:
    """Whether a result is as wanted. Of an object, only the wanted keys are looked at."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        return all(name in got and holds(value, got[name]) for name, value in wanted.items())
    if isinstance(wanted, list) and isinstance(got, list):
        return len(wanted) == len(got) and all(map(holds, wanted, got))
    if isinstance(wanted, str) and isinstance(got, str):
        with suppress(ValueError):
            first, second = datetime.fromisoformat(wanted), datetime.fromisoformat(got)
            if first.tzinfo and second.tzinfo:
                return first == second
    if isinstance(got, float) and type(wanted) in (int, float):
        return bool(abs(wanted - got) <= 1e-12 * abs(got))  # As with 0.1 + 0.2.
    return same(wanted, got)
