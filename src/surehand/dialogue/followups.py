"""A message as an answer, a correction or a follow-up to the request in hand."""

import re
from dataclasses import replace
from typing import Any

from surehand.dialogue import moves
from surehand.dialogue.fields import Field
from surehand.dialogue.gazetteer import PEOPLE, is_place
from surehand.dialogue.intents import SURE, Intent
from surehand.dialogue.message import Found
from surehand.dialogue.moments import OF_TIME
from surehand.dialogue.prose import TELLING, unquoted
from surehand.dialogue.request import Request
from surehand.dialogue.sums import continued
from surehand.dialogue.tokens import EVERY, fold, language_of
from surehand.dialogue.turn import Turn

_QUESTION = re.compile(r"[?吗]|怎么样|如何|多少|^(?:what|how|will|is|can|could)\b")
_DROPPING = re.compile(rf"{EVERY}|去掉|\b(?:remove|clear|skip)\b")
_OVERALL = re.compile(
    r"(?:全国|全部|所有|总体|整体|总)的?|(?:in |the )?(?:overall|total|everything|here)|[这本][里地儿]"
)
_FAULTING = re.compile(r"不对|错|[改换]|\b(?:wrong|change|different|another)\b")
_HOUR = re.compile(r"[ap]\.?m|\d\d?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve")


