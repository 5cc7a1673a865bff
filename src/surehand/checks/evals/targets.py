"""What a case is put to, and the default: the router and the dialogue."""

import os
from dataclasses import dataclass, replace
from typing import Any, Protocol

from surehand.checks.evals.sandbox import Attempt, TrialWatch
from surehand.folders.evals import ANY, Case
from surehand.schema.shape import Shape
from surehand.skillset import SkillSet


@dataclass(frozen=True, slots=True)
class Response:
    """What a target did with a case's last turn.

    Attributes:
        offered: The skills between which it asked the user to choose.
        error: Why it could not answer at all.
    """

    attempts: tuple[Attempt, ...] = ()
    offered: tuple[str, ...] = ()
    error: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0


class EvalTarget(Protocol):
    """Chooses skills.

    Attributes:
        about: Its `kind`, and the `model` if it has one.
    """

    about: dict[str, Any]

    async def respond(self, case: Case, trial: int, watch: TrialWatch) -> Response: ...


def wanted_reads(case: Case) -> set[str]:
    """The reads that must really run in the last turn."""
    return {case.skill} if case.skill and case.result is not ANY else set()


class DialogueTarget:
    """No model: it needs neither a network nor a key."""

    def __init__(self, box: SkillSet, embed: Any = None) -> None:
        from surehand.dialogue import Dialogue  # An eval of a model does without this extra.

        self._dialogue = Dialogue(box, embed)
        self.about: dict[str, Any] = {"kind": "dialogue", "model": None, "embed": embed and str(embed)}

    async def respond(self, case: Case, trial: int, watch: TrialWatch) -> Response:
        context = replace(case.context, session_id=os.urandom(8).hex())
        *earlier, last = case.turns
        for text in earlier:
            await self._dialogue.reply(text, context=context)
        watch.runs, watch.attempts = wanted_reads(case), []
        turn = await self._dialogue.reply(last, context=context)
        if turn.state == "confirming":
            await self._dialogue.reply("yes", context=context)
        if watch.attempts:
            return Response(tuple(watch.attempts))
        if turn.state == "choosing":
            reading = self._dialogue.understand(last, context=context)
            return Response(offered=tuple(filter(None, (reading.skill, *reading.rivals))) or turn.choices)
        if turn.skill and turn.state in ("asking", "confirming"):
            from surehand.dialogue.fields import nested

            shape = Shape(self._dialogue.skills[turn.skill].schema)
            return Response((Attempt(turn.skill, nested(turn.slots, shape)),))
        return Response()
