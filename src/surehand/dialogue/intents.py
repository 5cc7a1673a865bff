"""Which skill a message is for: the router's ranking, checked against each skill's own wording."""

import threading
from typing import NamedTuple

from surehand.core.context import Context
from surehand.dialogue.form import Form
from surehand.dialogue.message import Found
from surehand.routing.router import Match, Router

SURE = 0.5
_WITHIN_REACH = 0.4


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
        if intent and (quote := self._quote(text, intent, context)):  # Words to pass on speak for no skill.
            return self._find(text, text[:quote], context) or intent
        return intent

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
        # In "remind me to check the weather", the words of a value speak for another skill. The wording does not.
        worded = [each for each in reach if each.found.wording and (each.found.cues or each.match.name in close)]
        if worded and not is_pattern:
            most = max((each.found.wording, each.match.skill.priority) for each in worded)
            read = [each for each in worded if (each.found.wording, each.match.skill.priority) == most]
        else:
            read = [e for e in reach if e.match.name in close and (e.found.touches or is_pattern or self.has_model)]
        if not read and not best:  # A long value can dilute the score of a request that leaves nothing unexplained.
            read = [e for e in reach[:1] if e.found.cues > 1 and e.found.values and not e.found.strays]
        return read[0]._replace(rivals=tuple(each.match for each in read[1:])) if read else None

    def _read(self, text: str, match: Match, form: Form) -> Intent:
        found = form.read(text, match.arguments)
        is_sure = match.score >= (SURE if self.has_model else 1)
        return Intent(match, form, found, bool(found.cues or found.wording or is_sure))
