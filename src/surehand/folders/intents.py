"""JSON intent manifests, as dialogue platforms write them. Each intent becomes a skill."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from surehand.core.errors import DefinitionError
from surehand.core.handler import Signature
from surehand.core.schema import Schema
from surehand.core.skill import Skill, read_parameters
from surehand.core.text import listing, show
from surehand.folders.code import Code, is_in, split
from surehand.folders.documents import Document
from surehand.folders.manifest import deferred_skill, tidy_schema

_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object")
_TYPES: dict[str, Schema] = (
    {name: {"type": name} for name in _JSON_TYPES}
    | {"int": {"type": "integer"}, "float": {"type": "number"}, "bool": {"type": "boolean"}, "list": {"type": "array"}}
    | {name.replace("-", ""): {"type": "string", "format": name} for name in ("date", "time", "date-time", "duration")}
)
_KEYWORDS = ("description", "enum", "default", "format", "minimum", "maximum", "pattern", "items")
_OPTIONS = ("effect", "timeout", "roles", "approval", "rate", "use_when", "avoid_when", "priority", "tags", "version")


def handler_module(file: str) -> str:
    """The module that serves a manifest, unless it names another: its namesake, else `main`."""
    path = Path(file)
    return path.stem if is_in(str(path.parent), path.stem) else "main"


def read_intents(file: str) -> list[Skill]:
    """Keys that only the manifest's own platform knows are passed over."""
    document = Document(file)
    data = document.data
    if not isinstance(data, dict) or not isinstance(data.get("intents"), list) or not data["intents"]:
        raise document.problem("An intent manifest needs a list of intents.", "intents")
    document.as_text(data, "version")
    code = Code(str(Path(file).parent), split(str(data.get("entrypoint", "run")), handler_module(file))[0])
    shared = _slots(document, data, "optional_params") | _slots(document, data, "required_params", required=True)
    return [_intent(document, at, shared, code) for at in range(len(data["intents"]))]


def _intent(document: Document, at: int, shared: dict[str, dict[str, Any]], code: Code) -> Skill:
    data, intent, place = document.data, document.data["intents"][at], ("intents", at)
    if not isinstance(intent, dict) or not isinstance(name := intent.get("name"), str):
        raise document.problem("An intent needs a name.", *place)
    own = _slots(document, intent, "slots", *place) | _slots(
        document, intent, "optional_params", *place, required=False
    )
    for slot, details in _slots(document, intent, "required_params", *place, required=True).items():
        own[slot] = own.get(slot, {}) | details
    # The manifest's parameters describe the slots that an intent lists. One that lists none has them all.
    takes_all = "slots" not in intent or len(data["intents"]) == 1
    slots = {slot: shared.get(slot, {}) | own.get(slot, {}) for slot in (own | shared if takes_all else own)}
    examples = intent.get("sample_utterances") or []
    for number, example in enumerate(examples if isinstance(examples, list) else ()):
        if unknown := set(re.findall(r"\{(\w+)\}", str(example))) - slots.keys() - shared.keys():
            cause = f"The slot {show(min(unknown))} is not one of the intent's: {listing(slots)}."
            raise document.problem(cause, *place, "sample_utterances", number)
        slots |= {slot: shared[slot] for slot in re.findall(r"\{(\w+)\}", str(example)) if slot not in slots}
    options = {key: part[key] for part in (data, intent) for key in _OPTIONS if key in part} | {"examples": examples}
    description = intent.get("description") or data.get("description") or ""
    if len(data["intents"]) > 1 and not intent.get("description") and description:
        description = f"{description} ({name})"

    def load(listed: Skill) -> Skill:
        from surehand.defining.binding import bind

        with document.at(*place), code.attempt():
            return bind(listed, _handler(code, name, data.get("entrypoint"), slots), options)

    with document.at(*place, "slots"):
        parameters = read_parameters(_schema(slots))
    return deferred_skill(document, name, str(description), parameters, options, load, *place)


def _slots(
    document: Document, holder: dict[str, Any], key: str, *place: str | int, required: bool | None = None
) -> dict[str, dict[str, Any]]:
    """Slots come as a list of names, a list of objects, or a mapping of names to types or objects."""
    written = holder.get(key) or []
    if isinstance(written, dict):
        written = [{"name": n} | (each if isinstance(each, dict) else {"type": each}) for n, each in written.items()]
    slots: list[Any] = (
        [{"name": each} if isinstance(each, str) else each for each in written] if isinstance(written, list) else [0]
    )
    if not all(isinstance(slot, dict) and isinstance(slot.get("name"), str) for slot in slots):
        raise document.problem(f"{key} must list names, or objects that each have a name.", *place, key)
    for slot in slots:
        tidy_schema(document, slot)
    return {slot["name"]: slot if required is None else {"required": required} | slot for slot in slots}


def _schema(slots: dict[str, dict[str, Any]]) -> Schema:
    properties = {}
    for name, slot in slots.items():
        # `@sys.date-time` and `AMAZON.DATE` are known by their last word. A platform's own entity is text.
        kind = re.sub(r"[-_ ]", "", str(slot.get("type", "")).lower().rpartition(".")[2].lstrip("@"))
        choices = {"enum": slot["values"]} if slot.get("values") else {}
        given = {key: value for key, value in slot.items() if key in _KEYWORDS or key.startswith("x-")}
        properties[name] = _TYPES.get(kind, _TYPES["string"]) | choices | given
    required = [name for name, slot in slots.items() if slot.get("required") is True]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _handler(code: Code, intent: str, entrypoint: str | None, slots: dict[str, Any]) -> Any:
    """The function with the intent's name, else `run`, which is told the intent if it has such a parameter."""
    if entrypoint is None and not is_in(code.folder, code.module):
        raise DefinitionError(f"Nothing handles {intent}. Write a function of that name in main.py.")
    if own := getattr(code.module_named(code.module), re.sub(r"\W", "_", intent), None):
        return own
    function = code.find(entrypoint or "run")
    is_told = "intent" not in slots and any(each.name == "intent" for each in Signature(function).parameters)
    return partial(function, intent=intent) if is_told else function
