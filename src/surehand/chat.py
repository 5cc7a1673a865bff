"""One conversation surface: the agent where a model is configured, and the dialogue otherwise."""

import os
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from surehand.core.context import Context
from surehand.core.project import project_settings
from surehand.core.result import Result
from surehand.errors import DefinitionError
from surehand.skillset import SkillSet

if TYPE_CHECKING:
    from surehand.agent.agent import Agent, Answer
    from surehand.dialogue.dialogue import Dialogue

Reply = dict[str, Any]
"""`text`, `state`, `skill`, `slots` and `result`; from the agent also `calls`, `approvals` and `trace_id`."""

_SETTINGS = ("model", "base_url", "key_variable", "instructions", "embed")


def model_settings(**given: str | None) -> dict[str, Any]:
    """Arguments for `Agent`: those given, else variables such as `SUREHAND_MODEL`, else `[tool.surehand]`."""
    project = project_settings()
    found = {n: given.get(n) or os.environ.get(f"SUREHAND_{n.upper()}") or project.get(n) for n in _SETTINGS}
    if found["base_url"] and not found["model"]:
        raise DefinitionError("A base URL needs a model's name too.")
    return {name: value for name, value in found.items() if value}


class Chat:
    """Made of `model_settings`. It blocks while it imports and indexes."""

    def __init__(self, skills: SkillSet, **settings: Any) -> None:
        self.agent: Agent | None = None
        self._dialogue: Dialogue | None = None
        if "model" in settings:
            from surehand.agent import agent

            self.agent = agent.Agent(skills, **settings)
        else:
            from surehand.dialogue import dialogue

            self._dialogue = dialogue.Dialogue(skills, embed=settings.get("embed"))

    async def reply(self, text: str | None, context: Context) -> Reply:
        """With None for the text, the agent goes on after an approval."""
        if self.agent:
            return _of_answer(
                await (self.agent.run(text, context=context) if text else self.agent.resume(context=context))
            )
        assert self._dialogue is not None
        return (await self._dialogue.reply(text or "", context=context)).to_dict()

    async def stream(self, text: str, context: Context) -> AsyncIterator[str | Result | Reply]:
        """Pieces of text and calls as they come, and then the reply."""
        if self.agent:
            async for event in self.agent.stream(text, context=context):
                yield event if isinstance(event, str | Result) else _of_answer(event)
            return
        assert self._dialogue is not None
        turn = await self._dialogue.reply(text, context=context)
        if turn.result:
            yield turn.result
        yield turn.to_dict()


def _of_answer(answer: "Answer") -> Reply:
    calls = [{"skill": call.skill} | call.to_dict() for call in answer.calls]
    return {
        "text": answer.text,
        "state": answer.state,
        "skill": calls[-1]["skill"] if calls else None,
        "slots": {},
        "result": calls[-1] if calls else None,
        "calls": calls,
        "approvals": [asdict(request) for request in answer.approvals],
        "trace_id": answer.trace_id,
    }
