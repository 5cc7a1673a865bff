"""The steps of a workflow: a skill that acts only through the calls that it makes.

Its handler is safe to run again, as long as its finished steps are not. So each step is an entry under the workflow's,
and a run that is sent again replays them. `replay.py` has the rules for that.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from copy import copy
from dataclasses import replace
from itertools import count
from time import monotonic, time
from typing import Any

from surehand.arguments.fingerprint import digest
from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call, Stage
from surehand.calling.claims import Claim, patience_of
from surehand.calling.faults import fault
from surehand.calling.identity import entry_for, is_private, kind_of, read_outcome, restore_reading, write_outcome
from surehand.calling.stages.check import read_values
from surehand.core.result import Result
from surehand.errors import UNSETTLED, SkillError
from surehand.ledger import machine
from surehand.ledger.entry import Blinded, Entries, Entry, Kind
from surehand.ledger.memory import memory
from surehand.store.base import StoreError, in_store, outcome_of
from surehand.text import dumps, listing
from surehand.workflow import format1
from surehand.workflow.replay import (
    MAIN,
    Pass,
    has_acted,
    has_stopped_halfway,
    is_failure,
    is_in_a_branch,
    is_to_be_retried,
    is_waiting,
)

_QUIET_SECONDS = 1.0  # How long a new write waits for the finished ones to be replayed, while nothing else happens.
_WAITING_FOR_A_PERSON = 3600.0

_own_pass: ContextVar[tuple["Run", Pass] | None] = ContextVar("surehand_pass", default=None)
"""The pass that started this task or thread. One that outlives its pass must not take part in the next."""


class Run:
    """The steps of one workflow's call."""

    def __init__(self, call: Call) -> None:
        claim = call.claim
        assert claim is not None and claim.entry is not None
        self._call, self._claim = call, claim
        self._has_run_before = claim.has_acted or claim.has_steps
        self._id = claim.entry.run = claim.entry.run or claim.entry.id
        self._steps: dict[str, Entry] = {}
        self._unsaved: dict[str, Entry | None] = {}  # Written with the next write's claim. None deletes a step.
        self._inherited: set[str] | None = None  # The steps of earlier tries, once they have been loaded.
        self._active: set[Future[None]] = set()
        self._positions = count(1)
        self._pass = Pass([])
        self._has_succeeded = False

    async def go(self, handler: Stage) -> Result:
        """Run the handler, and again if it ended only on failures of an earlier try."""
        if self._inherited is None and (refusal := await self._load()):
            return refusal
        while True:
            self._forget_what_no_write_followed()
            result = await self._through(handler, Pass(list(self._steps.values())))
            self._has_succeeded = result.ok
            if result.ok or self._pass.halt or not await self._frees_old_failures(handler):
                return result

    async def _load(self) -> Result | None:
        """Read the steps of earlier tries. Returns the refusal, if the arguments as first read no longer pass."""
        call, ledger = self._call, self._claim.ledger
        steps, reading = [], None
        if self._has_run_before:
            steps = await outcome_of(ledger.submit(self._collect), patience_of(call))
        if not steps and ledger is not memory:
            steps, reading = await in_store(lambda: format1.take_over(call, self._id), patience_of(call))
        self._steps = {step.id: step for step in steps}
        self._inherited = set(self._steps)
        self._positions = count(max((step.position for step in steps), default=0) + 1)
        return await restore_reading(call, reading) if reading else None

    def _collect(self, entries: Entries) -> list[Entry]:
        """The steps of earlier tries. A success that nobody had heard of is this run's now, and no other call's."""
        for step in entries.steps(self._id):
            if step.state == "done" and step.hold:
                entries.update(step.call_id, ["done"], hold=None)
        return entries.steps(self._id)

    def _forget_what_no_write_followed(self) -> None:
        steps = list(self._steps.values())
        last = max((step.position for step in steps if has_acted(step) or is_waiting(step)), default=0)
        for step in steps:
            if step.state == "scheduled" or (step.position > last and not has_stopped_halfway(step)):
                self._put(step.id, None)

    async def _through(self, handler: Stage, this: Pass) -> Result:
        """Run the handler once, and wait for the steps that it has begun."""
        self._pass = this
        this.branches[asyncio.current_task()] = MAIN  # type: ignore[index]
        outer = _own_pass.get()
        _own_pass.set((self, this))
        try:
            result = await handler(self._call)
        finally:
            this.is_over = True
            _own_pass.set(outer)
        # The first failure in a `gather` leaves the others running, and their outcomes are part of the answer.
        await asyncio.gather(*map(asyncio.wrap_future, list(self._active)))
        return result

    async def _frees_old_failures(self, handler: Stage) -> bool:
        """Mark the failures that are to be tried again. Returns whether an earlier try's are among them."""
        this, error = self._pass, self._call.error
        causes = [each.failure for each in (error, error and error.__cause__) if isinstance(each, SkillError)]
        culprit = next((this.failures[id(each)][1] for each in causes if id(each) in this.failures), None)
        old = {step.id for _, step in this.failures.values()} & (self._inherited or set())
        freed = {culprit.id} if culprit else set()
        if freed <= old and old - freed and await self._no_write_depends_on(old, handler):
            freed = old
        self._pass, self._call.error = this, error
        for each in freed:
            self._put(each, replace(self._steps[each], outcome=None))
        return bool(freed & old)

    async def _no_write_depends_on(self, failures: set[str], handler: Stage) -> bool:
        """Whether the handler would make all of its finished writes had these steps succeeded. Nothing is run."""
        rehearsal = Pass(list(self._steps.values()), pretends=failures)
        self._call.is_rehearsing = True
        try:
            await self._through(handler, rehearsal)
        finally:
            self._call.is_rehearsing = False
        return not rehearsal.awaited

    async def step(self, call: Call, proceed: Callable[[], Awaitable[Result]]) -> Result:
        """Make one nested call, or replay it."""
        this, task, position = self._pass, asyncio.current_task(), next(self._positions)
        own = _own_pass.get()
        if this.is_over or (own is not None and own[0] is self and own[1] is not this):
            return call.fail("timeout", "The workflow that this call is a step of has ended.")
        ended: Future[None] = Future()
        ended.set_running_or_notify_cancel()
        self._active.add(ended)
        try:
            new, probe = await self._describe(call, position, this, task)
            like = this.like(new)
            earlier = this.take(new, like) or self._borrow(new)
            if this.pretends is not None:
                return await self._pretend(call, earlier, this)
            # With `call.replay` set, the call path gives that answer and runs nothing.
            if earlier is None:
                if new.kind != "read":
                    call.replay = await self._refusal_of(call, new, like, ended) or await self._prepare(call, new)
            elif not _has_ended(earlier):
                call.replay = await self._take_up(call, probe, earlier)
            elif earlier.kind == "submission" and earlier.state == "done":  # Its key gives the job as it stands now.
                call.key = call.key or earlier.key
            else:
                call.replay = read_outcome(call, earlier)
            result = await self._proceed(call, proceed, new, earlier)
            this.has_diverged |= result.ok and any(map(is_to_be_retried, like))
            return result
        except StoreError as error:  # The handler must not go round a step that may be one of its finished writes.
            self._claim.met_store_error = True
            call.replay = this.halt = this.halt or fault(call, error)
            return await proceed()
        finally:
            this.last_event = monotonic()
            self._active.discard(ended)
            ended.set_result(None)

    def _borrow(self, new: Entry) -> Entry | None:
        """The step of another run that this one repeats. Only a program has any: see `mending.py`."""
        return None

    async def _describe(self, call: Call, position: int, this: Pass, task: Any) -> tuple[Entry, Call]:
        """The step as the handler sent it, before any middleware; and a copy of its call, with the values read."""
        probe = copy(call)
        probe.repairs = []
        if hasattr(call, "route"):
            with suppress(Refusal):
                await _read(probe)
        new = await probe.offload(entry_for, probe, _kind_of_step(call)) if probe.values is not None else _unread(call)
        marks = [new.said, new.meant]
        if call.key is not None:
            marks = [type(mark)(digest(mark, call.key)) for mark in marks]
        new.said, new.meant = await self._claim.ledger.as_kept(*marks)
        label = MAIN + (digest(new.skill) if isinstance(new.said, Blinded) else new.said)[:16]
        branch = call.terms._step or this.branches.setdefault(task, label)
        this.labels.add(branch)
        # Its call's id would make it one request with the entry that the call claims.
        place = {"parent": self._id, "step": branch, "sent": new.said, "position": position}
        return replace(new, call_id=f"{call.id}/step", run=None, reading=None, arguments="{}", **place), probe  # type: ignore[arg-type]

    async def _pretend(self, call: Call, earlier: Entry | None, this: Pass) -> Result:
        """Answer a step of a rehearsal: as it was answered before, or else with an empty success."""
        this.calls += 1
        await asyncio.sleep(0)
        if not this.awaited or this.calls > 2 * len(self._steps) + 100:
            raise SkillError("The rehearsal is over.")
        is_replayed = earlier and earlier.outcome and earlier.id not in (this.pretends or ())
        return read_outcome(call, earlier) if earlier and is_replayed and not earlier.run else Result(call.id)

    async def _refusal_of(self, call: Call, new: Entry, like: list[Entry], own: Future[None]) -> Result | None:
        """Why a write that has not been made before may not begin."""
        this = self._pass
        if self._call.skill.effect == "read" and (call.skill.effect == "write" or call.submits):
            # A read ignores its key, so each repeat of the workflow would make the write again.
            cause = f"{self._call.name} is declared as a read, so it cannot have a step that writes: {call.name}."
            return call.fail("forbidden", cause, nothing_ran=True)
        is_conflict = not is_in_a_branch(new) and any(map(has_acted, like))
        if is_in_a_branch(new) and not this.halt and not this.has_room_for(new):
            self._active.discard(own)
            while not (this.halt or this.is_over or is_conflict or this.has_room_for(new)):
                await asyncio.sleep(0.01)  # Another branch may yet come to the finished writes.
                is_alone = new.step == MAIN and this.labels == {MAIN} and self._call.skill.handler.is_async
                is_conflict = not self._active and (is_alone or monotonic() - this.last_event > _QUIET_SECONDS)
            self._active.add(own)
        if is_conflict and not this.halt:
            this.halt = call.fail("conflict", "This step was done before, with other arguments.")
        if this.halt:
            await asyncio.sleep(0.001)  # A handler that tries again and again must still meet its deadline.
            return copy(this.halt)
        return call.fail("timeout", "The workflow that this call is a step of has ended.") if this.is_over else None

    async def _prepare(self, call: Call, new: Entry) -> Result | None:
        """Give a new write its key and its place in the ledger."""
        taken = {step.key for step in self._steps.values() if step.sent == new.sent and not is_failure(step)}
        keys = (f"step-{digest(self._id, new.step, new.sent, number)[:32]}" for number in count())
        new.key = next(key for key in keys if key not in taken)
        self._steps[new.id] = new
        return await self._file(call, new)

    async def _file(self, call: Call, step: Entry) -> Result | None:
        """See to it that the ledger knows of a write before it begins. Returns the refusal, if the run is lost."""
        if call.key is None and step.kind != "submission":
            place = {name: getattr(step, name) for name in ("id", "key", "parent", "step", "sent", "position")}
            call.claim = Claim(self._claim.ledger, place, keep=self._claim.keep, before=self._save)
            call.key = step.key
            return None
        # Its key keeps it from acting twice. The run has only to know that it began.
        call.key = call.key or step.key
        self._put(step.id, step)
        saved = await outcome_of(self._claim.ledger.submit(self._save), patience_of(call))
        if saved is None:
            self._pass.halt = call.fail("in_progress", "Another call has taken over this request. Ask again later.")
            return self._pass.halt
        saved()
        return None

    async def _take_up(self, call: Call, probe: Call, earlier: Entry) -> Result | None:
        """Go on with a step that had begun. Its entry is claimed at once, so that no refusal can hide a doubt."""
        if self._pass.halt:
            return copy(self._pass.halt)
        step = self._steps[earlier.id] = replace(earlier, position=next(self._positions))
        refusal = await self._file(call, step)
        if refusal or call.claim is None:
            return refusal
        try:
            return await call.claim.acquire(probe, "held", inner=False)
        except asyncio.CancelledError:  # The call path, which closes every other claim, has not begun.
            call.claim.close(call, None)
            raise

    async def _proceed(
        self, call: Call, proceed: Callable[[], Awaitable[Result]], new: Entry, earlier: Entry | None
    ) -> Result:
        """Send the step down the call path, and keep what it comes to."""
        is_known = earlier is not None and _has_ended(earlier)
        is_refused = call.replay is not None and call.claim is None
        result = None
        try:
            result = await proceed()
            return result
        finally:
            if earlier and result and result.error and is_failure(earlier):
                self._pass.failures[id(result.error)] = (result.error, earlier)
            elif is_known and result and result.error:  # A job that was submitted cannot be passed over now.
                self._pass.halt = self._pass.halt or result
            elif not is_known and not is_refused:
                self._note(call, new, self._steps.get((earlier or new).id), result)

    def _note(self, call: Call, new: Entry, step: Entry | None, result: Result | None) -> None:
        """Keep what a step came to. `step` is its entry if it is a write, and `result` None if it was cancelled."""
        this, claim = self._pass, call.claim
        is_claimed = bool(claim and claim.place.get("parent"))
        self._claim.met_store_error |= isinstance(call.error, StoreError) or bool(claim and claim.met_store_error)
        if result and result.ok:
            outcome = (is_claimed and claim and claim.outcome) or write_outcome(call, result)
            self._steps[(step or new).id] = done = replace(step or new, state="done", outcome=outcome, run=None)
            if not is_claimed:
                self._put(done.id, done)
            return
        if halt := _halt_for(call, result):
            this.halt = halt if this.halt is None or _is_unknown(halt) else this.halt
            return
        self._note_failure(call, new, step, result or call.fail("timeout", "The step was cancelled."))

    def _note_failure(self, call: Call, new: Entry, step: Entry | None, result: Result) -> None:
        """Keep a failure that leaves nothing in doubt."""
        this, claim = self._pass, call.claim
        is_claimed = bool(claim and claim.place.get("parent"))
        if step and claim and claim.entry and claim.has_steps:  # Another try, in this run too, goes on from there.
            stopped = replace(step, state="failed", run=claim.entry.run, outcome=write_outcome(call, result))
            self._steps[step.id] = stopped
            this.offer(stopped)
        elif step and is_claimed:
            del self._steps[step.id]
        elif step and result.error and result.error.nothing_ran and (step.id == new.id or (claim and claim.is_taken)):
            # A refusal that came before the ledger was asked says nothing of an earlier try under the step's own key.
            self._put(step.id, None)
        is_unsettled = result.error is not None and result.error.code in UNSETTLED
        if call.terms._may_fail and (is_in_a_branch(new) or not is_unsettled):  # A file never passes over those.
            # A handler's later steps may depend on it. It stands where it ended.
            failed = replace(new, id=f"{call.id}/failure", call_id=f"{call.id}/failure", state="failed", key=None)
            failed.outcome, failed.position = write_outcome(call, result), next(self._positions)
            self._put(failed.id, failed)
            this.failures[id(result.error)] = (result.error, failed)

    def _put(self, id: str, step: Entry | None) -> None:
        """Change a step, or delete it. The ledger learns of that with the next write, or at the end of the run."""
        if step is None:
            self._steps.pop(id, None)
        else:
            step.expires = time() + self._claim.keep
            self._steps[id] = step
        self._unsaved[id] = step

    def _save(self, entries: Entries) -> Callable[[], None] | None:
        """Write the unsaved steps, unless another call has the run now. Returns what is to follow the commit."""
        approval = self._call.approval
        is_approved = approval and approval["state"] == "approved"
        if not machine.fence(entries, self._call.id, run=self._id, approval=dumps(approval) if is_approved else None):
            return None
        batch = list(self._unsaved.items())
        for id, step in batch:
            if stored := entries.get(id):
                entries.remove(id, stored.call_id)
            if step:
                entries.add(step)

        def committed() -> None:
            for id, step in batch:
                if self._unsaved.get(id, batch) is step:
                    self._unsaved.pop(id, None)

        return committed

    def conclude(self, result: Result | None) -> Result | None:
        """The truth about the run, given what its handler and middleware came to. None stands for a cancellation."""
        call, claim, this = self._call, self._claim, self._pass
        if self._inherited is None:
            return result
        this.is_over = True
        halt = this.halt
        left_in_doubt = next((step for step in this.awaited.values() if step.state in ("running", "unknown")), None)
        if left_in_doubt and not _is_unknown(halt):
            halt = call.fail_unknown("The outcome of one of its steps is unknown.", left_in_doubt.call_id)
        acted = [step for step in self._steps.values() if has_acted(step)]
        call.touched |= bool(acted)
        claim.has_acted = any(step.kind != "idempotent" for step in acted)
        claim.doubted = halt.call_id if halt and _is_unknown(halt) else None
        claim.last_steps = self._save
        if halt and halt.error and result:
            is_passed_on = result.error and result.error.code == halt.error.code
            result = Result(claim.doubted or call.id, error=result.error if is_passed_on else halt.error)
        elif _is_unknown(result) or (self._has_succeeded and call.acted and not (result and result.ok)):
            call.run = None  # Middleware that failed may have rolled the steps back, so they no longer answer for it.
            call.began = True
            return result
        needs_a_person = bool(result and result.error and result.error.approval_id)
        if needs_a_person:
            self._wait_for_a_person()
        claim.has_steps = bool(acted or needs_a_person or halt)
        if result and result.error and (names := self._finished_writes(acted)):
            message = f"{result.error.message} These steps were done, and stay done: {listing(names)}."
            result.error = replace(result.error, message=message)
        return result

    def _finished_writes(self, acted: list[Entry]) -> list[str]:
        """What a failure's message calls them."""
        return _names_of_finished_writes(acted)

    def _wait_for_a_person(self) -> None:
        """Mark where the run stopped. Its reads must stay as they are, or the person would be asked anew."""
        call, id = self._call, f"{self._call.id}/waiting"
        position = next(self._positions)
        self._put(id, replace(_unread(call), id=id, call_id=id, state="scheduled", parent=self._id, position=position))
        approvals = [route.skill.approval for route in call.route.scope.values() if route.skill.approval]
        self._claim.waits = max((approval.expires for approval in approvals), default=0) or _WAITING_FOR_A_PERSON


