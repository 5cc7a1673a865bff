"""A schedule that has come due."""

import json
import time
from dataclasses import fields
from datetime import datetime
from typing import Any

from sqlalchemy import Row

from surehand.calling.background import claim_of
from surehand.calling.background_times import firing
from surehand.store import Store
from surehand.store.jobs_rows import Request, ending, failure, new_row, read_zone


def plan(store: Store, schedule: Row[Any]) -> tuple[list[dict[str, Any]], float]:
    """The jobs to add, and the next firing. Of several that are overdue, only the last may run."""
    zone = read_zone(schedule.zone)
    now = datetime.fromtimestamp(max(time.time(), schedule.due) + 0.001, zone)
    last = max(firing(schedule.cron, now, back=True).timestamp(), schedule.due)
    request = Request(**{field.name: getattr(schedule, field.name) for field in fields(Request)})
    rows = [new_row(request, due, schedule_id=schedule.id) for due in sorted({schedule.due, last})]
    if len(rows) > 1:
        cause = f"No worker took this firing, or any other before {datetime.fromtimestamp(last, zone).isoformat()}."
        rows[0] |= ending("missed", failure("timeout", f"Nothing ran. {cause}"), store.keep_jobs)
    user = json.loads(store.unseal(schedule.payload))["user"]
    rows[-1]["claim"] = claim_of(user, schedule.skill, rows[-1]["id"])
    return rows, firing(schedule.cron, now).timestamp()
