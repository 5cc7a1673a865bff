"""Put an archive's files into a source: all of them or none, and without running any."""

import json
import os
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from pydantic import TypeAdapter, ValidationError

from surehand.folders.discovery import is_whole_folder
from surehand.sharing.archive import Archive, File
from surehand.sharing.described import check_target, described_in, is_one_skill, manifests_in
from surehand.sharing.paths import Refused
from surehand.sharing.plan import Added, Plan

RECORD = ".surehand-added.json"
_MOST_SHOWN = 20


def add(archive: Archive, target: Path) -> Plan:
    """Add or upgrade, and return what was done."""
    check_target(target)
    plan = Plan(archive, target, _read_record(target / RECORD))
    _refuse(plan.obstacles)
    record = File(json.dumps(plan.record, ensure_ascii=False, indent=1, sort_keys=True).encode() + b"\n")
    with ExitStack() as stack:
        if not target.exists():
            target.mkdir(parents=True)
            stack.callback(_remove_if_empty, target)
        # Inside the target, so that each move is a rename.
        stage = Path(stack.enter_context(TemporaryDirectory(prefix=".adding-", dir=target)))
        new, old = stage / "new", stage / "old"
        for path, file in (archive.files | {RECORD: record}).items():
            (new / path).parent.mkdir(parents=True, exist_ok=True)
            (new / path).touch(0o777 if file.executable else 0o666)
            (new / path).write_bytes(file.data)
        if is_one_skill(new):
            raise Refused("The archive has a manifest at its top, which would hide every other skill of the source.")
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
        raise Refused(f"{file} is damaged. Restore it, or delete it to treat every file as your own.") from None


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
        advice = "Nothing was added. Move these out of the way, then add the archive again:"
        raise Refused("\n".join([advice, *lines[:_MOST_SHOWN], *more]))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
