"""Approval by elicitation.

The request is filed in the store as at any other door, and the person's answer decides it there. So any worker can
take the answer, it works once, and what runs is what the person saw, even for "in 2 hours".
"""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from mcp import MCPError, types
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from surehand.core.context import Context
from surehand.core.result import Result
from surehand.runtime.threads import in_thread
from surehand.serve.mcp.request import Request
from surehand.store import Store

_QUESTION = "approval"
_LONGEST_QUESTION = 16_000
# Some clients accept a form with no fields without showing it.
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Allow this call", "default": False}},
    "required": ["approve"],
}


def can_ask(request: Request) -> bool:
    """Whether the client can show a form, and get the answer back to us."""
    modes = getattr(request.session.client_capabilities, "elicitation", None)
    if modes is None or (modes.form is None and modes.url is not None):
        return False
    return request.protocol_version in MODERN_PROTOCOL_VERSIONS or request.session.can_send_request


async def with_approval(
    store: Store,
    caller: Context,
    request: Request,
    params: types.CallToolRequestParams,
    call: Callable[[], Awaitable[Result]],
) -> Result | types.InputRequiredResult:
    """Make the call, and again after each answer. With no answer it stays `approval_required`."""
    asked, answer = params.request_state, (params.input_responses or {}).get(_QUESTION)
    while True:
        result = await call()
        if not (result.error and result.error.code == "approval_required" and (waiting := result.error.approval_id)):
            return result
        # The state needs no seal. It is a request's id, and counts only if this very call waits for that request.
        if asked not in (None, waiting):
            raise MCPError(types.INVALID_PARAMS, "Nothing ran. The requestState has expired, or is not this call's.")
        if not (asked and answer):
            if (question := await in_thread(partial(_question, store, waiting, caller))) is None:
                return result
            if request.protocol_version in MODERN_PROTOCOL_VERSIONS:
                form = types.ElicitRequestFormParams(message=question, requested_schema=_FORM)
                questions: types.InputRequests = {_QUESTION: types.ElicitRequest(params=form)}
                return types.InputRequiredResult(input_requests=questions, request_state=waiting)
            with suppress(MCPError, ValidationError):
                answer = await request.session.elicit_form(question, _FORM, request.request_id)
        if not isinstance(answer, types.ElicitResult) or answer.action == "cancel":
            return result
        approved = answer.action == "accept" and (answer.content or {}).get("approve") is True
        await in_thread(partial(store.approvals.decide, waiting, approved=approved, by=caller, change=not approved))
        asked = answer = None  # A workflow may wait again, at a later step.


def _question(store: Store, approval_id: str, caller: Context) -> str | None:
    """Nobody should approve what was cut short, so a long request is left to the store. It blocks."""
    request = store.approvals.get(approval_id)
    if request is None or request.state != "pending" or request.objection_to(caller):
        return None
    text = f"Allow {request.skill} to run with these arguments?\n"
    text += json.dumps(request.arguments, ensure_ascii=False, indent=2)
    text += f"\n{request.reason}" if request.reason else ""
    if len(text) > _LONGEST_QUESTION:
        return None
    # Invisible and right-to-left marks could make one value look like another.
    return "".join(each if each.isprintable() or each == "\n" else json.dumps(each)[1:-1] for each in text)
