"""Call skills with arguments made from their schemas, and find the smallest that break them."""

import logging
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from surehand.arguments.parse import same
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call, Stage
from surehand.calling.terms import Terms
from surehand.core.context import Arguments, Context
from surehand.core.extras import needs_extra
from surehand.core.outcome import CANNOT_BE_SHOWN
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.errors import SkillError
from surehand.schema.shape import Shape
from surehand.secrets.redaction import redact
from surehand.skillset import SkillSet
from surehand.testing.dirt import dirty_forms
from surehand.testing.values import valid_arguments

with needs_extra("test", "Fuzzing"):
    import hypothesis
    from hypothesis import strategies as st
    from hypothesis.errors import Flaky, Unsatisfiable

_DIRTY_FORMS = 3


class FuzzFailure(AssertionError):
    """Its `__cause__` is the handler's own exception, if there was one.

    Attributes:
        skill: The skill's name.
        arguments: The smallest that were found to fail.
    """

    def __init__(self, message: str, skill: str, arguments: Arguments = None) -> None:
        super().__init__(redact(message))
        self.skill = skill
        self.arguments = arguments


class _Hung(BaseException):
    """Passes through Hypothesis. Each step of shrinking would take a whole timeout, and leave a thread behind."""


def fuzz(
    skills: SkillSet | Skill,
    name: str | None = None,
    *,
    writes: bool = False,
    given: Mapping[str, Any] | None = None,
    context: Context | None = None,
    examples: int = 100,
    seed: int = 0,
    timeout: float = 5.0,
) -> dict[str, Counter[str]]:
    """Raise `FuzzFailure` if a skill crashes or hangs, or if dirty arguments reach it as other values than clean ones.

    Args:
        skills: One skill, or a set.
        name: Which of the set's skills. Default: each that may be run.
        writes: Whether skills that are not reads are run too, and approvals are taken as given.
        given: For some fields, the value or the Hypothesis strategy to use.
        context: The caller. Default: one with the skill's roles.
        examples: How many valid arguments each skill gets.
        seed: The same seed makes the same arguments.
        timeout: Seconds for a skill that sets no timeout of its own.

    Returns:
        For each skill, how many of its valid calls ended in `ok` and in each error code.
    """
    __tracebackhide__ = True
    with ExitStack() as stack:
        if isinstance(skills, Skill):
            name = skills.name
            skills = stack.enter_context(SkillSet([skills], "sqlite://"))
        chosen = [each for each in (skills if name is None else [skills[name]]) if writes or each.effect == "read"]
        if not chosen:
            what = "No skill here is" if name is None else f"{name} is not"
            raise ValueError(f"{what} a read, and fuzzing really runs a skill. Inject fakes, then pass writes=True.")
        given = given or {}
        if unknown := given.keys() - {field for each in chosen for field in Shape(each.schema).properties}:
            raise ValueError(f"given has {min(unknown)!r}, but there is no such parameter.")
        # The search may crash a skill hundreds of times, and only the last of them is worth reading.
        stack.enter_context(patch.object(logging.getLogger("surehand"), "disabled", True))
        outcomes = {}
        for skill in chosen:
            trial = _Trial(skills, skill.loaded(), context, writes, timeout)
            outcomes[skill.name] = trial.search(given, examples, seed)
        return outcomes


def _trusting(skill: Skill) -> Skill:
    """Nobody vouches for made-up values, and what they fetch is no part of a real conversation."""
    return skill.with_options(untrusted=False, targets=[])


