"""What a dialogue gives back."""

from dataclasses import dataclass, field
from typing import Any, Literal

from surehand.core.result import Result

State = Literal["asking", "choosing", "confirming", "done", "cancelled", "unknown"]


@dataclass(frozen=True, slots=True)
class Slot:
    """The words of a request that give a parameter's value, and where they stand in it."""

    name: str
    text: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Reading:
    """One request by itself. `skill` is None if none fits, and `rivals` names those that fit nearly as well."""

    skill: str | None
    slots: tuple[Slot, ...] = ()
    rivals: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Turn:
    """The answer to one message.

    Attributes:
        text: What to show the user, in their language.
        state: `done` says that a call was made, and `result.ok` whether it succeeded.
        slots: The arguments so far, as JSON values. Sensitive ones are masked.
        choices: What the user can pick by number, if the text offers a list.
    """

    text: str
    state: State
    skill: str | None = None
    result: Result | None = None
    slots: dict[str, Any] = field(default_factory=dict)
    choices: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, as plain data."""
        return {
            "text": self.text,
            "state": self.state,
            "skill": self.skill,
            "result": self.result and self.result.to_dict(),
            "slots": self.slots,
            "choices": list(self.choices),
        }
