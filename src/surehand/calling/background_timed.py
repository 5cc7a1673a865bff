"""A submission with its time as one more argument.

So a key and an approval are bound to the time as they are to the rest, and whoever approves a call sees that it is to
run every hour.
"""

from copy import copy
from datetime import UTC
from typing import Any

from surehand.arguments.refusal import Refusal
from surehand.calling.background_times import read_at, read_cron
from surehand.calling.call import Call
from surehand.core.result import Repair
from surehand.text import field_name

AT, CRON = "(job at)", "(job cron)"


def timed(call: Call) -> Call:
    """A copy, so that the call's record keeps only the skill's own arguments. Raises `Refusal`."""
    assert call.values is not None
    at, cron, now = call.terms.at, call.terms.cron, call.context.local_now()
    if at is not None and cron is not None:
        raise Refusal("Nothing ran. Give a time or a cron schedule, not both.")
    made = copy(call)
    made.values, made.repairs = untimed(call.values), list(call.repairs)
    if made.values != call.values:
        raise Refusal(f"Nothing ran. A job cannot have an argument called {AT} or {CRON}.")
    if cron is not None:
        made.values[CRON] = f"{read_cron(cron, now)} in {now.tzinfo}"
    elif at is not None:
        due = read_at(at, now)
        made.values[AT] = (due.astimezone(now.tzinfo) if 1 < due.year < 9999 else due.replace(tzinfo=UTC)).isoformat()
        if isinstance(at, str) and at != made.values[AT]:
            made.repairs.append(Repair(field_name((AT,)), "time", at, made.values[AT]))
    return made


def untimed(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in (AT, CRON)}
