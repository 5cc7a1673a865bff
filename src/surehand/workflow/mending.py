"""The run of a program: a workflow whose author may rewrite it after a failure, and send it under any key or none.

Each text is a request of its own, so no program conflicts with another. But a program can borrow
steps from the same caller's programs in the same session that stopped, or whose answer nobody heard:

- A write that one of them made is replayed, if it comes again with the same arguments.
- The program is first rehearsed on each one's answers. If it then comes to one of that one's writes, it is a mended
  version, and also gets its clock, its random seed and what it had read. Otherwise it reads afresh.
- Once a program has succeeded, the writes that it borrowed are lent no more.
- If a program is in doubt as a whole, so are its writes. They are lent once a person has found that it happened.
"""

import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from time import time
from typing import TYPE_CHECKING, cast

from surehand.arguments.fingerprint import digest
from surehand.calling.call import Call, Stage
from surehand.calling.claims import patience_of
from surehand.calling.identity import read_outcome
from surehand.core.context import CONNECTION_SESSION
from surehand.core.result import Result
from surehand.errors import SkillError
from surehand.ledger import machine
from surehand.ledger.entry import LIVE, Entries, Entry
from surehand.store.base import outcome_of
from surehand.text import dumps
from surehand.workflow.replay import Pass, has_acted, has_same_arguments, is_failure, is_to_be_retried
from surehand.workflow.steps import Run

if TYPE_CHECKING:
    from surehand.store.entries import SqlEntries

_ORIGIN = "(origin)"
_TAKEN = "~taken"  # The branch of a write that a successful program has borrowed.
_KEPT = "/kept/"  # In the parent of the steps that are kept for a program in doubt.
_BORROWED = "/borrowed"
_MOST_REHEARSALS = 5


@dataclass(frozen=True, slots=True)
class Origin:
    """What stays the same each time that a program runs again, mended or not.

    Attributes:
        at: When it first ran, in ISO 8601.
        seed: For its random numbers.
        text: The fingerprint of its first text.
    """

    at: str
    seed: str
    text: str


@dataclass(slots=True)
class _Lender:
    """A program that stopped after a write, with the steps that it has left to lend, in their order."""

    entry: Entry
    parent: str  # Of its steps.
    origin: Origin
    steps: list[Entry]

    def find(self, new: Entry, *, only_writes: bool) -> Entry | None:
        steps = filter(_is_write, self.steps) if only_writes else self.steps
        is_job = new.kind == "submission"
        return next((s for s in steps if has_same_arguments(s, new) and (s.kind == "submission") == is_job), None)

    def give_up(self, call_id: str) -> None:
        """Lend this step no more. If it is a write, what was read before it is out of date too."""
        step = next((step for step in self.steps if step.call_id == call_id), None)
        if step is not None:
            self.steps.remove(step)
        if step is not None and _is_write(step):
            self.steps = [each for each in self.steps if _is_write(each) or each.position > step.position]


