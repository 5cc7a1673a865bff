"""One call on its way through the stages, and what the stages share."""

from __future__ import annotations

import math
import os
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from surehand.arguments.reader import Reader
from surehand.calling.terms import Approver, Terms
from surehand.core.context import Arguments, Context, Progress
from surehand.core.limits import Limits
from surehand.core.options import ErrorMap
from surehand.core.result import Failure, Repair, Result
from surehand.core.skill import Skill
from surehand.errors import RETRYABLE, ErrorCode
from surehand.inject.per_call import CallResources
from surehand.inject.resources import Resources
from surehand.runtime.forks import after_fork
from surehand.runtime.loops import wait_for
from surehand.runtime.threads import in_thread
from surehand.secrets.redaction import redact
from surehand.store import Store
from surehand.text import clip

if TYPE_CHECKING:
    from surehand.calling.claims import Claim

T = TypeVar("T")

Stage = Callable[["Call"], Coroutine[Any, Any, Result]]
Middleware = Callable[["Call", Stage], Awaitable[Result]]
Builder = Callable[["Route", Stage], Stage]
Enter = Callable[[Mapping[str, "Route"], "Host", str, Any, Context, str | None, Terms], Coroutine[Any, Any, Result]]

LARGE = 8192
"""Arguments of this many characters can take long enough to hold up other calls, so they are handled in threads."""


@dataclass(frozen=True, eq=False, slots=True)
class Host:
    """What a `SkillSet` lends to the stages of its skills.

    Attributes:
        workflow: Builds the stage that runs a workflow's steps.
        submit: Builds the stage that makes a job of a call.
    """

    limits: Limits
    resources: Resources
    middleware: tuple[Middleware, ...]
    stages: tuple[Middleware, ...]
    store: Store
    approver: Approver | None
    record: bool
    errors: tuple[ErrorMap, ...]
    workflow: Builder
    submit: Callable[[Route], Stage]


@dataclass(eq=False, slots=True)
class Route:
    """A skill in a set.

    Attributes:
        scope: The skills that its handler can call, by the names that it knows them by.
        memory: What its stages remember between calls. It goes with the skill into any set that it is merged into.
        chains: Its stages for each path, composed at the first call on it.
        is_tracked: Whether its set has an untrusted skill, so that it matters where its arguments came from.
        owner: What holds its handler's state, if anything does.
        holds_secrets: Whether its handler is given anything that could hold one. A plain function is not.
    """

    skill: Skill
    host: Host
    scope: Mapping[str, Route]
    memory: dict[str, Any] = field(default_factory=dict)
    chains: dict[str, Stage] = field(default_factory=dict)
    is_tracked: bool = False
    owner: object = field(init=False)
    holds_secrets: bool = field(init=False)
    _reader: Reader | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        handler = self.skill.handler
        self.owner = handler.owner
        self.holds_secrets = bool(handler.injected or handler.contexts or self.owner is not None)

    @property
    def reader(self) -> Reader:
        self._reader = self._reader or Reader(self.skill, self.host.limits)
        return self._reader

    @property
    def is_sensitive(self) -> bool:
        """Whether any of its arguments is."""
        from surehand.arguments.masking import has_sensitive

        return has_sensitive(self.reader.shape)

    @property
    def identity(self) -> object:
        """Stands for the skill in the ledger's memory, through merges and reloads."""
        return self.memory.setdefault("identity", object())

    @property
    def may_wait(self) -> bool:
        """Whether a call can have to wait for a person."""
        return self.skill.approval is not None or (self.is_tracked and self.skill.targets != ())


class Steps(Protocol):
    """The run of a workflow, as its call and its steps' calls see it."""

    async def step(self, call: Call, proceed: Callable[[], Awaitable[Result]]) -> Result:
        """Make one nested call, or replay it."""

    def conclude(self, result: Result | None) -> Result | None:
        """The truth about the run, given what its handler and middleware came to. None stands for a cancellation."""


