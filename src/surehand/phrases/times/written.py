"""Rules for forms in digits, which both languages share."""

import re
from datetime import UTC, date

from surehand.phrases.times import days
from surehand.phrases.times.clock import clock, named_zone, offset_zone
from surehand.phrases.times.days import Days, Now
from surehand.phrases.times.refusals import Missing
from surehand.phrases.times.rules import Piece, Rule
from surehand.phrases.times.spans import day_of, one_day

_YEAR = r"[12]\d{3}"
_COMPACT_DATE = r"((?:19|20|21)\d\d)(\d\d)(\d\d)"  # Other centuries are likelier to be DDMMYYYY, or no date at all.
_SECONDS = r"\d\d(?:[.,]\d{1,9})?"
_OFFSET = r"([+-])(\d\d)(?::?(\d\d))?(?![:\d])"
_REGIONS = "africa|america|antarctica|arctic|asia|atlantic|australia|europe|indian|pacific|etc|us|canada"
# Beside one of these, 9:00 is a machine's 09:00.
FULL_DATE = r"\d{4}([-/.])\d\d?\1\d|\d([-/.])\d\d?\2\d{4}|\d{4}年\d\d?月\d|\d{8}"


def _full_date(year: str, month: str, day: str) -> list[Piece]:
    return [days.year(int(year)), days.month_day((int(month), int(day)))]


def either_order(first: str, second: str) -> Days:
    orders = [(int(first), int(second)), (int(second), int(first))]
    return days.month_day(*([order for order in orders if order[0] <= 12] or orders[:1]))


def _week_date(match: re.Match[str], _: Now) -> list[Piece]:
    week: list[Piece] = [days.year(int(match[1])), days.nth("week", int(match[2]))]
    return [*week, days.weekday(int(match[3]) - 1)] if match[3] else week


def _ordinal_date(match: re.Match[str], _: Now) -> list[Piece]:
    first = day_of(int(match[1]), 1, 1)
    found = date.fromordinal(first.toordinal() + int(match[2]) - 1)
    if found.year != first.year:
        raise Missing(f"{first.year} has no day number {int(match[2])}")
    return [days.fixed("day", one_day(found))]


def _digital(match: re.Match[str], _: Now) -> list[Piece]:
    hour, minute, second, meridiem = match.groups()
    style = meridiem + "m" if meridiem else "24h" if second or len(hour) == 2 else "short"
    return [clock(hour, minute, second, style)]


def _machine_time(match: re.Match[str], _: Now) -> list[Piece]:
    hour, minute, second, *offset = match.groups()
    told = clock(hour, minute, second, "24h")
    return [told, offset_zone(*offset)] if offset[0] else [told]


RULES: tuple[Rule, ...] = (
    (r"(\d{4}) ?([-/.\\_ ]) ?(\d\d?) ?\2 ?(\d\d?)(?![:点时]| ?[ap]m)", lambda m, _: _full_date(m[1], m[3], m[4])),
    (rf"(?<=[\d ])t(\d\d?)(?::?(\d\d)(?::?({_SECONDS}))?)?(?: ?{_OFFSET})?(?![:.]| ?[ap]m)", _machine_time),
    # A minus needs the seconds or the four-digit form, since 09:00-10:00 is an hour's meeting and not an offset.
    (rf"(\d\d?):(\d\d)(?::({_SECONDS}) ?|(?: ?(?=\+)| (?=-0\d00|-\d\d30|-1[0-2]00))){_OFFSET}", _machine_time),
    (
        r"(\d\d):?(\d\d) ?(?:hrs|hours)(?! (?:ago|back|earlier|later|hence|ahead|from|after|before))",
        lambda m, _: [clock(m[1], m[2], style="24h")],
    ),
    (rf"(\d\d?):(\d\d)(?::({_SECONDS}))?(?: ?([ap])m?)?", _digital),
    (r"(0\d|1[3-9]|2[0-3])h(\d\d)$", lambda m, _: [clock(m[1], m[2], style="24h")]),
    (r"(?<=[ap]m )([+-])(\d\d)(?:(?<=\+\d\d):)?(\d\d)$", lambda m, _: [offset_zone(*m.groups())]),
    (_COMPACT_DATE, lambda m, _: _full_date(*m.groups())),
    (
        rf"{_COMPACT_DATE}(\d\d)(\d\d)(\d\d)?",
        lambda m, _: [*_full_date(m[1], m[2], m[3]), clock(m[4], m[5], m[6], "24h")],
    ),
    (r"(\d\d?) ?([-/.\\ ]) ?(\d\d?) ?\2 ?(\d{4})", lambda m, _: [days.year(int(m[4])), either_order(m[1], m[3])]),
    (
        r"(\d\d?)([-/.])(\d\d?)\2(\d\d)(?![:点时]|\2\d| ?[ap]m)",
        lambda m, now: [days.short_date([(m[4], m[1], m[3]), (m[4], m[3], m[1]), (m[1], m[3], m[4])], now)],
    ),
    (r"(\d{4})-?w(\d\d)(?:-?([1-7]))?", _week_date),
    (r"(\d{4})-([0-3]\d\d)", _ordinal_date),
    (rf"({_YEAR}) ?[-/.] ?(\d\d?)(?![:月]| ?[ap]m)", lambda m, _: [days.year(int(m[1])), days.month(int(m[2]))]),
    (rf"(\d\d?) ?[-/.] ?({_YEAR})", lambda m, _: [days.year(int(m[2])), days.month(int(m[1]))]),
    (r"(\d\d?)(?:[:. ](\d\d))? ?([ap])m?", lambda m, _: [clock(m[1], m[2], style=m[3] + "m")]),
    (
        r"(\d\d?)[-/.](\d\d?)(?![-/.:]\d| ?(?:hour|min|day|week|month|year)|[a-su-z]|[^ -~]"
        r"| tonight| in the| at night)",
        lambda m, _: [either_order(m[1], m[2])],
    ),
    (rf"({_YEAR})[-/]?([qh])([1-4])", lambda m, _: [days.year(int(m[1])), _share(m[2], m[3])]),
    (r"([qh])([1-4])|([1-4])([qh])(?= ?\d{4}|(?<=\d{4} \dq))", lambda m, _: [_share(m[1] or m[4], m[2] or m[3])]),
    (r"([1-4])q'?(\d\d)", lambda m, now: [days.year(days.full_year(m[2], now)), _share("q", m[1])]),
    (r"(?:utc|gmt) ?([+-])(\d\d?)(?::?(\d\d))?", lambda m, _: [offset_zone(*m.groups())]),
    (r"utc|gmt|z", lambda m, _: [UTC]),
    (rf"\[?((?:{_REGIONS})(?:/[a-z][a-z\d_+-]*){{1,2}})\]?", lambda m, _: [named_zone(m[1])]),
    (r"(?:china standard|beijing) time|北京时间|中国标准时间|东8区", lambda m, _: [offset_zone("+", "8", None)]),
    # Marks between a date and its time
    (r"(?<=.)(?:;|(?<=\d{4}):|(?<=\d)_|(?<= )-(?= ))(?= ?\d\d?(?::\d\d| ?[ap]m))", lambda m, _: []),
)


def _share(letter: str, rank: str) -> Days:
    return days.nth("quarter" if letter == "q" else "half", int(rank))


# Tried last, when the number is no count or clock.
BARE_YEAR: Rule = (rf"(?<!at ){_YEAR}", lambda m, _: [days.year(int(m[0]))])
