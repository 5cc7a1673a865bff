"""`surehand add` and `surehand sync`, against real git repositories, folders and zip files."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import write

from surehand import SkillSet
from surehand.cli import main
from surehand.sharing.archive import Archive, File, zipped
from surehand.sharing.git import Repository

TRAP = "open('ran', 'w')"


def instructions(name, body="Do it."):
    return f"---\nname: {name}\ndescription: About {name}.\n---\n{body}\n"


PUBLISHED = {
    "README.md": "Skills.",
    "build.py": TRAP,
    "skills/pdf/SKILL.md": instructions("pdf"),
    "skills/pdf/assets/secrets.yaml": "password: EXAMPLE",
    "skills/pdf/参考/表单.md": "第一行\r\n",
    "skills/.curated/review/SKILL.md": instructions("review"),
    "tools/pay/skill.yaml": "{name: pay, description: Pay., parameters: {}, requires: [pdf]}",
    "tools/pay/main.py": TRAP,
}


def run(*arguments, status=0):
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def git(*arguments):
    command = ["git", "-C", "theirs", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(files):
    write(files, "theirs")
    if not Path("theirs/.git").exists():
        git("init")
    git("add", "--all")
    git("commit", "--message", "Publish")
    return git("rev-parse", "HEAD")


def zip_up(files, name="theirs.zip"):
    with zipfile.ZipFile(name, "w") as bundle:
        for path, text in files.items():
            bundle.writestr(path, text)
    return name


def contents():
    files = [file for file in Path("skills").rglob("[!.]*") if file.is_file()]
    return {file.relative_to("skills").as_posix(): (file.read_bytes(), os.access(file, os.X_OK)) for file in files}


def loaded():
    skills = SkillSet.load("skills")
    assert not skills.problems
    return sorted(skill.name for skill in skills)


@pytest.fixture(params=["git", "folder", "zip"])
def source(request):
    if request.param == "zip":
        return zip_up({f"theirs-main/{path}": text for path, text in PUBLISHED.items()})
    commit(PUBLISHED)
    return f"git+{Path('theirs').absolute().as_uri()}" if request.param == "git" else "theirs"


def test_all_are_added_and_restored_and_no_code_runs(source):
    run("add", source)
    assert loaded() == ["pay", "pdf", "review"]
    added, lock = contents(), Path("surehand.lock").read_text()
    assert added["pdf/参考/表单.md"][0] == "第一行\r\n".encode()
    assert ("pdf/assets/secrets.yaml" in added) == (source != "theirs")
    assert "up to date" in run("add", source).stderr
    shutil.rmtree("skills")
    run("sync")
    assert (contents(), Path("surehand.lock").read_text()) == (added, lock)
    assert not list(Path().rglob("ran"))


def test_by_name_with_what_it_requires(source):
    assert 'Did you mean "pdf"' in run("add", source, "pfd", "review", status=1).stderr
    assert not Path("skills").exists() and not Path("surehand.lock").exists()
    run("add", source, "pay")
    assert loaded() == ["pay", "pdf"]
    run("add", source, "review")
    shutil.rmtree("skills")
    run("sync")
    assert loaded() == ["pay", "pdf", "review"]


def test_a_source_is_not_added_to_itself():
    write({"a/SKILL.md": instructions("a")})
    run("add", ".", status=2)
    assert not Path("surehand.lock").exists()


def test_each_skill_stays_at_its_commit():
    first = commit({"a/SKILL.md": instructions("a", "1"), "a/old.md": "", "b/SKILL.md": instructions("b", "1")})
    git("tag", "--annotate", "--message", "One", "release/1")
    Path("theirs/a/old.md").unlink()
    commit({"a/SKILL.md": instructions("a", "2"), "b/SKILL.md": instructions("b", "2")})
    run("add", "git+theirs@release/1")
    assert json.loads(Path("surehand.lock").read_text())["skills"]["skills"][0]["commit"] == first
    assert json.loads(run("add", "git+theirs", "a", "--json").stdout)["removed"] == ["a/old.md"]
    mixed = contents()
    assert [data[-2:] for data, _ in map(mixed.get, ["a/SKILL.md", "b/SKILL.md"])] == [b"2\n", b"1\n"]
    commit({"a/SKILL.md": instructions("a", "3")})
    shutil.rmtree("skills")
    run("sync")
    assert contents() == mixed
    run("add", f"git+theirs@{first[:8]}", "a")
    assert "a/old.md" in contents()
    assert "no commit" in run("add", "git+theirs@abcdef12", status=1).stderr
    assert "nowhere" in run("add", "git+theirs@nowhere", status=1).stderr


def test_sync_follows_a_lock_that_another_has_changed():
    commit({"a/SKILL.md": instructions("a"), "b/SKILL.md": instructions("b")})
    run("add", "git+theirs")
    shutil.copytree("skills", "mine")
    shutil.rmtree("theirs/b")
    commit({"a/SKILL.md": instructions("a", "New.")})
    run("add", "git+theirs")
    wanted = contents()
    shutil.rmtree("skills")
    Path("mine").rename("skills")
    run("sync")
    assert contents() == wanted
    shutil.rmtree("theirs")
    assert "up to date" in run("sync").stderr


def test_sync_loses_no_edit_and_takes_nothing_that_changed():
    write({"one/SKILL.md": instructions("one"), "two/SKILL.md": instructions("two")}, "theirs")
    run("add", "theirs/one")
    run("add", "theirs/two")
    before = contents()
    write({"two/SKILL.md": instructions("two", "Mine.")})
    assert "edited here" in run("sync", status=1).stderr
    assert contents() != before
    run("sync", "--force")
    assert contents() == before
    shutil.rmtree("skills")
    write({"one/SKILL.md": instructions("one", "Changed.")}, "theirs")
    assert "not what was locked" in run("sync", status=1).stderr
    assert loaded() == ["two"]


def test_the_users_git_settings_run_nothing_and_change_no_byte(monkeypatch):
    write({"a/SKILL.md": instructions("a"), "a/go": "#!/bin/sh\n", ".gitattributes": "* filter=x eol=crlf"}, "theirs")
    Path("theirs/a/go").chmod(0o755)
    commit({})
    here = Path.cwd()
    settings = f'[core]\nautocrlf = true\nhooksPath = {here}/hooks\n[filter "x"]\nsmudge = touch {here}/ran\n'
    write({"config": settings, "hooks/post-checkout": f"#!/bin/sh\ntouch {here}/ran\n"}, ".")
    Path("hooks/post-checkout").chmod(0o755)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(here / "config"))
    monkeypatch.setenv("GIT_DIR", str(here / "project.git"))
    run("add", "git+theirs")
    assert contents()["a/go"] == (b"#!/bin/sh\n", True)
    assert not Path("ran").exists() and not Path("project.git").exists()


def test_a_repositorys_links_bring_nothing_from_this_machine():
    write({"private/SKILL.md": instructions("private"), "notes": "mine"}, ".")
    write({"a/SKILL.md": instructions("a"), "shared.md": "shared"}, "theirs")
    Path("theirs/b").symlink_to(Path("private").absolute())
    Path("theirs/a/notes").symlink_to(Path("notes").absolute())
    Path("theirs/a/shared.md").symlink_to("../shared.md")
    commit({})
    assert run("add", "git+theirs").stderr.count("leads outside") == 2
    assert sorted(contents()) == ["a/SKILL.md", "a/shared.md"]


def test_an_odd_skill_costs_only_itself():
    files = {"x/same/SKILL.md": instructions("same"), "y/same/SKILL.md": instructions("same"), "x/same/a:b": ""}
    files |= {"x/two/SKILL.md": instructions("two", "x"), "y/two/SKILL.md": instructions("two", "y")}
    name = zip_up(
        files | {"bad/SKILL.md": "No front matter.", ".claude/skills/same/SKILL.md": instructions("same", "")}
    )
    notes = run("add", name).stderr
    assert loaded() == ["same"]
    assert "bad/SKILL.md" in notes and "x/two and in y/two" in notes and "a:b" in notes
    assert "by its path" in run("add", name, "two", status=1).stderr
    assert "must begin" in run("add", name, "bad", status=1).stderr
    run("add", name, "y/two")
    assert contents()["two/SKILL.md"][0].endswith(b"y\n")


@pytest.mark.parametrize("prefix", ["", "./", "pdf/", "pdf-main\\"])
def test_a_skill_file(prefix):
    files = {f"{prefix}SKILL.md": instructions("pdf"), f"{prefix}a.md": "", "__MACOSX/._SKILL.md": ""}
    run("add", zip_up(files, "download.skill"))
    assert sorted(contents()) == ["pdf/SKILL.md", "pdf/a.md"]


@pytest.mark.parametrize("path", ["../x", "/x", "a/../../x", "C:/x", "..\\x"])
def test_a_zip_cannot_write_outside(path):
    assert "leads outside" in run("add", zip_up({"SKILL.md": instructions("a"), path: ""}), status=1).stderr


def test_another_source_takes_a_skills_place_only_once_it_is_cleared_away():
    run("add", zip_up({"SKILL.md": instructions("a", "1"), "old.md": ""}, "one.zip"))
    run("add", zip_up({"SKILL.md": instructions("a", "2")}, "two.zip"), status=1)
    shutil.rmtree("skills/a")
    run("add", "two.zip")
    run("sync")
    assert sorted(contents()) == ["a/SKILL.md"]


def test_a_packed_archive_is_locked_too_and_keeps_its_paths(monkeypatch):
    files = {"top.py": File(b""), **{f"team/{n}/SKILL.md": File(instructions(n).encode()) for n in "ab"}}
    write({"team.zip": zipped(Archive("team", None, files)), "pyproject.toml": "", "skills/.keep": "", "in/x": ""}, ".")
    with monkeypatch.context() as inside:
        inside.chdir("in")
        run("add", "../team.zip", "a")
    assert sorted(contents()) == ["team/a/SKILL.md"]
    shutil.rmtree("skills")
    run("sync")
    assert sorted(contents()) == ["team/a/SKILL.md"]


@pytest.mark.parametrize(
    ("place", "path"), [("../out", "a/SKILL.md"), (".git/hooks", "a/SKILL.md"), ("skills", "../x")]
)
def test_a_lock_writes_only_among_the_projects_files(place, path):
    run("add", zip_up({"SKILL.md": instructions("a")}))
    text = Path("surehand.lock").read_text()
    Path("surehand.lock").write_text(text.replace('"skills": [', f'"{place}": [').replace("a/SKILL.md", path))
    run("sync", status=1)
    assert not Path("../out").exists() and not Path(".git").exists()


@pytest.mark.parametrize(
    ("address", "url", "ref"),
    [
        ("https://me:token@example.com/a/b.git@v1", "https://example.com/a/b.git", "v1"),
        ("https://token@example.com/a/b", "https://example.com/a/b", None),
        ("ssh://git@example.com/a/b@feature/x", "ssh://git@example.com/a/b", "feature/x"),
        ("git@example.com:a/b.git@v1", "git@example.com:a/b.git", "v1"),
    ],
)
def test_addresses_lose_their_secrets(address, url, ref):
    repository = Repository.parse(f"git+{address}")
    assert (repository.public_url, repository.ref, repository.name, repository.is_path) == (url, ref, "b", False)
