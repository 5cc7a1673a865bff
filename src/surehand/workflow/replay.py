"""Which of a run's earlier steps a call repeats, when a workflow's handler runs again. The rules:

- A step is known by its skill, its arguments and how often it has come before, or by its name if a file lists it.
- All that came before the last write is replayed, failures too, since the handler has acted on it. What came after is
  done afresh. A failure that ended the run is tried again, and so are failures that no finished write depends on.
- While a run is only replaying, a new write in place of a finished one is a conflict.
- Once a step's outcome is unknown, no other write begins.
"""

import asyncio
import json
from collections import defaultdict
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from surehand.core.result import Result
from surehand.ledger.entry import Entry

MAIN = "~"
"""The branch of the handler's own task. Another task's branch is `~` and a hash of its first step."""


class Pass:
    """One time through the handler.

    Attributes:
        awaited: The finished writes that the handler has not come to yet.
        seen: The ids of the earlier steps that a call has been matched with.
        branches: The branch of each of the handler's tasks. `labels` has all that have made a call.
        failures: The step behind each failure that the handler got, by that failure's identity.
        has_diverged: Whether a step that had failed has now succeeded, so that the handler may take another course.
        halt: The failure that no write may follow, and that the run ends with.
        pretends: If set, the failures that are answered with a success, in a pass that runs nothing.
    """

    def __init__(self, steps: list[Entry], pretends: set[str] | None = None) -> None:
        self.awaited = {step.id: step for step in steps if has_acted(step)}
        self.pretends = pretends
        self.seen: set[str] = set()
        self.failures: dict[int, tuple[object, Entry]] = {}
        self.branches: WeakKeyDictionary[asyncio.Task[Any], str] = WeakKeyDictionary()
        self.labels = {MAIN}
        self.has_diverged = self.is_over = False
        self.halt: Result | None = None
        self.calls = 0
        self.last_event = monotonic()
        self._by_mark: dict[str, list[Entry]] = defaultdict(list)
        self._vacant = [step for step in steps if is_failure(step) and step.kind != "read"]
        for step in steps:
            self.offer(step)

    def offer(self, step: Entry) -> None:
        """Let a later call find this step."""
        self.seen.discard(step.id)
        for mark in {step.sent or step.said, step.said, step.meant} if is_in_a_branch(step) else {str(step.step)}:
            self._by_mark[mark] = [*(each for each in self._by_mark[mark] if each.id != step.id), step]

    def like(self, new: Entry) -> list[Entry]:
        """The earlier steps that this one may be, and that no other call has been."""
        marks = (new.sent, new.said, new.meant) if is_in_a_branch(new) else (new.step,)
        found = {step.id: step for mark in marks for step in self._by_mark.get(str(mark), ())}
        is_job = new.kind == "submission"
        return [step for id, step in found.items() if id not in self.seen and (step.kind == "submission") == is_job]

    def take(self, new: Entry, like: list[Entry]) -> Entry | None:
        """The step that this one repeats. A write counts in any branch, but a read may be another branch's own."""
        usable = [step for step in like if not is_to_be_retried(step) and has_same_arguments(step, new)]
        in_own_branch = [step for step in usable if step.step in (new.step, None)]
        usable = in_own_branch or [step for step in usable if has_acted(step)]
        earlier = min(usable, key=lambda step: (has_stopped_halfway(step), step.position), default=None)
        if earlier:
            self.seen.add(earlier.id)
            self.awaited.pop(earlier.id, None)
        if earlier and is_failure(earlier):  # A workflow that failed there, and was passed over, stays as it is.
            for step in filter(has_stopped_halfway, like):
                self.awaited.pop(step.id, None)
        return earlier

    def has_room_for(self, new: Entry) -> bool:
        """Whether a write that is new takes the place of no finished one."""
        other_branches = self.labels - {new.step}
        if self.has_diverged or all(step.step in other_branches for step in self.awaited.values()):
            return True
        first = min(step.position for step in self.awaited.values())
        # A step that has failed itself is no correction of another, whose branch may yet come to it.
        vacant = [step for step in self.like(new) if is_failure(step)] or self._vacant
        vacancy = next((step for step in vacant if step.position < first and step.id not in self.seen), None)
        if vacancy:  # It stands for a step that failed, with corrected arguments.
            self.seen.add(vacancy.id)
        return vacancy is not None


def is_in_a_branch(step: Entry) -> bool:
    """Whether a handler in Python made it, so that it has no name."""
    return step.step is None or step.step.startswith(MAIN)


def has_same_arguments(earlier: Entry, new: Entry) -> bool:
    return earlier.sent == new.sent or earlier.said == new.said or earlier.meant == new.meant


def is_failure(step: Entry) -> bool:
    """Whether it failed, and is no workflow with steps to go on from."""
    return step.state == "failed" and step.run is None


def is_to_be_retried(step: Entry) -> bool:
    """Only a failure that the handler was given is replayed. It has an entry of its own, which ends in "/failure"."""
    return is_failure(step) and (step.outcome is None or not step.call_id.endswith("/failure"))


def has_stopped_halfway(step: Entry) -> bool:
    """Whether it is a workflow that has steps of its own, and has not finished."""
    return step.state in ("failed", "held") and step.run is not None


def is_waiting(step: Entry) -> bool:
    """Whether it marks where the run, or a workflow inside it, stopped for a person."""
    return step.state == "scheduled" or has_stopped_halfway(step)


def has_acted(step: Entry) -> bool:
    """Whether it has made a write, or may have."""
    if step.kind == "read" or step.state == "scheduled" or is_failure(step):
        return False
    return step.state != "failed" or not json.loads(step.outcome or "{}").get("error", {}).get("nothing_ran")
