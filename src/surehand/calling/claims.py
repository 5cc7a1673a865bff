"""A call's entry in the ledger: asking for it before the handler runs, and closing it last of all.

`Claim.acquire` takes the entry, or answers with what became of an earlier try. `Claim.close` records one of three
endings: a success, a failure that leaves nothing in doubt, or a doubt. Two things can still follow: the caller may turn
out to have left (`abandon`), and a thread that outlived the call may bring its result.
"""

import asyncio
import json
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any

from surehand.arguments.fingerprint import digest
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call
from surehand.calling.identity import entry_for, kind_of, read_outcome, write_outcome
from surehand.core.limits import LONGEST_KEY
from surehand.core.result import Result
from surehand.ledger import machine
from surehand.ledger.entry import LEASE, LIVE, Entries, Entry, Ledger, State
from surehand.ledger.machine import Request, Verdict
from surehand.ledger.memory import memory
from surehand.secrets.redaction import redact
from surehand.store.base import StoreError, outcome_of, storable

LEAST_PATIENCE = 10.0  # With the store, however short the skill's timeout: the first call has to open it.
_HEARD = 0.0  # The `hold` of a success that a repeat has been told of. A late note of its first try must not renew it.

Change = Callable[[Any], object]


def patience_of(call: Call) -> float:
    """The seconds that a call waits for the store."""
    return max(call.timeout, LEAST_PATIENCE)