async def _read(probe: Call) -> None:
    await read_values(probe, as_text(probe.arguments, probe.limits))
    if probe.submits:
        from surehand.jobs.times import add_time

        try:
            add_time(probe, probe.context.local_now())
        except Refusal:
            probe.values = None


def _has_ended(step: Entry) -> bool:
    """Whether it has an outcome to replay."""
    return step.state == "done" or is_failure(step)


def _kind_of_step(call: Call) -> Kind:
    return "read" if call.skill.effect == "read" and not call.submits else kind_of(call)


def _unread(call: Call) -> Entry:
    """The entry of a step whose arguments cannot be read. Middleware may yet mend them."""
    has_route = hasattr(call, "route")
    mark = digest(call.name, repr(call.arguments), call.terms.at, call.terms.cron)
    mark = Blinded(mark) if has_route and is_private(call) else mark
    kind: Kind = _kind_of_step(call) if has_route else "read"
    name = call.name if has_route else "?"
    return Entry(id=call.id, call_id=call.id, skill=name, kind=kind, said=mark, meant=mark)


def _halt_for(call: Call, result: Result | None) -> Result | None:
    """The failure of a step that the handler may not pass over, since it says nothing of what the step did."""
    claim = call.claim
    if result is None:
        doubted = (claim and claim.doubted) or (call.id if call.is_in_doubt else None)
        if claim and claim.verdict and claim.verdict.action == "replay":  # It has acted, in an earlier try.
            doubted = claim.verdict.entry.call_id
        return call.fail_unknown("A step was cancelled.", doubted) if doubted else None
    is_taken_over = bool(claim and claim.verdict and claim.verdict.action in ("wait", "lost"))
    may_have_submitted = bool(claim and claim.may_have_submitted)
    is_halted = isinstance(call.run, Run) and call.run._pass.halt is not None
    return result if _is_unknown(result) or is_taken_over or may_have_submitted or is_halted else None


def _names_of_finished_writes(steps: list[Entry]) -> list[str]:
    names, counts = [], Counter[str]()
    for step in sorted(steps, key=lambda step: step.position):
        if step.state == "done" and step.kind != "idempotent":
            name = "job " * (step.kind == "submission") + step.skill if is_in_a_branch(step) else str(step.step)
            counts[name] += 1
            names.append(name if counts[name] == 1 else f"{name} #{counts[name]}")
    return names


def _is_unknown(result: Result | None) -> bool:
    return result is not None and result.error is not None and result.error.code == "outcome_unknown"
