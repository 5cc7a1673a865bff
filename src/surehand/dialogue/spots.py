"""The words of a message that can be a typed value: a time, a number, a choice, a switch or an address."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from surehand.dialogue.amounts import MEASURE, Units, amounts_in
from surehand.dialogue.denials import Span, denial, is_join
from surehand.dialogue.fields import Field
from surehand.dialogue.moments import day_and_hour, hours_in, times_in
from surehand.dialogue.templates import Templates, shared, stem
from surehand.dialogue.tokens import Token, any_of, fillers, fold, tokens_of, words_of
from surehand.phrases.times import read_duration
from surehand.phrases.unclear import Unclear

_FORMATS = {
    "email": re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII),
    "uri": re.compile(r"https?://[!-~]*[\w/=#]", re.ASCII | re.IGNORECASE),
}
_UNTIL = re.compile(r"(?<=.)(?: (?:to|until|till|through|and|-) |[到至~])(?=.)")
_ENDING = re.compile(r"(?<![a-z])(?:ends?|until|finish|stop|to)(?![a-z])|结束")
_WANTING = tuple("加带含用要")
_SWITCH_PREFIX = re.compile(r"^(?:(?:is|has|with|include|needs?|add) |是否(?:需要|包?含)?)")
_SIGN = re.compile(r"^(?:不要|不用|不|no |not |without |with )")
_CODE = re.compile(r"(?:[Nn]on-)?+([A-Za-z\d](?:[\w.@+-]*[A-Za-z\d])?)", re.ASCII)


class Spot(NamedTuple):
    """A stretch of the message, and what it would say for one field.

    Attributes:
        weak: Whether such words are often something else, as 三 in 张三 or "may".
        denied: If it is said to be what is not wanted, the offsets of it and of the words that say so.
        suits: Whether its own words speak for this field, as a unit does.
    """

    start: int
    end: int
    field: Field | None
    said: Any
    weak: bool = False
    denied: Span | None = None
    suits: bool = False

    @property
    def span(self) -> Span:
        return self.start, self.end

    def overlaps(self, other: "Spot") -> bool:
        return self.start < other.end and other.start < self.end


class Bound(NamedTuple):
    """The "start" or the "end" of a range of days."""

    phrase: str
    end: str


class Until(NamedTuple):
    """The hour at which something ends, which takes its day from the start."""

    phrase: str
    start: str


class Spotter:
    """Finds the typed values for one skill."""

    def __init__(self, fields: list[Field], templates: Templates) -> None:
        self._fields = fields
        self._templates = templates
        self._spellings = {field: _spellings(field, templates.marked.get(field.name, [])) for field in fields}
        self._units = Units(fields, templates.examples)

    def spots(self, text: str, tokens: list[Token]) -> list[Spot]:
        """They overlap only where several fields could take the same words. A time that none takes has no field."""
        folded = fold(text)
        hours = list(self._start_and_end(text))
        times = hours + [spot for spot in self._times(text, tokens) if not any(map(spot.overlaps, hours))]
        taken_as_times = {spot.span for spot in times if spot.field and not spot.weak}
        numbers = [spot for spot in self._numbers(folded) if not (spot.suits and spot.span in taken_as_times)]
        spelt = [spot for field in self._fields for spot in self._choices_and_codes(field, text)]
        spots = _longest([*times, *numbers, *spelt])
        firm = [spot.span for spot in spots if not spot.weak]
        return _with_lists_denied([self._with_denial(spot, firm, folded) for spot in spots], folded)

    def _with_denial(self, spot: Spot, others: list[Span], folded: str) -> Spot:
        """With what the words beside it say: that it is not wanted, or that a switch is off."""
        if spot.field is None or spot.field.name in self._templates.excluding:
            return spot
        denied = denial(folded, spot.field.kind, spot.span, others)
        if spot.field.kind != "boolean":
            return spot._replace(denied=denied)
        if denied:
            return spot._replace(start=denied[0], end=denied[1], said=not spot.said, weak=False)
        return spot._replace(start=spot.start - 1) if folded.endswith(_WANTING, 0, spot.start) else spot  # 加冰

    def _start_and_end(self, text: str) -> Iterator[Spot]:
        """One phrase for two fields, as in "tomorrow from 2pm to 4pm"."""
        fields = [field for field in self._fields if field.kind == "date-time" and not field.many]
        ends = [field for field in fields if _ENDING.search(fold(" ".join(field.labels)))]
        starts = [field for field in fields if field not in ends]
        if len(starts) == len(ends) == 1 and (found := hours_in(text)):
            start, link, end, first_hour, last_hour = found
            yield Spot(start, link, starts[0], first_hour, suits=True)
            yield Spot(link, end, ends[0], Until(last_hour, first_hour), suits=True)

    def _numbers(self, folded: str) -> Iterator[Spot]:
        """A number suits the fields that count the like, and those whose examples have its unit after them."""
        fields = [field for field in self._fields if field.kind == "number"]
        for amount in amounts_in(folded) if fields else ():
            (start, end, said, unit), counting_alike = self._units.checked(amount, folded)
            words, unit_stems = folded[start:end], tuple(map(stem, words_of(unit)))
            is_counted = MEASURE.match(folded, end) and not folded.startswith("一个", start)
            weak = words == "one" or (len(words) == 1 and not words.isdigit() and not is_counted)
            for field in fields:
                has_unit = bool(unit_stems) and shared(unit_stems, self._templates.after[field.name]) == unit_stems
                yield Spot(start, end, field, said, weak, suits=has_unit or field in counting_alike)

    def _times(self, text: str, tokens: list[Token]) -> Iterator[Spot]:
        for start, end, kind, weak in times_in(text, tokens):
            phrase = Spot(start, end, None, text[start:end], weak)
            fields = [f for f in self._fields if (f.time_kind if kind == "moment" else f.kind == "duration")]
            fields = [f for f in fields if f.kind != "text" or f.name not in self._templates.taught]
            if fold(phrase.said) in ("now", "现在"):  # It names no day to look up.
                fields = [field for field in fields if field.time_kind in ("date-time", "time")]
            spots = _split_between(phrase, fields)
            if not spots:
                spots = [phrase._replace(field=field) for field in fields]
                with suppress(Unclear):  # "Half an hour", for a field that counts minutes.
                    seconds = read_duration(phrase.said).total_seconds()
                    spots += [phrase._replace(field=f, said=f"{seconds / f.unit:.12g}") for f in self._fields if f.unit]
            yield from spots or ([phrase] if kind == "moment" else [])

    def _choices_and_codes(self, field: Field, text: str) -> Iterator[Spot]:
        """The words of a choice or a switch, and texts that have a form: an email, a URL or the field's pattern."""
        for pattern, choice in self._spellings[field]:
            for found in pattern.finditer(fold(text)):
                weak = len(found[0]) == 1 or all(fillers(found[0], tokens_of(found[0])))
                yield Spot(*found.span(), field, choice, weak)
        if field.kind == "text" and (written := _FORMATS.get(field.get("format") or field.name)):
            yield from (Spot(*found.span(), field, found[0]) for found in written.finditer(text))
        elif field.kind == "text" and field.get("pattern") and not field.item.fits("plain words"):
            codes = (found for found in _CODE.finditer(text) if field.item.fits(found[1]))
            yield from (Spot(*found.span(1), field, found[1]) for found in codes if not found[1].isalpha())


