"""Resolves a phrase to a range of days: one period, or two ends that lend each other what they leave out."""

import re
from contextlib import suppress
from datetime import date, timedelta

from surehand.phrases.times import days, durations
from surehand.phrases.times.days import Days, Now, Pick, nearest, readings
from surehand.phrases.times.english import MONTH, TH
from surehand.phrases.times.instants import times_of
from surehand.phrases.times.refusals import Unreadable, only
from surehand.phrases.times.scanner import Phrase, parse
from surehand.phrases.times.spans import DAY, MONTH_NAMES, Span, period, window
from surehand.phrases.times.spelling import Rewrite, compiled, rewrite
from surehand.phrases.unclear import Unclear

_TO = r" (?:up )?(?:to|through|thru|until|till|til) | ?(?:~|\.\.\.?|--|->|→) ?| - |(?:1?直)?到|至"
_TO_OR_DASH = rf"(?:{_TO}|-)"
_TWO_DAYS = rf"(\d\d?){TH}?{_TO_OR_DASH}(?:the )?(\d\d?){TH}?"
_START_AND_LENGTH = (
    r"(?:从|from |starting )?(?P<start>.+?)(?:/(?=p)| for |起的?|开始的?)"
    rf"(?P<length>{durations.ISO}|{durations.AMOUNT})"
)
# Without "for", "3 days from Monday" is one day.
_LENGTH_AND_START = (
    rf"(?:for |(?!.* from ))(?P<length>{durations.AMOUNT}),? (?:from|starting|beginning)(?: on| from)? (?P<start>.+)"
)
_LENGTH_AND_END = rf"(?:the )?(?P<length>{durations.AMOUNT}),? ending(?: on)? (?P<end>.+)"
# Without "the", "3 days before Monday" is one day.
_LENGTH_BESIDE = rf"(?:(?:in|during|for|over) )?the ({durations.AMOUNT}) (before|after|following) (.+)"
_IN_DIGITS = r"(?<![\d/])(\d\d?)/(\d\d?)(?:/(\d{4}))?(?![\d/])"
_SO_FAR = r"(?:the |this )?[a-z]+ to date"
_CYCLES = {"week": 1, "month": 2, "quarter": 3, "year": 4}
_LAST_MINUTE = timedelta(hours=23, minutes=59)


def _one_order(match: re.Match[str]) -> str:
    """One writer keeps one order of day and month, so 11/17 at one end settles 10/1 at the other."""
    dates = compiled(_IN_DIGITS).findall(match[0])
    month_first = any(int(second) > 12 for _, second, _ in dates) or bool(compiled(r"\d{4}/\d\d?/").match(match[0]))
    if month_first == any(int(first) > 12 for first, _, _ in dates):
        return match[0]

    def spell(found: re.Match[str]) -> str:
        month, day = (int(found[1]), found[2]) if month_first else (int(found[2]), found[1])
        return f"{day}th {MONTH_NAMES[month - 1].lower()} {found[3] or ''}".strip() if month else found[0]

    return compiled(_IN_DIGITS).sub(spell, match[0])


