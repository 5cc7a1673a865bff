"""Rules for Chinese. Numbers are in digits by now, 星期三 is 周3, and the first rule that matches wins."""

import re

from surehand.phrases.times import clock, days
from surehand.phrases.times.days import Now
from surehand.phrases.times.durations import AMOUNT, shift
from surehand.phrases.times.rules import Piece, Rule, recent, remaining

_UNITS = {"天": "day", "日": "day", "周": "week", "月": "month", "季度": "quarter", "季": "quarter", "年": "year"}
_OFFSETS = {"大前": -3, "前": -2, "昨": -1, "去": -1, "今": 0, "明": 1, "后": 2, "大后": 3, "大大后": 4, "大大前": -4}
_PARTS = {
    word: part
    for words, part in (
        ("凌晨", clock.SMALL_HOURS),
        ("上午 早上 早晨 清晨 清早 早间 1早 早", clock.MORNING),
        ("中午 正午", clock.MIDDAY),
        ("下午 午后", clock.AFTERNOON),
        ("傍晚 黄昏", clock.DUSK),
        ("晚上 晚间 夜里 夜间 夜晚 深夜 晚", clock.NIGHT),
        ("半夜 午夜", clock.MIDNIGHT),
    )
    for word in words.split()
}
_HALVES = {"上": (1, 15), "下": (16, 31)}
_THIRDS = {"上": (1, 10), "中": (11, 20), "下": (21, 31)}

_UNIT = "周|月|季度|季|年"
_WEEKDAY = r"周([1-7])(?!\d)"
_HOUR = r"(\d\d?)[点时]钟?"
_MINUTES = r"(?:(\d\d?)分钟?|([13])刻钟?|(\d\d?))"


def _relative(word: str, unit: str, now: Now) -> list[Piece]:
    return [days.relative(_UNITS[unit], word.count("下") - word.count("上"), now)]


def _day_and_part(match: re.Match[str], now: Now) -> list[Piece]:
    return [days.relative("day", _OFFSETS[match[1]], now), clock.MORNING if match[2] else clock.TONIGHT]


def _clock(match: re.Match[str], _: Now) -> list[Piece]:
    hour, half, quarters, minute, second, unmarked = match.groups()
    return [clock.clock(hour, 30 if half else 15 * int(quarters) if quarters else minute or unmarked, second)]


def _short_of(hour: str, minute: str | None, quarters: str | None, unmarked: str | None) -> list[Piece]:
    return [clock.clock(hour, -(15 * int(quarters) if quarters else int(minute or unmarked or 0)))]


def _within(match: re.Match[str], now: Now) -> list[Piece]:
    # 三天内 looks back in a search as readily as it looks ahead in a deadline.
    signs = {"future": [1], "past": [-1]}.get(now.prefer or "", [-1, 1])
    return [days.fixed("stretch", *(recent(match[1], sign, now) for sign in signs))]


def _edge(match: re.Match[str], _: Now) -> list[Piece]:
    return [days.edge(match[2] != "初", _UNITS[match[1] or "月"])._replace(current=True, rough=match[2] == "初")]


