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

from surehand.calling.threads import in_thread
from surehand.core.policies import ApprovalRequest
from surehand.core.result import Result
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
    store: Store, request: Request, params: types.CallToolRequestParams, call: Callable[[], Awaitable[Result]]
) -> Result | types.InputRequiredResult:
    """Make the call, and again after each answer. With no answer it stays `approval_required`."""
    # The state is only a request's id. It needs no seal: whoever gets here may decide requests.
    asked = params.request_state
    answer = (params.input_responses or {}).get(_QUESTION)
    if asked and answer:
        await _decide(store, asked, answer)
    while True:
        result = await call()
        waiting = result.error and result.error.code == "approval_required" and result.error.approval_id
        if not waiting or (answer and waiting == asked):
            return result
        found = [each for each in await in_thread(store.approvals.pending) if each.id == waiting]
        # Nobody should approve what was cut short, so a long request is left to the store.
        if not found or len(question := _question(found[0])) > _LONGEST_QUESTION:
            return result
        if request.protocol_version in MODERN_PROTOCOL_VERSIONS:
            form = types.ElicitRequest(params=types.ElicitRequestFormParams(message=question, requested_schema=_FORM))
            return types.InputRequiredResult(input_requests={_QUESTION: form}, request_state=waiting)
        asked, answer = waiting, None
        with suppress(MCPError, ValidationError):
            answer = await request.session.elicit_form(question, _FORM, request.request_id)
        if not await _decide(store, asked, answer):
            return result


async def _decide(store: Store, approval_id: str, answer: object) -> bool:
    """False if the form was dismissed."""
    if not isinstance(answer, types.ElicitResult) or answer.action == "cancel":
        return False
    approved = answer.action == "accept" and (answer.content or {}).get("approve") is True
    await in_thread(partial(store.approvals.decide, approval_id, approved=approved))
    return True


def _question(request: ApprovalRequest) -> str:
    text = f"Allow {request.skill} to run with these arguments?\n"
    text += json.dumps(request.arguments, ensure_ascii=False, indent=2)
    # Invisible and right-to-left marks could make one value look like another.
    return "".join(each if each.isprintable() or each == "\n" else json.dumps(each)[1:-1] for each in text)
