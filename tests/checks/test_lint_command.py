"""`surehand lint`, as a shell and a CI run it."""

import json
import logging

import pytest
from checks.in_process import command
from support import surehand, write

FILES = {
    "tides/skill.yaml": """
        name: tides
        description: Look up the tide table.
        examples: ["{port}涨潮 100%"]
        parameters: {type: object, properties: {q: {type: string}}}
        """,
    "tides/main.py": "print('noise')\ndef run(q=None): ...",
}


def codes(*arguments):
    done = command("lint", "--json", *arguments)
    return done.exit_code, [each["code"] for each in json.loads(done.stdout)["findings"]]


def test_the_log_level_is_put_back(caplog):
    write(FILES)
    caplog.set_level(logging.INFO, "surehand")
    command("lint")
    assert logging.getLogger("surehand").level == logging.INFO


def test_json_has_the_broken_folders_too():
    write(FILES | {"broken/skill.yaml": "name: [\n"})
    done = surehand("lint", "--json")
    broken, write_, *_ = json.loads(done.stdout)["findings"]
    assert (done.returncode, done.stderr) == (1, "noise\n")
    assert (broken["code"], broken["file"], broken["skill"]) == ("SH001", "skills/broken/skill.yaml", None)
    assert (write_["name"], write_["severity"], write_["line"]) == ("silent-write", "warning", 2) and write_["fix"]


@pytest.mark.parametrize("files", [{"a/skill.yaml": "name: [", "b/SKILL.md": "Hello"}, {"code.py": "def ("}])
def test_when_nothing_loads(files):
    write(files)
    assert codes() == (1, ["SH001"] * len(files))


def test_choices_and_exit_status():
    write(FILES)
    settings = '[tool.surehand.lint]\nignore = ["SH204"]\nper-skill = {"tid*" = ["unknown-slot"]}'
    write({"pyproject.toml": settings}, ".")
    assert codes() == (0, ["SH203"])
    assert codes("--select", "SH204,SH203", "--ignore", "sh203", "--strict") == (1, ["SH204"])


def test_a_misspelt_choice_is_refused():
    write(FILES)
    done = command("lint", "--ignore", "rival")
    assert done.exit_code == 2 and 'Did you mean "rivals"' in done.stderr
    write({"pyproject.toml": "[tool.surehand.lint]\nignores = []"}, ".")
    assert 'Did you mean "ignore"' in command("lint").stderr


def test_github_annotations_are_escaped(monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    rival = 'name: "%s"\ndescription: Give waves.\nparameters: {}\nexamples: ["100%%\\n::error::x"]'
    write({"a/skill.yaml": rival % "a", "b,c/skill.yaml": rival % "b", "a/main.py": "", "b,c/main.py": ""})
    annotation, _ = command("lint", "--format", "github", "--select", "SH101").stdout.splitlines()
    assert annotation.startswith("::error file=skills/b%2Cc/skill.yaml,line=4,title=SH101 shared-example::")
    assert '%0ABoth take: "100%25\\n::error::x"%0AFix: ' in annotation
