"""What a folder of skills holds, learnt without running any of its code."""

from pathlib import Path

from surehand.core.names import wire_name
from surehand.folders.discovery import Manifest, find_manifests, is_whole_folder
from surehand.folders.source import Sources
from surehand.sharing.paths import Refused


def manifests_in(root: Path) -> list[Manifest]:
    """The manifests that loading would find."""
    return [each for each in find_manifests(str(root.absolute())) if isinstance(each, Manifest)]


def is_one_skill(root: Path) -> bool:
    """Whether the folder is a skill's own. Loading looks for no other skill inside it."""
    return any(is_whole_folder(each) and Path(each.file).parent == root.absolute() for each in manifests_in(root))


def check_target(root: Path) -> None:
    """Refuse a folder in which a new skill would not be found."""
    if is_one_skill(root):
        raise Refused(f"{root} is one skill's own folder. Name the folder that holds the skills.")


def described_in(root: Path) -> dict[str, str]:
    """The path of each manifest within `root`, by the names that providers know its skills by."""
    skills = Sources([Path(each.file) for each in manifests_in(root)], scripts=False).skills
    return {
        wire_name(skill.name): Path(skill.origin[0]).relative_to(root.absolute()).as_posix()
        for skill in skills
        if skill.origin
    }
