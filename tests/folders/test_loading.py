import shutil
import time
from pathlib import Path

import pytest
from support import surehand, write

from surehand import SkillSet


def folder(name, more="", main="def run(): return 1", at=None):
    manifest = f"name: {name}\ndescription: Probe.\nparameters: {{}}\n{more}"
    return {f"{at or name}/skill.yaml": manifest, f"{at or name}/main.py": main}


def names(skills):
    return [each.name for each in skills]


def test_listing_imports_nothing_and_folders_never_collide():
    main = "import helpers\nopen(helpers.NAME, 'a').write('x')\ndef run(): return helpers.NAME"
    helpers = {"a/helpers.py": "NAME = 'a'", "team/b/helpers.py": "NAME = 'b'"}
    skills = SkillSet.load(write(folder("a", main=main) | folder("b", main=main, at="team/b") | helpers))
    skills.tools("openai")
    assert not Path("a").exists()
    merged = SkillSet()
    merged.merge(skills, prefix="x")
    assert [skills.call_sync("a").value, skills.call_sync("b").value, merged.call_sync("x_a").value] == ["a", "b", "a"]
    assert Path("a").read_text() == "x"
    assert names(SkillSet.load("skills/a")) == names(SkillSet.load("skills/a/skill.yaml", "skills/a")) == ["a"]


def test_broken_folders_are_reported_and_the_others_load(caplog):
    files = folder("good") | folder("bad", "effect: [") | folder("good", at="twin") | {"lost/main.py": ""}
    files |= folder("x", at=".git/x") | folder("x", at="node_modules/x") | folder("x", at="good/examples/x")
    skills = SkillSet.load(write(files | {"plain.py": "from surehand import skill\n@skill\ndef plain(): 'P.'"}))
    assert names(skills) == ["plain", "good"]
    assert {Path(each.file).parent.name for each in skills.problems} == {"bad", "twin", "lost"}
    assert all(str(problem) in caplog.text for problem in skills.problems)
    listed = surehand("list")
    assert ("good" in listed.stdout, "skill.yaml:1: The name 'good'" in listed.stderr, listed.returncode) == (
        True,
        True,
        1,
    )


def test_links_are_followed_once():
    write(folder("far"), "elsewhere")
    write(folder("near"))
    Path("skills/far").symlink_to("../elsewhere/far")
    Path("skills/loop").symlink_to(".")
    skills = SkillSet.load("skills")
    assert (names(skills), skills.problems) == (["far", "near"], [])


def test_a_package_can_hold_folders(monkeypatch):
    write(folder("a") | {"__init__.py": "", "a/__init__.py": "raise SystemExit"}, "site/shelf_of_skills")
    monkeypatch.syspath_prepend("site")
    assert SkillSet.load("shelf_of_skills").call_sync("a").value == 1


@pytest.mark.parametrize(
    ("requires", "cause"),
    [
        ("[base>=1.9]", None),
        ("{base: 1.10}", None),
        ("[bsae]", 'no such skill. Did you mean "base"?'),
        ("['base>=1,<1.9']", "its version is 1.10"),
        ("{base: ^1.0}", "not a range"),
        ("[top]", "cycle"),
    ],
)
def test_requires(requires, cause):
    files = folder("base", "version: 1.10") | folder("mid", f"requires: {requires}") | folder("top", "requires: mid")
    skills = SkillSet.load(write(files))
    assert names(skills) == (["base"] if cause else ["base", "mid", "top"])
    assert any(cause in problem.cause for problem in skills.problems) if cause else not skills.problems


def test_reload_keeps_the_last_good_version():
    skills = SkillSet.load(write(folder("a") | folder("gone") | folder("unsure", main="def run(): raise OSError")))
    skills.add(SkillSet.load(write(folder("added"), "other"))["added"])
    unsure = skills.call_sync("unsure")
    assert skills.call_sync("a").value == 1
    for broken in ({"a/main.py": "def run(:"}, {"a/skill.yaml": "name: ["}):
        write(broken)
        assert skills.reload()
        assert (skills.call_sync("a").value, len(skills.problems)) == (1, 1)
    shutil.rmtree("skills/gone")
    write(folder("a", main="def run(): return 2") | folder("new") | folder("unsure"))
    assert skills.reload()
    assert (sorted(names(skills)), skills.call_sync("a").value) == (["a", "added", "new", "unsure"], 2)
    assert skills.call_sync("unsure").call_id == unsure.call_id
    assert (skills.reload(), skills.problems) == (False, [])


def returning(name, value, imports=""):
    return f"from surehand import skill\n{imports}\n@skill(effect='read')\ndef {name}():\n 'Probe.'\n return {value}"


@pytest.mark.parametrize(
    ("broken", "blamed"),
    [
        ({"a.py": "def ("}, ["a.py"]),
        ({"a.py": "import no_such_library"}, ["a.py"]),
        ({"_data.py": "N = ("}, ["_data.py"]),
        ({"new.py": "def ("}, ["new.py"]),
        ({"a.py": returning("a", 5, "import _new"), "_new.py": "def ("}, ["_new.py"]),
        ({"a.py": returning("a", "zz.N", "import zz"), "zz.py": "def ("}, ["zz.py"]),
        ({"a.py": "def (", "new.py": "1 / 0"}, ["a.py", "new.py"]),
    ],
)
def test_a_broken_python_file_does_not_hold_back_its_neighbours(broken, blamed):
    good = {"a.py": returning("a", "N", "from _data import N"), "_data.py": "N = 1", "z.py": returning("z", 0)}
    skills = SkillSet.load(write(good))
    write(broken)
    for value in (1, 2):
        write({"z.py": returning("z", value)})
        assert skills.reload()
        assert (skills.call_sync("a").value, skills.call_sync("z").value) == (1, value)
        assert [Path(each.file).name for each in skills.problems] == blamed
    write(dict.fromkeys(broken, "") | good | {"_data.py": "N = 3"})
    assert skills.reload()
    assert (skills.call_sync("a").value, skills.problems) == (3, [])


def test_a_broken_edit_alone_keeps_the_state_and_a_broken_rename_keeps_the_set():
    app = "from surehand import SkillSet\nfrom a import a\nskills = SkillSet([a])"
    counting = returning("a", "next(N)", "N = iter(range(9))")
    skills = SkillSet.load(write({"a.py": counting, "app.py": app}))
    assert skills.call_sync("a").value == 0
    write({"app.py": "def ("})
    assert (skills.reload(), skills.call_sync("a").value) == (True, 1)
    Path("skills/app.py").rename("skills/renamed.py")
    assert (skills.reload(), skills.call_sync("a").value, len(skills.problems)) == (True, 2, 1)


def test_watch_reloads_python_files_too():
    code = "from surehand import skill\nfrom _data import N\n@skill\ndef n():\n 'N.'\n return N"
    skills = SkillSet.load(write({"n.py": code, "_data.py": "N = 1"}))
    with skills.watch(0.01):
        write({"_data.py": "N = 2"})
        ends = time.monotonic() + 20
        while skills.call_sync("n").value != 2 and time.monotonic() < ends:
            time.sleep(0.01)
    write({"n.py": "def ("})
    skills.reload()
    assert (skills.call_sync("n").value, skills.problems[0].line) == (2, 1)
