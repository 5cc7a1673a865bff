"""Skills as tools for the OpenAI Agents SDK."""

from functools import partial
from typing import Any

from surehand.adapters.common import Caller, Offer, caller, key_for, offers
from surehand.adapters.pausing import must_wait, resume
from surehand.calling.terms import Terms
from surehand.core.context import Context
from surehand.core.extras import needs_extra
from surehand.core.result import Result
from surehand.dialects.media import attachments, is_image, pdf_name, with_text_files
from surehand.skillset import SkillSet

with needs_extra("openai-agents", "The OpenAI Agents adapter"):
    from agents import FunctionTool, RunContextWrapper, Tool, ToolOutputFileContent, ToolOutputImage, ToolOutputText
    from agents.tool_context import ToolContext


def tools(skills: SkillSet, *, context: Caller = None) -> list[Tool]:
    """The skills as tools for `Agent(tools=...)`. Each run is offered those of its caller.

    Args:
        context: The caller, or a function of the `RunContextWrapper`. A `Context` passed as the run's `context` needs
            neither.
    """
    return [_tool(skills, offer, context) for offer in offers(skill for skill in skills if not skill.hidden)]


def _tool(skills: SkillSet, offer: Offer, context: Caller) -> FunctionTool:
    def who(run: RunContextWrapper[Any]) -> Context:
        return caller(context, run, passed=[run.context])

    async def needs_approval(run: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        return await must_wait(skills, offer.skill, arguments, who(run), Terms(tool_call_id=call_id))

    async def invoke(run: ToolContext[Any], arguments: str) -> str | list[object]:
        trace_id = run.run_config.trace_id if run.run_config else None
        send = partial(
            skills.call,
            offer.name,
            arguments,
            context=who(run),
            key=key_for(trace_id and (trace_id, run.usage.requests), run.tool_call_id, arguments),
            terms=Terms(tool_call_id=run.tool_call_id, trace_id=trace_id),
        )
        if not run.is_tool_approved(offer.name, run.tool_call_id):
            return _output(await send())
        # The answer for a call that nobody was asked about is the standing one, from `always_approve`.
        standing = bool(run.is_tool_approved(offer.name, f"not {run.tool_call_id}"))
        return _output(await resume(skills, send, unseen=standing))

    return FunctionTool(
        name=offer.name,
        description=offer.description,
        params_json_schema=offer.parameters,
        on_invoke_tool=invoke,
        strict_json_schema=False,  # It would make optional parameters required, with no way to leave them out.
        is_enabled=lambda run, _: offer.skill.allows(who(run)),
        needs_approval=needs_approval if offer.skill.approval else False,
    )


def _output(result: Result) -> str | list[object]:
    files = [
        ToolOutputImage(image_url=media.data_url)
        if is_image(media)
        else ToolOutputFileContent(file_data=media.data_url, filename=pdf_name(media))
        for media in attachments(result)
    ]
    text = with_text_files(result)
    return [ToolOutputText(text=text), *files] if files else text
