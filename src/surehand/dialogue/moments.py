"""Time phrases inside a sentence, and times that are told a piece at a time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any

from surehand.dialogue.shifts import SHIFT
from surehand.dialogue.tokens import Token, covered, fold, has_han, tokens_of
from surehand.phrases.times import clock, days, durations, ranges
from surehand.phrases.times.days import Now
from surehand.phrases.times.refusals import Unreadable
from surehand.phrases.times.scanner import Phrase, parse
from surehand.phrases.times.spans import period
from surehand.phrases.times.spelling import respell
from surehand.phrases.unclear import Unclear

_ANY_DAY = Now(datetime(2024, 1, 10, tzinfo=UTC), None)  # Whether words are a time does not depend on the day.
_LONGEST = 24
# The grammar is tried only on runs of these, since trying it on every stretch of a message would be slow.
_TIMELY = re.compile(
    r"\d+|[-:/.~,+]|[零〇一二两三四五六七八九十廿百半今明后後昨前大本这這上下个個周週星期礼拜天日月年号號点點时時分秒钟鐘刻整早晚午中"
    r"凌晨傍夜里间清末初底季度第最近过去未来内之以到至从在现当小头差的份旬全今迄止截起自目为]"
    r"|(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun|to|yester)(?:day)?(?:'s)?|(?:tomorrow|tonight)(?:'s)?"
    r"|jan\w*|feb\w*|mar(?:ch)?|apr\w*|may|june?|july?|aug\w*|sep\w*|oct\w*|nov\w*|dec\w*|\w+(?:teen|ty|th)|st|nd|rd"
    r"|th"
    r"|(?:sec(?:ond)?|min(?:ute)?|h(?:ou)?r|day|week(?:end)?|fortnight|month|quarter|year|night)'?s?|[ahmpqtz]|[ap]m"
    r"|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|first|third|half|an|and|at|on|in|of|the|from"
    r"|this|next|last|past|previous|coming|ago|later|after|before|between|until|till|through|since|now|end|start"
    r"|so|far|ytd|mtd|qtd|full|beginning|morning|afternoon|evening|noon|midday|midnight|o'clock|date"
)
_NO_EDGE = re.compile(r"[-:/.~,+的]|and|of|to|for")
_ZONE = re.compile(r" ?(?:(?:utc|gmt)(?:[+-]\d\d?(?::\d\d)?)?|[ecmp][sd]?t|[bij]st|ces?t|\w+(?: \w+)? time)\b")
_BEFORE = re.compile(r"(?:农历|阴历|每个?|every |(?:北京|东京|纽约|伦敦|美东|美西)时间)$")
# These are times, though none that can be read. To pass over them would answer for another day.
_UNREAD = re.compile(
    r"(?:元旦|国庆|中秋|端午|清明|圣诞|元宵)节?|春节|除夕|劳动节|过几天|过两天|这几天|前几天|改天|[待等过一]会儿?|每天"
    r"|\b(?:christmas|easter|thanksgiving|halloween|new year(?:'s)?)(?: eve| day)?\b|\bin a (?:few|couple of) \w+s\b"
)
_REPEATING = re.compile(
    r"每(?:隔?[\d一二两三四五六七八九十]*个?)(?:工作日|星期|礼拜|小时|[天日晚早周月年])|天天|隔天|工作日"
    r"|\b(?:every|each) (?:other |single |\w+ (?=\w+s\b))?"
    r"(?:\w*day|morning|afternoon|evening|night|week|month|year|hour)s?\b"
    r"|\b(?:on )?(?:everyday|daily|nightly|weekly|monthly|yearly|weekends"
    r"|(?:week|mon|tues|wednes|thurs|fri|satur|sun)days)"
    r"(?= (?:at|to|on|from)\b|\W*$|,| \d)"
)
# Words of time that the grammar does not read by themselves. No name is made of them.
OF_TIME = re.compile(
    rf"{_REPEATING.pattern}|同期|[上中下]旬|节?假[日期]|[淡旺]季|[春夏秋冬][天季]|最近|近期|[之以][前后]|双十[一二]"
    r"|\b(?:(?:week|mon|tues|wednes|thurs|fri|satur|sun)days|weekends|(?:day|week|month|quarter|year|hour)s?|holidays?"
    r"|before|after|until|since|previous|next|last|ago|later|earlier|lately|recently)\b"
)
_LINK = re.compile(r" ?(?:[到至~–—-]|(?<= )(?:to|until|till)(?= )) ?")
_FROM = re.compile(r"\bfrom |从")
_BARE_HOUR = re.compile(r"(?:(?<![\d:./点月-])\d\d?|(?<=[午上晨晚天])[一二两三四五六七八九十]+)$")
_MOST_LINKS = 8
_NEAR_HOURS = 2
_HALF_A_DAY = timedelta(hours=12)
_DOUBTFUL = re.compile(
    r"(?!in 20\d\d)(?:in |on |the )*(?:[\d.-]{1,5}|.|may|march|sun|sat|wed|first|second|third|一点|中间)"
)
_RANK = re.compile(r"(?<!\d )(?:first|second|third) (?!please|then|in|at|to|for|and|instead)[a-z]")  # "Second class"
_PARTICLE = re.compile(r"(?:on|in) (?:to(?:day|morrow|night)|at|in|on)\b")  # "Turn it on tomorrow"
_COUNT = re.compile(
    r"for (?:\d+|one|two|three|four|five|six|seven|eight|nine|ten) (?:to[nmd]|this|next|on|at|in|\w+day)"
)
# These only begin as a time does: a greeting, the small words in 看一下周五 and 加一个周五的会, a name or a room.
_LOOKS_TIMELY = re.compile(
    r"good (?:morning|afternoon|evening)|(?:早上|[上中下]午|晚上)好(?![不吗])"
    r"|\d+(?:st|nd|rd|th) (?:floor|ave(?:nue)?|street|grade|birthday|anniversary|century|edition|place|one)\b"
    r"|(?<=[张李王赵])[三四五六](?=周[一二三四五六日末])"
    r"|(?<![周期拜十])一下(?!午)|(?<=[查看问])下(?=\d)"
    r"|(?<![下上这每])一个(?=(?:周|星期|礼拜)[一二三四五六日末]|[周月年][会报度例])|(?:\d+|[一二三四五六七八九十]+)号(?=会议室|[楼线门厅房])"
)
_PARTS = {
    clock.MORNING: "上午",
    clock.EARLY: "早上",
    clock.MIDDAY: "中午",
    clock.AFTERNOON: "下午",
    clock.DUSK: "傍晚",
    clock.SMALL_HOURS: "凌晨",
}


def times_in(text: str, tokens: list[Token]) -> Iterator[tuple[int, int, str, bool]]:
    """Each longest phrase: its offsets, "moment" or "duration", and whether it may well be something else."""
    folded, at = fold(text), 0
    others = covered(tokens, _LOOKS_TIMELY, folded)
    timely = [not other and _TIMELY.fullmatch(token.word) for token, other in zip(tokens, others, strict=True)]
    unread = {found.start(): found.end() for found in (*_UNREAD.finditer(folded), *SHIFT.finditer(folded))}
    while at < len(tokens):
        start, end, kind, stop = tokens[at].start, 0, None, at
        while stop < min(len(tokens), at + _LONGEST) and timely[stop]:
            stop += 1
        is_count = _COUNT.match(folded, max(start - 4, 0)) and start >= 4  # "A table for two tonight"
        if not (_NO_EDGE.fullmatch(tokens[at].word) or is_count or _PARTICLE.match(folded, start)):
            for last in reversed(tokens[at:stop]):
                if not (_NO_EDGE.fullmatch(last.word) or _RANK.match(folded, last.start)) and (
                    kind := _kind(said := folded[start : last.end].removesuffix("'s"))
                ):
                    end = start + len(said)
                    break
        if unread.get(start, 0) > end:
            end, kind = unread[start], "moment"
        if kind:
            doubtful = _DOUBTFUL.fullmatch(folded, start, end) is not None
            zone, before = _ZONE.match(folded, end), _BEFORE.search(folded, max(start - 8, 0), start)
            if zone and (not zone[0].endswith("time") or _kind(folded[start : zone.end()])):
                end = zone.end()
            yield before.start() if before else start, end, kind, doubtful
        at += 1
        while at < len(tokens) and tokens[at].start < end:
            at += 1


def unread_beside(folded: str, start: int, end: int, said: str) -> Iterator[tuple[int, int]]:
    """The words that put an hour on days which cannot be read, as 每天 or 中秋节 does with 上午9点."""
    if not (phrase := _phrase(said, _ANY_DAY.instant, None)):
        return
    for found in (*_REPEATING.finditer(folded), *(() if phrase.days or phrase.elapsed else _UNREAD.finditer(folded))):
        is_last = not re.search(r"\w", folded[found.end() :])
        is_before = found.end() <= start and not (phrase.days and folded[found.end() : start].strip(" ,的"))
        if is_before or is_last or (found[0].isascii() and folded[end : found.start()] == " "):
            yield found.span()


def hours_in(text: str) -> tuple[int, int, int, str, str] | None:
    """A stretch from one hour to another: the offsets of its start, its link and its end, and the two phrases."""
    folded = fold(text)
    for link in islice(_LINK.finditer(folded), _MOST_LINKS):
        # "From" parts the day from the hour, and the grammar reads them only together.
        left, right = _FROM.sub(lambda found: " " * len(found[0]), folded[: link.start()]), text[link.end() :]
        if link[0] == "-" and re.search(r"\dt\d|:\d\d:", left):  # The zone of 2027-01-05T14:00-05:00.
            continue
        if hour := _BARE_HOUR.search(left):  # "2-4pm", 下午2到4点
            left += "点" if has_han(right[:3]) else ":00" + _shared_meridiem(hour[0], fold(right))
        starts = [start for start, end, _, _ in times_in(left, tokens_of(left)) if end == len(left)]
        ends = [end for start, end, _, _ in times_in(right, tokens_of(right)) if start == 0]
        if starts and (end := len(right) if right.isdigit() else next(iter(ends), 0)):
            first, last = " ".join(left[starts[0] :].split()), f"at {right}" if right.isdigit() else right[:end]
            if all((phrase := _phrase(each, _ANY_DAY.instant, None)) and phrase.clock for each in (first, last)):
                leads = (found.start() for found in _FROM.finditer(folded) if found.end() == starts[0])
                return next(leads, starts[0]), link.start(), link.end() + end, first, last
    return None


def _shared_meridiem(hour: str, end: str) -> str:
    """The "pm" of "2-4pm" is the start's too. That of "11-1pm" is not."""
    found = re.match(r"(\d\d?)(?::\d\d)? ?([ap]m)", end)
    return found[2] if found and hour.isdigit() and int(hour) % 12 < int(found[1]) % 12 else ""


