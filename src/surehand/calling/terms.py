"""What a door adds to one call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Protocol

from surehand.core.context import Progress
from surehand.core.policies import ApprovalRequest
from surehand.core.result import Repair, Result

Approver = Callable[[ApprovalRequest], Awaitable[bool | None] | bool | None]
Path = Literal["plain", "durable", "submit"]
OF_A_TURN = "turn-"
"""Begins a key that an adapter made for one reply of a model. The model cannot send that key again."""


class Overseer(Protocol):
    """Sees each `Call` on the durable path."""

    async def admit(self, call: Any) -> Result | None:
        """Before a call that is no replay runs. A result refuses it."""

    def hear(self, call: Any, result: Result | None) -> None:
        """After it, or after its replay. `result` is None if it was cancelled."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    """Given to `SkillSet.call` by a server, an adapter or a worker. Nested calls inherit the last six.

    Args:
        tool_call_id: The provider's or the protocol's id of the call, for the record.
        repairs: What the door has mended already, such as a damaged name, for the record.
        approved: Whether a person has already allowed this very call.
        may_fail: Whether its workflow goes on if it fails. Then a failure is replayed by its key, as a success is.
        path: `"durable"` is for a job or a workflow's step: even a read is replayed by its key.
            `"submit"` makes a job of the call.
        patience: Seconds to wait for a call that is still running under this key. Default: the timeout.
        at: When that job is due.
        cron: The schedule that it runs on.
        approver: Asks the person behind this door, in place of the set's approver.
        progress: Hears the handler's reports. It is called from the handler's thread, and must not block.
        timeout: Seconds for a skill that sets no timeout of its own, in place of the set's.
        trace_id: The trace that the call belongs to, such as an agent's run.
        record: Whether its record is kept in the store, whatever the set does.
        overseer: The worker's view of the job that the call belongs to.
    """

    tool_call_id: str | None = None
    repairs: tuple[Repair, ...] = ()
    approved: bool = False
    may_fail: bool = False
    path: Path = "plain"
    patience: float | None = None
    at: datetime | str | None = None
    cron: str | None = None
    approver: Approver | None = None
    progress: Callable[[Progress], object] | None = None
    timeout: float | None = None
    trace_id: str | None = None
    record: bool = False
    overseer: Overseer | None = None

    def nested(self, path: Path = "plain") -> "Terms":
        """The terms of a call that this one makes."""
        return Terms(
            path=path,
            approver=self.approver,
            progress=self.progress,
            timeout=self.timeout,
            trace_id=self.trace_id,
            record=self.record,
            overseer=self.overseer,
        )


PLAIN = Terms()
