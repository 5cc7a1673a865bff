"""Where the skills of a project under test are, and which eval files are theirs. No skill's code is imported."""

import re
from contextlib import chdir, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from surehand.core.project import project_root, project_settings

_MANIFESTS = ("skill.yaml", "skill.yml", "skill.json", "SKILL.md")
_OUR_CASES = re.compile(rb"should_trigger|\bexpect[\"']?\s*:\s*(?:nothing\b|\{?\s*[\"']?(?:skill|arguments|result)\b)")


def settings_of(config: pytest.Config) -> dict[str, Any]:
    """The `[tool.surehand]` table, wherever a test has gone."""
    with chdir(config.rootpath):
        return project_settings()


def project_sources(config: pytest.Config) -> list[str]:
    """Those that are configured, else `skills` or `skills.py`."""
    places = [
        root / name for root in (config.rootpath, project_root(config.rootpath)) for name in ("skills", "skills.py")
    ]
    return _configured(config) or [str(next((place for place in places if place.exists()), places[0]))]


def sources_for(file: Path, config: pytest.Config) -> list[str]:
    """What a file in an `evals/` folder is run against. None of it, if it may belong to another tool."""
    home, sources = file.parent.parent.resolve(), project_sources(config)
    is_inside = any(_holds(source, home) for source in sources)
    is_claimed = is_inside and (_configured(config) or (home / "skill.yaml").exists())
    if not is_claimed and not _looks_ours(file):
        return []
    if is_inside:
        return sources
    return [str(home)] if any((home / name).exists() for name in _MANIFESTS) else []


def _configured(config: pytest.Config) -> list[str]:
    named = config.getini("surehand_source")
    root = config.rootpath if named else project_root(config.rootpath)
    source = named or settings_of(config).get("source", [])
    sources = map(str, source if isinstance(source, list) else [source])
    return [str(root / each) if (root / each).exists() else each for each in sources]


def _holds(source: str, home: Path) -> bool:
    places = [Path(source)] if Path(source).is_absolute() else []
    with suppress(ImportError, ValueError):
        if not places and (spec := find_spec(source)):
            places = [Path(each) for each in spec.submodule_search_locations or [spec.origin or source]]
    return any(
        home == each.parent if each.is_file() else home.is_relative_to(each) for each in map(Path.resolve, places)
    )


def _looks_ours(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return bool(_OUR_CASES.search(stream.read(65_536).replace(b"\0", b"")))  # UTF-16 then reads as UTF-8.
    return False
