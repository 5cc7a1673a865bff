"""What all dialects share."""

import json
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self

from surehand.core.names import wire_name
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.dialects import DIALECTS, get_dialect

MOST_TOOLS = 128


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call as the model wrote it: nothing is parsed, repaired or checked yet."""

    id: str | None
    name: str
    arguments: str | Mapping[str, Any]
    cut_off: bool = False
    """The reply ended inside this call. Its arguments may look whole, but it must not run."""

    @classmethod
    def of(cls, id: Any, name: Any, arguments: Any, *, cut_off: bool = False) -> Self:
        """A call from whatever a reply held. A malformed one is kept, because its id still needs an answer."""
        if arguments is None:
            arguments = {}
        elif not isinstance(arguments, str | Mapping):
            arguments = json.dumps(arguments, default=repr)
        return cls(None if id is None else str(id), name if isinstance(name, str) else "", arguments, cut_off)


Answers = Sequence[tuple[ToolCall, Result]]


class Dialect(ABC):
    """Translates between skills and one provider's API."""

    name: ClassVar[str]
    expects: ClassVar[str]
    """What `read_calls` takes, in words."""
    legal_name: ClassVar[re.Pattern[str] | None] = None
    """The names that this provider takes as they are, if that is more than the portable ones."""

    @abstractmethod
    def tools(self, skills: Sequence[Skill[..., Any]], *, strict: bool) -> Any:
        """What the provider's SDK takes as `tools`."""

    @abstractmethod
    def write_results(self, answers: Answers) -> list[dict[str, Any]]:
        """The messages to append to the conversation."""

    @abstractmethod
    def _find_calls(self, reply: Any) -> list[ToolCall] | None:
        """The calls in `reply`, or None if it does not have this dialect's shape."""

    def read_calls(self, reply: Any) -> list[ToolCall]:
        """The tool calls in an SDK's reply object or its dict, in order."""
        calls = self._find_calls(reply)
        if calls:
            return calls
        # Providers' messages look alike, and "no calls" would end the caller's loop as if the model were done.
        for other in DIALECTS:
            if other not in (self.name, "prompt") and get_dialect(other)._find_calls(reply):
                raise ValueError(f"This reply holds tool calls in the {other!r} dialect, not in {self.name!r}.")
        if calls is None:
            raise ValueError(f"The {self.name!r} dialect reads {self.expects}; this {type(reply).__name__} is not one.")
        return calls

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
