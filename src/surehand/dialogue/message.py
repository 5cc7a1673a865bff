"""A message as one skill sees it: which words are values, which are the skill's own, and which are left."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from surehand.dialogue.denials import denial, is_denying, is_exception
from surehand.dialogue.fields import Field
from surehand.dialogue.moments import OF_TIME
from surehand.dialogue.moves import are_names
from surehand.dialogue.spots import Spot, Spotter
from surehand.dialogue.templates import PERSONAL, Templates, stem
from surehand.dialogue.tokens import EVERY, fillers, fold, harmless, tokens_of
from surehand.dialogue.turn import Slot

NAMING = re.compile(r" ?(?:[是为在:=]|is |are )? ?")
_RATIO = re.compile(r"(?<=\d):(?=\d)")
_EVERY = re.compile(rf"(?:{EVERY}|全)(?: the| of the| our)? ?(?:的|销售|sales )?$")


class Value(NamedTuple):
    """`said` is what to read: the slot's text, or the choice that it names. It is None if it is in doubt."""

    slot: Slot
    said: Any


@dataclass(frozen=True, slots=True)
class Found:
    """What a message says to one skill.

    Attributes:
        rest: The message without those values.
        strays: The words that are no value, no filler and not the skill's own.
        unused: Each run of words that could change the answer and is not accounted for, as it was written.
        unplaced: Typed values that several fields could take.
        cues: How many words outside the values are the skill's own.
        touches: Whether it has anything at all in common with the skill.
        wording: The length of the longest example that it follows word for word.
        quote: Where the words begin that it asks to have passed on, if they hold a time.
        baseline: The time that it asks to have the answer compared with.
    """

    values: list[Value]
    rest: str
    strays: list[str]
    unused: list[str]
    unplaced: list[Spot]
    cues: int
    touches: bool
    wording: int
    quote: int | None = None
    baseline: str = ""

    @property
    def names(self) -> set[str]:
        """The fields that it gives a value."""
        return {value.slot.name for value in self.values}


