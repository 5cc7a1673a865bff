import json
from pathlib import Path

import pytest
from support import python, surehand, write

from surehand import SkillSet
from surehand.folders.evals import read_cases
from surehand.sharing.paths import SharingError
from surehand.sharing.scaffold import scaffold

NAMES = ["weather", "查天气", "math.power", "math-power", "math_power", "110", "no", "tests"]


def test_new_folders_work_at_once_and_side_by_side():
    assert json.loads(surehand("new", NAMES[0], "--json").stdout)["files"][0] == "skills/weather/skill.yaml"
    for name in NAMES[1:]:
        scaffold(name, Path("skills"))
    skills = SkillSet.load("skills")
    assert (sorted(skill.name for skill in skills), skills.problems) == (sorted(NAMES), [])
    examples = [example for skill in skills for example in skill.examples]
    assert len(set(examples)) == len(examples) == 4 * len(NAMES)
    assert f"{3 * len(NAMES)} passed" in python("-m", "pytest", "-q", timeout=240).stdout
    assert "'count': 5" in python("skills/查天气/examples/basic.py").stdout


def test_the_eval_set_is_true_of_the_skill():
    scaffold("count", Path("skills"))
    cases, skills = read_cases("skills/count/evals/basic.yaml", "count"), SkillSet.load("skills")
    assert [case.skill for case in cases] == ["count", "count", "count", None]
    for case in cases[:2]:
        assert skills.call_sync("count", case.arguments).value.items() >= case.result.items()


@pytest.mark.parametrize(
    "name",
    ["", "..", "../up", "a/b", "a\\b", ".a", "_a", "a.", "CON", "nul.x", "a b", 'a"', "venv", "skill.yaml", "a\n"],
)
def test_unsafe_names(name):
    with pytest.raises(SharingError):
        scaffold(name, Path("skills"))
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["mine", "MINE", "shop", "taken"])
def test_what_exists_is_not_replaced(name):
    write({"mine/notes": "x", "shop.py": "", "other/main.py": ""})
    write({"other/skill.yaml": "{name: taken, description: x, parameters: {}}"})
    with pytest.raises(SharingError, match="exists already"):
        scaffold(name, Path("skills"))
    with pytest.raises(SharingError, match="one skill's own folder"):
        scaffold(name, Path("skills/other"))


@pytest.mark.parametrize("source", ["skills.py", "json", "surehand.bundled", "plugin:acme"])
def test_a_source_that_is_no_folder(source):
    Path("skills.py").touch()
    done = surehand("new", "x", "-s", source)
    assert (done.returncode, "Name a folder" in done.stderr) == (2, True)
    assert [entry.name for entry in Path().iterdir()] == ["skills.py"]


def test_the_configured_folder_is_made_in_the_project():
    write({"pyproject.toml": '[tool.surehand]\nsource = ["agent/hands", "plugin:acme"]', "docs/a": ""}, ".")
    assert surehand("new", "x", cwd="docs").returncode == 0
    assert Path("agent/hands/x/skill.yaml").is_file()
