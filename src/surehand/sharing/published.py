"""Skills that others have published in a git repository, a folder, a zip or a `.skill` file. No code of theirs runs."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from surehand.core.skill import Skill
from surehand.folders.discovery import Manifest, find_manifests, is_whole_folder
from surehand.folders.requirements import needed_by
from surehand.folders.source import Sources
from surehand.sharing.archive import Archive, File, PlainZip, read_zip, write_files
from surehand.sharing.git import Repository, check_out
from surehand.sharing.packing import FolderReader
from surehand.sharing.paths import SharingError, check_paths, folded, why_left_out, why_unsafe
from surehand.text import did_you_mean, listing


@dataclass(frozen=True, slots=True)
class Fetched:
    """Files that are ready to add.

    Attributes:
        source: Where they came from, as a lock records it: with no password, and a path from the lock's folder.
        commit: Of a repository.
        left_out: The cause, by the path in the source.
    """

    archive: Archive
    source: str
    commit: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)


def fetch(source: str, names: Sequence[str], project: Path, sha256: str | None = None) -> Fetched:
    """The named skills and those that they require, or with no names all of them.

    Args:
        source: `git+URL[@ref]`, or the path of a folder or a zip file. A relative path starts at `project`.
        project: The lock's folder.
        sha256: What a zip file's checksum must be.
    """
    path = project / source
    if sha256 is not None and not path.is_file():
        raise SharingError("--sha256 is for a zip file. Pin a repository with @COMMIT.")
    with TemporaryDirectory(prefix="surehand-") as temporary:
        if source.startswith("git+"):
            return _from_repository(Repository.parse(source), names, project, Path(temporary))
        if path.is_file():
            return _from_zip(source, read_zip(path, sha256), names, _new_folder(Path(temporary), path.stem))
    if not path.is_dir():
        raise SharingError(f"There is no file or folder {source}.")
    return _SkillFolders(path.resolve(), is_local=True).take(source, names)


def from_project(source: str, project: Path) -> str:
    """Respell a source that was typed in the current folder, so that a relative path in it starts at `project`."""
    if source.startswith("git+"):
        repository = Repository.parse(source)
        if not repository.is_path:
            return source
        return _address(from_project(repository.url, project), repository.ref)
    if "://" in source:
        raise SharingError("Write a repository as git+URL. Download any other address first, and add the file.")
    path = Path(source).expanduser()
    if path.is_absolute() and not path.is_relative_to(project):
        return path.as_posix()
    return Path(os.path.relpath(path, project)).as_posix()


def _address(url: str, ref: str | None) -> str:
    return f"git+{url}@{ref}" if ref else f"git+{url}"


def _new_folder(temporary: Path, name: str) -> Path:
    """It has the source's name, since a `SKILL.md` with no name takes that of its folder."""
    folder = temporary.resolve() / ("skill" if why_unsafe(name) else name)
    folder.mkdir()
    return folder


def _from_repository(repository: Repository, names: Sequence[str], project: Path, temporary: Path) -> Fetched:
    folder = _new_folder(temporary, repository.name)
    located = replace(repository, url=str(project / repository.url)) if repository.is_path else repository
    commit = check_out(located, folder)
    # The ref is no part of the name, so that one version upgrades another.
    name = _address(repository.public_url.rstrip("/").removesuffix(".git"), None)
    fetched = _SkillFolders(folder).take(name, names)
    return replace(fetched, source=_address(repository.public_url, repository.ref), commit=commit)


def _from_zip(source: str, content: Archive | PlainZip, names: Sequence[str], folder: Path) -> Fetched:
    if isinstance(content, PlainZip):
        write_files(content.files, folder)
        fetched = _SkillFolders(folder).take(source, names)
        return replace(fetched, left_out=dict.fromkeys(content.links, "a link") | fetched.left_out)
    if not names:
        return Fetched(content, source)
    # What `surehand pack` made keeps its name and its paths.
    write_files(content.files, folder)
    catalogue = _SkillFolders(folder)
    chosen = replace(content, folders=sorted(map(catalogue.path_of, catalogue.choose(names))))
    return Fetched(replace(chosen, files={p: f for p, f in content.files.items() if chosen.covers(p)}), source)


