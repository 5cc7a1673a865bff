"""`python -m probes.folders surehand COUNT`: print the seconds taken to list that many skill.yaml folders."""

import gc
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import yaml

from probes.answers import expect
from probes.catalogue import generate
from probes.define import WARM_UP
from surehand import SkillSet, skill


def write(root: str, numbers: range) -> None:
    """The same skills that the `define` probe makes of functions."""
    for entry in generate(numbers):
        made = skill(entry.function)
        folder = Path(root, made.name)
        folder.mkdir()
        manifest = {"name": made.name, "description": made.description, "parameters": made.parameters}
        (folder / "skill.yaml").write_text(yaml.safe_dump(manifest, sort_keys=False), "utf-8")
        (folder / "main.py").write_text("def run(**arguments):\n    return arguments\n", "utf-8")


def measure(numbers: range) -> float:
    with tempfile.TemporaryDirectory() as root:
        write(root, numbers)
        gc.collect()
        start = perf_counter()
        listed = [(each.name, each.description) for each in SkillSet.load(root)]
        seconds = perf_counter() - start
    expect(len(listed), len(numbers))
    return seconds


if __name__ == "__main__":
    measure(range(WARM_UP))
    print(measure(range(WARM_UP, WARM_UP + int(sys.argv[2]))), flush=True)
