"""Numbers inside a sentence, each with its sign and its fraction."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from surehand.phrases.numbers import read_number
from surehand.phrases.unclear import Unclear

_SCALE = r"(?:hundred|thousand|[mb]illion|trillion)\b"
_WORD = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    rf"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|(?:a )?{_SCALE})\b"
)
_HAN = "零〇一二两三四五六七八九十百千万亿"
_DIGIT = r"[\d零一二两三四五六七八九]"
# A range or an approximation is taken whole, so that it is asked about and not read as its first number.
NUMBER = re.compile(
    rf"(?P<sign>(?<![a-z\d_-])[-−–﹣]|[负負]的? ?|零下 ?|minus |negative )?(?P<size>"
    rf"(?<![a-z\d.])\.?\d+(?:[,.~/^–-]\d+|e[+-]?\d+)*(?:k\b|(?: {_SCALE})+| [万亿]|[{_HAN}\d]*)[几多]?"
    rf"|几?[{_HAN}]+(?:点[{_HAN}]+)?[几多]?|\b{_WORD}(?:(?:[ -]|(?<=[dn]) and | point ){_WORD})*)"
)
MEASURE = re.compile(
    r"块钱|个人|分钟|小时|公斤|公里|[个位人张块元份杯件条只本台瓶次天晚间度岁斤米盒箱号楼倍%°]"
    r"| ?(?:people|persons?|guests?|dollars?|bucks|yuan|degrees?|percent|times|nights?|of (?:them|us))\b"
)
_UNIT = f"(?P<unit>{MEASURE.pattern})?"
# What follows a number and changes it. One with none of the named groups is not read, and so is asked about.
_TAILS = [
    re.compile(pattern)
    for pattern in (
        rf"{_UNIT} and a half {_SCALE}",
        rf"{_UNIT}(?P<half>半(?![糖价熟冰小个])| and a half\b| ?½)",
        rf"(?P<unit>[度米块元])(?P<tenths>{_DIGIT})[毛角]?+(?!{_DIGIT}|[{_HAN}分点月.:]|{MEASURE.pattern})",
        rf"(?P<unit>[度米块元斤])(?:{_DIGIT}|十)++(?:[毛角两分]{_DIGIT}*分?)?(?![点月.:]|{MEASURE.pattern})",
        r"(?P<unit>[度米块元斤岁])(?:多(?![少久大])|几)",
        rf"(?:又[{_HAN}\d]+)?分之[{_HAN}\d]+|(?: and)? \d+/\d+| ?[¼¾⅓⅔⅛²³]",
        rf"{_UNIT}(?: and (?:a|one|two|three))?[ -](?:third|quarter|fifth|tenth)s?\b(?= of| degree|$)",
        r"(?P<unit> dollars?| bucks| euros?| pounds?)(?:(?: and)? [\w-]+ (?:cents?|pence)| \d\d(?= to |$))\b",
    )
]
_BELOW = re.compile(
    r"(?P<unit> ?degrees?|°)?(?: ?[cf]| celsius| fahrenheit)? below"
    r"(?: (?:zero|0)\b|(?P<vague> freezing|(?= to | in |\W*$)))"
)
_LOOSE = re.compile(r"(?:(?<![a-z\d])[-−–] |(?<![a-z])(?:half|a quarter|a third) (?:of )?)$")


class Amount(NamedTuple):
    """A number and the words that belong to it.

    Attributes:
        said: What to read. Where the words have no one reading, it is those words, or None.
        unit: The unit that stands inside those words, as 度 does in 36度半.
    """

    start: int
    end: int
    said: str | None
    unit: str = ""


def amounts_in(folded: str) -> Iterator[Amount]:
    end = 0
    while found := NUMBER.search(folded, end):
        tail = next(filter(None, (each.match(folded, found.end()) for each in _TAILS)), None)
        start, end = found.start(), (tail or found).end()
        below = _BELOW.match(folded, end)
        end = below.end() if below else end
        loose = _LOOSE.search(folded, max(start - 16, 0), start)
        start = loose.start() if loose else start
        said = folded[start:end] if loose else _exact(found, tail, below) or folded[start:end]
        units = (each.groupdict().get("unit") for each in (tail, below) if each)
        is_dash = loose is not None and not loose[0][0].isalpha()  # In "Tom - 25" it may be a sign, or a pause.
        yield Amount(start, end, None if is_dash else said, next(filter(None, units), "").strip())


def _exact(number: re.Match[str], tail: re.Match[str] | None, below: re.Match[str] | None) -> str | None:
    size, parts = number["size"], tail.groupdict() if tail else {}
    if below and (number["sign"] or below["vague"] is not None):
        return None
    if tail:
        try:
            whole = read_number(size)
            part = Fraction(1, 2) if parts.get("half") else read_number(parts.get("tenths") or "") / 10
        except Unclear:
            return None
        if whole.denominator != 1 or (size.endswith(tuple("百千万亿")) and not parts.get("unit")):
            return None
        size = f"{whole}.{part * 10}"
    return f"-{size}" if number["sign"] or below else size
