"""Reads a message for one skill: typed values first, then texts by the tagger or by the words beside them."""

import re
import threading
from dataclasses import replace
from typing import Any

from surehand.arguments.masking import mask
from surehand.core.skill import Skill
from surehand.dialogue.fields import Field, fields_of, nested
from surehand.dialogue.message import Found, Message
from surehand.dialogue.names import take_names
from surehand.dialogue.prose import after_anchor, after_link, take_prose, unquoted
from surehand.dialogue.quotes import Quotes
from surehand.dialogue.shifts import BASELINE, COMPARING
from surehand.dialogue.spots import Spotter
from surehand.dialogue.tagger import Tagger
from surehand.dialogue.templates import Templates
from surehand.dialogue.tokens import fold
from surehand.dialogue.typed import take_typed
from surehand.schema.shape import Shape
from surehand.secrets.redaction import redact_data

_COULD_YOU = re.compile(r"^(你?(?:能|可以)[^问]*[^问了好])吗\W*$")  # This 吗 ends the request, and not the note in it.
_AND = r"(?:[,.;。] ?(?:and )?| and |并且?|然后|同时)(?:then |also |please |再|也|顺便)*"
_ADDING_ON = re.compile(rf"{_AND}(?:(?:b?cc|attach|invite|copy in)\b|抄送|密送|附上|邀请|带上附件)")
_PASSING_ON = re.compile(
    rf"{_AND}(?:(?:e?mail|send|forward) (?:it|them|that|me|the results?)\b|(?:把结果)?发(?:邮件)?给)"
)


class Form:
    """One skill, as a dialogue sees it. `compared` names the period that its answer compares with earlier ones."""

    def __init__(self, skill: Skill) -> None:
        self.skill = skill
        self.shape = Shape(skill.schema)
        self.fields = fields_of(self.shape)
        self.texts = [field for field in self.fields.values() if field.kind == "text" and not field.time_kind]
        self.required = {name for name, field in self.fields.items() if field.required}
        self.is_read = skill.effect == "read"
        self.templates = Templates(skill, self.fields)
        self.spotter = Spotter(list(self.fields.values()), self.templates)
        self.quotes = Quotes(list(self.fields.values()), self.templates.examples)
        self.is_taught = bool(self.templates.taught)
        periods = [name for name, field in self.fields.items() if field.kind == "date-range"]
        compares = COMPARING.search(" ".join([skill.description, *skill.use_when]))
        self.compared = periods[0] if compares and len(periods) == 1 else None
        self._taggers: dict[bool, Tagger] = {}
        self._lock = threading.Lock()

    def _tagger(self, text: str) -> Tagger:
        """Capitals are a clue to a name only from a writer who has some, and not only those."""
        sees_case = not (text.islower() or text.isupper())
        with self._lock:
            if sees_case not in self._taggers:
                self._taggers[sees_case] = Tagger(self.templates.examples, sees_case)
            return self._taggers[sees_case]

    def masked(self, values: dict[str, Any]) -> dict[str, Any]:
        """The values as arguments that may be shown."""
        arguments: dict[str, Any] = redact_data(mask(self.shape, nested(values, self.shape), []))
        return arguments

    def read(self, text: str, given: dict[str, str] | None = None) -> Found:
        """A whole request. `given` has the groups of the pattern that it matched."""
        text, baseline = self._without_baseline(text)
        if self.quotes.field:
            text = _COULD_YOU.sub(r"\1", text)
        found = self._read_with_quote(text, given)
        cut = None if given else self._second_request(text, found)
        if cut is not None:
            found = self._read_with_quote(text[:cut], given)
            found = replace(found, unused=[*found.unused, text[cut:].strip(" ,.，。")])
        return replace(found, baseline=baseline)

    def _without_baseline(self, text: str) -> tuple[str, str]:
        """The time in "compared to last year" is no second period, if the skill's answer compares."""
        found = BASELINE.search(fold(text)) if self.compared else None
        if found is None:
            return text, ""
        return text[: found.start()] + " " * len(found[0]) + text[found.end() :], found[1] or found[2]

    def _second_request(self, text: str, found: Found) -> int | None:
        """Where a value that can be any words runs on into something else to do: "..., and cc Bob"."""
        asking = _PASSING_ON if self.is_read else _ADDING_ON
        for slot, said in found.values:
            is_in_quotes = said != slot.text and unquoted(slot.text) == said
            second = asking.search(fold(text), slot.start + 1, slot.end)
            if second and self.fields[slot.name].is_prose and not is_in_quotes:
                return second.start()
        return None

    def _read_with_quote(self, text: str, given: dict[str, str] | None) -> Found:
        found, field = self._read(text, given or {}), self.quotes.field
        if field is None or field.name in (given or {}):
            return found
        for head, start, end in self.quotes.spans(text, found):
            # In "remind me to buy that book tomorrow", the note began before "that", which then quotes nothing.
            before = self._read(text[:head], {})
            if before.cues and field.name not in before.names:
                return replace(self._read(text, given or {}, (field, start, end)), quote=start)
        return found

    def _read(self, text: str, given: dict[str, str], quote: tuple[Field, int, int] | None = None) -> Found:
        message = Message(text, self.fields, self.templates, self.spotter)
        if quote:
            field, start, end = quote
            message.take(field, start, end, unquoted(text[start:end].rstrip(" 。.")))
            message.given.add(field.name)
            text = text[:start] + " " * (end - start) + text[end:]
        for name, said in given.items():
            message.take_given(name, said)
        take_typed(message, None, is_brief=False)
        if self.is_taught:
            message.take_tagged(self._tagger(text).slots(text))
        taught = self.templates.taught
        _take_texts(message, [field for field in self.texts if field.required or field.name not in taught])
        for pattern in self.skill.patterns:
            if matched := pattern.search(text):
                message.pass_over(*matched.span())
        return message.found()

    def read_brief(self, text: str, asked: Field | None, *, texts: bool = True) -> Found:
        """An answer or a follow-up, which is unlike the examples."""
        text, baseline = self._without_baseline(text)
        message = Message(text, self.fields, self.templates, self.spotter)
        take_typed(message, asked, is_brief=True)
        _take_texts(message, self.texts if texts else [], is_brief=True)
        return replace(message.found(), baseline=baseline)


def _take_texts(message: Message, fields: list[Field], *, is_brief: bool = False) -> None:
    """Prose with an anchor goes first, since it may hold names that are not for a field."""
    prose = [field for field in fields if field.is_prose and message.is_open(field)]
    for field in prose:
        take_prose(message, field, after_anchor(message, field))
    take_names(message, [field for field in fields if not field.is_prose and message.is_open(field)], is_brief)
    waiting = [field for field in prose if message.is_open(field) and field.required]
    if len(waiting) == 1 and not is_brief:
        take_prose(message, waiting[0], after_link(message, waiting[0]))
    message.doubt_names()
