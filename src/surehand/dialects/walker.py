"""The one walk over a skill's schema. A dialect's subclass changes a few keywords on the way."""

import re
from typing import Any

from surehand.core.names import wire_keys
from surehand.dialects.flatten import CONDITIONS, flatten
from surehand.dialects.notes import with_notes
from surehand.schema.canonical import Schema, map_subschemas
from surehand.schema.shape import kind_of
from surehand.schema.validator import BACKTRACKS
from surehand.text import dumps

_COMPOSING = frozenset({"$ref", "allOf", *CONDITIONS})
_GIVES_TYPE = frozenset({"type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf"})
_EVERY_TYPE = ("string", "number", "boolean", "object", "array", "null")
_IMPLIED_TYPES = {
    **dict.fromkeys(("properties", "required", "additionalProperties"), "object"),
    **dict.fromkeys(("items", "prefixItems", "minItems", "maxItems"), "array"),
    **dict.fromkeys(("pattern", "minLength", "maxLength"), "string"),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), "number"),
}


class Walker:
    """Copies a schema without our own keywords. The copy shares nothing with it, so a caller may edit it."""

    def __init__(self, schema: Schema) -> None:
        self.root = schema
        self.defs: Schema = schema.get("$defs", {})

    def export(self) -> Schema:
        return self.walk(self.root)

    def walk(self, schema: Schema) -> Schema:
        schema = self.rewrite({k: v for k, v in schema.items() if not k.startswith("x-")})
        copy = map_subschemas(schema, self.walk)
        for key, value in copy.items():
            if type(value) is not str and value is schema[key]:  # Data, such as `enum` or `default`.
                copy[key] = _copied(value)
        return copy

    def rewrite(self, schema: Schema) -> Schema:
        """Adapt one schema before its subschemas are walked. Its keys may be changed in place, its values not."""
        return schema


class FunctionWalker(Walker):
    """For function-calling APIs, which even outside strict mode want a plain object at the root and typed arrays."""

    def export(self) -> Schema:
        root = flatten(self.root, self.defs) if self.flattens() else self.root
        exported = self.walk(root)
        exported.setdefault("properties", {})
        return exported

    def flattens(self) -> bool:
        """Whether the root must be rewritten as a single object."""
        return not _COMPOSING.isdisjoint(self.root)

    def rewrite(self, schema: Schema) -> Schema:
        if "array" in types_of(schema):
            schema.setdefault("items", {})
        return schema


class PortableWalker(FunctionWalker):
    """Also avoids what only some providers refuse, since a door seldom knows which one is behind it.

    That is a property with no type, a keyword beside `$ref`, a pattern that not every engine compiles, and a very
    large enum.
    """

    def rewrite(self, schema: Schema) -> Schema:
        if "properties" in schema:
            schema["properties"] = {name: _typed(field) for name, field in schema["properties"].items()}
        if "type" not in schema and ("enum" in schema or "const" in schema):
            _type_choices(schema)
        if _is_too_large(schema.get("enum", [])):
            choices = schema.pop("enum")
            words = f"{schema.get('description', '')}\nOne of {len(choices)} values, such as {dumps(choices[:20])}."
            schema["description"] = words.lstrip()
        if "$ref" in schema and len(schema) > 1:
            keyword = "allOf" if "anyOf" in schema else "anyOf"
            schema[keyword] = [*schema.get(keyword, ()), {"$ref": schema.pop("$ref")}]
        if "pattern" in schema and not is_portable_pattern(schema["pattern"]):
            removed = {"pattern": schema.pop("pattern")}
            schema = with_notes(schema, removed)
        return super().rewrite(schema)


def _is_too_large(choices: list[Any]) -> bool:
    """By OpenAI's limits, the only ones that are published."""
    return len(choices) > 1000 or (len(choices) > 250 and sum(len(str(choice)) for choice in choices) > 15_000)


def is_portable_pattern(pattern: str) -> bool:
    """Whether it is free of lookaround, backreferences, Unicode classes, and a bare `[` inside a class."""
    if BACKTRACKS.search(pattern):
        return False
    in_class = False
    for token in re.findall(r"\\.|[][]", pattern):
        if token in (r"\p", r"\P") or (token == "[" and in_class):
            return False
        if token in ("[", "]"):
            in_class = token == "["
    return True


def _typed(field: Any) -> Any:
    """A property's schema, with the type that its keywords imply, or else with every type."""
    if field is True:
        field = {}
    if not isinstance(field, dict) or not _GIVES_TYPE.isdisjoint(field):
        return field
    implied = list(dict.fromkeys(_IMPLIED_TYPES[keyword] for keyword in field if keyword in _IMPLIED_TYPES))
    return field | {"type": implied[0] if len(implied) == 1 else list(_EVERY_TYPE)}


def _type_choices(schema: Schema) -> None:
    choices = [schema["const"]] if "const" in schema else schema["enum"]
    types = list(dict.fromkeys(map(kind_of, choices)))
    schema["type"] = types[0] if len(types) == 1 else types


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else declared


def const_as_enum(schema: Schema) -> None:
    """Spell `const` as `enum`, and give an `enum` the type that it implies."""
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "enum" in schema and "type" not in schema:
        _type_choices(schema)


def _copied(value: Any) -> Any:
    """`copy.deepcopy` for JSON, without its bookkeeping."""
    if isinstance(value, list):
        return [item if type(item) is str else _copied(item) for item in value]
    return {key: _copied(item) for key, item in value.items()} if isinstance(value, dict) else value


def with_wire_keys(schema: Schema) -> Schema:
    """`schema` with parameter names that every provider takes. The call path reads them back.

    A field that is renamed has its real name at the start of its description.
    """
    keys = wire_keys(schema.get("properties", ()))
    if not keys:
        return schema
    fields = {}
    for name, field in schema["properties"].items():
        if name in keys and isinstance(field, dict):
            field = field | {"description": f"{name}: {field.get('description', '')}".rstrip(": ")}
        fields[keys.get(name, name)] = field
    renamed = schema | {"properties": fields}
    if "required" in schema:
        renamed["required"] = [keys.get(name, name) for name in schema["required"]]
    if "dependentRequired" in schema:
        removed = {"dependentRequired": renamed.pop("dependentRequired")}
        renamed = with_notes(renamed, removed)
    return renamed
