"""When a job is due."""

from datetime import datetime, timedelta

from surehand.arguments.moments import read_moment
from surehand.arguments.refusal import Refusal
from surehand.core.result import Issue
from surehand.phrases.unclear import Unclear
from surehand.text import show

_LONGEST_CRON = 200
_FURTHEST = timedelta(days=36_525)


def read_at(at: datetime | str, now: datetime) -> datetime:
    """A time with no zone is in that of `now`."""
    if isinstance(at, datetime):
        return at if at.tzinfo else at.replace(tzinfo=now.tzinfo)
    try:
        return datetime.fromisoformat(read_moment("date-time", str(at), now, "future"))
    except Unclear as why:
        raise Refusal.of([Issue("at", f"{show(at)} {why}.")]) from None


def refuse_unreachable(due: datetime, now: datetime) -> None:
    ahead = due.timestamp() - now.timestamp()
    if not -1 < ahead < _FURTHEST.total_seconds():  # A time that was cut to the second can still mean now.
        fault = "in the past" if ahead < 0 else "more than 100 years away"
        times = [each.isoformat(timespec="seconds") for each in (due, now)]
        raise Refusal.of([Issue("at", f"{times[0]} is {fault}. It is now {times[1]}.")])


def read_cron(cron: str, now: datetime) -> str:
    """The schedule with its fields evenly spaced, if it ever fires."""
    fields = str(cron).lower().split()
    text = " ".join(fields)
    try:
        if len(fields) == 5 and len(text) <= _LONGEST_CRON:
            firing(text, now)
            return text
    except ValueError:
        pass
    advice = 'Give minute, hour, day, month and weekday, as in "0 9 * * mon-fri".'
    raise Refusal.of([Issue("cron", f"{show(cron)} is not a cron schedule that ever fires. {advice}")])


def firing(cron: str, start: datetime, *, back: bool = False) -> datetime:
    """The first firing after `start` in its zone, or with `back` the last before it.

    As in cron, set hours follow the clock on the wall: 01:30 fires once on the night that has two of them, and 02:30
    fires an hour later on the night that has none.
    """
    from croniter import croniter

    by_wall = not cron.split()[1].startswith("*")
    times = croniter(cron, start.replace(tzinfo=None) if by_wall else start)
    while True:
        found: datetime = times.get_prev(datetime) if back else times.get_next(datetime)
        stamp = (found.replace(tzinfo=start.tzinfo, fold=0) if by_wall else found).timestamp()
        if stamp < start.timestamp() if back else stamp > start.timestamp():
            return datetime.fromtimestamp(stamp, start.tzinfo)
