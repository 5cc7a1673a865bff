"""A function as a skill."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from surehand.core.handler import EMPTY, Convert, Signature, fields_of
from surehand.core.skill import Skill, build, defining
from surehand.defining.docstrings import read_docstring
from surehand.defining.inputs import function_inputs, model_inputs
from surehand.errors import DefinitionError
from surehand.schema.canonical import canonical


def from_function(function: Callable[..., Any], options: Mapping[str, Any]) -> Skill:
    """Read the name, the description and the types from a function, where `options` do not give them."""
    options = dict(options)
    name = options.pop("name", None)
    if name is None:
        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    with defining(name):
        if name == "<lambda>":
            raise DefinitionError("A lambda needs name=.")
        signature = Signature(function)
        unbound = _receiver(function, signature)
        if unbound:
            del signature.parameters[0]
        model = options.pop("input_model", None)
        parameters = signature.split(lenient=model is not None)
        description, fields = read_docstring(inspect.getdoc(signature.documented))
        if model is None:
            inputs = function_inputs(parameters, fields)
            handler = signature.handler(fields=inputs.fields, converter=inputs.converter)
        else:
            inputs = model_inputs(model, fields)
            description = description or inputs.parameters.get("description", "")
            if bundle := bundle_of(parameters, model, set(inputs.fields)):
                handler = signature.handler(fields=inputs.fields, converter=inputs.converter, bundle=bundle)
            else:
                handler = signature.handler(fields=inputs.fields, converter=by_field(inputs.converter))
        if options.get("output_model") is None and signature.returns is not EMPTY:
            options["output_model"] = signature.resolve(signature.returns, "the result")
        description = options.pop("description", None) or description
        schema = canonical(inputs.parameters)
        return build(name, description, inputs.parameters, schema, handler, options, unbound=unbound)


def by_field(converter: Callable[[], Convert]) -> Callable[[], Convert]:
    """A conversion that gives a model's fields in place of the model."""

    def make() -> Convert:
        convert = converter()
        return lambda values: fields_of(convert(values))

    return make


def _receiver(function: Callable[..., Any], signature: Signature) -> str | None:
    """Either "self" or "cls", for a method that is being decorated in the body of its class."""
    owner = getattr(function, "__qualname__", "").rpartition(".")[0]
    in_class = inspect.isfunction(function) and owner and not owner.endswith("<locals>")
    first = signature.parameters[0].name if in_class and signature.parameters else None
    return first if first in ("self", "cls") else None


def bundle_of(parameters: list[inspect.Parameter], model: Any, fields: set[str]) -> str | None:
    """The parameter that takes the whole model, or None if the function takes its fields one by one."""
    named = [
        parameter for parameter in parameters if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    ]
    if len(parameters) == len(named) == 1 and (named[0].annotation is model or named[0].name not in fields):
        return named[0].name
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    missing = fields - {parameter.name for parameter in named} if not takes_any else set()
    extra = {parameter.name for parameter in named if parameter.default is EMPTY} - fields
    if missing or extra:
        raise DefinitionError(
            f"The function and input_model disagree about {min(missing | extra)!r}. "
            "Take the model as the one parameter, or each of its fields by name."
        )
    return None
