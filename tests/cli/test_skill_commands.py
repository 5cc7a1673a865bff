import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from support import ROOT, python, surehand

NOISY = """
from surehand import skill
print("loading")
@skill(effect="read")
def crash():
    "[bold]Fails[/bold] \\x1b[31m."
    print("running")
    raise RuntimeError("the real cause")
"""


@pytest.fixture
def project():
    Path("skills").mkdir()
    shutil.copy(ROOT / "examples/skills.py", "skills/shop.py")
    Path("skills/noisy.py").write_text(NOISY)


def test_list_show_and_tools(project):
    assert [each["name"] for each in json.loads(surehand("list", "--json").stdout)] == ["crash", "convert", "reserve"]
    assert "[bold]Fails[/bold] \\x1b[31m." in surehand("list").stdout
    assert 'one of "C", "F"' in surehand("show", "convert").stdout
    assert 'Did you mean "convert"' in surehand("show", "convrt").stderr
    assert json.loads(surehand("tools", "anthropic", "--strict").stdout)[1]["strict"] is True


def test_call(project):
    done = surehand("call", "convert", '{"degrees": 100, "to": "F"}')
    assert (done.stdout, done.returncode) == ("212.0\n", 0)
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = surehand("call", "reserve", "-", "--json", input='\ufeff{"item": "茶壶", "count": 9}', env=ascii_locale)
    assert "茶壶" in json.loads(done.stdout)["error"]["message"]
    assert done.returncode == 1


def test_the_author_sees_the_cause_and_the_model_does_not(project):
    done = surehand("call", "crash", "--json")
    assert json.loads(done.stdout)["error"]["code"] == "internal"
    assert "the real cause" in done.stderr
    assert "the real cause" not in done.stdout


def test_the_source_comes_from_pyproject_in_any_subfolder(project):
    Path("skills").rename("tools")
    Path("pyproject.toml").write_text('\ufeff[tool.surehand]\r\nsource = "tools/shop.py"\r\n', "utf-8")
    assert len(json.loads(surehand("list", "--json", cwd="tools").stdout)) == 2


@pytest.mark.parametrize("arguments", [["list"], ["list", "-s", "gone"], ["tools", "klingon"], ["call"], ["nothing"]])
def test_wrong_usage_is_2(arguments):
    done = surehand(*arguments)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(project):
    assert python("-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd(), cwd=ROOT).returncode == 0
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        wheel.extractall("site")
        packed = {name for name in wheel.namelist() if name.startswith("surehand/")}
    files = (path for path in (ROOT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    assert packed == {path.relative_to(ROOT / "src").as_posix() for path in files}
    done = surehand("call", "reserve", '{"item": "tea"}', env=os.environ | {"PYTHONPATH": "site"})
    assert done.stdout == "11\n"
