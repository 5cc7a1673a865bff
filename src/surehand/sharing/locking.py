"""The section `skills` of `surehand.lock`: what was added, from where, and how to restore it.

The lock says what a project should have. The record in a source's folder says what was last written there.
"""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from surehand.errors import DefinitionError
from surehand.folders.lock import edit_section, find_lock, read_section
from surehand.sharing.adding import Plan, add
from surehand.sharing.archive import Archive, File
from surehand.sharing.git import Repository
from surehand.sharing.paths import SharingError, check_paths
from surehand.sharing.published import Fetched, fetch
from surehand.text import clip, field_name

_SECTION = "skills"


class SourcePin(BaseModel):
    """One use of `surehand add`, less the files that later ones have replaced.

    Attributes:
        name: What the record knows the source by. A source upgrades what one of the same name added.
        skills: The names that were asked for, or none for all.
        folders: Where those were put, or None for all.
        files: The SHA-256 of each, by its path in the target.
    """

    name: str
    source: str
    commit: str | None = None
    skills: list[str] = []
    folders: list[str] | None = None
    files: dict[str, str]


_Pins = dict[str, list[SourcePin]]  # By the target's path from the lock's folder.
_PINS = TypeAdapter(_Pins)


@dataclass
class Synced:
    """What `sync` did to the files, by their paths from the lock's folder, and why it could not restore some."""

    changes: dict[str, list[str]] = field(default_factory=lambda: {"added": [], "updated": [], "removed": []})
    failures: list[str] = field(default_factory=list)


def lock_for(target: Path) -> Path:
    """The lock of the project that a folder of skills is in. Outside any project, it is here or beside the folder."""
    folder = Path(os.path.normpath(target.absolute()))
    return find_lock(folder, Path.cwd() if folder.is_relative_to(Path.cwd()) else folder.parent)


def add_and_lock(fetched: Fetched, names: list[str], target: Path, lock: Path) -> Plan:
    """Add or upgrade, and record that in the lock."""
    archive = fetched.archive
    files = {path: file.sha256 for path, file in archive.files.items()}
    pin = SourcePin(
        name=archive.name,
        source=fetched.source,
        commit=fetched.commit,
        skills=names,
        folders=archive.folders,
        files=files,
    )
    # A folder that the user has cleared away for this source is no longer another's.
    cleared = {top for top in map(_top, files) if not (target / top).exists()}
    lock.parent.mkdir(parents=True, exist_ok=True)
    with edit_section(lock, _SECTION) as section:
        pins = _validated(section, lock)
        plan = add(archive, target)
        here = pins.setdefault(Path(os.path.relpath(target, lock.parent)).as_posix(), [])
        for older in here:
            for path in list(older.files):
                is_replaced = archive.covers(path) if older.name == pin.name else _top(path) in cleared
                if is_replaced or files.get(path, older.files[path]) != older.files[path]:
                    del older.files[path]
        here[:] = sorted((each for each in [*here, pin] if each.files), key=lambda each: (each.name, min(each.files)))
        section.update(_PINS.dump_python(pins, exclude_defaults=True))
    return plan


def sync(lock: Path, force: bool = False) -> Synced:
    """Make the files what the lock says. A source that fails costs only itself, and none is fetched without need.

    Args:
        force: Overwrite the files that were edited here. Otherwise they are kept, and count as failures.
    """
    synced = Synced()
    for place, pins in _validated(read_section(lock, _SECTION), lock).items():
        by_name = defaultdict(list)
        for pin in pins:
            by_name[pin.name].append(pin)
        for name, own in by_name.items():
            try:
                target = _target(lock.parent, place)
                plan = add(_restored(own, target, lock.parent), target, force)
            except DefinitionError as error:
                synced.failures.append(f"{name}: {error}")
                continue
            for change, paths in synced.changes.items():
                paths += [f"{place}/{path}" for path in plan.changes()[change]]
            synced.failures += [
                f"{place}/{path} was edited here, and is kept. --force restores it." for path in plan.kept
            ]
    return synced


def _top(path: str) -> str:
    return path.partition("/")[0]


def _validated(section: dict[str, Any], lock: Path) -> _Pins:
    try:
        return _PINS.validate_python(section)
    except ValidationError as error:
        first = error.errors()[0]
        raise SharingError(
            f"{lock} cannot be read at {field_name((_SECTION, *first['loc']))}: {first['msg']}."
        ) from None


def _target(project: Path, place: str) -> Path:
    """A lock comes with a project's other files, so it may write only among them."""
    target = (project / place).resolve()
    if not target.is_relative_to(project.resolve()) or ".git" in place.lower().split("/"):
        raise SharingError(f"The lock names the folder {clip(place)!r}, which is outside the project's files.")
    return target


def _restored(pins: list[SourcePin], target: Path, project: Path) -> Archive:
    """The pinned files of one source: from the target where it still has them, and else fetched."""
    files: dict[str, File] = {}
    for pin in pins:
        check_paths(pin.files, allow_secrets=True)
        found = {path: File.read(target / path) for path in pin.files if (target / path).is_file()}
        if _first_difference(pin, found):
            found = fetch(_at_commit(pin), pin.skills, project).archive.files
        if path := _first_difference(pin, found):
            raise SharingError(f"Its {path} is not what was locked. To accept the change, add it again.")
        files |= {path: found[path] for path in pin.files}
    if any(pin.folders is None for pin in pins):
        return Archive(pins[0].name, None, files)
    return Archive(pins[0].name, [folder for pin in pins for folder in pin.folders or ()], files)


def _first_difference(pin: SourcePin, files: dict[str, File]) -> str | None:
    return next((path for path, sha256 in pin.files.items() if path not in files or files[path].sha256 != sha256), None)


def _at_commit(pin: SourcePin) -> str:
    if pin.commit is None:
        return pin.source
    return f"git+{Repository.parse(pin.source).url}@{pin.commit}"
