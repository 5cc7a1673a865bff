import json
import os
from pathlib import Path

import pytest
from support import surehand, write

from surehand import SkillSet
from surehand.sharing import archive
from surehand.sharing.archive import Archive, zipped
from surehand.sharing.packing import Packing
from surehand.sharing.paths import SharingError

KEY = "-----BEGIN PRIVATE " + "KEY-----\n" + "A" * 64
SHOP = "from surehand import skill\nfrom lib.rates import R\n@skill(effect='read')\ndef price():\n 'Price.'\n return R"
INTENTS = {"skill_name": "天气", "description": "查天气", "effect": "read", "intents": [{"name": "weather"}]}


def folder(name, more="", at=None):
    manifest = f"name: {name}\ndescription: Do it.\neffect: read\nparameters: {{}}\n{more}"
    return {f"{at or name}/skill.yaml": manifest, f"{at or name}/main.py": f"def run(): return {name!r}"}


def packing(*names, root="skills"):
    return Packing(Path(root), SkillSet.load(root), names, Path("skills/out.zip"))


def test_every_kind_moves_to_another_project():
    write(folder("a", at="team/a") | {"shop.py": SHOP, "lib/rates.py": "R = 7", "team/a/run.sh": "#!/bin/sh"})
    write({"天气/manifest.json": json.dumps(INTENTS), "天气/main.py": "def weather(): return '晴'"})
    write({"notes/SKILL.md": "---\nname: notes\ndescription: Take notes.\n---\nBe brief."})
    Path("skills/team/a/run.sh").chmod(0o755)
    packed = json.loads(surehand("pack", "-o", "all.zip", "--json").stdout)
    Path("other").mkdir()
    assert "not the archive" in surehand("add", "../all.zip", "--sha256", "00", cwd="other").stderr
    done = surehand("add", "../all.zip", "--sha256", packed["sha256"], "--json", cwd="other")
    assert json.loads(done.stdout)["added"] == packed["files"]
    there = SkillSet.load("other/skills")
    assert [skill.name for skill in there] == [skill.name for skill in SkillSet.load("skills")]
    assert [there.call_sync(name, {}).value for name in ("a", "price", "weather")] == ["a", 7, "晴"]
    assert "Be brief." in there.call_sync("notes", {}).text
    assert [os.access(f"other/skills/team/a/{name}", os.X_OK) for name in ("run.sh", "main.py")] == [True, False]


def test_the_same_files_give_the_same_bytes():
    write(folder("a") | folder("b"))
    Path("skills/out.zip").write_bytes(first := zipped(Archive("x", None, packing().files)))
    os.utime("skills/a/main.py", (1e9, 1e9))
    Path("skills/a/main.py").chmod(0o600)
    assert zipped(Archive("x", None, dict(reversed(packing().files.items())))) == first


def test_named_skills_bring_what_they_require():
    write(folder("a", "requires: [b]") | folder("b", "requires: [c]") | folder("c") | folder("d", "requires: [price]"))
    write({"shop.py": SHOP, "lib/rates.py": "R = 7"})
    assert set(packing("a").files) == {*folder("a"), *folder("b"), *folder("c")}
    with pytest.raises(SharingError, match="'price', which d requires, has no folder"):
        packing("d")
    with pytest.raises(SharingError, match='Did you mean "price"'):
        packing("prize")


def test_skills_in_odd_places():
    write(folder("a", at=".claude/skills/a") | {".claude/settings.json": "{}"})
    Path("skills/b").symlink_to(Path(write(folder("b"), "elsewhere"), "b").absolute())
    assert set(packing().files) == {*folder("a"), *folder("b")}
    assert packing(root="elsewhere/b").folders == ["b"]


def test_what_is_private_stays():
    private = [".env", "prod.env", "tls.key", "id_rsa", "credentials.json", ".git/config", "__pycache__/main.pyc"]
    write(folder("a") | {f"a/{name}": "x" for name in private} | {"a/account.json": json.dumps({"key": KEY})})
    write({"a/env/pyvenv.cfg": "", "a/data/rows.csv": "1", "../outside": "x"})
    links = {"out": "../../outside", "up": "../..", "settings": ".env", "loop": ".", "self": "self", "copy": "data"}
    for name, target in links.items():
        Path("skills/a", name).symlink_to(target)
    os.mkfifo("skills/a/pipe")
    packed = packing()
    assert set(packed.files) == {*folder("a"), "a/data/rows.csv", "a/copy/rows.csv"}
    assert packed.left_out["a/out"] == "a link that leads outside"
    write({"a/main.py": f'KEY = """{KEY}"""'})
    with pytest.raises(SharingError, match="private key"):
        packing()


def test_a_broken_folder_is_not_passed_on():
    write(folder("a") | {"b/skill.yaml": "name: ["})
    done = surehand("pack", "-o", "all.zip")
    assert (done.returncode, "b/skill.yaml" in done.stderr, Path("all.zip").exists()) == (1, True, False)
    assert set(packing("a").files) == set(folder("a"))


def test_limits(monkeypatch):
    write(folder("a") | {"a/big": ""})
    os.truncate("skills/a/big", archive.MOST_BYTES)
    with pytest.raises(SharingError, match="100 MiB"):
        packing()
    monkeypatch.setattr(archive, "MOST_FILES", 0)
    with pytest.raises(SharingError, match="0 files"):
        packing()
