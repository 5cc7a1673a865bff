"""All that `SkillSet.load` reads, and reads again when its files change."""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from surehand.core.skill import Skill
from surehand.errors import DefinitionError
from surehand.folders.collecting import Found, S, Upstream, collect
from surehand.folders.discovery import Manifest, find_manifests, is_whole_folder, manifest_at
from surehand.folders.problems import FileProblem
from surehand.folders.python import Importer, MissingSource, import_named

Source = str | os.PathLike[str] | ModuleType
PLUGINS = "surehand.skills"
_CLOCK_SLACK = 2.0  # Some file systems keep times no finer.


class OpenGateway(Protocol):
    """A gateway file, whose skills are what its servers offer."""

    skills: list[Skill]
    problems: list[FileProblem]

    @property
    def upstreams(self) -> Sequence[Upstream]: ...

    @property
    def expects_untrusted(self) -> bool: ...

    def read(self, *, files: bool) -> bool: ...


@dataclass
class _Part:
    """What is read in one go: a manifest's skills, or a source's Python modules."""

    found: list[Any] = field(default_factory=list)
    good: list[Any] = field(default_factory=list)  # The last of `found` that a set could take.
    problem: FileProblem | None = None
    read_at: float = 0.0
    stamp: list[tuple[str, float, int]] | None = None


