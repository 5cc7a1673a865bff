"""The state of one conversation, and how what is said becomes its values."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from surehand.arguments.moments import read_moment
from surehand.core.context import Context
from surehand.dialogue.fields import MOMENTS, Field
from surehand.dialogue.moments import after_day, after_period, completed, day_in, hour_after
from surehand.dialogue.shifts import SHIFT, shifted
from surehand.dialogue.spots import Bound, Until
from surehand.dialogue.tokens import Language, fold
from surehand.dialogue.turn import State
from surehand.phrases.unclear import Unclear

_SEPARATOR = re.compile(r"\s*(?:[,，、;；&]\s*(?:and\b)?|\band\b|还有|以及|(?<=\w)(?<![呼共])[和跟与](?=\w))\s*")
_READING = re.compile(r"\d{4}-\d\d-\d\d(?: to \d{4}-\d\d-\d\d|T[\d:+-]+\d)?|\d\d:\d\d:\d\d")


@dataclass(slots=True)
class Frame:
    """Plain data, as it is stored.

    Attributes:
        doubts: For each field, the words that were said for it and have no one reading.
        options: What can be picked by number: pairs of a field and a value, or of a skill and its pattern's groups.
        request: The message that waits while a skill is chosen.
        unused: The words of the request that are not accounted for, until the user has been asked about them.
        guessed: The field whose value may be no such thing, while the user is asked whether it is.
        key: Set while values that were read back wait for a yes. It is a write's idempotency key.
        repeats: Whether those values came from a write that has already run.
    """

    language: Language = "en"
    state: State = "unknown"
    skill: str | None = None
    values: dict[str, Any] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    asked: str | None = None
    options: list[list[Any]] = field(default_factory=list)
    request: str = ""
    unused: list[str] = field(default_factory=list)
    guessed: str | None = None
    key: str | None = None
    repeats: bool = False

    @property
    def is_waiting(self) -> bool:
        return self.state in ("asking", "choosing", "confirming")

    @property
    def skills(self) -> list[str]:
        """The skill in hand, or those of a close call."""
        return [self.skill] if self.skill else [name for name, _ in self.options]

    def fill(self, field: Field, said: list[Any], context: Context, *, add: bool = False) -> None:
        """Set a value, or note that it must be asked about."""
        name = field.name
        earlier, doubt = self.values.pop(name, None), self.doubts.pop(name, None)
        if field.kind in ("date", "date-range") and len(said) == 1 and SHIFT.fullmatch(phrase := fold(str(said[0]))):
            last = earlier or (context.local_now().date().isoformat() if field.kind == "date" else None)
            said = [shifted(phrase, last)] if last and not field.many else said
        elif field.kind == "text" and field.time_kind and SHIFT.fullmatch(fold(str(said[0]))):
            said = [None]  # The handler would not know what it is told from.
        said = [_end(each, field, context) if isinstance(each, Until) else each for each in said]
        if None in said or (not field.many and field.kind != "date-time" and any(s != said[0] for s in said)):
            self.doubts[name] = ""
            return
        said = [_day(each, field, context) if isinstance(each, Bound) else each for each in said]
        if field.kind == "text" and field.time_kind:
            said = [re.sub("(?i)^(?:at|on) ", "", str(each)) for each in said]
        if field.many and field.kind == "text":
            said = [part for each in said for part in _SEPARATOR.split(str(each)) if part]
        words = " ".join(said) if field.kind == "date-time" and not field.many else said[0] if said else ""
        if field.kind in MOMENTS and not field.many and isinstance(words, str):
            words = _moment(field, words, doubt or earlier, context, is_answer=bool(doubt))
        try:
            value = [field.read(each, context) for each in said] if field.many else field.read(words, context)
        except Unclear:
            self.doubts[name] = str(words)
            return
        if add and not field.many and earlier not in (None, value):  # "Add the south" makes two regions.
            self.doubts[name] = ""
            return
        if add and field.many:
            value = [*(earlier or ()), *(item for item in value if item not in (earlier or ()))]
        if field.shape.fits(value):
            self.values[name] = value
        else:
            self.doubts[name] = ""


def doubt_of(field: Field, said: str, context: Context) -> tuple[str, list[Any]]:
    """Why words are not a value, and the values that they could be."""
    try:
        field.read(said, context)
    except Unclear as doubt:
        why = str(doubt).partition(". Send ")[0]
        readings = []
        for reading in _READING.findall(why.partition("is ambiguous")[2]):
            with suppress(Unclear):
                readings.append(field.read(reading, context))
        return why, readings
    return "", []


def _day(bound: Bound, field: Field, context: Context) -> str:
    try:
        return str(read_moment("date-range", bound.phrase, context.local_now(), field.get("x-prefer"))[bound.end])
    except Unclear:
        return bound.phrase


def _end(until: Until, field: Field, context: Context) -> str | None:
    try:
        start = datetime.fromisoformat(field.read(until.start, context))
    except Unclear:
        day = day_in(until.start, context.local_now(), field.get("x-prefer"))
        return completed(until.phrase, day, context.local_now(), field.get("x-prefer")) if day else None
    return hour_after(until.phrase, start) if start.utcoffset() == start.astimezone(context.zone).utcoffset() else None


def _moment(field: Field, new: str, old: Any, context: Context, *, is_answer: bool) -> str:
    """The phrase to read, given what was said of this time before."""
    now, prefer = context.local_now(), field.get("x-prefer")
    if field.kind in ("date-time", "time"):
        return completed(new, old, now, prefer) if old else new
    if isinstance(old, dict):
        return after_period(new, old, now)
    if old and not is_answer and field.kind == "date":
        return after_day(new, old, now, prefer)
    for phrase in [f"{old} {new}", new] if is_answer else [new]:  # 下周, and then 周三.
        with suppress(Unclear):
            field.read(phrase, context)
            return phrase
    return (field.kind == "date" and day_in(new, now, prefer)) or new  # The weather "tonight" is today's.
