import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from skills_ref import read_properties, validate
from support import echo, surehand, write

from surehand import Skill, SkillSet
from surehand.sharing.export import ExportRefused, export_skills

SHOP = '''
from datetime import date
from typing import Literal
from pydantic import BaseModel
from surehand import skill

class Line(BaseModel):
    item: str
    count: int

@skill(name="订单.下单", roles="clerk", version="1.10")
def order(lines: list[Line], day: date, pay: Literal["it's cash", "card"], note: str = "") -> str:
    """Place an order."""
    return f"{lines[0].count} {day} {pay}"
'''
PDF = "---\nname: pdf\ndescription: Use when: asked\nother: [1]\n---\nFill it."


def shell(command, **options):
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path}
    done = subprocess.run(["sh", "-c", command], capture_output=True, encoding="utf-8", env=env, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def follow(file, **options):
    [command] = re.findall(r"^```sh\n(.*?)^```$", Path(file).read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return json.loads(shell(command, **options))


def made(name, description="Echo.", **options):
    return Skill.from_schema(name=name, description=description, parameters={}, handler=echo, **options)


def export(skills, **options):
    return export_skills(skills, skills, Path("out"), sources=["skills"], **options)


def test_the_command_in_the_file_works_in_a_moved_project():
    write({"my skills/shop.py": SHOP, "my skills/pdf/SKILL.md": PDF, "pyproject.toml": ""}, "project")
    arguments = ("export", "-s", ".", "--to", "../.agents/skills", "--json")
    assert "needs a --role: clerk" in surehand(*arguments, "订单.下单", cwd="project/my skills").stderr
    order, _ = json.loads(surehand(*arguments, "--role", "clerk", cwd="project/my skills").stdout)
    Path("project").rename("moved")
    file = Path("moved/my skills", order["file"]).resolve()
    assert "Valid" in shell("agentskills validate " + file.parent.name, cwd=file.parent.parent)
    assert follow(file, cwd="moved") == "1 2027-01-31 it's cash"
    assert follow("moved/.agents/skills/pdf/SKILL.md", cwd="moved")["text"] == "Fill it."


def test_a_file_outside_the_project_works_from_anywhere():
    write({"skills/pdf/SKILL.md": PDF}, "it's here")
    assert surehand("export", "pdf", "--to", "../home", cwd="it's here").returncode == 0
    assert follow("home/pdf/SKILL.md")["text"] == "Fill it."


def test_any_name_and_description_is_valid():
    names = ["a_b", "a-b", "a.b", "A_B", "查天气", "查时间", "_", "-x y", "n" * 128, "a---b", "1", "null"]
    texts = ['a --- b ----: "c" #d\\', "<b>\x1b\u2028😀", "长" * 2000, "Run !`date` or\n```!\ndate\n```"]
    skills = [made(name, texts[at % 4], version="1---", use_when="asked") for at, name in enumerate(names)]
    files = export(skills)
    assert len(set(files.values())) == len(names) and files["a-b"].parent.name == "a-b"
    for file in files.values():
        assert validate(file.parent) == [] and re.fullmatch("[a-z0-9-]+", file.parent.name)
        assert not re.search("!`|```!", file.read_text("utf-8").split("\n---\n")[1])
    assert read_properties(files["a_b"].parent).description == f"{texts[0]} Use when: asked"
    assert [each.version for each in SkillSet.load("out")] == ["1---"] * len(names)
    assert export(skills) == files


def test_local_edits_are_kept():
    file = export([made("a")])["a"]
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))  # As git may check it out.
    export([made("a", "Newer.")])
    assert "Newer." in file.read_text()
    for edited in (file.read_text() + "Mine.", "Mine."):
        file.write_text(edited)
        with pytest.raises(ExportRefused, match="--force"):
            export([made("b"), made("a")])
        assert file.read_text() == edited and not Path("out/b").exists()
    export([made("a")], force=True)
    assert "Mine." not in file.read_text()


def test_a_skill_is_never_replaced_by_its_own_export():
    with pytest.raises(ExportRefused, match="own file"):
        export(list(SkillSet.load(write({"pdf/SKILL.md": PDF}, "out"))), force=True)
    assert Path("out/pdf/SKILL.md").read_text() == PDF
