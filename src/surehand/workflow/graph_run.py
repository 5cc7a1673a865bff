"""One run of a workflow. Resuming, and the truth about its writes, are the call path's business."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from surehand.core.context import Context
from surehand.core.media import Media
from surehand.core.outcome import CANNOT_BE_SHOWN
from surehand.core.result import Failure, Result
from surehand.core.values import with_media
from surehand.errors import UNSETTLED, SkillError
from surehand.text import dumps, show

if TYPE_CHECKING:
    from surehand.workflow.graph import Step, Workflow

MOST_ITEMS = 1000


def runner(workflow: "Workflow") -> Callable[..., Awaitable[Any]]:
    """The workflow's handler."""

    async def run(inputs: dict[str, Any], context: Context) -> Any:
        return await _Run(workflow, inputs, context).value()

    return run


class _Run:
    def __init__(self, workflow: "Workflow", inputs: dict[str, Any], context: Context) -> None:
        self.workflow = workflow
        self.context = context
        self.scope: dict[str, Any] = {
            "inputs": inputs,
            "steps": dict.fromkeys(s.name for s in workflow.steps),
            "errors": {},
        }
        self.places = asyncio.Semaphore(workflow.concurrency)
        self.tasks: dict[str, asyncio.Task[bool]] = {}
        self.failures: list[Failure] = []
        self.media: dict[str, Media] = {}
        self.ended = 0

    async def value(self) -> Any:
        """After a failure nothing more starts. What has started is waited for, since a cancelled write is in doubt."""
        async with asyncio.TaskGroup() as group:
            for step in self.workflow.steps:
                self.tasks[step.name] = group.create_task(self._step(step))
        if self.failures:
            ranks = {"outcome_unknown": 0, "approval_required": 2}
            Result("", error=min(self.failures, key=lambda failure: ranks.get(failure.code, 1))).unwrap()
        return with_media(self.workflow.output.value(self.scope), self.media)

    async def _step(self, step: "Step") -> bool:
        """Whether the step ran."""
        ran = {name: await asyncio.shield(self.tasks[name]) for name in step.after}
        try:
            if self.failures or not all(ran[name] for name in step.needs):
                return False
            if step.for_each:
                self.scope["steps"][step.name] = await self._each(step, step.for_each.value(self.scope))
                return True
            if step.when and not step.when.holds(self.scope):
                return False
            value, error = await self._call(step, step.name, self.scope)
        except SkillError as wrong:
            value, error = None, self._failed(step, step.name, Failure(wrong.code, wrong.message))
        finally:
            self.ended += 1
            self.context.progress(self.ended, len(self.tasks), step.name)
        self.scope["steps"][step.name] = value
        if error:
            self.scope["errors"][step.name] = error
        return True

    async def _each(self, step: "Step", items: Any) -> list[Any]:
        """An item that is skipped, or is allowed to fail, leaves a null in its place."""
        if not isinstance(items, list):
            raise SkillError(f"for_each needs a list, not {show(items)}.")
        if len(items) > MOST_ITEMS:
            raise SkillError(f"for_each takes at most {MOST_ITEMS:,} items, not {len(items):,}.", "too_large")
        scopes = {at: self.scope | {"item": item} for at, item in enumerate(items)}
        wanted = {at: scope for at, scope in scopes.items() if not step.when or step.when.holds(scope)}
        async with asyncio.TaskGroup() as group:
            calls = {
                at: group.create_task(self._call(step, f"{step.name}[{at}]", scope)) for at, scope in wanted.items()
            }
        outcomes = [calls[at].result() if at in calls else (None, None) for at in scopes]
        if any(error for _, error in outcomes):
            self.scope["errors"][step.name] = [error for _, error in outcomes]
        return [value for value, _ in outcomes]

    async def _call(self, step: "Step", name: str, scope: dict[str, Any]) -> tuple[Any, Any]:
        """A value and an error. Steps pass JSON, so that a resumed run sees what the first one saw."""
        assert self.context.running is not None
        async with self.places:
            if self.failures:
                return None, None
            try:
                arguments = dumps(step.arguments.value(scope))
            except SkillError as wrong:
                return None, self._failed(step, name, Failure(wrong.code, wrong.message))
            result = await self.context.running.nest(step.skill, arguments, None, name, step.may_fail)
            if result.error:
                return None, self._failed(step, name, result.error)
            if result.message == CANNOT_BE_SHOWN and any(step.name in other.after for other in self.workflow.steps):
                # The steps after it would act on null.
                return None, self._failed(step, name, Failure("internal", CANNOT_BE_SHOWN))
            self.media |= {media.id: media for media in result.media}
            return json.loads(result.whole_json or result.value_json), None

    def _failed(self, step: "Step", name: str, failure: Failure) -> dict[str, str]:
        if not step.may_fail or failure.code in UNSETTLED:
            message = f"Step {name} ({step.skill}): {failure.message}"
            self.failures.append(replace(failure, message=message))
        return {"code": failure.code, "message": failure.message}
