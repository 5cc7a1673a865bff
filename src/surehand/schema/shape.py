"""A canonical schema, seen from the value that it describes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from jsonschema_rs import Validator

from surehand.schema.canonical import DEFS, Schema
from surehand.schema.validator import compile_schema

_KINDS = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
ALL_KINDS = frozenset({*_KINDS.values(), "null"})


def kind_of(value: Any) -> str:
    """The JSON Schema type of a JSON value."""
    return _KINDS.get(type(value), "null")


class Shape:
    """One place in a schema, with its references and `allOf` folded in. Each part is worked out on first use."""

    def __init__(self, schema: Schema | bool, root: Shape | None = None) -> None:
        self.schema: Schema = schema if isinstance(schema, dict) else {} if schema else {"not": {}}
        self.root: Shape = root or self
        self._reaches: dict[object, bool] = {}
        self._shapes: dict[tuple[int, ...], Shape] = {}

    def _shape(self, *schemas: Schema | bool) -> Shape:
        """The shape that has all of `schemas`. Sharing them keeps a recursive schema finite."""
        identity = tuple(map(id, schemas))
        if identity not in self.root._shapes:
            self.root._shapes[identity] = Shape(schemas[0] if len(schemas) == 1 else {"allOf": [*schemas]}, self.root)
        return self.root._shapes[identity]

    @cached_property
    def validator(self) -> Validator:
        defs = self.root.schema.get("$defs")
        return compile_schema(self.schema | {"$defs": defs} if defs else self.schema)

    @cached_property
    def fits(self) -> Callable[[Any], bool]:
        """Whether a value is valid here."""
        return self.validator.is_valid

    @cached_property
    def parts(self) -> list[Schema]:
        parts = [self.schema]
        for part in parts:
            if "$ref" in part:
                parts.append(self.root.schema["$defs"][part["$ref"].removeprefix(DEFS)])
            parts.extend(member for member in part.get("allOf", ()) if isinstance(member, dict))
        return parts

    def get(self, keyword: str, default: Any = None) -> Any:
        """The value of a keyword in the first part that has it."""
        return next((part[keyword] for part in self.parts if keyword in part), default)

    @cached_property
    def has_marks(self) -> bool:
        return any("x-prefer" in part or "x-aliases" in part for part in self.parts)

    @cached_property
    def branches(self) -> list[Shape]:
        """The alternatives of a union."""
        return [self._shape(branch) for branch in self.get("anyOf") or self.get("oneOf") or ()]

    @cached_property
    def choices(self) -> list[Any] | None:
        """The only values allowed, if they are listed."""
        for part in self.parts:
            if "const" in part or "enum" in part:
                return [part["const"]] if "const" in part else part["enum"]
        listed = [branch.choices for branch in self.branches]
        return [choice for some in listed for choice in some or ()] if listed and None not in listed else None

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The JSON types that a valid value can have. Where "number" is one, so is "integer"."""
        kinds = ALL_KINDS
        for part in self.parts:
            if "type" in part:
                named = {part["type"]} if isinstance(part["type"], str) else set(part["type"])
                kinds &= named | {"integer"} if "number" in named else named
        if self.branches:
            kinds &= frozenset().union(*(branch.kinds for branch in self.branches))
        if self.choices is not None:
            listed = set(map(kind_of, self.choices))
            kinds &= listed | {"integer"} if "number" in listed else listed
        return kinds

    @cached_property
    def properties(self) -> dict[str, Shape]:
        found: dict[str, list[Schema]] = {}
        for part in self.parts:
            for name, schema in part.get("properties", {}).items():
                found.setdefault(name, []).append(schema)
        return {name: self._shape(*schemas) for name, schemas in found.items()}

    @cached_property
    def required(self) -> dict[str, None]:
        """The required keys, in their order."""
        return {name: None for part in self.parts for name in part.get("required", ())}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The declared default of each member that has one."""
        members = self.properties.items()
        return {name: shape.get("default") for name, shape in members if shape.get("default", ...) is not ...}

    @cached_property
    def _extras(self) -> Shape | None:
        extras = self.get("additionalProperties")
        # Under a union or a condition, only the validator knows which keys count as listed.
        if extras is None and not (self.branches or self.get("if") or self.get("dependentSchemas")):
            extras = self.get("unevaluatedProperties")
        return None if extras is False else self._shape(True if extras is None else extras)

    @cached_property
    def _patterns(self) -> list[tuple[Callable[[str], bool], Shape]]:
        patterns = self.get("patternProperties", {}).items()
        return [(compile_schema({"pattern": pattern}).is_valid, self._shape(schema)) for pattern, schema in patterns]

    def member(self, name: str) -> Shape | None:
        """The shape of an object's member, or None if there can be no such key."""
        if name in self.properties:
            return self.properties[name]
        return next((shape for matches, shape in self._patterns if matches(name)), self._extras)

    @property
    def any_member(self) -> Shape | None:
        """The shape of a member under a key of the caller's choice, or None if the object takes no such key."""
        return self.member("\0")  # No schema lists this key.

    @cached_property
    def _items(self) -> tuple[list[Shape], Shape]:
        return [self._shape(schema) for schema in self.get("prefixItems", ())], self._shape(self.get("items", True))

    def item(self, index: int) -> Shape:
        """The shape of a list's item."""
        first, rest = self._items
        return first[index] if index < len(first) else rest

    @cached_property
    def children(self) -> list[Shape]:
        """The shapes right below this one, where the schema says anything of them."""
        below = [*self.branches, *self.properties.values(), *self._items[0], self._items[1], self._extras]
        return [shape for shape in (*below, *(shape for _, shape in self._patterns)) if shape and shape.schema]

    def reaches(self, wanted: Callable[[Shape], bool]) -> bool:
        """Whether this shape, or any below it, is as wanted. The answer is kept."""
        if wanted not in self._reaches:
            self._reaches[wanted] = self._search(wanted)
        return self._reaches[wanted]

    def _search(self, wanted: Callable[[Shape], bool]) -> bool:
        seen, waiting = {self}, [self]
        while waiting:
            if wanted(shape := waiting.pop()):
                return True
            waiting.extend(child for child in shape.children if child not in seen)
            seen.update(shape.children)
        return False

    def branches_for(self, value: Any) -> list[Shape]:
        """The alternatives that `value` can be meant for, by its type and by any member that is a tag."""
        kind = kind_of(value)
        fitting = [b for b in self.branches if kind in b.kinds or (kind == "number" and "integer" in b.kinds)]
        if isinstance(value, dict) and len(fitting) > 1:
            return [branch for branch in fitting if branch._is_tagged_as(value)] or fitting
        return fitting

    def _is_tagged_as(self, value: dict[str, Any]) -> bool:
        tags = [(name, shape) for name, shape in self.properties.items() if len(shape.choices or ()) == 1]
        return bool(tags) and all(name in value and shape.fits(value[name]) for name, shape in tags)
