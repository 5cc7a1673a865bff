"""Skills as a Pydantic AI toolset."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

from surehand.adapters.common import Caller, Offer, as_mapping, as_sent, caller, key_for, offers, with_request
from surehand.adapters.pausing import decline, resume, waiting
from surehand.adapters.replies import noted
from surehand.calling.terms import PLAIN, Terms
from surehand.core.extras import needs_extra
from surehand.core.limits import Limits
from surehand.core.result import Result
from surehand.dialects.media import attachments, with_text_files
from surehand.skillset import SkillSet

with needs_extra("pydantic-ai", "The Pydantic AI adapter"):
    from pydantic_ai import (
        ApprovalRequired,
        BinaryContent,
        ModelMessage,
        ModelResponse,
        ModelRetry,
        RunContext,
        ToolDefinition,
        ToolFailed,
        ToolReturnPart,
        UserPromptPart,
    )
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

    from surehand.adapters.pydantic_ai_replies import mend_response, note_in

_SHOWN = "surehand"


@dataclass
class SkillToolset(AbstractToolset[Any]):
    """Use as `Agent(model, toolsets=[toolset(skills)])`.

    Args:
        context: The caller, or a function of the `RunContext`. A `Context` passed as `deps` needs neither.
        terms: What to add to each call, or a function of the `RunContext`. The trace defaults to the run's id.
        on_result: Hears the `RunContext` and the `Result` of each call, also of one that waits for approval.
        pause: Whether a call that needs approval is deferred. If not, the model reads `approval_required`.
        name: The toolset's id.
    """

    skills: SkillSet
    _: KW_ONLY
    context: Caller = None
    terms: Terms | Callable[[RunContext[Any]], Terms] = PLAIN
    on_result: Callable[[RunContext[Any], Result], object] | None = None
    pause: bool = True
    name: str | None = None

    @property
    def id(self) -> str | None:
        return self.name

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        who = caller(self.context, ctx, passed=[ctx.deps])
        for approval_id in _declined(ctx.messages):  # A declined call never reaches `call_tool`.
            await decline(self.skills, approval_id, who)
        return {offer.name: self._tool(offer, ctx) for offer in offers(self.skills.visible(who))}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str | list[str | BinaryContent]:
        replies = [message for message in ctx.messages if isinstance(message, ModelResponse)]
        terms = self.terms(ctx) if callable(self.terms) else self.terms
        send = partial(
            noted(self.skills, note_in(self.skills, replies[-1], ctx.tool_call_id) if replies else None),
            name,
            as_sent(tool_args),
            context=with_request(caller(self.context, ctx, passed=[ctx.deps]), _prompts(ctx.messages)),
            key=key_for(_turn(replies), ctx.tool_call_id, tool_args),
            terms=replace(
                terms, tool_call_id=ctx.tool_call_id, trace_id=terms.trace_id or ctx.run_id, transient_key=True
            ),
        )
        shown = _shown(replies[-1]) if replies else {}
        result = await (
            resume(self.skills, send, shown=shown.get(ctx.tool_call_id)) if ctx.tool_call_approved else send()
        )
        if self.on_result:
            self.on_result(ctx, result)
        if self.pause and (request := await waiting(self.skills, result)):
            if replies:  # The reply's metadata is saved with the messages, and no model reads it.
                now = _shown(replies[-1]) | {ctx.tool_call_id: request["id"]}
                replies[-1].metadata = (replies[-1].metadata or {}) | {_SHOWN: now}
            raise ApprovalRequired(request)
        if not result.ok:
            raise ToolFailed(result.text)  # Unlike `ModelRetry`, it has no budget whose end would end the run.
        files = [BinaryContent(each.data, media_type=each.essence, identifier=each.id) for each in attachments(result)]
        return [with_text_files(result), *files] if files else with_text_files(result)

    def _tool(self, offer: Offer, ctx: RunContext[Any]) -> ToolsetTool[Any]:
        definition = ToolDefinition(
            name=offer.name,
            description=offer.description,
            parameters_json_schema=offer.parameters,
            strict=False,
            sequential=offer.skill.effect != "read",  # So that a read after a write sees it.
        )
        return ToolsetTool(
            toolset=self, tool_def=definition, max_retries=ctx.max_retries, args_validator=_Unjudged(self.skills.limits)
        )


toolset = SkillToolset


@dataclass
class SkillCapability(AbstractCapability[Any]):
    """Use as `Agent(model, capabilities=[SkillCapability(toolset)])`.

    It brings the toolset, and does what only a look at the whole reply can: it reads calls that the model left in its
    text, asks again for broken ones, and repairs names and ids.
    """

    toolset: SkillToolset

    def get_toolset(self) -> SkillToolset:
        return self.toolset

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, response: ModelResponse
    ) -> ModelResponse:
        response, mended = mend_response(
            self.toolset.skills, response, request_context.model_request_parameters, ctx.messages
        )
        if mended.problem:
            raise ModelRetry(mended.problem)
        return response


def capability(skills: SkillSet, **options: Any) -> SkillCapability:
    """Use as `Agent(model, capabilities=[capability(skills)])`. The options are those of `toolset`."""
    return SkillCapability(SkillToolset(skills, **options))


@dataclass(frozen=True)
class _Unjudged:
    """In place of a validator. The host's hooks get a mapping, but text that parsing would change stays text."""

    limits: Limits

    def validate_json(self, input: str | bytes | bytearray, **_: Any) -> Any:
        return as_mapping(input, self.limits)

    def validate_python(self, input: Any, **_: Any) -> Any:
        return input


def _prompts(messages: list[ModelMessage]) -> Iterator[Any]:
    """What the user wrote. A prompt beside a tool's return may hold that tool's content, and so is left out."""
    for message in messages:
        if not any(isinstance(part, ToolReturnPart) for part in message.parts):
            yield from (part.content for part in message.parts if isinstance(part, UserPromptPart))


def _turn(replies: list[ModelResponse]) -> tuple[object, ...]:
    """Names the last reply. A run that resumes has an id of its own, but the reply keeps that of the first."""
    if not replies:
        return ()
    last = replies[-1]
    return last.run_id, last.timestamp.timestamp(), sum(reply.run_id == last.run_id for reply in replies)


def _shown(reply: ModelResponse) -> dict[str | None, str]:
    """The request that each paused call of a reply waits for."""
    return dict((reply.metadata or {}).get(_SHOWN, {}))


def _declined(messages: list[ModelMessage]) -> list[str]:
    """The requests of the last reply's calls that a person has declined."""
    denied: list[str] = []
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            return [request for call, request in _shown(message).items() if call in denied]
        denied += [p.tool_call_id for p in message.parts if isinstance(p, ToolReturnPart) and p.outcome == "denied"]
    return []
