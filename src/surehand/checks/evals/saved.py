"""Baselines and recordings, as files."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from surehand.folders.problems import Problem

T = TypeVar("T")


def read_saved(file: Path, kind: type[T], option: str) -> T:
    """A JSON file that `surehand eval` wrote when it was given `option`."""
    try:
        return TypeAdapter(kind).validate_python(json.loads(file.read_bytes()))
    except OSError as error:
        raise Problem(file, 1, f"The file cannot be read: {error.strerror}. Make it with {option}.") from None
    except (ValueError, RecursionError) as error:
        raise Problem(file, getattr(error, "lineno", 1), f"This is not a file that {option} wrote.") from None


def as_json(data: Any) -> str:
    """With a line for each value, for a readable diff."""
    return json.dumps(data, ensure_ascii=False, indent=1) + "\n"


def write(file: Path, text: str) -> None:
    """Make the file's folder too."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8", "backslashreplace")
    except OSError as error:
        raise Problem(file, 1, f"The file cannot be written: {error.strerror}.") from None
