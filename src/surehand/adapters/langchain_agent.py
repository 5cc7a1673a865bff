"""Skills as middleware for LangChain's `create_agent`, which can do what a list of tools cannot."""

from collections.abc import Awaitable, Callable
from typing import Any

from surehand.adapters.common import TEXT, Caller, offers
from surehand.adapters.langchain import SkillTool, current_caller
from surehand.core.extras import needs_extra
from surehand.skillset import SkillSet

with needs_extra("langchain", "The LangChain adapter"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import AIMessage
    from langchain_core.messages.tool import tool_call


class SkillMiddleware(AgentMiddleware[Any, Any]):
    """Brings the tools, offers each run those of its caller, and lets arguments that are not JSON reach repair.

    Args:
        context: As for `surehand.adapters.langchain.tools`.
    """

    def __init__(self, skills: SkillSet, *, context: Caller = None) -> None:
        self._context = context
        listed = offers(skill for skill in skills if not skill.hidden)
        self._skills = {offer.name: offer.skill for offer in listed}
        self.tools = [SkillTool(skills, offer, context) for offer in listed]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        return self._rescue(handler(self._narrow(request)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        return self._rescue(await handler(self._narrow(request)))

    def _narrow(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        context = current_caller(self._context)
        barred = {name for name, skill in self._skills.items() if not skill.allows(context)}
        return request.override(tools=[tool for tool in request.tools if getattr(tool, "name", None) not in barred])

    def _rescue(self, response: ModelResponse) -> ModelResponse:
        for message in response.result:
            if isinstance(message, AIMessage):
                for call in [call for call in message.invalid_tool_calls if call["name"] in self._skills]:
                    message.invalid_tool_calls.remove(call)
                    arguments = {TEXT: call["args"] or ""}
                    message.tool_calls.append(tool_call(name=str(call["name"]), args=arguments, id=call["id"]))
        return response


middleware = SkillMiddleware
