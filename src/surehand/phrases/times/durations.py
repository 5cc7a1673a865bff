"""Lengths of time: on their own, and as the count in "3 days ago" or 最近三个月."""

from datetime import timedelta
from fractions import Fraction
from typing import NamedTuple

from surehand.phrases.times.refusals import Missing, Unreadable
from surehand.phrases.times.spelling import compiled
from surehand.phrases.unclear import Unclear

# Longest first: a phrase must name its units in this order, which refuses "5 minutes 10 minutes".
_UNITS: tuple[tuple[str, str, int | Fraction], ...] = (
    ("years year yrs yr y 年", "months", 12),
    ("quarters quarter 个季度 季度", "months", 3),
    ("months month mos mo 个月", "months", 1),
    ("fortnights fortnight", "days", 14),
    ("weeks week wks wk w 个周 周", "days", 7),
    ("days day d 天 日", "days", 1),
    ("hours hour hrs hr h 个小时 小时 个钟头 钟头", "seconds", 3600),
    ("刻钟", "seconds", 900),
    ("minutes minute mins min m 分钟 分", "seconds", 60),
    ("seconds second secs sec s 秒钟 秒", "seconds", 1),
    ("milliseconds millisecond ms 毫秒", "seconds", Fraction(1, 1000)),
)
_RANKS = {word: rank for rank, (words, _, _) in enumerate(_UNITS) for word in words.split()}
_WORD = "|".join(sorted(_RANKS, key=len, reverse=True))
_COUNT = r"\d+(?:\.\d+)?"
_TERM = rf"{_COUNT}[ -]?(?:{_WORD})(?![a-z])"
AMOUNT = rf"(?:{_TERM}(?:(?:,? and |,? |又)?{_TERM}){{0,5}})"
ISO = (
    rf"p(?=[\dt])(?:({_COUNT})y)?(?:({_COUNT})m)?(?:({_COUNT})w)?(?:({_COUNT})d)?"
    rf"(?:t(?=\d)(?:({_COUNT})h)?(?:({_COUNT})m)?(?:({_COUNT})s)?)?"
)


class Amount(NamedTuple):
    """Kept apart, because neither a month nor, across a change of clocks, a day has a fixed length."""

    months: int | Fraction = 0
    days: int | Fraction = 0
    seconds: int | Fraction = 0

    def whole(self) -> tuple[int, int]:
        """As months and days, for the calendar."""
        if self.seconds or self.months % 1 or self.days % 1:
            raise Unclear("is not a whole number of days or months")
        return int(self.months), int(self.days)

    def elapsed(self) -> timedelta:
        if self.months:
            raise Unclear("has no fixed length, as months and years vary: count in days or shorter units")
        try:
            return timedelta(microseconds=round((86400 * self.days + self.seconds) * 10**6))
        except OverflowError:
            raise Unclear("is out of range: it is too long a time") from None


class Shift(NamedTuple):
    """A move from now, or from the day that the rest of the phrase names."""

    amount: Amount
    sign: int
    anchored: bool = False
    timed: bool = False  # It counts hours or less, so it names an instant even when the count is 0.


def shift(text: str, sign: int, *, anchored: bool = False) -> Shift:
    terms = _terms(text)
    return Shift(_total(terms), sign, anchored, _UNITS[_RANKS[terms[-1][1]]][1] == "seconds")


def amount(text: str) -> Amount:
    """Read what `AMOUNT` or `ISO` matched."""
    if iso := compiled(ISO).fullmatch(text):
        units = ("y", "mo", "w", "d", "h", "m", "s")
        return _total([(count, unit) for count, unit in zip(iso.groups(), units, strict=True) if count])
    return _total(_terms(text))


def _terms(text: str) -> list[tuple[str, str]]:
    return compiled(rf"({_COUNT})[ -]?({_WORD})").findall(text)


def _total(terms: list[tuple[str, str]]) -> Amount:
    totals: dict[str, int | Fraction] = {}
    previous = -1
    for count, word in terms:
        if _RANKS[word] <= previous:
            raise Unreadable
        previous = _RANKS[word]
        _, field, size = _UNITS[previous]
        totals[field] = totals.get(field, 0) + size * (int(count) if count.isdigit() else Fraction(count))
    return Amount(**totals)


def to_timedelta(text: str) -> timedelta:
    sign = -1 if text.startswith("-") else 1
    body = text[1:] if text.startswith(("-", "+")) else text.removeprefix("for ")
    if compiled(rf"{AMOUNT}|{ISO}").fullmatch(body):
        return amount(body).elapsed() * sign
    if match := compiled(r"(?:(\d+) days?,? )?(\d+):(\d\d):(\d\d(?:\.\d+)?)").fullmatch(body):
        days, hours, minutes, seconds = (Fraction(group or 0) for group in match.groups())
        if minutes >= 60 or seconds >= 60:
            raise Missing("minutes and seconds run from 0 to 59")
        seconds += 3600 * hours + 60 * minutes
        # Python prints minus one hour as "-1 day, 23:00:00": there the sign belongs to the days alone.
        return Amount(0, sign * days, seconds if days else sign * seconds).elapsed()
    if match := compiled(r"(\d+):([0-5]\d)").fullmatch(body):
        large, small = map(int, match.groups())
        raise Unclear(f"is ambiguous: it could be PT{large}H{small}M or PT{large}M{small}S")
    if compiled(_COUNT).fullmatch(body):
        raise Unclear("has no unit, such as seconds, minutes, hours or days")
    raise Unreadable
