"""The record of a call, for the log, a span and the store. It holds no secret and no sensitive argument."""

import logging
import os
import re
import sys
import traceback
from collections.abc import Coroutine
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from functools import partial
from time import perf_counter
from typing import Any

from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call, Host
from surehand.calling.faults import logger, sensitive_in
from surehand.core.budget import SMALLEST_BUDGET, shortened
from surehand.core.outcome import CANNOT_BE_SHOWN
from surehand.core.result import Result
from surehand.errors import DefinitionError, SkillError
from surehand.runtime.threads import in_thread
from surehand.secrets.credentials import is_secret_name
from surehand.secrets.redaction import redact, redact_data
from surehand.text import clip

calls = logging.getLogger("surehand.calls")

_ARGUMENTS = 4000
_MOST_REPAIRS = 50
_KEY = re.compile(r"(?<![\w-])([\w-]++)[\\\"'”’\s]{0,8}+[:：=]")
_MACHINERY = sys.stdlib_module_names | {"surehand", "pydantic"}
_IS_PROVIDER_NAMED = "OTEL_PYTHON_TRACER_PROVIDER" in os.environ
_modules = sys.modules


def is_watched(host: Host) -> bool:
    """Whether anyone would see a record. If nobody has imported OpenTelemetry, nobody has configured it."""
    return host.record or calls.isEnabledFor(logging.INFO) or ("opentelemetry.trace" in _modules and _has_provider())


def _has_provider() -> bool:
    trace = _modules["opentelemetry.trace"]
    if getattr(trace, "_TRACER_PROVIDER", True) is None and not _IS_PROVIDER_NAMED:
        return False  # Asking OpenTelemetry reads the environment, which takes a fifth as long as a call.
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


async def recorded(call: Call, host: Host, running: Coroutine[Any, Any, Result]) -> Result:
    """Run a call inside its span, and publish its record. A cancelled call is recorded too."""
    started = perf_counter()
    with _span(call) as span:
        try:
            result = await running
        except BaseException:
            _publish(call, host, span, None, perf_counter() - started)
            raise
        publish = partial(_publish, call, host, span, result, perf_counter() - started)
        if call.is_large:
            await in_thread(publish)
        else:
            publish()
        return result


def _publish(call: Call, host: Host, span: Any, result: Result | None, seconds: float) -> None:
    try:
        record = record_of(call, result, seconds)
        summary = (record["skill"], record["outcome"], record["duration_ms"], call.id)
        calls.info("%r %s in %.1f ms (call %s)", *summary, extra={"call": record})
        if span is not None and span.is_recording():
            _describe(span, call, record)
        if host.record or call.terms.record:
            host.store.recorder.add(record)
    except Exception as error:  # The caller must still be told what happened.
        logger.error("Call %s could not be recorded. %s", call.id, redact(f"{type(error).__name__}: {error}"))


def record_of(call: Call, result: Result | None, seconds: float) -> dict[str, Any]:
    """`result` is None for a call that was cancelled."""
    from surehand.calling.identity import shown_arguments

    route, context = getattr(call, "route", None), call.context
    failure = result and result.error
    if result is None:
        outcome = "outcome_unknown" if route and call.is_in_doubt else "cancelled"
    else:
        outcome = failure.code if failure else "ok"
    arguments = _as_sent(call) if call.values is None else shown_arguments(call, items=10)
    record = {
        "call_id": call.id,
        "trace_id": _redacted(call.terms.trace_id) or call.root.id,
        "parent_id": call.parent and call.parent.id,
        "tool_call_id": _redacted(call.terms.tool_call_id),
        "timestamp": (result.timestamp if result else datetime.now(UTC)).isoformat(),
        "user": _redacted(context.user),
        "session_id": _redacted(context.session_id),
        "skill": clip(redact(str(call.name)), 128),
        "version": route and route.skill.version,
        "key": None,
        "arguments": shortened(arguments, _ARGUMENTS),  # After redaction: half a secret could not be found.
        "repairs": [],
        "outcome": outcome,
        "error": None,
        "replay_of": result.call_id if result and result.replayed else None,
        "job_id": getattr(result.value, "id", None) if result and result.ok and route and call.submits else None,
        "duration_ms": round(seconds * 1000, 3),
    }
    if failure or call.repairs or call.key is not None:
        record |= _what_may_quote_arguments(call, result, are_hidden=arguments is None)
    if context.tenant is not None:
        record["tenant"] = context.tenant
    if call.approval:
        record["approval"] = call.approval
    is_unexpected = outcome in ("internal", "outcome_unknown") or (result and result.message == CANNOT_BE_SHOWN)
    if is_unexpected and call.error and not isinstance(call.error, SkillError):
        record["exception"] = _cause_of(call.error)
    return record


