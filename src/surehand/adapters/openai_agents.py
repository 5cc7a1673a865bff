"""Skills as tools for the OpenAI Agents SDK."""

from dataclasses import replace
from functools import partial
from typing import Any

from cachetools import LRUCache

from surehand.adapters.common import Caller, Offer, caller, key_for, offers, with_request
from surehand.adapters.pausing import decline, resume, waiting
from surehand.adapters.replies import Note, kept_note, noted
from surehand.arguments.fingerprint import digest
from surehand.calling.terms import Terms
from surehand.core.context import Context
from surehand.core.extras import needs_extra
from surehand.core.result import Result
from surehand.dialects.media import attachments, is_image, pdf_name, with_text_files
from surehand.skillset import SkillSet

with needs_extra("openai-agents", "The OpenAI Agents adapter"):
    from agents import FunctionTool, RunContextWrapper, Tool, ToolOutputFileContent, ToolOutputImage, ToolOutputText
    from agents.tool_context import ToolContext

    from surehand.adapters.openai_agents_replies import MendingModel


def tools(skills: SkillSet, *, context: Caller = None) -> list[Tool]:
    """The skills as tools for `Agent(tools=...)`. Each run is offered those of its caller.

    Args:
        context: The caller, or a function of the `RunContextWrapper`. A `Context` passed as the run's `context` needs
            neither.
    """
    return [_tool(skills, offer, context) for offer in offers(skill for skill in skills if not skill.hidden)]


model = MendingModel


def _tool(skills: SkillSet, offer: Offer, context: Caller) -> FunctionTool:
    may_pause = bool(offer.skill.approval or skills.has_untrusted)
    delegated = LRUCache[str, bool](1000)  # The inputs of runs in which the agent is another agent's tool.

    def who(run: RunContextWrapper[Any]) -> Context:
        said = _said(run)
        is_a_models = bool(delegated) and digest(said) in delegated
        return with_request(caller(context, run, passed=[run.context]), () if is_a_models else said)

    async def needs_approval(run: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        answer = run.is_tool_approved(offer.name, call_id)
        if answer is not None:  # The run is resuming, and nobody would see a new request.
            return True
        if (kept_note(call_id) or {}).keys() & {"held", "cut_off"}:  # It will be refused.
            return False
        result = await skills.prepare(offer.name, arguments, context=who(run))
        request = await waiting(skills, result)
        if request:
            _mark_shown(run, offer, call_id, request["id"])
        return request is not None

    async def is_enabled(run: RunContextWrapper[Any], agent: object) -> bool:
        if isinstance(run, ToolContext):
            delegated[digest(_said(run))] = True
        for call_id in list(run._tool_invocations) if may_pause else ():
            is_rejected = run.is_tool_approved(offer.name, call_id) is False  # It then never reaches its tool.
            if is_rejected and (shown := _shown(run, offer, call_id)):
                await decline(skills, shown, who(run))
        return offer.skill.allows(who(run))

    async def invoke(run: ToolContext[Any], arguments: str) -> str | list[object]:
        call_id, trace_id = run.tool_call_id, run.run_config.trace_id if run.run_config else None
        turn: object = trace_id and (trace_id, run.usage.requests)
        is_approved = bool(run.is_tool_approved(offer.name, call_id))
        # The answer for a call that nobody was asked about is the standing one, from `always_approve`.
        standing = bool(run.is_tool_approved(offer.name, f"not {call_id}"))
        shown = _shown(run, offer, call_id) if is_approved and not standing else None
        if shown:  # A saved run may be resumed more than once, each time in a new trace.
            turn = shown
        terms = Terms(tool_call_id=call_id, trace_id=trace_id, transient_key=True)
        key = key_for(turn, call_id, arguments)
        call = noted(skills, Note(cut_off=True) if _is_cut_off(run, offer, arguments) else kept_note(call_id))
        send = partial(call, offer.name, arguments, context=who(run), key=key, terms=terms)
        if not is_approved:
            return _output(await send())
        return _output(await resume(skills, send, shown=shown, unseen=standing))

    return FunctionTool(
        name=offer.name,
        description=offer.description,
        params_json_schema=offer.parameters,
        on_invoke_tool=invoke,
        strict_json_schema=False,  # It would make optional parameters required, with no way to leave them out.
        is_enabled=is_enabled,
        needs_approval=needs_approval if may_pause else False,
    )


def _mark_shown(run: RunContextWrapper[Any], offer: Offer, call_id: str, approval_id: str) -> None:
    """Keep in the run itself which request it paused for. Another run may have the same user, call id and arguments.

    The SDK saves nothing of a tool's own. It does save its table of calls, and looks there only by a call's id, so the
    request's id goes into the name of one more entry.
    """
    calls, prefix = run._tool_invocations, _shown_prefix(offer, call_id)
    if earlier := _shown(run, offer, call_id):
        del calls[prefix + earlier]
    calls[prefix + approval_id] = replace(calls[call_id])


def _shown(run: RunContextWrapper[Any], offer: Offer, call_id: str) -> str | None:
    """The id of the request for which this run paused at this call."""
    prefix = _shown_prefix(offer, call_id)
    return next((name.removeprefix(prefix) for name in run._tool_invocations if name.startswith(prefix)), None)


def _shown_prefix(offer: Offer, call_id: str) -> str:
    return f"surehand-approval-{digest(offer.name, call_id)}-"


def _said(run: RunContextWrapper[Any]) -> list[Any]:
    items: list[Any] = run.turn_input
    return [item.get("content") for item in items if item.get("role") == "user"]


def _is_cut_off(run: ToolContext[Any], offer: Offer, arguments: str) -> bool:
    """The SDK drops Chat Completions' finish reason. So a write with no text at all may have ended at its name."""
    if run.tool_call is not None and run.tool_call.status == "incomplete":
        return True
    return not arguments.strip() and offer.skill.effect != "read" and bool(offer.parameters["properties"])


def _output(result: Result) -> str | list[object]:
    files = [
        ToolOutputImage(image_url=media.data_url)
        if is_image(media)
        else ToolOutputFileContent(file_data=media.data_url, filename=pdf_name(media))
        for media in attachments(result)
    ]
    text = with_text_files(result)
    return [ToolOutputText(text=text), *files] if files else text