class Message:
    """One message, while its words are being shared out among the fields. A word is known by its place, `at`.

    Attributes:
        filler, harmless, own: For each word, whether it suits any request, changes no answer, or is the skill's.
        taken: For each word, the field that has it.
        timed, labels, tagged, passed: The words of times, of field names, from the tagger, and otherwise accounted for.
        unsure: Typed values that nothing spoke for, which a text around them may take back.
        given: The fields that a pattern or a quote has filled.
    """

    def __init__(self, text: str, fields: dict[str, Field], templates: Templates, spotter: Spotter) -> None:
        self.fields, self.templates = fields, templates
        self.text, self.folded = text, fold(text)
        self.tokens = tokens_of(text)
        self._starts = [token.start for token in self.tokens]
        self.stems = [stem(token.word) for token in self.tokens]
        for at in self._matching(_RATIO):  # The colon of "a 1:1 with Ann" introduces nothing.
            self.stems[at] = "-"
        self.filler = fillers(text, self.tokens)
        self.own = self.templates.own(self.stems)
        self.spots = spotter.spots(text, self.tokens)
        self.taken: list[Field | None] = [None] * len(self.tokens)
        self.values: list[Value] = []
        self.unplaced: list[Spot] = []
        self.unsure: list[Value] = []
        self.tagged: list[int] = []
        self.given: set[str] = set()
        self.harmless = harmless(text, self.tokens)
        self.passed: set[int] = set()
        times = [spot for spot in self.spots if not spot.weak and (not spot.field or spot.field.time_kind)]
        self.timed = self._places_of(times) | self._matching(OF_TIME)
        self.labels = set().union(*(self._matching(field.mention) for field in fields.values()))
        for spot in self.spots:
            if spot.denied and not spot.weak:  # The words that deny a value are accounted for with it.
                for at in set(self.within(*spot.denied)) - self._places_of([spot]):
                    self.filler[at] = True

    def within(self, start: int, end: int) -> list[int]:
        """The places of the words that begin between these offsets."""
        return list(range(bisect_left(self._starts, start), bisect_left(self._starts, end)))

    def _places_of(self, stretches: Iterable[Spot | Slot]) -> set[int]:
        return {at for each in stretches for at in self.within(each.start, each.end)}

    def _matching(self, pattern: re.Pattern[str]) -> set[int]:
        return {at for found in pattern.finditer(self.folded) for at in self.within(*found.span())}

    def is_free(self, start: int, end: int) -> bool:
        return not any(self.taken[at] for at in self.within(start, end))

    def is_open(self, field: Field) -> bool:
        return all(value.slot.name != field.name for value in self.values)

    def take(self, field: Field, start: int, end: int, said: Any) -> None:
        self.values.append(Value(Slot(field.name, self.text[start:end], start, end), said))
        for at in self.within(start, end):
            self.taken[at] = field

    def take_given(self, name: str, said: str) -> None:
        if field := self.fields.get(name):
            self.given.add(name)
            start = self.text.find(said)
            meant = [s.said for s in self.spots if s.field is field and self.text[s.start : s.end] == said]
            self.take(field, start, start + len(said), meant[0] if len(meant) == 1 else said)

    def take_tagged(self, slots: list[Slot]) -> None:
        for slot in slots:
            field = self.fields.get(slot.name)
            slot = self._widened(slot, slots) if field and field.is_prose else slot
            is_wanted = field and field.kind == "text" and field.name not in self.given
            if field and is_wanted and self.release(slot.start, slot.end):
                self.take(field, slot.start, slot.end, slot.text)
                self.tagged += self.within(slot.start, slot.end)

    def _widened(self, slot: Slot, others: list[Slot]) -> Slot:
        """The tagger may find only a part of a note. Words beside it that nothing explains are the rest."""
        claimed = self._places_of(others) | self.labels
        spare = {at for at in range(len(self.tokens)) if self.is_stray(at)} - claimed
        places = self.within(slot.start, slot.end)
        while places[0] - 1 in spare:
            places.insert(0, places[0] - 1)
        while places[-1] + 1 in spare:
            places.append(places[-1] + 1)
        start, end = self.tokens[places[0]].start, self.tokens[places[-1]].end
        return Slot(slot.name, self.text[start:end], start, end)

    def doubt_names(self) -> None:
        """The name in "except Leeds" is asked about, and so are the two in "Leeds and York"."""
        spans = [(slot.start, slot.end) for slot, _ in self.values]
        for at, (slot, _) in enumerate(self.values):
            field = self.fields[slot.name]
            if field.kind != "text" or field.is_prose or slot.name in {*self.given, *self.templates.excluding}:
                continue
            is_two = not (field.many or field.time_kind or field.sensitive) and are_names(slot.text)
            if is_two or is_denying(fold(slot.text)) or denial(self.folded, "text", spans[at], spans):
                self.values[at] = Value(slot, None)

    def release(self, start: int, end: int) -> bool:
        """A choice or a number that nothing spoke for belongs to the text around it. True if that is now free."""
        for value in [each for each in self.unsure if start <= each.slot.start and each.slot.end <= end]:
            self.unsure.remove(value)
            self.values.remove(value)
            for at in self.within(value.slot.start, value.slot.end):
                self.taken[at] = None
        return self.is_free(start, end)

    def seen(self, places: range) -> list[str]:
        """The words there, but for typed values."""
        return [self.stems[at] for at in places if not ((f := self.taken[at]) and f.kind != "text")]

    def is_stray(self, at: int) -> bool:
        return not (self.taken[at] or self.filler[at] or self.own[at] or at in self.timed)

    def pass_over(self, start: int, end: int) -> None:
        """These words are accounted for, though they are no value."""
        self.passed.update(self.within(start, end))

    def _doubt_second_values(self) -> None:
        """Two values for one field are asked about. "This month, not last month" has only one."""
        for spot in self.spots:
            if not spot.field or spot.weak or self.is_open(spot.field) or not self.is_free(spot.start, spot.end):
                continue
            if spot.denied and not is_exception(self.folded[slice(*spot.denied)]):
                self.pass_over(spot.start, spot.end)
            elif spot.field.kind != "number" and not all(self.harmless[at] for at in self.within(spot.start, spot.end)):
                self.take(spot.field, spot.start, spot.end, None if spot.denied else spot.said)

    def _unused(self) -> list[str]:
        """The rule of the dialogue: a word is a value, the skill's own or harmless, or else the user is asked."""
        size = len(self.tokens)
        avoided = self.templates.avoided(self.stems)
        known = [self.filler[at] or self.own[at] or (self.harmless[at] and not avoided[at]) for at in range(size)]
        for field in self.fields.values():
            # "By region" asks for what no value gives. "All regions" does not.
            is_idle = self.is_open(field) and not (field.required or self.templates.says_without(field))
            for label in field.mention.finditer(self.folded):
                is_known = not is_idle or _EVERY.search(self.folded, 0, label.start()) is not None
                for at in self.within(*label.span()):
                    known[at] = is_known or self.filler[at] or self.harmless[at]
        for spot in self.spots:
            places = self.within(spot.start, spot.end)
            if spot in self.unplaced:
                self.pass_over(spot.start, spot.end)
            elif not spot.weak and not all(known[at] or self.taken[at] for at in places):
                for at in places:
                    known[at] = False
        unused = {at for at in range(size) if not (known[at] or self.taken[at] or at in self.passed)}
        unused.update(self._personal())
        runs = [list(run) for is_unused, run in groupby(range(size), unused.__contains__) if is_unused]
        return [self.text[self.tokens[run[0]].start : self.tokens[run[-1]].end] for run in runs]

    def _personal(self) -> Iterator[int]:
        """The "my" of "my sales" or "search my mail", where the skill would answer for everyone or search elsewhere."""
        queries = [slot.start for slot, _ in self.values if slot.name == "query"]
        for found in PERSONAL.finditer(self.folded):
            is_searched = found.start() in queries and not self.templates.is_personal
            if is_searched or (self.templates.is_collective and self.is_free(*found.span())):
                yield from self.within(*found.span())

    def found(self) -> Found:
        self._doubt_second_values()
        size = len(self.tokens)
        rest = list(self.text)
        for value in self.values:
            rest[value.slot.start : value.slot.end] = " " * (value.slot.end - value.slot.start)
        spotted = self._places_of(spot for spot in self.spots if not spot.weak)
        free = [at for at in range(size) if not self.taken[at]]
        explained = self.labels | spotted
        strays = [at for at in free if self.is_stray(at) and not (at in explained or self.harmless[at])]
        # The tagger can take one of the skill's own words for a value, and that word still speaks for the skill.
        telling = [at for at in (*free, *self.tagged) if not self.filler[at] and at not in spotted]
        cues = [at for at in telling if self.own[at]]
        if all(self.harmless[at] or at in self.timed for at in cues):  # "Day" or "total" alone asks for nothing.
            cues = []
        stems = [self.stems[at] for at in free]
        followed = [len(words) for words in self.templates.wordings if _is_in_order(words, stems)]
        has_choice = any(self.fields[value.slot.name].kind == "choice" for value in self.values)
        return Found(
            values=sorted(self.values, key=lambda value: value.slot.start),
            rest="".join(rest),
            strays=[self.tokens[at].word for at in strays],
            unused=self._unused(),
            unplaced=[spot for spot in self.unplaced if self.is_free(spot.start, spot.end)],
            cues=len(cues),
            touches=has_choice or bool(self.tagged) or any(self.templates.touches(self.stems[at]) for at in telling),
            wording=0 if strays else max(followed, default=0),
        )


def _is_in_order(words: tuple[str, ...], stems: list[str]) -> bool:
    remaining = iter(stems)
    return all(word in remaining for word in words)
