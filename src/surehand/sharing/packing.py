"""Choose the files of an archive."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from surehand.core.skill import Skill
from surehand.folders.discovery import is_whole_folder
from surehand.folders.requirements import needed_by
from surehand.sharing.adding import manifests_in
from surehand.sharing.archive import File, check_size
from surehand.sharing.paths import LONGEST_PATH, SharingError, why_left_out, why_unsafe
from surehand.text import did_you_mean

# With the start of a body, so that code and manuals may speak of the header.
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])+(?:[A-Za-z0-9+/]{40}|Proc-Type|Version|Comment)")


class FolderReader:
    """Reads folders into memory, without what must not travel: hidden files, caches and links that lead outside.

    Args:
        root: Links may lead anywhere inside it, or inside the folder that is read.
        skipped: Files and folders to pass over in silence.
        allow_secrets: Also take the files that look like secrets, as a published skill's are samples.
        skip_unsafe: Leave out a file whose path cannot be written on every system.

    Attributes:
        left_out: The cause, by path.
    """

    def __init__(
        self, root: Path, skipped: Collection[Path], *, allow_secrets: bool = False, skip_unsafe: bool = False
    ) -> None:
        self.files: dict[str, File] = {}
        self.left_out: dict[str, str] = {}
        self._root = root.resolve()
        self._skipped = skipped
        self._allow_secrets = allow_secrets
        self._skip_unsafe = skip_unsafe
        self._size = 0

    def read(self, folder: Path, prefix: str) -> None:
        """Take a folder's files, each under `prefix` and its path in the folder."""
        self._read_folder(folder, prefix, (folder.resolve(),))

    def check_has(self, manifests: Iterable[Path], place: str) -> None:
        """Refuse a skill whose manifest was left out."""
        for file in manifests:
            path = f"{place}/{file.name}"
            if path not in self.files:
                raise SharingError(f"{path} cannot be taken: it is {self.left_out[path]}.")

    def _read_folder(self, folder: Path, prefix: str, above: tuple[Path, ...]) -> None:
        for entry in sorted(folder.iterdir()):
            path = prefix + entry.name
            if entry in self._skipped or entry.name == ".git":
                continue
            if cause := self._why_not_name(path) or self._why_not(entry, above):
                self.left_out[path] = cause
            elif entry.is_dir():
                self._read_folder(entry, f"{path}/", (*above, entry.resolve()))
            elif entry.resolve() not in self._skipped:
                self._read_file(entry, path)

    def _why_not_name(self, path: str) -> str | None:
        name = path.rpartition("/")[2]
        cause = why_left_out(name, self._allow_secrets)
        if cause or not self._skip_unsafe:
            return cause
        return f"a path of more than {LONGEST_PATH} characters" if len(path) > LONGEST_PATH else why_unsafe(name)

    def _why_not(self, entry: Path, above: tuple[Path, ...]) -> str | None:
        if not entry.is_file() and not entry.is_dir():
            return "neither a file nor a folder"
        if (entry / "pyvenv.cfg").exists():
            return "a virtual environment"
        if not entry.is_symlink():
            return None
        target = entry.resolve()
        inside = next((folder for folder in (above[0], self._root) if target.is_relative_to(folder)), None)
        if inside is None:
            return "a link that leads outside"
        if any(why_left_out(name, self._allow_secrets) for name in target.relative_to(inside).parts):
            return "a link to what is left out"
        return "a link to a folder above it" if any(folder.is_relative_to(target) for folder in above) else None

    def _read_file(self, entry: Path, path: str) -> None:
        self._size += entry.stat().st_size
        check_size(len(self.files) + 1, self._size)
        if path in self.files:
            raise SharingError(f"Two files would be packed as {path!r}. Rename the folder of one.")
        file = File.read(entry)
        if self._allow_secrets or not _PRIVATE_KEY.search(file.data):
            self.files[path] = file
        elif entry.suffix == ".py":
            raise SharingError(f"{entry} holds a private key. Move it out of the code.")
        else:
            self.left_out[path] = "a file with a private key"


class Packing:
    """The files of a source, or of some skills in it.

    Args:
        skills: All that the source loads.
        names: The skills that are wanted. With none, the whole source is.
        output: The archive's own file, which may lie in the source.

    Attributes:
        folders: The chosen folders, by their paths in the archive. None for a whole source.
        left_out: The cause, by path.
    """

    def __init__(self, root: Path, skills: Iterable[Skill], names: Sequence[str], output: Path) -> None:
        root = root.absolute()
        manifests = defaultdict(list)
        for manifest in manifests_in(root):
            file = Path(manifest.file)
            # Intent manifests at the top of a source share their folder with all else.
            if is_whole_folder(manifest) or file.parent != root:
                manifests[file.parent].append(file)
        homes = _chosen(set(manifests), {skill.name: skill for skill in skills}, names) if names else set(manifests)
        places = {home: _place(home, root) for home in sorted(homes)}
        reader = FolderReader(root, {*homes, Path(os.path.realpath(output))})
        for home, place in places.items():
            reader.read(home, f"{place}/")
            reader.check_has(manifests[home], place)
        is_whole = not names and root not in homes
        if is_whole:
            reader.read(root, "")
        self.folders = None if is_whole else sorted(places.values())
        self.files = reader.files
        self.left_out = reader.left_out


def _place(home: Path, root: Path) -> str:
    """A skill under `.claude/skills` moves to the top, since an archive holds nothing hidden."""
    steps = home.relative_to(root).parts
    if not steps:
        return home.resolve().name
    return home.name if any(step.startswith(".") for step in steps) else "/".join(steps)


def _chosen(homes: set[Path], skills: dict[str, Skill], names: Sequence[str]) -> set[Path]:
    """The folders of the named skills, and of all that they require."""
    chosen, waiting, seen = set(), [(name, "") for name in names], set(names)
    while waiting:
        name, reason = waiting.pop()
        if name not in skills:
            raise SharingError(f"There is no skill {name!r}{reason}.{did_you_mean(name, skills)}")
        origin = skills[name].origin
        if origin is None or (home := Path(origin[0]).parent) not in homes:
            raise SharingError(f"The skill {name!r}{reason} has no folder of its own here. Pack the whole source.")
        chosen.add(home)
        waiting += [(each, f", which {name} requires,") for each in needed_by(skills[name]) if each not in seen]
        seen.update(needed_by(skills[name]))
    return chosen
