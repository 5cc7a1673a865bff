"""Slips in a schema that was typed by hand. JSON Schema would pass over most of them in silence."""

from surehand.folders.documents import Document
from surehand.schema.canonical import Schema, map_subschemas
from surehand.text import listing, show

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_USUAL = frozenset(
    {"type", "properties", "required", "description", "default", "enum", "items", "format", "pattern", "title"}
    | {"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "additionalProperties"}
)
_LOOKALIKES = frozenset({"minProperties", "maxProperties", "patternProperties", "additionalItems", "prefixItems"})


def refuse_slips(document: Document, schema: Schema) -> None:
    """Raise a `Problem` at the line of the first."""
    for key in schema.keys() - _USUAL - _LOOKALIKES:
        from difflib import get_close_matches

        if schema[key] is None and key != "const":
            raise document.problem_in(
                schema, key, f"{show(key)} has no value. Inside {{ }}, quote a text with a comma."
            )
        if not key.startswith(("x-", "$")) and (near := get_close_matches(key, _USUAL, 1, 0.8)):
            raise document.problem_in(schema, key, f"There is no keyword {show(key)}. Did you mean {show(near[0])}?")
    if isinstance(kind := schema.get("type"), str) and kind not in _TYPES:
        raise document.problem_in(schema, "type", f"There is no type {show(kind)}. Use one of {listing(_TYPES)}.")
    required, fields = schema.get("required", []), schema.get("properties")
    if not isinstance(required, list):
        cause = "required is a list of names, and stands beside properties, as in required: [city]."
        raise document.problem_in(schema, "required", cause)
    if fields and isinstance(fields, dict) and schema.keys().isdisjoint(("additionalProperties", "allOf", "$ref")):
        for name in required:
            if str(name) not in fields:
                raise document.problem_in(schema, "required", f"{show(name)} is required, but is not a property.")
    map_subschemas(schema, lambda inner: refuse_slips(document, inner), frozenset({"properties", "items", "$defs"}))