class Claim:
    """One call's dealings with the ledger.

    Args:
        place: The fields that say which entry is wanted: its `id` and `key`, and those of a step.
        stands_alone: False for a step or a job, which is never taken for another request.
        before: Made in the same transaction as each request. It returns what is to follow the commit, or None if
            the call may not go on.

    Attributes:
        entry: The entry, once the call has it.
        verdict: The ledger's last answer.
        outcome: The call's result in its stored form, once it has one.
        has_steps: Whether a workflow has steps to keep if it fails.
        has_acted: Whether a write is among them.
        doubted: The call of one that is in doubt. Then an identical call goes on with them whatever its key.
        waits: The seconds for which one of them may wait for a person.
        last_steps: Saves a workflow's last steps, in the transaction that records its failure.
        after_success: Made in the transaction that records its success, and told whether that goes unheard.
        is_recorded: Whether its success was written together with its effect.
        may_have_submitted: Whether a job was written in a transaction whose end is not known.
        is_unanswered: Whether the store failed to answer its last request.
        met_store_error: Whether a step failed for want of the store.
    """

    def __init__(
        self,
        ledger: Ledger,
        place: dict[str, Any],
        *,
        keep: float,
        stands_alone: bool = False,
        before: Callable[[Entries], Callable[[], None] | None] | None = None,
    ) -> None:
        self.ledger = ledger
        self.place = place
        self.keep = keep
        self.stands_alone = stands_alone
        self.before = before
        self.entry: Entry | None = None
        self.verdict: Verdict | None = None
        self.outcome: str | None = None
        self.is_closed = False
        self.is_unanswered = False
        # Set by the submission of a job
        self.is_recorded = False
        self.may_have_submitted = False
        # Set by the run of a workflow
        self.has_steps = False
        self.has_acted = False
        self.met_store_error = False
        self.doubted: str | None = None
        self.waits = 0.0
        self.last_steps: Change | None = None
        self.after_success: Callable[[Entries, bool], object] | None = None

        self._outer: Claim | None = None  # That of the write which its doubt is kept with.
        self._wanted: Entry | None = None
        self._described: dict[str, Any] | None = None  # The values that `_wanted` was made of.
        self._last: Future[Any] | None = None  # Its latest change, which the next one must follow.
        self._nested_threads: list[Future[Any]] = []  # Of the writes nested in it that outlived their calls.

    @classmethod
    async def of(cls, call: Call) -> "Claim":
        """The claim of a call that is neither a step nor a job: in the store if it must outlast the process."""
        store, kind = call.route.host.store, kind_of(call)
        is_read = call.skill.effect == "read" and kind != "submission"
        place: dict[str, Any] = {}
        if call.key is not None and not is_read:
            if not isinstance(call.key, str) or not 0 < len(call.key) <= LONGEST_KEY:
                raise Refusal(f"A key must be text of 1 to {LONGEST_KEY} characters.")
            prefix = "job-" if kind == "submission" else ""
            id = prefix + digest(call.context.owner, call.name, call.key)
            place = {"id": id, "key": storable(redact(call.key))}
        claim = cls(memory, place, keep=store.keep_keys, stands_alone=True)
        wanted = await claim.wanted(call)
        may_wait = kind == "workflow" and any(route.may_wait for route in call.route.scope.values())
        program = call.skill.program
        must_last = program.may_write(call.values or {}) if program else may_wait
        if kind == "workflow":  # Within a stored write, a step in doubt must be listed, or nobody could settle it.
            must_last |= any(outer.claim and outer.claim.ledger is not memory for outer in _writes_around(call))
        if place or kind == "submission" or (not is_read and (call.terms.served or must_last)):
            claim.ledger = store.keys
        elif wanted.scope in memory.scopes:
            claim.ledger = memory.pointer_for(wanted) or memory
        return claim

    @property
    def is_taken(self) -> bool:
        """Whether the entry is this call's."""
        return self.entry is not None

    async def wanted(self, call: Call) -> Entry:
        """The entry for the call's values as they are now."""
        if self._wanted is None or self._described is not call.values:
            self._wanted = replace(await call.offload(entry_for, call, kind_of(call)), **self.place)
            self._described = call.values
        return self._wanted

    # Asking for the entry

    async def acquire(
        self, call: Call, state: State, then: Change | None = None, *, inner: bool = True
    ) -> Result | None:
        """Take the entry in this state, or move it there. Returns the answer if the call is not to run.

        Args:
            then: Made in the same transaction, if the call is to run.
            inner: Whether a replay is yet to go through middleware.
        """
        wanted = replace(await self.wanted(call), state=state)
        request = Request(wanted, time.time(), call.limits.doubt, self.keep, _has_own_key(call), self.stands_alone)
        if blocker := await self._blocker_elsewhere(call, request):
            return self._answer(call, blocker)
        self.ledger.keep_alive(call.id)
        gives_up, pause = time.monotonic() + (call.terms.patience or call.timeout), 0.005
        while (verdict := await self._ask(call, request, then)).action == "wait":
            if time.monotonic() >= gives_up:
                await self._let_others_join(call, verdict.entry)
                break
            await asyncio.sleep(min(pause, gives_up - time.monotonic()))
            pause = min(pause * 2, 0.25)
        if verdict.action == "replay":
            self.verdict = verdict
            return read_outcome(call, verdict.entry, inner=inner)
        return self._answer(call, verdict)

    async def _ask(self, call: Call, request: Request, then: Change | None) -> Verdict:
        """Put the request to the ledger, in one transaction."""
        was_taken = self.is_taken
        after_commit: Callable[[], None] | None = None

        def change(entries: Entries) -> Verdict:
            nonlocal after_commit
            if self.before:
                after_commit = self.before(entries)
            if self.is_closed or (self.before and after_commit is None):
                return Verdict("lost", request.entry)
            if was_taken:
                verdict = machine.begin(entries, request)
            elif call.is_abandoned:  # Its caller may have sent it again already, and nothing would tie the two.
                return Verdict("lost", request.entry)
            else:
                verdict = machine.claim(entries, request)
                self.entry = None
                if verdict.action == "run":
                    self._take(verdict.entry)  # Before the commit, whose answer may be lost or come too late.
            if verdict.action == "run" and then:
                then(entries)
            return verdict

        def ended(transaction: Future[Any]) -> None:
            if after_commit and transaction.exception() is None:
                after_commit()

        self._last = self.ledger.submit(change)
        self._last.add_done_callback(ended)
        self.is_unanswered = True
        verdict: Verdict = await outcome_of(self._last, patience_of(call))
        self.is_unanswered = False
        return verdict

    def _take(self, entry: Entry) -> None:
        self.entry = entry
        if entry.run and entry.run != entry.call_id:  # It goes on with a run that stopped halfway.
            stopped = json.loads(entry.outcome or "{}").get("error", {})
            self.has_steps, self.has_acted = True, not stopped.get("nothing_ran")

    async def _blocker_elsewhere(self, call: Call, request: Request) -> Verdict | None:
        """An identical write that the other back end knows of."""
        wanted = request.entry
        if wanted.scope not in memory.scopes:
            return None
        if self.ledger is not memory:
            twin = memory.hand_over(self.ledger, wanted)
            return Verdict("blocked", twin) if twin else None
        if ledger := memory.pointer_for(wanted):
            asking = ledger.submit(lambda entries: machine.find_blocker(entries, request))
            return await outcome_of(asking, patience_of(call))
        return None

    async def _let_others_join(self, call: Call, running: Entry) -> None:
        """Whoever is told to ask again later may do so under another key."""
        if self.stands_alone and running.id == self.place.get("id"):
            opening = self.ledger.submit(partial(_let_any_key_join, running.call_id))
            await outcome_of(opening, patience_of(call))

    def _answer(self, call: Call, verdict: Verdict) -> Result | None:
        """What the caller is told of a verdict that is no replay. None if the call is to run."""
        self.verdict, first = verdict, verdict.entry.call_id
        if verdict.action == "run":
            return None
        if verdict.action == "conflict":
            return call.fail("conflict", "This key was used before, for a call with other arguments.")
        self._point_from_memory(call)
        if verdict.action == "lost":
            return call.fail("in_progress", "Another call has taken over this request. Ask again later.")
        if verdict.action == "wait":
            return call.fail("in_progress", f"The same call is still running (call {first}). Ask again later.")
        result = call.fail_unknown(
            "This write was tried before, its outcome is unknown, and it was not run again.", first
        )
        result.replayed = True
        return result

    # Closing it

    def close(self, call: Call, result: Result | None) -> Future[None]:
        """Record what the call came to, without blocking. `result` is None if it was cancelled."""
        self.is_closed = True
        is_unknown = _leaves_doubt(call, result) and self.is_taken and not call.submits
        is_alive = is_unknown and (call.late is not None or self._running_thread() is not None)
        if is_unknown and call.late:
            for outer in _writes_around(call):
                if outer.claim:
                    outer.claim._nested_threads.append(call.late)
        if is_unknown and not self.place:
            self._join_outer_write(call)
        change = self._ending(call, result, is_unknown=is_unknown, is_alive=is_alive)
        is_replay = self.verdict is not None and self.verdict.action == "replay"
        may_have_job = self.may_have_submitted or self.is_recorded
        if change and (is_replay or may_have_job) and self._last and self._last.done():
            # An entry that is done has no lease to make the next identical call wait for this change.
            self.ledger.put_first(change)
            change = _flush
        elif change and may_have_job:  # The commit is on its way, and a repeat may be right behind it.
            self.ledger.put_first(partial(self._hold_job, call))
        self._last = self.ledger.close(call.id, change, self._last, is_alive=is_alive)
        if is_unknown or call.is_abandoned or (self.has_steps and not (result and result.ok)):
            self._point_from_memory(call)
        if is_alive and call.late:
            variables = copy_context()  # They hold the secrets of this call.
            call.late.add_done_callback(lambda late: variables.run(self._close_late, call, late.result()))
        elif is_alive:
            self._end_lease(call)
        return self._last

    def _running_thread(self) -> Future[Any] | None:
        return next((thread for thread in self._nested_threads if not thread.done()), None)

    def _end_lease(self, call: Call) -> None:
        """A write in doubt counts as running, and cannot be settled as not done, until its last thread has ended."""
        if thread := self._running_thread():
            thread.add_done_callback(lambda _: self._end_lease(call))
        else:
            self.ledger.close(call.id, lambda entries: entries.update(call.id, ["unknown"], lease=0), self._last)

    def _join_outer_write(self, call: Call) -> None:
        """Keep a nested write's doubt beside that of the write around it, so that settling the one ends the other."""
        writes = _writes_around(call)
        if not writes:
            return
        outer = writes[-1]
        self._outer = outer.claim
        lease = time.time() + LEASE
        self.ledger.put_first(lambda entries: entries.update(call.id, LIVE, step=outer.id, lease=lease))
        if self.ledger is memory and outer.claim and outer.claim.ledger is not memory:
            self.ledger = outer.claim.ledger
            memory.move(self.ledger, [entry] if (entry := memory.get(call.id)) else [])
            self.ledger.keep_alive(call.id)

    def _ending(self, call: Call, result: Result | None, *, is_unknown: bool, is_alive: bool) -> Change | None:
        """The change that records the call's end, or None if the ledger needs none."""
        verdict = self.verdict
        if verdict and verdict.action == "replay":
            may_be_held = verdict.entry.hold or (verdict.entry.kind == "submission" and verdict.entry.hold is None)
            if not (may_be_held and result and result.ok):
                return None
            # Somebody has now been told of that success, so the next identical call is a new request.
            return lambda entries: call.is_abandoned or entries.update(verdict.entry.call_id, ["done"], hold=_HEARD)
        may_yet_be_taken = self._last is not None and not self._last.done()
        if not (self.is_taken or may_yet_be_taken):
            return None
        if self.is_recorded and result and result.ok:
            return None
        if is_unknown:
            changes = {} if is_alive else {"lease": 0}
            return partial(self._doubt, call, changes)
        if result and result.ok:
            self.outcome = write_outcome(call, result)
            return lambda entries: self.succeed(entries, call)
        self.outcome = write_outcome(call, result) if result else None
        return lambda entries: self.fail(entries, call, result)

    def _doubt(self, call: Call, changes: dict[str, Any], entries: Entries) -> None:
        """Record a doubt, unless it is so late that a person has settled the write around it."""
        outer = self._outer
        if outer and outer.entry and outer.is_closed and outer.outcome is None and outer.ledger is self.ledger:
            kept = entries.get(outer.entry.id)
            if kept is None or kept.call_id != outer.entry.call_id or kept.state in ("done", "failed"):
                entries.release(call.id)
                return
        machine.doubt(entries, call.id, hold=call.limits.doubt, **changes)

    def succeed(self, entries: Entries, call: Call, *, is_late: bool = False) -> None:
        """Record a success, whose steps are no longer needed. If nobody is told of it, it waits for a repeat."""
        is_unheard = is_late or (call.is_abandoned and self._must_not_repeat(call))
        hold = time.time() + call.limits.doubt if is_unheard else None
        # The arguments were kept only for the person who might have had to settle the call.
        is_ours = machine.finish(entries, call.id, self.outcome, keep=self.keep, hold=hold, arguments="{}")
        if not (is_ours or is_unheard):  # A person has settled it meanwhile, taking it for unheard.
            entries.update(call.id, ["done"], hold=_HEARD)
        if is_ours and self.entry and self.entry.run:
            entries.remove_steps(self.entry.run)
        if is_ours and self.after_success:
            self.after_success(entries, is_unheard)
        if not self.place and hold is None:
            entries.remove(call.id, call.id)

    def fail(self, entries: Entries, call: Call, result: Result | None) -> None:
        """Record a failure that leaves nothing in doubt. It frees the entry, unless a workflow has steps to keep."""
        if self.entry is None:
            return
        if self.has_steps:
            if self.last_steps:
                self.last_steps(entries)
            hold = time.time() + call.limits.doubt + self.waits if self.stands_alone else None
            is_told_to_wait = result is not None and result.error is not None and result.error.code == "in_progress"
            joinable = {"exclusive": False} if call.is_abandoned or self.doubted or is_told_to_wait else {}
            machine.fail(entries, call.id, self.outcome, keep=self.keep, hold=hold, **joinable)
            return
        if self.entry.run and machine.fence(entries, call.id):
            entries.remove_steps(self.entry.run)
        entries.release(call.id)
        if self.entry.kind == "submission":
            self._hold_job(call, entries)

    def _hold_job(self, call: Call, entries: Entries) -> None:
        """Let a repeat under any key find a job whose commit went through without an answer."""
        submission = self.entry and entries.get(self.entry.id)
        if submission and submission.hold != _HEARD:
            entries.update(call.id, ["done"], hold=time.time() + call.limits.doubt)

    def fail_late(self, entries: Entries, call: Call, **changes: Any) -> None:
        """Record that a write in doubt has turned out not to have acted."""
        machine.fail(entries, call.id, self.outcome, keep=self.keep, **changes)
        entries.refund(call.id)

    def abandon(self, call: Call) -> Future[Any]:
        """Note that the caller has left without its answer, so that a repeat under any key finds this request."""
        call.is_abandoned = True
        verdict, hold = self.verdict, time.time() + call.limits.doubt

        def change(entries: Entries) -> None:
            if verdict and verdict.action == "replay" and verdict.entry.hold:
                entries.update(verdict.entry.call_id, ["done"], hold=hold)
            if self.entry is None or not self.stands_alone or not self._must_not_repeat(call):
                return
            is_known = entries.update(call.id, [*LIVE, "failed"], exclusive=False)
            is_known |= entries.update(call.id, ["done"], hold=hold)
            has_succeeded = self.outcome is not None and "error" not in json.loads(self.outcome)
            if has_succeeded and not (is_known or self.place or entries.get(call.id)):
                # A success with no key was deleted when it was recorded, so it is put back.
                done = {"state": "done", "outcome": self.outcome, "hold": hold, "expires": hold, "lease": 0}
                entries.add(replace(self.entry, id=call.id, arguments="{}", **done))  # type: ignore[arg-type]

        self._point_from_memory(call)
        if self.ledger is not memory:  # The repeat may be on its way already.
            self.ledger.put_first(change)
            change = partial(_let_any_key_join, call.id)
        self._last = self.ledger.close(f"{call.id}/left", change, self._last)
        return self._last

    def _close_late(self, call: Call, late: Result | None) -> None:
        """A write's thread has ended after its call did. Now the outcome may be known after all."""
        call.proceeded = None
        if late is None or _leaves_doubt(call, late):
            self._end_lease(call)
            return
        self.outcome = write_outcome(call, late)

        def change(entries: Entries) -> None:
            if late.ok:
                self.succeed(entries, call, is_late=True)
            else:
                self.fail_late(entries, call)

        self.ledger.close(call.id, change, self._last)

    def _must_not_repeat(self, call: Call) -> bool:
        """Whether running the request again would repeat an effect."""
        may_yet_act = not self.is_closed and call.skill.effect == "write"
        return self.has_acted or self.may_have_submitted or call.acted > 0 or may_yet_act

    def _point_from_memory(self, call: Call) -> None:
        """Have this process's identical calls with no key, which would not ask the store, find the entry there."""
        if self._wanted and self.ledger is not memory:
            memory.point_to(self.ledger, self._wanted, time.time() + call.limits.doubt + self.waits)


