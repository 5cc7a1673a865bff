"""One call on its way through the stages, and what the stages share."""

from __future__ import annotations

import math
import os
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import count
from typing import Any

from surehand.arguments.reader import Reader
from surehand.calling.terms import Approver, Terms
from surehand.core.context import Arguments, Context, Progress
from surehand.core.limits import Limits
from surehand.core.result import Failure, Repair, Result
from surehand.core.skill import Skill
from surehand.errors import RETRYABLE, ErrorCode
from surehand.inject.resources import Resources
from surehand.runtime.loops import wait_for
from surehand.secrets.redaction import redact
from surehand.store import Store
from surehand.text import clip

Stage = Callable[["Call"], Coroutine[Any, Any, Result]]
Middleware = Callable[["Call", Stage], Awaitable[Result]]


@dataclass(frozen=True, eq=False, slots=True)
class Host:
    """What a `SkillSet` lends to the stages of its skills."""

    limits: Limits
    resources: Resources
    middleware: tuple[Middleware, ...]
    store: Store
    approver: Approver | None
    record: bool


@dataclass(eq=False)
class Route:
    """A skill in a set.

    Attributes:
        scope: The skills that its handler can call, by the names that it knows them by.
        memory: What its stages remember between calls. It goes with the skill into any set that it is merged into.
        chains: Its stages for each path, composed at the first call on it.
    """

    skill: Skill
    host: Host
    scope: Mapping[str, Route]
    memory: dict[str, Any] = field(default_factory=dict)
    chains: dict[str, Stage] = field(default_factory=dict)

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.skill, self.host.limits)

    @cached_property
    def is_sensitive(self) -> bool:
        """Whether any of its arguments is."""
        from surehand.arguments.masking import has_sensitive

        return has_sensitive(self.reader.shape)


Enter = Callable[[Mapping[str, Route], Host, str, Any, Context, str | None, Terms], Coroutine[Any, Any, Result]]


class _Ids:
    """A random prefix for the process and a count: unique, and far cheaper than a random id for each call."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.coming: Iterator[str] = map(f"{os.urandom(6).hex()}-%d".__mod__, count(1))


_ids = _Ids()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_ids.reset)


class Call:
    """One call, as middleware sees it.

    Attributes:
        id: The result's `call_id`.
        name: The skill's name.
        arguments: As they were sent. Middleware may replace them; they are checked afterwards.
        context: The caller.
        key: The idempotency key.
        values: The arguments as checked JSON values, once they have been read.
        acted: How many writes have begun, or may have, in this call and in those nested in it.
        ends: Its deadline, on the monotonic clock.
        ended: Whether its outcome is settled, although a thread of its may still run.
        passed_on: Whether another call took its place, and is recorded for it.
        error: The exception that the last try raised.
        steps: Makes the nested calls, if this is a workflow's call. That also keeps `acted`.
        submitted: How many jobs its handler has submitted.
        late: What a write's thread came to, after the call had ended.
    """

    route: Route
    inputs: Any
    values: dict[str, Any] | None = None
    acted = 0
    submitted = 0
    ends = math.inf
    ended = False
    passed_on = False
    error: BaseException | None = None
    late: Result | None = None
    steps: Callable[[str, Arguments, str | None, str | None, Terms], Awaitable[Result]] | None = None
    on_late: Callable[[Result], None] | None = None
    on_approved: Callable[[], Awaitable[Result | None]] | None = None

    def __init__(
        self, enter: Enter, name: str, arguments: Any, context: Context, key: str | None, terms: Terms
    ) -> None:
        self.id = next(_ids.coming)
        self.enter = enter
        self.name = name
        self.arguments = arguments
        self.context = context
        self.key = key
        self.terms = terms
        self.parent: Call | None = context.running  # type: ignore[assignment]
        self.repairs: list[Repair] = [*terms.repairs]

    @property
    def skill(self) -> Skill:
        """The skill that is called."""
        return self.route.skill

    @property
    def limits(self) -> Limits:
        """The bounds on the call."""
        return self.route.host.limits

    @property
    def timeout(self) -> float:
        """The seconds that the call may take."""
        return self.skill.timeout or self.terms.timeout or self.limits.timeout

    @property
    def depth(self) -> int:
        """How many calls this one is nested in."""
        return self.parent.depth + 1 if self.parent else 0

    @property
    def root(self) -> Call:
        """The outermost call."""
        return self.parent.root if self.parent else self

    @property
    def orphaned(self) -> bool:
        """Whether a call that this one is nested in has ended, so that nobody would hear of what it does."""
        return self.parent is not None and (self.parent.ended or self.parent.orphaned)

    def count_write(self, change: int) -> None:
        """Note that a write began (1), or is known to have done nothing (-1), here and in every call above."""
        if self.steps is None:
            self.acted += change
        if self.parent:
            self.parent.count_write(change)

    def is_in_doubt(self, result: Result | None) -> bool:
        """Whether a write may have happened although the call failed, or was cancelled and has no result."""
        if result is None:
            return self.acted > 0
        return result.error is not None and result.error.code == "outcome_unknown"

    def fail(self, code: ErrorCode, message: str, **details: Any) -> Result:
        """A failed result for this call."""
        return Result(self.id, error=Failure(code, message, code in RETRYABLE, **details))

    def fail_unknown(self, cause: str, call_id: str | None = None) -> Result:
        """The result of a write that may have happened, in this call or in an earlier one."""
        advice = "It may have taken effect. Do not repeat it; tell the user, who can check."
        call_id = call_id or self.id
        message = cause if advice in cause else f"{cause} {advice} (call {call_id})"  # A nested call may have said it.
        return Result(call_id, error=Failure("outcome_unknown", message))

    def own_context(self) -> Context:
        """The caller's context, able to nest calls in this one."""
        return replace(self.context, running=self)

    def report(self, progress: Progress) -> None:
        """Pass a handler's report on to the door."""
        if self.terms.progress and not self.ended:
            self.terms.progress(replace(progress, message=progress.message and clip(redact(progress.message), 1000)))

    async def nest(
        self, name: str, arguments: Arguments, key: str | None, step: str | None = None, may_fail: bool = False
    ) -> Result:
        """Call another skill from this one's handler."""
        if self.steps:
            return await self.steps(
                name, arguments, key, step, replace(self.terms.nested("durable"), may_fail=may_fail)
            )
        context, terms = self.own_context(), self.terms.nested()
        return await self.enter(self.route.scope, self.route.host, name, arguments, context, key, terms)

    def nest_sync(self, name: str, arguments: Arguments, key: str | None) -> Result:
        """`nest`, from a handler's thread."""
        return wait_for(self.nest(name, arguments, key))

    async def submit(
        self, name: str, arguments: Arguments, at: datetime | str | None, cron: str | None, key: str | None
    ) -> Result:
        """Submit a job from this call's handler. One that may be run again under its key gets the same job again."""
        from surehand.arguments.fingerprint import digest

        terms = replace(self.terms.nested("submit"), at=at, cron=cron)
        if self.steps:
            return await self.steps(name, arguments, key, None, terms)
        self.submitted += 1
        if key is None and self.key is not None and not self.skill.acts_itself:
            key = f"job-{digest(self.name, self.key, self.submitted)[:32]}"
        return await self.enter(self.route.scope, self.route.host, name, arguments, self.own_context(), key, terms)

    def submit_sync(
        self, name: str, arguments: Arguments, at: datetime | str | None, cron: str | None, key: str | None
    ) -> Result:
        """`submit`, from a handler's thread."""
        return wait_for(self.submit(name, arguments, at, cron, key))
