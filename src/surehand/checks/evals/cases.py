"""Where a set's cases are, and which skill each file belongs to."""

import inspect
import os
import re
from collections import defaultdict
from pathlib import Path

from surehand.core.skill import Skill
from surehand.folders.evals import Case, read_cases
from surehand.folders.problems import FileProblem
from surehand.skillset import SkillSet

_OF_CASES = re.compile(rb"trigger|[\"']?(?:query|cases)[\"']?\s*:|^\W*$", re.IGNORECASE)
_OF_OTHERS = re.compile(rb'"(?:surehand|evals)"\s*:')  # Our baselines and recordings; evals that a model grades.


def find_cases(skills: SkillSet, *places: str | os.PathLike[str]) -> list[Case]:
    """The cases of these files and folders, else of each `evals/` beside the set's skills. Raises `FileProblem`."""
    homes = _homes(skills)
    if places:
        files = [file for place in places for file in _named(Path(place))]
    else:
        files = [file for home in sorted(homes) for file in _listed(home / "evals")]
    unique = {file.resolve(): file for file in files}.values()
    return [case for file in unique for case in read_cases(file, _own_skill(file, homes))]


def is_eval_file(file: Path) -> bool:
    """Whether a file in an `evals/` folder holds cases. JSON may also lie there for other reasons."""
    if file.name.startswith((".", "_")) or not file.is_file():
        return False
    if file.suffix.lower() != ".json":
        return file.suffix.lower() in (".yaml", ".yml")
    try:
        with file.open("rb") as stream:
            start = stream.read(65_536).replace(b"\0", b"")  # Without its zero bytes, UTF-16 has the keys of UTF-8.
    except OSError as error:
        raise FileProblem(file, 1, f"The file cannot be read: {error.strerror}.") from None
    return bool(_OF_CASES.search(start)) and not _OF_OTHERS.search(start)


def home_of(skill: Skill) -> Path | None:
    """The folder of a skill's manifest or Python file. None for a skill that surehand itself adds to a set."""
    if skill.origin:
        return Path(skill.origin[0]).parent.resolve()
    file = _python_file(skill)
    return file and file.parent


def _python_file(skill: Skill) -> Path | None:
    owner = skill.handler.owner
    code = getattr(inspect.unwrap(skill.handler.function), "__code__", None)
    names = [getattr(code, "co_filename", None), getattr(inspect.getmodule(type(owner)), "__file__", None)]
    files = (Path(name).resolve() for name in names if name)
    return next((file for file in files if file.is_file() and not file.is_relative_to(Path(__file__).parents[2])), None)


def _homes(skills: SkillSet) -> dict[Path, list[Skill]]:
    homes: dict[Path, list[Skill]] = defaultdict(list)
    for skill in skills:
        if home := home_of(skill):
            homes[home].append(skill)
    if sources := skills._sources:  # A file's handlers may come from elsewhere, and a source may have shared cases.
        files = [Path(module.__file__) for module in sources.modules if module.__file__]
        folders = [each for each in sources._sources if isinstance(each, Path) and each.is_dir()]
        for folder in (*folders, *(file.parent for file in files)):
            homes.setdefault(folder.resolve(), [])
    return homes


def _listed(folder: Path) -> list[Path]:
    return sorted(filter(is_eval_file, folder.iterdir())) if folder.is_dir() else []


def _named(place: Path) -> list[Path]:
    if not place.is_dir():
        return [place]
    return [file for folder in (place, *sorted(place.rglob("evals"))) for file in _listed(folder) if _is_kept(file)]


def _is_kept(file: Path) -> bool:
    return file.absolute().parent.name == "evals"


def _own_skill(file: Path, homes: dict[Path, list[Skill]]) -> str | None:
    """The folder's only skill, else the one that the file is called after, else the only one of the set."""
    near = homes.get(file.absolute().parent.parent.resolve(), [])
    everyone = [skill for skills in homes.values() for skill in skills]
    near = [skill for skill in near if skill.name not in {f"{other.name}-script" for other in near}]
    namesakes = [skill for skill in near or everyone if skill.name == file.stem]
    of_module = [skill for skill in near if not skill.origin and (_python_file(skill) or file).stem == file.stem]
    return next((some[0].name for some in (near, namesakes, of_module, everyone) if len(some) == 1), None)
