"""Choose the files of an archive."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from surehand.core.skill import Skill
from surehand.folders.discovery import is_whole_folder
from surehand.folders.requirements import needed_by
from surehand.sharing.archive import File, check_size
from surehand.sharing.described import manifests_in
from surehand.sharing.paths import Refused, why_left_out
from surehand.text import did_you_mean

# With the start of a body, so that code and manuals may speak of the header.
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])+(?:[A-Za-z0-9+/]{40}|Proc-Type|Version|Comment)")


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
        self._root, self._output, self._size = root.absolute(), Path(os.path.realpath(output)), 0
        self.files: dict[str, File] = {}
        self.left_out: dict[str, str] = {}
        manifests = manifests_in(self._root)
        # Intent manifests at the top of a source share their folder with all else.
        homes = {Path(m.file).parent for m in manifests if is_whole_folder(m) or Path(m.file).parent != self._root}
        self._homes = _chosen(homes, {skill.name: skill for skill in skills}, names) if names else homes
        places = {home: self._place(home) for home in sorted(self._homes)}
        is_whole = not names and self._root not in homes
        self.folders = None if is_whole else sorted(places.values())
        for home, place in places.items():
            self._take_folder(home, f"{place}/", (home.resolve(),))
        if is_whole:
            self._take_folder(self._root, "", (self._root.resolve(),))
        for file in (Path(manifest.file) for manifest in manifests):
            if file.parent in places and (path := f"{places[file.parent]}/{file.name}") not in self.files:
                raise Refused(f"{file} cannot be packed: it is {self.left_out[path]}.")

    def _place(self, home: Path) -> str:
        """A skill under `.claude/skills` moves to the top, since an archive holds nothing hidden."""
        steps = home.relative_to(self._root).parts
        return home.resolve().name if not steps else home.name if any(s[0] == "." for s in steps) else "/".join(steps)

    def _take_folder(self, folder: Path, prefix: str, above: tuple[Path, ...]) -> None:
        for entry in sorted(folder.iterdir()):
            path = prefix + entry.name
            if entry in self._homes:
                continue
            if cause := why_left_out(entry.name) or self._why_not(entry, above):
                self.left_out[path] = cause
            elif entry.is_dir():
                self._take_folder(entry, f"{path}/", (*above, entry.resolve()))
            elif entry.resolve() != self._output:
                self._take_file(entry, path)

    def _why_not(self, entry: Path, above: tuple[Path, ...]) -> str | None:
        if not entry.is_file() and not entry.is_dir():
            return "neither a file nor a folder"
        if (entry / "pyvenv.cfg").exists():
            return "a virtual environment"
        if not entry.is_symlink():
            return None
        target = entry.resolve()
        inside = next((folder for folder in (above[0], self._root.resolve()) if target.is_relative_to(folder)), None)
        if inside is None:
            return "a link that leads outside"
        if any(map(why_left_out, target.relative_to(inside).parts)):
            return "a link to what is left out"
        return "a link to a folder above it" if any(folder.is_relative_to(target) for folder in above) else None

    def _take_file(self, file: Path, path: str) -> None:
        status = file.stat()
        self._size += status.st_size
        check_size(len(self.files) + 1, self._size)
        if path in self.files:
            raise Refused(f"Two files would be packed as {path!r}. Rename the folder of one.")
        if not _PRIVATE_KEY.search(data := file.read_bytes()):
            self.files[path] = File(data, bool(status.st_mode & 0o100))
        elif file.suffix == ".py":
            raise Refused(f"{file} holds a private key. Move it out of the code.")
        else:
            self.left_out[path] = "a file with a private key"


def _chosen(homes: set[Path], skills: dict[str, Skill], names: Sequence[str]) -> set[Path]:
    """The folders of the named skills, and of all that they require."""
    chosen, waiting, seen = set(), [(name, "") for name in names], set(names)
    while waiting:
        name, reason = waiting.pop()
        if name not in skills:
            raise Refused(f"There is no skill {name!r}{reason}.{did_you_mean(name, skills)}")
        if (origin := skills[name].origin) is None or (home := Path(origin[0]).parent) not in homes:
            raise Refused(f"The skill {name!r}{reason} has no folder of its own here. Pack the whole source.")
        chosen.add(home)
        waiting += [(each, f", which {name} requires,") for each in needed_by(skills[name]) if each not in seen]
        seen.update(needed_by(skills[name]))
    return chosen
