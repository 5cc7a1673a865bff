"""Put an archive's files into a source: all of them or none, and without running any."""

import hashlib
import json
import os
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from pydantic import TypeAdapter, ValidationError

from surehand.core.names import wire_name
from surehand.folders.discovery import Manifest, find_manifests, is_whole_folder
from surehand.folders.source import Sources
from surehand.sharing.archive import Archive, File, write_files
from surehand.sharing.paths import SharingError, folded

Added = dict[str, dict[str, str]]  # By an archive's name, the checksum of each file as it came.


class Plan:
    """Compares each file as it is, as it was added, and as the archive has it. It writes nothing.

    With `force`, the archive's files take the place of those that were edited here.

    Attributes:
        added, updated, removed: Paths within the target.
        kept: Edited here and unchanged in the archive, so the edit stays.
        obstacles: The cause, by path. If there is one, the plan must not be carried out.
        record: What will have been added, afterwards.
    """

    def __init__(self, archive: Archive, target: Path, record: Added, force: bool = False) -> None:
        self._force = force
        self._target, self._listing = target, cache(_listing)
        self._others = {name: files for name, files in record.items() if name != archive.name}
        self.added: list[str] = []
        self.updated: list[str] = []
        self.removed: set[str] = set()
        self.kept: list[str] = []
        self.obstacles: dict[str, str] = {}
        before = record.get(archive.name, {})
        after = {path: file.sha256 for path, file in archive.files.items()}
        dropped = {path for path in before if path not in after and archive.covers(path)}
        self.record = record | {archive.name: {p: sha for p, sha in before.items() if p not in dropped} | after}
        for path in sorted(dropped):
            self._drop(path, before[path])
        for path, file in archive.files.items():
            self._bring(path, before.get(path), after[path], file.executable)

    def changes(self) -> dict[str, list[str]]:
        """The paths, by what happens to them."""
        return {"added": self.added, "updated": self.updated, "removed": sorted(self.removed), "kept": self.kept}

    def _drop(self, path: str, old: str) -> None:
        now = self._checksum(path)
        if now is None or self._other_owner(path, now):
            return
        if now == old or self._force:
            self.removed.add(path)
        else:
            self.obstacles[path] = "was edited here, and the archive drops it"

    def _bring(self, path: str, old: str | None, new: str, executable: bool) -> None:
        now = self._checksum(path)
        if now is None:
            self.added.append(path)
            self._check_room(path)
        elif now == new:
            if executable and not (self._target / path).stat().st_mode & 0o100:
                self.updated.append(path)
        elif self._force:
            self.updated.append(path)
        elif old == new:
            self.kept.append(path)
        elif owner := self._other_owner(path, now):
            self.obstacles[path] = f"came from another archive, {owner!r}"
        elif now == old:
            self.updated.append(path)
        else:
            self.obstacles[path] = "was edited here" if old else "is here already, with other content"

    def _other_owner(self, path: str, checksum: str) -> str | None:
        return next((name for name, files in self._others.items() if files.get(path) == checksum), None)

    def _checksum(self, path: str) -> str | None:
        """Of a plain file that is spelt just so, and reached through no link."""
        place = self._target
        for name in path.split("/"):
            if name not in self._listing(place).get(folded(name), ()):
                return None
            place /= name
            if place.is_symlink():
                return None
        if not place.is_file():
            return None
        with place.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def _check_room(self, path: str) -> None:
        for step in (*reversed(PurePosixPath(path).parents[:-1]), PurePosixPath(path)):
            for name in self._listing(self._target / step.parent).get(folded(step.name), ()):
                found = str(step.with_name(name))
                there = self._target / found
                if there.is_symlink():
                    self.obstacles[found] = "is a link, and nothing is written through one"
                    return
                if (name == step.name and found != path and there.is_dir()) or self._goes(found):
                    continue
                self.obstacles[found] = f"stands where {path} must go"
                return

    def _goes(self, path: str) -> bool:
        """Whether a file is removed, or a folder is left empty by that."""
        place = self._target / path
        if place.is_symlink() or not place.is_dir():
            return path in self.removed
        inside = [f"{path}/{entry.name}" for entry in place.iterdir()]
        return bool(inside) and all(map(self._goes, inside))


