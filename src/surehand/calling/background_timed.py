"""A submission with its time as one more argument.

So a key and an approval are bound to the time as they are to the rest, and whoever approves a call sees that it is to
run every hour.
"""

import json
from copy import copy
from datetime import UTC
from typing import Any

from surehand.arguments.reader import Reader
from surehand.arguments.refusal import Refusal
from surehand.calling.background_times import read_at, read_cron
from surehand.calling.call import Call
from surehand.core.context import Context
from surehand.core.result import Repair
from surehand.core.text import dumps, field_name

AT, CRON = "(job at)", "(job cron)"


def timed(call: Call) -> Call:
    """A copy of the call. Raises `Refusal`."""
    assert call.values is not None
    at, cron, now = call.terms.at, call.terms.cron, call.context.local_now()
    if at is not None and cron is not None:
        raise Refusal("Nothing ran. Give a time or a cron schedule, not both.")
    made = copy(call)
    made.route, made.values, made.repairs = copy(call.route), untimed(call.values), list(call.repairs)
    if made.values != call.values:
        raise Refusal(f"Nothing ran. A job cannot have an argument called {AT} or {CRON}.")
    made.route.reader = _TimedReader(call.route.reader)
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


class _TimedReader(Reader):
    """Lets the time pass, when the values that a person approved are checked again."""

    def __init__(self, reader: Reader) -> None:
        vars(self).update(vars(reader))

    def read(self, text: str, context: Context, repairs: list[Repair]) -> dict[str, Any]:
        values: dict[str, Any] = json.loads(text)
        return values | super().read(dumps(untimed(values)), context, repairs)

    def convert(self, values: dict[str, Any]) -> Any:
        return super().convert(untimed(values))
