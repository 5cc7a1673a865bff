"""What a door adds to one call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from surehand.core.context import Context, Progress
from surehand.core.policies import ApprovalRequest
from surehand.core.result import Repair, Result

Approver = Callable[[ApprovalRequest], Awaitable[bool | Context | None] | bool | Context | None]
Path = Literal["plain", "inline", "submit", "prepare"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    """What a server, an adapter or a worker adds to a call. Nested calls inherit those from `approver` on.

    Args:
        tool_call_id: The provider's or the protocol's id of the call, for the record.
        repairs: What the door has mended already, such as a damaged name, for the record.
        approved: Whether a person has already allowed this very call.
        transient_key: Whether the key names one reply of a model, which cannot send it again.
        served: Whether the caller is a remote client. A write then finishes even if the client leaves, and has an
            entry in the store even with no key.
        patience: Seconds to wait for a call that is still running under this key. Default: the timeout.
        path: `"inline"` runs a background skill in place, `"submit"` makes a job of the call, and `"prepare"` stops
            before anything runs.
        at: When that job is due.
        cron: The schedule that it runs on.
        approver: Asks the person who made this call, in place of the set's approver.
        progress: Gets the handler's reports. It is called from the handler's thread, and must not block.
        timeout: Seconds for a skill that sets no timeout of its own, in place of the set's.
        trace_id: The trace that the call belongs to, such as an agent's run.
        record: Whether its record is kept in the store, whatever the set does.
        stages: Functions `(call, proceed)`, as middleware is, that see the call once its arguments are valid.
    """

    tool_call_id: str | None = None
    repairs: tuple[Repair, ...] = ()
    approved: bool = False
    transient_key: bool = False
    served: bool = False
    patience: float | None = None
    path: Path = "plain"
    at: datetime | str | None = None
    cron: str | None = None
    approver: Approver | None = None
    progress: Callable[[Progress], object] | None = None
    timeout: float | None = None
    trace_id: str | None = None
    record: bool = False
    stages: tuple[Callable[[Any, Any], Awaitable[Result]], ...] = ()
    _claim: Any = None  # A job's, which its worker has taken already.
    _step: str | None = None  # The name of a step that a file lists.
    _turn: int = 1  # Which call of its skill a step is. Store format 1 knew steps by that.
    _may_fail: bool = True  # Whether the workflow may go on after the step's failure.
    _chain: str = field(init=False, repr=False)  # Which of a skill's chains of stages serves such a call.

    def __post_init__(self) -> None:
        object.__setattr__(self, "_chain", f"{self.path}, with stages" if self.stages else self.path)

    def nested(self, **own: Any) -> "Terms":
        """The terms of a call that this one makes."""
        return Terms(
            approver=self.approver,
            progress=self.progress,
            timeout=self.timeout,
            trace_id=self.trace_id,
            record=self.record,
            stages=self.stages,
            **own,
        )


PLAIN = Terms()
