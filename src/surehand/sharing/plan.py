"""What adding an archive would change in a folder, and what stands in its way."""

import hashlib
from collections import defaultdict
from functools import cache
from pathlib import Path, PurePosixPath

from surehand.sharing.archive import Archive
from surehand.sharing.paths import folded

Added = dict[str, dict[str, str]]  # By an archive's name, the checksum of each file as it came.


class Plan:
    """Compares each file as it is, as it was added, and as the archive has it. It writes nothing.

    Attributes:
        added, updated, removed: Paths within the target.
        kept: Edited here and unchanged in the archive, so the edit stays.
        obstacles: The cause, by path. If there is one, the plan must not be carried out.
        record: What will have been added, afterwards.
    """

    def __init__(self, archive: Archive, target: Path, record: Added) -> None:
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

    def _drop(self, path: str, old: str) -> None:
        if (now := self._checksum(path)) is None or self._other_owner(path, now):
            return
        if now == old:
            self.removed.add(path)
        else:
            self.obstacles[path] = "was edited here, and the archive drops it"

    def _bring(self, path: str, old: str | None, new: str, executable: bool) -> None:
        if (now := self._checksum(path)) is None:
            self.added.append(path)
            self._check_room(path)
        elif now == new:
            if executable and not (self._target / path).stat().st_mode & 0o100:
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
            if name not in self._listing(place).get(folded(name), ()) or (place := place / name).is_symlink():
                return None
        if not place.is_file():
            return None
        with place.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def _check_room(self, path: str) -> None:
        for step in (*reversed(PurePosixPath(path).parents[:-1]), PurePosixPath(path)):
            for name in self._listing(self._target / step.parent).get(folded(step.name), ()):
                there = self._target / (found := str(step.with_name(name)))
                if there.is_symlink():
                    self.obstacles[found] = "is a link, and nothing is written through one"
                    return
                if (name == step.name and found != path and there.is_dir()) or self._goes(found):
                    continue
                self.obstacles[found] = f"stands where {path} must go"
                return

    def _goes(self, path: str) -> bool:
        """Whether a file is removed, or a folder is left empty by that."""
        if (place := self._target / path).is_symlink() or not place.is_dir():
            return path in self.removed
        inside = [f"{path}/{entry.name}" for entry in place.iterdir()]
        return bool(inside) and all(map(self._goes, inside))


def _listing(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for entry in folder.iterdir() if folder.is_dir() else ():
        names[folded(entry.name)].append(entry.name)
    return names
