"""Reads a message for one skill: typed values first, then texts by the tagger or by the words beside them."""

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
from surehand.dialogue.spots import Spotter
from surehand.dialogue.tagger import Tagger
from surehand.dialogue.templates import Templates
from surehand.dialogue.typed import take_typed
from surehand.schema.shape import Shape
from surehand.secrets.redaction import redact_data


class Form:
    """One skill, as a dialogue sees it."""

    def __init__(self, skill: Skill) -> None:
        self.skill = skill
        self.shape = Shape(skill.schema)
        self.fields = fields_of(self.shape)
        self.texts = [field for field in self.fields.values() if field.kind == "text" and not field.time_kind]
        self.templates = Templates(skill, self.fields)
        self.spotter = Spotter(list(self.fields.values()), self.templates)
        self.quotes = Quotes(list(self.fields.values()), self.templates.examples)
        self.is_taught = bool(self.templates.taught)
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
        found, field = self._read(text, given or {}), self.quotes.field
        if field is None or field.name in (given or {}):
            return found
        for head, start, end in self.quotes.spans(text, found):
            # In "remind me to buy that book tomorrow", the note began before "that", which then quotes nothing.
            before = self._read(text[:head], {})
            if before.cues and all(value.slot.name != field.name for value in before.values):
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
        message = Message(text, self.fields, self.templates, self.spotter)
        take_typed(message, asked, is_brief=True)
        _take_texts(message, self.texts if texts else [], is_brief=True)
        return message.found()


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
