"""The project that a process runs in."""

from pathlib import Path
from typing import Any

from surehand.core.errors import DefinitionError


def project_root() -> Path:
    """The nearest folder, from the current one up, that has a `pyproject.toml`; else the current one."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / "pyproject.toml").is_file()), here)


def project_settings() -> dict[str, Any]:
    """The `[tool.surehand]` table of the project."""
    import tomllib

    file = project_root() / "pyproject.toml"
    if not file.is_file():
        return {}
    try:
        settings: dict[str, Any] = tomllib.loads(file.read_text("utf-8-sig")).get("tool", {}).get("surehand", {})
    except ValueError as error:
        raise DefinitionError(f"{file} cannot be read as TOML in UTF-8: {error}") from None
    return settings
