"""The words of a message that can be a typed value: a time, a number, a choice, a switch or an address."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from surehand.dialogue.amounts import MEASURE, amounts_in
from surehand.dialogue.denials import Span, denial, is_join
from surehand.dialogue.fields import Field
from surehand.dialogue.moments import day_and_hour, hours_in, times_in
from surehand.dialogue.templates import Templates, shared, stem
from surehand.dialogue.tokens import Token, any_of, fillers, fold, tokens_of, words_of
from surehand.dialogue.units import Units
from surehand.phrases.times import read_duration
from surehand.phrases.unclear import Unclear

_FORMATS = {
    "email": re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII),
    "uri": re.compile(r"https?://[!-~]*[\w/=#]", re.ASCII | re.IGNORECASE),
}
_UNTIL = re.compile(r"(?<=.)(?: (?:to|until|till|through|and|-) |[到至~])(?=.)")
_ENDING = re.compile(r"(?<![a-z])(?:ends?|until|finish|stop|to)(?![a-z])|结束")
_WITH = tuple("加带含用要")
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
        self._words = {field: _words(field, templates.marked.get(field.name, [])) for field in fields}
        self._units = Units(fields, templates.examples)

    def spots(self, text: str, tokens: list[Token]) -> list[Spot]:
        """They overlap only where several fields could take the same words. A time that none takes has no field."""
        folded, times = fold(text), [*self._hours(text)]
        times += [s for s in self._times(text, tokens) if all(s.end <= t.start or t.end <= s.start for t in times)]
        timed = {spot[:2] for spot in times if spot.field and not spot.weak}
        numbers = [spot for spot in self._numbers(folded) if not (spot.suits and spot[:2] in timed)]
        found = [*times, *numbers, *(spot for field in self._fields for spot in self._own(field, text))]
        kept: list[Spot] = []
        for spot in sorted(found, key=lambda each: (each.weak, each.start - each.end)):
            rivals = [other for other in kept if other.start < spot.end and spot.start < other.end]
            if all(other[:2] == spot[:2] or (other.field is None and other.weak) for other in rivals):
                kept.append(spot)
        kept.sort(key=lambda each: each.start)
        firm = [spot[:2] for spot in kept if not spot.weak]
        return _with_lists_denied([self._signed(spot, firm, folded) for spot in kept], folded)

    def _signed(self, spot: Spot, others: list[Span], folded: str) -> Spot:
        """With what the words beside it say: that it is not wanted, or that a switch is off."""
        if not (field := spot.field) or field.name in self._templates.excluding:
            return spot
        denied = denial(folded, field.kind, spot[:2], others)
        if field.kind != "boolean":
            return spot._replace(denied=denied)
        if denied:
            return spot._replace(start=denied[0], end=denied[1], said=not spot.said, weak=False)
        return spot._replace(start=spot.start - folded.endswith(_WITH, 0, spot.start))

    def _hours(self, text: str) -> Iterator[Spot]:
        """One phrase for a start and an end, as in "tomorrow from 2pm to 4pm"."""
        fields = [field for field in self._fields if field.kind == "date-time" and not field.many]
        ends = [field for field in fields if _ENDING.search(fold(" ".join(field.labels)))]
        if len(fields) == 2 and len(ends) == 1 and (found := hours_in(text)):
            start, link, end, first, last = found
            yield Spot(start, link, fields[fields[0] is ends[0]], first, suits=True)
            yield Spot(link, end, ends[0], Until(last, first), suits=True)

    def _numbers(self, folded: str) -> Iterator[Spot]:
        fields = [field for field in self._fields if field.kind == "number"]
        for found in amounts_in(folded) if fields else ():
            (start, end, said, unit), alike = self._units.checked(found, folded)
            words, stems = folded[start:end], tuple(map(stem, words_of(unit)))
            is_counted = MEASURE.match(folded, end) and not folded.startswith("一个", start)
            weak = words == "one" or (len(words) == 1 and not words.isdigit() and not is_counted)
            for field in fields:
                is_its = bool(stems) and shared(stems, self._templates.after[field.name]) == stems
                yield Spot(start, end, field, said, weak, suits=is_its or field in alike)

    def _times(self, text: str, tokens: list[Token]) -> Iterator[Spot]:
        for start, end, kind, weak in times_in(text, tokens):
            said = text[start:end]
            fields = [f for f in self._fields if (f.time_kind if kind == "moment" else f.kind == "duration")]
            fields = [f for f in fields if f.kind != "text" or f.name not in self._templates.taught]
            if fold(said) in ("now", "现在"):  # It names no day to look up.
                fields = [field for field in fields if field.time_kind in ("date-time", "time")]
            spots = [Spot(start, end, field, said, weak) for field in fields]
            until = _UNTIL.search(fold(said))
            if until and [field.kind for field in fields] == ["date"] * 2:  # A hotel's first and last day.
                yield spots[0]._replace(end=start + until.start(), said=Bound(said, "start"))
                yield spots[1]._replace(
                    start=start + until.start() + (said[until.start()] == " "), said=Bound(said, "end")
                )
                continue
            by_kind = {field.time_kind: field for field in fields}
            if len(fields) == 2 and by_kind.keys() == {"date", "time"} and (parts := day_and_hour(said)):
                for (first, last), name in parts:
                    yield Spot(start + first, start + last, by_kind[name], said[first:last], weak)
                continue
            with suppress(Unclear):  # "Half an hour", for a field that counts minutes.
                seconds = read_duration(said).total_seconds()
                spots += [Spot(start, end, f, f"{seconds / f.unit:.12g}", weak) for f in self._fields if f.unit]
            yield from spots
            if not spots and kind == "moment":
                yield Spot(start, end, None, said, weak)

    def _own(self, field: Field, text: str) -> Iterator[Spot]:
        folded = fold(text)
        for pattern, said in self._words[field]:
            for found in pattern.finditer(folded):
                weak = len(found[0]) == 1 or all(fillers(found[0], tokens_of(found[0])))
                yield Spot(*found.span(), field, said, weak)
        if field.kind == "text" and (written := _FORMATS.get(field.get("format") or field.name)):
            yield from (Spot(*found.span(), field, found[0]) for found in written.finditer(text))
        elif field.kind == "text" and field.get("pattern") and not field.item.fits("plain words"):
            codes = (found for found in _CODE.finditer(text) if field.item.fits(found[1]))
            yield from (Spot(*found.span(1), field, found[1]) for found in codes if not found[1].isalpha())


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
