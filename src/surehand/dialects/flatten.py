"""Rewriting a composed schema as a single one, for places where a provider allows no composition.

The result accepts everything that the original does. What it no longer enforces is said in its description.
"""

from typing import Any

from surehand.dialects.notes import with_notes
from surehand.schema.canonical import DEFS, Schema, map_subschemas

CONDITIONS = ("anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas")
_MOST_INLINED = 2000


def merge(schema: Any, defs: Schema) -> Schema:
    """`schema` with its own `$ref` and `allOf` folded into it."""
    if not isinstance(schema, dict):
        return {}
    merged = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
    parts = [merge(part, defs) for part in schema.get("allOf", ())]
    if "$ref" in schema:
        parts.append(merge(defs[ref_name(schema["$ref"])], defs))
    for part in parts:
        clashes = {}
        for key, value in part.items():
            ours = merged.setdefault(key, value)
            if ours == value:
                continue
            if key == "properties":
                shared = {name: _both(ours[name], value[name]) for name in ours.keys() & value.keys()}
                merged[key] = ours | value | shared
            elif key == "items":
                merged[key] = _both(ours, value)
            elif key == "required":
                merged[key] = list(dict.fromkeys([*ours, *value]))
            elif key == "description":
                merged[key] = f"{ours}\n{value}"
            else:
                clashes[key] = value
        merged = with_notes(merged, clashes)
    return merged


def flatten(schema: Any, defs: Schema) -> Schema:
    """An object schema without composition: a field that only some branch declares becomes an optional field."""
    flat = merge(schema, defs)
    rules = {key: flat.pop(key) for key in CONDITIONS if key in flat}
    branches = [
        *rules.get("anyOf", ()),
        *rules.get("oneOf", ()),
        *rules.get("dependentSchemas", {}).values(),
        *(rules[key] for key in ("if", "then", "else") if key in rules),
    ]
    own = flat.get("properties", {})
    offered: dict[str, list[Any]] = {}
    for branch in (flatten(branch, defs) for branch in branches):
        for name, field in branch.get("properties", {}).items():
            if name not in own:
                offered.setdefault(name, []).append(field)
        if is_open(branch) and flat.get("additionalProperties") is not False:
            flat["additionalProperties"] = True
    if offered:
        flat["properties"] = own | {name: any_of(fields) for name, fields in offered.items()}
    return with_notes(flat, rules)


def inlined(schema: Schema) -> Schema:
    """`schema` with its definitions written in place, for a framework that drops `$defs`.

    A part that recurs is left open, as is all that follows once the schema has grown too large. The call path still
    checks it.
    """
    defs = schema.get("$defs", {})
    copies = 0

    def inline(node: Schema, inside: tuple[str, ...]) -> Schema:
        nonlocal copies
        node = map_subschemas(node, lambda child: inline(child, inside))
        if len(node.get("anyOf", ())) == 1 and isinstance(node["anyOf"][0], dict):  # A reference with a description.
            node["allOf"] = [*node.pop("anyOf"), *node.get("allOf", ())]
            node = merge(node, {})
        if "$ref" not in node:
            return node
        name = ref_name(node.pop("$ref"))
        copies += 1
        if name in inside or copies > _MOST_INLINED:
            return {"type": defs[name]["type"], **node} if "type" in defs[name] else node
        return inline(defs[name], (*inside, name)) | node

    return inline({keyword: value for keyword, value in schema.items() if keyword != "$defs"}, ())


def is_open(schema: Schema) -> bool:
    """Whether the schema says outright that it takes keys that it does not list."""
    extras = schema.get("additionalProperties", schema.get("unevaluatedProperties", False))
    return extras is not False or bool(schema.get("patternProperties"))


def any_of(schemas: list[Any]) -> Any:
    distinct = [schema for index, schema in enumerate(schemas) if schema not in schemas[:index]]
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def ref_name(ref: str) -> str:
    return ref.removeprefix(DEFS)


def _both(first: Any, second: Any) -> Any:
    if first is False or second is False:
        return False
    return first if first == second else {"allOf": [first, second]}
