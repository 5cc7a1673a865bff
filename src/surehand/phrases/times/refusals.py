"""The clauses that say why a phrase is refused."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from surehand.phrases.unclear import Unclear

_T = TypeVar("_T")
_MOST_LISTED = 6


class Unreadable(Unclear):
    """The grammar does not cover the phrase. The entry point, which knows what was wanted, words the refusal."""


class Missing(Unclear):
    """The period has no such day, though another period may: not every February has a 29th."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"does not exist: {reason}")


def ambiguous(readings: Iterable[str], subject: str = "it") -> Unclear:
    *others, last = readings
    if len(others) > _MOST_LISTED:
        others, last = others[:_MOST_LISTED], f"{len(others) + 1 - _MOST_LISTED} more"
    return Unclear(f"is ambiguous: {subject} could be {', '.join(others)} or {last}")


def only(readings: Iterable[_T], show: Callable[[_T], str], subject: str = "it") -> _T:
    """The one reading, or a refusal that lists them all."""
    distinct = list(dict.fromkeys(readings))
    if len(distinct) > 1:
        raise ambiguous(sorted(map(show, distinct)), subject)
    return distinct[0]


# Looked at only after the grammar has failed, so a loose match costs no more than a less helpful message.
_REASONS = (
    (r"农历|阴历|旧历|正月|腊月|初\d|lunar", "uses the lunar calendar, which is not read"),
    (
        r"节|元旦|除夕|国庆|中秋|端午|清明|圣诞|christmas|xmas|easter\b|thanksgiving|halloween|holiday|new year",
        "names a holiday, and holidays are not read",
    ),
    (r"工作日|交易日|(business|working|work|trading) ?day", "counts working days, which depend on a local calendar"),
    (r"财年|fiscal|\bfy", "names a fiscal period, which depends on the organisation"),
    (
        r"同期|次日|当天|\b(same|that|following)\b|^(the )?(day (before|after)|(next|previous|prior) day)\b(?! [^a\d])",
        "refers to another period that it does not name",
    ),
    (r"\b(eod|cob)\b|end of (the )?(day|today|tomorrow)", "may mean the close of business or midnight: give the hour"),
    (r"或|\bor\b", "offers a choice, where one value is needed"),
    (
        r"左右|大概|(?<!纽)约|前后|差不多|几|多|\b(around|about|approx\w*|roughly|circa|few|several|couple|soon|early"
        r"|late|mid|sometime)\b|ish\b",
        "is approximate, where an exact value is needed",
    ),
    (
        r"(?<=.)\b([ecmp][sd]?t|[abijk]st|[cew]es?t|ae[sd]t|hkt|sgt|msk)\b",
        "names its zone by an abbreviation, and those have several meanings: use an offset or an IANA name",
    ),
    (r"^\d{9,13}(\.\d+)?$", "is a bare number, and numbers are not read as Unix timestamps"),
    (
        r"^\d\d?([-/.])(\d\d?|[a-z]{3})\1\d\d?(?![\d/.-])|^\d\d年\d\d?月|'\d\d$",
        "has no four-digit year, so its century and order would be a guess",
    ),
)


def why_unreadable(text: str, wanted: str) -> str:
    reasons = (reason for pattern, reason in _REASONS if re.search(pattern, text))
    return next(reasons, f"is not {wanted} that can be read")
