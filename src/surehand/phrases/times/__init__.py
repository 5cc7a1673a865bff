"""Dates, times, durations and ranges in Chinese and English: right or refused, never guessed.

A phrase is brought to one spelling (`spelling`), cut into pieces (`scanner`) by three tables of rules (`written`,
`english`, `chinese`), and resolved by code that knows no language (`days`, `clock`, `instants`, `ranges`).
Every step keeps all the usual readings, and the phrase is accepted when just one is left.
"""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import TypeVar

from surehand.phrases.times import durations, instants, ranges
from surehand.phrases.times.days import Now
from surehand.phrases.times.refusals import Unreadable, why_unreadable
from surehand.phrases.times.spelling import respell
from surehand.phrases.unclear import Unclear

__all__ = ["read_date", "read_datetime", "read_duration", "read_range", "read_time"]

_LONGEST = 120
_T = TypeVar("_T")


def read_date(text: str, now: datetime, prefer: str | None = None) -> date:
    """The one day that `text` names. `prefer` is "future" or "past", and settles a missing year, month or week."""
    return _read(text, "a date", lambda plain: instants.to_date(plain, Now(now, prefer)))


def read_datetime(text: str, now: datetime, prefer: str | None = None) -> datetime:
    """The one instant that `text` names, in the zone of `now` unless it names another."""
    return _read(text, "a date and time", lambda plain: instants.to_datetime(plain, Now(now, prefer)))


def read_time(text: str, now: datetime) -> time:
    """The one time of day that `text` names. It is naive unless `text` names an offset."""
    return _read(text, "a time of day", lambda plain: instants.to_time(plain, Now(now, None)))


def read_duration(text: str) -> timedelta:
    """The one fixed length of time that `text` names."""
    return _read(text, "a duration", durations.to_timedelta)


def read_range(text: str, now: datetime, prefer: str | None = None) -> tuple[date, date]:
    """The first and last day, both inclusive, of the one period that `text` names."""
    return _read(text, "a range of dates", lambda plain: ranges.to_range(plain, Now(now, prefer)))


def _read(text: str, wanted: str, reader: Callable[[str], _T]) -> _T:
    if len(text) > _LONGEST:
        raise Unclear(f"is too long to be {wanted}")
    plain = ""
    try:
        plain = respell(text)
        return reader(plain)
    except Unreadable:
        raise Unclear(why_unreadable(plain, wanted)) from None
    except Unclear:
        raise
    except (OverflowError, ValueError):  # How `datetime` reports a year outside 1 to 9999.
        raise Unclear("is out of range: the calendar runs from year 1 to year 9999") from None
