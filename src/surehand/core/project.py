"""The project that a process runs in."""

from pathlib import Path
from typing import Any

from surehand.errors import DefinitionError

_OWN = ".surehand"


def project_root(start: str | Path = ".") -> Path:
    """The nearest folder, from `start` up, that has a `pyproject.toml`; else `start`."""
    here = Path(start).absolute()
    marked = (f for f in (here, *here.parents) if (f / "pyproject.toml").is_file())
    return next(marked, here)


def own_folder(start: str | Path = ".") -> Path:
    """Where surehand keeps the project's files."""
    return project_root(start) / _OWN


def make_own_folder(start: str | Path = ".") -> Path:
    """Make that folder: private to its owner, and ignored by git."""
    folder = own_folder(start)
    folder.mkdir(mode=0o700, exist_ok=True)
    if not (ignore := folder / ".gitignore").exists():
        ignore.touch(mode=0o600)
        ignore.write_text("*\n", "utf-8")
    return folder


def project_holding(file: Path) -> Path | None:
    """The project in whose own folder the file is, if it is in one."""
    return file.parent.parent if file.parent.name == _OWN else None


def project_settings(start: str | Path = ".") -> dict[str, Any]:
    """The `[tool.surehand]` table of the project."""
    import tomllib

    file = project_root(start) / "pyproject.toml"
    if not file.is_file():
        return {}
    try:
        settings: dict[str, Any] = tomllib.loads(file.read_text("utf-8-sig")).get("tool", {}).get("surehand", {})
    except ValueError as error:
        raise DefinitionError(f"{file} cannot be read as TOML in UTF-8: {error}") from None
    return settings


def project_sources(start: str | Path = ".") -> list[str]:
    """Where the project's skills are: its `source`, else `skills` or `skills.py` in `start` or the root. Or nowhere."""
    root = project_root(start)
    if (source := project_settings(start).get("source")) is None:
        places = [folder / name for folder in (Path(start).absolute(), root) for name in ("skills", "skills.py")]
        return [str(place) for place in places if place.exists()][:1]
    sources = source if isinstance(source, list) else [source]
    if not sources or not all(isinstance(each, str) for each in sources):
        raise DefinitionError('In [tool.surehand], source must be a text, such as "skills", or a list of them.')
    return rooted(sources, root)


def rooted(sources: list[str], root: Path) -> list[str]:
    """Those that are paths under `root`, made whole. The others name modules or plugins."""
    return [str(root / each) if (root / each).exists() else each for each in sources]
