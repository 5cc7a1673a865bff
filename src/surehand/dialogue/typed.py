"""Shares out the typed values of a message among the fields that could take them."""

import re
from typing import NamedTuple

from surehand.dialogue.amounts import MEASURE
from surehand.dialogue.fields import MOMENTS, Field
from surehand.dialogue.message import NAMING, Message, Value
from surehand.dialogue.moments import are_halves, unread_beside
from surehand.dialogue.spots import Spot, Until
from surehand.dialogue.templates import shared

_RANGE = re.compile(rf"(?:{MEASURE.pattern})? ?(?:[到至~]|to)")
_COUNTING = re.compile("count|quantity|qty|^num|数量")
_COUNTED = re.compile(
    r"[张件份杯本台盒瓶条篇套]|个(?![月小钟星])| (?!(?:min|sec|hour|day|week|month|year)\w*s)[a-z]{3,}s\b"
)


class _Candidate(NamedTuple):
    spot: Spot
    field: Field
    score: float


def take_typed(message: Message, asked: Field | None, *, is_brief: bool) -> None:
    """Gives each value to the field that it fits best. A second value for a field is left for `Message.found`."""
    candidates = []
    for spot in message.spots:
        if (field := spot.field) and message.is_open(field) and message.is_free(spot.start, spot.end):
            score = _fit(message, spot, field)
            if field is asked:
                score += 0.5
            if field.required and field.kind == "date-time" and not is_brief:  # A start goes before an end.
                score += 0.25
            candidates.append(_Candidate(spot, field, score))
    for candidate in sorted(candidates, key=lambda each: (bool(each.spot.denied), -each.score, each.spot.weak)):
        spot, field, score = candidate
        waiting = [each for each in candidates if each.field.many or message.is_open(each.field)]
        if candidate not in waiting or not message.is_free(spot.start, spot.end):
            continue
        if not _is_meant(message, candidate, candidates, is_brief):
            continue
        if any(each.spot.span == spot.span and each.score == score and each.field is not field for each in waiting):
            message.unplaced.append(spot)
            continue
        is_listed = not field.many and any(_are_listed(message, candidate, each) for each in waiting)
        message.take(field, spot.start, spot.end, None if spot.denied or is_listed else spot.said)
        is_sure = score >= (1.5 if field.kind == "number" and not field.required else 0.5)
        if not is_sure and field.kind not in MOMENTS:
            message.unsure.append(message.values[-1])
        if field.kind == "number" and (unit := MEASURE.match(message.folded, spot.end)):
            for at in message.within(*unit.span()):
                message.filler[at] = True
    _complete_times(message)
    _doubt_times(message)


def _is_meant(message: Message, candidate: _Candidate, candidates: list[_Candidate], is_brief: bool) -> bool:
    """Whether the words are a value at all. The 三 of 张三 is none, nor is every number an optional count."""
    spot, field, score = candidate
    if spot.weak and score < 1:
        others = set(range(len(message.tokens))).difference(message.within(spot.start, spot.end))
        is_whole_answer = is_brief and all(message.filler[at] for at in others)
        is_only_choice = field.kind == "choice" and sum(each.field is field for each in candidates) == 1
        if not (is_whole_answer or (is_only_choice and field.required and spot.said != "a")):
            return False
    if field.kind != "number" or score or is_brief or field.required or field.unit:
        return True
    return bool(_COUNTING.search(field.name) and _COUNTED.match(message.folded, spot.end))


def _are_listed(message: Message, one: _Candidate, other: _Candidate) -> bool:
    """Whether they are two values for one field, side by side: "3pm or 5pm", "5 to 10"."""
    field, first, second = one.field, one.spot, other.spot
    if other.field is not field or first.said == second.said or second.denied or second.weak > first.weak:
        return False
    if not message.is_free(second.start, second.end):
        return False
    between = message.folded[min(first.end, second.end) : max(first.start, second.start)].strip()
    if field.kind == "number" and _RANGE.fullmatch(between):
        is_only = sum(each.kind == "number" for each in message.fields.values()) == 1
        return is_only and not any(words[:1] in (("to",), ("到",)) for words in message.templates.after[field.name])
    if between == "," and field.kind in ("date", "date-range"):
        return True
    return between in ("、", "和", "跟", "与", "and", "or", "或", "或者", "还是")


def _complete_times(message: Message) -> None:
    """The day and the hour can stand apart, as in 明天提醒我下午三点开会."""
    for spot in message.spots:
        field = spot.field
        if field and field.kind == "date-time" and not spot.weak and message.is_free(spot.start, spot.end):
            said = [value.said for value in message.values if value.slot.name == field.name]
            is_open = len(said) == 1 and isinstance(said[0], str) and isinstance(spot.said, str)
            if is_open and not spot.denied and are_halves(said[0], spot.said):
                message.take(field, spot.start, spot.end, spot.said)
                message.values = [_starting(value, said[0], f"{said[0]} {spot.said}") for value in message.values]


def _starting(value: Value, hour: str, start: str) -> Value:
    is_its = isinstance(value.said, Until) and value.said.start == hour
    return value._replace(said=value.said._replace(start=start)) if is_its else value


def _doubt_times(message: Message) -> None:
    """A time is asked about if it repeats, since the value cannot say so."""
    for slot, said in list(message.values):
        field = message.fields[slot.name]
        if field.kind == "date-time" and isinstance(said, str):
            for start, end in unread_beside(message.folded, slot.start, slot.end, said):
                if message.is_free(start, end):
                    message.take(field, start, end, message.text[start:end])


def _fit(message: Message, spot: Spot, field: Field) -> float:
    """How well the words around a typed value suit this field."""
    inside = message.within(spot.start, spot.end)
    if not inside:
        return 0
    first, last = inside[0], inside[-1] + 1
    lefts = [message.stems[:at][::-1] for at in (first, first + (field.kind in MOMENTS))]
    score: float = max(len(shared(left, message.templates.before[field.name])[:2]) for left in lefts)
    score += 3 * spot.suits + 1.5 * len(shared(message.stems[last:], message.templates.after[field.name])[:2])
    for found in field.mention.finditer(message.folded):
        if 0 <= found.start() - spot.end <= 1 or NAMING.fullmatch(message.folded, found.end(), spot.start):
            return score + 2
    return score
