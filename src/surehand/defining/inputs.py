"""From Python types to a parameters schema, and from valid JSON back to those types."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from enum import Enum
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Union, get_args, get_origin

from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, to_json
from typing_extensions import TypedDict

from surehand.core.handler import EMPTY, Convert
from surehand.core.hidden import why_hidden
from surehand.defining.generator import Generator
from surehand.errors import DefinitionError
from surehand.schema.canonical import Schema, map_subschemas
from surehand.secrets.credentials import is_secret_name
from surehand.secrets.redaction import learn_from, redact

_SCALARS = (str, int, float, bool, NoneType)
_PLAIN = (*_SCALARS, date, datetime, time, timedelta, list, dict, Any)


@dataclass(frozen=True, slots=True)
class Inputs:
    """The schema of a skill's arguments, and a way to make the conversion of arguments that fit it."""

    parameters: Schema
    converter: Callable[[], Convert]
    fields: tuple[str, ...]


def model_inputs(model: Any, descriptions: Mapping[str, str]) -> Inputs:
    """The inputs of a Pydantic model, a dataclass or a TypedDict."""
    if cause := why_hidden(model):
        raise DefinitionError(f"Another framework fills in a field of {getattr(model, '__name__', model)} {cause}")
    adapter, parameters = _read(model, repr(model))
    _describe(parameters, descriptions)
    return Inputs(parameters, lambda: _converter(adapter, parameters), field_names(model))


def field_names(model: Any) -> tuple[str, ...]:
    """The Python names of a model's fields."""
    listed = (getattr(model, name, None) for name in ("model_fields", "__dataclass_fields__", "__annotations__"))
    return tuple(next(filter(None, listed), ()))


def function_inputs(parameters: Sequence[inspect.Parameter], descriptions: Mapping[str, str]) -> Inputs:
    """The inputs of a function's own parameters.

    Most parameters have one of a few plain types, whose schemas are worked out once for all skills. Their conversion
    is built at the skill's first call, which for most of a large catalogue never comes.
    """
    fields = {parameter.name: _field(parameter) for parameter in parameters}
    plain = {p.name: p for p in parameters if _is_plain(p.annotation) and not _is_field_info(p.default)}
    rest = _read_fields({name: field for name, field in fields.items() if name not in plain})
    others = iter(rest.get("properties", {}).items())
    properties: Schema = {}
    for parameter in parameters:
        if parameter.name in plain:
            name, field = parameter.name, json.loads(_plain_schema(parameter.annotation, repr(parameter.annotation)))
        else:
            name, field = next(others)
        properties[name] = field
        if isinstance(parameter.default, str):
            learn_from(parameter.default, name)
        if parameter.default is not EMPTY and not _is_field_info(parameter.default) and not is_secret_name(name):
            _note_default(field, parameter.default)
        if get_origin(parameter.annotation) is Annotated:
            for note in parameter.annotation.__metadata__:
                if isinstance(note, str):
                    field.setdefault("description", note)
    needed = {name for name, parameter in plain.items() if parameter.default is EMPTY}.union(rest.get("required", ()))
    schema = (
        rest | {"properties": properties} | ({"required": [n for n in properties if n in needed]} if needed else {})
    )
    _describe(schema, descriptions)

    def converter() -> Convert:
        return _converter(TypeAdapter(_record(fields)), schema)

    if len(plain) == len(parameters) and all(each.annotation in _SCALARS for each in parameters):
        kinds = {each.name: each.annotation for each in parameters}
        return Inputs(schema, lambda: _unless_exact(kinds, cache(converter)), tuple(fields))
    return Inputs(schema, converter, tuple(fields))


def _unless_exact(kinds: dict[str, type], converter: Callable[[], Convert]) -> Convert:
    """Scalars that already have their types need no conversion, nor the time that it takes to build one."""

    def convert(values: dict[str, Any]) -> Any:
        for name in values:
            if type(values[name]) is not kinds[name]:
                return converter()(values)
        return values.copy()

    return convert


def _read(annotation: Any, label: str) -> tuple[TypeAdapter[Any], Schema]:
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(annotation)
        schema = adapter.json_schema(schema_generator=Generator)
    except Exception as error:
        foreign = isinstance(error, PydanticSchemaGenerationError)
        cause = "If the host supplies it, annotate it as Inject[...]." if foreign else str(error).splitlines()[0]
        raise DefinitionError(f"The type of {label} cannot be written as JSON Schema. {cause}") from error
    schema.pop("title", None)
    return adapter, schema


def _read_fields(fields: dict[str, Any]) -> Schema:
    if not fields:
        return {"type": "object"}
    try:
        schema = _read(_record(fields), "a parameter")[1]
    except DefinitionError:
        for name, field in fields.items():  # Again one by one, to name it.
            _read(_record({name: field}), f"the parameter {name!r}")
        raise
    if len(schema["properties"]) != len(fields):
        raise DefinitionError("A parameter is missing from the schema. To hide one from the model, use Inject[...].")
    return schema


def _record(fields: dict[str, Any]) -> Any:
    # Lighter than a model, and a field may be called `_from`, `json` or `model_config`.
    return TypedDict("Arguments", fields)  # type: ignore[operator]


def _is_plain(annotation: Any) -> bool:
    origin = get_origin(annotation)
    if origin is Literal:
        return all(type(choice) in _SCALARS for choice in get_args(annotation))
    if origin in (list, dict, Union, UnionType):
        return all(map(_is_plain, get_args(annotation)))
    return annotation in _PLAIN


@lru_cache(maxsize=512)
def _plain_schema(annotation: Any, spelling: str) -> str:
    """The spelling is in the key because unions that are equal can differ in their order."""
    return json.dumps(_read(annotation, spelling)[1])


def _describe(parameters: Schema, descriptions: Mapping[str, str]) -> None:
    for name, field in parameters.get("properties", {}).items():
        if name in descriptions:
            field.setdefault("description", descriptions[name])
    if not parameters.get("properties") and "$ref" not in parameters:
        parameters.setdefault("additionalProperties", False)


def _converter(adapter: TypeAdapter[Any], schema: Schema) -> Convert:
    validate = adapter.validator.validate_python

    def convert(values: dict[str, Any]) -> Any:
        return validate(values, strict=False)  # The schema has been enforced, so lax mode only turns JSON into Python.

    def convert_unions(values: dict[str, Any]) -> Any:
        # Lax mode may pick another member than the schema did: a midnight for `date | datetime` loses its zone.
        try:
            return adapter.validate_json(to_json(values), strict=True)
        except ValidationError:
            return convert(values)

    return convert_unions if _has_union(schema) else convert


def _has_union(schema: Schema) -> bool:
    inner: list[Schema] = []
    map_subschemas(schema, inner.append)
    return sum(branch.get("type") != "null" for branch in schema.get("anyOf", ())) > 1 or any(map(_has_union, inner))


def _is_field_info(default: Any) -> bool:
    if default is EMPTY or isinstance(default, (*_SCALARS, Enum)):
        return False
    from pydantic.fields import FieldInfo

    return isinstance(default, FieldInfo)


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
    if field.get("writeOnly") or field.get("x-sensitive") or (isinstance(default, str) and redact(default) != default):
        return
    try:
        field["default"] = json.loads(to_json(default, inf_nan_mode="null"))
    except PydanticSerializationError:
        return  # A sentinel. The field is optional all the same.
