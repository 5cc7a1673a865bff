"""A class or an instance with `execute(parameters)` as a skill."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_origin

from surehand.core.handler import EMPTY, Handler, Signature
from surehand.core.options import OPTION_NAMES
from surehand.core.skill import Skill, build, defining, read_parameters
from surehand.errors import DefinitionError, SkillError
from surehand.schema.canonical import Schema, canonical

OPTIONS = "__surehand_options__"


def is_class_form(thing: Any) -> bool:
    """Whether `thing` is written as a class skill, rightly or not."""
    return callable(getattr(thing, "execute", None))


def check_class(cls: type, options: Mapping[str, Any]) -> None:
    """Find what mistakes can be found with no instance, since making one may need arguments or settings."""
    declared = (getattr(cls, attribute, None) for attribute in ("name", "description", "parameters_schema"))
    if not is_class_form(cls):
        raise DefinitionError(f"Skill {cls.__name__!r}: The class has no method execute(parameters).")
    if inspect.getattr_static(cls, "__init__") is object.__init__ and not any(map(inspect.isdatadescriptor, declared)):
        from_instance(cls(), options)


def from_class(cls: type, options: Mapping[str, Any]) -> Skill:
    """Make the one instance that serves every call."""
    try:
        instance = cls()
    except Exception as error:
        raise DefinitionError(
            f"{cls.__name__}() failed with {type(error).__name__}. If the class needs arguments, pass an instance."
        ) from error
    return from_instance(instance, options)


def from_instance(instance: Any, options: Mapping[str, Any]) -> Skill:
    """Read a skill from an object's attributes, where `options` do not say otherwise."""
    cls = type(instance)
    # Options are read from the class alone: `self.timeout` and `self.cache` are usually the instance's own business.
    given = {option: getattr(instance, option) for option in OPTION_NAMES if _declares(cls, option)}
    given |= getattr(cls, OPTIONS, {}) | dict(options)
    name = given.pop("name", None) or _attribute(instance, "name")
    with defining(name or cls.__name__):
        if not name:
            raise DefinitionError("It has no name.")
        description = given.pop("description", None) or _attribute(instance, "description")
        signature = Signature(instance.execute)
        parameters = signature.split(lenient=True)
        if len(parameters) != 1 or parameters[0].kind in (parameters[0].VAR_KEYWORD, parameters[0].VAR_POSITIONAL):
            raise DefinitionError("execute must take the arguments as its one parameter: execute(self, parameters).")
        handler = signature.handler(bundle=parameters[0].name, unwrap=_read_outcome)
        source = given.pop("input_model", None) or _attribute(instance, "input_model")
        source = source or _attribute(instance, "parameters_schema")
        declared, schema, handler = _inputs(source, parameters[0].annotation, handler)
        if given.get("output_model") is None and signature.returns is not EMPTY:
            returns = signature.resolve(signature.returns, "the result")
            if hasattr(returns, "model_fields"):  # Any other annotation may describe the status wrapper.
                given["output_model"] = returns
        return build(name, description or inspect.cleandoc(cls.__doc__ or ""), declared, schema, handler, given)


def _declares(cls: type, option: str) -> bool:
    return hasattr(cls, option) and (
        option in ("summary", "say", "guard") or not inspect.isroutine(getattr(cls, option))
    )


def _attribute(instance: Any, name: str) -> Any:
    value = getattr(instance, name, None)
    return value() if inspect.isroutine(value) else value


def _inputs(source: Any, annotation: Any, handler: Handler) -> tuple[Schema, Schema, Handler]:
    if source is None and hasattr(annotation, "model_fields"):
        source = annotation
    if source is None:
        raise DefinitionError("It has no parameters_schema. Give a JSON Schema or a Pydantic model.")
    if not isinstance(source, type):
        return *read_parameters(source), handler
    from surehand.defining.functions import by_field
    from surehand.defining.inputs import model_inputs

    inputs = model_inputs(source, {})
    wants_dict = (get_origin(annotation) or annotation) in (dict, Mapping)
    converter = by_field(inputs.converter) if wants_dict else inputs.converter
    return inputs.parameters, canonical(inputs.parameters), replace(handler, converter=converter, fields=inputs.fields)


def _read_outcome(returned: Any) -> tuple[Any, str | None]:
    """Read `{"status": "success" | "error", "result" | "data", "message"}` as the outcome that it states."""
    if not isinstance(returned, Mapping) or returned.get("status") not in ("success", "error"):
        return returned, None
    rest = {name: value for name, value in returned.items() if name not in ("status", "message")}
    message = None if returned.get("message") is None else str(returned["message"])
    if returned["status"] == "error":
        reason = next((rest[key] for key in ("error", "result", "data") if isinstance(rest.get(key), str)), None)
        raise SkillError(message or reason or "The skill reported an error.")
    if rest.keys() in ({"result"}, {"data"}):
        return rest.popitem()[1], message
    return rest or None, message  # Keys beside the result, such as a total, are not dropped.
