"""What a phrase says about the calendar, in no language: pieces that narrow one another down to days."""

from collections.abc import Callable, Iterable
from datetime import date, datetime
from typing import NamedTuple

from surehand.phrases.times.refusals import Missing, Unreadable, ambiguous
from surehand.phrases.times.spans import DAY, WEEKDAY_NAMES, Span, day_of, month_of, one_day, period, window
from surehand.phrases.unclear import Unclear

Pick = Callable[[Span], Span]

# A "stretch" is any other run of days. Nothing is looked for inside one.
_SIZES = {"decade": 7, "year": 6, "half": 5, "quarter": 4, "month": 3, "week": 2, "stretch": 1, "day": 0}
_YEARS_BACK, _YEARS_AHEAD = 40, 5
_HALF_YEAR = 183 * DAY
_LEAP_GAP = 8  # The most years from one 29 February to the next.


class Now(NamedTuple):
    """When the phrase is said, and the direction of its field."""

    instant: datetime
    prefer: str | None

    @property
    def today(self) -> date:
        return self.instant.date()


class Days(NamedTuple):
    """A day or a period. "June" is found within a year that is still to be settled; "June 2027" is within nothing."""

    unit: str
    picks: tuple[Pick, ...]  # One for each usual reading. It is given the period that `within` names.
    within: str | None = None
    anywhere: bool = False  # It can be counted in any longer period: "the last day".
    current: bool = False  # With no direction, its period is the present one: 月底.
    loose: bool = False  # As a whole range it would be vague: "the end of June", "two months ago".
    rough: bool = False  # It can open a range, but is not one exact day: 月初.
    weekdays: tuple[int | None, int | None] = (None, None)  # What its first and last days were said to be.


def fixed(unit: str, *spans: Span) -> Days:
    def constant(span: Span) -> Pick:
        return lambda _: span

    return Days(unit, tuple(map(constant, spans)))


def relative(unit: str, offset: int, now: Now) -> Days:
    return fixed(unit, period(unit, now.today, offset))


def year(number: int) -> Days:
    return fixed("year", Span(date(number, 1, 1), date(number, 12, 31)))


def full_year(digits: str, now: Now) -> int:
    """Two digits that are marked as a year ('26, 26年) are read only where no other century is in the running."""
    if len(digits) > 2:
        return int(digits)
    back = (now.today.year - int(digits)) % 100
    earlier, later = now.today.year - back, now.today.year - back + 100
    if back == 0 or (back <= _YEARS_BACK and now.prefer != "future"):
        return earlier
    if 100 - back <= _YEARS_AHEAD and now.prefer != "past":
        return later
    raise ambiguous([str(earlier), str(later)], "its year")


def short_date(orders: Iterable[tuple[str, str | int, str]], now: Now) -> Days:
    """A date with two digits for its year, in each order of year, month and day that the calendar allows."""
    found = []
    for digits, month, day in orders:
        if len(digits) == 2 and 1 <= int(month) <= 12 and 1 <= int(day) <= month_of(2000, int(month)).end.day:
            found.append(one_day(day_of(full_year(digits, now), int(month), int(day))))
    if not found:
        raise Unreadable
    return fixed("day", *found)


def decade(first_year: int) -> Days:
    return fixed("decade", period("decade", date(first_year, 1, 1)))


def month(number: int) -> Days:
    return Days("month", (lambda span: month_of(span.start.year, number),), "year")


def day(number: int) -> Days:
    return Days("day", (lambda span: one_day(day_of(span.start.year, span.start.month, number)),), "month")


def month_day(*orders: tuple[int, int]) -> Days:
    def pick(month: int, day: int) -> Pick:
        return lambda span: one_day(day_of(span.start.year, month, day))

    return Days("day", tuple(pick(*order) for order in orders), "year")


def weekday(index: int) -> Days:
    return Days("day", (lambda span: one_day(span.start + index * DAY),), "week", weekdays=(index, index))


def days_in(unit: str, first: int, last: int) -> Days:
    """Some days of a week or a month, counted from 1."""

    def pick(span: Span) -> Span:
        return Span(span.start + (first - 1) * DAY, min(span.start + (last - 1) * DAY, span.end))

    return Days("stretch", (pick,), unit)


