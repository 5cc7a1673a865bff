"""The days that are counted, and those that they are compared with."""

from calendar import monthrange
from datetime import date, timedelta
from typing import NamedTuple

from surehand import DateRange, SkillError

MOST_DAYS = 1830
_EARLIEST = date(1980, 1, 1)


class Periods(NamedTuple):
    asked: DateRange
    counted: DateRange
    previous: DateRange
    year_before: DateRange


def periods(asked: DateRange | None, today: date) -> Periods:
    """Days that have not come are cut from all three, so that half a month is not set against a whole one."""
    asked = asked or DateRange(today - timedelta(29), today)
    if asked.start > today:
        raise _refusal(f"The period starts on {asked.start}, and today is only {today}.")
    counted = DateRange(asked.start, min(asked.end, today))
    if counted.days > MOST_DAYS:
        raise SkillError(f"A period has at most {MOST_DAYS} days, and this one has {counted.days}.", "too_large")
    if asked.start < _EARLIEST or asked.end > today + timedelta(MOST_DAYS):
        raise _refusal(f"A period must lie between {_EARLIEST} and five years from now.")
    if _is_whole_months(asked):
        previous = _months_back(counted, _month(asked.end) - _month(asked.start) + 1)
    else:
        previous = DateRange(counted.start - timedelta(asked.days), counted.end - timedelta(asked.days))
    return Periods(asked, counted, previous, _months_back(counted, 12))


def _refusal(message: str) -> SkillError:
    return SkillError(message, "invalid_arguments", field="period")


def _month(day: date) -> int:
    return day.year * 12 + day.month - 1


def _is_whole_months(period: DateRange) -> bool:
    return period.start.day == 1 and (period.end + timedelta(1)).day == 1


def _months_back(period: DateRange, months: int) -> DateRange:
    """Whole months stay whole. A day that the earlier month lacks, such as 29 February, becomes its last."""

    def moved(day: date, number: int) -> date:
        year, month = divmod(_month(day) - months, 12)
        return date(year, month + 1, min(number, monthrange(year, month + 1)[1]))

    last = 31 if _is_whole_months(period) else period.end.day
    return DateRange(moved(period.start, period.start.day), moved(period.end, last))
