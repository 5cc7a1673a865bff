"""What all dialects share."""

import json
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self

from surehand.core.names import wire_name
from surehand.core.result import Repair, Result
from surehand.core.skill import Skill
from surehand.dialects.media import with_text_files
from surehand.dialects.replies import assign, finish_reason, words
from surehand.text import dumps

MOST_TOOLS = 128
CUT_OFF_REASONS = frozenset(
    {"length", "max_tokens", "incomplete", "model_context_window_exceeded"}
    | {"content_filter", "content_filtered", "guardrail_intervened", "refusal", "safety", "recitation"}
)


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call of a reply. Its arguments are as the model wrote them: not parsed, repaired or checked yet.

    Attributes:
        cut_off: Whether the reply ended inside this call. Its arguments may look whole, but it must not run.
        source: The provider's or the framework's own object for the call.
        repairs: What was mended of its name, its id or its place in the reply.
        is_repeat: Whether it is a write that the same reply has asked for already. It must not run either.
    """

    id: str | None
    name: str
    arguments: str | Mapping[str, Any]
    cut_off: bool = False
    source: Any = None
    repairs: tuple[Repair, ...] = ()
    is_repeat: bool = False

    @classmethod
    def of(cls, id: Any, name: Any, arguments: Any, *, cut_off: bool = False, source: Any = None) -> Self:
        """A call from whatever a reply held. A malformed one is kept, because its id still needs an answer."""
        if arguments is None:
            arguments = {}
        elif not isinstance(arguments, str | Mapping):
            arguments = json.dumps(arguments, default=repr)
        return cls(None if id is None else str(id), name if isinstance(name, str) else "", arguments, cut_off, source)

    @property
    def arguments_text(self) -> str:
        """The arguments as JSON text, for a framework that carries no mapping."""
        return self.arguments if isinstance(self.arguments, str) else dumps(self.arguments)


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's reply, whichever provider or framework it came through.

    Attributes:
        calls: Those that the provider has read itself.
        finish_reason: The provider's word for why the model stopped, in lower case.
    """

    calls: Sequence[ToolCall]
    text: str = ""
    reasoning: str = ""
    finish_reason: str = ""

    @property
    def cut_off(self) -> bool:
        """Whether the model was stopped before it had finished."""
        return self.finish_reason in CUT_OFF_REASONS

    @property
    def malformed(self) -> bool:
        """Whether the provider reports a call that it did not pass on."""
        if self.finish_reason in ("tool_calls", "tool_call", "tool_use"):
            return not self.calls and not self.text.strip()
        return self.finish_reason in ("malformed_function_call", "malformed_tool_use")


Answers = Sequence[tuple[ToolCall, Result]]


class Dialect(ABC):
    """Translates between skills and one provider's API.

    Args:
        providers: Gives the dialects to try on a reply that has no calls in this one, to tell a mix-up from an answer.
    """

    name: ClassVar[str]
    expects: ClassVar[str]
    """What `read_reply` takes, in words."""
    legal_name: ClassVar[re.Pattern[str] | None] = None
    """The names that this provider takes as they are, if that is more than the portable ones."""
    id_key: ClassVar[str] = "id"
    text_type: ClassVar[str] = "text"
    needs_ids: ClassVar[bool] = True
    """Whether a result must name its call."""

    def __init__(self, providers: Callable[[], Iterable["Dialect"]]) -> None:
        self._providers = providers

    @abstractmethod
    def tools(self, skills: Sequence[Skill[..., Any]], *, strict: bool) -> Any:
        """What the provider's SDK takes as `tools`."""

    @abstractmethod
    def write_results(self, answers: Answers) -> list[dict[str, Any]]:
        """The messages to append to the conversation."""

    @abstractmethod
    def _find_calls(self, reply: Any) -> list[ToolCall] | None:
        """The calls in `reply`, or None if it does not have this dialect's shape."""

    def write_text_results(self, answers: Answers) -> list[dict[str, Any]]:
        """The results of calls that stood in the text. The provider knows of no such calls, so the user speaks."""
        # The name is the model's own text, of any length.
        lines = [f"Result of {call.name[:128] or 'the call'}: {with_text_files(result)}" for call, result in answers]
        parts = [part for call, result in answers for part in self._attachments(call, result)]
        return [self._user_message("\n".join(lines), parts)] if lines else []

    def _attachments(self, call: ToolCall, result: Result) -> list[dict[str, Any]]:
        """The result's images and PDFs, as parts of a message."""
        return []

    def _user_message(self, text: str, parts: list[dict[str, Any]]) -> dict[str, Any]:
        return {"role": "user", "content": [{"type": self.text_type, "text": text}, *parts] if parts else text}

    def write_back(self, reply: Any, calls: Sequence[ToolCall]) -> None:
        """Put mended ids and names into the model's turn, since the provider will match the results with it."""
        for call in calls:
            if call.repairs and call.source is not None:
                assign(call.source, "name", call.name)
                if call.id:
                    assign(call.source, self.id_key, call.id)

    def read_reply(self, reply: Any) -> Reply:
        """Read an SDK's reply object or its dict."""
        calls = self._find_calls(reply)
        if calls:
            return Reply(calls)
        # Providers' messages look alike, and "no calls" would end the caller's loop as if the model were done.
        for other in self._providers():
            if other.name != self.name and other._find_calls(reply):
                raise ValueError(f"This reply holds tool calls in the {other.name!r} dialect, not in {self.name!r}.")
        if calls is None:
            raise ValueError(f"The {self.name!r} dialect reads {self.expects}; this {type(reply).__name__} is not one.")
        reasoning: list[str] = []
        text = words(reply, reasoning) or ""
        return Reply([], text, "\n".join(reasoning), finish_reason(reply))

    def _heading(self, skill: Skill[..., Any]) -> dict[str, Any]:
        """The name and description of a tool."""
        legal = self.legal_name is not None and self.legal_name.fullmatch(skill.name)
        name = skill.name if legal else wire_name(skill.name)
        description = skill.description
        if name not in (skill.name, skill.name.replace(".", "--")):
            description = f"{skill.name}: {description}"
        if skill.deprecated:
            description += f"\nDeprecated: {skill.deprecated}"
        if skill.use_when:
            description += f"\nUse when: {'; '.join(skill.use_when)}"
        if skill.avoid_when:
            description += f"\nDo not use when: {'; '.join(skill.avoid_when)}"
        return {"name": name, "description": description}


@lru_cache(maxsize=64)  # Programs ask for their tools on every turn.
def warn_of_too_many(count: int) -> None:
    """It is no error, because local servers and some providers take more."""
    if count > MOST_TOOLS:
        logging.getLogger("surehand").warning(
            "%d tools are offered, and OpenAI, DeepSeek and some MCP clients take at most %d. Offer a subset with "
            "`filter`, or let the model search them with `Router(skills).tools()`.",
            count,
            MOST_TOOLS,
        )