def _split_between(phrase: Spot, fields: list[Field]) -> list[Spot]:
    """One phrase as the values of two fields: a hotel's first and last day, or a day and an hour. Else empty."""
    start, end, _, said, weak, *_ = phrase
    until = _UNTIL.search(fold(said))
    if until and [field.kind for field in fields] == ["date", "date"]:
        link = start + until.start()
        first = Spot(start, link, fields[0], Bound(said, "start"), weak)
        return [first, Spot(link + 1 if until[0][0] == " " else link, end, fields[1], Bound(said, "end"), weak)]
    by_kind = {field.time_kind: field for field in fields}
    parts = day_and_hour(said) if len(fields) == 2 and by_kind.keys() == {"date", "time"} else []
    return [Spot(start + left, start + right, by_kind[kind], said[left:right], weak) for (left, right), kind in parts]


def _longest(spots: list[Spot]) -> list[Spot]:
    """In the order of the text. Of those that overlap, the firm and then the long are kept."""
    kept: list[Spot] = []
    for spot in sorted(spots, key=lambda each: (each.weak, each.start - each.end)):
        rivals = [other for other in kept if other.overlaps(spot) and other.span != spot.span]
        if all(other.field is None and other.weak for other in rivals):
            kept.append(spot)
    return sorted(kept, key=lambda each: each.start)


def _with_lists_denied(spots: list[Spot], folded: str) -> list[Spot]:
    """A denial covers a whole list. It runs forward in "except the east and online", and back in 华东和线上以外."""
    for at in range(1, len(spots)):
        spot, before = spots[at], spots[at - 1]
        if before.denied and before.denied[0] < before.start and is_join(folded[before.end : spot.start]):
            spots[at] = spot._replace(denied=spot.denied or (before.denied[0], spot.end))
    for at in reversed(range(len(spots) - 1)):
        spot, after = spots[at], spots[at + 1]
        if after.denied and after.denied[1] > after.end and is_join(folded[spot.end : after.start]):
            spots[at] = spot._replace(denied=spot.denied or (spot.start, after.denied[1]))
    return spots


def _spellings(field: Field, marked: list[str]) -> list[tuple[re.Pattern[str], Any]]:
    """For each choice, a pattern of its words. A switch is turned on by its labels, and by its examples' values."""
    words = field.spellings
    if field.kind == "boolean":
        names = [_SWITCH_PREFIX.sub("", label) for label in field.labels] + [_SIGN.sub("", text) for text in marked]
        words = [(word, on) for word, on in words if word not in ("true", "false")]
        words += [(name, True) for name in names if name not in dict(words)]
    choices = dict.fromkeys(choice for _, choice in words if not isinstance(choice, dict | list))
    return [(any_of([word for word, meant in words if meant == choice]), choice) for choice in choices]