class ProgramRun(Run):
    """The steps of one program's call. Its handler must begin a write only when no other call is under way.

    Attributes:
        made: Kept by the handler: the skill of each write that has succeeded, and the call as the program wrote it.
    """

    origin: Origin

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        assert self._claim.entry is not None
        self._entry = self._claim.entry
        session = call.context.session_id
        if str(session).startswith(CONNECTION_SESSION):  # Some clients open a connection for each call.
            session = None
        self._mark = digest(_ORIGIN, call.context.owner, call.name, session)
        self.made: list[tuple[str, str]] = []
        self._lenders: list[_Lender] = []
        self._rehearsed: _Lender | None = None
        self._is_mended = self._has_met_a_write = self._is_success_recorded = False

    async def go(self, handler: Stage) -> Result:
        if self._inherited is None and (refusal := await self._load() or await self._begin(handler)):
            return refusal
        return await super().go(handler)

    async def _begin(self, handler: Stage) -> Result | None:
        """Find the lenders, and settle the run's origin."""
        call = self._call
        assert call.skill.program is not None and call.values is not None
        [text] = await self._claim.ledger.as_kept(self._entry.said)
        if call.parent is None and call.skill.program.may_write(call.values):
            self._lenders = await self._find_lenders(text)
        own = self._steps.get(f"{self._id}/origin")
        if own:
            self.origin = Origin(**json.loads(str(own.outcome))["origin"])
        else:
            self.origin = await self._inherit(handler) or Origin(call.context.local_now().isoformat(), call.id, text)
        self._is_mended = bool(self._lenders) or self.origin.text != text
        for lender in self._lenders:
            for step in self._steps.values():
                lender.give_up(step.call_id)
        # A step that no call matches. It is saved with the first write, and later programs find the run by it.
        outcome = dumps({"origin": asdict(self.origin)})
        place = {"parent": self._id, "step": _ORIGIN, "hold": time() + self._claim.keep}
        marker = replace(self._marker(), outcome=outcome, **place)  # type: ignore[arg-type]
        self._put(marker.id, marker)
        self._claim.after_success = self._after_success
        call.on_abandon = partial(self._claim.ledger.put_first, self._lend_unheard_success)
        return None

    def _marker(self) -> Entry:
        id, mark = f"{self._id}/origin", self._mark
        return Entry(id=id, call_id=id, skill=self._call.name, kind="read", state="done", said=mark, meant=mark)

    async def _find_lenders(self, text: str) -> list[_Lender]:
        look = partial(self._lenders_in, text=text, asked=time())
        while (found := await outcome_of(self._claim.ledger.submit(look), patience_of(self._call))) is None:
            await asyncio.sleep(0.1)
        return found

    def _lenders_in(self, entries: Entries, *, text: str, asked: float) -> list[_Lender] | None:
        """The latest first. None while a program may have died, or runs on after its caller has left."""
        now, lenders = time(), []
        began = self._entry.started or now  # This run's first try, since it may have waited for a person meanwhile.
        for marker in entries.twins(self._marker(), now):
            noted = json.loads(str(marker.outcome))
            run = str(marker.parent).partition(_KEPT)[0]
            # By its run, since the id of its entry depends on the keys of its tries. Any that can write is in a store.
            entry = next(iter(cast("SqlEntries", entries).where("hold > ? AND run = ?", began, run)), None)
            # The ledger itself decides whether the very same text is the same request.
            if entry is None or run == self._id or entry.said == text:
                continue
            state = machine.state_of(entries, entry, now)
            if state in LIVE and not (entry.exclusive and machine.is_surely_alive(entries, entry, asked)):
                return None
            if state not in LIVE:
                parent = str(marker.parent)
                lenders.append(_Lender(entry, parent, Origin(**noted["origin"]), _to_lend(entries, parent)))
        lenders = [lender for lender in lenders if lender.steps]
        return sorted(lenders, key=lambda lender: lender.entry.started or 0, reverse=True)

    async def _inherit(self, handler: Stage) -> Origin | None:
        """The origin of the program that this one mends. Nothing but reads is run to find it."""
        self._call.is_rehearsing = True
        try:
            for lender in self._lenders[:_MOST_REHEARSALS]:
                self.origin, self._rehearsed = lender.origin, replace(lender, steps=list(lender.steps))
                await self._through(handler, Pass([]))
                if self._has_met_a_write:
                    return lender.origin
        finally:
            self._call.is_rehearsing, self._call.error, self._rehearsed = False, None, None
        return None

    async def _through(self, handler: Stage, this: Pass) -> Result:
        this.has_diverged = self._is_mended  # Other code may well make other writes.
        return await super()._through(handler, this)

    async def step(self, call: Call, proceed: Callable[[], Awaitable[Result]]) -> Result:
        lender = self._rehearsed
        if lender is None:
            return await super().step(call, proceed)
        new, _ = await self._describe(call, 0, self._pass, asyncio.current_task())
        earlier = lender.find(new, only_writes=False)
        if earlier is None:
            return await proceed() if new.kind == "read" else Result(call.id)
        if _is_write(earlier):
            self._has_met_a_write = True
            raise SkillError("The rehearsal is over.")
        lender.give_up(earlier.call_id)
        return read_outcome(call, earlier)

    def _borrow(self, new: Entry) -> Entry | None:
        for lender in self._lenders:
            if lender.entry.state == "unknown" and lender.find(new, only_writes=True):  # It may have been rolled back.
                cause = "An earlier program made this write, and that program's outcome is unknown."
                self._pass.halt = self._call.fail_unknown(cause, lender.entry.call_id)
                return None
        found = (each.find(new, only_writes=each.origin != self.origin) for each in self._lenders)
        step = next(filter(None, found), None) if self._pass.pretends is None else None
        if step is None:
            return None
        for lender in self._lenders:
            lender.give_up(step.call_id)
        if step.state != "done" and not is_failure(step):
            return step  # It is taken up where it stands, so that only one call can go on with it.
        # The copy keeps the call's id, and so changes together with the original.
        copy = replace(step, id=new.id + _BORROWED, parent=self._id, step=new.step, position=new.position)
        self._put(copy.id, copy)
        assert self._inherited is not None
        self._inherited.add(copy.id)
        return copy

    def _save(self, entries: Entries) -> Callable[[], None] | None:
        """If its caller leaves before its first write, it makes none: a rewritten program could not have found it."""
        if self._call.is_abandoned and self._call.parent is None and not entries.get(self._marker().id):
            return None
        return super()._save(entries)

    def has_borrowed(self, result: Result) -> bool:
        """Whether a step's result is that of another program's call."""
        steps = self._steps.values()
        return any(step.id.endswith(_BORROWED) and step.call_id.partition("/")[0] == result.call_id for step in steps)

    def conclude(self, result: Result | None) -> Result | None:
        result = super().conclude(result)
        if self._call.run is None and self._call.parent is None:  # It is in doubt as a whole.
            self._claim.ledger.put_first(self._keep_steps)
        return result

    def _keep_steps(self, entries: Entries) -> None:
        """Settling a run deletes its steps, but a rewritten program must still find them."""
        suffix = _KEPT + self._call.id
        for step in entries.steps(self._id):
            if not entries.get(step.id + suffix):
                entries.add(replace(step, id=step.id + suffix, parent=self._id + suffix))

    def _finished_writes(self, acted: list[Entry]) -> list[str]:
        """With their arguments, unless the program stopped before it had come to them all."""
        done = Counter(step.skill for step in acted if step.state == "done")
        if done <= Counter(skill for skill, _ in self.made):
            return [text for _, text in self.made]
        return super()._finished_writes(acted)

    def _after_success(self, entries: Entries, is_unheard: bool) -> None:
        """The borrowed writes are this program's now. It lends them in its turn only if nobody hears of it."""
        if self._lenders:
            for step in filter(_is_write, self._steps.values()):
                entries.update((entries.get(step.id) or step).call_id, ["done"], step=_TAKEN)
        for lender in self._lenders:
            if not _to_lend(entries, lender.parent):
                entries.update(lender.entry.call_id, ["failed", "held", "done"], hold=None)
        self._is_success_recorded = True
        if is_unheard:
            self._lend_unheard_success(entries)

    def _lend_unheard_success(self, entries: Entries) -> None:
        """Put back the steps that its success has deleted. Its caller may leave even while that is being committed."""
        for step in self._steps.values() if self._is_success_recorded else ():
            id = f"{step.id}/unheard"
            if not entries.get(id):
                entries.add(replace(step, id=id, call_id=id, parent=self._id, expires=time() + self._claim.keep))


def _to_lend(entries: Entries, parent: str) -> list[Entry]:
    """A stopped program's steps, up to the last write that no success has borrowed."""
    steps = [step for step in entries.steps(parent) if step.step not in (_ORIGIN, _TAKEN)]
    last = max((step.position for step in steps if _is_write(step)), default=0)
    usable = [step for step in steps if _is_write(step) or step.state == "done" or is_failure(step)]
    usable = [step for step in usable if step.position <= last and not is_to_be_retried(step)]
    return sorted(usable, key=lambda step: step.position)


def _is_write(step: Entry) -> bool:
    """Whether making the step again would repeat an effect."""
    return has_acted(step) and step.kind != "idempotent"