class _SkillFolders:
    """The skill folders under a root, as their manifests describe them.

    Loose Python files are never taken: in a source they would run when it is loaded, and most are no skills.

    Args:
        is_local: Whether the root is the user's own folder. Then a skill may be linked into it, and files that look
            like secrets stay behind.
    """

    def __init__(self, root: Path, is_local: bool = False) -> None:
        self._root = root
        self._is_local = is_local
        self._left_out: dict[str, str] = {}
        self._skills: dict[Path, list[Skill]] = defaultdict(list)
        self._folders: dict[str, list[Path]] = defaultdict(list)
        for found in find_manifests(str(root), hidden=True):
            if isinstance(found, Manifest):
                self._read(found)

    def _read(self, manifest: Manifest) -> None:
        file = Path(manifest.file)
        if not self._is_local and not file.resolve().is_relative_to(self._root):
            self._left_out[self.path_of(file)] = "a link that leads outside"
            return
        if file.parent == self._root and not is_whole_folder(manifest):
            self._left_out[self.path_of(file)] = "a skill with no folder of its own"
            return
        sources = Sources([file], scripts=False)
        for problem in sources.problems:
            self._left_out[self.path_of(file)] = f"line {problem.line}: {problem.cause.removesuffix('.')}"
        for skill in sources.skills:
            self._skills[file.parent].append(skill)
            self._folders[skill.name].append(file.parent)

    def path_of(self, place: Path) -> str:
        return place.relative_to(self._root).as_posix()

    def take(self, name: str, names: Sequence[str]) -> Fetched:
        """Each chosen skill, in a folder of its name."""
        chosen = self.choose(names) if names else self._all()
        if not chosen:
            causes = "".join(f"\n  {path}: {cause}." for path, cause in self._left_out.items())
            raise SharingError(
                f"{name} has no skill folder to add: none with a SKILL.md or a skill.yaml that can be read. "
                f"Skills in Python files travel with `surehand pack`.{causes}"
            )
        reader = self._reader()
        places: dict[str, Path] = {}
        for folder in chosen:
            place = self._place(folder)
            if other := places.get(folded(place)):
                raise SharingError(f"{self.path_of(other)} and {self.path_of(folder)} would both be {place}. Name one.")
            places[folded(place)] = folder
            reader.read(folder, f"{place}/")
            reader.check_has({Path(skill.origin[0]) for skill in self._skills[folder] if skill.origin}, place)
        check_paths(reader.files, allow_secrets=True)
        folders = sorted(map(self._place, chosen)) if names else None
        left_out = reader.left_out if names else self._left_out | reader.left_out
        return Fetched(Archive(name, folders, reader.files), name, left_out=left_out)

    def choose(self, names: Sequence[str]) -> list[Path]:
        """The folders of the named skills, and of those here that they require. A folder's path is a name too."""
        chosen = list(dict.fromkeys(map(self._named, names)))
        for folder in chosen:  # It grows as the requirements are found.
            for skill in self._skills[folder]:
                for needed in needed_by(skill):
                    if needed in self._folders and set(chosen).isdisjoint(self._folders[needed]):
                        chosen.append(self._named(needed))
        return chosen

    def _named(self, name: str) -> Path:
        if name in self._folders:
            versions = self._versions(name)
            if len(versions) > 1:
                raise SharingError(f"The skill {name!r} is {self._ambiguity(versions)}.")
            return versions[0]
        if self._root / name in self._skills:
            return self._root / name
        alike = [folder for folder in self._skills if folder.name == name]
        if len(alike) == 1:
            return alike[0]
        for path, cause in self._left_out.items():
            if name in (Path(path).parent.name, Path(path).parent.as_posix()):
                raise SharingError(f"{path} cannot be added: {cause}.")
        hint = did_you_mean(name, self._folders) or f" It has {listing(self._folders) or 'none'}."
        raise SharingError(f"The source has no folder with a skill {name!r}.{hint}")

    def _all(self) -> list[Path]:
        chosen = []
        for name in self._folders:
            versions = self._versions(name)
            if len(versions) > 1:
                self._left_out[name] = self._ambiguity(versions)
            else:
                chosen += versions
        return list(dict.fromkeys(chosen))

    def _versions(self, name: str) -> list[Path]:
        """The folders with this skill, less the copies. Those in hidden folders, such as `.claude`, are copies."""
        folders = self._folders[name]
        visible = [folder for folder in folders if "/." not in f"/{self.path_of(folder)}"] or folders
        if len(visible) == 1:
            return visible
        versions: dict[frozenset[tuple[str, File]], Path] = {}
        for folder in visible:
            reader = self._reader()
            reader.read(folder, "")
            versions.setdefault(frozenset(reader.files.items()), folder)
        return list(versions.values())

    def _ambiguity(self, folders: list[Path]) -> str:
        return f"in {' and in '.join(map(self.path_of, folders))}, which differ. Name one by its path"

    def _place(self, folder: Path) -> str:
        """The skill's name, where that can be the name of a folder that loading searches."""
        skills = self._skills[folder]
        for name in (skills[0].name, folder.name) if len(skills) == 1 else (folder.name,):
            if not (why_unsafe(name) or why_left_out(name) or name.startswith("_") or "/" in name):
                return name
        return f"skill{folder.name}"

    def _reader(self) -> FolderReader:
        return FolderReader(self._root, self._skills.keys(), allow_secrets=not self._is_local, skip_unsafe=True)
