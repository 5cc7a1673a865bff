"""Cuts a phrase into pieces, leaving nothing over, and sorts them into what it says of the day and of the time."""

import re
from collections.abc import Callable
from datetime import tzinfo
from functools import cache
from typing import NamedTuple, TypeVar

from surehand.phrases.times import chinese, days, english, written
from surehand.phrases.times.clock import Clock, DayPart
from surehand.phrases.times.days import Days, Now
from surehand.phrases.times.durations import Shift
from surehand.phrases.times.refusals import Unreadable
from surehand.phrases.times.rules import Piece, Rule
from surehand.phrases.times.spans import DAY, add_months, one_day
from surehand.phrases.times.spelling import compiled

_T = TypeVar("_T")
_Compiled = tuple[Callable[[str, int], re.Match[str] | None], Callable[[re.Match[str], Now], list[Piece]]]

_BOUNDARY = r"(?!(?<=\d)\d|(?<=[a-z])[a-z])"  # A piece never ends inside a number or a word.
_GAPS = " ,()"
_MOST_PIECES = 10
_TABLES: dict[str, tuple[Rule, ...]] = {
    "written": written.RULES,
    "chinese": chinese.RULES,
    "english": english.RULES,
    "year": (written.BARE_YEAR,),
}


class Phrase(NamedTuple):
    days: Days | None
    clock: Clock | None
    part: DayPart | None
    zones: list[tzinfo]
    elapsed: Shift | None  # "In two hours", which names the day and the time at once.
    named: frozenset[str | None]  # The periods within which it names something: a year for "June", and so on.


def parse(text: str, now: Now) -> Phrase:
    pieces = _scan(text, now)
    dates = [piece for piece in pieces if isinstance(piece, Days)]
    zones = [piece for piece in pieces if isinstance(piece, tzinfo)]
    clock, part = _single(pieces, Clock), _single(pieces, DayPart)
    shift, number = _single(pieces, Shift), _single(pieces, int)
    if number is not None:
        if part and not clock and number <= 12:  # "8 tonight"
            clock = Clock(number)
        elif any(piece.weekdays[0] is not None for piece in dates) and (clock or not part):  # "Monday 21"
            dates.append(days.day(number))
        else:
            raise Unreadable
    if clock and clock.style == "short" and compiled(written.FULL_DATE).search(text):
        clock = clock._replace(style="24h")
    if shift and dates and not shift.anchored and not shift.timed:
        dates, shift = _beside(dates, shift, now), None
    whole = days.combine(dates, now) if dates else None
    if whole and len(dates) == 1 and whole.anywhere and not whole.current and whole.unit in ("day", "month", "stretch"):
        raise Unreadable  # "The first day" of what?
    if shift and shift.timed:
        if whole or clock or part or shift.anchored:
            raise Unreadable
    elif shift:
        whole, shift = _shifted(whole, shift, now), None
    if not (whole or clock or part or shift):
        raise Unreadable
    named = {piece.within for piece in dates}
    if any(piece.unit == "day" and piece.within == "year" for piece in dates):
        named.add("month")
    return Phrase(whole, clock, part, zones, shift, frozenset(named))


def _beside(dates: list[Days], shift: Shift, now: Now) -> list[Days]:
    """A count may find the period that the rest narrows: "Monday two weeks from now", 三个月后的5号."""
    if len(dates) == 1 and days.is_today(dates[0], now):  # "A year ago today"
        return [_shifted(None, shift, now)]
    months, count = (shift.sign * each for each in shift.amount.whole())
    lacking = {piece.within for piece in dates}
    if not count and months % 12 == 0 and "year" in lacking:
        return [days.relative("year", months // 12, now), *dates]
    if not count and months % 12 and lacking == {"month"}:
        return [days.relative("month", months, now), *dates]
    if not months and count % 7 == 0 and lacking == {"week"}:
        return [days.relative("week", count // 7, now), *dates]
    return [_shifted(None, shift, now), *dates]


def _shifted(anchor: Days | None, shift: Shift, now: Now) -> Days:
    if shift.anchored != (anchor is not None) or (anchor and anchor.unit != "day"):
        raise Unreadable
    months, count = (shift.sign * each for each in shift.amount.whole())
    # The anchor is settled first: the direction is about "Friday" in "a week from Friday".
    starts = [span.start for span in days.readings(anchor, now)] if anchor else [now.today]
    moved = days.fixed("day", *(one_day(add_months(start, months) + count * DAY) for start in starts))
    return moved._replace(loose=bool(months) or (bool(count) and count % 7 == 0))


def _single(pieces: list[Piece], kind: type[_T]) -> _T | None:
    found = [piece for piece in pieces if isinstance(piece, kind)]
    if len(found) > 1:
        raise Unreadable
    return found[0] if found else None


def _scan(text: str, now: Now) -> list[Piece]:
    tables = ["written"]
    if not text.isascii():
        tables.append("chinese")
    if compiled("[a-z@]").search(text):
        tables.append("english")
    tables.append("year")
    pieces: list[Piece] = []
    position = 0
    while position < len(text):
        if text[position] in _GAPS:
            position += 1
            continue
        position, found = _next(text, position, tables, now)
        pieces += found
        if len(pieces) > _MOST_PIECES:
            raise Unreadable
    return pieces


def _next(text: str, position: int, tables: list[str], now: Now) -> tuple[int, list[Piece]]:
    for table in tables:
        for matcher, action in _rules(table):
            if match := matcher(text, position):
                return match.end(), action(match, now)
    raise Unreadable


@cache
def _rules(table: str) -> list[_Compiled]:
    return [(compiled(f"(?:{pattern}){_BOUNDARY}").match, action) for pattern, action in _TABLES[table]]