def _listing(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for entry in folder.iterdir() if folder.is_dir() else ():
        names[folded(entry.name)].append(entry.name)
    return names


RECORD = ".surehand-added.json"
_MOST_SHOWN = 20


def add(archive: Archive, target: Path, force: bool = False) -> Plan:
    """Add or upgrade, and return what was done."""
    check_target(target)
    plan = Plan(archive, target, _read_record(target / RECORD), force)
    _refuse(plan.obstacles)
    record = File(json.dumps(plan.record, ensure_ascii=False, indent=1, sort_keys=True).encode() + b"\n")
    with ExitStack() as stack:
        if not target.exists():
            target.mkdir(parents=True)
            stack.callback(_remove_if_empty, target)
        # Inside the target, so that each move is a rename.
        stage = Path(stack.enter_context(TemporaryDirectory(prefix=".adding-", dir=target)))
        new, old = stage / "new", stage / "old"
        write_files(archive.files | {RECORD: record}, new)
        if is_one_skill(new):
            raise SharingError(
                "The archive has a manifest at its top, which would hide every other skill of the source."
            )
        _refuse(_clashes(new, target, plan))
        moves = [(target / path, old / path) for path in (*sorted(plan.removed), *plan.updated)]
        moves += [(new / path, target / path) for path in (*plan.updated, *plan.added)]
        with ExitStack() as undo:
            for source, destination in moves:
                os.renames(source, destination)  # It makes and removes folders as needed.
                undo.callback(os.renames, destination, source)
            # Last, so that after a crash the same command finishes the job.
            (new / RECORD).replace(target / RECORD)
            undo.pop_all()
    return plan


def _read_record(file: Path) -> Added:
    try:
        return TypeAdapter(Added).validate_json(file.read_text("utf-8-sig")) if file.exists() else {}
    except (ValidationError, UnicodeDecodeError):
        raise SharingError(f"{file} is damaged. Restore it, or delete it to treat every file as your own.") from None


def _clashes(new: Path, target: Path, plan: Plan) -> dict[str, str]:
    """No file need be overwritten for a skill to take the place of another."""
    going = {*plan.removed, *plan.updated}
    coming = described_in(new)
    clashes = {
        path: f"has a skill of the same name as the archive's {coming[name]}"
        for name, path in described_in(target).items()
        if coming.get(name, path) != path and path not in going
    }
    theirs, ours = _homes(new), _homes(target)
    arriving = {str(folder) for path in plan.added for folder in PurePosixPath(path).parents}
    for folder, path in ours.items():
        if path in going or (new / path).exists():
            continue
        if folder in arriving:
            clashes[folder] = "is the folder of another skill"
        elif outer := theirs.keys() & map(str, PurePosixPath(folder).parents):
            clashes[folder] = f"would be hidden inside the archive's skill {min(outer)}"
    return clashes


def _homes(root: Path) -> dict[str, str]:
    """The path of each manifest that has a folder to itself, by that folder."""
    files = [Path(each.file).relative_to(root.absolute()) for each in manifests_in(root) if is_whole_folder(each)]
    return {file.parent.as_posix(): file.as_posix() for file in files}


def _refuse(obstacles: dict[str, str]) -> None:
    if obstacles:
        lines = [f"  {path} {cause}." for path, cause in sorted(obstacles.items())]
        more = [f"  And {len(lines) - _MOST_SHOWN:,} more."] * (len(lines) > _MOST_SHOWN)
        advice = "Nothing was added. Move these out of the way, then try again:"
        raise SharingError("\n".join([advice, *lines[:_MOST_SHOWN], *more]))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def manifests_in(root: Path) -> list[Manifest]:
    """The manifests that loading would find."""
    return [each for each in find_manifests(str(root.absolute())) if isinstance(each, Manifest)]


def is_one_skill(root: Path) -> bool:
    """Whether the folder is a skill's own. Loading looks for no other skill inside it."""
    return any(is_whole_folder(each) and Path(each.file).parent == root.absolute() for each in manifests_in(root))


def check_target(root: Path) -> None:
    """Refuse a folder in which a new skill would not be found."""
    if is_one_skill(root):
        raise SharingError(f"{root} is one skill's own folder. Name the folder that holds the skills.")


def described_in(root: Path) -> dict[str, str]:
    """The path of each manifest within `root`, by the names that providers know its skills by."""
    skills = Sources([Path(each.file) for each in manifests_in(root)], scripts=False).skills
    return {
        wire_name(skill.name): Path(skill.origin[0]).relative_to(root.absolute()).as_posix()
        for skill in skills
        if skill.origin
    }
