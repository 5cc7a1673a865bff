"""Times that are told from the last one: "the previous month", 去年同期, "the day after"."""

import re
from datetime import date, datetime, timedelta
from typing import Any

from surehand.arguments.moments import read_moment
from surehand.phrases.numbers import read_number
from surehand.phrases.times.spans import DAY, MONTHS_IN, Span, add_months, period
from surehand.phrases.unclear import Unclear

_UNITS = {"天": "day", "日": "day", "周": "week", "星期": "week", "月": "month", "季度": "quarter", "年": "year"}
_UNIT = r"day|week|month|quarter|year|天|日|周|星期|月|季度|年"
_COUNT = r"[1-9]\d?|one|two|three|four|five|six|[一两二三四五六]"
# As long as the last period, and just before it.
_STRETCH = (
    rf"\b(?:the )?(?:previous|prior|preceding) (?:{_COUNT}) (?:day|week)s\b"
    rf"|\bthe (?:{_COUNT}) (?:day|week)s before(?: that\b|(?=\W*$))|(?:之|再往?)前的?(?:{_COUNT})[天周]"
)
SHIFT = re.compile(
    rf"\b(?:the )?same (?:period|time|{_UNIT}) (?:of |in )?(?:last|the previous) (?:{_UNIT})\b"
    rf"|\b(?:the )?(?:previous|prior|preceding|following|(?<=the )next) (?:period|one|{_UNIT})\b"
    rf"|\b(?:the|a|{_COUNT}) (?:period|one|{_UNIT})s? (?:(?:before|after)(?: that\b|(?=\W*$))|earlier\b|prior\b)"
    rf"|{_STRETCH}|去年的?(?:这个?时候|同一?天)"
    rf"|\b(?:(?:the )?same (?:period|time|{_UNIT}) )?(?:a|one) year ago\b"
    rf"|\bthis time last (?:{_UNIT})\b|\b(?:go )?back (?:one more|another|a|{_COUNT}) (?:{_UNIT})s?\b"
    rf"|\b(?:before|after) that\b|(?:去|上一?个?)(?:{_UNIT})的?同(?:期|一?时[期间段]|一?个?月)"
    rf"|再(?:往?[前后]推?|[上下])(?:{_COUNT})?个?(?:{_UNIT})|往[前后]推?(?:{_COUNT})个?(?:{_UNIT})"
    rf"|(?:之?[前后]|[上下])一个?(?:{_UNIT})|再(?:往[前后]|之前)|第二天|次日"
)
_EARLIER = rf"{SHIFT.pattern}|last (?:{_UNIT})\b|yesterday|[去前]年|昨天|上个?(?:{_UNIT})"
# "Compared to last year". The time is the last group.
BASELINE = re.compile(
    r"\b(?:compared? (?:it |that )?(?:to|with)|vs\.?|versus|against"
    rf"|(?:up or down|higher|lower|better|worse) (?:on|from|than)) ({_EARLIER})"
    rf"|(?:[跟和与同]|相?比起?|对比)({_EARLIER})(?:相?比较?|对比|[多少高低](?!少)|(?![\d一二三四五六七八九十第的]))"
)
COMPARING = re.compile("环比.*同比|同比.*环比|previous period.*year before", re.DOTALL)
"""What a skill says of itself if its answer has both of the usual comparisons."""
_AHEAD = re.compile("following|next|after|[后下次]|第二")
_KEEPS_LENGTH = re.compile("same|this|back|ago|同|时候|earlier|year (?:before|prior)|往")


def shifted(phrase: str, last: Any) -> str | None:
    """The day or the range that a `SHIFT` names, in ISO 8601. `last` is the value that it is told from.

    None if that is unclear, as "the previous month" is after a week.
    """
    ends = (last["start"], last["end"]) if isinstance(last, dict) else (last, last)
    span = Span(*map(date.fromisoformat, ends))
    sign = 1 if _AHEAD.search(phrase) else -1
    counted = re.search(rf"(?<![第同])({_COUNT})[ 个]?(?:{_UNIT})", phrase)
    steps = sign * (int(read_number(counted[1])) if counted else 1)
    named = re.findall(_UNIT, phrase)
    whole = next((unit for unit in _UNITS.values() if period(unit, span.start) == span), None)
    unit = _UNITS.get(named[0 if "同" in phrase else -1], named[-1]) if named else whole
    if re.fullmatch(_STRETCH, phrase):
        if -steps * (DAY if unit == "day" else 7 * DAY) != span.end - span.start + DAY:
            return None
    elif unit != whole and not _KEEPS_LENGTH.search(phrase):
        return None
    try:
        if unit in MONTHS_IN:
            start, end = (add_months(day, steps * MONTHS_IN[unit], clamp=True) for day in span)
            is_whole_months = span.start.day == 1 and (span.end + DAY).day == 1
            end = period("month", end).end if is_whole_months else end
        else:
            length = {"day": DAY, "week": timedelta(7)}.get(unit or "", span.end - span.start + DAY)
            start, end = (day + steps * length for day in span)
    except (ValueError, OverflowError):  # Past the end of the calendar.
        return None
    return str(Span(start, end))


def is_usual_baseline(phrase: str, period: dict[str, str] | None, now: datetime) -> bool:
    """Whether the phrase names the period just before this one, or the same days a year earlier."""
    is_recent = period is None or (now.date() - date.fromisoformat(period["start"])).days <= 366
    if re.fullmatch("(?:(?:the )?same (?:period|time) |this time )?last year|去年(?:同期)?", phrase) and is_recent:
        return True
    if period is None:
        return False
    usual = {shifted("the previous period", period), shifted("a year earlier", period)} - {None}
    if SHIFT.fullmatch(phrase):
        return shifted(phrase, period) in usual
    try:
        named = read_moment("date-range", phrase, now, "past")
    except Unclear:
        return False
    return str(Span(date.fromisoformat(named["start"]), date.fromisoformat(named["end"]))) in usual
