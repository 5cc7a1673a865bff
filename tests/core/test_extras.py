"""The core does without the extras, and what needs one says how to get it."""

import importlib.metadata
import json
import re
import shlex
import sys
from email import message_from_bytes
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from support import ROOT, python, write

from surehand.core.extras import how_to_install

WITHOUT_SEARCH = """
import json, sys
sys.modules.update(dict.fromkeys(["numpy", "Stemmer", "pycrfsuite"]))
from datetime import UTC, datetime
from click.testing import CliRunner
from surehand import Store
from surehand.cli import main
from surehand.store.records import Filter

Store().records.chart(Filter(), datetime.now(UTC), 60, 3)
commands = ["--help", "call a", "lint", "lint --ignore SH102", "find a", "chat"]
print(json.dumps([CliRunner().invoke(main, each, catch_exceptions=False).output for each in commands]))
"""


def test_without_search_all_works_or_names_its_extra():
    write({f"{name}/SKILL.md": f"---\nname: {name}\ndescription: Handles things.\n---\nRead me." for name in "ab"})
    done = python("-c", WITHOUT_SEARCH)
    assert done.returncode == 0, done.stderr
    usage, called, linted, ignoring, found, chatted = json.loads(done.stdout)
    assert "find" in usage and "Read me." in called
    assert "SH201" in linted and "surehand[search]. Run" in linted and "SH002" not in ignoring
    assert "surehand[search]. Run" in found and "surehand[dialogue]. Run" in chatted


def test_the_command_names_the_extras_packages_and_never_ours(monkeypatch):
    builder = WheelBuilder(str(ROOT))
    built = message_from_bytes(builder.config.core_metadata_constructor(builder.metadata).encode())
    monkeypatch.setattr(importlib.metadata, "requires", lambda _: built.get_all("Requires-Dist"))
    names = {}
    for extra in built.get_all("Provides-Extra"):
        words = shlex.split(how_to_install(extra).partition(" Run: ")[2])
        assert sys.executable in words
        names[extra] = {re.match(r"[\w-]*", word)[0] for word in words}
        assert names[extra].isdisjoint({"surehand", "pydantic"})
    assert all("numpy" in names[extra] for extra in ("search", "dialogue", "embed", "mcp", "serve", "agent"))
    compiled = [Requirement(each) for each in built.get_all("Requires-Dist") if each.startswith("python-crfsuite")]
    assert not any(each.marker.evaluate({"extra": "serve", "python_version": "3.15"}) for each in compiled)
    assert all("python-crfsuite" in names[extra] for extra in ("dialogue", "test", "all"))


def test_nothing_says_to_install_surehand_by_name():
    files = [*ROOT.glob("*.md"), *Path(ROOT, "docs").rglob("*.md"), *Path(ROOT, "src").rglob("*.py")]
    by_name = re.compile(r"""(pip install|uv add|uvx|pipx \w+) (-\S+ )*['"]?surehand\b""")
    assert [file for file in files if by_name.search(file.read_text("utf-8"))] == []
