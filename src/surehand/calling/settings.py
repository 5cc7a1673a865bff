"""Settings classes as resources."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from surehand.core.errors import SkillError


@contextmanager
def explain_settings(kind: Any) -> Iterator[None]:
    """Turn a settings class's refusal into an error that names each variable, and never a value."""
    try:
        yield
    except ValueError as error:
        from pydantic import ValidationError
        from pydantic_settings import BaseSettings

        if not (isinstance(error, ValidationError) and isinstance(kind, type) and issubclass(kind, BaseSettings)):
            raise
        problems = [
            f"{_variable(kind, found['loc'])} is {'not set' if found['type'] == 'missing' else 'not valid'}"
            for found in error.errors()
        ]
        message = f"The skill is not set up: {'; '.join(problems)}. Its operator must set that in the environment."
        raise SkillError(message, "unavailable", retryable=False) from None


def _variable(settings: Any, place: tuple[str | int, ...]) -> str:
    if not place:
        return settings.__name__  # type: ignore[no-any-return]
    config = settings.model_config
    field = settings.model_fields.get(place[0])
    # An error is placed at a field's alias if it has one, and an alias takes no prefix.
    prefix = config.get("env_prefix", "") if field and not field.validation_alias else ""
    delimiter = config.get("env_nested_delimiter")
    name = f"{prefix}{delimiter.join(map(str, place)) if delimiter else place[0]}"
    return name if config.get("case_sensitive") else name.upper()
