"""What the three tables of rules have in common."""

import re
from collections.abc import Callable
from datetime import tzinfo

from surehand.phrases.times import days
from surehand.phrases.times.clock import Clock, DayPart
from surehand.phrases.times.days import Days, Now
from surehand.phrases.times.durations import Shift, amount
from surehand.phrases.times.spans import Span, period

# An `int` is a bare number, which the rest of the phrase must explain.
Piece = Days | Clock | DayPart | Shift | tzinfo | int
Rule = tuple[str, Callable[[re.Match[str], Now], list[Piece]]]


def recent(text: str, sign: int, now: Now) -> Span:
    """The last or next so many days, weeks, months or years, today among them."""
    months, count = amount(text).whole()
    span = days.rolling(months, count, sign, now)
    if not count and months % 3 == 0 and text.endswith(("quarter", "quarters", "季度")):
        # Quarters are reported whole, so these are the ones beside the present quarter.
        near, far = period("quarter", now.today, sign), period("quarter", now.today, sign * months // 3)
        return Span(min(near.start, far.start), max(near.end, far.end))
    return span


def so_far(unit: str, now: Now) -> Days:
    return days.fixed("stretch", Span(period(unit, now.today).start, now.today))


def remaining(unit: str, now: Now) -> Days:
    return days.fixed("stretch", Span(now.today, period(unit, now.today).end))
