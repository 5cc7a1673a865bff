"""A message as an answer, a correction or a follow-up to the request in hand."""

import re
from dataclasses import replace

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
    """One message, tried as each of these in turn.

    Attributes:
        named: The field that a correction names, by its label or by its old value.
        target: That field, or else the one that was asked for.
        typed: The message's typed values, with its other words left alone.
    """

    def __init__(self, request: Request, text: str) -> None:
        self.request, self.form, self.frame = request, request.form, request.frame
        self.text = text
        self.change = change = moves.change_in(text)
        self.named = self._holder(change.old)
        self.target = self.named or request.asked
        self.typed = self._typed(change.new)
        # A value in another language, as in "what about 华东", does not change the conversation's.
        steering = text.replace(change.new, "" if self.target and self.target.kind == "text" else self.typed.rest)
        self.frame.language = language_of(steering, self.frame.language)
        if self.typed.unplaced and not change.old and not (whole := self._typed(text)).unplaced:
            # The steering words tell the fields apart, as in 换成日元.
            self.typed = replace(whole, strays=self.typed.strays, unused=self.typed.unused, cues=self.typed.cues)

    def hear(self, intent: Intent | None) -> Turn | None:
        """None if the message is none of them. `intent` is what it would ask for by itself."""
        named, target, typed, asked = self.named, self.target, self.typed, self.request.asked
        if named and named.many:
            return self._swap_item(named)
        if not self.frame.is_waiting and not self.change.kind and moves.is_remark(self.text):
            return None
        if turn := self._sum():
            return turn
        is_typed = (typed.values or typed.unplaced or typed.baseline) and not typed.strays and not typed.cues
        if is_typed and not (target and target.kind == "text" and (named or target.sensitive)):
            is_other = intent and intent.found.wording and intent.found.cues and intent.match.name != self.frame.skill
            return None if is_other else self._amend(typed)
        if named and named.kind == "text":
            return self._answer(named, self.change.new)
        if turn := self._drop():
            return turn
        if intent and intent.is_explicit:
            if found := self._restated(intent):
                return None if self._is_another(found) else self._amend(found)
            if self._changes_subject(intent):
                return None
        if asked and (asked.sensitive or (asked.is_prose and not (self.change.kind == "swap" and typed.values))):
            return self._answer(asked, self.text)
        return self._hour() or self._fault() or self._names() or self._other_words()

    def _typed(self, text: str) -> Found:
        """A time that nothing speaks for takes the place of the one that there is, or else is the one needed."""
        times = [field for field in self.form.fields.values() if field.kind == "date-time"]
        times = [field for field in times if field.name in self.frame.values] or [f for f in times if f.required]
        expected = self.target
        if len(times) == 1 and (expected is None or expected.is_prose):
            expected = times[0]
        return self.form.read_brief(text, expected, texts=False)

    def _sum(self) -> Turn | None:
        last = self.frame.values.get("expression")
        if not isinstance(last, str) or (expression := continued(last, fold(self.text))) is None:
            return None
        self.request.set(self.form.fields["expression"], expression or None)
        return self.request.advance()

    def _drop(self) -> Turn | None:
        """An optional value is taken away by "any channel", or by "overall" if it is the only filter."""
        folded, fields = fold(self.text), self._mentioned(self.text)
        if _OVERALL.fullmatch(fold(moves.bare(self.change.new))):
            held = (self.form.fields[name] for name in self.frame.values)
            fields, folded = [field for field in held if not (field.required or field.time_kind)], ""
        elif _DROPPING.fullmatch(moves.bare(folded)) and self.request.asked:
            fields = [self.request.asked]
        elif not _DROPPING.search(folded) or (self.target and self.target.is_prose):
            return None
        if len(fields) != 1 or fields[0].required:
            return None
        rest = self._typed(_DROPPING.sub(" ", fields[0].mention.sub(" ", folded)))
        return None if rest.values or rest.cues else self.request.drop(fields[0], rest.unused)

    def _restated(self, intent: Intent) -> Found | None:
        """The same skill, asked for again with values that add to the request."""
        if self.frame.skill not in [match.name for match in (intent.match, *intent.rivals)]:
            return None
        if not (self.frame.is_waiting or intent.rivals or self.change.kind):
            return None
        found = intent.found if intent.match.name == self.frame.skill else self.form.read(self.text)
        asked, said = self.request.asked, {value.slot.name for value in found.values}
        return found if said and not (asked and asked.is_prose and asked.name not in said) else None

    def _is_another(self, found: Found) -> bool:
        """A request with another name or note takes nothing from the one before, unless it corrects that."""
        if self.change.kind or not (self.frame.is_waiting or self.form.skill.effect != "read"):
            return False
        said = {value.slot.name for value in found.values}
        is_whole = all(name in said for name, field in self.form.fields.items() if field.required)
        if is_whole and self.form.skill.effect == "read" and self.frame.asked not in said:
            return True
        held = {name: value for name, value in self.frame.values.items() if self.form.fields[name].kind == "text"}
        return any(isinstance(old := held.get(slot.name), str) and old != new for slot, new in found.values)

    def _changes_subject(self, intent: Intent) -> bool:
        """A note or a name may well have a word of another skill in it, so it takes more than that."""
        found, asked = intent.found, self.request.asked
        if asked and asked.is_prose:  # Any sentence can be the answer, even "sales are up" or 会议取消了.
            is_worded = found.wording > (1 if intent.form.skill.effect == "read" else 2)
            return is_worded or intent.match.score >= 1 or _QUESTION.search(fold(self.text)) is not None
        is_told = found.cues > 1 or intent.match.score >= 1 or not (asked and asked.kind == "text")
        if found.wording or (is_told and not found.strays and (found.values or intent.match.score >= SURE)):
            return True
        if self.change.kind == "swap":
            return False
        is_answer = asked and asked.kind == "text" and moves.is_name(moves.bare(self.text))
        return not is_answer or _QUESTION.search(fold(self.text)) is not None

    def _hour(self) -> Turn | None:
        """A bare "8" or "pm" is a time only where a time was asked for."""
        word = fold(moves.bare(self.change.new))
        if not (self.target and self.target.kind in ("date-time", "time") and _HOUR.fullmatch(word)):
            return None
        self.request.set(self.target, word if word.endswith("m") else f"at {word}")
        return self.request.advance()

    def _fault(self) -> Turn | None:
        """A field that is said to be wrong, with no new value for it: 时间不对."""
        fields = self._mentioned(self.text)
        if self.typed.values or len(fields) != 1 or not (self.frame.is_waiting and _FAULTING.search(fold(self.text))):
            return None
        self.frame.doubts[fields[0].name] = ""
        return self.request.advance()

    def _names(self) -> Turn | None:
        """Unknown words are a name only if one was asked for, or the wording says so. 明天见 names no city."""
        typed, kind = self.typed, self.change.kind
        found = self.form.read_brief(self.change.new, self.target)
        name = moves.bare(" ".join(typed.rest.split()), keeps_article=not kind)
        if found.values and not found.strays and (self.frame.is_waiting or kind or moves.is_name(name)):
            guesses = [slot.name for slot, _ in found.values if self._is_guess(self.form.fields[slot.name], slot.text)]
            return self._amend(found, guessed=guesses[0] if guesses and not found.cues else None)
        fields = self._takers(name)
        if len(fields) > 1 and moves.is_name(name):
            self.request.fill(typed)
            return self.request.ask_which_field([[field.name, name] for field in fields])
        if len(fields) != 1 or not (typed.strays or self.target):
            return None
        field = fields[0]
        if field.is_prose and name and not _QUESTION.search(fold(name)):
            name = typed.rest.strip(" ,，")
        elif not all(map(moves.is_name, re.split("[,，]", name) if field.many else [name])):
            return None
        is_single = not (field.is_prose or field.many or field.time_kind)
        is_unclear = is_single and (moves.are_names(name) or OF_TIME.search(fold(name)))
        self.request.fill(typed)
        self.request.set(field, None if is_unclear else name, add=kind == "add")
        return self.request.advance(guessed=field.name if self._is_guess(field, name) else None)

    def _is_guess(self, field: Field, name: str) -> bool:
        """上海呢 names a city. "What about lunch?" has the same form, and may not."""
        return field.is_city and not self.target and not is_place(name)

    def _takers(self, name: str) -> list[Field]:
        """The text fields that a name with nothing beside it could be meant for."""
        if self.target and self.target.kind == "text":
            return [self.target]
        held, kind = self.frame.values, self.change.kind
        fields = [field for field in self.form.texts if field.required and field.name not in held]
        if not (fields and self.typed.values and self.frame.is_waiting):
            fields = [field for field in self.form.texts if kind and not field.sensitive]
            fields = [field for field in fields if field.many or kind != "add"]
            # A filter that is not in use is too little to go on: "what about profit?" names no product.
            in_use = [field for field in fields if field.name in held]
            fields = in_use or [field for field in fields if field.required or field.is_city]
        is_person = PEOPLE.fullmatch(name) or (name.isascii() and name.isalpha())
        return [field for field in fields if is_person and field.is_person] or fields

    def _other_words(self) -> Turn | None:
        """Words that are plainly meant for this request. Those that give no value are asked about."""
        typed = self.typed
        is_answer = self.target is not None and any(value.slot.name == self.target.name for value in typed.values)
        is_meant = is_answer or self.change.kind or not typed.strays
        says_something = typed.values or (self.form.skill.effect == "read" and (typed.unused or typed.cues))
        return self._amend(typed) if is_meant and says_something else None

    def _mentioned(self, words: str) -> list[Field]:
        return [field for field in self.form.fields.values() if field.mention.search(fold(words))]

    def _holder(self, words: str) -> Field | None:
        if not (folded := fold(moves.bare(words))):
            return None
        fields, holding = self.form.fields, []
        for name, value in self.frame.values.items():
            if folded in [fold(str(each)) for each in (value if fields[name].many else [value])]:
                holding.append(fields[name])
        typed = [fields[value.slot.name] for value in self.form.read_brief(words, None, texts=False).values]
        found = holding or self._mentioned(words) or typed
        return found[0] if len(found) == 1 else None

    def _swap_item(self, field: Field) -> Turn:
        """One item of a list takes the place of another. If none is named, the list is replaced."""
        old, new = (
            [value.said for value in self._typed(words).values if value.slot.name == field.name] or [moves.bare(words)]
            for words in (self.change.old, self.change.new)
        )
        items, gone = self.frame.values.get(field.name, []), {fold(str(each)) for each in old}
        swapped = [each for item in items for each in (new if fold(str(item)) in gone else [item])]
        self.request.set(field, *(new if swapped == items else swapped))
        return self.request.advance()

    def _answer(self, field: Field, text: str) -> Turn:
        """Words that are known to be for this field."""
        leads = [rf"(?:(?:my|the) |我的)?(?:{field.mention.pattern})(?: is |[是为:] ?)"]
        if any(words[:1] == ("to",) for words in self.form.templates.before[field.name]):
            leads.append("to ")
        if field.is_prose and any(each.is_person for each in self.form.texts):
            leads.append(rf"(?:{TELLING})(?=.{{2}})")
        lead = re.match("|".join(leads), fold(text))
        said = text[lead.end() if lead else 0 :].strip()
        if not field.sensitive:
            said = unquoted(said.rstrip("。.")) if field.is_prose else moves.bare(said)
        self.request.set(field, said or None)
        return self.request.advance()

    def _amend(self, found: Found, guessed: str | None = None) -> Turn:
        add = self.change.kind == "add"
        if len({spot[:2] for spot in found.unplaced}) == 1:
            self.request.fill(found, add=add)
            self.frame.unused = found.unused
            return self.request.ask_which_field([[spot.field.name, spot.said] for spot in found.unplaced if spot.field])
        return self.request.take(found, add=add, guessed=guessed)