class FollowUp:
    """One message that comes after a request. Each way of reading it gives a turn, or None if it does not apply.

    Attributes:
        named: The field that a correction names, by its label or by its old value.
        target: That field, or else the one that was asked for.
        typed: The message's typed values, with its other words left alone.
    """

    def __init__(self, request: Request, text: str) -> None:
        self.request, self.form, self.frame = request, request.form, request.frame
        self.text, self.folded = text, fold(text)
        self.change = moves.change_in(text)
        self.asked = request.asked
        self.named = self._field_named(self.change.old)
        self.target = self.named or self.asked
        self.text_target = self.target if self.target and self.target.kind == "text" else None
        self.typed = self._typed_values(self.change.new)
        # A value in another language, as in "what about 华东", does not change the conversation's.
        steering = text.replace(self.change.new, "" if self.text_target else self.typed.rest)
        self.frame.language = language_of(steering, self.frame.language)
        if self.typed.unplaced and not self.change.old:
            whole = self._typed_values(text)  # The steering words may tell the fields apart, as in 换成日元.
            if not whole.unplaced:
                self.typed = replace(whole, strays=self.typed.strays, unused=self.typed.unused, cues=self.typed.cues)

    def hear(self, intent: Intent | None) -> Turn | None:
        """None if the message is not about the request in hand. `intent` is what it would ask for by itself."""
        if self.named and self.named.many:
            return self._replace_item(self.named)
        if not self.frame.is_waiting and not self.change.kind and moves.is_remark(self.text):
            return None
        if turn := self._continue_sum():
            return turn
        if self._is_only_typed_values():
            is_other = intent and intent.found.wording and intent.found.cues and intent.match.name != self.frame.skill
            return None if is_other else self._amend(self.typed)
        if self.named and self.text_target:
            return self._take_text(self.named, self.change.new)
        if turn := self._drop_filter():
            return turn
        if intent and intent.is_explicit:
            if found := self._restated(intent):
                return None if self._is_new_request(found) else self._amend(found)
            if self._changes_subject(intent):
                return None
        is_correction = self.change.kind == "swap" and self.typed.values
        if self.asked and (self.asked.sensitive or (self.asked.is_prose and not is_correction)):
            return self._take_text(self.asked, self.text)
        return self._take_bare_hour() or self._ask_again() or self._take_name() or self._take_the_rest()

    def _field_named(self, words: str) -> Field | None:
        """The one field that holds these words, or else is called by them, or else could take them."""
        if not moves.bare(words):
            return None
        holding = []
        for name, value in self.frame.values.items():
            field = self.form.fields[name]
            if fold(moves.bare(words)) in [fold(str(item)) for item in (value if field.many else [value])]:
                holding.append(field)
        taking = [self.form.fields[slot.name] for slot, _ in self.form.read_brief(words, None, texts=False).values]
        fields = holding or self._mentioned(words) or taking
        return fields[0] if len(fields) == 1 else None

    def _mentioned(self, words: str) -> list[Field]:
        return [field for field in self.form.fields.values() if field.mention.search(fold(words))]

    def _typed_values(self, text: str) -> Found:
        """A time that nothing speaks for takes the place of the one that there is, or else is the one needed."""
        times = [field for field in self.form.fields.values() if field.kind == "date-time"]
        times = [field for field in times if field.name in self.frame.values] or [f for f in times if f.required]
        expects_time = len(times) == 1 and (self.target is None or self.target.is_prose)
        return self.form.read_brief(text, times[0] if expects_time else self.target, texts=False)

    def _is_only_typed_values(self) -> bool:
        typed, field = self.typed, self.text_target
        if typed.strays or typed.cues or not (typed.values or typed.unplaced or typed.baseline):
            return False
        if field and self.named and field.is_prose and not field.mention.search(fold(self.change.old)):
            # "Move the review to 4pm" changes its time. "Change the title to 4pm" changes its title.
            return any(self.form.fields[name].kind == "date-time" for name in typed.names)
        return not (field and (self.named or field.sensitive))

    def _restated(self, intent: Intent) -> Found | None:
        """The same skill, asked for again with values that add to the request."""
        is_same_skill = self.frame.skill in [match.name for match in (intent.match, *intent.rivals)]
        if not is_same_skill or not (self.frame.is_waiting or intent.rivals or self.change.kind):
            return None
        found = intent.found if intent.match.name == self.frame.skill else self.form.read(self.text)
        may_be_the_note = self.asked and self.asked.is_prose and self.asked.name not in found.names
        return found if found.values and not may_be_the_note else None

    def _is_new_request(self, found: Found) -> bool:
        """A request with another name or note takes nothing from the one before, unless it corrects that."""
        if self.change.kind or (self.form.is_read and not self.frame.is_waiting):
            return False
        if self.form.is_read and self.form.required <= found.names and self.frame.asked not in found.names:
            return True
        held = {name: value for name, value in self.frame.values.items() if self.form.fields[name].kind == "text"}
        return any(isinstance(held.get(slot.name), str) and held[slot.name] != new for slot, new in found.values)

    def _changes_subject(self, intent: Intent) -> bool:
        """A note or a name may well have a word of another skill in it, so it takes more than that."""
        found, score = intent.found, intent.match.score
        is_question = _QUESTION.search(self.folded) is not None
        if self.asked and self.asked.is_prose:  # Any sentence can be the answer, even "sales are up" or 会议取消了.
            return found.wording > (1 if intent.form.is_read else 2) or score >= 1 or is_question
        wants_name = self.asked is not None and self.asked.kind == "text"
        is_more_than_a_name = found.cues > 1 or score >= 1 or not wants_name
        if found.wording or (is_more_than_a_name and not found.strays and (found.values or score >= SURE)):
            return True
        is_answer = wants_name and moves.is_name(moves.bare(self.text)) and not is_question
        return self.change.kind != "swap" and not is_answer

    def _continue_sum(self) -> Turn | None:
        last = self.frame.values.get("expression")
        expression = continued(last, self.folded) if isinstance(last, str) else None
        return None if expression is None else self.request.answer(self.form.fields["expression"], expression or None)

    def _replace_item(self, field: Field) -> Turn:
        """One item of a list takes the place of another. If none is named, the list is replaced."""
        old = {fold(str(item)) for item in self._items(field, self.change.old)}
        new = self._items(field, self.change.new)
        before, after = self.frame.values.get(field.name, []), []
        for item in before:
            after += new if fold(str(item)) in old else [item]
        return self.request.answer(field, *(new if after == before else after))

    def _items(self, field: Field, words: str) -> list[Any]:
        typed = [said for slot, said in self._typed_values(words).values if slot.name == field.name]
        return typed or [moves.bare(words)]

    def _drop_filter(self) -> Turn | None:
        """An optional value is taken away by "any channel", or by "overall" if it is the only filter."""
        words, fields = self.folded, self._mentioned(self.text)
        if _OVERALL.fullmatch(fold(moves.bare(self.change.new))):
            held = (self.form.fields[name] for name in self.frame.values)
            words, fields = "", [field for field in held if not (field.required or field.time_kind)]
        elif self.asked and _DROPPING.fullmatch(moves.bare(words)):
            fields = [self.asked]
        elif not _DROPPING.search(words) or (self.target and self.target.is_prose):
            return None
        if len(fields) != 1 or fields[0].required:
            return None
        rest = self._typed_values(_DROPPING.sub(" ", fields[0].mention.sub(" ", words)))
        return None if rest.values or rest.cues else self.request.drop(fields[0], rest.unused)

    def _take_text(self, field: Field, text: str) -> Turn:
        """Words that are known to be for this field, less a lead such as "the subject is" or "tell him"."""
        leads = [rf"(?:(?:my|the) |我的)?(?:{field.mention.pattern})(?: is |[是为:] ?)"]
        if any(words[:1] == ("to",) for words in self.form.templates.before[field.name]):
            leads.append("to ")
        if field.is_prose and any(each.is_person for each in self.form.texts):
            leads.append(rf"(?:{TELLING})(?=.{{2}})")
        lead = re.match("|".join(leads), fold(text))
        said = text[lead.end() if lead else 0 :].strip()
        if not field.sensitive:
            said = unquoted(said.rstrip("。.")) if field.is_prose else moves.bare(said)
        return self.request.answer(field, said or None)

    def _take_bare_hour(self) -> Turn | None:
        """A bare "8" or "pm" is a time only where a time was asked for."""
        word = fold(moves.bare(self.change.new))
        if self.target and self.target.kind in ("date-time", "time") and _HOUR.fullmatch(word):
            return self.request.answer(self.target, word if word.endswith("m") else f"at {word}")
        return None

    def _ask_again(self) -> Turn | None:
        """A field is said to be wrong, with no new value for it: 时间不对."""
        fields = self._mentioned(self.text)
        if self.typed.values or len(fields) != 1 or not (self.frame.is_waiting and _FAULTING.search(self.folded)):
            return None
        self.frame.doubts[fields[0].name] = ""
        return self.request.advance()

    def _take_name(self) -> Turn | None:
        """Unknown words are a name only if one was asked for, or the wording says so. 明天见 names no city."""
        found = self.form.read_brief(self.change.new, self.target)
        name = moves.bare(" ".join(self.typed.rest.split()), keeps_article=not self.change.kind)
        if found.values and not found.strays and (self.frame.is_waiting or self.change.kind or moves.is_name(name)):
            guesses = [slot.name for slot, _ in found.values if self._is_guess(self.form.fields[slot.name], slot.text)]
            return self._amend(found, guessed=guesses[0] if guesses and not found.cues else None)
        fields = self._fields_for(name)
        if len(fields) > 1 and moves.is_name(name):
            self.request.fill(self.typed)
            return self.request.ask_which_field([[field.name, name] for field in fields])
        return self._give_name(fields[0], name) if len(fields) == 1 and (self.typed.strays or self.target) else None

    def _fields_for(self, name: str) -> list[Field]:
        """The text fields that a name with nothing beside it could be meant for."""
        if self.text_target:
            return [self.text_target]
        held, kind = self.frame.values, self.change.kind
        fields = [field for field in self.form.texts if field.required and field.name not in held]
        if not (fields and self.typed.values and self.frame.is_waiting):
            fields = [f for f in self.form.texts if kind and not f.sensitive and (f.many or kind != "add")]
            # A filter that is not in use is too little to go on: "what about profit?" names no product.
            in_use = [field for field in fields if field.name in held]
            fields = in_use or [field for field in fields if field.required or field.is_city]
        is_person = PEOPLE.fullmatch(name) or (name.isascii() and name.isalpha())
        return [field for field in fields if is_person and field.is_person] or fields

    def _give_name(self, field: Field, name: str) -> Turn | None:
        """Two names, or one with a word of time in it, are asked about."""
        if field.is_prose and name and not _QUESTION.search(fold(name)):
            name = self.typed.rest.strip(" ,，")
        elif not all(map(moves.is_name, re.split("[,，]", name) if field.many else [name])):
            return None
        takes_one_name = not (field.is_prose or field.many or field.time_kind)
        is_unclear = takes_one_name and (moves.are_names(name) or OF_TIME.search(fold(name)))
        self.request.fill(self.typed)
        self.request.set(field, None if is_unclear else name, add=self.change.kind == "add")
        return self.request.advance(guessed=field.name if self._is_guess(field, name) else None)

    def _is_guess(self, field: Field, name: str) -> bool:
        """上海呢 names a city. "What about lunch?" has the same form, and may not."""
        return field.is_city and not self.target and not is_place(name)

    def _take_the_rest(self) -> Turn | None:
        """Words that are plainly meant for this request. Those that give no value are asked about."""
        typed = self.typed
        is_meant = (self.target and self.target.name in typed.names) or self.change.kind or not typed.strays
        says_something = typed.values or (self.form.is_read and (typed.unused or typed.cues))
        return self._amend(typed) if is_meant and says_something else None

    def _amend(self, found: Found, guessed: str | None = None) -> Turn:
        """Take these values into the request. If one value suits several fields, ask which."""
        add = self.change.kind == "add"
        if len({spot.span for spot in found.unplaced}) != 1:
            return self.request.take(found, add=add, guessed=guessed)
        self.request.fill(found, add=add)
        self.frame.unused = found.unused
        return self.request.ask_which_field([[spot.field.name, spot.said] for spot in found.unplaced if spot.field])
