"""A job's row: how a new one is made, how its end is written, and how it is read."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any, Literal

from sqlalchemy import Row

from surehand.core.context import Progress
from surehand.core.job import Job, JobState
from surehand.core.result import Failure, Issue
from surehand.core.zones import find_zone
from surehand.errors import ErrorCode
from surehand.text import dumps

# How a job that has begun can be stopped: at once, between its steps, or not at all.
Kind = Literal["read", "workflow", "write"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The columns that a submission fills, and that each firing of a schedule takes over. See `tables.py`."""

    owner: str
    user_id: str | None
    skill: str
    kind: Kind
    arguments: str
    payload: str
    zone: str


def owner_of(user: str | None) -> str:
    return hashlib.sha256(json.dumps(user).encode()).hexdigest()[:32]


def new_row(request: Request, due: float | None, **more: Any) -> dict[str, Any]:
    """Ids sort by age, so one index both finds and orders."""
    now = time.time()
    id = f"{int(now * 1e6):013x}{os.urandom(4).hex()}"
    life = {"id": id, "state": "scheduled", "created": now, "due": due, "turn": 0, "runs": 0, "cancelling": False}
    return asdict(request) | life | more


def failure(code: ErrorCode, message: str) -> str:
    """An outcome that is no success."""
    return dumps({"error": asdict(Failure(code, message))})


def ending(state: JobState, outcome: str, keep: float) -> dict[str, Any]:
    """The columns of a job that has ended. One whose outcome is unknown is kept whole until that is settled."""
    now = time.time()
    values = {"state": state, "outcome": outcome, "ended": now, "approval_id": None, "worker": None}
    return values | ({"expires": None} if state == "outcome_unknown" else {"expires": now + keep, "payload": None})


def write_zone(now: datetime) -> str:
    """The zone's name, or its offset in seconds if it has none."""
    return getattr(now.tzinfo, "key", None) or f"{(now.utcoffset() or timedelta()).total_seconds():+.0f}"


def read_zone(text: str) -> tzinfo:
    return timezone(timedelta(seconds=int(text))) if text[0] in "+-" else find_zone(text)


def read_job(row: Row[Any], unseal: Callable[[str], str]) -> Job:
    zone = read_zone(row.zone)
    outcome = json.loads(unseal(row.outcome or "{}"))
    if error := outcome.get("error"):
        error = Failure(**error | {"issues": tuple(Issue(**issue) for issue in error["issues"])})
    return Job(
        id=row.id,
        state=row.state,
        skill=row.skill,
        user=row.user_id,
        arguments=json.loads(row.arguments),
        created=datetime.fromtimestamp(row.created, zone),
        due=datetime.fromtimestamp(row.due or row.created, zone),
        started=row.started and datetime.fromtimestamp(row.started, zone),
        ended=row.ended and datetime.fromtimestamp(row.ended, zone),
        cron=row.cron,
        schedule_id=row.schedule_id,
        approval_id=row.approval_id,
        cancelling=row.cancelling and row.ended is None,
        progress=row.progress and Progress(*json.loads(unseal(row.progress))),
        result=json.loads(outcome.get("value", "null")),
        message=outcome.get("message"),
        error=error,
        call_id=row.call_id,
    )
