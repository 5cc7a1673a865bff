"""Find the manifests under a folder, without reading them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from surehand.folders.problems import Problem

DEEPEST = 6
MOST_FOLDERS = 20_000

Kind = Literal["manifest", "intents", "instructions"]
_NAMED: dict[str, Kind] = {"skill.md": "instructions"}
_NAMED |= dict.fromkeys(("skill.yaml", "skill.yml", "workflow.yaml", "workflow.yml"), "manifest")
_JSON = ("skill.json", "manifest.json")
_PASSED_OVER = frozenset({"node_modules", "site-packages", "venv", "tests", "evals"})
_AGENTS = (".agents", ".claude")


@dataclass(frozen=True, slots=True)
class Manifest:
    """A file that describes skills."""

    file: str
    kind: Kind


def find_manifests(root: str) -> Iterator[Manifest | Problem]:
    """In the order of their paths. A skill's own folder is not searched further, and links are followed once."""
    waiting, seen, count = [(root, 0)], {os.path.realpath(root)}, 0
    while waiting:
        folder, depth = waiting.pop()
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            yield Problem(folder, 1, f"The folder cannot be read: {error.strerror}.")
            continue
        found = list(_in_folder(entries, depth))
        yield from found
        if found and (depth or any(isinstance(each, Manifest) and is_whole_folder(each) for each in found)):
            continue
        for entry in reversed(entries):
            if _is_passed_over(entry) or (entry.is_symlink() and not _is_new(entry, seen)):
                continue
            if not entry.is_dir():
                if entry.is_symlink() and not entry.is_file():
                    yield Problem(entry.path, 1, "The link leads nowhere.")
            elif depth == DEEPEST:
                yield Problem(entry.path, 1, f"Folders more than {DEEPEST} levels down are not searched.")
            elif (count := count + 1) > MOST_FOLDERS:
                yield Problem(root, 1, f"The search stopped after {MOST_FOLDERS:,} folders. Name a smaller source.")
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
    return manifest.kind != "intents" or os.path.basename(manifest.file).lower() in _JSON  # noqa: PTH119


def _is_passed_over(entry: os.DirEntry[str]) -> bool:
    if entry.name in ("tests", "evals"):  # Unless a skill is called so.
        return not any(os.path.exists(f"{entry.path}/{name}") for name in (*_NAMED, "SKILL.md"))  # noqa: PTH110
    return entry.name in _PASSED_OVER or (entry.name.startswith((".", "_")) and entry.name not in _AGENTS)


def _is_new(link: os.DirEntry[str], seen: set[str]) -> bool:
    """Whether a link leads out of all that is searched anyway."""
    target = os.path.realpath(link.path)
    is_new = not any(f"{target}{os.sep}".startswith(f"{folder}{os.sep}") for folder in seen)
    seen.add(target)
    return is_new or not os.path.exists(target)  # noqa: PTH110


def _in_folder(entries: list[os.DirEntry[str]], depth: int) -> Iterator[Manifest | Problem]:
    named = [Manifest(entry.path, kind) for entry in entries if (kind := _NAMED.get(entry.name.lower()))]
    # A SKILL.md beside a manifest is that skill's description for other tools.
    if len(named := [each for each in named if each.kind != "instructions"] or named) > 1:
        yield Problem(named[1].file, 1, f"The folder also has {os.path.basename(named[0].file)}. Keep one.")  # noqa: PTH119
        return
    found = named or [each for entry in entries if entry.name.lower().endswith(".json") and (each := _json(entry))]
    yield from found
    names = {entry.name.lower(): entry for entry in entries} if not found else {}
    for name in ("skills.yaml", "skills.yml", "manifest.yaml", "skill.yaml.txt", "skill.md.txt", "skills.md"):
        if name in names and depth:
            yield Problem(names[name].path, 1, "A skill's file is called skill.yaml or SKILL.md. Rename this one.")
            return
    if depth and "main.py" in names and "__init__.py" not in names:
        yield Problem(names["main.py"].path, 1, "There is no skill.yaml beside it.")


def _json(entry: os.DirEntry[str]) -> Manifest | None:
    """Any JSON file may be an intent manifest, so its start is looked at."""
    if entry.name.startswith((".", "_")) or not entry.is_file():
        return None
    try:
        with open(entry.path, "rb") as stream:  # noqa: PTH123
            start = stream.read(65_536).replace(b"\0", b"")
    except OSError:
        start = b""
    if b'"skill_name"' in start and b'"evals"' not in start:
        return Manifest(entry.path, "intents")
    return Manifest(entry.path, "manifest") if entry.name.lower() == "skill.json" else None
