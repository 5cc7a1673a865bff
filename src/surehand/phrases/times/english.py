"""Rules for English. Numbers are in digits by now, and the first rule that matches wins."""

import re

from surehand.phrases.times import clock, days, written
from surehand.phrases.times.days import Days, Now
from surehand.phrases.times.durations import AMOUNT, shift
from surehand.phrases.times.refusals import Unreadable
from surehand.phrases.times.rules import Piece, Rule, recent, remaining, so_far
from surehand.phrases.times.spans import MONTH_NAMES, WEEKDAY_NAMES, Span, period

_MONTHS = {name[:3].lower(): number for number, name in enumerate(MONTH_NAMES, 1)}
_WEEKDAYS = {name[:3].lower(): index for index, name in enumerate(WEEKDAY_NAMES)}
_SIGNS = {"this": 0, "current": 0, "next": 1, "last": -1, "previous": -1, "prior": -1}
_BACKWARD = {"last", "past", "previous", "prior", "trailing", "recent", "ago", "back", "earlier", "before", "-"}
_PARTS = {"morning": clock.EARLY, "afternoon": clock.AFTERNOON, "evening": clock.EVENING, "night": clock.NIGHT}

MONTH = rf"(?:{'|'.join(MONTH_NAMES).lower()}|sept|{'|'.join(_MONTHS)})(?![a-z])"
TH = "(?:st|nd|rd|th)"
_WEEKDAY = rf"(?:{'|'.join(WEEKDAY_NAMES).lower()}|tues|weds|thurs?|{'|'.join(_WEEKDAYS)})(?![a-z])"
_UNIT = "(?:week|month|quarter|year)"
_SIGN = "|".join(_SIGNS)
_PART = "|".join(_PARTS)
_OF = r"(?= (?:of|in) (?!the (?:morning|afternoon|evening)))"
_A_PERIOD = rf"(?:(?:{_SIGN}) (?:month|quarter|year)|{MONTH},? \d{{4}})"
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
    return _this_or_adjacent(word, named, now)


def _weekdays_away(match: re.Match[str], now: Now) -> list[Piece]:
    sign, count = _sign(match[3]), int(match[1])
    if not count:
        raise Unreadable
    (first,) = days.readings(days.adjacent(_named(match[2]), sign, now, strictly=True), now)
    return [days.relative("day", (first.start - now.today).days + 7 * sign * (count - 1), now)]


def _counted(match: re.Match[str], _: Now) -> list[Piece]:
    number, from_end, unit = match.groups()
    rank = int(number or 1) * (-1 if from_end or not number else 1)
    if unit in ("day", "week", "month", "quarter", "half"):
        return [days.nth(unit, rank)]
    return [days.nth_weekday(_WEEKDAYS[unit[:3]], rank)]


def _sign(word: str) -> int:
    return -1 if word in _BACKWARD else 1


def _recent(word: str, amount: str, now: Now) -> list[Piece]:
    return [days.fixed("stretch", recent(amount, _sign(word), now))]


def _calendar_or_rolling(match: re.Match[str], now: Now) -> list[Piece]:
    sign, unit = _sign(match[1] or "next"), match[2]
    return [days.fixed("stretch", period(unit, now.today, sign), recent(f"1 {unit}", sign, now))]


def _whole_periods(match: re.Match[str], now: Now) -> list[Piece]:
    sign, count = _sign(match[1]), int(match[2])
    if not count:
        raise Unreadable
    first, last = sorted(period(match[3], now.today, sign * offset) for offset in (1, count))
    return [days.fixed("stretch", Span(first.start, last.end))]


def _offset(match: re.Match[str], _: Now) -> list[Piece]:
    moved = shift(match[3], _sign(match[2]))
    return [moved._replace(timed=True) if match[1] == "now" else moved]


def _this_or_adjacent(word: str, named: Days, now: Now) -> list[Piece]:
    if word not in _SIGNS:
        return [days.adjacent(named, -1 if word.endswith("past") else 1, now, strictly=True)]
    return [days.adjacent(named, _SIGNS[word], now) if _SIGNS[word] else days.this(named, now)]


def _minutes_from_hour(match: re.Match[str], _: Now) -> list[Piece]:
    count, word, relation, hour, meridiem = match.groups()
    minutes = int(count or (30 if word == "half" else 15)) * (1 if relation in ("past", "after") else -1)
    if hour in ("noon", "midnight"):
        return [clock.clock("12", minutes, style="pm" if hour == "noon" else hour)]
    return [clock.clock(hour, minutes, style=meridiem or "spoken")]


def _day_and_part(match: re.Match[str], now: Now) -> list[Piece]:
    offset = -1 if match[0] == "last night" else 0
    return [days.relative("day", offset, now), clock.TONIGHT if match[1] is None else _PARTS[match[1]]]


