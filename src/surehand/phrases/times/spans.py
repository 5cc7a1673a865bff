"""Runs of days, and the calendar arithmetic on them."""

from datetime import date, timedelta
from typing import NamedTuple

from surehand.phrases.times.refusals import Missing

DAY = timedelta(days=1)
MONTHS_IN = {"month": 1, "quarter": 3, "half": 6, "year": 12, "decade": 120}
# Not `calendar.month_name`, which follows the locale.
MONTH_NAMES = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Span(NamedTuple):
    """Both ends are inclusive."""

    start: date
    end: date

    def __str__(self) -> str:
        return str(self.start) if self.start == self.end else f"{self.start} to {self.end}"


def one_day(day: date) -> Span:
    return Span(day, day)


def month_of(year: int, month: int) -> Span:
    if not 1 <= month <= 12:
        raise Missing(f"there is no month {month}")
    return Span(date(year, month, 1), date(year, 12, 31) if month == 12 else date(year, month + 1, 1) - DAY)


def day_of(year: int, month: int, day: int) -> date:
    length = month_of(year, month).end.day
    if not 1 <= day <= length:
        raise Missing(f"{MONTH_NAMES[month - 1]} {year} has {length} days" if day else "there is no day 0")
    return date(year, month, day)


def period(unit: str, day: date, offset: int = 0) -> Span:
    """The day, week, month and so on that holds `day`, or the one `offset` after it."""
    if unit == "day":
        return one_day(day + offset * DAY)
    if unit == "week":
        monday = day + (7 * offset - day.weekday()) * DAY
        return Span(monday, monday + 6 * DAY)
    size = MONTHS_IN[unit]
    year, month = divmod(((12 * day.year + day.month - 1) // size + offset) * size, 12)
    years, last = divmod(month + size - 1, 12)
    return Span(date(year, month + 1, 1), month_of(year + years, last + 1).end)


def add_months(day: date, months: int, *, clamp: bool = False) -> date:
    month = period("month", day, months).end
    return day_of(month.year, month.month, min(day.day, month.day) if clamp else day.day)


def window(day: date, months: int, days: int) -> Span:
    """That much time which starts on `day`, or ends on it when the counts are negative."""
    far = add_months(day, months, clamp=True)
    if months < 0 or days < 0:
        return Span(far + (days + 1) * DAY, day)
    # A month from 31 January takes in all of February.
    return Span(day, far + (days - (far.day == day.day)) * DAY)
