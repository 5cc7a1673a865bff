"""A request to one skill while it is being filled in, and what to say next about it."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from surehand.arguments.masking import MASKED
from surehand.core.context import Context
from surehand.dialogue.fields import MOMENTS, Field
from surehand.dialogue.form import Form
from surehand.dialogue.frame import Frame, doubt_of
from surehand.dialogue.message import Found
from surehand.dialogue.shifts import is_usual_baseline
from surehand.dialogue.tokens import fold
from surehand.dialogue.turn import Turn
from surehand.dialogue.wording import numbered, say, shown, title

_MOST_LISTED = 12
_NUMBERED = re.compile(r"\n\d+\. (.+)")


class Request:
    """A frame with its skill. A turn that is `done` asks for the call to be made."""

    def __init__(self, form: Form, frame: Frame, context: Context) -> None:
        self.form = form
        self.frame = frame
        self.context = context

    @property
    def asked(self) -> Field | None:
        return self.form.fields.get(self.frame.asked or "") if self.frame.state == "asking" else None

    @property
    def asks_which_field(self) -> bool:
        return len({name for name, _ in self.frame.options}) > 1

    def set(self, field: Field, *said: Any, add: bool = False) -> None:
        if self.frame.state == "done":  # A secret is for one call, and is asked for again.
            self.frame.values = {n: v for n, v in self.frame.values.items() if not self.form.fields[n].sensitive}
            self.frame.state = "asking"
        if self.frame.guessed == field.name:
            self.frame.guessed = None
        self.frame.fill(field, list(said), self.context, add=add)

    def answer(self, field: Field, *said: Any) -> Turn:
        self.set(field, *said)
        return self.advance()

    def fill(self, found: Found, *, add: bool = False) -> None:
        said: dict[str, list[Any]] = defaultdict(list)
        for value in found.values:
            said[value.slot.name].append(value.said)
        for name, each in said.items():
            self.set(self.form.fields[name], *each, add=add)

    def take(self, found: Found, *, add: bool = False, guessed: str | None = None) -> Turn:
        """Take a whole message. What it leaves unplaced or unused is asked about."""
        self.fill(found, add=add)
        self.frame.doubts |= {s.field.name: "" for s in found.unplaced if s.field and s.field.name not in found.names}
        period = self.frame.values.get(self.form.compared or "")
        unused = list(found.unused)
        if found.baseline and not is_usual_baseline(found.baseline, period, self.context.local_now()):
            unused.append(found.baseline)
        return self.advance(unused, guessed=guessed)

    def refuse(self, field: Field, why: str) -> Turn:
        """Ask again for a value that the skill refused. Numbered lines in its reason become the choices."""
        self.frame.fill(field, [None], self.context)
        question = self.advance()
        if field.sensitive:
            return question
        if field.kind == "text" and (offered := _NUMBERED.findall(why)):
            self.frame.options, why = [[field.name, each] for each in offered], _NUMBERED.sub("", why)
            question = self.turn()
        return replace(question, text=why + ("" if why.endswith("。") else " ") + question.text)

    def drop(self, field: Field, unused: list[str]) -> Turn:
        self.frame.values.pop(field.name, None)
        self.frame.doubts.pop(field.name, None)
        return self.advance(unused)

    def advance(self, unused: Sequence[str] = (), *, guessed: str | None = None) -> Turn:
        """After a change: ask for the next value, read the request back, or have a read run."""
        frame, form = self.frame, self.form
        if any(field.sensitive for field in form.fields.values()):
            unused = [MASKED] if unused else []  # They may be the secret.
        was_read_back = frame.key is not None
        values = fold(" ".join(map(str, frame.values.values())))  # Asked for, unused words may have been said again.
        earlier = [] if was_read_back else [words for words in frame.unused if fold(words) not in values]
        frame.unused = list(dict.fromkeys([*earlier, *unused]))
        frame.guessed = guessed or frame.guessed
        missing = [name for name, field in form.fields.items() if field.required and name not in frame.values]
        frame.asked = next(iter([*frame.doubts, *missing]), None)
        frame.options, frame.key = [], None
        if frame.asked:
            frame.state = "asking"
        elif not form.is_read:
            frame.state, frame.key = "confirming", os.urandom(12).hex()
        elif frame.unused or frame.guessed in frame.values:
            frame.state, frame.key = "asking", os.urandom(12).hex()
        else:
            frame.state = "done"
        return self.turn()

    def ask_which_field(self, options: list[list[Any]]) -> Turn:
        self.frame.state, self.frame.asked, self.frame.options, self.frame.key = "asking", options[0][0], options, None
        return self.turn()

    def turn(self) -> Turn:
        """What there is to say in the present state."""
        frame = self.frame
        text, choices = self._question(asked) if (asked := self.asked) else ("", ())
        text = self._read_back() if frame.is_waiting and frame.key else text + numbered(choices)
        return Turn(text, frame.state, frame.skill, None, self.form.masked(frame.values), choices)

    def _question(self, field: Field) -> tuple[str, tuple[str, ...]]:
        frame, language = self.frame, self.frame.language
        if self.asks_which_field:
            return say(language, "which field"), tuple(self.form.fields[n].label(language) for n, _ in frame.options)
        label, said = field.label(language), frame.doubts.get(field.name)
        why, values = doubt_of(field, said, self.context) if said and not field.sensitive else ("", [])
        if field.kind == "text":
            values = [value for _, value in frame.options]  # Those that the skill offered.
        text = say(language, "ask switch" if field.kind == "boolean" else "ask", label)
        if values:
            text = say(language, "ambiguous", label)
        elif field.kind in MOMENTS and re.search("but no (?:hour|time)|names a period", why):
            text = say(language, "day" if "period" in why else "hour")
        else:
            if field.kind == "choice" and len(choices := field.item.choices or []) <= _MOST_LISTED:
                text, values = say(language, "ask choice", label), [each for each in choices if each is not None]
            if said:
                bounds = ((word, field.get(key)) for word, key in (("least", "minimum"), ("most", "maximum")))
                limits = "".join(say(language, word, bound) for word, bound in bounds if bound is not None)
                text = say(language, "unread", shown(field, said, language), label) + limits + text
        frame.options = [[field.name, value] for value in values]
        return text, tuple(shown(field, value, language) for value in values)

    def _read_back(self) -> str:
        frame, language = self.frame, self.frame.language
        if frame.guessed in frame.values and self.form.is_read and not frame.unused:
            field = self.form.fields[frame.guessed]
            return say(language, "guess", shown(field, frame.values[field.name], language), field.label(language))
        lines = [
            f"{field.label(language)}{say(language, 'colon')}{shown(field, value, language)}\n"
            for name, field in self.form.fields.items()
            if (value := frame.values.get(name, field.get("default"))) not in (None, "", [])
        ]
        details = "".join(lines) + (say(language, "repeats") if frame.repeats else "")
        if not frame.unused:
            return say(language, "confirm", title(self.form.skill, language), details)
        unused = say(language, "unused", say(language, "comma").join(frame.unused))
        return unused + say(language, "offer", title(self.form.skill, language), details)