RULES: tuple[Rule, ...] = (
    # Single days
    (rf"^(now|today)? ?([+-]) ?({AMOUNT})", _offset),
    (r"today|tdy|(?:this|current) day(?! of)", lambda m, now: [days.relative("day", 0, now)]),
    (r"day after next(?! [a-z]{3})", lambda m, now: [days.relative("day", 2, now)]),
    (r"tomorrow|tmrw?|tmw", lambda m, now: [days.relative("day", 1, now)]),
    (r"yesterday", lambda m, now: [days.relative("day", -1, now)]),
    (rf"({MONTH})([-/.])(\d{{4}})\2(\d\d?){_NO_CLOCK}", lambda m, _: _date(m[1], m[4], m[3])),
    (rf"(\d{{4}})([-/.])(\d\d?)\2({MONTH})", lambda m, _: _date(m[4], m[3], m[1])),
    (
        rf"(\d\d?)([-/. ]?)({MONTH})\2(\d\d)(?!{TH}| ?h){_NO_CLOCK}(?!,? \d{{4}}| in the| at night)",
        lambda m, now: [days.short_date([(m[4], _MONTHS[m[3][:3]], m[1]), (m[1], _MONTHS[m[3][:3]], m[4])], now)],
    ),
    (
        rf"({MONTH})\.?[-/ ](\d\d?){TH}?(?:[-/]|,? )(3[2-9]|[4-9]\d)(?=$| at )",
        lambda m, now: [days.short_date([(m[3], _MONTHS[m[1][:3]], m[2])], now)],
    ),
    (rf"({MONTH})\.?[-/, ]?(?:the )?(\d\d?)(?!\d){TH}?{_NO_CLOCK}{_YEAR_AFTER}", lambda m, _: _date(*m.groups())),
    (
        rf"(\d\d?){TH}?(?: day)?(?: of |\. |[-/. ])?({MONTH})\.?(?! \d\d?{TH}){_YEAR_AFTER}",
        lambda m, _: _date(m[2], m[1], m[3]),
    ),
    (rf"({MONTH}|{_WEEKDAY}|weekend)\.?", lambda m, _: [_named(m[1])]),
    # Parts of a period. "Last" is one of them only before the period: the last Friday of May.
    (
        rf"(?:(?!(?:[6-9]|\d\d){TH} {_WEEKDAY}(?! of| in))(\d{{1,3}}){TH}((?:[ -]to)?[ -]last)?"
        rf"|(?:last|final)(?= \w+{_OF}| (?:day|{_WEEKDAY}) {_A_PERIOD}))"
        rf" (day|week|month|quarter|half|{_WEEKDAY})",
        _counted,
    ),
    (
        rf"(1{TH}|last|final) (\d\d?) (day|week|month|quarter)s{_OF}",
        lambda m, _: [days.nth(m[3], 1 if m[1][0] == "1" else -1, int(m[2]))],
    ),
    (rf"(\d\d?)(?:{TH}|(?= of (?:the )?(?:{_SIGN}) month))", lambda m, _: [days.day(int(m[1]))]),
    (rf"(week|quarter|day(?= \d+{_OF}))(?: ?#| no\.| number)? ?(\d{{1,3}})", lambda m, _: [days.nth(m[1], int(m[2]))]),
    (r"w(\d\d?)", lambda m, _: [days.nth("week", int(m[1]))]),
    (r"(start|beginning|end) of", lambda m, _: [days.edge(m[1] == "end")]),
    (r"(month|quarter|year)[ -]end", lambda m, _: [days.edge(True, m[1])._replace(current=True)]),
    (rf"(?:(?<=of )|(?<=of the ))({_UNIT})(?! \d| of| after| before)", lambda m, now: [days.relative(m[1], 0, now)]),
    # Counted from now, or from another day
    (rf"(?:in|after) ({AMOUNT})(?:'? time| from now)?", lambda m, _: [shift(m[1], 1)]),
    (
        rf"({AMOUNT}) (ago|back|earlier|later|hence|ahead$|out$|from now|in(?:to)? the future)",
        lambda m, _: [shift(m[1], _sign(m[2]))],
    ),
    (
        rf"({AMOUNT}|day) (before|after|from)(?= )",
        lambda m, _: [shift("1 day" if m[1] == "day" else m[1], _sign(m[2]), anchored=True)],
    ),
    (
        r"(?:right |just |as of )?now|(?:at )?(?:the|this(?: very)?) (?:moment|minute|instant)|at present|immediately"
        r"|right away|(?:current|present) (?:time|moment)|currently",
        lambda m, _: [shift("0s", 1)],
    ),
    # Periods around now
    (rf"(last|past|previous|prior|next) (\d+) (?:full|complete|whole) (day|{_UNIT})s", _whole_periods),
    (
        r"(last|past|previous|next) (\d+) (day)s,? \(?(?:excluding|not including|without) today",
        _whole_periods,
    ),
    (r"(?:(?<=days )|(?<=days, )|(?<=days \())including today", lambda m, _: []),
    (
        rf"(?:(?:over|for|within) (?:the )?)?(last|past|previous|prior|trailing|recent|next|coming|upcoming)"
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
    (
        rf"(?:rest|remainder|remaining(?: days)?) of (?:the |this )?(?:current )?({_UNIT})",
        lambda m, now: [remaining(m[1], now)],
    ),
    (rf"({_SIGN}) ({_UNIT})", lambda m, now: [days.relative(m[2], _SIGNS[m[1]], now)]),
    (
        rf"({_SIGN}) (?:work(?:ing)?|business) ?week",
        lambda m, now: [days.relative("week", _SIGNS[m[1]], now), days.days_in("week", 1, 5)],
    ),
    (
        r"(this|next|last) (\d\d?)/(\d\d?)(?![-/.:]\d)",
        lambda m, now: _this_or_adjacent(m[1], written.either_order(m[2], m[3]), now),
    ),
    (
        rf"((?:this )?(?:coming|upcoming|past)|{_SIGN}) (?:(\d\d?){TH}? (?:of )?)?"
        rf"({_WEEKDAY}|weekend|{MONTH}(?=\.? (\d\d?)(?!\d){_NO_CLOCK}|))\.?(?(4) \d\d?{TH}?)",
        _adjacent,
    ),
    (rf"(\d\d?) ({'|'.join(WEEKDAY_NAMES).lower()})s (from now|ago)", _weekdays_away),
    (r"this decade", lambda m, now: [days.relative("decade", 0, now)]),
    # Not the 1900s, which may be a century, nor a bare 30s, which may be seconds.
    (r"'?([12]\d[1-9]0|2000|(?:(?<=the )|(?<='))\d0) ?'?s", lambda m, now: [days.decade(days.full_year(m[1], now))]),
    (
        r"(?:year (?:of )?(?=\d{3})|cy ?|'|(?<=[a-z] of )(?=(?:[4-9]|0)\d$)|(?<=[qh]\d )(?=\d\d$))(\d{2,4})",
        lambda m, now: [days.year(days.full_year(m[1], now))],
    ),
    # Times of day. A bare "10 to 11" is left out: it is as often a range.
    (
        r"(?:at )?(?:(\d\d?)(?: min(?:ute)?s?|(?= past))|(?:1 )?(quarter|half(?= past))) (past|after|to|till|before)"
        r" (\d\d?|noon|midnight)(?: ?o'? ?clock)?(?: ?([ap]m))?",
        _minutes_from_hour,
    ),
    (r"(?:at )?(\d\d?) ?o'? ?clock(?: ([ap]m))?", lambda m, _: [clock.clock(m[1], style=m[2] or "spoken")]),
    (
        rf"(?:at |@ ?)(\d\d?)(?:[. ](\d\d))?(?![-/:.]|\d| \d\d ?[ap]| ?[ap]m?\b| ?{MONTH}|{TH}| ?(?:noon|mid))",
        lambda m, _: [clock.clock(m[1], m[2])],
    ),
    (r"(\d\d?)(\d\d) ?([ap]m)", lambda m, _: [clock.clock(m[1], m[2], style=m[3])]),
    (r"at ([012]\d)(\d\d)(?![-/.])(?: hours| hrs)?", lambda m, _: [clock.clock(m[1], m[2], style="24h")]),
    (
        rf"(\d\d?)[. ](\d\d)(?= in the| at night| tonight| (?:this|tomorrow) (?:{_PART}))",
        lambda m, _: [clock.clock(m[1], m[2])],
    ),
    (r"(?:12(?::00)? ?)?(?:noon|midday)", lambda m, _: [clock.Clock(12, style="pm")]),
    (r"(?:12 ?)?midnight", lambda m, _: [clock.Clock(12, style="midnight")]),
    (r"this time", lambda m, now: [clock.same_time(now.instant)]),
    (rf"tonight|tonite|last night|this night|this ({_PART})", _day_and_part),
    (_PART, lambda m, _: [_PARTS[m[0]]]),
    # Words and marks that only join the pieces
    (rf"month of(?= {MONTH})|(?:all|whole|entire)(?: of)?(?= (?!day))|(?<=\))-", lambda m, _: []),
    (
        r"^(?:for|over|throughout|all day)(?= (?!\d{1,3} ))|exactly|precisely|local time$",
        lambda m, _: [],
    ),
    # A part of the day is read only beside an hour, which leaves "early" and "late" nothing to add.
    (
        rf"(?:early|late|later|earlier)(?= (?:in the |this |tomorrow |yesterday |last )?(?:{_PART}|tonight))",
        lambda m, _: [],
    ),
    (
        r"(?:the|of|on|at|in|during)(?= )|@|sharp|(?<=\d{4})[-/.](?=[a-z])|(?:(?<=[a-z])|(?<=[qh]\d))[-/](?=\d{4})",
        lambda m, _: [],
    ),
    (r"\d\d?(?= |,|$)", lambda m, _: [int(m[0])]),
)
