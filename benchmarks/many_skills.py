"""Time `surehand lint` on 1,000 folders, and the indexing of 10,000 skills with examples, in seconds of CPU.

`python benchmarks/many_skills.py [PYTHON]` also times the surehand of another interpreter, such as a release's.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from search import catalogue

INDEX = """
from time import process_time
from search import MANY, Router, SkillSet, catalogue
skills = SkillSet(catalogue(MANY, 5)[0])
start = process_time()
Router(skills).search("ready")
print(process_time() - start)
"""


def write_folders(root: Path, examples: int) -> None:
    """Each has a manifest and a typed function."""
    for skill in catalogue(1_000, examples)[0]:
        fields = {f"{name}_": field for name, field in skill.parameters["properties"].items()}
        manifest = {
            "name": skill.name,
            "description": skill.description,
            "effect": "read",
            "examples": list(skill.examples),
            "parameters": {"type": "object", "properties": fields, "required": list(fields)},
        }
        signature = ", ".join(f"{name}: str" for name in fields)
        folder = root / "skills" / skill.name
        folder.mkdir(parents=True)
        (folder / "skill.yaml").write_text(yaml.safe_dump(manifest, sort_keys=False), "utf-8")
        (folder / "main.py").write_text(f"def run({signature}) -> str:\n    return 'done'\n", "utf-8")


def time_lint(python: str, root: Path) -> float:
    """The whole command, with its start."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([python, "-m", "surehand", "lint"], cwd=root, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert "1,000 tools" in done.stdout, done.stderr
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def time_index(python: str) -> float:
    return float(subprocess.check_output([python, "-c", INDEX], cwd=Path(__file__).parent))


def print_row(task: str, seconds: list[float]) -> None:
    ratios = [f"{seconds[0] / other:.2f}" for other in seconds[1:]]
    print("| " + " | ".join([task, *(f"{each:.1f}" for each in seconds), *ratios]) + " |", flush=True)


def main() -> None:
    pythons = [sys.executable, *map(os.path.abspath, sys.argv[1:2])]
    columns = ["Task", "This, s", *(["Other, s", "Ratio"] if pythons[1:] else [])]
    print("| " + " | ".join(columns) + " |\n| --- " + "| ---: " * (len(columns) - 1) + "|")
    for examples in (0, 5):
        with TemporaryDirectory() as root:
            write_folders(Path(root), examples)
            rounds = [[time_lint(python, Path(root)) for python in pythons] for _ in range(2)]
        print_row(f"Lint, {examples} examples each", list(map(min, *rounds)))
    print_row("Index, 5 examples each", [time_index(python) for python in pythons])


if __name__ == "__main__":
    main()
