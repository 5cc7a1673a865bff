"""The published JSON Schemas of our own files, which are also what checks them."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema_rs import Draft202012Validator, Validator

from surehand.folders.documents import Document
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
