"""Settings classes as resources."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from surehand.errors import SkillError


def is_settings(kind: Any) -> bool:
    """Whether this is a pydantic-settings class."""
    return isinstance(kind, type) and hasattr(kind, "settings_customise_sources")


@contextmanager
def explain_settings() -> Iterator[None]:
    """Turn a settings class's refusal into an error that names each variable, and never a value."""
    try:
        yield
    except ValueError as error:
        from pydantic import ValidationError
        from pydantic_settings import BaseSettings

        held = (thing for frame, _ in traceback.walk_tb(error.__traceback__) for thing in frame.f_locals.values())
        kinds = [type(thing) for thing in held if isinstance(thing, BaseSettings)]
        if kinds and isinstance(error, ValidationError) and error.title == kinds[-1].__name__:
            problems = {found["loc"]: found["type"] == "missing" for found in error.errors()}
        elif kinds and (unparsed := re.match(r'error parsing value for field "(\w+)"', str(error))):
            problems = {(unparsed[1],): False}
        else:
            raise
        said = (
            f"{_variable(kinds[-1], at)} is not {'set' if missing else 'valid'}" for at, missing in problems.items()
        )
        message = f"The skill is not set up: {'; '.join(said)}. Its operator must set that."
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
