"""Join a schema that a manifest declares to the function that it names."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any, get_origin

from surehand.core.handler import EMPTY, Convert, Signature
from surehand.core.options import OPTION_NAMES
from surehand.core.skill import Skill, build, defining, fit_to_handler
from surehand.defining.classes import from_class, from_instance, is_class_form
from surehand.defining.functions import bundle_of, by_field
from surehand.defining.inputs import Inputs, function_inputs, model_inputs
from surehand.errors import DefinitionError
from surehand.schema.canonical import DEFS, Schema, canonical

_TIME_FORMATS = ("date", "date-time", "time", "duration", "date-range")


def bind(listed: Skill, target: Any, options: Mapping[str, Any]) -> Skill:
    """The skill that runs for `listed`. The manifest's schema is enforced, and annotations say what to convert to."""
    options = dict(options)
    model = options.pop("input_model", None)
    if is_class_form(target):
        given = {"name": listed.name, "description": listed.description, "input_model": model or listed.parameters}
        made = (from_class if isinstance(target, type) else from_instance)(target, options | given)
        return replace(made, schema=_with_formats(listed.schema, made.schema))
    if isinstance(target, Skill):  # What its decorator says holds too. A guard must not be lost on the way.
        options = {name: getattr(target, name) for name in OPTION_NAMES if hasattr(target, name)} | options
        return replace(bind(listed, target.handler.function, options | {"input_model": model}), output=target.output)
    with defining(listed.name):
        signature = Signature(target)
        parameters = signature.split()
        if "output_model" not in options and signature.returns is not EMPTY:
            options["output_model"] = signature.resolve(signature.returns, "the result")
        schema, how = _inputs(listed.schema, signature, parameters, model)
        return build(listed.name, listed.description, listed.parameters, schema, signature.handler(**how), options)


def _inputs(
    schema: Schema, signature: Signature, parameters: list[inspect.Parameter], model: Any
) -> tuple[Schema, dict[str, Any]]:
    named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    fields = schema.get("properties", {})
    if model is None and len(named) == len(parameters) == 1 and named[0].name not in fields:
        kind = get_origin(named[0].annotation) or named[0].annotation
        if hasattr(kind, "model_fields") or hasattr(kind, "__dataclass_fields__"):
            model = kind
        elif kind in (dict, Mapping) or (
            kind is EMPTY and named[0].name in ("parameters", "params", "arguments", "args")
        ):
            return schema, {"bundle": named[0].name}
    if model is not None:
        inputs = model_inputs(model, {})
        if unknown := fields.keys() - canonical(inputs.parameters).get("properties", {}).keys():
            raise DefinitionError(f"The schema lists {min(unknown)!r}, but {model.__name__} has no such field.")
        bundle = bundle_of(parameters, model, set(inputs.fields))
        how = {"converter": inputs.converter if bundle else by_field(inputs.converter), "bundle": bundle}
        return _with_formats(schema, canonical(inputs.parameters)), how | {"fields": inputs.fields, "settles": True}
    schema = fit_to_handler(schema, signature, parameters)
    if not (typed := [each for each in named if each.annotation is not EMPTY]):
        return schema, {}
    inputs = function_inputs(typed, {})
    return _with_formats(schema, canonical(inputs.parameters)), {"converter": lambda: _partly(inputs), "settles": True}


def _partly(inputs: Inputs) -> Convert:
    convert = inputs.converter()
    return lambda values: values | convert({name: values[name] for name in inputs.fields if name in values})


def _with_formats(declared: Schema, typed: Schema) -> Schema:
    """Text that is annotated as a time is read as one. Left to Pydantic, "20270101" would be a day in 1970."""
    schema = deepcopy(declared)
    seen: set[tuple[int, int]] = set()

    def alternatives(part: Any, root: Schema) -> list[Schema]:
        if not isinstance(part, dict):
            return []
        inner = [each for keyword in ("anyOf", "oneOf", "allOf") for each in part.get(keyword, ())]
        with suppress(KeyError):
            inner.append(root["$defs"][part["$ref"].removeprefix(DEFS)])
        return [part, *(found for each in inner for found in alternatives(each, root))]

    def lend(ours: Any, theirs: Any) -> None:
        others = alternatives(theirs, typed)
        texts = [other for other in others if other.get("type") == "string"]
        for part in alternatives(ours, schema):
            if len(texts) == 1 and texts[0].get("format") in _TIME_FORMATS and "string" in part.get("type", "string"):
                part.setdefault("format", texts[0]["format"])
            for other in others:
                if (id(part), id(other)) not in seen:
                    seen.add((id(part), id(other)))
                    for name, member in other.get("properties", {}).items():
                        if part.get("additionalProperties", True) is True and part.get("type") == "object":
                            part.setdefault("properties", {}).setdefault(name, {})
                        lend(part.get("properties", {}).get(name), member)
                    if part.get("type") == "array" and "items" in other:
                        lend(part.setdefault("items", {}), other["items"])

    lend(schema, typed)
    return schema
