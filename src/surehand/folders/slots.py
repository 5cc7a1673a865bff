"""The slots of an intent manifest, as JSON Schema."""

import re
from typing import Any

from surehand.folders.documents import Document
from surehand.folders.manifest import tidy_schema
from surehand.schema.canonical import Schema
from surehand.text import show

Slots = dict[str, dict[str, Any]]

_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_ALIASES = {"float": "number", "double": "number", "bool": "boolean", "list": "array", "dict": "object"}
_ALIASES |= dict.fromkeys(("int", "long", "numberinteger"), "integer")
_TYPES: dict[str, Schema] = (
    {name: {"type": name} for name in _JSON_TYPES}
    | {alias: {"type": name} for alias, name in _ALIASES.items()}
    | {name.replace("-", ""): {"type": "string", "format": name} for name in ("date", "time", "date-time", "duration")}
)
_KEYWORDS = ("description", "default", "format", "minimum", "maximum", "pattern", "items")
_REQUIRED = ("required", "is_required", "isRequired", "mandatory")
_SWITCHES = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


def read_slots(document: Document, part: dict[str, Any], *place: str | int) -> Slots:
    """All that a manifest, or the intent at `place`, says of each slot."""
    lists: dict[str, dict[str, bool]] = {"slots": {}, "optional_params": {"required": False}} if place else {}
    lists = (lists or {"optional_params": {}}) | {"required_params": {"required": True}}
    slots: Slots = {}
    for key, implied in lists.items():
        for slot in _listed(document, part, key, *place):
            slots[slot["name"]] = slots.get(slot["name"], {}) | implied | _details(document, slot, *place, key)
    return slots


def schema_of_slots(slots: Slots) -> Schema:
    """The parameters of an intent with these slots."""
    properties = {}
    for name, slot in slots.items():
        properties[name] = _type(slot.get("type")) | {k: v for k, v in slot.items() if k not in ("type", "required")}
    required = [name for name, slot in slots.items() if slot.get("required")]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _listed(document: Document, part: dict[str, Any], key: str, *place: str | int) -> list[dict[str, Any]]:
    """Slots come as a list of names, a list of objects, or a mapping of names to types or objects."""
    written = part.get(key) or []
    if isinstance(written, dict):
        written = [{"name": n} | (each if isinstance(each, dict) else {"type": each}) for n, each in written.items()]
    slots: list[Any] = (
        [{"name": each} if isinstance(each, str) else each for each in written] if isinstance(written, list) else [0]
    )
    if not all(isinstance(slot, dict) and isinstance(slot.get("name"), str) for slot in slots):
        raise document.problem(f"{key} must list names, or objects that each have a name.", *place, key)
    return slots


def _details(document: Document, slot: dict[str, Any], *place: str | int) -> dict[str, Any]:
    """Platforms write null or an empty list for what is not set."""
    slot = {key: value for key, value in slot.items() if value not in (None, [])}
    details = {key: value for key, value in slot.items() if key in (*_KEYWORDS, "type") or key.startswith("x-")}
    for key in slot.keys() & _REQUIRED:
        if (word := str(slot[key]).lower()) not in _SWITCHES:
            raise document.problem(f"{key} must be true or false, not {show(slot[key])}.", *place)
        details["required"] = _SWITCHES[word]
    if choices := slot.get("enum") or slot.get("values"):
        details["enum"] = _choices(document, choices, *place)
    values = [*details.get("enum", ()), *([details["default"]] if "default" in details else [])]
    if "type" not in details and len(kinds := {type(value).__name__ for value in values}) == 1:
        details["type"] = kinds.pop()  # Python's names of types are among the aliases.
    if _type(details.get("type"))["type"] == "string":
        details |= {key: _as_text(details[key]) for key in ("enum", "default") if key in details}
    tidy_schema(document, details)
    return details


def _choices(document: Document, written: Any, *place: str | int) -> list[Any]:
    """An entity's entry is its value, or an object that also has synonyms."""
    choices = []
    for choice in written if isinstance(written, list) else [None]:
        while isinstance(choice, dict):
            choice = choice.get("value", choice.get("name"))
        if choice is None and not (isinstance(written, list) and None in written):
            raise document.problem("A slot's choices must be a list of values, or of objects with a value.", *place)
        choices.append(choice)
    return choices


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_text(each) for each in value]
    return str(value) if type(value) in (int, float) else value


def _type(written: Any) -> Schema:
    """`@sys.date-time` and `AMAZON.DATE` are known by their last word. A platform's own entity is text."""
    if isinstance(written, list):
        return {"type": list(dict.fromkeys(_type(each)["type"] for each in written))}
    word = re.sub(r"[-_ ]", "", str(written).lower().rpartition(".")[2].lstrip("@"))
    return _TYPES.get(word, _TYPES["string"])