def hour_after(text: str, start: datetime) -> str | None:
    """The time that the "1点" of 11点到1点 names: the next after the start. None if that is unlikely to be meant."""
    if not (phrase := _phrase(text, start, None)) or phrase.days or phrase.zones or not phrase.clock:
        return text
    with suppress(Unclear, OverflowError):
        midnight = datetime.combine(start.date(), time())
        hours = clock.since_midnight(phrase.clock, phrase.part)
        start = start.replace(tzinfo=None)
        end = min(at for day in (0, 1) for hour in hours if (at := midnight + timedelta(day) + hour) > start)
        return end.isoformat() if end.date() == start.date() or end - start < _HALF_A_DAY else None
    return None


@lru_cache(maxsize=4096)
def _kind(text: str) -> str | None:
    with suppress(ValueError, OverflowError):
        plain = respell(text)
        with suppress(Unclear):
            durations.to_timedelta(plain)
            if not re.match(r"in |\d+[点日号]", plain):
                return "duration"
        for reader in (parse, ranges.to_range):
            try:
                reader(plain, _ANY_DAY)
            except Unreadable:
                continue
            except Unclear:
                pass
            return "moment"
    return None


def day_in(text: str, now: datetime, prefer: str | None) -> str | None:
    """The one day of a phrase that may also name an hour, as ISO 8601."""
    phrase = _phrase(text, now, prefer)
    if phrase and phrase.days and not phrase.elapsed:
        with suppress(ValueError, OverflowError):
            spans = days.readings(phrase.days, Now(now, prefer))
            return spans[0].start.isoformat() if len(spans) == 1 and spans[0].start == spans[0].end else None
    return None


