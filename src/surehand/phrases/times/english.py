"""Rules for English. Numbers are in digits by now, and the first rule that matches wins."""

import re

from surehand.phrases.times import clock, days
from surehand.phrases.times.days import Days, Now
from surehand.phrases.times.durations import AMOUNT, shift
from surehand.phrases.times.refusals import Unreadable
from surehand.phrases.times.rules import Piece, Rule, recent, remaining, so_far
from surehand.phrases.times.spans import MONTH_NAMES, WEEKDAY_NAMES, period

_MONTHS = {name[:3].lower(): number for number, name in enumerate(MONTH_NAMES, 1)}
_WEEKDAYS = {name[:3].lower(): index for index, name in enumerate(WEEKDAY_NAMES)}
_SIGNS = {"this": 0, "current": 0, "next": 1, "following": 1, "last": -1, "previous": -1, "prior": -1}
_PARTS = {"morning": clock.EARLY, "afternoon": clock.AFTERNOON, "evening": clock.NIGHT, "night": clock.NIGHT}

MONTH = rf"(?:{'|'.join(MONTH_NAMES).lower()}|sept|{'|'.join(_MONTHS)})(?![a-z])"
TH = "(?:st|nd|rd|th)"
_WEEKDAY = rf"(?:{'|'.join(WEEKDAY_NAMES).lower()}|tues|weds|thurs?|{'|'.join(_WEEKDAYS)})(?![a-z])"
_UNIT = "(?:week|month|quarter|year)"
_SIGN = "|".join(_SIGNS)
_PART = "|".join(_PARTS)
_OF = r"(?= (?:of|in) (?!the (?:morning|afternoon|evening)))"
_NO_CLOCK = r"(?![:.]\d\d(?!\d)| ?[ap]m\b| ?o'? ?clock)"
_YEAR_AFTER = r"(?:[-/.](\d{4}))?"


def _named(word: str) -> Days:
    if word == "weekend":
        return days.WEEKEND
    return days.month(_MONTHS[word[:3]]) if word[:3] in _MONTHS else days.weekday(_WEEKDAYS[word[:3]])


def _date(month: str, day: str, year: str | None) -> list[Piece]:
    named = days.month_day((_MONTHS[month[:3]], int(day)))
    return [days.year(int(year)), named] if year else [named]


def _adjacent(match: re.Match[str], now: Now) -> list[Piece]:
    word, day, name, later_day = match.groups()
    named = _named(name)
    if day or later_day:
        if named.unit != "month" or (day and later_day):
            raise Unreadable
        named = days.month_day((_MONTHS[name[:3]], int(day or later_day)))
    if word not in _SIGNS:
        return [days.adjacent(named, -1 if word.endswith("past") else 1, now, strictly=True)]
    return [days.adjacent(named, _SIGNS[word], now) if _SIGNS[word] else days.this(named, now)]


def _weekdays_away(match: re.Match[str], now: Now) -> list[Piece]:
    sign, count = _sign(match[3]), int(match[1])
    if not count:
        raise Unreadable
    (first,) = days.readings(days.adjacent(_named(match[2]), sign, now, strictly=True), now)
    return [days.relative("day", (first.start - now.today).days + 7 * sign * (count - 1), now)]


def _counted(match: re.Match[str], _: Now) -> list[Piece]:
    rank = int(match[1] or -1)
    if match[2] in ("day", "week", "month", "quarter", "half"):
        return [days.nth(match[2], rank)]
    return [days.nth_weekday(_WEEKDAYS[match[2][:3]], rank)]


def _sign(word: str) -> int:
    return -1 if word in ("last", "past", "previous", "prior", "trailing", "recent", "ago", "earlier", "before") else 1


def _recent(word: str, amount: str, now: Now) -> list[Piece]:
    return [days.fixed("stretch", recent(amount, _sign(word), now))]


def _calendar_or_rolling(match: re.Match[str], now: Now) -> list[Piece]:
    sign, unit = _sign(match[1] or "next"), match[2]
    return [days.fixed("stretch", period(unit, now.today, sign), recent(f"1 {unit}", sign, now))]


def _minutes_from_hour(match: re.Match[str], _: Now) -> list[Piece]:
    count, word, relation, hour, meridiem = match.groups()
    minutes = int(count or (30 if word == "half" else 15)) * (1 if relation in ("past", "after") else -1)
    if hour == "noon":
        return [clock.clock("12", minutes, style="pm")]
    return [clock.clock(hour, minutes, style=meridiem or "spoken")]