class _Trial:
    """The fuzzing of one skill."""

    def __init__(self, skills: SkillSet, skill: Skill, context: Context | None, writes: bool, timeout: float) -> None:
        self.skill, self.writes = skill, writes
        # A write that crashed would be held back from running again, and so could not shrink.
        limits = replace(skills.limits, doubt=1e-9)
        self.skills = skills.map(_trusting, limits=limits, middleware=[self.watch], stages=[self.hold_back])
        self.context = context or Context(roles=skill.roles)
        roles = f", context=Context(roles={list(skill.roles)})" if skill.roles else ""
        self.caller = ", context=context" if context else roles
        self.terms = Terms(
            approved=writes,
            path="inline",  # As a worker would run it, and not as a job to submit.
            timeout=timeout,
        )
        self.calls: list[Call] = []
        self.outcomes = Counter[str]()
        self.has_run = False
        self.refusal = "No arguments that fit its schema could be made. Pass some in given=."
        self.failure: FuzzFailure | None = None

    async def watch(self, call: Call, proceed: Stage) -> Result:
        """Sees the trial's calls, and those nested in them."""
        self.calls.append(call)
        return await proceed(call)

    async def hold_back(self, call: Call, proceed: Stage) -> Result:
        if call.skill.effect != "read" and not self.writes:
            return call.fail("forbidden", f"{call.name} is not a read, and is run only with writes=True.")
        return await proceed(call)

    def search(self, given: Mapping[str, Any], examples: int, seed: int) -> Counter[str]:
        __tracebackhide__ = True
        shape = Shape(self.skill.schema)
        valid = valid_arguments(shape, {field: each for field, each in given.items() if field in shape.properties})

        @hypothesis.seed(seed)
        @hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=examples,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(valid, st.data())
        def attempt(arguments: dict[str, Any], data: st.DataObject) -> None:
            if (clean := self.try_valid(arguments)) is not None:
                forms = st.sampled_from(dirty_forms(shape, arguments))
                for text in data.draw(st.lists(forms, min_size=1, max_size=_DIRTY_FORMS)):
                    self.try_dirty(text, clean)

        # A skill that keeps state may not fail the same way twice. What it did once is still reported.
        with suppress(FuzzFailure, Flaky, Unsatisfiable, _Hung):
            attempt()
        if self.failure:
            raise self.failure.with_traceback(None)
        if not self.has_run:
            raise FuzzFailure(f"{self.skill.name} never ran, so nothing was tested. {self.refusal}", self.skill.name)
        return self.outcomes

    def try_valid(self, arguments: dict[str, Any]) -> dict[str, Any] | None:
        """The values that the arguments were read as."""
        result, call = self.call(arguments)
        self.outcomes[result.error.code if result.error else "ok"] += 1
        if result.error and not (isinstance(call.error, SkillError) and result.error.code != "unavailable"):
            self.refusal = result.error.message
        else:
            self.has_run = True
        return call.values

    def try_dirty(self, text: str, clean: dict[str, Any]) -> None:
        _, call = self.call(text)
        if call.values is not None and not same(call.values, clean):
            raise self.fail(f"was given {call.values!r} for a dirty form of {clean!r}.", text)

    def call(self, arguments: Arguments) -> tuple[Result, Call]:
        self.calls = []
        result = self.skills.call_sync(self.skill.name, arguments, context=self.context, terms=self.terms)
        if not self.calls:  # The caller lacks a role.
            self.refusal = result.text
            raise _Hung
        call = self.calls[0]
        if result.ok:
            error = call.error if result.message == CANNOT_BE_SHOWN else _phrasing_error(self.skill, result)
        else:
            errors = (each.error for each in reversed(self.calls))
            error = next((each for each in errors if each and not isinstance(each, SkillError | Refusal)), None)
        if error:
            raise self.fail(f"crashed with {type(error).__name__}: {error}", arguments) from _from_the_handler(error)
        if result.error and not call.error and result.error.code in ("timeout", "outcome_unknown"):
            self.fail(f"did not end within {call.timeout:g} seconds.", arguments)
            raise _Hung
        return result, call

    def fail(self, what: str, arguments: Arguments) -> FuzzFailure:
        """Hypothesis runs the smallest failure last, so that is the one kept."""
        name = self.skill.name
        line = f"skills.call_sync({name!r}, {arguments!r}{self.caller})"
        self.failure = FuzzFailure(f"{name} {what}\nTo see it again:\n    {line}", name, arguments)
        return self.failure


def _phrasing_error(skill: Skill, result: Result) -> BaseException | None:
    """The call path only logs a crash of `summary` or `say`."""
    try:
        for phrase in filter(None, (skill.summary, skill.say)):
            phrase(result.value)
    except Exception as error:
        return error
    return None


def _from_the_handler(error: BaseException) -> BaseException:
    """Without the call path's frames, which come before the author's."""
    trace, machinery = error.__traceback__, ("surehand.calling.", "surehand.runtime.")
    while trace and trace.tb_next and trace.tb_frame.f_globals.get("__name__", "").startswith(machinery):
        trace = trace.tb_next
    return error.with_traceback(trace)
