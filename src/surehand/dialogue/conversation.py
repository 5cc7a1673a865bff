"""What one message means, after those before it. Nothing here runs a skill or touches the store."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

from surehand.core.context import Context
from surehand.dialogue import moves
from surehand.dialogue.fields import MOMENTS, Field
from surehand.dialogue.frame import Frame, doubt_of
from surehand.dialogue.intents import Intent, Intents
from surehand.dialogue.moves import Change
from surehand.dialogue.slots import Form, Found, unquoted
from surehand.dialogue.tokens import fold, language_of
from surehand.dialogue.turn import Turn
from surehand.dialogue.wording import numbered, say, shown, title

_SURE = 0.5
_MOST_LISTED = 12
_QUESTION = re.compile(r"[?吗]|怎么样|如何|多少|^(?:what|how|will|is|can|could)\b")
_DROPPING = re.compile(r"不限|去掉|所有|全部|\b(?:any|all|remove|clear)\b")
_FAULTING = re.compile(r"不对|错|[改换]|\b(?:wrong|change|different|another)\b")


class Conversation:
    """One message's work on a frame. A turn that is `done` and has no text yet asks for the call to be made."""

    def __init__(self, intents: Intents, frame: Frame, context: Context) -> None:
        self.intents = intents
        self.context = context
        self.frame = frame
        names = [name for name, _ in frame.options] if frame.state == "choosing" else [frame.skill]
        forms = [intents.form(name, context) for name in names]
        if None in forms or (forms[0] and not forms[0].fields.keys() >= {*frame.values, *frame.doubts}):
            self.frame = Frame(frame.language)

    @property
    def form(self) -> Form:
        form = self.intents.form(self.frame.skill, self.context)
        assert form is not None
        return form

    @property
    def asked(self) -> Field | None:
        return self.form.fields.get(self.frame.asked or "") if self.frame.state == "asking" else None

    def hear(self, text: str) -> Turn:
        frame = self.frame
        if frame.state == "unknown":
            frame.language = language_of(text, "en" if re.search("[A-Za-z]", text) else frame.language)
        if turn := self._steer(text):
            return turn
        if frame.state == "done":
            frame.key = None  # A later yes is about something else.
        if (rest := moves.after_giving_up(text)) and (intent := self.intents.find(rest, self.context)):
            if intent.found.cues:
                self.frame = Frame(frame.language)
                return self._begin(intent, rest)
        if frame.state == "choosing" and (turn := self._choose(text)):
            return turn
        is_secret = (asked := self.asked) is not None and asked.sensitive
        intent = None if moves.is_chatter(text) and not is_secret else self.intents.find(text, self.context)
        if frame.skill and (turn := self._go_on(text, intent)):
            return turn
        if intent and (not frame.is_waiting or self._is_request(intent)):
            return self._begin(intent, text)
        if not frame.skill and not frame.is_waiting and (intent := self.intents.find(text, self.context)):
            if intent.found.wording:  # A skill may be there for greetings.
                return self._begin(intent, text)
        frame.language = language_of(text, frame.language) if not is_secret else frame.language
        return self.repeat(say(frame.language, "again")) if frame.is_waiting else self._unknown()

    def repeat(self, opening: str = "") -> Turn:
        """What is waiting, asked once more."""
        turn = (
            self._offer() if self.frame.state == "choosing" else self._question() if self.asked else self._read_back()
        )
        return replace(turn, text=opening + turn.text)

    def _steer(self, text: str) -> Turn | None:
        """Yes, no, never mind, or a pick from the list."""
        frame, asked = self.frame, self.asked
        if asked and asked.kind == "boolean" and (moves.is_yes(text) or moves.is_no(text)):
            if not re.search("取消|算了|cancel|mind|forget|stop", fold(text)):
                return self._set(asked, moves.is_yes(text))
        if asked and any(fold(word) == fold(text) for word, _ in asked.spellings):
            return None  # A choice may be called "stop", or "2".
        if moves.is_yes(text) and frame.key and frame.state in ("confirming", "done"):
            frame.state = "done"
            return self._turn("")
        if moves.is_cancel(text) or moves.is_no(text):
            if frame.is_waiting:
                self.frame = Frame(frame.language)
                return Turn(say(frame.language, "cancelled"), "cancelled", frame.skill)
            if not ((intent := self.intents.find(text, self.context)) and intent.found.wording):
                frame.key, has_acted = None, frame.skill and self.form.skill.effect != "read" and frame.repeats
                return Turn(say(frame.language, "too late" if has_acted else "nothing waits"), "unknown")
        if asked and frame.options:
            place = moves.place_in(text, len(frame.options))
            if place is None and len({name for name, _ in frame.options}) > 1:
                named = [
                    at
                    for at, (name, _) in enumerate(frame.options)
                    if self.form.fields[name].mention.search(fold(text))
                ]
                place = named[0] if len(named) == 1 and moves.is_name(moves.bare(text)) else None
            if place is not None:
                name, said = frame.options[place]
                return self._set(self.form.fields[name], said)
        return None

    def _set(self, field: Field, said: Any) -> Turn:
        if isinstance(said, dict):
            self.frame.doubts.pop(field.name, None)
            self.frame.values[field.name] = said
        else:
            self.frame.fill(field, [said], self.context)
        return self.advance()

    def _is_request(self, intent: Intent) -> bool:
        """Whether the message asks for a skill in so many words, and does not merely share a value with it."""
        return bool(intent.found.cues or intent.found.wording) or intent.match.score >= (
            _SURE if self.intents.has_model else 1
        )

    def _choose(self, text: str) -> Turn | None:
        frame = self.frame
        names = [name for name, _ in frame.options]
        place, extra = moves.place_in(text, len(names)), None
        if place is None and not moves.is_chatter(text):
            scores = {m.name: m.score for m in self.intents.router.search(text, 20, context=self.context)}
            scores |= {name: 9 for name in names if fold(name) == fold(moves.bare(text))}
            first, second, *_ = sorted(names, key=lambda name: -scores.get(name, 0))
            if (
                scores.get(first, 0)
                >= max([self.intents.router.threshold, *scores.values()])
                > 1.15 * scores.get(second, 0)
            ):
                place, extra = names.index(first), text
        if place is None:
            return None
        name, groups = frame.options[place]
        self.frame = Frame(frame.language, skill=name)
        self._fill(self.form.read(frame.request, groups))
        if extra and (found := self.form.read(extra)).wording:
            self._fill(found)
        return self.advance()

    def _begin(self, intent: Intent, text: str) -> Turn:
        before, found = self.frame, intent.found
        language = language_of(found.rest, "en" if re.search("[A-Za-z]{3}", found.rest) else before.language)
        if intent.rivals:
            options = [[match.name, match.arguments] for match in (intent.match, *intent.rivals)]
            self.frame = Frame(language, "choosing", options=options, request=text)
            return self._offer()
        self.frame = Frame(language, skill=intent.match.name)
        fields, said = self.form.fields, {value.slot.name for value in found.values}
        is_short = any(field.required and name not in said for name, field in fields.items())
        is_again = (
            before.skill == self.frame.skill and self.form.skill.effect == "read" and is_short and not found.strays
        )
        if before.state == "done" and (is_again or moves.change_in(text).kind in ("next", "swap")):
            self.frame.values = {
                name: value
                for name, value in before.values.items()
                if name in fields and name not in said and not fields[name].sensitive and fields[name].shape.fits(value)
            }
        self._fill(found)
        return self.advance()

    def _go_on(self, text: str, intent: Intent | None) -> Turn | None:
        """The message as an answer, a correction or a follow-up. None if it is not one."""
        frame, form, asked = self.frame, self.form, self.asked
        change = moves.change_in(text)
        named = self._named(change.old)
        target = named or asked
        if moves.is_chatter(text) and not (asked and (asked.sensitive or asked.spellings)):
            return None
        typed = form.read_brief(change.new, target, texts=False)
        is_typed = bool(typed.values or typed.unplaced) and not typed.strays and not typed.cues
        is_request = intent is not None and self._is_request(intent)
        if is_typed and not (target and target.kind == "text" and (named or target.sensitive)):
            if intent and intent.found.cues and intent.match.name != frame.skill:
                return None
            return self._amend(typed, change)
        if named and named.kind == "text":
            return self._answer(named, change.new, change)
        if intent and is_request:
            is_same = frame.skill in (match.name for match in (intent.match, *intent.rivals))
            is_words = asked is not None and asked.kind == "text"
            if is_same and frame.is_waiting and (found := form.read(text, intent.match.arguments)).values:
                if not (asked and asked.is_prose) or any(each.slot.name == asked.name for each in found.values):
                    return self._amend(found, change)
            is_whole = not intent.found.strays and (bool(intent.found.values) or intent.match.score >= _SURE)
            is_plain = is_whole or intent.found.wording or _QUESTION.search(fold(text))
            if is_same and not frame.is_waiting and (intent.rivals or change.kind):
                return self._amend(found, change) if (found := form.read(text)).values else None
            if change.kind != "swap" or intent.found.wording or is_whole:
                if is_plain or not is_words or not (asked and (asked.is_prose or moves.is_name(moves.bare(text)))):
                    return None
        if asked and (asked.is_prose or asked.sensitive) and not named:
            if asked.sensitive or change.kind != "swap" or not typed.values:
                return self._answer(asked, text, Change(text))
        return self._follow(text, change, target, typed)

    def _follow(self, text: str, change: Change, target: Field | None, typed: Found) -> Turn | None:
        """A short message with words in it that may be a name."""
        frame, form = self.frame, self.form
        if (
            target
            and target.kind in ("date-time", "time")
            and re.fullmatch(r"\W*([ap]\.?m|\d\d?)\W*", fold(change.new))
        ):
            word = change.new.strip()
            return self._amend(typed, change, (target, f"at {word}" if word.isdigit() else word))
        if not typed.values and (field := self._named(text, by_value=False)):
            if _DROPPING.search(fold(text)) and not field.required and not typed.strays[2:]:
                frame.values.pop(field.name, None)
                frame.doubts.pop(field.name, None)
                return self.advance()
            if _FAULTING.search(fold(text)) and frame.is_waiting:
                frame.doubts[field.name] = ""
                return self.advance()
        found = form.read_brief(change.new, target)
        if (
            found.values
            and not found.strays
            and (frame.is_waiting or change.kind or moves.is_name(moves.bare(typed.rest)))
        ):
            return self._amend(found, change)
        name = moves.bare(re.sub(r"\s{2,}", " ", typed.rest))
        missing = [field for field in form.texts if field.required and field.name not in frame.values]
        fields = [target] if target and target.kind == "text" else missing if typed.values and frame.is_waiting else []
        if not fields and change.kind:
            fields = [field for field in form.texts if field.many or change.kind != "add"]
            fields = [field for field in fields if field.name in frame.values and not field.sensitive] or fields
        is_list = len(fields) == 1 and fields[0].many and all(map(moves.is_name, re.split("[,，]", name)))
        is_prose = len(fields) == 1 and fields[0].is_prose and name and not _QUESTION.search(fold(name))
        if fields and (moves.is_name(name) or is_list or is_prose):
            if len(fields) == 1:
                return self._amend(typed, change, (fields[0], typed.rest.strip(" ,，") if is_prose else name))
            self._fill(typed)
            return self._which([[field.name, name] for field in fields])
        # "Four of us, I think" answers the question. "I had four coffees" is as good as that, so it must be short.
        is_answer = target is not None and any(value.slot.name == target.name for value in typed.values)
        if typed.values and (is_answer or change.kind == "swap" or not typed.strays) and len(typed.strays) <= 3:
            return self._amend(typed, change)
        return None

    def _named(self, words: str, *, by_value: bool = True) -> Field | None:
        """The one field that these words name, by its label or by the value that it has."""
        fields, folded = self.form.fields.values(), fold(moves.bare(words))
        found = [field for field in fields if field.mention.search(fold(words))]
        if by_value and folded:
            holding = [field for field in fields if fold(str(self.frame.values.get(field.name, ""))) == folded]
            typed = [self.form.fields[v.slot.name] for v in self.form.read_brief(words, None, texts=False).values]
            found = holding or found or typed
        return found[0] if len(found) == 1 else None

    def _answer(self, field: Field, text: str, change: Change) -> Turn:
        """Words that are known to be for this field."""
        labelled = re.match(rf"(?:(?:my|the) |我的)?(?:{field.mention.pattern})(?: is |[是为:] ?)", fold(text))
        said = text[labelled.end() if labelled else 0 :].strip()
        if not field.sensitive:
            said = unquoted(said.rstrip("。.")) if field.is_prose else moves.bare(said)
        self._continue(change)
        self.frame.fill(field, [said or None], self.context)
        return self.advance()

    def _amend(self, found: Found, change: Change, more: tuple[Field, str] | None = None) -> Turn:
        self._continue(change)
        if not more:
            self.frame.language = language_of(found.rest, self.frame.language)
        self._fill(found, add=change.kind == "add")
        if more:
            self.frame.fill(more[0], [more[1]], self.context, add=change.kind == "add")
        if len({spot[:2] for spot in found.unplaced}) == 1:
            return self._which([[spot.field.name, spot.said] for spot in found.unplaced if spot.field])
        return self.advance()

    def _continue(self, change: Change) -> None:
        """A secret is for one call, and is asked for again."""
        if self.frame.state == "done":
            self.frame.values = {n: v for n, v in self.frame.values.items() if not self.form.fields[n].sensitive}

    def _fill(self, found: Found, *, add: bool = False) -> None:
        said: dict[str, list[Any]] = defaultdict(list)
        for value in found.values:
            said[value.slot.name].append(value.said)
        for name, each in said.items():
            self.frame.fill(self.form.fields[name], each, self.context, add=add)
        if len({spot[:2] for spot in found.unplaced}) > 1 or not self.frame.is_waiting and self.frame.state != "done":
            self.frame.doubts |= {s.field.name: "" for s in found.unplaced if s.field and s.field.name not in said}

    def advance(self) -> Turn:
        """After a change: ask for the next value, read a write back, or have a read run."""
        frame, form = self.frame, self.form
        missing = (name for name, field in form.fields.items() if field.required and name not in frame.values)
        frame.asked, frame.options, frame.key = next(iter((*frame.doubts, *missing)), None), [], None
        if frame.asked:
            frame.state = "asking"
            return self._question()
        frame.state, frame.key = "done" if form.skill.effect == "read" else "confirming", os.urandom(12).hex()
        return self._turn("") if frame.state == "done" else self._read_back()

    def _which(self, options: list[list[Any]]) -> Turn:
        self.frame.state, self.frame.asked, self.frame.options, self.frame.key = "asking", options[0][0], options, None
        return self._question()

    def _question(self) -> Turn:
        frame, language, fields = self.frame, self.frame.language, self.form.fields
        if len({name for name, _ in frame.options}) > 1:
            return self._turn(say(language, "which field"), tuple(fields[n].label(language) for n, _ in frame.options))
        field = fields[frame.asked or ""]
        label, said = field.label(language), frame.doubts.get(field.name)
        why, values = doubt_of(field, said, self.context) if said and not field.sensitive else ("", [])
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
        return self._turn(text, tuple(shown(field, value, language) for value in values))

    def _read_back(self) -> Turn:
        frame, language = self.frame, self.frame.language
        lines = [
            f"{field.label(language)}{say(language, 'colon')}{shown(field, value, language)}\n"
            for name, field in self.form.fields.items()
            if (value := frame.values.get(name, field.get("default"))) not in (None, "", [])
        ]
        details = "".join(lines) + say(language, "repeats") * frame.repeats
        return self._turn(say(language, "confirm", title(self.form.skill, language), details))

    def _offer(self) -> Turn:
        skills, language = self.intents.router.skills, self.frame.language
        choices = tuple(f"{title(skills[name], language)} ({name})" for name, _ in self.frame.options)
        return Turn(say(language, "which skill") + numbered(choices), "choosing", choices=choices)

    def _unknown(self) -> Turn:
        language = self.frame.language
        titles = [title(skill, language) for skill in self.intents.router.skills.visible(self.context)[:5]]
        text = say(language, "unknown", ("；" if language == "zh" else "; ").join(titles))
        return Turn(text if titles else say(language, "no skills"), "unknown")

    def _turn(self, text: str, choices: tuple[str, ...] = ()) -> Turn:
        frame = self.frame
        return Turn(text + numbered(choices), frame.state, frame.skill, None, self.form.masked(frame.values), choices)
