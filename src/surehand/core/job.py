"""A call that runs later, or elsewhere."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from surehand.core.context import Progress
from surehand.core.result import Failure

JobState = Literal["scheduled", "running", "done", "failed", "cancelled", "missed", "outcome_unknown"]
JOB_STATES: tuple[JobState, ...] = get_args(JobState)


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """A job as it stood when it was read. Times are in the zone of the user who submitted it.

    Attributes:
        arguments: As they were checked, with sensitive ones masked.
        due: When it is to start. For a schedule, its next firing.
        cron: Set if this is a schedule, each firing of which is a job of its own.
        schedule_id: The schedule that this job is a firing of.
        approval_id: The approval that it waits for.
        cancelling: Whether it has been asked to stop, and has not yet.
        result: The skill's value as JSON data, once it is `done`.
        message: The skill's sentence about that value.
        error: Why it is not `done`, once it has ended.
        call_id: The call that ran it. For `outcome_unknown`, the call to settle.
    """

    id: str
    state: JobState
    skill: str
    user: str | None
    tenant: str | None = None
    arguments: dict[str, Any]
    created: datetime
    due: datetime
    started: datetime | None = None
    ended: datetime | None = None
    cron: str | None = None
    schedule_id: str | None = None
    approval_id: str | None = None
    cancelling: bool = False
    progress: Progress | None = None
    result: Any = None
    message: str | None = None
    error: Failure | None = None
    call_id: str | None = None

    @property
    def has_ended(self) -> bool:
        """Whether there is nothing more to wait for. An unknown outcome may still be settled."""
        return self.state not in ("scheduled", "running")

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, as plain data."""
        data: dict[str, Any] = {
            name: part.isoformat() if isinstance(part, datetime) else part for name, part in asdict(self).items()
        }
        if self.error:
            data["error"]["issues"] = list(data["error"]["issues"])
        return data

    def brief(self) -> dict[str, Any]:
        """The JSON form without what is empty, for a model to read."""
        return {name: part for name, part in self.to_dict().items() if part or (name == "result" and part is not None)}
