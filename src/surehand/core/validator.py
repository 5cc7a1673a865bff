"""Compile a canonical schema into a check."""

import re
from datetime import time

from jsonschema_rs import Draft202012Validator, Validator

from surehand.core.schema import Schema

_TIME = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?", re.ASCII)
_DURATION = re.compile(r"-?P(?!$)(\d+Y)?(\d+M)?(\d+W)?(\d+D)?(T(?!$)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?", re.ASCII)


def _is_time(text: str) -> bool:
    try:
        time.fromisoformat(text)
    except ValueError:
        return False
    return _TIME.fullmatch(text) is not None


# RFC 3339 wants an offset on a time of day and whole seconds in a duration. Python and Pydantic write neither.
_FORMATS = {"time": _is_time, "duration": lambda text: _DURATION.fullmatch(text) is not None}


def compile_schema(schema: Schema) -> Validator:
    """Formats are enforced, and nothing is fetched."""
    return Draft202012Validator(schema, formats=_FORMATS, validate_formats=True, offline=True)