class _Ids:
    """A random prefix for the process and a count: unique, and far cheaper than a random id for each call."""

    def __init__(self) -> None:
        self.reset()
        after_fork(self.reset)

    def reset(self) -> None:
        self.prefix = os.urandom(6).hex()
        self.numbers = count(1)


_ids = _Ids()


def new_call_id() -> str:
    return f"{_ids.prefix}-{next(_ids.numbers)}"


class Call:
    """One call, as middleware sees it.

    Attributes:
        id: The result's `call_id`.
        name: The skill's name.
        arguments: As they were sent. Middleware may replace them; they are checked afterwards.
        context: The caller.
        key: The idempotency key.
        values: The arguments as checked JSON values, once they have been read.
        ends: Its deadline, on the monotonic clock.
        ended: Whether its outcome is settled, although a thread of its may still run.
        error: The exception that the last try raised.
    """

    route: Route
    text: str  # Its arguments as JSON text, before any repair.
    inputs: Any  # What the handler takes.
    values: dict[str, Any] | None = None
    is_large = False
    spent: float  # The seconds that reading large arguments took, which count against the deadline.
    ends = math.inf
    ended = False
    error: BaseException | None = None

    began = False  # Its handler has begun, and has not said that it did nothing.
    has_disclaimed = False  # Its handler ran, and said that.
    touched = False  # Something may have changed, if only in a way that is safe to repeat.
    nested_writes: set[str] | None = None  # The calls below it that began a write.
    sources: frozenset[str] = frozenset()  # The skills whose untrusted text has reached it.
    submitted = 0  # How many jobs its handler has submitted.

    claim: Claim | None  # Its entry in the ledger.
    run: Steps | None = None  # If it is a workflow.
    replay: Result | None  # What a step answers with, in place of running.
    proceeded: Result | None  # Its result before middleware.
    late: Future[Result | None] | None = None  # Set if its thread runs on after it has ended.
    is_abandoned = False  # Its caller has left, and will not get the result.
    on_abandon: Callable[[], None] | None = None  # Called if its caller leaves and it goes on, or has just ended.
    is_rehearsing = False  # Its handler is being run on made-up answers, so a crash is none.
    approval: dict[str, Any] | None = None  # Who decided, and when.
    spending: Future[bool] | None = None  # The store's use of that approval.

    resources: CallResources | None = None  # Those made for it alone, and for the calls nested in it.
    uncommitted: CallResources | None = None  # Those of an outer call that it used, and which commit later.

    def __init__(
        self, enter: Enter, name: str, arguments: Any, context: Context, key: str | None, terms: Terms
    ) -> None:
        self.id = f"{_ids.prefix}-{next(_ids.numbers)}"
        self.enter = enter
        self.name = name
        self.arguments = arguments
        self.context = context
        self.key = key
        self.terms = terms
        self.parent: Call | None = context.running  # type: ignore[assignment]
        self.repairs: list[Repair] = [*terms.repairs] if terms.repairs else []
        self.claim = self.replay = self.proceeded = None  # Every call reads these, and a class's default reads slowly.
        self.spent = 0.0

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
        """Whether a call that this one is nested in has ended, so that nobody would learn what it does."""
        return self.parent is not None and (self.parent.ended or self.parent.orphaned)

    @property
    def submits(self) -> bool:
        """Whether the call only makes a job."""
        return self.terms.path == "submit" or (self.terms.path == "plain" and self.skill.background)

    @property
    def acted(self) -> int:
        """How many writes have begun, or may have, in this call and in those nested in it."""
        return (self.began and (self.skill.acts_itself or self.submits)) + len(self.nested_writes or ())

    @property
    def is_in_doubt(self) -> bool:
        """Whether a failure now would leave its effect unknown. A workflow's steps answer for themselves."""
        return self.acted > 0 and self.run is None

    def fail(self, code: ErrorCode, message: str, **details: Any) -> Result:
        """A failed result for this call."""
        return Result(self.id, error=Failure(code, message, code in RETRYABLE, **details))

    def fail_unknown(self, cause: str, call_id: str | None = None) -> Result:
        """The result of a write that may have happened, in this call or in an earlier one."""
        advice = "It may have taken effect. Do not repeat it; tell the user, who can check."
        call_id = call_id or self.id
        if cause[-1:].isalnum():  # An application's exception seldom ends its sentence.
            cause += "."
        message = cause if advice in cause else f"{cause} {advice} (call {call_id})"  # A nested call may have said it.
        return Result(call_id, error=Failure("outcome_unknown", message))

    def abandon(self) -> Future[Any] | None:
        """Note that the caller has left without its answer. Returns the ledger's change, if there is one."""
        self.is_abandoned = True
        if self.on_abandon:
            self.on_abandon()
        return self.claim.abandon(self) if self.claim else None

    def ancestors(self) -> Iterator[Call]:
        """The calls that this one is nested in, the nearest first."""
        call = self.parent
        while call:
            yield call
            call = call.parent

    def begin(self) -> None:
        """Note that the handler is about to run, here and in every call above."""
        self.began = True
        if self.parent and self.acted:
            for outer in self.ancestors():
                vars(outer).setdefault("nested_writes", set()).add(self.id)

    def disclaim(self) -> None:
        """Note that the handler did nothing after all."""
        self.began, self.has_disclaimed = False, True
        for outer in self.ancestors():
            if outer.nested_writes:
                outer.nested_writes.discard(self.id)

    def expect_late(self) -> Future[Result | None]:
        """The thread and the loop both ask for this, in either order."""
        late: Future[Result | None] = vars(self).setdefault("late", Future())
        return late

    async def offload(self, work: Callable[..., T], *arguments: Any) -> T:
        """Do work that walks the arguments: in a thread, if they are large."""
        return await in_thread(partial(work, *arguments)) if self.is_large else work(*arguments)

    # What a handler's `Context` calls

    @property
    def left_behind(self) -> list[str]:
        """In a job, the types that its submitter had in `Context.provide`, by `lasting_name`."""
        job = self.root.terms._claim
        return job.left_behind if job else []

    def own_context(self) -> Context:
        """The caller's context, able to nest calls in this one."""
        return replace(self.context, running=self)

    def report(self, progress: Progress) -> None:
        """Pass a handler's report on to the door."""
        if self.terms.progress and not self.ended:
            self.terms.progress(replace(progress, message=progress.message and clip(redact(progress.message), 1000)))

    async def nest(
        self, name: str, arguments: Arguments, key: str | None, step: str | None = None, may_fail: bool = True
    ) -> Result:
        """Call another skill from this one's handler."""
        if self.skill.workflow:
            turn = next(vars(self).setdefault("turns", {}).setdefault(name, count(1)))
            terms = self.terms.nested(path="inline", _turn=turn, _step=step, _may_fail=may_fail)
        else:  # A write's own entry covers what is nested in it.
            terms = self.terms.nested(served=self.terms.served and not self.skill.acts_itself)
        return await self.enter(self.route.scope, self.route.host, name, arguments, self.own_context(), key, terms)

    def nest_sync(self, name: str, arguments: Arguments, key: str | None) -> Result:
        """`nest`, from a handler's thread."""
        return wait_for(self.nest(name, arguments, key))

    async def submit(
        self, name: str, arguments: Arguments, at: datetime | str | None, cron: str | None, key: str | None
    ) -> Result:
        """Submit a job from this call's handler. One that may be run again under its key gets the same job again."""
        from surehand.arguments.fingerprint import digest

        self.submitted += 1
        if key is None and self.key is not None and not (self.skill.acts_itself or self.skill.workflow):
            key = f"job-{digest(self.name, self.key, self.submitted)[:32]}"
        terms = self.terms.nested(path="submit", at=at, cron=cron)
        return await self.enter(self.route.scope, self.route.host, name, arguments, self.own_context(), key, terms)

    def submit_sync(
        self, name: str, arguments: Arguments, at: datetime | str | None, cron: str | None, key: str | None
    ) -> Result:
        """`submit`, from a handler's thread."""
        return wait_for(self.submit(name, arguments, at, cron, key))
