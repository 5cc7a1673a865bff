"""An agent's file."""

import os
import tomllib
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from surehand.folders.documents import Document, read_text
from surehand.folders.problems import FileProblem
from surehand.skillset import SkillSet
from surehand.text import did_you_mean, show


class _Config(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str
    skills: str | list[str] = "skills"
    store: str | None = None
    scripts: bool | list[str] = False
    base_url: str | None = None
    key_variable: str | None = None
    instructions: str | None = None
    settings: dict[str, Any] | None = None
    max_steps: PositiveInt | None = None
    history: PositiveInt | None = None
    session_lasts: timedelta | None = None
    search_above: int | None = None
    embed: str | None = None
    code: bool | None = None
    record: bool | None = None


def read_config(file: str | os.PathLike[str]) -> tuple[SkillSet, dict[str, Any]]:
    """The skills, whose paths are relative to the file, and the other arguments of `Agent`."""
    path = Path(file)
    document = None if path.suffix == ".toml" else Document(path)
    try:
        config = _Config.model_validate(document.data if document else tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise FileProblem(path, 1, f"This is not TOML: {error}.") from None
    except ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key = str(first["loc"][0]) if first["loc"] else "The file"
        if key == "api_key":
            cause = "Keep the key out of the file: put it in .env or the vault, and name it in key_variable."
        elif first["type"] == "extra_forbidden":
            cause = f"There is no key {show(key)}.{did_you_mean(key, _Config.model_fields)}"
        else:
            cause = f"{key}: {first['msg']}."
        raise FileProblem(path, document.line(key) if document else 1, cause) from None
    named = [config.skills] if isinstance(config.skills, str) else config.skills
    sources = [path.parent / each if (path.parent / each).exists() else each for each in named]
    skills = (
        SkillSet.load(*sources, scripts=config.scripts, store=config.store) if sources else SkillSet((), config.store)
    )
    return skills, config.model_dump(exclude={"skills", "store", "scripts"}, exclude_none=True)
