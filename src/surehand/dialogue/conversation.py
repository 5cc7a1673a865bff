"""What one message means, after those before it. Nothing here runs a skill or touches the store."""

import re
from dataclasses import replace

from surehand.calling.table import is_for_jobs
from surehand.core.context import Context
from surehand.dialogue import moves
from surehand.dialogue.followups import FollowUp
from surehand.dialogue.frame import Frame
from surehand.dialogue.intents import Intent, Intents
from surehand.dialogue.request import Request
from surehand.dialogue.shifts import SHIFT
from surehand.dialogue.tokens import any_of, fold, language_of
from surehand.dialogue.turn import Turn
from surehand.dialogue.wording import numbered, say, title

_GIVING_UP = re.compile("取消|算了|cancel|mind|forget|stop")
_CLEARLY_AHEAD = 1.15


class Conversation:
    """One message's work on a frame. `request` is the one in hand, if there is one."""

    def __init__(self, intents: Intents, frame: Frame, context: Context) -> None:
        self.intents = intents
        self.context = context
        self.frame = frame
        forms = [intents.form(name, context) for name in frame.skills]
        form = forms[0] if frame.skill else None
        if None in forms or (form and not form.fields.keys() >= {*frame.values, *frame.doubts}):
            self.frame, form = Frame(frame.language), None  # The skill has gone or changed, or the caller's role has.
        self.request = Request(form, frame, context) if form else None

    def hear(self, text: str) -> Turn:
        frame, request = self.frame, self.request
        asked = request.asked if request else None
        if frame.state == "unknown":
            frame.language = language_of(text, "en" if re.search("[A-Za-z]", text) else frame.language)
        # A choice may be called "stop", or "2".
        is_choice = asked is not None and any(fold(word) == fold(text) for word, _ in asked.spellings)
        if not is_choice and (turn := self._agree(text) or self._refuse(text) or self._pick(text)):
            return turn
        if frame.state == "done":
            frame.key = None  # A later yes is about something else.
        if (rest := moves.after_giving_up(text)) and (intent := self._find(rest)) and intent.is_explicit:
            self.frame = Frame(frame.language)
            return self._begin(intent, rest)
        if frame.state == "choosing" and (turn := self._choose(text)):
            return turn
        is_secret = asked is not None and asked.sensitive
        intent = self._find(text)
        if moves.is_chatter(text) and not (is_secret or is_choice):
            if intent and intent.found.wording and not frame.is_waiting:  # A skill may be there for greetings.
                return self._begin(intent, text)
        elif request and (turn := FollowUp(request, text).hear(intent)):
            return turn
        elif intent and (intent.is_explicit or not frame.is_waiting):
            return self._begin(intent, text)
        frame.language = language_of(text, frame.language)
        if not frame.is_waiting:
            return self._idle(text)
        turn = request.turn() if request else self._offer()
        return replace(turn, text=say(frame.language, "again") + turn.text)

    def _find(self, text: str) -> Intent | None:
        return self.intents.find(moves.after_pleasantries(text), self.context)

    def _agree(self, text: str) -> Turn | None:
        if not (request := self.request):
            return None
        is_yes, asked = moves.is_yes(text), request.asked
        if asked and asked.kind == "boolean" and (is_yes or moves.is_no(text)) and not _GIVING_UP.search(fold(text)):
            return request.answer(asked, is_yes)
        if is_yes and self.frame.key:
            self.frame.state, self.frame.unused, self.frame.guessed = "done", [], None
            if request.form.is_read:
                self.frame.key = None
            return request.turn()
        return None

    def _refuse(self, text: str) -> Turn | None:
        frame = self.frame
        if not moves.is_no(text):
            return None
        if frame.is_waiting:
            self.frame, self.request = Frame(frame.language), None
            return Turn(say(frame.language, "cancelled"), "cancelled", frame.skill)
        if (intent := self._find(text)) and intent.found.wording:  # "Stop", where that is a skill.
            return self._begin(intent, text)
        frame.key = None
        return Turn(say(frame.language, "too late" if frame.repeats else "nothing waits"), "unknown")

    def _pick(self, text: str) -> Turn | None:
        """One of the values, or of the fields, that the question listed."""
        request, options = self.request, self.frame.options
        if not request or not options:
            return None
        fields, place = request.form.fields, moves.place_in(text, len(options))
        if place is None and request.asks_which_field and moves.is_name(moves.bare(text)):
            named = [at for at, (name, _) in enumerate(options) if fields[name].mention.search(fold(text))]
            place = named[0] if len(named) == 1 else None
        elif place is None and fields[options[0][0]].kind == "text" and len(part := fold(moves.bare(text))) > 1:
            holding = [at for at, (_, value) in enumerate(options) if any_of([part]).search(fold(value))]  # "Illinois"
            place = holding[0] if len(holding) == 1 else None
        return None if place is None else request.answer(fields[options[place][0]], options[place][1])

    def _choose(self, text: str) -> Turn | None:
        """One of the skills of a close call, by its number or by words that only it has."""
        frame, router = self.frame, self.intents.router
        names = frame.skills
        place = moves.place_in(text, len(names))
        if place is None and moves.bare(text) in names:
            place = names.index(moves.bare(text))
        if place is None and not moves.is_chatter(text):
            scores = {match.name: match.score for match in router.search(text, 20, context=self.context)}
            first, second, *_ = sorted((scores.get(name, 0) for name in names), reverse=True)
            other = self._find(text)
            is_other = other and other.match.name not in names and other.is_explicit and other.found.wording
            if first >= max(router.threshold / 2, _CLEARLY_AHEAD * second) and not is_other:
                place = [scores.get(name) for name in names].index(first)
        if place is None or not (form := self.intents.form(names[place], self.context)):
            return None
        self.frame = Frame(frame.language, skill=names[place])
        self.request = Request(form, self.frame, self.context)
        found, more = form.read(frame.request, frame.options[place][1]), form.read(text)
        if more.wording:  # The choice was made by a whole request, whose values go first.
            kept = [value for value in found.values if value.slot.name not in more.names]
            found = replace(found, values=[*kept, *more.values])
        return self.request.take(found)

    def _begin(self, intent: Intent, text: str) -> Turn:
        before, found = self.request if self.frame.state == "done" else None, intent.found
        language = language_of(found.rest, "en" if re.search("[A-Za-z]{3}", found.rest) else self.frame.language)
        if intent.rivals:
            options = [[match.name, match.arguments] for match in (intent.match, *intent.rivals)]
            self.frame, self.request = Frame(language, "choosing", options=options, request=text), None
            return self._offer()
        self.frame = Frame(language, skill=intent.match.name)
        self.request = Request(intent.form, self.frame, self.context)
        if before and before.form.is_read:
            self._carry(before, intent, text)
        return self.request.take(found)

    def _carry(self, before: Request, intent: Intent, text: str) -> None:
        """A request keeps the last one's values where it points back to that, or cannot stand without them."""
        found, fields, said = intent.found, intent.form.fields, intent.found.names
        if before.form is intent.form:
            points_back = bool(intent.form.required - said) or not (said or intent.form.templates.stands_alone)
        else:
            points_back = not said or moves.points_back(found.rest)
        goes_on = bool(moves.change_in(text).kind)
        shifted = {slot.name for slot, _ in found.values if SHIFT.fullmatch(fold(slot.text))}  # "The month before"
        unsaid = fields.keys() - said
        kept = shifted | (unsaid if points_back or goes_on else set())
        is_there = goes_on or moves.is_there(found.rest)
        for name, value in before.frame.values.items():
            old = before.form.fields[name]
            for field in fields.values():
                is_same = field.name == name and name in kept
                is_place = is_there and field.name in unsaid and field.is_city and old.is_city
                if (is_same or is_place) and field.shape.fits(value) and not old.sensitive:
                    self.frame.values[field.name] = value

    def _offer(self) -> Turn:
        skills, language = self.intents.router.skills, self.frame.language
        choices = tuple(f"{title(skills[name], language)} ({name})" for name in self.frame.skills)
        return Turn(say(language, "which skill") + numbered(choices), "choosing", choices=choices)

    def _idle(self, text: str) -> Turn:
        """The answer to a message that asks for no skill."""
        language = self.frame.language
        if moves.is_thanks(text):
            return Turn(say(language, "welcome"), "unknown")
        if moves.is_yes(text):
            return Turn(say(language, "nothing waits"), "unknown")
        skills = sorted(self.intents.router.skills.visible(self.context), key=is_for_jobs)
        titles = ("；" if language == "zh" else "; ").join(title(skill, language) for skill in skills[:5])
        apology = "" if titles and moves.is_greeting(text) else say(language, "unknown")
        return Turn((apology + (say(language, "skills", titles) if titles else "")).strip(), "unknown")