WEEKEND = days_in("week", 6, 7)


def nth(unit: str, rank: int, count: int = 1) -> Days:
    """The `rank`th `unit` of a period (-1 is the last), or `count` of them from there inwards."""

    def counted(by_thursday: bool) -> Pick:
        def pick(span: Span) -> Span:
            # ISO 8601 gives a week to the year that holds its Thursday. Months have no standard, so a week that
            # only touches the month may count too.
            if unit == "week" and (by_thursday or (span.end - span.start).days > 360):
                span = Span(
                    span.start + (3 - span.start.weekday()) % 7 * DAY, span.end - (span.end.weekday() - 3) % 7 * DAY
                )
            edge, offset = (span.start, rank - 1) if rank > 0 else (span.end, rank - count + 2)
            first, last = period(unit, edge, offset), period(unit, edge, offset + count - 1)
            if not rank or not count or first.end < span.start or last.start > span.end:
                raise Missing(f"its period has no {unit} number {max(rank, count) if rank and count else 0}")
            return Span(first.start, last.end)

        return pick

    picks = (counted(True), counted(False)) if unit == "week" else (counted(True),)
    return Days(unit if count == 1 else "stretch", picks, "year", anywhere=True)


def nth_weekday(index: int, rank: int) -> Days:
    def pick(span: Span) -> Span:
        if rank > 0:
            found = span.start + ((index - span.start.weekday()) % 7 + 7 * (rank - 1)) * DAY
        else:
            found = span.end - ((span.end.weekday() - index) % 7 - 7 * (rank + 1)) * DAY
        if not rank or not span.start <= found <= span.end:
            raise Missing(f"{span} has no {WEEKDAY_NAMES[index]} number {rank}")
        return one_day(found)

    return Days("day", (pick,), "month", anywhere=True)


def edge(last: bool, within: str = "month") -> Days:
    """The start or the end of a period. A week ends on Friday for some, and on Sunday for others."""

    def pick(span: Span) -> Span:
        return one_day(span.end if last else span.start)

    def working(span: Span) -> Span:
        return one_day(span.end - 2 * DAY) if last and (span.end - span.start).days == 6 else pick(span)

    return Days("day", (pick, working), within, anywhere=True, loose=True)


def rolling(months: int, days: int, sign: int, now: Now) -> Span:
    if not months and not days:
        raise Unclear("covers no days")
    return window(now.today, sign * months, sign * days)


def nearest(pick: Pick, within: str, origin: date, sign: int) -> Span:
    """The first occurrence in a direction that is not wholly on the other side of `origin`."""
    failure = None
    # Starts one period back, as an occurrence can reach out of its own: "Dec 20 to Jan 5".
    for offset in range(-1, _LEAP_GAP + 1):
        try:
            span = pick(period(within, origin, sign * offset))
        except Missing as error:
            failure = error if offset == 0 or failure is None else failure
            continue
        if span.end >= origin if sign > 0 else span.start <= origin:
            return span
    raise failure or Unreadable


def adjacent(days: Days, sign: int, now: Now, *, strictly: bool = False) -> Days:
    """The next Friday is the first one after today, or that of next week. `strictly` keeps to the former."""
    within, spans = days.within or "year", []
    for pick in days.picks:
        own, other = pick(period(within, now.today)), pick(period(within, now.today, sign))
        closest = own if (own.start > now.today if sign > 0 else own.end < now.today) else other
        spans += [closest] if strictly else [closest, other]
    return fixed(days.unit, *spans)._replace(weekdays=days.weekdays)


def this(days: Days, now: Now) -> Days:
    """This Monday is that of this week. Once it has gone by, it may as well be the coming one."""
    within, spans = days.within or "year", []
    for pick in days.picks:
        own, coming = pick(period(within, now.today)), nearest(pick, within, now.today, 1)
        spans += {"past": [own], "future": [coming]}.get(now.prefer or "", [own, coming])
    return fixed(days.unit, *spans)._replace(weekdays=days.weekdays)


def _chained(outers: Iterable[Pick], inners: Iterable[Pick]) -> tuple[Pick, ...]:
    def chain(outer: Pick, inner: Pick) -> Pick:
        return lambda span: inner(outer(span))

    return tuple(chain(outer, inner) for outer in outers for inner in inners)


