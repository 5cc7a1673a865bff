"""Shares out the typed values of a message among the fields that could take them."""

import re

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


def take_typed(message: Message, asked: Field | None, *, is_brief: bool) -> None:
    spots = [
        (s, s.field) for s in message.spots if s.field and message.is_open(s.field) and message.is_free(s.start, s.end)
    ]
    scores = {id(spot): _fit(message, spot, field) + 0.5 * (field is asked) for spot, field in spots}
    for spot, field in spots:  # A time is the one that is needed, unless the words say otherwise.
        scores[id(spot)] += 0.25 * (field.required and field.kind == "date-time" and not is_brief)
    for spot, field in sorted(spots, key=lambda each: (bool(each[0].denied), -scores[id(each[0])], each[0].weak)):
        score = scores[id(spot)]
        if not message.is_free(spot.start, spot.end) or not (field.many or message.is_open(field)):
            continue
        level = [s for s, f in spots if s is not spot and scores[id(s)] == score and (f.many or message.is_open(f))]
        is_alone = all(
            message.filler[at] for at, t in enumerate(message.tokens) if not spot.start <= t.start < spot.end
        )
        is_needed = field.kind == "choice" and field.required and sum(f is field for _, f in spots) == 1
        if score < 1 and spot.weak and not (is_brief and is_alone) and not (is_needed and spot.said != "a"):
            continue
        is_count = _COUNTING.search(field.name) and _COUNTED.match(message.folded, spot.end)
        if not score and field.kind == "number" and not (is_brief or field.required or field.unit or is_count):
            continue
        if any(other[:2] == spot[:2] and other.field is not field for other in level):
            message.unplaced.append(spot)
            continue
        # "East or south" fills nothing, and neither does "not east".
        rivals = [s for s, f in spots if f is field and s.said != spot.said and not (s.denied or s.weak > spot.weak)]
        rivals = [
            s for s in rivals if message.is_free(s.start, s.end) and (s in level or _are_listed(message, s, spot))
        ]
        if field.kind == "date-time":
            rivals = [s for s in rivals if _are_listed(message, s, spot)]
        is_doubtful = spot.denied or (bool(rivals) and not field.many)
        message.take(field, spot.start, spot.end, None if is_doubtful else spot.said)
        is_sure = score >= (1.5 if field.kind == "number" and not field.required else 0.5)
        message.unsure += [] if is_sure or field.kind in MOMENTS else message.values[-1:]
        if field.kind == "number" and (unit := MEASURE.match(message.folded, spot.end)):
            for at in message.within(*unit.span()):
                message.filler[at] = True
    _complete_times(message)
    _doubt_times(message)


def _are_listed(message: Message, one: Spot, other: Spot) -> bool:
    between = message.folded[min(one.end, other.end) : max(one.start, other.start)].strip()
    if one.field and one.field.kind == "number":  # "5 to 10", where no second number is wanted.
        is_only = sum(field.kind == "number" for field in message.fields.values()) == 1
        is_wording = any(words[:1] in (("to",), ("到",)) for words in message.templates.after[one.field.name])
        if is_only and not is_wording and _RANGE.fullmatch(between):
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
