"""The record of a call: what is logged, stored and traced. It holds no secret and no sensitive argument."""

import re
from typing import Any

from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call
from surehand.calling.faults import sensitive_in
from surehand.calling.identity import shown_arguments
from surehand.core.budget import SMALLEST_BUDGET, shortened
from surehand.core.result import Result
from surehand.errors import SkillError
from surehand.secrets.redaction import is_secret_name, redact, redact_data
from surehand.text import clip

_ARGUMENTS = 4000
_MOST_REPAIRS = 50
_KEY = re.compile(r"(?<![\w-])([\w-]++)[\\\"'”’\s]{0,8}+[:：=]")


def record_of(call: Call, result: Result | None, seconds: float) -> dict[str, Any]:
    """`result` is None for a call that was cancelled."""
    route = getattr(call, "route", None)
    failure = result and result.error
    if result is None:
        outcome = "outcome_unknown" if call.is_in_doubt(None) else "cancelled"
    else:
        outcome = failure.code if failure else "ok"
    sensitive, inherited = sensitive_in(call), sensitive_in(call.parent)
    arguments = _as_sent(call) if call.values is None else shown_arguments(call)
    # In a refusal or a repair, a sensitive argument may stand anywhere and in any form, as under a misspelt key.
    is_private = route is None or route.is_sensitive or bool(sensitive.secrets) or arguments is None
    error = failure and sensitive.text(redact(failure.message))
    if failure and is_private and call.values is None and failure.code == "invalid_arguments":
        fields = ", ".join(issue.field for issue in failure.issues if issue.field)
        error = sensitive.text(f"Refused for {fields}." if fields else "The arguments could not be read.")
    repairs = [
        {"field": repair.field, "kind": repair.kind}
        | ({} if is_private or is_secret_name(repair.field) else {"before": repair.before, "after": repair.after})
        for repair in call.repairs[:_MOST_REPAIRS]
    ]
    record = {
        "call_id": call.id,
        "trace_id": call.terms.trace_id or call.root.id,
        "parent_id": call.parent and call.parent.id,
        "tool_call_id": call.terms.tool_call_id,
        "timestamp": (result or Result(call.id)).timestamp.isoformat(),
        "user": None if call.context.user is None else str(call.context.user),
        "session_id": call.context.session_id,
        "skill": clip(redact(str(call.name)), 128),
        "version": route and route.skill.version,
        "key": None if call.key is None else clip(sensitive.text(redact(str(call.key))), 255),
        "arguments": inherited.data(redact_data(arguments)),
        "repairs": repairs,
        "outcome": outcome,
        "error": error,
        "replay_of": result.call_id if result and result.replayed else None,
        "job_id": getattr(result.value, "id", None) if result and result.ok and _only_submits(call) else None,
        "duration_ms": round(seconds * 1000, 3),
    }
    if outcome in ("internal", "outcome_unknown") and call.error and not isinstance(call.error, SkillError):
        from surehand.calling.causes import cause_of

        record["exception"] = cause_of(call.error)
    redacted: dict[str, Any] = redact_data(record)  # Before it is shortened: half a secret could not be found.
    redacted["repairs"] = [_short(repair) for repair in redacted["repairs"]]
    return redacted | {name: shortened(redacted[name], _ARGUMENTS) for name in ("arguments", "error")}


def _only_submits(call: Call) -> bool:
    return call.terms.path == "submit" or (
        call.terms.path == "plain" and hasattr(call, "route") and call.skill.background
    )


def _short(repair: dict[str, Any]) -> dict[str, Any]:
    return {name: shortened(part, SMALLEST_BUDGET) for name, part in repair.items()}


def _as_sent(call: Call) -> str | None:
    """Arguments that were not read, unless something sensitive may be among them."""
    if not hasattr(call, "route") or call.route.is_sensitive:
        return None
    try:
        text = as_text(call.arguments, call.route.host.limits)
    except Refusal:
        return None
    return None if any(map(is_secret_name, _KEY.findall(text))) else text
