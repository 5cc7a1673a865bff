"""JSON Schema keywords in plain words, for the description of a schema that has to go without them."""

import json
from typing import Any

from surehand.schema.canonical import Schema, map_subschemas

_SENTENCES = {
    "type": "Type: {}.",
    "enum": "One of {}.",
    "const": "Exactly {}.",
    "minimum": "At least {}.",
    "maximum": "At most {}.",
    "exclusiveMinimum": "Greater than {}.",
    "exclusiveMaximum": "Less than {}.",
    "multipleOf": "A multiple of {}.",
    "minLength": "At least {} character{s}.",
    "maxLength": "At most {} character{s}.",
    "pattern": "Must match the regular expression /{}/.",
    "format": "Format: {}.",
    "contentEncoding": "Encoded as {}.",
    "contentMediaType": "Media type: {}.",
    "contentSchema": "The content must fit {}.",
    "minItems": "At least {} item{s}.",
    "maxItems": "At most {} item{s}.",
    "uniqueItems": "No item may repeat.",
    "items": "Each item must fit {}.",
    "prefixItems": "The items, in order: {}.",
    "contains": "Must contain an item that fits {}.",
    "minContains": "At least {} such item{s}.",
    "maxContains": "At most {} such item{s}.",
    "minProperties": "Give at least {} field{s}.",
    "maxProperties": "Give at most {} field{s}.",
    "propertyNames": "Each key must fit {}.",
    "dependentRequired": "Each of these fields, if given, needs those listed with it: {}.",
    "dependentSchemas": "Each of these fields, if given, brings in its rule: {}.",
    "anyOf": "Must fit at least one of {}.",
    "oneOf": "Must fit exactly one of {}.",
    "not": "Must not fit {}.",
    "if": "Condition: {}.",
    "then": "If the condition holds, must fit {}.",
    "else": "If the condition fails, must fit {}.",
    "default": "Default: {}.",
    "examples": "Examples: {}.",
    "deprecated": "Deprecated.",
}
_FLAGS = frozenset({"uniqueItems", "deprecated"})
_UNQUOTED = frozenset({"pattern", "format", "contentEncoding", "contentMediaType"})


def with_notes(schema: Schema, removed: Schema) -> Schema:
    """`schema` with a sentence in its description for each keyword in `removed` that tells a model something."""
    if not removed:
        return schema
    removed = _bare(removed)
    notes = " ".join(
        _sentence(keyword, removed[keyword])
        for keyword in _SENTENCES
        if removed.get(keyword) is not None and (keyword not in _FLAGS or removed[keyword])
    )
    if not notes:
        return schema
    return {**schema, "description": f"{schema['description']}\n{notes}" if schema.get("description") else notes}


def _sentence(keyword: str, value: Any) -> str:
    if keyword in ("anyOf", "oneOf") and all(isinstance(one, dict) and set(one) == {"required"} for one in value):
        choices = "; ".join(" and ".join(one["required"]) for one in value)
        return f"Give {'at least' if keyword == 'anyOf' else 'exactly'} one of: {choices}."
    text = value if keyword in _UNQUOTED else json.dumps(value, ensure_ascii=False)
    return _SENTENCES[keyword].format(text, s="" if value == 1 else "s")


def _bare(schema: Schema) -> Schema:
    return map_subschemas({k: v for k, v in schema.items() if k != "title" and not k.startswith("x-")}, _bare)