def _writes_around(call: Call) -> list[Call]:
    """The writes that a call is nested in, the nearest first."""
    return [outer for outer in call.ancestors() if outer.skill.acts_itself]


def _flush(entries: Entries) -> None:
    """A transaction for the sake of the changes that were put first."""


def _let_any_key_join(call_id: str, entries: Entries) -> None:
    entries.update(call_id, LIVE, exclusive=False)


async def close(call: Call, result: Result | None, patience: float) -> None:
    """Record the end of a call, and wait a while for that. The store's failure changes nothing about the answer."""
    if call.claim is None and _leaves_doubt(call, result) and call.values is not None and call.skill.effect != "read":
        call.claim = await _remember(call)
    closing = [call.claim.close(call, result)] if call.claim else []
    if call.spending and not (result and result.ok) and not _has_used_approval(call):
        keys = call.route.host.store.keys
        closing.append(keys.close(f"{call.id}/approval", lambda entries: entries.refund(call.id), call.spending))
    if call.claim and call.claim.is_unanswered and result is not None:
        return  # The store has just kept the call waiting in vain.
    for each in closing:
        with suppress(StoreError):
            await outcome_of(each, patience)


async def _remember(call: Call) -> Claim:
    """A plain write pays nothing for the ledger until its outcome is in doubt."""
    claim = Claim(memory, {}, keep=call.limits.doubt, stands_alone=True)
    entry = claim.entry = replace(await claim.wanted(call), state="running", started=time.time())
    memory.submit(lambda entries: entries.add(entry))
    return claim


def _leaves_doubt(call: Call, result: Result | None) -> bool:
    """Whether the call's own entry is in doubt. That of a workflow is not, if the doubt is about one of its steps."""
    if result is None:
        return call.is_in_doubt
    is_unknown = result.error is not None and result.error.code == "outcome_unknown"
    return is_unknown and call.run is None and (call.began or call.acted > 0)


def _has_used_approval(call: Call) -> bool:
    if call.claim and call.skill.workflow and not call.submits:
        return call.claim.has_steps or call.touched
    return call.began or call.acted > 0 or call.touched or bool(call.claim and call.claim.may_have_submitted)


def _has_own_key(call: Call) -> bool:
    return call.key is not None and not call.terms.transient_key
