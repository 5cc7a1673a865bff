"""Read one skill's arguments: check size and depth, parse, validate; on failure repair and validate again."""

from functools import cached_property
from json import JSONDecodeError
from math import inf
from typing import TYPE_CHECKING, Any

from surehand.arguments.parse import check_depth, not_json, parse, refuse_rounding, too_deep
from surehand.arguments.refusal import Refusal
from surehand.arguments.settle import needs_settling, settle
from surehand.core.context import Context
from surehand.core.limits import Limits
from surehand.core.names import wire_keys
from surehand.core.result import Issue, Repair
from surehand.core.skill import Skill
from surehand.schema.shape import Shape
from surehand.secrets.redaction import redact
from surehand.text import clip, field_name

if TYPE_CHECKING:
    from surehand.arguments.damage import DamageCheck


class Reader:
    """Both steps raise `Refusal`."""

    def __init__(self, skill: Skill, limits: Limits) -> None:
        self.shape = Shape(skill.schema)
        self.limits = limits
        self._name = skill.name
        self._repairs = skill.repair
        self._convert = skill.handler.converter() if skill.handler.converter else None
        self._keys = {sent: name for name, sent in wire_keys(self.shape.properties).items()}
        self._exact = self.shape.reaches(lambda shape: shape.get("x-exact", False))
        members = [*self.shape.properties.values(), self.shape.any_member]
        self._nests = any(member and not member.kinds.isdisjoint(("array", "object")) for member in members)
        self._fills = skill.handler.unsent_defaults is None
        self._settles = (self._convert is None or skill.handler.settles) and needs_settling(self.shape)

    def read(self, text: str, context: Context, repairs: list[Repair], ends: float = inf) -> dict[str, Any]:
        """JSON values that fit the schema. Repair is refused as a `timeout` once `time.monotonic()` passes `ends`."""
        try:
            value = parse(text, self.limits)
        except JSONDecodeError as error:
            if not self._repairs:
                raise not_json(error) from None
            from surehand.arguments.unwrap import read_text

            value = read_text(text, self.limits, repairs, ends)
        if self._exact:
            refuse_rounding(text)
        if self._keys and isinstance(value, dict):
            value = {key if self._keys.get(key, key) in value else self._keys[key]: each for key, each in value.items()}
        if not self.shape.fits(value):
            value = self._repair(value, context, repairs, ends)
        # Markup and control characters can come in no other way.
        if "<" in text or "\\" in text or (repairs and not text.isprintable()):
            self._damage.refuse(text, value)
        values: dict[str, Any] = settle(self.shape, value, self._fills) if self._settles else value
        return values

    @cached_property
    def _damage(self) -> "DamageCheck":
        from surehand.arguments.damage import DamageCheck

        return DamageCheck(self.shape)

    def _repair(self, value: Any, context: Context, repairs: list[Repair], ends: float) -> Any:
        # Imported here, so that a process that only sees valid calls never pays for it.
        from surehand.arguments.explain import explain
        from surehand.arguments.repair import Mender, Place
        from surehand.arguments.unwrap import unwrap

        if self._repairs:
            value = unwrap(value, self.shape, self._name, self.limits, repairs, ends)
        # Null for an optional field is how strict modes say "not given", so it is read even with repair off.
        mender = Mender(context, self.limits, only_nulls=not self._repairs, ends=ends)
        try:
            value = mender.mend(self.shape, value, Place())
        except RecursionError:
            raise too_deep(self.limits) from None
        check_depth(value, self.limits)
        if not self.shape.fits(value):
            raise Refusal.of(explain(self.shape, value, mender.doubts))
        repairs += mender.repairs
        return value

    def convert(self, values: dict[str, Any]) -> Any:
        """What the handler takes. The author's own validators run here."""
        if self._nests:  # The handler may change what it gets, and `values` must stay as they were sent.
            values = _copy(values)
        if self._convert is None:
            return dict(values)
        try:
            return self._convert(values)
        except ValueError as error:
            from pydantic import ValidationError

            if not isinstance(error, ValidationError):
                raise
            found = error.errors(include_url=False, include_input=False, include_context=False)
            raise Refusal.of([Issue(field_name(e["loc"]), _sentence(e["msg"])) for e in found]) from None


def _copy(value: Any) -> Any:
    if type(value) is dict:
        return {name: _copy(member) for name, member in value.items()}
    return [_copy(item) for item in value] if type(value) is list else value


def _sentence(message: str) -> str:
    message = clip(redact(message.removeprefix("Value error, ").removeprefix("Assertion failed, ")), 300)
    return message if message.endswith((".", "。", "?", "!")) else f"{message}."
