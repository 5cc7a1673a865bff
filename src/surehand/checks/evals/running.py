"""Put cases to a target."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from time import perf_counter
from typing import TYPE_CHECKING, Any

from surehand.arguments.masking import mask
from surehand.checks.evals.outcome import Outcome, judge, why_not_runnable
from surehand.checks.evals.sandbox import sandbox, watching
from surehand.checks.evals.targets import DialogueTarget, EvalTarget, Response
from surehand.folders.evals import Case
from surehand.schema.shape import Shape
from surehand.skillset import SkillSet

if TYPE_CHECKING:
    from surehand.checks.evals.recording import Recording

DEFAULT_NOW = datetime(2027, 1, 4, 10)  # A Monday.


class Runner:
    """Indexes a set once, for many cases. It blocks while it does.

    Args:
        recording: Gets the model's replies or, if it was read from a file, gives them in the model's place.
        settings: Arguments for `Agent`. With no `model`, the target is the router and the dialogue.
    """

    def __init__(self, skills: SkillSet, recording: "Recording | None" = None, **settings: Any) -> None:
        self.skills = skills
        self.target: EvalTarget
        if settings.get("model") or recording:
            from surehand.checks.evals.model_target import ModelTarget

            self.target = ModelTarget(sandbox(skills), skills.store, recording, **settings)
        else:
            self.target = DialogueTarget(sandbox(skills), settings.get("embed"))

    async def run(self, case: Case, trial: int = 0) -> Outcome:
        """One trial."""
        now, zone = case.context.now or DEFAULT_NOW, case.context.timezone
        case = replace(case, context=replace(case.context, now=now, timezone=zone or now.tzinfo or UTC))
        started = perf_counter()
        with watching() as watch:
            if case.skill and case.skill in self.skills:
                mask(Shape(self.skills[case.skill].schema), case.arguments, watch.hidden)
            if mistake := why_not_runnable(self.skills, case):
                response = Response(error=mistake)
            else:
                response = await self.target.respond(case, trial, watch)
        return judge(self.skills, case, response, watch.hidden, perf_counter() - started)

    async def run_all(
        self, cases: Sequence[Case], trials: int = 1, concurrency: int = 4, on_trial: Callable[[], object] | None = None
    ) -> list[list[Outcome]]:
        """The trials of each case, in their order."""
        waiting = ((at, trial) for at in range(len(cases)) for trial in range(trials))
        done: dict[tuple[int, int], Outcome] = {}

        async def work() -> None:
            for at, trial in waiting:
                done[at, trial] = await self.run(cases[at], trial)
                if on_trial:
                    on_trial()

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(concurrency):
                    group.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [[done[at, trial] for trial in range(trials)] for at in range(len(cases))]


async def run_case(skills: SkillSet, case: Case, **settings: Any) -> Outcome:
    """One trial, with `settings` as for `Runner`. For many cases of one set, a `Runner` is quicker."""
    return await Runner(skills, **settings).run(case)
