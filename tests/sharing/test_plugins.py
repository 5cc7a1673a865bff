import json
import os
from pathlib import Path

import pytest
from support import surehand, write


@pytest.fixture
def run():
    """Runs the command where the distribution acme-skills is installed."""
    files = {
        "acme_skills-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: acme-skills\nVersion: 1.0\n",
        "acme_skills-1.0.dist-info/entry_points.txt": "[surehand.skills]\nacme = acme_skills\ngone = acme_gone\n",
        "acme_skills/__init__.py": "open('imported', 'w').close()",
        "acme_skills/sums.py": "from surehand import skill\n@skill(effect='read')\ndef one():\n 'One.'\n return 1",
        "acme_skills/two/skill.yaml": "{name: two, description: Two., effect: read, parameters: {}}",
        "acme_skills/two/main.py": "def run(): return 2",
    }
    site = Path(write(files, "site-packages")).absolute()
    write({"own/skill.yaml": "{name: own, description: Own., parameters: {}}", "own/main.py": "def run(): ..."})
    return lambda *arguments: surehand(*arguments, env=os.environ | {"PYTHONPATH": str(site)})


def names(done):
    return sorted(skill["name"] for skill in json.loads(done.stdout))


def test_a_plugin_is_loaded_only_when_named(run):
    assert names(run("list", "--json")) == ["own"]
    assert not Path("imported").exists()
    Path("pyproject.toml").write_text('[tool.surehand]\nsource = ["skills", "plugin:acme"]')
    assert names(run("list", "--json")) == ["one", "own", "two"]
    assert run("call", "two", "-s", "plugin:acme").stdout == "2\n"


def test_a_missing_plugin(run):
    assert "Installed: acme, gone." in run("list", "-s", "plugin:acne").stderr
    assert "acme_gone" in run("list", "-s", "plugin:gone").stderr
    assert not Path("imported").exists()
