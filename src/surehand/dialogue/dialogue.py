"""Serves simple requests with no model: keeps each conversation in the store, and makes its calls."""

import json
import os
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, replace
from datetime import timedelta
from functools import partial

from surehand.arguments.masking import has_sensitive
from surehand.calling.terms import PLAIN, Terms
from surehand.core.context import Context
from surehand.core.result import Failure
from surehand.dialogue.conversation import Conversation
from surehand.dialogue.fields import nested
from surehand.dialogue.frame import Frame
from surehand.dialogue.intents import Intents
from surehand.dialogue.request import Request
from surehand.dialogue.tokens import language_of
from surehand.dialogue.turn import Reading, Turn
from surehand.dialogue.wording import outcome, say
from surehand.provenance.marks import texts_in
from surehand.routing.router import Embed, Router
from surehand.runtime.loops import wait_for
from surehand.runtime.threads import in_thread
from surehand.secrets.redaction import redact, redact_data
from surehand.skillset import SkillSet
from surehand.store import StoreError

LONGEST_MESSAGE = 1000
_KIND = "dialogue"


class Dialogue:
    """Finds the skill, fills its parameters, asks for the rest, and calls it. A write is confirmed first.

    Args:
        embed: As for `Router`.
        threshold: As for `Router`.
        expires: How long a conversation is remembered after its last message.
    """

    def __init__(
        self,
        skills: SkillSet,
        embed: str | os.PathLike[str] | Embed | None = None,
        *,
        threshold: float | None = None,
        expires: timedelta = timedelta(minutes=30),
    ) -> None:
        self.skills = skills
        self._intents = Intents(Router(skills, embed, threshold=threshold), has_model=bool(embed))
        self._lasts = expires.total_seconds()

    def understand(self, text: str, *, context: Context | None = None) -> Reading:
        """The skill and the slots of one request. Nothing is run or remembered."""
        if len(text) > LONGEST_MESSAGE:
            raise ValueError(f"A message can have at most {LONGEST_MESSAGE:,} characters.")
        if (intent := self._intents.find(text, context)) is None:
            return Reading(None)
        slots = tuple(value.slot for value in intent.found.values)
        return Reading(intent.match.name, slots, tuple(rival.name for rival in intent.rivals))

    async def reply(self, text: str, *, context: Context | None = None, terms: Terms = PLAIN) -> Turn:
        """Answer one message of the conversation that the context's `user` and `session_id` name.

        With neither, nothing is remembered. Raises `StoreError` if the state cannot be kept; nothing has then run.
        """
        context = context or Context()
        if len(text) > LONGEST_MESSAGE:
            return Turn(say(language_of(text[:100], "en"), "too long", LONGEST_MESSAGE), "unknown")
        conversation, turn = await in_thread(partial(self._hear, text.strip(), context))
        if turn.state == "done" and (request := conversation.request):
            frame, form = request.frame, request.form
            key = None if form.skill.effect == "read" else f"dialogue:{frame.key}"
            arguments = nested(frame.values, form.shape)
            # No model chose these values: the user said them, and has confirmed those of a write.
            await self.skills.note_request(replace(context, request="\n".join(texts_in(arguments))))
            context = replace(context, request=context.request or text)
            result = await self.skills.call(form.skill.name, arguments, context=context, key=key, terms=terms)
            text = outcome(form.skill, result, form.masked(form.shape.defaults | frame.values), frame.language)
            turn = replace(turn, text=text, result=result)
            if result.error and (waiting := result.error.approval_id) and self.skills.has_untrusted:
                filed = await in_thread(partial(self.skills.store.approvals.get, waiting))
                turn = replace(turn, text=f"{text}\n{filed.reason}") if filed and filed.reason else turn
            if result.error:
                turn = await in_thread(partial(self._fail, request, turn, result.error))
        if conversation.frame.is_waiting and _session(context) is None:
            turn = replace(turn, text=f"{turn.text}\n{say(conversation.frame.language, 'no session')}")
        return replace(turn, text=redact(turn.text), choices=tuple(map(redact, turn.choices)))

    def reply_sync(self, text: str, *, context: Context | None = None, terms: Terms = PLAIN) -> Turn:
        """`reply`, for code that is not async."""
        return wait_for(self.reply(text, context=context, terms=terms))

    def forget(self, context: Context) -> None:
        """End a conversation. It blocks."""
        if (session := _session(context)) is not None:
            self.skills.store.sessions.forget(_KIND, context.owner, session)

    def _hear(self, text: str, context: Context) -> tuple[Conversation, Turn]:
        """The new state is stored before anything runs, so that of two messages at once each sees the other."""
        frame, version = self._load(context)
        seen = frame.key
        while True:
            is_unseen = frame.state == "confirming" and frame.key != seen
            conversation = Conversation(self._intents, frame, context)
            turn = conversation.hear(text)
            request = conversation.request
            if turn.state == "done" and request and request.form.skill.effect != "read":
                if is_unseen:  # The yes was for values that another message has just changed.
                    request.frame.state = "confirming"
                    return conversation, request.turn()
                request.frame.repeats = True
            if self._save(conversation.frame, version, context):
                return conversation, turn
            frame, version = self._load(context)

    def _fail(self, request: Request, turn: Turn, error: Failure) -> Turn:
        """A value that the skill refused is asked for again, and a yes repeats only what may yet succeed."""
        frame, fields, before = request.frame, request.form.fields, deepcopy(request.frame)
        frame.repeats = frame.repeats and error.code in ("outcome_unknown", "in_progress")
        refused = next((issue for issue in error.issues if issue.field in fields), None)
        if refused and error.code in ("invalid_arguments", "not_found", "forbidden"):
            turn = replace(request.refuse(fields[refused.field], refused.message), result=turn.result)
        elif error.code == "approval_required" or error.retryable:
            frame.key = frame.key or os.urandom(12).hex()
            turn = replace(turn, text=f"{turn.text} {say(frame.language, 'retry')}") if error.retryable else turn
        else:
            frame.key = None
        with suppress(StoreError):  # The user must still hear what came of the call.
            stored, version = self._load(request.context)
            if stored == before:
                self._save(frame, version, request.context)
        return turn

    def _load(self, context: Context) -> tuple[Frame, int]:
        if (session := _session(context)) is None:
            return Frame(), 0
        store = self.skills.store
        data, version = store.sessions.load(_KIND, context.owner, session)
        return Frame(**json.loads(store.unseal(data)) if isinstance(data, str) else data or {}), version

    def _save(self, frame: Frame, version: int, context: Context) -> bool:
        if (session := _session(context)) is None:
            return True
        store, data = self.skills.store, asdict(frame)
        forms = filter(None, (self._intents.form(name, context) for name in frame.skills))
        # Sealed here and not by `save`, which redacts first: the call must get the values as they were said.
        is_secret = any(has_sensitive(form.shape) for form in forms) or redact_data(data) != data
        kept = store.vault.seal(json.dumps(data)) if is_secret else data
        return store.sessions.save(_KIND, context.owner, session, kept, version=version, lasts=self._lasts)


def _session(context: Context) -> str | None:
    """A known user has one conversation with no id. Strangers have none, since they could not be told apart."""
    return str(context.session_id) if context.session_id not in (None, "") else "" if context.user else None
