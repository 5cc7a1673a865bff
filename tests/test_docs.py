"""The manual's examples run, each page top to bottom in a process and a folder of its own.

A block that follows `<!-- not run -->` is left out, and one that follows `<!-- file: NAME -->` is saved as that file.
In a `console` block each `$ surehand ...` line is run, and the lines under it must appear in its output.
"""

import re
import shlex
from pathlib import Path

import pytest
from support import ROOT, python

BLOCK = re.compile(r"(?:<!-- (not run|file: \S+) -->\n+)?^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])
RUNNER = """
import ast, asyncio, sys
code = compile(open(sys.argv[1], encoding="utf-8").read(), "page", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
if (waiting := eval(code, globals())) is not None:
    asyncio.run(waiting)
"""


def run_console(text):
    for command, shown in re.findall(r"^\$ (surehand .*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        done = python("-m", *shlex.split(command, comments=True))
        printed = " ".join((done.stdout + done.stderr).split())
        assert done.returncode == 0 or (done.returncode == 1 and shown), printed
        for piece in re.split(r"\n|\.\.\.", shown):
            assert " ".join(piece.split()) in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    text, program = page.read_text("utf-8"), []
    for mark, language, block in BLOCK.findall(text):
        if mark.startswith("file: "):
            file = Path(mark.removeprefix("file: "))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(block, "utf-8")
        elif not mark and language == "python":
            program.append(block)
        elif not mark and language == "console":
            run_console(block)
    if program:
        Path("page.txt").write_text("\n".join(program), "utf-8")
        done = python("-c", RUNNER, "page.txt")
        assert done.returncode == 0, done.stderr


def anchors(page):
    """The page's headings, as GitHub turns them into fragments."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text("utf-8")))
        for path, fragment in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (fragment and fragment not in anchors(target)):
                broken.append(f"{page.name}: {path}#{fragment}")
    assert not broken, "\n".join(broken)


def test_the_demo():
    done = python("-X", "utf8", ROOT / "examples/demo.py")
    assert done.returncode == 0, done.stderr
    repaired, refused, talked, reminded = re.split(r"^\d\. .*", done.stdout, flags=re.MULTILINE)[1:]
    assert '"East China" → "华东"' in repaired and "T04:00" in refused and "T16:00" in refused
    first, second = re.findall(r"surehand .*?(\d{4}-\d\d-\d\d 至 [\d-]+).*?(华.)", talked)
    assert (first[1], second[1]) == ("华东", "华南") and first[0] == second[0]
    assert len(set(re.findall(r"job (\w+)", reminded))) == 1 and "replayed" in reminded
    assert reminded.count("To: zhangsan@example.com") == 1 and not list(Path().iterdir())


def test_the_reference_is_current():
    done = python(ROOT / "scripts/reference.py", "--check")
    assert done.returncode == 0, done.stderr