def _what_may_quote_arguments(call: Call, result: Result | None, *, are_hidden: bool) -> dict[str, Any]:
    """In a refusal or a repair, a sensitive argument may stand anywhere and in any form, as under a misspelt key."""
    sensitive, failure = sensitive_in(call), result and result.error
    is_private = are_hidden or not hasattr(call, "route") or call.route.is_sensitive or bool(sensitive.secrets)
    error = failure and failure.message
    if failure and is_private and call.values is None and failure.code == "invalid_arguments":
        fields = ", ".join(issue.field for issue in failure.issues if issue.field)
        error = f"Refused for {fields}." if fields else "The arguments could not be read."
    repairs = []
    for repair in call.repairs[:_MOST_REPAIRS]:
        told = {"field": repair.field, "kind": repair.kind}
        if not is_private and not is_secret_name(repair.field):
            told |= {"before": repair.before, "after": repair.after}
        repairs.append({name: shortened(redact_data(part), SMALLEST_BUDGET) for name, part in told.items()})
    return {
        "key": None if call.key is None else clip(sensitive.text(redact(str(call.key))), 255),
        "error": error and shortened(sensitive.text(redact(error)), _ARGUMENTS),
        "repairs": repairs,
    }


def _redacted(value: Any) -> Any:
    return None if value is None else redact_data(value)


def _as_sent(call: Call) -> str | None:
    """Arguments that were not read, unless something sensitive may be among them."""
    if not hasattr(call, "route") or call.route.is_sensitive:
        return None
    try:
        text = as_text(call.arguments, call.route.host.limits)
    except Refusal:
        return None
    return None if any(map(is_secret_name, _KEY.findall(text))) else sensitive_in(call.parent).text(redact(text))


def _cause_of(error: BaseException) -> dict[str, Any]:
    """The type and place of an unexpected exception. Its text may hold a secret that nobody knows."""
    while isinstance(error, BaseExceptionGroup):
        error = (error.split(SkillError)[1] or error).exceptions[0]
    if isinstance(error, DefinitionError) and hasattr(error, "line"):  # The skill's file could not be loaded.
        kind = type(error.__cause__) if error.__cause__ else DefinitionError
        return {"type": kind.__name__, "file": getattr(error, "file", None), "line": error.line}
    file, line = _place_of(error)
    return {"type": type(error).__name__, "file": file, "line": line}


def _place_of(error: BaseException) -> tuple[str | None, int | None]:
    """The last line of the author's own code, and not of a library that it called."""
    places = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        package, file = str(frame.f_globals.get("__name__")).partition(".")[0], frame.f_code.co_filename
        if package not in _MACHINERY and not file.startswith("<"):
            places.append((file, line))
    own = [place for place in places if "site-packages" not in place[0] and "dist-packages" not in place[0]]
    if own:
        return own[-1]
    return places[0] if places else (None, None)  # An installed skill comes before the libraries that it calls.


def _span(call: Call) -> AbstractContextManager[Any]:
    if "opentelemetry.trace" not in _modules or not _has_provider():
        return nullcontext()
    tracer = _modules["opentelemetry.trace"].get_tracer("surehand")
    name = clip(redact(str(call.name)), 128)
    span: AbstractContextManager[Any] = tracer.start_as_current_span(
        # A name that a model made up would give spans endless names.
        f"execute_tool {name}" if hasattr(call, "route") else "execute_tool",
        attributes={"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name},
        record_exception=False,
        set_status_on_exception=False,
    )
    return span


def _describe(span: Any, call: Call, record: dict[str, Any]) -> None:
    # Arguments and results are opt-in by the conventions, and are left out.
    span.set_attributes(
        {
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": record["tool_call_id"] or call.id,
            "surehand.call_id": call.id,
            "surehand.repairs": len(call.repairs),
        }
    )
    if hasattr(call, "route"):
        span.set_attribute("gen_ai.tool.description", redact(call.skill.description))
    if record["outcome"] != "ok":
        span.set_attribute("error.type", record["outcome"])
        span.set_status(_modules["opentelemetry.trace"].StatusCode.ERROR)
