"""Skills as middleware for LangChain's `create_agent`, which can do what a list of tools cannot."""

from collections.abc import Awaitable, Callable
from typing import Any

from surehand.adapters.common import Caller, offers
from surehand.adapters.langchain import SkillTool, current_caller
from surehand.adapters.replies import MOST_TRIES, warn_of_giving_up
from surehand.core.extras import needs_extra
from surehand.skillset import SkillSet

with needs_extra("langchain", "The LangChain adapter"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import AIMessage, HumanMessage

    from surehand.adapters.langchain_replies import mend_message


class SkillMiddleware(AgentMiddleware[Any, Any]):
    """Brings the tools, offers each run those of its caller, and mends the model's replies.

    Args:
        context: As for `surehand.adapters.langchain.tools`.
    """

    def __init__(self, skills: SkillSet, *, context: Caller = None) -> None:
        self._set, self._context = skills, context
        listed = offers(skill for skill in skills if not skill.hidden)
        self._skills = {offer.name: offer.skill for offer in listed}
        self.tools = [SkillTool(skills, offer, context) for offer in listed]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        request = self._narrow(request)
        for tries in range(1, MOST_TRIES + 1):
            response = handler(request)
            if (again := self._mend(request, response, tries)) is None:
                break
            request = again
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        request = self._narrow(request)
        for tries in range(1, MOST_TRIES + 1):
            response = await handler(request)
            if (again := self._mend(request, response, tries)) is None:
                break
            request = again
        return response

    def _narrow(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        context = current_caller(self._context)
        barred = {name for name, skill in self._skills.items() if not skill.allows(context)}
        return request.override(tools=[tool for tool in request.tools if getattr(tool, "name", None) not in barred])

    def _mend(self, request: ModelRequest[Any], response: ModelResponse, tries: int) -> ModelRequest[Any] | None:
        """Mend the reply in place. If a call in it cannot be read, return the request that asks for it again."""
        reply = next((message for message in response.result if isinstance(message, AIMessage)), None)
        if reply is None or response.structured_response is not None:
            return None
        offered = [getattr(tool, "name", "") for tool in request.tools]
        problem = mend_message(self._set, reply, offered, request.messages)
        if problem is None:
            return None
        if tries == MOST_TRIES:
            warn_of_giving_up(problem)
        said = [reply] if reply.content else []  # Some providers refuse an empty turn.
        return request.override(messages=[*request.messages, *said, HumanMessage(problem)])


middleware = SkillMiddleware