# Each brings a way of saying it to "A to B", and spells out an end that is only a number.
_FORMS: tuple[Rewrite, ...] = (
    (r"^(?:starting|beginning)(?: on| from)? (?!of )(.+?),? (?:(?:and )?ending(?: on)?|to|through|until) ", r"\1 to "),
    (r"^(\d{4}-\d\d-\d\d)(?:, ?|_| )(?=\d{4}-\d\d-\d\d$)", r"\1 to "),
    (rf"^(\d{{4}})([./])(\d\d?)\2(\d\d?){_TO_OR_DASH}(\d\d?)\2(\d\d?)$", r"\1年\3月\4日到\5月\6日"),
    (r"^.*\d/\d.*$", _one_order),
    (r"截[至止]到?", "到"),
    (r"\bbetween (.+?) and (?=.)", r"from \1 to "),
    (r"^([^~]+(?:week|month|year|\d{4})),? from (?=.+ (?:to|thr|un|til))", r"\1 "),
    (r"^(?:从|自从?|在)?(.+)[和与](.+)之间$", r"\1到\2"),
    (r"^(?:(?:from|between) |从|自从?)(?=.+(?:to|thr|til|[-~到至迄→]|\.\.|以来))", ""),
    (r",? \(?inclusive\)?$|(?:之间|期间|为?止)$", ""),
    (r"^since (?!.* (?:to|until|till) )(.+)", r"\1 to today"),
    # "Last year to date" is left unread: in reports it is the same part of last year.
    (r"(?<!last year)(?<!last month)(?<!last quarter) to date$", " to today"),
    (r"(?:(?: to| until|-) ?(?:the )?present|以来|[至迄]今天?|(?:到|截[至止]到?)目前(?:为止)?)$", " to today"),
    (r"^since |(?:起|开始)(?=到|至| to )", ""),
    (rf"\b({MONTH}\.?) ?{_TWO_DAYS}(?=$|,| (?:in |of )?(?:\d{{4}}|this |next |last ))", r"\1 \2 to \1 \3"),
    (rf"^(?:the )?{_TWO_DAYS}(?= (?:of |in |{MONTH}|(?:this|next|last) month))", r"\1th to \2th"),
    (rf"^(?:in )?((?:this|next|last) month|{MONTH},? \d{{4}}),? (?:from )?(?:the )?{_TWO_DAYS}$", r"\1 \2th to \3th"),
    (rf"^(\d{{4}}-\d\d-\d\d)(?:{_TO})(\d\d)$", r"\1 to \2th"),
    (rf"^(\d\d?)(?:{_TO})(?={MONTH}\.? \d\d?(?!\d))", r"\1th to "),
    (rf"(?<![\d/.周-])(\d\d?){_TO_OR_DASH}(\d\d?)(月|日|号|季度)(?!\d)", r"\1\3到\2\3"),
    (r"(周[1-7]) ?[到至~-]([1-7])$", r"\1到周\2"),
)


def to_range(text: str, now: Now) -> tuple[date, date]:
    start, end = only(_readings(text, now), str)
    return start, end


def _readings(text: str, now: Now) -> list[Span]:
    if match := compiled(r"(?:the )?week (?:(of)|commencing|starting|beginning|(ending))(?: on)? (.+)").fullmatch(text):
        starts = [span.start for span in readings(_one_day(match[3], now), now)]
        return [period("week", day) if match[1] else window(day, 0, -7 if match[2] else 7) for day in starts]
    if match := compiled(r"(?:the )?weekend of (.+)").fullmatch(text):
        with suppress(Unreadable):
            starts = [span.start for span in readings(_one_day(match[1], now), now)]
            if all(day.weekday() >= 4 for day in starts):
                return [pick(period("week", day)) for day in starts for pick in days.WEEKEND.picks]
    if match := compiled(_START_AND_LENGTH).fullmatch(text) or compiled(_LENGTH_AND_START).fullmatch(text):
        return _windows(match["start"], match["length"], 1, now)
    if match := compiled(_LENGTH_AND_END).fullmatch(text):
        return _windows(match["end"], match["length"], -1, now)
    if match := compiled(_LENGTH_BESIDE).fullmatch(text):
        return _windows(match[3], match[1], -1 if match[2] == "before" else 1, now, gap=DAY)
    if match := compiled(r"(?:the )?(?:rest|remainder) of (.+)").fullmatch(text):
        with suppress(Unreadable):
            spans = readings(_days(parse(match[1], now)), now)
            if present := [Span(now.today, span.end) for span in spans if span.start <= now.today <= span.end]:
                return present
    if compiled(rf"(?:now|today)? ?[+-] ?{durations.AMOUNT}").fullmatch(text):
        raise Unclear("could be one day or all the days up to it: give the first and last day")
    if not compiled(rf"{_TO}|since |between |以来|迄今|目前|之间").search(text) or compiled(_SO_FAR).fullmatch(text):
        try:
            whole = _days(parse(text, now))
        except Unreadable:
            pass
        else:
            if whole.loose:
                raise Unclear("names a point in time rather than a period: give the first and last day")
            return readings(whole, now)
    text = rewrite(text, _FORMS)
    if not compiled(_TO).search(text) and (match := compiled("(.+?)(?: and |和)(.+)").fullmatch(text)):
        return _neighbours(parse(match[1], now), parse(match[2], now), now, lends_back=text.isascii())
    # In Chinese a year or a month governs only what follows it: 5月到明年6月 does not start next May.
    return _joined(*_ends(text, now), now, lends_back=text.isascii())


def _windows(anchor: str, length: str, sign: int, now: Now, gap: timedelta = timedelta()) -> list[Span]:
    months, count = durations.amount(length).whole()
    if not months and not count:
        raise Unclear("covers no days")
    spans = readings(_one_day(anchor, now), now)
    return [window(span.start + sign * gap, sign * months, sign * count) for span in spans]


