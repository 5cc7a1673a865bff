"""JSON intent manifests, as dialogue platforms write them. Each intent becomes a skill."""

import inspect
import re
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from surehand.core.handler import Signature
from surehand.core.skill import Skill, read_parameters
from surehand.errors import DefinitionError
from surehand.folders.documents import Document
from surehand.folders.manifest import deferred_skill
from surehand.folders.python import Code, is_in, split
from surehand.folders.slots import Slots, read_slots, schema_of_slots
from surehand.text import did_you_mean, listing, show

_OPTIONS = (
    *("effect", "timeout", "roles", "approval", "untrusted", "targets", "rate"),
    *("use_when", "avoid_when", "priority", "tags", "version"),
)
_UTTERANCES = ("sample_utterances", "samples", "utterances", "examples")
_WATCHED = {"roles", "approval", "slots", "required_params", "optional_params", "sample_utterances"}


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
    _check_keys(document, data)
    code = Code(str(Path(file).parent), split(str(data.get("entrypoint") or "run"), handler_module(file))[0])
    shared = read_slots(document, data)
    skills = [_intent(document, at, shared, code) for at in range(len(data["intents"]))]
    taken = {slot for skill in skills for slot in skill.parameters.get("properties", ())}
    for name, slot in shared.items():
        if slot.get("required") and name not in taken:
            cause = f"{show(name)} is required, but no intent has that slot.{did_you_mean(name, taken)}"
            raise document.problem(cause, "required_params")
    return skills


def _intent(document: Document, at: int, shared: Slots, code: Code) -> Skill:
    data, intent, place = document.data, document.data["intents"][at], ("intents", at)
    if not isinstance(intent, dict) or not isinstance(name := intent.get("name"), str):
        raise document.problem("An intent needs a name.", *place)
    _check_keys(document, intent, *place)
    own = read_slots(document, intent, *place)
    # The manifest's parameters describe the slots that an intent lists. One that lists none has them all.
    takes_all = "slots" not in intent or len(data["intents"]) == 1
    slots = {slot: shared.get(slot, {}) | own.get(slot, {}) for slot in (own | shared if takes_all else own)}
    said = next((key for key in _UTTERANCES if intent.get(key)), _UTTERANCES[0])
    examples = intent.get(said) or []
    for number, example in enumerate(examples if isinstance(examples, list) else [examples]):
        if not isinstance(example, str):
            raise document.problem(f"{said} must list texts, not {show(example)}.", *place, said, number)
        if unknown := set(re.findall(r"\{(\w+)\}", example)) - slots.keys() - shared.keys():
            cause = f"The slot {show(min(unknown))} is not one of the intent's: {listing(slots)}."
            raise document.problem(cause, *place, said, number)
        slots |= {slot: shared[slot] for slot in re.findall(r"\{(\w+)\}", example) if slot not in slots}
    options = {key: part[key] for part in (data, intent) for key in _OPTIONS if key in part} | {"examples": examples}
    description = intent.get("description") or data.get("description") or ""
    if len(data["intents"]) > 1 and not intent.get("description") and description:
        description = f"{description} ({name})"

    def load(listed: Skill) -> Skill:
        from surehand.defining.binding import bind

        with document.at(*place), code.attempt():
            return bind(listed, _handler(code, name, data.get("entrypoint"), slots), options)

    with document.at(*place, "slots"):
        parameters = read_parameters(schema_of_slots(slots))
    return deferred_skill(document, name, description, parameters, options, load, *place)


def _check_keys(document: Document, part: dict[str, Any], *place: str | int) -> None:
    """Other keys are passed over, but a slip must not lift a restriction or lose the slots."""
    if "guard" in part:
        raise document.problem("An intent manifest cannot have a guard. Write a skill.yaml.", *place, "guard")
    for key in part:
        if key not in _WATCHED and (near := get_close_matches(key[:64].lower(), _WATCHED - part.keys(), 1, 0.85)):
            raise document.problem(f"There is no key {show(key)}. Did you mean {show(near[0])}?", *place, key)
    if not isinstance(part.get("description") or "", str):
        raise document.problem("The description must be one text.", *place, "description")
    document.as_text(part, "version")


def _handler(code: Code, intent: str, entrypoint: str | None, slots: dict[str, Any]) -> Any:
    """The function with the intent's name, else `run`, which is told the intent if it has such a parameter."""
    from surehand.defining.classes import is_class_form

    if entrypoint is None and not is_in(code.folder, code.module):
        raise DefinitionError(f"Nothing handles {intent}. Write a function of that name in main.py.")
    module = code.module_named(code.module)
    own = getattr(module, re.sub(r"\W", "_", intent), None)
    # `from re import search` is not the handler of an intent called search.
    home = own.__module__ or "" if inspect.isroutine(own) or inspect.isclass(own) else module.__name__
    is_borrowed = home.partition(".")[0] != module.__name__.partition(".")[0]
    if (callable(own) or is_class_form(own)) and not (is_borrowed and (entrypoint or hasattr(module, "run"))):
        return own
    function = code.find(entrypoint or "run")
    is_told = "intent" not in slots and any(each.name == "intent" for each in Signature(function).parameters)
    return partial(function, intent=intent) if is_told else function
