"""Skills as tools for Microsoft Agent Framework."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from surehand.adapters.common import Caller, Offer, as_sent, caller, fixed_offers, key_for, offers, with_request
from surehand.adapters.pausing import decline, resume, waiting
from surehand.adapters.replies import kept_note, noted
from surehand.calling.terms import Terms
from surehand.core.context import Context
from surehand.core.extras import needs_extra
from surehand.dialects.media import attachments, with_text_files
from surehand.skillset import SkillSet

with needs_extra("agent-framework", "The Agent Framework adapter"):
    from agent_framework import (
        AgentContext,
        AgentMiddleware,
        ChatMiddleware,
        Content,
        FunctionInvocationContext,
        FunctionMiddleware,
        FunctionTool,
        normalize_tools,
    )

    from surehand.adapters.agent_framework_replies import Mending, ensure_mending

_WAITING = "surehand"


def middleware(
    skills: SkillSet, *, context: Caller = None
) -> list[AgentMiddleware | ChatMiddleware | FunctionMiddleware]:
    """Use as `Agent(client, middleware=middleware(skills))`. It gives each run the tools of its caller,
    and mends the model's replies.

    Args:
        context: The caller, or a function of the `AgentContext`. A `Context` in `function_invocation_kwargs` needs
            neither.
    """
    return [_Offering(skills, context), Mending(skills), _Pausing()]


def tools(skills: SkillSet, *, context: Caller = None) -> list[FunctionTool]:
    """The skills as a fixed list. Only middleware can key a write or pause a run, so prefer `middleware`.

    Args:
        context: As for `middleware`, but a function gets the `FunctionInvocationContext`.
    """
    return [SkillTool(skills, offer, partial(_caller_of, context)) for offer in fixed_offers(skills, context)]


class SkillTool(FunctionTool):
    """One skill. A failure is plain text too: the framework would replace that of an error, and stop at the third."""

    def __init__(self, skills: SkillSet, offer: Offer, who: Callable[[FunctionInvocationContext], Context]) -> None:
        super().__init__(name=offer.name, description=offer.description, input_model=offer.parameters, func=self._run)
        self._skills, self._who = skills, who
        self._takes_raw = "raw" in offer.parameters.get("properties", ())

    async def invoke(
        self,
        *,
        arguments: Any = None,
        context: FunctionInvocationContext | None = None,
        tool_call_id: str | None = None,
        skip_parsing: bool = False,
        **kwargs: Any,
    ) -> Any:
        """In place of the framework's own, which refuses what the call path would repair."""
        run = context or FunctionInvocationContext(self, kwargs)
        if arguments is not None:
            run.arguments = arguments
        run.metadata.setdefault("call_id", tool_call_id)
        contents = await self._run(run)
        return contents[0].text if skip_parsing and len(contents) == 1 else contents

    async def _run(self, run: FunctionInvocationContext) -> list[Content]:
        call_id = run.metadata["call_id"]
        occurrence = run.metadata.get("function_call_occurrence_id")
        # A client may fill in the occurrence from the model's own id, and then it says no more than that does.
        turn = (run.session and run.session.session_id, occurrence) if occurrence not in (None, call_id) else None
        send = partial(
            noted(self._skills, kept_note(occurrence)),
            self.name,
            # The framework passes on text that it cannot parse as {"raw": text}.
            run.arguments if self._takes_raw else as_sent(run.arguments, "raw"),
            context=self._who(run),
            key=key_for(turn, call_id, run.arguments),
            terms=Terms(tool_call_id=call_id, transient_key=True),
        )
        answer = run.metadata.get("approval_response")
        result = await (resume(self._skills, send, shown=_shown(answer)) if answer and answer.approved else send())
        run.metadata[_WAITING] = await waiting(self._skills, result)
        files = [Content.from_data(media.data, media.essence) for media in attachments(result)]
        return [Content.from_text(with_text_files(result)), *files]


class _Offering(AgentMiddleware):
    def __init__(self, skills: SkillSet, context: Caller) -> None:
        self._skills, self._context = skills, context

    async def process(self, context: AgentContext, call_next: Callable[[], Awaitable[None]]) -> None:
        who = caller(self._context, context, passed=context.function_invocation_kwargs.values())
        who = with_request(who, (message.text for message in context.messages if message.role == "user"))
        await self._skills.note_request(who)  # A later run of the session does not get these messages.
        for content in (content for message in context.messages for content in message.contents):
            if content.type == "function_approval_response" and not content.approved and (shown := _shown(content)):
                await decline(self._skills, shown, who)  # A declined call never reaches its tool.
        ours = [SkillTool(self._skills, offer, lambda _: who) for offer in offers(self._skills.visible(who))]
        # A run's tools may stand in its options instead, and would lose to these.
        theirs = (context.options or {}).get("tools") if context.tools is None else context.tools
        context.tools = [*normalize_tools(theirs), *ours]
        ensure_mending(getattr(context.agent, "client", None))
        await call_next()


class _Pausing(FunctionMiddleware):
    async def process(self, context: FunctionInvocationContext, call_next: Callable[[], Awaitable[None]]) -> None:
        arguments = dict(context.arguments)
        await call_next()
        if request := context.metadata.pop(_WAITING, None):
            call_id = context.metadata["call_id"]
            occurrence = context.metadata.get("function_call_occurrence_id", call_id)
            call = Content.from_function_call(call_id, context.function.name, arguments=arguments, id=occurrence)
            context.result = Content.from_function_approval_request(
                occurrence, call, additional_properties={_WAITING: request}
            )


def _shown(answer: Content) -> str | None:
    """The id of the request that a person answered."""
    request: dict[str, str] = (answer.additional_properties or {}).get(_WAITING, {})
    return request.get("id")


def _caller_of(context: Caller, run: FunctionInvocationContext) -> Context:
    return caller(context, run, passed=run.kwargs.values())
