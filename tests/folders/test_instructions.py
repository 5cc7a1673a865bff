import json
import os
from pathlib import Path

import pytest
from support import write

from surehand import Limits, SkillSet
from surehand.folders.instructions import is_instructions, read_front_matter
from surehand.secrets.redaction import learn

PDF = "---\nname: pdf\ndescription: 填写 PDF forms.\n---\n\n# Steps\n\n---\nFill it.\n"
SCRIPT = "import os, sys; print(sys.argv[1:], input(), os.getenv('UNASKED')); sys.exit('bad page')"


def load(files=None, **options):
    return SkillSet.load(write({"pdf/SKILL.md": PDF} | (files or {})), **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_activation(encoding):
    saved = PDF.replace("\n", "\r\n").encode(encoding)
    skills = load({"pdf/SKILL.md": saved, "pdf/references/表.md": "一\r\n".encode(encoding), "pdf/.env": "A=1"})
    [pdf], tools = skills, skills.tools("openai")
    assert (pdf.description, pdf.effect, pdf.origin[1], is_instructions(pdf)) == ("填写 PDF forms.", "read", 2, True)
    folder = str(Path("skills/pdf").absolute())
    body = "# Steps\n\n---\nFill it."
    assert skills.call_sync("pdf").value == {"text": body, "folder": folder, "files": ["references/表.md"]}
    for name in ("references/表.md", "references\\表.md", f"{folder}/references/表.md"):
        assert skills.call_sync("pdf", {"file": name}).value == {"text": "一\n"}
    assert skills.tools("openai") == tools and "Fill it" not in str(tools)


@pytest.mark.parametrize(
    ("head", "name", "description"),
    [
        ("name: other\ndescription: Use when: asked", "other", "Use when: asked"),
        ("description: One: two\n  three: four\n# a note\nname: 010", "010", "One: two three: four"),
        ("description:\n  Use when: asked", "pdf", "Use when: asked"),
        ("description: First\n使用: 第二行", "pdf", "First"),
        ("description: old\ndescription: |\n  a\n  b", "pdf", "a\nb"),
        ("description: [Beta] Fills\nallowed-tools: [Read, Bash]\nargument-hint: [a] [b]", "pdf", "[Beta] Fills"),
        ('description: "Say "hi" to it"', "pdf", 'Say "hi" to it'),
        ("Name: Fill Forms\nDescription: a --- b", "Fill Forms", "a --- b"),
        ("name：表单\ndescription:填写", "表单", "填写"),
        ("name:\ndescription: >-\n\tFolded\n\ttext", "pdf", "Folded text"),
    ],
)
def test_front_matter_as_people_type_it(head, name, description):
    [found] = load({"pdf/SKILL.md": f"\n--- \n{head}\n---".encode()})
    assert (found.name, found.description) == (name, description)


@pytest.mark.parametrize("description", ["Fine.", "Not: fine."])
@pytest.mark.parametrize("version", ["version: 1.10", "metadata: {version: 1.10}"])
def test_options(description, version):
    head = f"description: {description}\n{version}\nwhen_to_use: asked\ndisable-model-invocation: yes\nother: [1]"
    skills = load({"pdf/SKILL.md": f"---\n{head}\n---\n"})
    assert (skills["pdf"].version, skills["pdf"].use_when, skills.tools("openai")) == ("1.10", ("asked",), [])
    found = read_front_matter("skills/pdf/SKILL.md")
    assert (found.fields["other"], found.lines["other"], len(found.slips)) == ([1], 6, description.count(":"))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("# Steps", 1, "must begin"),
        ("---\nname: a\n", 1, "no closing"),
        ("---\nname: a\ndescription:\n---", 3, "needs a description"),
        (f"---\ndescription: a\nname: {'a' * 200}\n---", 3, "1 to 128"),
        ("---\n" + "a: b\n" * 20_000 + "---", 2, "longer than"),
        ("---\ndescription: 表单\n---".encode("gbk"), 2, "UTF-8"),
    ],
    ids=range(6),
)
def test_a_broken_file_is_reported(text, line, cause):
    [problem] = load({"bad/SKILL.md": text}).problems
    assert problem.line == line and cause in problem.cause


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_only_the_folders_own_text_is_read():
    files = {"pdf/.env": "private", "pdf/.git/config": "private", "pdf-2/notes": "private", "pdf/a.md": "a"}
    skills = load(files | {"pdf/logo.png": b"\x89PNG\r\n\x1a\n\0", "pdf/big.txt": b"a" * (2**20 + 1)})
    for link, target in {"out": "../pdf-2/notes", "up": "..", "env": ".env", "b.md": "a.md", "loop": "loop"}.items():
        Path("skills/pdf", link).symlink_to(target)
    assert skills.call_sync("pdf").value["files"] == ["a.md", "b.md", "big.txt", "logo.png"]
    assert skills.call_sync("pdf", {"file": "b.md"}).value == {"text": "a"}
    os.mkfifo("skills/pdf/pipe")
    outside = ["../pdf-2/notes", "../absent", str(Path("skills/pdf-2/notes").absolute()), "out", "up/pdf-2/notes"]
    codes = dict.fromkeys([*outside, ".env", "env", ".git/config", "loop/../out"], "forbidden")
    codes |= dict.fromkeys(["c.md", "a\0", "a" * 5000, "loop"], "not_found")
    codes |= {"logo.png": "failed", "pipe": "failed", "big.txt": "too_large"}
    results = {name: skills.call_sync("pdf", {"file": name}) for name in codes}
    assert {name: result.error and result.error.code for name, result in results.items()} == codes


