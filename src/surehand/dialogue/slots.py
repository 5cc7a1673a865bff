"""Reads one message for one skill: typed values first, then texts by the tagger or by the words beside them."""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from surehand.arguments.masking import mask
from surehand.arguments.shape import Shape
from surehand.core.secrets import redact_data
from surehand.core.skill import Skill
from surehand.dialogue.fields import MOMENTS, Field, fields_of, nested
from surehand.dialogue.moments import are_halves
from surehand.dialogue.moves import is_name
from surehand.dialogue.spots import MEASURE, Spot, Spotter
from surehand.dialogue.tagger import Tagger
from surehand.dialogue.templates import Templates, shared, stem
from surehand.dialogue.tokens import any_of, fillers, fold, has_han, tokens_of
from surehand.dialogue.turn import Slot

_ENOUGH_TO_TRAIN = 8
_PLACING = ("in", "for", "at", "of", "near", "在")
_LINKS = ("to", "about", "that", "for", "say", "call", "name", ":", ",", "说")
_JOINS = (",", "、", "和", "跟", "与", "and", "&")
_INSIDE = ("-", ".", "_", "/", "@", "·", "'", "of", "the", "&")
_NAMING = re.compile(r" ?(?:[是为:=]|is |are )? ?")
_POLITE = re.compile(
    r"(?:[\s,.!?。]|please|thanks|thank you|谢谢|好吗|可以吗|吧|(?<![a-z])(?:for|by|around|about)(?= *$))+$"
)
_QUOTES = "\"'“”‘’「」《》"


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
        unplaced: Typed values that several fields could take.
        cues: How many words outside the values are the skill's own.
        touches: Whether it has anything at all in common with the skill.
        wording: The length of the longest example that it follows word for word.
    """

    values: list[Value]
    rest: str
    strays: list[str]
    unplaced: list[Spot]
    cues: int
    touches: bool
    wording: int


class Form:
    """One skill, as a dialogue sees it."""

    def __init__(self, skill: Skill) -> None:
        self.skill = skill
        self.shape = Shape(skill.schema)
        self.fields = fields_of(self.shape)
        self.texts = [field for field in self.fields.values() if field.kind == "text"]
        self.templates = Templates(skill, self.fields)
        self.spotter = Spotter(list(self.fields.values()), self.templates.marked)
        self.known = {field: any_of(self.templates.marked[field.name]) for field in self.texts}
        names = {field.name for field in self.texts}
        marking = [each for each in self.templates.examples if any(p.text and p.slot in names for p in each)]
        self.is_taught = len(marking) >= _ENOUGH_TO_TRAIN
        self._tagger: Tagger | None = None
        self._lock = threading.Lock()

    @property
    def tagger(self) -> Tagger:
        with self._lock:
            self._tagger = self._tagger or Tagger(self.templates.examples)
            return self._tagger

    def masked(self, values: dict[str, Any]) -> dict[str, Any]:
        """The values as arguments that may be shown."""
        arguments: dict[str, Any] = redact_data(mask(self.shape, nested(values, self.shape), []))
        return arguments

    def read(self, text: str, given: dict[str, str] | None = None) -> Found:
        """A whole request. `given` has the groups of the pattern that it matched."""
        message = _Message(self, text)
        for name, said in (given or {}).items():
            message.take_given(name, said)
        message.take_typed(None, is_brief=False)
        if self.is_taught:
            message.take_tagged()
        taught = self.tagger.names if self.is_taught else ()
        message.take_texts([field for field in self.texts if field.required or field.name not in taught])
        return message.found()

    def read_brief(self, text: str, asked: Field | None, *, texts: bool = True) -> Found:
        """An answer or a follow-up, which is unlike the examples."""
        message = _Message(self, text)
        message.take_typed(asked, is_brief=True)
        message.take_texts(self.texts if texts else [], is_brief=True)
        return message.found()


class _Message:
    """One message, while its words are being shared out among the fields."""

    def __init__(self, form: Form, text: str) -> None:
        self.form, self.templates = form, form.templates
        self.text, self.folded = text, fold(text)
        self.tokens = tokens_of(text)
        self.stems = [stem(token.word) for token in self.tokens]
        self.filler = fillers(text, self.tokens)
        self.own = self.templates.own(self.stems)
        self.spots = form.spotter.spots(text, self.tokens)
        self.taken: list[Field | None] = [None] * len(self.tokens)
        self.values: list[Value] = []
        self.unplaced: list[Spot] = []
        self.unsure: list[Value] = []
        self.timed = {at for s in self.spots if not s.weak and not s.field for at in self.within(s.start, s.end)}

    def within(self, start: int, end: int) -> list[int]:
        return [at for at, token in enumerate(self.tokens) if start <= token.start < end]

    def is_free(self, start: int, end: int) -> bool:
        return not any(self.taken[at] for at in self.within(start, end))

    def is_open(self, field: Field) -> bool:
        return all(value.slot.name != field.name for value in self.values)

    def take(self, field: Field, start: int, end: int, said: Any) -> None:
        self.values.append(Value(Slot(field.name, self.text[start:end], start, end), said))
        for at in self.within(start, end):
            self.taken[at] = field

    def take_given(self, name: str, said: str) -> None:
        if field := self.form.fields.get(name):
            start = self.text.find(said)
            meant = [s.said for s in self.spots if s.field is field and self.text[s.start : s.end] == said]
            self.take(field, start, start + len(said), meant[0] if len(meant) == 1 else said)

    def take_typed(self, asked: Field | None, *, is_brief: bool) -> None:
        spots = [(s, s.field) for s in self.spots if s.field and self.is_open(s.field) and self.is_free(s.start, s.end)]
        scores = {id(spot): self._fit(spot, field) + 0.5 * (field is asked) for spot, field in spots}
        for spot, field in sorted(spots, key=lambda each: (each[0].denied, -scores[id(each[0])], each[0].weak)):
            score = scores[id(spot)]
            if not self.is_free(spot.start, spot.end) or not (field.many or self.is_open(field)):
                continue
            level = [s for s, f in spots if s is not spot and scores[id(s)] == score and (f.many or self.is_open(f))]
            is_alone = all(self.filler[at] for at, t in enumerate(self.tokens) if not spot.start <= t.start < spot.end)
            is_needed = field.kind == "choice" and field.required and sum(f is field for _, f in spots) == 1
            if score < 1 and spot.weak and not (is_brief and is_alone) and not (is_needed and spot.said != "a"):
                continue
            if not score and field.kind == "number" and not (is_brief or field.required or field.unit):
                continue
            if any(other[:2] == spot[:2] and other.field is not field for other in level):
                self.unplaced.append(spot)
                continue
            # "East or south" fills nothing, and neither does "not east".
            rivals = [
                s for s, f in spots if f is field and s.said != spot.said and not (s.denied or s.weak > spot.weak)
            ]
            rivals = [s for s in rivals if self.is_free(s.start, s.end) and (s in level or self._are_listed(s, spot))]
            if field.kind == "date-time":
                rivals = [s for s in rivals if self._are_listed(s, spot)]
            is_doubtful = spot.denied or (bool(rivals) and not field.many)
            self.take(field, spot.start, spot.end, None if is_doubtful else spot.said)
            self.unsure += [] if score or field.kind in MOMENTS else self.values[-1:]
            if field.kind == "number" and (unit := MEASURE.match(self.folded, spot.end)):
                for at in self.within(*unit.span()):
                    self.filler[at] = True
        self._complete_times()

    def _are_listed(self, one: Spot, other: Spot) -> bool:
        between = self.folded[min(one.end, other.end) : max(one.start, other.start)].strip()
        return between in ("、", "和", "跟", "与", "and", "or", "或", "或者", "还是")

    def _complete_times(self) -> None:
        """The day and the hour can stand apart, as in 明天提醒我下午三点开会."""
        for spot in self.spots:
            field = spot.field
            if field and field.kind == "date-time" and not spot.weak and self.is_free(spot.start, spot.end):
                said = [value.said for value in self.values if value.slot.name == field.name]
                if len(said) == 1 and said[0] and not spot.denied and are_halves(said[0], spot.said):
                    self.take(field, spot.start, spot.end, spot.said)

    def _fit(self, spot: Spot, field: Field) -> float:
        """How well the words around a typed value suit this field."""
        inside = self.within(spot.start, spot.end)
        if not inside:
            return 0
        first, last = inside[0], inside[-1] + 1
        lefts = [self.stems[:at][::-1] for at in (first, first + (field.kind in MOMENTS))]
        score = max(len(shared(left, self.templates.before[field.name])[:2]) for left in lefts)
        score += 1.5 * len(shared(self.stems[last:], self.templates.after[field.name])[:2])  # type: ignore[assignment]
        for found in field.mention.finditer(self.folded):
            if 0 <= found.start() - spot.end <= 1 or _NAMING.fullmatch(self.folded, found.end(), spot.start):
                return score + 2
        return score

    def take_tagged(self) -> None:
        for slot in self.form.tagger.slots(self.text):
            field = self.form.fields.get(slot.name)
            if field and field.kind == "text" and self._release(slot.start, slot.end):
                self.take(field, slot.start, slot.end, slot.text)

    def _release(self, start: int, end: int) -> bool:
        """A choice or a number that nothing spoke for belongs to the text around it. True if that is now free."""
        for value in [each for each in self.unsure if start <= each.slot.start and each.slot.end <= end]:
            self.unsure.remove(value)
            self.values.remove(value)
            for at in self.within(value.slot.start, value.slot.end):
                self.taken[at] = None
        return self.is_free(start, end)

    def take_texts(self, fields: list[Field], *, is_brief: bool = False) -> None:
        prose = [field for field in fields if field.is_prose and self.is_open(field)]
        for field in prose:
            self._take_prose(field, self._after_anchor(field))
        self._take_names([field for field in fields if not field.is_prose and self.is_open(field)], is_brief)
        waiting = [field for field in prose if self.is_open(field) and field.required]
        if len(waiting) == 1 and not is_brief:
            self._take_prose(waiting[0], self._after_link(waiting[0]))

    def _seen(self, places: range) -> list[str]:
        """The words there, but for typed values."""
        return [self.stems[at] for at in places if not ((f := self.taken[at]) and f.kind != "text")]

    def _after_anchor(self, field: Field) -> int | None:
        """The first place that follows the words which the examples have before this field."""
        best, size = None, 0
        for at in range(len(self.tokens)):
            words = shared(self._seen(range(at - 1, -1, -1)), self.templates.before[field.name])
            is_whole = words in self.templates.before[field.name] and any(self.own[:at])
            is_telling = is_whole or any(map(self.templates.touches, words))
            if len(words) > size and is_telling and (best is None or at - best <= len(words) - size + 8):
                best, size = at, len(words)
        named = (found for found in field.mention.finditer(self.folded))
        links = (link for found in named if (link := _NAMING.match(self.folded, found.end())) and link[0].strip())
        return best if best is not None else next((len(self.within(0, link.end())) for link in links), None)

    def _after_link(self, field: Field) -> int | None:
        """Where the words begin that nothing else explains, if they follow the request itself."""
        strays = [at for at in range(len(self.tokens)) if self._is_stray(at)]
        for at in strays:
            start = at
            while (
                start
                and self.filler[start - 1]
                and not self.taken[start - 1]
                and self.stems[start - 1] in ("the", "a", "my")
            ):
                start -= 1
            is_linked = start and (self.stems[start - 1] in _LINKS or self.taken[start - 1] or has_han(self.stems[at]))
            if is_linked and any(self.own[:start]):
                return start
        is_led = bool(strays) and any(map(self.templates.touches, self._right_anchor(field, strays[0])[1]))
        return strays[0] if is_led else None

    def _right_anchor(self, field: Field, start: int) -> tuple[int, tuple[str, ...]]:
        size, after = len(self.tokens), self.templates.after[field.name]
        anchors = [(at, shared(self._seen(range(at, size)), after)) for at in range(start + 1, size)]
        if () in after:  # It can also run to the end, so one small word does not stop it.
            anchors = [(at, words) for at, words in anchors if words in after or len(words) > 1]
        at, words = max(reversed(anchors), key=lambda each: len(each[1]), default=(size, ()))
        return (at, words) if words else (size, ())

    def _take_prose(self, field: Field, start: int | None) -> None:
        if start is None:
            return
        stop = self._right_anchor(field, start)[0]
        stop = next((at for at in range(start, stop) if (f := self.taken[at]) and f.kind == "text"), stop)
        free = [at for at in range(start, stop) if not self.taken[at]]
        while free and (self.stems[free[0]] in (",", ":") or self.stems[free[0] : free[0] + 2] == ["一", "下"]):
            free = free[2 if self.stems[free[0]] == "一" else 1 :]
        if not free or (all(self.filler[at] or self.own[at] for at in free) and len(free) < 2):
            return
        begin = self.tokens[free[0]].start
        end = begin + len(_POLITE.sub("", self.folded[begin : self.tokens[free[-1]].end]))
        self._release(begin, end)
        runs = [
            list(run) for is_taken, run in groupby(self.within(begin, end), lambda at: self.taken[at]) if not is_taken
        ]
        parts = [self.text[self.tokens[run[0]].start : self.tokens[run[-1]].end] for run in runs]
        if said := ("" if has_han("".join(parts)) else " ").join(parts):
            end = self.tokens[runs[-1][-1]].end
            self.values.append(Value(Slot(field.name, said, begin, end), unquoted(said)))
            for at in (at for run in runs for at in run):
                self.taken[at] = field

    def _is_stray(self, at: int) -> bool:
        return not (self.taken[at] or self.filler[at] or self.own[at] or at in self.timed)

    def _is_capital(self, at: int) -> bool:
        word = self.text[self.tokens[at].start : self.tokens[at].end]
        return (
            word[0].isupper() and word.partition("'")[0] != "I" and not self.text.isupper() and not self.text.istitle()
        )

    def _chunks(self, fields: list[Field]) -> Iterator[range]:
        """The runs of words that can each be one name."""
        size = len(self.tokens)
        inside = [
            self._is_stray(at) or (at > 0 and self._is_capital(at) and not self.taken[at] and at not in self.timed)
            for at in range(size)
        ]
        for field in fields:
            for found in field.mention.finditer(self.folded):
                for at in self.within(*found.span()):
                    inside[at] = inside[at] and (
                        self._is_capital(at) or (has_han(found[0]) and not self._is_named(found))
                    )
            for found in self.form.known[field].finditer(self.folded):
                for at in self.within(*found.span()):
                    inside[at] = not self.taken[at]
        anchors = {words[0] for field in fields for words in self.templates.before[field.name] if words}
        glue = {*_INSIDE, *(_JOINS if any(field.many for field in fields) else ("and",))} - anchors
        at = 0
        while at < size:
            end = at + inside[at]
            while at < end < size:
                step = next((n for n in range(3) if end + n < size and inside[end + n]), None)
                if step is None or not glue.issuperset(self.stems[end : end + step]):
                    break
                is_lower = (
                    self.stems[end + step].isalpha()
                    and self.stems[end + step].isascii()
                    and not self._is_capital(end + step)
                )
                if (
                    at
                    and is_lower
                    and self._is_capital(end - 1)
                    and self.tokens[end].start > self.tokens[end - 1].end
                    and not step
                ):
                    break
                end += step + 1
            if end > at:
                yield range(at, end)
            at = max(end, at + 1)

    def _is_named(self, label: re.Match[str]) -> bool:
        link = _NAMING.match(self.folded, label.end())
        return bool(link and link[0].strip())

    def _take_names(self, fields: list[Field], is_brief: bool) -> None:
        chunks = list(self._chunks(fields)) if fields else []
        is_only = len(fields) == 1 and fields[0].required and not is_brief
        scored = [(self._suits(chunk, field, is_only), chunk, field) for chunk in chunks for field in fields]
        for score, chunk, field in sorted(scored, key=lambda each: -each[0]):
            start, end = self.tokens[chunk[0]].start, self.tokens[chunk[-1]].end
            if not score or not self.is_open(field) or not self.is_free(start, end):
                continue
            level = [(c, f) for s, c, f in scored if s == score and self.is_open(f) and not self.taken[c[0]]]
            if sum(c == chunk or f is field for c, f in level) == 1:
                said = re.sub("['’]s$", "", self.text[start:end])
                self.take(field, start, start + len(said), said)

    def _suits(self, chunk: range, field: Field, is_only: bool) -> float:
        """How well the words around a name suit this field. Nought means that nothing speaks for it."""
        start, end = self.tokens[chunk[0]].start, self.tokens[chunk[-1]].end
        before, after = self.templates.before[field.name], self.templates.after[field.name]
        left, right = self._seen(range(chunk[0] - 1, -1, -1)), self._seen(range(chunk[-1] + 1, len(self.tokens)))
        score: float = len(max(shared(left, before), shared(left[left[:1] == ["the"] :], before), key=len)) * 1.5
        score += len(shared(right, after)[:2]) * (0.4 if right[:1] == ["的"] else 1)
        score += 2 * bool(self.form.known[field].fullmatch(self.folded, start, end))
        score += 4 * any(
            _NAMING.fullmatch(self.folded, each.end(), start) is not None
            and (self._is_named(each) or self._is_capital(chunk[0]) or self.stems[chunk[0]].isdigit())
            for each in field.mention.finditer(self.folded[:start])
        )
        if score or not is_name(self.text[start:end]):
            return score if field.many or field.sensitive or score > 2 or is_name(self.text[start:end]) else 0
        if left and left[0] in _PLACING and any(words and words[0] in _PLACING for words in before):
            return 0.8
        following = next(
            (at for at in range(chunk[-1] + 1, len(self.tokens)) if self.own[at] or self._is_stray(at)), None
        )
        leads = following is not None and self.own[following] and not any(self.own[: chunk[0]])
        if has_han(self.text[start:end]):
            return 0.5 * (leads and len(chunk) > 1 and any(after))
        return 0.5 * (is_only and self._is_capital(chunk[0]) and (chunk[0] > 0 or following == chunk[-1] + 1))

    def found(self) -> Found:
        size = len(self.tokens)
        rest = list(self.text)
        for value in self.values:
            rest[value.slot.start : value.slot.end] = " " * (value.slot.end - value.slot.start)
        labels = {
            at
            for f in self.form.fields.values()
            for m in f.mention.finditer(self.folded)
            for at in self.within(*m.span())
        }
        spotted = {at for spot in self.spots if not spot.weak for at in self.within(spot.start, spot.end)}
        free = [at for at in range(size) if not self.taken[at]]
        strays = [self.tokens[at].word for at in free if self._is_stray(at) and at not in labels and at not in spotted]
        telling = [at for at in free if not self.filler[at] and at not in spotted]
        followed = [
            len(words) for words in self.templates.wordings if _is_in_order(words, [self.stems[at] for at in free])
        ]
        has_choice = any(self.form.fields[value.slot.name].kind == "choice" for value in self.values)
        return Found(
            sorted(self.values, key=lambda value: value.slot.start),
            "".join(rest),
            strays,
            [spot for spot in self.unplaced if self.is_free(spot.start, spot.end)],
            sum(self.own[at] for at in telling),
            has_choice or any(self.templates.touches(self.stems[at]) for at in telling),
            0 if strays else max(followed, default=0),
        )


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 2 and text[0] in _QUOTES and text[-1] in _QUOTES else text


def _is_in_order(words: tuple[str, ...], stems: list[str]) -> bool:
    remaining = iter(stems)
    return all(word in remaining for word in words)
