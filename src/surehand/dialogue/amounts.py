"""Numbers inside a sentence, each with its sign, its fraction and its unit."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from surehand.core.examples import Piece
from surehand.dialogue.fields import Field
from surehand.dialogue.tokens import fold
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


_SPELLINGS = {
    "money": r"""元|块钱?|人民币|yuan|rmb|cny|¥|￥ 美元|美金|dollars?|bucks?|usd|\$ 欧元|euros?|eur|€ 日元|yen|jpy|¥|￥
        英镑|pounds?|quid|gbp|£ 港[元币]|hkd 韩元|krw 毛钱?(?![巾衣笔毯豆])|角钱?
        美分|分钱|分(?![钟之以])|cents?|pence|penny""",
    "length": r"""公里|千米|km|kilomet(?:er|re)s? 米|m|met(?:er|re)s? 厘米|公分|cm|centimet(?:er|re)s?
        毫米|mm|millimet(?:er|re)s? 英里|miles?|mi 英尺|feet|foot|ft 英寸|inch(?:es)? yards?""",
    "mass": r"公斤|千克|kgs?|kilo(?:gram)?s? 克|g|grams? 毫克|mg 斤 吨|ton(?:ne)?s? 磅|pounds?|lbs? 盎司|ounces?|oz",
    "volume": r"升|l|lit(?:er|re)s? 毫升|ml|millilit(?:er|re)s? 加仑|gallons?",
    "data": r"kb|kilobytes? mb|megabytes? gb|gigabytes? tb|terabytes?",
    "time": r"""秒钟?|seconds|secs? 分钟|分(?![之以])|minutes?|mins? 个?小时|个钟头|hours?|hrs? 天|days?
        周|个?星期|weeks? 个月|months? 年|years?""",
    "count": r"dozen grand w bn",
}
# Whatever a number counts, it is seldom these, so they are asked about even where the skill names no unit.
_SELDOM = re.compile(r" ?(?:[毛角]钱?|美分|分钱|cents?|pence|penny|dozen|grand|w|bn)|m")
_SYMBOLS = tuple("$€£¥￥")


class Unit(NamedTuple):
    measures: str
    pattern: re.Pattern[str]


_UNITS = [
    Unit(measures, re.compile(rf" ?(?:{spelt})(?![a-z])"))
    for measures, units in _SPELLINGS.items()
    for spelt in units.split()
]
_NAMED = re.compile(r"(?<![a-z'])(?=[a-z]{2})|(?<=[(,:以])|(?<=单位)|(?<=单位[为是])")


class Units:
    """What the examples, the names and the descriptions of one skill's numbers say that they count.

    An amount in another unit is asked about, and never converted.
    """

    def __init__(self, fields: list[Field], examples: list[list[Piece]]) -> None:
        self._of = {field: _declared(field, examples) for field in fields if field.kind == "number"}
        words = (fold(word) for field in fields for word, _ in field.spellings)
        self._known = {unit for word in words for unit in _at(word, 0)[0]}.union(*self._of.values())

    def checked(self, amount: Amount, folded: str) -> tuple[Amount, list[Field]]:
        """An amount in a unit that is not the skill's gains that unit, and the fields that count the like."""
        start, end = amount.start, amount.end
        units, written = _at(amount.unit, 0) if amount.unit else _at(folded, end)
        end += 0 if amount.unit else len(written)
        if not units and folded.endswith(_SYMBOLS, 0, start):
            start -= 1
            units = _at(folded[start], 0)[0]
        kinds = {unit.measures for unit in units}
        alike = [field for field, own in self._of.items() if any(unit.measures in kinds for unit in own)]
        if self._known.intersection(units) or not (alike or _SELDOM.fullmatch(written)):
            return amount, []
        return Amount(start, end, folded[start:end], written), alike


def _at(folded: str, start: int) -> tuple[list[Unit], str]:
    """The units that the longest word there can name, and that word."""
    found = {unit: match[0] for unit in _UNITS if (match := unit.pattern.match(folded, start))}
    longest = max(found.values(), key=len, default="")
    return [unit for unit, word in found.items() if word == longest], longest


def _declared(field: Field, examples: list[list[Piece]]) -> set[Unit]:
    told = fold(f"{' '.join(field.labels)} {field.get('description', '')}")
    units = {unit for place in _NAMED.finditer(told) for unit in _at(told, place.start())[0]}
    for example in examples:
        for at in (at for at, piece in enumerate(example) if piece.slot == field.name):
            before, after = (fold("".join(each.text for each in part)) for part in (example[:at], example[at + 1 :]))
            units.update(_at(before[-1] if before.endswith(_SYMBOLS) else after, 0)[0])
    return units
