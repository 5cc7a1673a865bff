"""Read one skill's arguments: check size and depth, parse, validate; on failure repair and validate again."""

from json import JSONDecodeError
from typing import Any

from surehand.arguments.explain import explain
from surehand.arguments.parse import as_text, parse
from surehand.arguments.refusal import Refusal
from surehand.arguments.repair import drop_nulls
from surehand.arguments.settle import needs_settling, settle
from surehand.arguments.shape import Shape
from surehand.core.limits import Limits
from surehand.core.result import Issue, Repair
from surehand.core.skill import Skill
from surehand.core.text import clip, field_name


class Reader:
    """Both steps raise `Refusal`."""

    def __init__(self, skill: Skill, limits: Limits) -> None:
        self.shape = Shape(skill.schema)
        self.limits = limits
        self._convert = skill.handler.convert
        self._settles = self._convert is None and needs_settling(self.shape)

    def read(self, arguments: Any, repairs: list[Repair]) -> dict[str, Any]:
        """JSON values that fit the schema."""
        try:
            value = parse(as_text(arguments, self.limits), self.limits)
        except JSONDecodeError as error:
            raise Refusal(f"Nothing ran. The arguments are not JSON: {error}. Send one whole JSON object.") from None
        if not self.shape.fits(value):
            value = drop_nulls(self.shape, value, (), repairs)
            if not self.shape.fits(value):
                raise Refusal.of(explain(self.shape, value))
        values: dict[str, Any] = settle(self.shape, value) if self._settles else value
        return values

    def convert(self, values: dict[str, Any]) -> Any:
        """What the handler takes. The author's own validators run here."""
        if self._convert is None:
            return values
        try:
            return self._convert(values)
        except ValueError as error:
            from pydantic import ValidationError

            if not isinstance(error, ValidationError):
                raise
            found = error.errors(include_url=False, include_input=False, include_context=False)
            raise Refusal.of([Issue(field_name(e["loc"]), _sentence(e["msg"])) for e in found]) from None


def _sentence(message: str) -> str:
    message = clip(message.removeprefix("Value error, ").removeprefix("Assertion failed, "), 300)
    return message if message.endswith((".", "。", "?", "!")) else f"{message}."
