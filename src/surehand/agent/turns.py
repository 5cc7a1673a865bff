"""The model's turns, recorded beside the calls that they led to."""

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from time import perf_counter
from typing import Any

from pydantic_ai import ModelResponse, ModelRetry, RunContext
from pydantic_ai.capabilities import AbstractCapability

from surehand.calling.records import calls
from surehand.core.context import Context
from surehand.core.result import Result
from surehand.secrets.redaction import redact, redact_data
from surehand.store import Store
from surehand.store.records import MODEL
from surehand.text import clip


@dataclass
class Turns(AbstractCapability[Any]):
    """Watches one run.

    Attributes:
        request: What the user said. None where a skill has sensitive arguments, which the words may hold.
        results: Those of the run's calls so far.
    """

    store: Store | None
    context: Context
    request: str | None
    trace_id: str = field(default_factory=lambda: os.urandom(8).hex())
    results: list[Result] = field(default_factory=list)
    tokens: tuple[int, int] = (0, 0)
    count: int = 0
    _asked: tuple[str, float] | None = None
    _as_sent: ModelResponse | None = None

    async def wrap_model_request(self, ctx: RunContext[Any], *, request_context: Any, handler: Any) -> ModelResponse:
        self._asked = ctx.model.model_name, perf_counter()
        try:
            response: ModelResponse = await handler(request_context)
        except ModelRetry:
            self._record(self._as_sent, "", did="wrote a call that could not be read")
            raise
        self._record(response, "")
        return response

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, response: ModelResponse
    ) -> ModelResponse:
        self._as_sent = response
        return response

    def broke_off(self, cause: str) -> None:
        """Record a request that got no reply. Only the run knows why: a stream that fails just cancels the request."""
        self._record(None, cause)

    def _record(self, response: ModelResponse | None, error: str, did: str = "") -> None:
        if self._asked is None:
            return
        (model, started), self._asked = self._asked, None
        seconds = perf_counter() - started
        self.count += 1
        used = (response.usage.input_tokens, response.usage.output_tokens) if response else (0, 0)
        self.tokens = (self.tokens[0] + used[0], self.tokens[1] + used[1])
        said = response.text if response and self.request is not None else None
        record: dict[str, Any] = {
            "call_id": f"{self.trace_id}-{self.count}",
            "trace_id": self.trace_id,
            "parent_id": None,
            "timestamp": datetime.now(UTC).isoformat(),
            "user": self.context.user,
            **({} if self.context.tenant is None else {"tenant": self.context.tenant}),
            "session_id": self.context.session_id,
            "skill": MODEL,
            "arguments": None,
            "repairs": [],
            "outcome": "ok" if response else "unavailable",
            "error": None if response else clip(redact(error), 1000),
            "replay_of": None,
            "duration_ms": round(seconds * 1000, 3),
            "turn": {
                "model": model,
                "did": did or (self._did(response) if response else "gave no reply"),
                "request": clip(redact(self.request), 1000) if self.request and self.count == 1 else None,
                "said": said and clip(redact(said), 1000),
                "input_tokens": used[0],
                "output_tokens": used[1],
            },
        }
        record = redact_data(record)
        calls.info("The model %s (trace %s)", record["turn"]["did"], self.trace_id, extra={"call": record})
        if self.store:
            self.store.recorder.add(record)

    def _did(self, response: ModelResponse) -> str:
        if response.tool_calls:
            return f"called {', '.join(clip(redact(call.tool_name)) for call in response.tool_calls)}"
        if failed := [name for name, result in {each.skill: each for each in self.results}.items() if not result.ok]:
            return f"answered although {', '.join(failed)} had failed"
        return "answered" if self.results else "answered with no skill having run"