def _day_and_part(match: re.Match[str], now: Now) -> list[Piece]:
    offset = -1 if match[0] == "last night" else 0
    return [days.relative("day", offset, now), clock.TONIGHT if match[1] is None else _PARTS[match[1]]]


RULES: tuple[Rule, ...] = (
    # Single days
    (r"today|tdy", lambda m, now: [days.relative("day", 0, now)]),
    (r"tomorrow|tmrw?|tmw", lambda m, now: [days.relative("day", 1, now)]),
    (r"yesterday", lambda m, now: [days.relative("day", -1, now)]),
    (rf"({MONTH})\.?[-/ ]?(?:the )?(\d\d?)(?!\d){TH}?{_NO_CLOCK}{_YEAR_AFTER}", lambda m, _: _date(*m.groups())),
    (
        rf"(\d\d?){TH}?(?: day)?(?: of |\. |[-/. ])?({MONTH})\.?(?! \d\d?{TH}){_YEAR_AFTER}",
        lambda m, _: _date(m[2], m[1], m[3]),
    ),
    (rf"({MONTH}|{_WEEKDAY}|weekend)\.?", lambda m, _: [_named(m[1])]),
    # Parts of a period. "Last" is one of them only before "of": the last Friday of May.
    (rf"(?:(\d\d?){TH}|(?:last|final)(?= \w+{_OF})) (day|week|month|quarter|half|{_WEEKDAY}{_OF})", _counted),
    (
        rf"(1{TH}|last|final) (\d\d?) (day|week|month|quarter)s{_OF}",
        lambda m, _: [days.nth(m[3], 1 if m[1][0] == "1" else -1, int(m[2]))],
    ),
    (rf"(\d\d?){TH}", lambda m, _: [days.day(int(m[1]))]),
    (r"(week|quarter) #?(\d\d?)", lambda m, _: [days.nth(m[1], int(m[2]))]),
    (r"(start|beginning|end) of", lambda m, _: [days.edge(m[1] == "end")]),
    (r"(month|quarter|year)[ -]end", lambda m, _: [days.edge(True, m[1])._replace(current=True)]),
    (rf"(?:(?<=of )|(?<=of the ))({_UNIT})(?! \d| of| after| before)", lambda m, now: [days.relative(m[1], 0, now)]),
    # Counted from now, or from another day
    (rf"(?:in|after) ({AMOUNT})(?:'? time| from now)?", lambda m, _: [shift(m[1], 1)]),
    (rf"({AMOUNT}) (ago|earlier|later|hence|from now)", lambda m, _: [shift(m[1], _sign(m[2]))]),
    (
        rf"({AMOUNT}|day) (before|after|from)(?= )",
        lambda m, _: [shift("1 day" if m[1] == "day" else m[1], _sign(m[2]), anchored=True)],
    ),
    (
        r"(?:right |just )?now|(?:at )?(?:the|this) moment|at present|immediately|(?:current|present) time",
        lambda m, _: [shift("0s", 1)],
    ),
    # Periods around now
    (
        rf"(?:(?:over|for|within) (?:the )?)?(last|past|previous|prior|trailing|recent|next|coming|upcoming|following)"
        rf" ({AMOUNT})",
        lambda m, now: _recent(m[1], m[2], now),
    ),
    (
        rf"(?:(?:in|over|for|within|during) the (last|past|next|coming)|(past)) ({_UNIT})",
        lambda m, now: _recent(m[1] or m[2], f"1 {m[3]}", now),
    ),
    (
        r"(\d+) (last|past|previous|next|coming|upcoming) (days|weeks|months|years)",
        lambda m, now: _recent(m[2], f"{m[1]} {m[3]}", now),
    ),
    (rf"within ({AMOUNT})", lambda m, now: _recent(now.prefer or "next", m[1], now)),
    (rf"(?<!of )(?:the (last|next)|(?:this )?(?:up)?coming) ({_UNIT})(?! of| in)", _calendar_or_rolling),
    (
        rf"({_UNIT}) (after (?:the )?next|before (?:the )?last)",
        lambda m, now: [days.relative(m[1], 2 if "next" in m[2] else -2, now)],
    ),
    (
        rf"(?:this )?({_UNIT})[ -](?:to[ -]date|so far)|so far this ({_UNIT})",
        lambda m, now: [so_far(m[1] or m[2], now)],
    ),
    (r"([wmqy])td", lambda m, now: [so_far({"w": "week", "m": "month", "q": "quarter", "y": "year"}[m[1]], now)]),
    (rf"(?:rest|remainder|remaining(?: days)?) of (?:the |this )?({_UNIT})", lambda m, now: [remaining(m[1], now)]),
    (rf"({_SIGN}) ({_UNIT})", lambda m, now: [days.relative(m[2], _SIGNS[m[1]], now)]),
    (
        rf"({_SIGN}) work(?:ing)? ?week",
        lambda m, now: [days.relative("week", _SIGNS[m[1]], now), days.days_in("week", 1, 5)],
    ),
    (
        rf"((?:this )?(?:coming|upcoming|past)|{_SIGN}) (?:(\d\d?){TH}? (?:of )?)?"
        rf"({_WEEKDAY}|weekend|{MONTH}(?=\.? (\d\d?)(?!\d){_NO_CLOCK}|))\.?(?(4) \d\d?{TH}?)",
        _adjacent,
    ),
    (rf"(\d\d?) ({'|'.join(WEEKDAY_NAMES).lower()})s (from now|ago)", _weekdays_away),
    (r"this decade", lambda m, now: [days.relative("decade", 0, now)]),
    # Not the 1900s, which may be a century, nor a bare 30s, which may be seconds.
    (r"([12]\d[1-9]0|2000|(?<=the )\d0) ?'?s", lambda m, now: [days.decade(days.full_year(m[1], now))]),
    (
        r"(?:(?:calendar )?year (?:of )?(?=\d{4})|cy ?|'|(?<=[a-z] of )(?=(?:[4-9]|0)\d$))(\d{4}|\d\d)",
        lambda m, now: [days.year(days.full_year(m[1], now))],
    ),
    # Times of day. A bare "10 to 11" is left out: it is as often a range.
    (
        r"(?:at )?(?:(\d\d?)(?: min(?:ute)?s?|(?= past))|(?:1 )?(quarter|half(?= past))) (past|after|to|till|before)"
        r" (\d\d?|noon)(?: ?o'? ?clock)?(?: ?([ap]m))?",
        _minutes_from_hour,
    ),
    (r"(?:at )?(\d\d?) ?o'? ?clock(?: ([ap]m))?", lambda m, _: [clock.clock(m[1], style=m[2] or "spoken")]),
    (
        rf"(?:at |@ ?)(\d\d?)(?:[. ](\d\d))?(?![-/:.]|\d| \d\d ?[ap]| ?[ap]m?\b| ?{MONTH}|{TH})",
        lambda m, _: [clock.clock(m[1], m[2])],
    ),
    (r"(\d\d?)(\d\d) ?([ap]m)", lambda m, _: [clock.clock(m[1], m[2], style=m[3])]),
    (r"at ([012]\d)(\d\d)(?![-/.])(?: hours| hrs)?", lambda m, _: [clock.clock(m[1], m[2], style="24h")]),
    (r"(\d\d?)[. ](\d\d)(?= in the| at night| tonight)", lambda m, _: [clock.clock(m[1], m[2])]),
    (r"(?:12(?::00)? ?)?(?:noon|midday)", lambda m, _: [clock.Clock(12, style="pm")]),
    (r"(?:12 ?)?midnight", lambda m, _: [clock.Clock(12, style="midnight")]),
    (r"(?:this|same) time", lambda m, now: [clock.same_time(now.instant)]),
    (r"tonight|tonite|last night|this evening|this (morning|afternoon)", _day_and_part),
    (_PART, lambda m, _: [_PARTS[m[0]]]),
    # Words and marks that only join the pieces
    (rf"month of(?= {MONTH})|(?:all|whole|entire)(?: of)?(?= (?!day))|(?<=\))-", lambda m, _: []),
    (
        r"(?:the|of|on|at|in|during)(?= )|@|sharp|(?<=\d{4})[-/.](?=[a-z])|(?:(?<=[a-z])|(?<=[qh]\d))[-/](?=\d{4})",
        lambda m, _: [],
    ),
    (r"\d\d?(?= |,|$)", lambda m, _: [int(m[0])]),
)
