"""Check our own files against their published JSON Schemas, and for the slips that those would pass over."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema_rs import Draft202012Validator, Validator

from surehand.folders.documents import Document
from surehand.schema.canonical import Schema, map_subschemas
from surehand.text import clip, did_you_mean, field_name, listing, show

FORMATS = ("skill", "evals")


@cache
def schema_of(format: str) -> dict[str, Any]:
    """The schema of one of `FORMATS`."""
    schema: dict[str, Any] = json.loads(Path(__file__).with_name(f"{format}.schema.json").read_bytes())
    return schema


@cache
def _validator(format: str) -> Validator:
    return Draft202012Validator(schema_of(format), offline=True)


def check_format(document: Document, format: str) -> None:
    """Raise a `Problem` for the first thing in the file that the format does not allow."""
    if _validator(format).is_valid(document.data):
        return
    errors = list(_validator(format).iter_errors(document.data))
    # A misspelt key also makes a required one go missing, and is the more useful to hear of.
    error = min(
        errors, key=lambda each: (each.schema_path[-1] != "additionalProperties", document.line(*each.instance_path))
    )
    place, keyword = list(error.instance_path), error.schema_path[-1]
    rule: Any = schema_of(format)
    for step in error.schema_path[:-1]:
        rule = rule[step]
    value, name = error.instance, field_name(tuple(place)) or "The file"
    if keyword == "additionalProperties" and isinstance(value, dict):
        key = next(key for key in value if key not in rule["properties"])
        hint = did_you_mean(key, rule["properties"]) or f" The keys are {listing(rule['properties'], 40)}."
        if key in ("type", "properties", "required") and "parameters" in rule["properties"]:
            hint = " Indent it under parameters."
        raise document.problem(f"There is no key {show(key)}.{hint}", *place, key)
    if keyword == "required" and isinstance(value, dict):
        raise document.problem(f"{name} needs {next(key for key in rule['required'] if key not in value)}.", *place)
    if "x-expects" in rule:
        raise document.problem(f"{name} must be {rule['x-expects']}, not {show(value)}.", *place)
    raise document.problem(f"{name}: {clip(error.message, 300)}.", *place)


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
    kind = schema.get("type")
    if isinstance(kind, str) and kind not in _TYPES:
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
