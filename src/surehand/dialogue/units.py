"""The units in which a skill counts its numbers. An amount in another is asked about, and never converted."""

import re
from typing import NamedTuple

from surehand.core.examples import Piece
from surehand.dialogue.amounts import Amount
from surehand.dialogue.fields import Field
from surehand.dialogue.tokens import fold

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
    """What the examples, the names and the descriptions of one skill's numbers say that they count."""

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
