"""The words of a message that can be a typed value: a time, a number, a choice, a switch or an address."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from surehand.dialogue.fields import MOMENTS, Field
from surehand.dialogue.moments import times_in
from surehand.dialogue.tokens import Token, any_of, fillers, fold, tokens_of
from surehand.phrases.times import read_duration
from surehand.phrases.unclear import Unclear

_WORD = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|(?:a )?(?:hundred|thousand|million|billion))\b"
)
_HAN = "零〇一二两三四五六七八九十百千万亿"
# A range or an approximation is taken whole, so that it is asked about and not read as its first number.
NUMBER = re.compile(
    rf"(?:(?<![\w-])-|负|零下|minus |negative )?(?:(?<![a-z\d.])\d+(?:[,.~-]\d+)*(?:k\b|[{_HAN}\d]*)[几多]?"
    rf"|几?[{_HAN}]+(?:点[{_HAN}]+)?[几多]?|\b{_WORD}(?:(?:[ -]|(?<=[dn]) and | point ){_WORD})*)"
    r"(?:(?<=[\d一二两三四五六七八九十])[块元][\d一二两三四五六七八九]+毛?(?![\u3400-\u9fff]))?"
)
MEASURE = re.compile(
    r"块钱|个人|分钟|小时|公斤|[个位人张块元份杯件条只本台瓶次天晚间度岁斤米盒箱号楼倍%]"
    r"| ?(?:people|persons?|guests?|dollars?|bucks|yuan|degrees?|percent|times|nights?|of (?:them|us))\b"
)
_NOT = re.compile(
    r"(?:不是|不要|不用|不需要|不看|无需|除了|[不别免无])[加带含用要]?$"
    r"|\b(?:not|no|non|without|except|don't(?: \w+){0,2})[ -](?:the |an? |any )?$"
)
_FORMATS = {
    "email": re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII),
    "uri": re.compile(r"https?://[!-~]*[\w/=#]", re.ASCII),
}
_UNTIL = re.compile(r"(?<=.)(?: (?:to|until|till|through|and|-) |[到至~])(?=.)")
_WITH = tuple("加带含用要")
_CODE = re.compile(r"[A-Za-z\d](?:[\w.@+-]*[A-Za-z\d])?", re.ASCII)


class Spot(NamedTuple):
    """A stretch of the message, and what it would say for one field.

    Attributes:
        weak: Whether such words are often something else, as 三 in 张三 or "may".
        denied: Whether it is said to be what is not wanted.
    """

    start: int
    end: int
    field: Field | None
    said: Any
    weak: bool = False
    denied: bool = False


class Bound(NamedTuple):
    """The "start" or the "end" of a range of days."""

    phrase: str
    end: str


class Spotter:
    """Finds the typed values for one skill. `marked` has the values that its examples give for each field."""

    def __init__(self, fields: list[Field], marked: dict[str, list[str]]) -> None:
        self._fields = fields
        self._words = {field: _words(field, marked.get(field.name, [])) for field in fields}

    def spots(self, text: str, tokens: list[Token]) -> list[Spot]:
        """They overlap only where several fields could take the same words. A time that none takes has no field."""
        found = [*self._times(text, tokens), *(spot for field in self._fields for spot in self._own(field, text))]
        kept: list[Spot] = []
        for spot in sorted(found, key=lambda each: (each.weak, each.start - each.end)):
            rivals = [other for other in kept if other.start < spot.end and spot.start < other.end]
            if all(other[:2] == spot[:2] or (other.field is None and other.weak) for other in rivals):
                denial = _NOT.search(fold(text[: spot.start]), max(spot.start - 30, 0))
                if denial and spot.field and spot.field.kind == "boolean":
                    spot = spot._replace(start=denial.start(), said=not spot.said, weak=False)
                elif spot.field and spot.field.kind == "boolean" and text.endswith(_WITH, 0, spot.start):
                    spot = spot._replace(start=spot.start - 1)
                elif denial and spot.field:
                    spot = spot._replace(denied=True)
                kept.append(spot)
        return sorted(kept, key=lambda each: each.start)

    def _times(self, text: str, tokens: list[Token]) -> Iterator[Spot]:
        for start, end, kind, weak in times_in(text, tokens):
            said, wanted = text[start:end], MOMENTS if kind == "moment" else ("duration",)
            spots = [Spot(start, end, field, said, weak) for field in self._fields if field.kind in wanted]
            until = (
                _UNTIL.search(fold(said)) if [each.field.kind for each in spots if each.field] == ["date"] * 2 else None
            )
            if until:  # One phrase for two fields, as for a hotel's first and last day.
                yield spots[0]._replace(end=start + until.start(), said=Bound(said, "start"))
                yield spots[1]._replace(start=start + until.end(), said=Bound(said, "end"))
                continue
            with suppress(Unclear):  # "Half an hour", for a field that counts minutes.
                seconds = read_duration(said).total_seconds()
                spots += [Spot(start, end, f, f"{seconds / f.unit:.12g}", weak) for f in self._fields if f.unit]
            yield from spots or [Spot(start, end, None, said, weak)] * (kind == "moment")

    def _own(self, field: Field, text: str) -> Iterator[Spot]:
        folded = fold(text)
        for pattern, said in self._words[field]:
            for found in pattern.finditer(folded):
                weak = len(found[0]) == 1 or all(fillers(found[0], tokens_of(found[0])))
                yield Spot(*found.span(), field, said, weak)
        if field.kind == "number":
            for found in NUMBER.finditer(folded):
                is_counted = MEASURE.match(folded, found.end()) and not folded.startswith("一个", found.start())
                weak = found[0] == "one" or (len(found[0]) == 1 and not found[0].isdigit() and not is_counted)
                yield Spot(*found.span(), field, found[0].replace("零下", "负"), weak)
        elif field.kind == "text" and (written := _FORMATS.get(field.get("format") or field.name)):
            yield from (Spot(*found.span(), field, found[0]) for found in written.finditer(text))
        elif field.kind == "text" and field.get("pattern"):
            codes = (found for found in _CODE.finditer(text) if field.item.fits(found[0]))
            yield from (Spot(*found.span(), field, found[0]) for found in codes if not found[0].isalpha())


def _words(field: Field, marked: list[str]) -> list[tuple[re.Pattern[str], Any]]:
    words = field.spellings
    if field.kind == "boolean":
        names = [
            re.sub(r"^(?:(?:is|has|with|include|needs?|add) |是否(?:需要|包?含)?)", "", each) for each in field.labels
        ]
        shown = [re.sub(r"^(?:不要|不用|不|no |not |without |with )", "", each) for each in marked]
        words = [(word, on) for word, on in words if word not in ("true", "false")]
        words += [(name, True) for name in (*names, *shown) if name not in dict(words)]
    choices = dict.fromkeys(choice for _, choice in words if not isinstance(choice, dict | list))
    return [(any_of([word for word, meant in words if meant == choice]), choice) for choice in choices]