class Sources:
    """The sources of one set.

    Attributes:
        modules: Their Python modules.
        skills: The skills that their manifests describe.
        problems: The files that could not be read. A skill that was read before is kept.
    """

    def __init__(self, sources: Sequence[Source], scripts: bool | Collection[str]) -> None:
        self._named = list(dict.fromkeys(map(_located, sources)))
        self._gateway_files = [each for each in self._named if isinstance(each, Path) and is_gateway_file(each)]
        self._sources = [each for each in self._named if each not in self._gateway_files]
        self._importers = {each: Importer(each) for each in self._sources}
        self.gateways: list[OpenGateway] = []
        self._scripts = [scripts] if isinstance(scripts, str) else scripts
        self._parts: dict[object, _Part] = {}
        self._manifests: dict[Path | ModuleType, list[Manifest]] = {}
        self.modules: list[ModuleType] = []
        self.skills: list[Skill] = []
        self.problems: list[FileProblem] = []
        self.lock = threading.RLock()
        self._is_first = True
        self.read()
        self._is_first = False

    @contextmanager
    def connected(self, open_gateway: Callable[[Path], OpenGateway]) -> Iterator[None]:
        """Start the servers of the gateway files, and stop them again if the block fails.

        They need the vault of a store that a module may name, so this comes after the first `read`.
        """
        self.gateways = list(map(open_gateway, self._gateway_files))
        try:
            for gateway in self.gateways:
                gateway.read(files=True)
            yield
        except BaseException:
            for closing in [upstream.close() for upstream in self._upstreams()]:
                closing.result()
            raise

    def read_again(self, *, files: bool) -> bool:
        """Take in what the servers, and with `files` the files, have changed. Say whether any had."""
        changes = [files and self.read(), *(gateway.read(files=files) for gateway in self.gateways)]
        return any(changes)

    def _upstreams(self) -> list[Upstream]:
        return [upstream for gateway in self.gateways for upstream in gateway.upstreams]

    def read(self) -> bool:
        """Read whatever is new or has changed, but for gateway files, and say whether anything was."""
        before, self._parts = self._parts, {}
        modules, skills, problems = [], [], []
        for source in self._sources:
            found = _search(source)
            manifests = [each for each in found if isinstance(each, Manifest)]
            manifests += _still_there(self._manifests.get(source, []), manifests)
            self._manifests[source] = manifests
            problems += [each for each in found if isinstance(each, FileProblem)]
            files = partial(_python_files, source, manifests)
            importer = self._importers[source]
            modules += self._part(source, before, partial(_modules, importer, source, manifests), files)
            problems += importer.problems
            for manifest in manifests:
                skills += self._part(manifest, before, partial(self._skills, manifest), partial(_files, manifest))
        problems += [part.problem for part in self._parts.values() if part.problem]
        problems = list({str(each): each for each in problems}.values())  # Each importer of a file reports it.
        has_changed = (modules, skills, list(map(str, problems))) != (
            self.modules,
            self.skills,
            list(map(str, self.problems)),
        )
        self.modules, self.skills, self.problems = modules, skills, problems
        return has_changed

    def collect(self, kind: type[S]) -> Found[S]:
        """What was last read, as one set can hold it. `kind` is the class of sets."""
        parts = {key.file: part for key, part in self._parts.items() if isinstance(key, Manifest)}
        # A new folder, such as a copy, must not take the name of a skill that is in use.
        parts = dict(sorted(parts.items(), key=lambda item: not item[1].good))

        def attempt(undone: Collection[str]) -> tuple[Found[S], list[FileProblem]]:
            skills = [each for file, part in parts.items() for each in (part.good if file in undone else part.found)]
            skills += [each for gateway in self.gateways for each in gateway.skills]
            found = collect(self.modules, skills, [], kind)
            return found, [problem for problem in found.problems if problem.file in parts]

        found, refused = attempt(())
        undone = {each.file for each in refused if parts[each.file].good not in ([], parts[each.file].found)}
        causes = [each for each in refused if each.file in undone]
        if undone:
            found, refused = attempt(undone)
        for file in parts.keys() - undone - {each.file for each in refused}:
            parts[file].good = parts[file].found
        of_gateways = [each for gateway in self.gateways for each in gateway.problems]
        return replace(
            found,
            problems=[*self.problems, *of_gateways, *causes, *found.problems],
            upstreams=self._upstreams(),
            expects_untrusted=any(gateway.expects_untrusted for gateway in self.gateways),
        )

    def blame(self, error: DefinitionError) -> FileProblem:
        """A mistake that has no one place, as a problem of the first source."""
        return error if isinstance(error, FileProblem) else FileProblem(str(self._named[0]), 1, str(error))

    def _part(
        self,
        key: object,
        before: dict[object, _Part],
        read: Callable[[], list[Any]],
        files: Callable[[], Iterator[str]],
    ) -> list[Any]:
        if key in self._parts:  # One source lies inside another.
            return []
        part = self._parts[key] = before.get(key) or _Part()
        # A first load does not pay for looking at every file. So one that is about as new as it counts as changed.
        if not self._is_first:
            stamp, part.stamp = part.stamp, sorted(_stamps(files()))
            if stamp == part.stamp or (
                stamp is None and part.read_at and all(at < part.read_at for _, at, _ in part.stamp)
            ):
                return part.found
        part.read_at = time.time() - _CLOCK_SLACK
        try:
            found = read()
            if any(isinstance(old, Skill) and old.deferred and old.deferred.loaded for old in part.found):
                for skill in found:  # Code that works gives way only to code that can be imported.
                    skill.loaded()
            part.found, part.problem = found, None
        except Exception as error:
            # A Python file may set up the store or the middleware, so a first load cannot go on without it.
            if self._is_first and not isinstance(key, Manifest):
                raise
            part.problem = (
                error if isinstance(error, FileProblem) else FileProblem(str(getattr(key, "file", key)), 1, str(error))
            )
        return part.found

    def _skills(self, manifest: Manifest) -> list[Skill]:
        if manifest.kind == "instructions":
            from surehand.folders.instructions import read_instructions

            return read_instructions(manifest.file, self._scripts)
        if manifest.kind == "intents":
            from surehand.folders.intents import read_intents

            return read_intents(manifest.file)
        from surehand.folders.manifest import read_manifest

        return read_manifest(manifest.file)


def is_gateway_file(path: Path) -> bool:
    """Any JSON or YAML file that is named as a source is taken for one, unless it is a manifest.

    A search of a folder never finds one, since loading it runs its commands.
    """
    return path.suffix.lower() in (".json", ".yaml", ".yml") and path.is_file() and not manifest_at(path)


