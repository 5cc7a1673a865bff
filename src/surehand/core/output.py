"""A skill's declared result type: the check against it, and the way to JSON."""

import json
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

from pydantic import ConfigDict, PydanticSchemaGenerationError, PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError
from typing_extensions import TypeAliasType

from surehand.core.values import convert, converter_of, may_hide_bytes, plain_json, simplified
from surehand.errors import DefinitionError
from surehand.schema.canonical import Schema
from surehand.text import clip, dumps, field_name

# JSON has no NaN. As null it would read as a missing value, so it is the text "NaN", unless a model's own
# configuration says otherwise.
_CONFIG = ConfigDict(ser_json_inf_nan="strings")


def _adapter(annotation: Any) -> TypeAdapter[Any]:
    try:
        try:
            adapter: TypeAdapter[Any] = TypeAdapter(annotation, config=_CONFIG)
        except PydanticUserError:  # A model, dataclass or TypedDict brings its own configuration.
            adapter = TypeAdapter(annotation)
        adapter.rebuild(raise_errors=True)
    except PydanticSchemaGenerationError:
        # It may name a class that we convert ourselves. The alias passes the configuration on to a dataclass.
        alias = TypeAliasType("alias", annotation)
        adapter = TypeAdapter(alias, config=_CONFIG | ConfigDict(arbitrary_types_allowed=True))
        unknown = [node["cls"] for node in _nodes(adapter.core_schema) if node.get("type") == "is-instance"]
        if not all(map(converter_of, unknown)):
            raise
    return adapter


class _SchemaWriter(GenerateJsonSchema):
    def is_instance_schema(self, schema: Any) -> Any:
        """Nothing is known of the JSON of a data frame or an array."""
        return {} if converter_of(schema["cls"]) else super().is_instance_schema(schema)


class Output:
    """One declared type."""

    def __init__(self, annotation: Any) -> None:
        try:
            self.adapter = _adapter(annotation)
        except Exception as error:
            cause = str(error).splitlines()[0].partition(" Set `arbitrary")[0]
            raise DefinitionError(f"The result type cannot be written as JSON. {cause}") from error
        self._plain = annotation if annotation in (str, int, float, bool, type(None), dict, list) else None
        self._validate = self.adapter.validator.validate_python
        self._serialise = self.adapter.serializer.to_json

    def to_json(self, value: Any) -> str:
        """Check `value` against the type and serialise it. Fields that the type does not declare are left out."""
        if type(value) is self._plain:  # There is nothing more to check.
            return str(value) if self._plain is int else plain_json(value)
        try:
            checked = self._check(value)
        except ValidationError:  # Such as a NumPy integer for an int, or a database row for a model.
            checked = self._check(simplified(value))
        try:
            text = self._serialise(checked, by_alias=True, warnings="error", fallback=convert).decode()
            if not may_hide_bytes(text):
                return text
        except PydanticSerializationError:
            pass
        return self._serialise(simplified(checked), by_alias=True, warnings="error", fallback=convert).decode()

    def to_json_loosely(self, value: Any) -> str:
        """`to_json` for a value that may be of another type. Even then, undeclared fields stay out."""
        try:
            return self.to_json(value)
        except ValueError:
            declared = {name for node in _nodes(self.schema) for name in node.get("properties", ())}
            return dumps(_only_declared(json.loads(plain_json(value)), declared))

    def mismatch(self, data: Any) -> str | None:
        """Why JSON data, such as a person gives for a write in doubt, is no value of this type. None if it is one."""
        from jsonschema_rs import Draft202012Validator

        for error in Draft202012Validator(self.schema, validate_formats=False, offline=True).iter_errors(data):
            return f"{field_name(('value', *error.instance_path))}: {clip(error.message, 300)}."
        return None

    def _check(self, value: Any) -> Any:
        try:
            return self._validate(value, strict=True)
        except ValidationError:
            checked = self._validate(value, by_name=True)
            self._refuse_coercion(value)
            return checked

    def _refuse_coercion(self, value: Any) -> None:
        """A dict will do for a model and a tuple for a list, but "5" will not do for 5."""
        try:
            self.adapter.validate_json(plain_json(value), strict=True, by_name=True)
        except ValidationError as error:
            if any(found["type"].endswith("_type") for found in error.errors()):
                raise

    @cached_property
    def schema(self) -> Schema:
        """The JSON Schema of the serialised value."""
        return self.adapter.json_schema(mode="serialization", schema_generator=_SchemaWriter)


def _nodes(schema: Any) -> Iterator[dict[str, Any]]:
    """Every object in a JSON Schema, or in one of Pydantic's own."""
    if isinstance(schema, dict):
        yield schema
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from _nodes(part)


def _only_declared(value: Any, declared: set[str]) -> Any:
    """An object with any declared field counts as one of the type's, and loses its other fields."""
    if isinstance(value, list):
        return [_only_declared(item, declared) for item in value]
    if not isinstance(value, dict):
        return value
    kept = [name for name in value if name in declared] or list(value)
    return {name: _only_declared(value[name], declared) for name in kept}


@lru_cache(maxsize=256)
def _shared(annotation: Any, spelling: str) -> Output:
    return Output(annotation)


def output_of(annotation: Any) -> Output | None:
    """The check for a result type, which skills of that type share. `Any` needs none."""
    if annotation is Any or annotation is object:
        return None
    try:
        return _shared(annotation, repr(annotation))  # `int | float` equals `float | int`, but is spelt otherwise.
    except TypeError:  # Unhashable metadata.
        return Output(annotation)
