import json
import os
from pathlib import Path

import pytest
from support import write

from surehand.sharing.adding import RECORD, add
from surehand.sharing.archive import Archive, File
from surehand.sharing.paths import SharingError

OLD = {"a/same": "1", "a/changed": "1", "a/old/dropped": "1", "b/only": "1"}
NEW = {"a/same": "1", "a/changed": "2", "a/fresh": "2"}
MANIFEST = "{name: pay, description: Pay., parameters: {}}"


def adding(files, name="team", folders=None):
    return add(Archive(name, folders, {path: File(text.encode()) for path, text in files.items()}), Path("skills"))


def contents():
    files = [file for file in Path("skills").rglob("*") if file.is_file() and file.name != RECORD]
    return {file.relative_to("skills").as_posix(): file.read_text() for file in files}


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refused(cause, *arguments, **options):
    before = everything()
    with pytest.raises(SharingError, match=cause):
        adding(*arguments, **options)
    assert everything() == before


def test_an_upgrade_keeps_what_is_local():
    adding(OLD)
    write({"a/same": "edited", "a/mine": "mine"})
    assert adding(NEW).kept == ["a/same"]
    assert contents() == NEW | {"a/same": "edited", "a/mine": "mine"}
    assert not Path("skills/b").exists()
    again = adding(NEW)
    assert (again.added, again.updated, again.removed) == ([], [], set())
    refused("a/same was edited", NEW | {"a/same": "3"})


def test_an_archive_of_some_skills_leaves_the_others():
    adding(OLD)
    adding(NEW, folders=["a"])
    assert contents() == NEW | {"b/only": "1"}
    assert adding(NEW).removed == {"b/only"}


@pytest.mark.parametrize("path", ["a/changed", "a/old/dropped", "a/fresh", "a/FRESH", "a/fresh/inner"])
def test_one_local_file_in_the_way_stops_all(path):
    adding(OLD)
    write({path: "mine"})
    refused(path.removesuffix("/inner"), NEW)


def test_archives_do_not_disturb_one_another():
    adding({"helpers.py": "1", "shared": "1"})
    refused("another archive, 'team'", {"helpers.py": "2"}, name="other")
    adding({"shared": "1", "own": "1"}, name="other")
    adding({"helpers.py": "2"})
    assert contents() == {"helpers.py": "2", "shared": "1", "own": "1"}


def test_a_file_can_become_a_folder_or_change_its_case():
    for files in ({"a/x": "1"}, {"a/x/y": "1"}, {"A/x/y": "1"}, {"A/x": "1"}, {"A/X": "1"}):
        adding(files)
        assert contents() == files


@pytest.mark.parametrize(("link", "target"), [("a", "../outside"), ("a/x", "../../outside/x"), ("a/x", "../../none")])
def test_nothing_is_written_through_a_link(link, target):
    write({"x": "1"}, "outside")
    Path("skills", link).parent.mkdir(parents=True)
    Path("skills", link).symlink_to(target)
    refused("is a link", {"a/x": "2"})


def test_a_record_cannot_remove_what_is_outside():
    write({"../outside": "1", RECORD: json.dumps({"team": {"../outside": File(b"1").sha256}})})
    adding(NEW)
    assert Path("outside").exists()
    write({RECORD: "<<<<<<< HEAD"})
    refused("damaged", NEW)


def test_no_skill_takes_the_place_of_a_local_one():
    refused("at its top", {"skill.yaml": MANIFEST})
    write({"team/pay/skill.yaml": MANIFEST, "team/pay/main.py": ""})
    refused("same name", {"a/skill.yaml": MANIFEST, "a/main.py": ""})
    refused("folder of another skill", {"team/pay/json.py": ""})
    refused("hidden inside", {"team/skill.yaml": MANIFEST.replace("pay", "x"), "team/main.py": ""})


def test_no_code_runs():
    code = "open('ran', 'w')"
    write({"mine.py": code})
    adding({"a/skill.yaml": MANIFEST} | dict.fromkeys(["a/main.py", "__init__.py", "top.py", "setup.py"], code))
    assert not Path("ran").exists()


@pytest.mark.parametrize("failing", range(5))
def test_a_failure_midway_is_undone(failing, monkeypatch):
    adding(OLD)
    before, rename, calls = everything(), os.rename, iter(range(99))

    def flaky(*paths):
        if next(calls) == failing:
            raise PermissionError
        rename(*paths)

    monkeypatch.setattr(os, "rename", flaky)
    with pytest.raises(PermissionError):
        adding(NEW)
    assert everything() == before
