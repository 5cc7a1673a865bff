"""The record of a call: what is logged, stored and traced. It holds no secret and no sensitive argument."""

import re
from typing import Any

from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call
from surehand.calling.faults import without_sensitive
from surehand.calling.identity import shown_arguments
from surehand.core.budget import shortened
from surehand.core.result import Result
from surehand.core.secrets import is_secret_name, redact_data
from surehand.core.text import clip

_ARGUMENTS = 4000
_MOST_REPAIRS = 50


def record_of(call: Call, result: Result | None, seconds: float) -> dict[str, Any]:
    """`result` is None for a call that was cancelled."""
    route = getattr(call, "route", None)
    failure = result and result.error
    if result is None:
        outcome = "outcome_unknown" if call.is_in_doubt(None) else "cancelled"
    else:
        outcome = failure.code if failure else "ok"
    # Until arguments are read, a sensitive one may stand anywhere, as under a misspelt key.
    is_private = route is None or route.is_sensitive
    error = failure and without_sensitive(call, failure.message)
    if failure and route and is_private and call.values is None and failure.issues:
        error = f"Refused for {', '.join(issue.field for issue in failure.issues)}."
    repairs = [
        {"field": repair.field, "kind": repair.kind}
        | ({} if is_private or is_secret_name(repair.field) else {"before": repair.before, "after": repair.after})
        for repair in call.repairs[:_MOST_REPAIRS]
    ]
    record = {
        "call_id": call.id,
        "trace_id": call.root.id,
        "parent_id": call.parent and call.parent.id,
        "tool_call_id": call.tool_call_id,
        "timestamp": (result or Result(call.id)).timestamp.isoformat(),
        "user": call.context.user,
        "session_id": call.context.session_id,
        "skill": clip(str(call.name), 128),
        "version": route and route.skill.version,
        "key": None if call.key is None else clip(str(call.key), 255),
        "arguments": _arguments(call, is_private),
        "repairs": repairs,
        "outcome": outcome,
        "error": error,
        "replay_of": result.call_id if result and result.replayed else None,
        "duration_ms": round(seconds * 1000, 3),
    }
    redacted: dict[str, Any] = redact_data(record)  # Before it is shortened: half a secret could not be found.
    return redacted | {name: shortened(redacted[name], _ARGUMENTS) for name in ("arguments", "error")}


def _arguments(call: Call, is_private: bool) -> Any:
    if call.values is not None:
        return shown_arguments(call)
    try:
        text = "" if is_private else as_text(call.arguments, call.route.host.limits)
    except Refusal:
        return None
    return None if not text or any(map(is_secret_name, re.findall(r"(\w{1,60}+)\W{0,3}[:：]", text))) else text
