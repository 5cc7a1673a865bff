"""Which skill a message is for: the router's ranking, checked against each skill's own wording."""

import re
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from surehand.core.context import Context
from surehand.core.skill import Skill
from surehand.dialogue import moves
from surehand.dialogue.form import Form
from surehand.dialogue.message import Found
from surehand.dialogue.tokens import fold, has_han
from surehand.routing.router import Match, Router

SURE = 0.5
_TELLING_WORDS = 5  # So many words of an example ask for its skill, however common each is.
_WITHIN_REACH = 0.3


class Intent(NamedTuple):
    """A skill, what the message says to it, and the skills that fit nearly as well.

    Attributes:
        is_explicit: Whether the message asks for it in so many words, and does not merely share a value with it.
    """

    match: Match
    form: Form
    found: Found
    is_explicit: bool
    rivals: tuple[Match, ...] = ()

    @property
    def signs(self) -> int:
        """How many of the message's words speak for the skill: its own, and its choices."""
        words = (self.found.cues + 1) // 2 if has_han(self.found.rest) else self.found.cues
        return words + sum(self.form.fields[slot.name].kind == "choice" for slot, _ in self.found.values)

    @property
    def is_lookup(self) -> bool:
        """Whether it only reads, and has no value that could have swallowed the words of another request."""
        return self.form.is_read and not any(self.form.fields[name].is_prose for name in self.found.names)

    @property
    def filled(self) -> int:
        """How many fields the message fills, or nought if it leaves out a required one."""
        return len(self.found.names) if self.form.required <= self.found.names else 0


class Intents:
    """Each skill's form is made when it is first needed, and again when the skill has been replaced."""

    def __init__(self, router: Router, *, has_model: bool) -> None:
        self.router = router
        self.has_model = has_model
        self._forms: dict[str, Form] = {}
        self._revision = router.skills.revision
        self._lock = threading.Lock()

    def form(self, name: str | None, context: Context | None) -> Form | None:
        """None if there is no such skill for this caller, as after a reload or a loss of roles."""
        skills = self.router.skills
        with self._lock:
            if self._revision != skills.revision:
                self._revision = skills.revision
                self._forms = {n: form for n, form in self._forms.items() if n in skills and skills[n] is form.skill}
            if name is None or name not in skills or not skills[name].is_listed(context):
                return None
            if name not in self._forms:
                self._forms[name] = Form(skills[name])
            return self._forms[name]

    def find(self, text: str, context: Context | None) -> Intent | None:
        intent = self._find(text, text, context)
        if intent is None or intent.match.arguments:  # A pattern has shared out the words already.
            return intent
        quote = self._quote(text, intent, context)
        if quote is None:
            return intent
        return self._find(text, text[:quote], context) or intent  # Words to pass on speak for no skill.

    def _quote(self, text: str, intent: Intent, context: Context | None) -> int | None:
        """Where the quoted words begin, as this skill reads them or as one that fits nearly as well does."""
        if quote := intent.found.quote:  # A value that follows them, as in 发送时间是明天, still speaks for this skill.
            return quote if all(value.slot.start <= quote for value in intent.found.values) else None
        if not intent.form.quotes.field:
            return None
        others = (match for match in self.router.search(text, 2, context=context) if match.name != intent.match.name)
        forms = (form for match in others if (form := self.form(match.name, context)) and form.quotes.field)
        return next((form.read(text).quote for form in forms), None)

    def _find(self, text: str, request: str, context: Context | None) -> Intent | None:
        """`request` is the part of the text that the skills are ranked by."""
        best = self.router.route(request, context=context)
        ranked = self.router.search(request, 4, context=context)
        close = {match.name for match in (best, *best.rivals)} if best else set()
        reach = [
            self._read(text, match, form)
            for match in ranked
            if (form := self.form(match.name, context))
            and (match.name in close or (match.score >= _WITHIN_REACH * ranked[0].score and not form.is_taught))
        ]
        is_pattern = best is not None and any(pattern.search(text) for pattern in best.skill.patterns)
        read = [each for each in reach if each.match.name in close]
        if not is_pattern:
            routed = [each for each in read if each.found.touches or self.has_model]
            read = _best_worded(reach, close) or routed
            is_by_meaning = self.has_model and read and not read[0].found.cues
            if not is_by_meaning:
                read = [each for each in _best_accounting(read, reach) if _is_meant(text, each)]
        read = [each for each in read if not _is_other_action(text, each.form.skill)]
        return read[0]._replace(rivals=tuple(each.match for each in read[1:])) if read else None

    def _read(self, text: str, match: Match, form: Form) -> Intent:
        found = form.read(text, match.arguments)
        if self.has_model and not (found.cues or found.values):  # Its words are accounted for by their meaning.
            found = replace(found, unused=[])
        is_sure = match.score >= (SURE if self.has_model else 1)
        return Intent(match, form, found, bool(found.cues or found.wording or is_sure))


def _best_worded(reach: list[Intent], close: set[str]) -> list[Intent]:
    """In "remind me to check the weather", the words of a value speak for another skill. The wording does not."""
    worded = [
        each
        for each in reach
        if each.found.wording >= (1 if each.found.cues or each.match.name in close else _TELLING_WORDS)
    ]
    return _highest(worded, lambda each: each.found.wording)


def _best_accounting(read: list[Intent], reach: list[Intent]) -> list[Intent]:
    """A skill that accounts for every word goes first, even if long values have diluted its score."""
    whole = [each for each in read if not each.found.unused and (each.found.cues or each.found.wording)]
    least = max([1, *(each.signs for each in read)])
    others = [each for each in reach if each.signs >= least]
    others = [each for each in others if each.signs > 1 or (each.is_lookup and each.found.values)]
    whole_others = [each for each in others if not each.found.unused]
    if whole and not (whole[0].is_lookup or whole[0].found.wording):  # A look-up that fits as well does less harm.
        whole = [each for each in whole_others if each.is_lookup][:1] or whole
    nearest = [each for each in others if each.signs > 1 and each.found.values]
    return _highest(whole or whole_others[:1] or read or nearest[:1], lambda each: each.filled)


def _highest(intents: list[Intent], measure: Callable[[Intent], int]) -> list[Intent]:
    """Those that measure most, and among them those of the highest priority."""
    best = max(((measure(each), each.match.skill.priority) for each in intents), default=None)
    return [each for each in intents if (measure(each), each.match.skill.priority) == best]


def _is_other_action(text: str, skill: Skill) -> bool:
    """Whether the message has a write's words, but asks if it was done or to have it undone.

    A skill whose own name or examples do the same is there for that.
    """
    if skill.effect == "read":
        return False
    if moves.asks_whether_done(text):
        return not any(map(moves.asks_whether_done, skill.examples))
    about = fold(f"{skill.name.replace('_', ' ')} {skill.description} {' '.join(skill.use_when)}")
    undoes = re.search(moves.UNDOING, about) or any(map(moves.asks_to_undo, skill.examples))
    return moves.asks_to_undo(text) and not undoes


def _is_meant(text: str, intent: Intent) -> bool:
    """Whether enough speaks for the skill. One shared word is too little: "book a flight" books no meeting."""
    found, signs = intent.found, intent.signs
    if intent.form.is_taught or found.wording > 1 or (found.wording and not found.values):
        return True
    if intent.is_lookup:
        return signs >= (1 if found.values else max(1, len(found.unused)))
    if intent.form.is_read:
        return signs > 1 or bool(signs and found.wording)
    numbers = sum(intent.form.fields[slot.name].kind == "number" for slot, _ in found.values)
    return not moves.is_inquiry(text) and (signs + numbers > 1 or not found.unused)
