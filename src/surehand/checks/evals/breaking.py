"""Whether a new schema can refuse, or read otherwise, arguments that the old one took."""

from collections.abc import Iterator

from surehand.schema.canonical import Schema
from surehand.schema.shape import Shape
from surehand.text import Path, field_name, listing

_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
# Whether one of these is wider than another cannot be told in general, so any new one counts.
_RULES = ("pattern", "format", "multipleOf", "uniqueItems", "not", "if", "then", "else", "contains", "prefixItems")
_RULES_OF_KEYS = ("dependentRequired", "dependentSchemas", "propertyNames", "patternProperties")


def breaks(before: Schema, after: Schema) -> list[str]:
    """A phrase for each change that does."""
    return list(dict.fromkeys(_Walk().between(Shape(before), Shape(after), ())))


class _Walk:
    def __init__(self) -> None:
        self._found: dict[tuple[Shape, Shape], list[str]] = {}

    def between(self, old: Shape, new: Shape, path: Path) -> list[str]:
        if (old, new) not in self._found:
            self._found[old, new] = []  # A recursive schema comes by here again.
            self._found[old, new] = list(self._changes(old, new, path)) if new.schema else []
        return self._found[old, new]

    def _changes(self, old: Shape, new: Shape, path: Path) -> Iterator[str]:
        name = field_name(path) or "the arguments"
        if old.get("default") is not None and old.get("default") != new.get("default", old.get("default")):
            yield f"{name} has another default"
        if old.choices is not None:
            if lost := [choice for choice in old.choices if old.fits(choice) and not new.fits(choice)]:
                yield f"{name} no longer takes {listing(lost, 5)}"
            return
        if lost := sorted(old.kinds - new.kinds):
            yield f"{name} can no longer be of type {' or '.join(lost)}"
            return
        if new.choices is not None:
            yield f"{name} now takes only {listing(new.choices, 5)}"
            return
        if old.branches or new.branches:
            for each in old.branches or [old]:
                fitting = [other for other in new.branches if other.kinds & each.kinds] or [new]
                yield from min((self.between(each, other, path) for other in fitting), key=len)
        # What an alternative says is looked at above. Against a plain schema, the union itself says nothing more.
        if bool(old.branches) <= bool(new.branches) or old.properties:
            yield from self._limits(old, new, name)
            if "object" in old.kinds and (new.properties or new.required or not new.branches):
                yield from self._members(old, new, path)
            if "array" in old.kinds:
                yield from self.between(old.item(10**9), new.item(10**9), (*path, 0))

    def _limits(self, old: Shape, new: Shape, name: str) -> Iterator[str]:
        for keyword in (*_FLOORS, *_CEILINGS):
            was, now = old.get(keyword), new.get(keyword)
            if now is not None and (was is None or (now > was if keyword in _FLOORS else now < was)):
                yield f"{name} now has {keyword} {now}"
        for keyword in (*_RULES, *_RULES_OF_KEYS):
            if new.get(keyword) and new.get(keyword) != old.get(keyword):
                yield f"{name} has a new {keyword} rule"

    def _members(self, old: Shape, new: Shape, path: Path) -> Iterator[str]:
        for key, member in old.properties.items():
            if key in new.properties:
                yield from self.between(member, new.properties[key], (*path, key))
            else:
                yield f"{field_name((*path, key))} is gone"
        yield from (f"{field_name((*path, key))} is now required" for key in new.required if key not in old.required)
        if not old.properties and (others := old.member("\0")):  # A mapping with keys of the caller's choice.
            if now := new.member("\0"):
                yield from self.between(others, now, (*path, "*"))
            elif path:
                yield f"{field_name(path)} no longer takes any key"
