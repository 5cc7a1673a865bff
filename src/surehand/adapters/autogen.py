"""Skills as tools for autogen-core and autogen-agentchat."""

import asyncio
from collections.abc import Mapping
from typing import Any, cast

from pydantic import BaseModel, RootModel

from surehand.adapters.common import Caller, Offer, Turn, caller, fixed_offers, key_for, offers, with_request
from surehand.adapters.replies import kept_note, noted
from surehand.calling.terms import Terms
from surehand.core.extras import needs_extra
from surehand.dialects.flatten import inlined
from surehand.dialects.media import with_text_files
from surehand.errors import SkillError
from surehand.skillset import SkillSet

with needs_extra("autogen", "The AutoGen adapter"):
    from autogen_core import CancellationToken
    from autogen_core.tools import BaseTool, ParametersSchema, StaticWorkbench, ToolSchema

    from surehand.adapters.autogen_replies import MendingClient, said


def tools(skills: SkillSet, *, context: Caller = None, turn: Turn = None) -> list[BaseTool[Any, Any]]:
    """The skills as tools for `AssistantAgent(tools=...)` or a `ToolAgent`.

    Args:
        context: The caller, or a function of no arguments: AutoGen has no run context.
        turn: Names the model's current reply. AutoGen does not, so without it a write has no key.
    """
    return [SkillTool(skills, offer, context, turn) for offer in fixed_offers(skills, context)]


class SkillWorkbench(StaticWorkbench):
    """For `AssistantAgent(workbench=...)`. It takes what `tools` does, and offers each turn the caller's skills."""

    def __init__(self, skills: SkillSet, *, context: Caller = None, turn: Turn = None) -> None:
        super().__init__(tools(skills, context=context, turn=turn))
        self._skills, self._context = skills, context

    async def list_tools(self) -> list[ToolSchema]:
        allowed = {offer.name for offer in offers(self._skills.visible(caller(self._context)))}
        return [schema for schema in await super().list_tools() if schema["name"] in allowed]


workbench = SkillWorkbench
client = MendingClient


class SkillTool(BaseTool[BaseModel, Any]):
    """One skill. A failure is raised with the result's text, since that is how AutoGen learns of an error."""

    def __init__(self, skills: SkillSet, offer: Offer, context: Caller, turn: Turn) -> None:
        super().__init__(RootModel[dict[str, Any]], str, offer.name, offer.description)
        self._skills, self._offer, self._context, self._turn = skills, offer, context, turn

    @property
    def schema(self) -> ToolSchema:
        parameters = cast(ParametersSchema, inlined(self._offer.parameters))  # Its clients drop `$defs`.
        return ToolSchema(name=self.name, description=self.description, parameters=parameters, strict=False)

    async def run(self, args: BaseModel, cancellation_token: CancellationToken) -> str:
        return await self.run_json(args.model_dump(), cancellation_token)

    async def run_json(
        self, args: Mapping[str, Any], cancellation_token: CancellationToken, call_id: str | None = None
    ) -> str:
        key = key_for(self._turn and self._turn(), call_id, args)
        call = noted(self._skills, kept_note(call_id))(
            self.name,
            args,
            context=with_request(caller(self._context), said.get()),
            key=key,
            terms=Terms(tool_call_id=call_id, transient_key=True),
        )
        task = asyncio.create_task(call)
        cancellation_token.link_future(task)
        result = await task
        if result.error:
            raise SkillError(result.text, result.error.code)
        return with_text_files(result)  # AutoGen would give the model an image as Base64 text.
