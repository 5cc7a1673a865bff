"""From Python types to a parameters schema, and from valid JSON back to those types."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Annotated, Any, NotRequired

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError, core_schema, to_json
from typing_extensions import TypedDict

from surehand.core.errors import DefinitionError
from surehand.core.handler import EMPTY
from surehand.core.schema import Schema


@dataclass(frozen=True, slots=True)
class Inputs:
    """The schema of a skill's arguments, and the conversion of arguments that fit it."""

    parameters: Schema
    convert: Callable[[dict[str, Any]], Any]


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # A title only repeats the name, at a cost in tokens.

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value

    def model_field_schema(self, schema: core_schema.ModelField) -> Schema:
        return _with_names(super().model_field_schema(schema), schema.get("validation_alias"))

    def typed_dict_field_schema(self, schema: core_schema.TypedDictField) -> Schema:
        return _with_names(super().typed_dict_field_schema(schema), schema.get("validation_alias"))

    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> Schema:
        # A month or a year has no fixed length, yet Pydantic would read them as 30 and 365 days.
        return {"type": "string", "format": "duration", "pattern": "^-?P[0-9WD]*(T.*)?$"}


def _with_names(field: Schema, alias: Any) -> Schema:
    """The schema has only the first of a field's `AliasChoices`. Repair reads the others."""
    paths = alias if isinstance(alias, list) else []
    names = [path[0] for path in paths if isinstance(path, list) and len(path) == 1]
    return field | {"x-names": names[1:]} if names[1:] else field


def model_inputs(model: Any, descriptions: Mapping[str, str]) -> Inputs:
    """The inputs of a Pydantic model, a dataclass or a TypedDict."""
    try:
        adapter = TypeAdapter(model)
        parameters = adapter.json_schema(schema_generator=_Generator)
    except Exception as error:
        raise DefinitionError(f"{model!r} has no JSON Schema: {str(error).splitlines()[0]}") from error
    parameters.pop("title", None)
    for name, field in parameters.get("properties", {}).items():
        if name in descriptions:
            field.setdefault("description", descriptions[name])
    if not parameters.get("properties") and "$ref" not in parameters:
        parameters.setdefault("additionalProperties", False)
    # The schema has been enforced by now, so lax mode can only turn JSON into Python; it has nothing left to bend.
    return Inputs(parameters, partial(adapter.validator.validate_python, strict=False))


def function_inputs(parameters: Sequence[inspect.Parameter], descriptions: Mapping[str, str]) -> Inputs:
    """The inputs of a function's own parameters."""
    fields = {parameter.name: _field(parameter) for parameter in parameters}
    try:
        inputs = model_inputs(_record(fields), descriptions)
    except DefinitionError as error:
        name = next((name for name, field in fields.items() if not _has_schema(field)), None)
        raise DefinitionError(
            f"The type of the parameter {name!r} cannot be written as JSON Schema. "
            "If the host supplies it, annotate it as Inject[...]."
        ) from error.__cause__
    for parameter in parameters:
        if _is_shown(parameter.default) and (field := inputs.parameters["properties"].get(parameter.name)) is not None:
            _note_default(field, parameter.default)
    return inputs


def _record(fields: dict[str, Any]) -> Any:
    # Lighter than a model, and a field may be called `_from`, `json` or `model_config`.
    return TypedDict("Arguments", fields)  # type: ignore[operator]


def _has_schema(field: Any) -> bool:
    try:
        model_inputs(_record({"field": field}), {})
    except DefinitionError:
        return False
    return True


def _is_field_info(default: Any) -> bool:
    if default is EMPTY or default is None or isinstance(default, str | int | float | Enum):
        return False
    from pydantic.fields import FieldInfo

    return isinstance(default, FieldInfo)


def _is_shown(default: Any) -> bool:
    return default is not EMPTY and not _is_field_info(default)


def _field(parameter: inspect.Parameter) -> Any:
    name, annotation, default = parameter.name, parameter.annotation, parameter.default
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise DefinitionError(f"A schema cannot describe *{name}. Name each parameter, or use Skill.from_schema.")
    if annotation is EMPTY:
        raise DefinitionError(f"The parameter {name!r} has no type. Annotate it, as Any if anything will do.")
    if _is_field_info(default):
        return Annotated[annotation, deepcopy(default)]
    return annotation if default is EMPTY else NotRequired[annotation]


def _note_default(field: Schema, default: Any) -> None:
    if field.get("writeOnly"):  # A secret.
        return
    try:
        field["default"] = json.loads(to_json(default, inf_nan_mode="null"))
    except PydanticSerializationError:
        return  # A sentinel. The field is optional all the same.