RULES: tuple[Rule, ...] = (
    # 去年今天: the present day or month, in another period
    (r"(?<=年)的?今[天日]", lambda m, now: [days.month_day((now.today.month, now.today.day))]),
    (r"(?<=月)的?今[天日]", lambda m, now: [days.day(now.today.day)]),
    (r"(?<=周)的?今[天日]", lambda m, now: [days.weekday(now.today.weekday())]),
    (r"(?<=[年的])(?:本|这个)月", lambda m, now: [days.month(now.today.month)]),
    # Named from now
    (
        r"(?:本|这个?|今)(周|月|季度|年)(?:剩余|剩下|余下)的?(?:时间|日子)",
        lambda m, now: [remaining(_UNITS[m[1]], now)],
    ),
    (r"(大{0,2}[前后]|[昨今明])(?:[天日]|儿个?)", lambda m, now: [days.relative("day", _OFFSETS[m[1]], now)]),
    (r"本日", lambda m, now: [days.relative("day", 0, now)]),
    (r"(大?[前后]|[去今明])年", lambda m, now: [days.relative("year", _OFFSETS[m[1]], now)]),
    (r"([前昨今明])(?:(早上?|晨)|晚上?|夜)", _day_and_part),
    (r"这个?时候|这个时间|(?<=[天日的])(?:此时|此刻|现在)", lambda m, now: [clock.same_time(now.instant)]),
    (r"现在|此刻|此时|当前时间|当前$|立即|立刻", lambda m, _: [shift("0s", 1)]),
    (
        rf"([上下])1个{_WEEKDAY}",
        lambda m, now: [days.adjacent(days.weekday(int(m[2]) - 1), 1 if m[1] == "下" else -1, now)],
    ),
    (r"(上{1,3}|下{1,3}|这|本)个?(?=周[1-7](?!\d)|周末)", lambda m, now: _relative(m[1], "周", now)),
    (rf"(上{{1,3}}|下{{1,3}}|这|本|当前)1?个?({_UNIT})(?:度|份)?", lambda m, now: _relative(m[1], m[2], now)),
    # Counted from now. 5日前 is also "before the 5th", 2020年后 "after 2020", and 过两天 "one of these days".
    (
        rf"(?!\d+日|\d{{4}}年)({AMOUNT})[之以]?([前后])",
        lambda m, _: [shift(m[1], 1 if m[2] == "后" else -1, anchored=m.string.endswith("的", 0, m.start()))],
    ),
    (rf"再?过(?!2天)({AMOUNT})", lambda m, _: [shift(m[1], 1)]),
    (r"(?<=.)([前后])1天", lambda m, _: [shift("1天", 1 if m[1] == "后" else -1, anchored=True)]),
    (
        rf"(?:(最近|近|过去)|未来|今后|接下来)的?({AMOUNT})(?:[之以]?内|以?来)?",
        lambda m, now: [days.fixed("stretch", recent(m[2], -1 if m[1] else 1, now))],
    ),
    (rf"(?!\d{{4}}年)({AMOUNT})[之以]?内", _within),
    # The calendar
    (r"([12]\d\d0|\d0)年代", lambda m, now: [days.decade(days.full_year(m[1], now))]),
    # On its own, 10年 is as likely to be ten years.
    (
        r"(?:公元(?=\d{3}))?(\d{4}|(?<=公元)\d{3}|0\d"
        r"|\d\d(?=年(?:度|的?(?:\d\d?[月季]|第|[上下]半年|q\d|[底末初]))))年度?",
        lambda m, now: [days.year(days.full_year(m[1], now))],
    ),
    (r"(\d\d?)月(\d\d?)(?:[日号]|(?![点时:\d]))", lambda m, _: [days.month_day((int(m[1]), int(m[2])))]),
    (r"(\d\d?)月份?", lambda m, _: [days.month(int(m[1]))]),
    (r"(\d\d?)(?:[日号]|(?<=月\d)$|(?<=月\d\d)$)", lambda m, _: [days.day(int(m[1]))]),
    (_WEEKDAY, lambda m, _: [days.weekday(int(m[1]) - 1)]),
    (r"周末", lambda m, _: [days.WEEKEND]),
    # Parts of a period
    (rf"(?:第(\d)|最后1)个{_WEEKDAY}", lambda m, _: [days.nth_weekday(int(m[2]) - 1, int(m[1] or -1))]),
    (
        r"第(\d{1,3})个?(周|月|季度|季)|(?<=.)第(\d{1,3})(天)",
        lambda m, _: [days.nth(_UNITS[m[2] or m[4]], int(m[1] or m[3]))],
    ),
    (r"([1-4])季度", lambda m, _: [days.nth("quarter", int(m[1]))]),
    (
        r"(?<=.)(前|头|最后)(\d\d?)个?(天|周|月|季度)",
        lambda m, _: [days.nth(_UNITS[m[3]], -1 if m[1] == "最后" else 1, int(m[2]))],
    ),
    (r"([上下])半年", lambda m, _: [days.nth("half", 1 if m[1] == "上" else 2)._replace(current=True)]),
    (r"(?<=[年的])([前后])半年", lambda m, _: [days.nth("half", 1 if m[1] == "前" else 2)]),
    (r"([上下])半个?月", lambda m, _: [days.days_in("month", *_HALVES[m[1]])._replace(current=True)]),
    (r"([上中下])旬", lambda m, _: [days.days_in("month", *_THIRDS[m[1]])]),
    (r"(月|季度|季|年|(?<=[月度季年]))([底末初])", _edge),
    # Times of day
    (rf"差{_MINUTES}{_HOUR}", lambda m, _: _short_of(m[4], m[1], m[2], m[3])),
    (rf"{_HOUR}差{_MINUTES}", lambda m, _: _short_of(*m.groups())),
    (rf"{_HOUR}(?:整|(半)钟?|过?([13])刻|过?(?:0 )?(\d\d?)分(?:(\d\d?)秒)?|(\d\d))?", _clock),
    (r"午夜$", lambda m, _: [clock.Clock(12, style="midnight")]),
    (r"正午$", lambda m, _: [clock.Clock(12, style="pm")]),
    ("|".join(_PARTS), lambda m, _: [_PARTS[m[0]]]),
    # Words that only join the pieces
    (
        r"的(?=.)|^[在于]|(?<=[年月周度])(?:全年|全月|整月|内)|(?<=\d{4})全年|全天$|(?<=[日号])[这那当]天|(?<=\d)号",
        lambda m, _: [],
    ),
)