def combine(pieces: list[Days], now: Now) -> Days:
    """Narrow the longest piece by each of the others. Their order in the phrase says nothing more than their size."""
    if len(pieces) == 1:
        return pieces[0]
    single = [piece for piece in pieces if piece.unit == "day"]
    if len(single) > 1:
        return _said_twice(single, pieces, now)
    whole, *parts = sorted(pieces, key=lambda piece: -_SIZES[piece.unit])
    for part in parts:
        counted = part.anywhere and _SIZES[whole.unit] > max(_SIZES[part.unit], _SIZES["stretch"])
        if not counted and part.within != whole.unit:
            raise Unreadable
        picks = _chained(whole.picks, part.picks)
        whole = whole._replace(unit=part.unit, picks=picks, loose=part.loose, rough=part.rough, weekdays=part.weekdays)
    return whole


def _said_twice(single: list[Days], pieces: list[Days], now: Now) -> Days:
    """A day that is named twice, as in "Friday, 1 January" or "tomorrow, 1 January", must agree with itself."""
    if any(piece.anywhere for piece in single) and all(piece.unit == "day" for piece in pieces):
        raise Unreadable  # "The end of Friday" counts inside a day.
    named = next((piece for piece in single if piece.within == "week"), None)
    if named is not None:
        weeks = [piece for piece in pieces if piece.unit == "week"]
        rest = [piece for piece in pieces if piece is not named and piece.unit != "week"]
        if weeks:
            return combine([combine([*weeks, named], now), *rest], now)
        days = combine(rest, now)
        if days.weekdays[0] is not None:
            raise Unreadable
        return days._replace(weekdays=named.weekdays)
    known = next((piece for piece in single if piece.within is None), None)
    rest = [piece for piece in pieces if piece is not known]
    if known is None or any(piece.within is None and piece.unit == "day" for piece in rest):
        raise Unreadable
    other, spans = combine(rest, now), readings(known, now)
    agreed = [s for s in spans if any(pick(period(other.within or "day", s.start)) == s for pick in other.picks)]
    if not agreed:
        raise Unclear(f"contradicts itself: one part means {' or '.join(map(str, spans))}, and the rest another day")
    return fixed("day", *agreed)


def readings(days: Days, now: Now) -> list[Span]:
    """Everything that `days` may mean now."""
    if days.within is None or (days.current and not now.prefer):
        around = period(days.within or "day", now.today)
        spans = [pick(around) for pick in days.picks]
    else:
        spans = [span for pick in days.picks for span in _occurrences(pick, days.within, now)]
    spans = sorted(set(spans))
    # A weekday is evidence: of the last 1 January and the next, "Friday, 1 January" is the one that is a Friday.
    wrong = {
        span: f"{date} is a {WEEKDAY_NAMES[date.weekday()]}, not a {WEEKDAY_NAMES[said]}"
        for span in spans
        for date, said in zip(span, days.weekdays, strict=True)
        if said is not None and said != date.weekday()
    }
    if len(wrong) == len(spans):
        raise Unclear(f"contradicts itself: {', and '.join(wrong.values())}")
    right = [span for span in spans if span not in wrong]
    # But a weekday that is off by one fits the year before or after, so it may only vouch for a date close by.
    if wrong and days.within == "year" and all(abs(span.start - now.today) > _HALF_YEAR for span in right):
        raise Unclear(f"is ambiguous: it could be {right[0]}, or have a slip in it, as {', and '.join(wrong.values())}")
    return right


def is_today(days: Days, now: Now) -> bool:
    return days.within is None and readings(days, now) == [one_day(now.today)]


def _occurrences(pick: Pick, within: str, now: Now) -> list[Span]:
    signs = {"future": [1], "past": [-1]}.get(now.prefer or "", [-1, 1])
    spans = [nearest(pick, within, now.today, sign) for sign in signs]
    first = spans[0]
    # Today is both future and past. But whoever says "Friday" on a Friday often means another one.
    if first.start <= now.today <= first.end and (within == "week" or not now.prefer):
        spans += [nearest(pick, within, first.end + DAY if sign > 0 else first.start - DAY, sign) for sign in signs]
    return spans
