"""Strict mode: the part of JSON Schema with which a provider can constrain a model's output."""

import logging
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, ClassVar

from surehand.core.skill import Skill
from surehand.dialects.flatten import any_of, flatten, is_open, merge, ref_name
from surehand.dialects.notes import with_notes
from surehand.dialects.walker import (
    PortableWalker,
    Walker,
    const_as_enum,
    is_portable_pattern,
    types_of,
    with_wire_keys,
)
from surehand.schema.canonical import Schema

_STRUCTURE = frozenset({"type", "properties", "required", "items", "prefixItems", "enum", "const", "anyOf", "oneOf"})
_KEPT = frozenset({"title", "description", "type", "enum", "properties", "required", "items"})
_KEPT_UNTYPED = frozenset({"title", "description", "anyOf", "$ref"})


class Inexpressible(Exception):
    """Strict mode could take this schema only by forbidding values that the skill accepts."""


class StrictWalker(Walker):
    """Reduces a schema to typed values, closed objects and `anyOf`. A subclass lists what else its provider takes."""

    keywords: ClassVar[frozenset[str]] = frozenset()
    formats: ClassVar[frozenset[str]] = frozenset(
        {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
    )
    recursion: ClassVar[bool] = False

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self._reached: dict[str, Schema | None] = {}  # None while a definition is being walked.
        self._path: set[int] = set()

    def export(self) -> Schema:
        exported = self.walk(flatten(self.root, self.defs))
        return {**exported, "$defs": self._reached} if self._reached else exported

    def walk(self, schema: Schema) -> Schema:
        if id(schema) in self._path:  # Folding a definition into a part of itself would never end.
            raise Inexpressible("a recursive type")
        self._path.add(id(schema))
        walked = self.finish(super().walk(schema))
        self._path.remove(id(schema))
        return walked

    def rewrite(self, schema: Schema) -> Schema:
        if "allOf" in schema or ("$ref" in schema and not _STRUCTURE.isdisjoint(schema)):
            schema = merge(schema, self.defs)
        if "$ref" in schema:
            self._reach(ref_name(schema["$ref"]))
        elif "properties" not in schema and ("anyOf" in schema or "oneOf" in schema):
            # Nothing structural may stand beside `anyOf`, so it moves into each branch.
            branches = schema.pop("anyOf", None) or schema.pop("oneOf")
            shared = {key: schema.pop(key) for key in list(schema) if key in _STRUCTURE}
            schema["anyOf"] = [{**shared, "allOf": [one]} if shared else one for one in branches if one is not False]
        else:
            if "properties" in schema:
                schema = {"type": "object", **flatten(schema, self.defs)}
            self._require_type(schema)
            if "object" in types_of(schema):
                self._close(schema)
            else:
                schema.pop("properties", None)
            if "array" in types_of(schema):
                self._require_items(schema)
            else:
                schema.pop("items", None)
        if not all(isinstance(child, dict) for child in children(schema)):
            raise Inexpressible("a value of any type")
        kept = _KEPT_UNTYPED if "type" not in schema else {key for key in schema if self.takes(key, schema[key])}
        removed = {key: schema.pop(key) for key in list(schema) if key not in kept}
        return with_notes(schema, removed)

    def takes(self, keyword: str, value: Any) -> bool:
        if keyword == "format":
            return value in self.formats
        if keyword == "pattern":
            return is_portable_pattern(value)
        if keyword == "additionalProperties":
            return value is False
        return keyword in _KEPT or keyword in self.keywords

    def finish(self, schema: Schema) -> Schema:
        """Adapt one schema after its subschemas are walked. It is a copy by now."""
        if "$ref" in schema and len(schema) > 1:  # A reference may have no siblings, not even a description.
            schema["anyOf"] = [{"$ref": schema.pop("$ref")}]
        return schema

    def _reach(self, name: str) -> None:
        if name not in self._reached:
            self._reached[name] = None
            outer, self._path = self._path, set()
            self._reached[name] = self.walk(self.defs[name])
            self._path = outer
        elif self._reached[name] is None and not self.recursion:
            raise Inexpressible("a recursive type")

    def _require_type(self, schema: Schema) -> None:
        const_as_enum(schema)
        if any(isinstance(choice, list | dict) for choice in schema.get("enum", ())):
            raise Inexpressible("a choice between fixed lists or objects")
        if "type" not in schema:
            raise Inexpressible("a value of any type")

    def _close(self, schema: Schema) -> None:
        fields = {name: field for name, field in schema.get("properties", {}).items() if field is not False}
        closed = False in (schema.get("additionalProperties"), schema.get("unevaluatedProperties"))
        if is_open(schema) or not (fields or closed) or any(name not in fields for name in schema.get("required", ())):
            raise Inexpressible("an object with free-form keys")
        schema.update(properties=fields, additionalProperties=False)

    def _require_items(self, schema: Schema) -> None:
        kinds = list(schema.get("prefixItems", ()))
        if schema.get("items") is False:
            schema.setdefault("maxItems", len(kinds))
        elif not kinds or schema.get("maxItems") != len(kinds):
            kinds.append(schema.get("items", True))
        schema["items"] = any_of(kinds or [True])


def parameters(skill: Skill[..., Any], walker: type[StrictWalker] | None) -> tuple[Schema, bool]:
    """The schema to send for `skill`, and whether it is strict.

    A skill that strict mode cannot express is sent plain. Its calls are validated all the same, whereas a
    narrowed schema would keep the model from ever making some of them.
    """
    if walker is not None:
        try:
            return with_wire_keys(walker(skill.schema).export()), True
        except Inexpressible as reason:
            _warn_once(skill.name, str(reason))
    return with_wire_keys(PortableWalker(skill.schema).export()), False


@lru_cache(maxsize=4096)  # Programs ask for their tools on every turn.
def _warn_once(name: str, reason: str) -> None:
    logging.getLogger("surehand").warning(
        "Skill %r is sent without strict mode, which cannot express %s.", name, reason
    )


def nodes(schema: Schema) -> Iterator[Schema]:
    """A strict schema and all those inside it."""
    yield schema
    for child in (*children(schema), *schema.get("$defs", {}).values()):
        yield from nodes(child)


def children(schema: Schema) -> list[Schema]:
    items = [schema["items"]] if "items" in schema else []
    return [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *items]
