"""A model as the target, through the same `Agent` that serves users."""

import json
import re
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from surehand.adapters.pydantic_ai_replies import mend_response
from surehand.agent.agent import Agent
from surehand.arguments.fingerprint import digest
from surehand.checks.evals.recording import AGAIN, RecordedReply, Recording
from surehand.checks.evals.sandbox import Attempt, TrialWatch
from surehand.checks.evals.targets import Response, wanted_reads
from surehand.core.extras import needs_extra
from surehand.dialects.walker import FunctionWalker
from surehand.folders.evals import Case
from surehand.secrets.redaction import redact
from surehand.skillset import SkillSet
from surehand.store import Store
from surehand.text import clip, dumps

with needs_extra("agent", "An eval of a model"):
    from pydantic_ai import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolDefinition
    from pydantic_ai.models import Model, ModelRequestParameters
    from pydantic_ai.settings import ModelSettings

    from surehand.agent.models import NamedModel

_MOST_STEPS = 6
_ESCAPES = re.compile(r"\\\\|(?:\\u[0-9a-fA-F]{4})+")


@dataclass
class _ModelTrial:
    """One trial, as the relay sees it.

    Attributes:
        model: None in a replay.
        recorded: The replies to play.
        used: Those so far.
        made_up: Calls of tools that do not exist, which are no abstention.
    """

    watch: TrialWatch
    model: Model | None
    recorded: list[RecordedReply]
    is_last_turn: bool = False
    error: str | None = None
    used: list[RecordedReply] = field(default_factory=list)
    made_up: list[Attempt] = field(default_factory=list)


_trial: ContextVar[_ModelTrial] = ContextVar("trial")


class ModelTarget:
    """The first reply of the last turn that holds a valid call is the one that is judged, and the run ends there.

    Args:
        store: Its vault may hold the model's key.
    """

    def __init__(
        self,
        box: SkillSet,
        store: Store,
        recording: Recording | None,
        model: str | Model | None = None,
        base_url: str | None = None,
        key_variable: str | None = None,
        **settings: Any,
    ) -> None:
        self._recording = recording
        self._model: NamedModel | Model | None = None
        if recording and recording.model:
            name = recording.model
        elif isinstance(model, str):
            name, self._model = model, NamedModel(model, base_url, key_variable, store)
        else:
            assert model is not None
            name, self._model = model.model_name, model
        self._agent = Agent(box, _Relay(box), **{"max_steps": _MOST_STEPS, **settings, "record": False})
        self.about: dict[str, Any] = {
            "kind": "model" if self._model else "replay",
            "model": name,
            "embed": settings.get("embed") and str(settings["embed"]),
            "instructions": digest(settings.get("instructions", ""))[:16],
        }

    async def respond(self, case: Case, trial: int, watch: TrialWatch) -> Response:
        model = await self._model.current() if isinstance(self._model, NamedModel) else self._model
        state = _ModelTrial(watch, model, self._recording.get(case, trial) if self._recording and not model else [])
        token, answer = _trial.set(state), None
        try:
            for number, text in enumerate(case.turns, 1):
                state.is_last_turn, watch.attempts = number == len(case.turns), []
                # A recorded reply does not depend on what an earlier read says today.
                watch.runs = wanted_reads(case) if state.is_last_turn else None if model else set()
                answer = await self._agent.run(text, context=case.context, after=answer)
                if answer.state == "failed" or state.error:
                    state.error = state.error or answer.text
                    break
        finally:
            _trial.reset(token)
        if self._recording and model and not state.error:
            self._recording.put(case, trial, state.used, watch.hidden)
        tokens = sum(each.input_tokens for each in state.used), sum(each.output_tokens for each in state.used)
        return Response(tuple(watch.attempts or state.made_up), (), state.error, *tokens)


class _Relay(Model):
    """Passes each request on to the trial's model, or answers it from the recording."""

    model_name = "eval"
    system = "surehand"

    def __init__(self, skills: SkillSet) -> None:
        super().__init__()
        self._skills = skills

    def _parameters(self, tool: ToolDefinition) -> dict[str, Any]:
        """As the skill declares them. How they are spelled for providers must not make a recording stale."""
        if tool.name not in self._skills:
            return tool.parameters_json_schema
        return FunctionWalker(self._skills[tool.name].schema).export()

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        state, tools = _trial.get(), model_request_parameters.function_tools
        if state.is_last_turn and any(each.values is not None for each in state.watch.attempts):
            return _done()
        # The agent adds `read_result` whatever the project holds, so it makes no recording stale.
        own = [tool for tool in tools if tool.name != "read_result" or tool.name in self._skills]
        offered = [(tool.name, tool.description, self._parameters(tool)) for tool in own]
        prompt = digest(getattr(messages[-1], "instructions", None), sorted(offered, key=lambda tool: tool[0]))[:16]
        if state.model is None:
            is_short = len(state.used) >= len(state.recorded)
            if is_short or (reply := state.recorded[len(state.used)]).prompt != prompt:
                cause = "it lacks a reply for this case" if is_short else "the instructions or tools have changed"
                state.error = f"The recording is stale: {cause}. {AGAIN}"
                return _done()
            response = _played(reply, len(state.used))
        else:
            try:
                response = await state.model.request(messages, model_settings, model_request_parameters)
            except Exception as error:
                state.error = f"The model failed. {clip(redact(f'{type(error).__name__}: {error}'), 300)}"
                return _done()
            # The recording keeps no text, so it needs the calls as the agent will read them.
            meant, mended = mend_response(self._skills, response, model_request_parameters, messages)
            calls = [(call.tool_name, _plain(call.args_as_json_str())) for call in meant.tool_calls]
            if mended.problem:
                calls = [("(unreadable)", "{}")]
            usage, is_cut_off = response.usage, response.finish_reason in ("length", "content_filter")
            reply = RecordedReply(prompt, calls, usage.input_tokens, usage.output_tokens, is_cut_off)
        state.used.append(reply)
        if not reply.calls and reply.is_cut_off:
            state.error = "The model's reply was cut off before it chose."
        if state.is_last_turn:
            known = {tool.name for tool in tools}
            state.made_up += [Attempt(clip(redact(name)), None) for name, _ in reply.calls if name not in known]
        return response if reply.calls or (response.text and not state.error) else _done()


def _done() -> ModelResponse:
    return ModelResponse([TextPart("Done.")])


def _played(reply: RecordedReply, step: int) -> ModelResponse:
    parts = [ToolCallPart(name, text, f"call-{step}-{at}") for at, (name, text) in enumerate(reply.calls)]
    return ModelResponse(parts, finish_reason="length" if reply.is_cut_off else None)


def _plain(arguments: str) -> str:
    """Without escapes of Chinese, so that a sensitive value can be found. Numbers stay as they were sent."""
    return _ESCAPES.sub(lambda found: dumps(json.loads(f'"{found[0]}"'))[1:-1], arguments)
