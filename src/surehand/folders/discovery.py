"""Find the manifests under a folder, without parsing them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from surehand.folders.problems import FileProblem

DEEPEST = 6
MOST_FOLDERS = 20_000

Kind = Literal["manifest", "intents", "instructions"]
_NAMED: dict[str, Kind] = {"skill.md": "instructions"}
_NAMED |= dict.fromkeys(("skill.yaml", "skill.yml", "workflow.yaml", "workflow.yml"), "manifest")
_JSON = ("skill.json", "manifest.json")
_MISNAMED = ("skills.yaml", "skills.yml", "manifest.yaml", "skill.yaml.txt", "skill.md.txt", "skills.md")
_PASSED_OVER = frozenset({"node_modules", "site-packages", "venv", "tests", "evals"})
_AGENTS = (".agents", ".claude")
_EXPORTED = b"\n  surehand-checksum: "


@dataclass(frozen=True, slots=True)
class Manifest:
    """A file that describes skills."""

    file: str
    kind: Kind = field(compare=False)  # A file that is half written may look like another kind.


def find_manifests(root: str, hidden: bool = False) -> Iterator[Manifest | FileProblem]:
    """In the order of their paths. A skill's own folder is not searched further, and links are followed once.

    Args:
        hidden: Also search hidden folders other than `.git`, as publishers use `.github/skills` and `skills/.curated`.
    """
    waiting, seen, count = [(root, 0)], {os.path.realpath(root)}, 0
    while waiting:
        folder, depth = waiting.pop()
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            yield FileProblem(folder, 1, f"The folder cannot be read: {error.strerror}.")
            continue
        found = list(_in_folder(entries, depth))
        yield from (each for each in found if not _is_export(each, root))
        if any(is_whole_folder(each) if isinstance(each, Manifest) else depth for each in found):
            continue
        for entry in reversed(entries):
            if _is_passed_over(entry, hidden) or (entry.is_symlink() and not _is_new(entry, seen)):
                continue
            if entry.is_symlink() and not Path(entry).exists():  # `is_dir` would raise for a loop of links.
                yield FileProblem(entry.path, 1, "The link leads nowhere.")
            elif not entry.is_dir():
                continue
            elif depth == DEEPEST:
                yield FileProblem(entry.path, 1, f"Folders more than {DEEPEST} levels down are not searched.")
            elif (count := count + 1) > MOST_FOLDERS:
                yield FileProblem(root, 1, f"The search stopped after {MOST_FOLDERS:,} folders. Name a smaller source.")
                return
            else:
                waiting.append((entry.path, depth + 1))


def manifest_at(file: Path) -> list[Manifest]:
    """The file, if it is a manifest."""
    with os.scandir(file.parent) as scan:
        found = _in_folder([entry for entry in scan if entry.name == file.name], 0)
        return [each for each in found if isinstance(each, Manifest)]


def is_whole_folder(manifest: Manifest) -> bool:
    """Whether the file's folder is the skill's own. An intent manifest may also lie among others."""
    return manifest.kind != "intents" or os.path.basename(manifest.file).lower() in _JSON


def would_load_exports(root: Path, folder: Path) -> bool:
    """Whether a search of `root` would take what is exported to `folder` for skills of its own."""
    steps = folder.relative_to(root).parts if folder.is_relative_to(root) else None
    return steps is not None and not any(step in _PASSED_OVER or step.startswith((".", "_")) for step in steps)


def _is_export(found: Manifest | FileProblem, root: str) -> bool:
    """What `surehand export` wrote for coding agents stands for a skill that the source already has."""
    if isinstance(found, FileProblem) or found.kind != "instructions":
        return False
    return any(name in found.file.removeprefix(root) for name in _AGENTS) and _EXPORTED in _start(found.file)


def _is_passed_over(entry: os.DirEntry[str], hidden: bool) -> bool:
    if hidden and entry.name.startswith("."):
        return entry.name in (".git", ".venv", ".tox", ".surehand")
    if entry.name in ("tests", "evals"):  # Unless a skill is called so.
        return not any(os.path.exists(f"{entry.path}/{name}") for name in (*_NAMED, "SKILL.md"))
    return entry.name in _PASSED_OVER or (entry.name.startswith((".", "_")) and entry.name not in _AGENTS)


def _is_new(link: os.DirEntry[str], seen: set[str]) -> bool:
    """Whether a link leads out of all that is searched anyway."""
    target = os.path.realpath(link.path)
    is_new = not any(f"{target}{os.sep}".startswith(f"{folder}{os.sep}") for folder in seen)
    seen.add(target)
    return is_new or not os.path.exists(target)


def _in_folder(entries: list[os.DirEntry[str]], depth: int) -> Iterator[Manifest | FileProblem]:
    named = [Manifest(entry.path, kind) for entry in entries if (kind := _NAMED.get(entry.name.lower()))]
    # A SKILL.md beside a manifest is that skill's description for other tools.
    named = [each for each in named if each.kind != "instructions"] or named
    if len(named) > 1:
        yield FileProblem(named[1].file, 1, f"The folder also has {os.path.basename(named[0].file)}. Keep one.")
        return
    found = named
    if not named or named[0].kind == "instructions":
        files = (entry for entry in entries if entry.name.lower().endswith(".json"))
        found = [each for entry in files if (each := _json(entry, is_alone=not named))] or named
    yield from found
    names = {entry.name.lower(): entry for entry in entries} if not found else {}
    for name, entry in names.items():
        if (depth and name in _MISNAMED) or (name.endswith((".yaml", ".yml")) and _is_like_a_manifest(entry)):
            yield FileProblem(entry.path, 1, "Rename this file: a skill has a folder, with a skill.yaml or SKILL.md.")
            return
    if depth and "main.py" in names and "__init__.py" not in names:
        yield FileProblem(
            names["main.py"].path, 1, "There is no skill.yaml beside it, nor a JSON file with a skill_name."
        )


def _json(entry: os.DirEntry[str], is_alone: bool) -> Manifest | None:
    """Any JSON file may be an intent manifest, so its start is looked at. Beside a SKILL.md it must be a plain case."""
    if entry.name.startswith((".", "_")) or not Path(entry).is_file():
        return None
    start, name = _start(entry.path), entry.name.lower()
    if _has_key(start, b"intents") and (name in _JSON or _has_key(start, b"skill_?name")):
        return Manifest(entry.path, "intents")
    if is_alone and b'"skill_name"' in start and not _has_key(start, b"evals"):
        return Manifest(entry.path, "intents")
    return Manifest(entry.path, "manifest") if is_alone and name == "skill.json" else None


def _has_key(json: bytes, key: bytes) -> bool:
    return bool(re.search(rb"\b%s[\"']?\s*:" % key, json, re.IGNORECASE))


def _is_like_a_manifest(entry: os.DirEntry[str]) -> bool:
    start = b"" if entry.name.startswith((".", "_")) else b"\n" + _start(entry.path)
    return b"name:" in start and b"\ndescription:" in start and b"\nparameters:" in start


def _start(file: str) -> bytes:
    """Without its zero bytes, UTF-16 has the same keys as UTF-8."""
    with suppress(OSError):
        path = Path(file)
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(65_536).replace(b"\0", b"")
    return b""