def _neighbours(left: Phrase, right: Phrase, now: Now, *, lends_back: bool) -> list[Span]:
    """Two periods make a range when nothing lies between them: "today and tomorrow"."""
    unit = _days(left).unit
    if unit == "stretch" or unit != _days(right).unit:
        raise Unreadable
    spans = _joined(left, right, now, lends_back=lends_back)
    if any(period(unit, span.start, 1).end != span.end for span in spans):
        raise Unclear("names two periods that do not adjoin, where one range is wanted")
    return spans


def _one_day(text: str, now: Now) -> Days:
    named = _days(parse(text, now))
    if named.unit != "day":
        raise Unreadable
    return named


def _days(phrase: Phrase) -> Days:
    if phrase.days is None or phrase.clock or phrase.part or phrase.zones:
        raise Unclear("names a time of day, where a range takes whole days")
    return phrase.days


def _end(text: str, now: Now, *, last: bool) -> Phrase:
    phrase = parse(text, now)
    if last and compiled("(?:start|beginning) of|初").search(text):
        raise Unclear("ends at the start of a period, which it may or may not take in: give the last day")
    if phrase.elapsed and not any(phrase.elapsed.amount):
        phrase = phrase._replace(days=days.relative("day", 0, now))
    elif phrase.clock and all(_LAST_MINUTE <= at < DAY if last else not at for at in times_of(phrase)):
        phrase = phrase._replace(clock=None, part=None, zones=[])  # From 00:00 to 23:59 is whole days.
    return phrase


def _ends(text: str, now: Now) -> tuple[Phrase, Phrase]:
    """Hyphens and slashes also occur inside dates, so just one of them must leave a readable end on each side."""
    joints = list(compiled(_TO).finditer(text)) or list(compiled(r"-|(?<=-\d\d)/|/(?=\d{4}-|\d{8})").finditer(text))
    found, failure = [], None
    # Two dates hold four hyphens, and one more joins them. The rest allows for offsets.
    for joint in joints if len(joints) <= 7 else []:
        try:
            found.append((_end(text[: joint.start()], now, last=False), _end(text[joint.end() :], now, last=True)))
        except Unreadable:
            continue
        except Unclear as error:
            failure = error
    if len(found) != 1:
        raise failure if failure and not found else Unreadable
    return found[0]


def _joined(left: Phrase, right: Phrase, now: Now, *, lends_back: bool) -> list[Span]:
    first, last = _days(left), _days(right)
    lent = left.named | {"week"} if first.weekdays[0] is not None else left.named  # "Next Monday to Friday"
    forward = last.within is not None and (last.within in lent or days.is_today(first, now))
    backward = first.within is not None and ((lends_back and first.within in right.named) or days.is_today(last, now))
    if forward and backward:  # The end that says more leads: "Jan 4 to the 8th", "the 4th to Jan 8".
        forward = _CYCLES[first.within or ""] >= _CYCLES[last.within or ""]
    if forward or backward:
        lead, other = (first, last) if forward else (last, first)
        picks = tuple(_lend(a, b, other.within or "", forward) for a in lead.picks for b in other.picks)
        spans = readings(lead._replace(picks=picks, weekdays=(first.weekdays[0], last.weekdays[1])), now)
    else:
        spans = [Span(a.start, b.end) for a in _settled(first, now, "start") for b in _settled(last, now, "end")]
    ordered = [span for span in spans if span.start <= span.end]
    if not ordered:
        raise Unclear(f"ends before it starts: {spans[0]}")
    # Which way round 03/04 is meant must not be inferred from the order of the ends: they may have been swapped.
    if len(ordered) < len(spans) and (forward or backward):
        return spans
    return ordered


def _settled(named: Days, now: Now, side: str) -> list[Span]:
    spans = readings(named, now)
    return spans if named.within and len(named.picks) == 1 else [only(spans, str, f"its {side}")]


def _lend(lead: Pick, other: Pick, within: str, forward: bool) -> Pick:
    """One end is found as the nearest to the other: "Dec 20, 2026 to Jan 5" ends in 2027."""

    def pick(around: Span) -> Span:
        known = lead(around)
        origin = known.start if forward else known.end
        found = other(period(within, origin))
        wraps = found.end < known.start if forward else found.start > known.end
        # "June 10 to June 5" and "June 10 to the 5th" are slips, not ranges of a year or a month.
        if wraps and (within == "week" or (within == "year" and found.start.month != origin.month)):
            found = nearest(other, within, origin, 1 if forward else -1)
        start, end = (known.start, found.end) if forward else (found.start, known.end)
        return Span(start, end)

    return pick
