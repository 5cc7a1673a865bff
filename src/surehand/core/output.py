"""A skill's declared result type: the check against it, and the way to JSON."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json

from surehand.errors import DefinitionError
from surehand.schema.canonical import Schema

# JSON has no NaN. As null it would read as a missing value, so it is the text "NaN", unless a model's own
# configuration says otherwise.
_CONFIG = ConfigDict(ser_json_inf_nan="strings")


def plain_json(value: Any) -> str:
    """Serialise a value that has no declared type."""
    if isinstance(value, Iterator):
        raise TypeError("An iterator cannot be a result, since writing it out would use it up. Return a list.")
    return to_json(value, inf_nan_mode="strings").decode()


class Output:
    """One declared type."""

    def __init__(self, annotation: Any) -> None:
        try:
            try:
                self.adapter: TypeAdapter[Any] = TypeAdapter(annotation, config=_CONFIG)
            except PydanticUserError:  # A model, dataclass or TypedDict brings its own configuration.
                self.adapter = TypeAdapter(annotation)
            self.adapter.rebuild(raise_errors=True)
        except Exception as error:
            cause = str(error).splitlines()[0].partition(" Set `arbitrary")[0]
            raise DefinitionError(f"The result type cannot be written as JSON. {cause}") from error
        self._scalar = annotation if annotation in (str, int, float, bool, type(None)) else None
        self._validate = self.adapter.validator.validate_python
        self._serialise = self.adapter.serializer.to_json

    def to_json(self, value: Any) -> str:
        """Check `value` against the type and serialise it. Fields that the type does not declare are left out."""
        if type(value) is self._scalar:
            return str(value) if self._scalar is int else self._serialise(value).decode()
        try:
            checked = self._validate(value, strict=True)
        except ValidationError:
            checked = self._validate(value, by_name=True)
            self._refuse_coercion(value)
        return self._serialise(checked, by_alias=True, warnings="error").decode()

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
        return self.adapter.json_schema(mode="serialization")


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