def after_day(new: str, old: str, now: datetime, prefer: str | None) -> str:
    """A day that follows another. Empty if it is unclear, as "Friday" is after next week's Monday."""
    phrase, day = _phrase(new, now, prefer), day_in(new, now, prefer)
    if phrase and phrase.part and not phrase.days:  # "And in the evening?"
        return old
    is_weekday = phrase and phrase.days and phrase.days.within == "week"
    if is_weekday and day and prefer == "future" and period("week", date.fromisoformat(old)).start.isoformat() > day:
        return ""
    return day or new


def after_period(new: str, old: dict[str, str], now: datetime) -> str:
    """A period that follows another: "April" after March 2025 is in 2025. Empty if it may be a part of the other."""
    phrase = _phrase(new, now, None)
    within = phrase.days.within if phrase and phrase.days else None
    age = now.date() - date.fromisoformat(old["start"])
    if within == "year" and age.days > 366:
        return f"{old['start'][:4]}年{new}" if has_han(new) else f"{new} {old['start'][:4]}"
    return "" if within in ("week", "month") and age.days > (14 if within == "week" else 31) else new


def completed(new: str, old: Any, now: datetime, prefer: str | None) -> str:
    """A date and time, with what `new` leaves out taken from `old`: an earlier phrase, or a value in ISO 8601."""
    new = {"am": "上午", "pm": "下午"}.get(re.sub(r"\W", "", fold(new)), new)
    after, before = _phrase(new, now, prefer), _phrase(str(old), now, prefer)
    if not after or not before or after.elapsed or before.elapsed:
        return new
    day = "" if after.days else day_in(old, now, prefer) or ""
    if before.days and not after.days and not day:
        return f"{old} {new}"
    part = _part_of_day(after, before)
    hour = _hour_kept(after, before)
    return " ".join(filter(None, (day, new, part, hour) if after.days else (day, part, new, hour)))


