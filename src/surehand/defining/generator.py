"""Pydantic's JSON Schema, made exact enough that whatever fits it converts without being bent."""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from surehand.errors import DefinitionError
from surehand.schema.canonical import Schema


class Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # A title only repeats the name, at a cost in tokens.

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value

    def model_field_schema(self, schema: core_schema.ModelField) -> Schema:
        return _with_names(super().model_field_schema(schema), schema.get("validation_alias"))

    def typed_dict_field_schema(self, schema: core_schema.TypedDictField) -> Schema:
        return _with_names(super().typed_dict_field_schema(schema), schema.get("validation_alias"))

    def str_schema(self, schema: core_schema.StringSchema) -> Schema:
        # To Pydantic, 上海 matches \w+. To JSON Schema it does not, so such a pattern is left to Pydantic.
        text = super().str_schema(schema)
        return text | {"x-python-pattern": True} if re.search(r"\\[wWbB]|\(\?[a-z]", text.get("pattern", "")) else text

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> Schema:
        number, text = super().decimal_schema(schema)["anyOf"]
        return {"anyOf": [number, {"pattern": r"^[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"} | text], "x-exact": True}

    def set_schema(self, schema: core_schema.SetSchema) -> Schema:
        return super().set_schema(schema) | {"x-unordered": True}  # `uniqueItems` alone leaves the order meant.

    def frozenset_schema(self, schema: core_schema.FrozenSetSchema) -> Schema:
        return super().frozenset_schema(schema) | {"x-unordered": True}

    def dict_schema(self, schema: core_schema.DictSchema) -> Schema:
        # "1" and "01" would become one key.
        numbered = schema.get("keys_schema", {"type": "any"})["type"] == "int"
        return super().dict_schema(schema) | ({"propertyNames": {"pattern": "^(0|-?[1-9][0-9]*)$"}} if numbered else {})

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> Schema:
        if schema.get("tz_constraint") == "naive":
            raise DefinitionError("Handlers get aware datetimes, so use datetime in place of NaiveDatetime.")
        return super().datetime_schema(schema)

    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> Schema:
        # A month or a year has no fixed length, yet Pydantic would read them as 30 and 365 days.
        return {"type": "string", "format": "duration", "pattern": "^-?P[0-9WD]*(T.*)?$"}


def _with_names(field: Schema, alias: Any) -> Schema:
    """The schema has only the first of a field's `AliasChoices`. Repair reads the others."""
    paths = alias if isinstance(alias, list) else []
    names = [path[0] for path in paths if isinstance(path, list) and len(path) == 1]
    return field | {"x-names": names[1:]} if names[1:] else field
