"""Where the skills of a project under test are, and which eval files are theirs. No skill's code is imported."""

import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

from surehand.core.project import project_settings, project_sources, rooted

_MANIFESTS = ("skill.yaml", "skill.yml", "skill.json", "SKILL.md")
_OUR_CASES = re.compile(rb"should_trigger|\bexpect[\"']?\s*:\s*(?:nothing\b|\{?\s*[\"']?(?:skill|arguments|result)\b)")


def sources_of(config: pytest.Config) -> list[str]:
    """Those that pytest's option names, else the same as the command's."""
    root = config.rootpath
    return rooted(config.getini("surehand_source"), root) or project_sources(root) or [str(root / "skills")]


def sources_for(file: Path, config: pytest.Config) -> list[str]:
    """What a file in an `evals/` folder is run against. None of it, if it may belong to another tool."""
    home, sources = file.parent.parent.resolve(), sources_of(config)
    is_inside = any(_holds(source, home) for source in sources)
    is_named = config.getini("surehand_source") or "source" in project_settings(config.rootpath)
    is_claimed = is_inside and (is_named or (home / "skill.yaml").exists())
    if not is_claimed and not _looks_ours(file):
        return []
    if is_inside:
        return sources
    return [str(home)] if any((home / name).exists() for name in _MANIFESTS) else []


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