def _part_of_day(new: Phrase, old: Phrase) -> str:
    """The 上午 or 下午 that a new time leaves out, if the old one tells."""
    if new.part or (new.clock and (new.clock.style in ("am", "pm", "24h") or new.clock.hour > 12)):
        return ""
    if new.clock and old.clock and old.clock.style == "24h" and not new.days:
        for hour in (new.clock.hour % 12, new.clock.hour % 12 + 12):  # "Make it 4" is near the 15:00 that it corrects.
            if abs(hour - old.clock.hour) <= _NEAR_HOURS and hour not in (0, 12):
                return "上午" if hour < 12 else "下午"
    return _PARTS.get(old.part, "晚上") if old.part else ""


def _hour_kept(new: Phrase, old: Phrase) -> str:
    """The old time's hour, in the style that it was said in, if the new one has none."""
    told = old.clock
    if not told or new.clock or (new.part and told.style not in ("spoken", "short")):
        return ""
    hours, minutes = divmod(int(told.hour * 60 + told.past.total_seconds() // 60), 60)
    if told.style == "24h":
        return f"{hours:02}:{minutes:02}"
    if told.style == "spoken":
        return f"{hours}点{minutes}分"
    return f"{hours}:{minutes:02}" + (told.style if told.style in ("am", "pm") else "")


def _phrase(text: str, now: datetime, prefer: str | None) -> Phrase | None:
    try:
        return parse(respell(text), Now(now, prefer))
    except (ValueError, OverflowError):
        return None


def are_halves(one: str, other: str) -> bool:
    """Whether one phrase names only the day and the other only the time."""
    return {_half(one), _half(other)} == {"date", "time"}


def day_and_hour(text: str) -> list[tuple[tuple[int, int], str]]:
    """The offsets of a phrase's "date" and of its "time", for a skill that takes them apart."""
    if half := _half(text):
        return [((0, len(text)), half)]
    for before, token in pairwise(tokens_of(text)):
        one, other = text[: before.end], text[token.start :]
        if are_halves(one, other):
            return [((0, before.end), _half(one) or ""), ((token.start, len(text)), _half(other) or "")]
    return []


def _half(text: str) -> str | None:
    phrase = _phrase(text, _ANY_DAY.instant, None)
    if not phrase or phrase.elapsed or (phrase.days and phrase.clock):
        return None
    return "date" if phrase.days else "time"
