"""The one walk over a skill's schema. A dialect's subclass changes a few keywords on the way."""

from typing import Any

from surehand.dialects.flatten import CONDITIONS, flatten
from surehand.schema.canonical import Schema, map_subschemas

_COMPOSING = frozenset({"$ref", "allOf", *CONDITIONS})
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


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
        root = self.root if _COMPOSING.isdisjoint(self.root) else flatten(self.root, self.defs)
        exported = self.walk(root)
        exported.setdefault("properties", {})
        return exported

    def rewrite(self, schema: Schema) -> Schema:
        if "array" in types_of(schema):
            schema.setdefault("items", {})
        return schema


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else declared


def const_as_enum(schema: Schema) -> None:
    """Spell `const` as `enum`, and give an `enum` of scalars the type that it implies."""
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "enum" in schema and "type" not in schema:
        types = list(dict.fromkeys(_JSON_TYPES.get(type(value)) for value in schema["enum"]))
        if types and None not in types:
            schema["type"] = types[0] if len(types) == 1 else types


def _copied(value: Any) -> Any:
    """`copy.deepcopy` for JSON, without its bookkeeping."""
    if isinstance(value, list):
        return [item if type(item) is str else _copied(item) for item in value]
    return {key: _copied(item) for key, item in value.items()} if isinstance(value, dict) else value
