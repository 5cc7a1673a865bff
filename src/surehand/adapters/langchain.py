"""Skills as LangChain tools, which LangGraph runs too."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from surehand.adapters.common import Caller, Offer, as_sent, caller, fixed_offers, key_for, with_request
from surehand.adapters.pausing import approve, decline, shown, waiting
from surehand.adapters.replies import noted
from surehand.calling.terms import Terms
from surehand.core.context import Context
from surehand.core.extras import needs_extra
from surehand.core.policies import ApprovalRequest
from surehand.core.result import Result
from surehand.dialects.media import attachments, is_image, pdf_name, with_text_files
from surehand.runtime.loops import wait_for
from surehand.skillset import SkillSet

with needs_extra("langchain", "The LangChain adapter"):
    from langchain_core.messages import ToolMessage
    from langchain_core.runnables import ensure_config
    from langchain_core.tools import BaseTool

    from surehand.adapters.langchain_replies import note_in


def tools(skills: SkillSet, *, context: Caller = None) -> list[BaseTool]:
    """The skills as tools for `create_agent`, `ToolNode` or `bind_tools`.

    Args:
        context: The caller, or a function of the `RunnableConfig`. A `Context` passed as a graph's `context`, or in
            `configurable`, needs neither.
    """
    return [SkillTool(skills, offer, context) for offer in fixed_offers(skills, context)]


class SkillTool(BaseTool):
    """One skill. A tool call is answered with a `ToolMessage`, and bare arguments with text."""

    _skills: SkillSet
    _context: Caller

    def __init__(self, skills: SkillSet, offer: Offer, context: Caller) -> None:
        super().__init__(name=offer.name, description=offer.description, args_schema=offer.parameters)
        self._skills, self._context = skills, context

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[tuple[Any, ...], dict[str, Any]]:
        # As keywords, the arguments would meet LangChain's own: `self`, `config` and `run_manager`.
        return (tool_input, tool_call_id), {}

    def _run(self, arguments: Any, call_id: str | None) -> ToolMessage | str:
        return wait_for(self._arun(arguments, call_id))

    async def _arun(self, arguments: Any, call_id: str | None) -> ToolMessage | str:
        task = getattr(_runtime(), "execution_info", None)
        who = with_request(current_caller(self._context), _said())
        key = key_for(_turn(task, call_id), call_id, arguments) if task and call_id is not None else None
        terms = Terms(tool_call_id=call_id, transient_key=True)
        call = noted(self._skills, note_in(self._skills, _messages(), call_id))
        send = partial(call, self.name, as_sent(arguments), context=who, key=key, terms=terms)
        can_pause = bool(task and task.thread_id)
        # Its "no" must come before the call, which somebody may have approved in the store meanwhile.
        resumed = _resume_values() if can_pause and key else []
        if resumed and (earlier := await shown(self._skills, str(key))) and _is_refused(earlier, resumed):
            await decline(self._skills, earlier.id, who)
        result = await send()
        while can_pause and (request := await waiting(self._skills, result, key)):
            from langgraph.types import interrupt

            # LangGraph hands out answers by position, and old ones again, so each must name its request.
            answers = interrupt(request)
            if isinstance(answers, Mapping) and answers.get(request["id"]) is True:
                await approve(self._skills, request["id"])
            elif isinstance(answers, Mapping) and request["id"] in answers:
                await decline(self._skills, request["id"], who)
            result = await send()
        if call_id is None:
            return with_text_files(result)
        status = "success" if result.ok else "error"
        return ToolMessage(_content(result), tool_call_id=call_id, name=self.name, status=status)


def _content(result: Result) -> str | list[str | dict[str, Any]]:
    """The text, with LangChain's standard blocks for any media."""
    blocks: list[dict[str, Any]] = []
    for media in attachments(result):
        kind = {"type": "image"} if is_image(media) else {"type": "file", "extras": {"filename": pdf_name(media)}}
        blocks.append({**kind, "base64": media.base64, "mime_type": media.essence})
    text = with_text_files(result)
    return [{"type": "text", "text": text}, *blocks] if blocks else text


def current_caller(context: Caller) -> Context:
    """The caller of the run that this code is inside."""
    config = ensure_config()
    return caller(context, config, passed=[getattr(_runtime(), "context", None), *config["configurable"].values()])


def _turn(task: Any, call_id: str) -> object:
    """Names the reply that made a call. Its message does that best, since `update_state` gives the task a new id."""
    for message in reversed(_messages() if task.thread_id else []):
        if any(call["id"] == call_id for call in getattr(message, "tool_calls", ())):
            return (task.thread_id, message.id) if message.id else task.task_id
    return task.task_id


def _messages() -> list[Any]:
    """Those of the graph that this code is inside, read as LangGraph's own `ToolNode` reads its state."""
    read = ensure_config()["configurable"].get("__pregel_read")
    with suppress(Exception):  # The graph's state may keep no messages.
        return list(read("messages", False)) if read else []
    return []


def _said() -> list[Any]:
    """The user's messages. A model writes those of an agent inside a tool, and a summary of all that was read."""
    outer_nodes = ensure_config()["configurable"].get("checkpoint_ns", "").split("|")[:-1]
    if any(node.startswith("tools:") for node in outer_nodes):
        return []
    human = (message for message in _messages() if getattr(message, "type", None) == "human")
    return [message.content for message in human if "lc_source" not in message.additional_kwargs]


def _resume_values() -> list[Any]:
    """All those that this task has been resumed with."""
    pad = ensure_config()["configurable"].get("__pregel_scratchpad")
    values = [*pad.resume, pad.get_null_resume(False)] if pad else []
    return [value for value in values if value is not None]


def _is_refused(request: ApprovalRequest, resume_values: list[Any]) -> bool:
    """A bare `False` names no request, so it is asked about again. But it does stop one that would now run."""
    if request.state == "approved" and resume_values[-1] is False:
        return True
    return any(isinstance(value, Mapping) and value.get(request.id, True) is not True for value in resume_values)


def _runtime() -> Any:
    if "langgraph.runtime" in sys.modules:  # Otherwise no graph is running.
        with suppress(RuntimeError, KeyError):
            return sys.modules["langgraph.runtime"].get_runtime()
    return None
