"""Around each call: a log record, a span, and a row in the store, for whichever of them is wanted."""

import logging
import sys
from collections.abc import Coroutine
from contextlib import AbstractContextManager, nullcontext
from time import perf_counter
from typing import Any

from surehand.calling.call import Call, Host
from surehand.core.result import Result
from surehand.secrets.redaction import redact
from surehand.text import clip

calls = logging.getLogger("surehand.calls")
_modules = sys.modules


def is_watched(host: Host) -> bool:
    """Whether anyone would see a record. If nobody has imported OpenTelemetry, nobody has configured it."""
    return host.record or calls.isEnabledFor(logging.INFO) or ("opentelemetry.trace" in _modules and _has_provider())


def _has_provider() -> bool:
    trace = _modules["opentelemetry.trace"]
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


async def trace(call: Call, host: Host, running: Coroutine[Any, Any, Result]) -> Result:
    """A cancelled call is recorded too."""
    from surehand.calling.records import record_of

    result, started = None, perf_counter()
    with _span(call) as span:
        try:
            result = await running
            return result
        finally:
            try:
                if not call.passed_on:
                    _publish(call, host, span, record_of(call, result, perf_counter() - started))
            except Exception as error:  # The caller must still hear what happened.
                cause = redact(f"{type(error).__name__}: {error}")
                logging.getLogger("surehand").error("Call %s could not be recorded. %s", call.id, cause)


def _span(call: Call) -> AbstractContextManager[Any]:
    if "opentelemetry.trace" not in _modules:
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


def _publish(call: Call, host: Host, span: Any, record: dict[str, Any]) -> None:
    summary = (record["skill"], record["outcome"], record["duration_ms"], call.id)
    calls.info("%r %s in %.1f ms (call %s)", *summary, extra={"call": record})
    if span is not None and span.is_recording():
        _describe(span, call, record)
    if host.record or call.terms.record:
        host.store.recorder.add(record)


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
