"""When a job is due."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from surehand.arguments.moments import read_moment
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call
from surehand.calling.identity import JOB_AT, JOB_CRON
from surehand.core.result import Issue, Repair
from surehand.phrases.unclear import Unclear
from surehand.text import field_name, show

_LONGEST_CRON = 200
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
_FIELDS: list[tuple[int, int, list[str]]] = [(0, 59, []), (0, 23, []), (1, 31, []), (1, 12, _MONTHS), (0, 7, _WEEKDAYS)]
_PART = re.compile(r"(?P<only>[a-z0-9]+)|(?:\*|(?P<first>[a-z0-9]+)-(?P<last>[a-z0-9]+))(?:/(?P<step>[0-9]+))?")
_FURTHEST = timedelta(days=36_525)


def read_at(at: datetime | str, now: datetime) -> datetime:
    """A time with no zone is in that of `now`."""
    if isinstance(at, datetime):
        return at if at.tzinfo else at.replace(tzinfo=now.tzinfo)
    if not isinstance(at, str):  # The text of a timedelta, "1:00:00", would be read as one o'clock.
        advice = 'Give a datetime, or text such as "in 2 hours".'
        raise Refusal.of([Issue("at", f"A value of the type {type(at).__name__} is not read as a time. {advice}")])
    try:
        return datetime.fromisoformat(read_moment("date-time", at, now, "future"))
    except Unclear as why:
        raise Refusal.of([Issue("at", f"{show(at)} {why}.")]) from None


def refuse_unreachable(due: datetime, now: datetime) -> None:
    ahead = due.timestamp() - now.timestamp()
    if not -1 < ahead < _FURTHEST.total_seconds():  # A time that was cut to the second can still mean now.
        fault = "in the past" if ahead < 0 else "more than 100 years away"
        times = [each.isoformat(timespec="seconds") for each in (due, now)]
        raise Refusal.of([Issue("at", f"{times[0]} is {fault}. It is now {times[1]}.")])


def add_time(call: Call, now: datetime) -> None:
    """Put a submission's time among its values, so that whoever approves it sees that it is to run every hour."""
    assert call.values is not None
    at, cron = call.terms.at, call.terms.cron
    if at is not None and cron is not None:
        raise Refusal("Give a time or a cron schedule, not both.")
    if JOB_AT in call.values or JOB_CRON in call.values:
        raise Refusal(f"A job cannot have an argument called {JOB_AT} or {JOB_CRON}.")
    if cron is not None:
        call.values = call.values | {JOB_CRON: f"{read_cron(cron, now)} in {now.tzinfo}"}
    elif at is not None:
        due = read_at(at, now)
        text = (due.astimezone(now.tzinfo) if 1 < due.year < 9999 else due.replace(tzinfo=UTC)).isoformat()
        call.values = call.values | {JOB_AT: text}
        if isinstance(at, str) and at != text:
            call.repairs.append(Repair(field_name((JOB_AT,)), "time", at, text))


def read_cron(cron: str, now: datetime) -> str:
    """The schedule with its fields evenly spaced, if crontab would take it and it ever fires."""
    text = " ".join(str(cron).lower().split())
    with suppress(ValueError):
        if len(text) <= _LONGEST_CRON:
            _spelt_out(text)
            firing(text, now)
            return text
    advice = 'Give minute, hour, day, month and weekday, as in "0 9 * * mon-fri".'
    raise Refusal.of([Issue("cron", f"{show(str(cron))} is not a cron schedule that ever fires. {advice}")])


def firing(cron: str, start: datetime, *, back: bool = False) -> datetime:
    """The first firing after `start` in its zone, or with `back` the last before it.

    As in cron, set hours follow the clock on the wall: 01:30 fires once on the night that has two of them, and 02:30
    fires an hour later on the night that has none.
    """
    from croniter import croniter

    by_wall = not cron.split()[1].startswith("*")
    either_day = True
    with suppress(ValueError):  # A schedule stored in format 1 may have croniter's own syntax, and keeps its meaning.
        cron, either_day = _spelt_out(cron)
    times = croniter(cron, _on_the_wall(start, back) if by_wall else start, day_or=either_day)
    while True:
        found: datetime = times.get_prev(datetime) if back else times.get_next(datetime)
        stamp = (found.replace(tzinfo=start.tzinfo, fold=0) if by_wall else found).timestamp()
        if stamp < start.timestamp() if back else stamp > start.timestamp():
            return datetime.fromtimestamp(stamp, start.tzinfo)


def _on_the_wall(start: datetime, back: bool) -> datetime:
    """Where to begin the search. Just after the clocks went forward, the times that they skipped are yet to fire."""
    wall = start.replace(tzinfo=None)
    hour_ago = datetime.fromtimestamp(start.timestamp() - 3600, start.tzinfo).replace(tzinfo=None)
    return wall if back else min(wall, hour_ago + timedelta(hours=1))


def _spelt_out(cron: str) -> tuple[str, bool]:
    """A crontab line as plain lists, which croniter cannot misread; and whether either of its two days will do.

    Raises `ValueError` for what crontab does not have, such as `L`, `r` and `5/15`.
    """
    fields = cron.split()
    values = [_values_of(field, *bounds) for field, bounds in zip(fields, _FIELDS, strict=True)]
    values[4] = {day % 7 for day in values[4]}
    either_day = not fields[2].startswith("*") and not fields[4].startswith("*")
    if either_day and (len(values[2]) == 31 or len(values[4]) == 7):
        values[2], values[4], either_day = set(range(1, 32)), set(range(7)), False
    return " ".join(",".join(map(str, sorted(each))) for each in values), either_day


def _values_of(field: str, low: int, high: int, names: list[str]) -> set[int]:
    def number(word: str) -> int:
        return names.index(word) + low if word in names else int(word)

    values: set[int] = set()
    for part in field.split(","):
        found = _PART.fullmatch(part)
        if found is None:
            raise ValueError(part)
        first, last = found["only"] or found["first"], found["only"] or found["last"]
        start, stop = (number(first), number(last)) if first else (low, high)
        if last == "sun" and start > 0:
            stop = 7
        if not low <= start <= stop <= high:
            raise ValueError(part)
        values.update(range(start, stop + 1, int(found["step"] or 1)))
    return values
