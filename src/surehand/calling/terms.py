"""What a door adds to one call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from surehand.core.context import Progress
from surehand.core.policies import ApprovalRequest

Approver = Callable[[ApprovalRequest], Awaitable[bool | None] | bool | None]
Path = Literal["plain", "durable"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    """Given to `SkillSet.call` by a server, an adapter or a worker. Nested calls inherit the last four.

    Args:
        tool_call_id: The provider's or the protocol's id of the call, for the record.
        approved: Whether a person has already allowed this very call.
        path: `"durable"` is for a job or a workflow's step: even a read is replayed by its key.
        approver: Asks the person behind this door, in place of the set's approver.
        progress: Hears the handler's reports. It is called from the handler's thread, and must not block.
        timeout: Seconds for a skill that sets no timeout of its own, in place of the set's.
        trace_id: The trace that the call belongs to, such as an agent's run.
    """

    tool_call_id: str | None = None
    approved: bool = False
    path: Path = "plain"
    approver: Approver | None = None
    progress: Callable[[Progress], object] | None = None
    timeout: float | None = None
    trace_id: str | None = None

    def nested(self, path: Path = "plain") -> "Terms":
        """The terms of a call that this one makes."""
        return Terms(
            path=path, approver=self.approver, progress=self.progress, timeout=self.timeout, trace_id=self.trace_id
        )


PLAIN = Terms()