def _located(source: Source) -> Path | ModuleType:
    """Paths are made absolute, since a skill's code is imported later, perhaps after a change of folder."""
    if isinstance(source, ModuleType):
        return source
    if isinstance(source, str) and source.startswith("plugin:"):
        return _plugin(source.removeprefix("plugin:"))
    path = Path(source).expanduser()
    return path.absolute() if path.exists() else import_named(os.fspath(source))


def _plugin(name: str) -> ModuleType:
    from importlib.metadata import entry_points

    offered = entry_points(group=PLUGINS)
    if name not in offered.names:
        installed = ", ".join(sorted(offered.names)) or "none"
        raise MissingSource(f"No installed package offers the plugin {name!r}. Installed: {installed}.")
    if len(rivals := {each.value: each for each in offered.select(name=name)}) > 1:
        raise DefinitionError(f"Several packages offer the plugin {name!r}: {', '.join(sorted(rivals))}.")
    if offered[name].attr:
        raise DefinitionError(f"The plugin {name!r} must name a module or a package, not {offered[name].value}.")
    return import_named(offered[name].module)


def _search(source: Path | ModuleType) -> list[Manifest | FileProblem]:
    if isinstance(source, ModuleType):
        return [found for folder in getattr(source, "__path__", ()) for found in find_manifests(folder)]
    return list(find_manifests(str(source)) if source.is_dir() else manifest_at(source))


def _still_there(before: list[Manifest], found: list[Manifest]) -> list[Manifest]:
    """Those that the search no longer knows, as when one is emptied. They are broken, and not gone."""
    if not (missed := set(before).difference(found)):
        return []
    homes = {Path(each.file).parent for each in found if is_whole_folder(each)}
    files = {each: Path(each.file) for each in before if each in missed}
    return [each for each, file in files.items() if file.is_file() and homes.isdisjoint(file.parents)]


def _modules(importer: Importer, source: Path | ModuleType, manifests: list[Manifest]) -> list[ModuleType]:
    """The Python that belongs to a manifest is left for that skill's first call."""
    folders = {str(Path(each.file).parent) for each in manifests if is_whole_folder(each)}
    if str(source) in folders or any(each.file == str(source) for each in manifests):
        return []
    beside = [Path(each.file) for each in manifests if not is_whole_folder(each)]
    taken = {str(file.with_name(name)) for file in beside for name in (f"{file.stem}.py", "main.py")}
    return importer.modules(without=folders | taken | {str(file.parent) for file in beside})


def _python_files(source: Path | ModuleType, manifests: list[Manifest]) -> Iterator[str]:
    if isinstance(source, Path):  # An installed module is not imported again.
        skipped = {str(Path(each.file).parent) for each in manifests} - {str(source)}
        found = _walk(str(source), skipped) if source.is_dir() else map(str, source.parent.glob("*.py"))
        yield from (file for file in found if file.endswith(".py"))


def _files(manifest: Manifest) -> Iterator[str]:
    """A skill's data files are left out, since it may write to them itself."""
    yield manifest.file
    if manifest.kind != "instructions":
        yield from (file for file in _walk(str(Path(manifest.file).parent), set()) if file.endswith(".py"))
    else:
        yield str(Path(manifest.file).with_name("scripts"))


def _walk(root: str, skipped: set[str]) -> Iterator[str]:
    unwatched = ("__pycache__", "node_modules", "venv", "tests")
    for folder, folders, files in os.walk(root):
        folders[:] = [
            f for f in folders if f[0] != "." and f not in unwatched and f"{folder}{os.sep}{f}" not in skipped
        ]
        yield from (f"{folder}{os.sep}{name}" for name in files)


def _stamps(files: Iterator[str]) -> Iterator[tuple[str, float, int]]:
    for file in files:
        try:
            status = os.stat(file)
        except OSError:
            continue
        yield file, max(status.st_mtime, status.st_ctime), status.st_size