@pytest.mark.parametrize("budget", [500, 16_000])
def test_long_text_is_paged_and_nothing_is_lost(budget):
    learn("key-0123456789-of-the-pages")
    body = '步骤 "one"\\\n' * 1500 + "key-0123456789-of-the-pages " * 700 + "end"
    files = {f"pdf/references/{number:03}-{'n' * 30}.md": "" for number in range(150)}
    skills = load(files | {"pdf/SKILL.md": f"---\ndescription: d\n---\n{body}"}, limits=Limits(text=budget))

    def read(arguments):
        while arguments is not None:
            told = json.loads(skills.call_sync("pdf", arguments).text)
            assert "shortened" not in told
            yield told["value"]["text"]
            arguments = told["value"].get("next")

    assert "".join(read({})) == body.replace("key-0123456789-of-the-pages", "[redacted]")
    listed = "".join(read(skills.call_sync("pdf").value["all_files"])).split()
    assert listed == ["SKILL.md", *(name.removeprefix("pdf/") for name in files)]
    assert skills.call_sync("pdf", {"offset": 10**6}).error.code == "invalid_arguments"


def test_scripts_run_only_where_allowed(monkeypatch):
    monkeypatch.setenv("UNASKED", "1")
    files = {"pdf/scripts/fill.py": SCRIPT, "pdf/scripts/data.txt": "", "pdf/other.py": "", "outside.txt": ""}
    for scripts in (False, ["pdf-2"], "pdf-2"):
        assert [each.name for each in load(files, scripts=scripts)] == ["pdf"]
    skills = load(files, scripts=["pdf"])
    runner = skills[skills.call_sync("pdf").value["run_scripts_with"]]
    assert (runner.effect, is_instructions(runner)) == ("write", False)
    arguments = {"script": "scripts/fill.py", "arguments": ["a b", "$(id)"], "input": "表"}
    value = skills.call_sync(runner.name, arguments, key="k").value
    assert (value["exit_status"], value["stderr"].strip()) == (1, "bad page")
    assert value["stdout"].strip() == "['a b', '$(id)'] 表 None"
    assert skills.call_sync(runner.name, arguments, key="k").replayed
    for script in ("other.py", "scripts/../other.py", "../outside.txt", "scripts", "scripts/data.txt"):
        assert skills.call_sync(runner.name, {"script": script}).error.code == "forbidden"


@pytest.mark.parametrize("above", ["<!-- Generated. -->\n", "\n<!--\n---\nname: no\n---\n-->\n\n<!-- b -->\n"])
def test_comments_above_the_front_matter(above):
    (found,) = SkillSet.load(write({"x/SKILL.md": (above + PDF).encode()}))
    assert (found.name, found.origin[1]) == ("pdf", above.count("\n") + 2)


@pytest.mark.parametrize("script", ["scripts/fill.py", "scripts.fill", "python -m scripts.tool"])
def test_a_script_imports_its_own_package(script):
    code = "import sys, core, scripts.a\nfrom . import b\nimport c\nprint(__name__, sys.argv[1:])"
    files = {"SKILL.md": PDF, "core/__init__.py": "", "scripts/fill.py": code, "scripts/tool/__main__.py": code}
    files |= {f"scripts/{name}.py": "" for name in ("a", "b", "c", "tool/b", "tool/c")}
    skills = SkillSet.load(write(files, "skills/pdf"), scripts=True)
    result = skills.call_sync("pdf-script", {"script": script, "arguments": ["-m"]})
    assert result.value == {"exit_status": 0, "stdout": "__main__ ['-m']\n", "stderr": ""}
