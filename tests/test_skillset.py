import sys
from pathlib import Path

import pytest

from surehand import Context, DefinitionError, Inject, SkillSet, skill

SKILL = "from surehand import skill\n{0}\n@skill\ndef {1}():\n    'Doc.'\n    return {2}\n"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")


@skill(tags="inner")
def inner(label: Inject[str]):
    """Inner."""
    return label


@skill(tags=["outer", "public"])
async def outer(context: Context):
    """Outer."""
    return (await context.call("inner")).value


async def test_a_filtered_set_hides_skills_from_the_model_but_not_from_its_handlers():
    skills = SkillSet([inner, outer], provide={str: "a"})
    public = skills.filter("public")
    assert [each.name for each in public] == ["outer"]
    assert (await public.call("inner")).error.code == "unknown_skill"
    assert (await public.call("outer")).value == "a"
    assert len(skills) == 2


async def test_merged_sets_keep_their_resources_and_their_own_names():
    seen = []

    async def note(call, proceed):
        seen.append(call.name)
        return await proceed(call)

    skills = SkillSet(middleware=[note])
    for label in "ab":
        skills.merge(SkillSet([inner, outer], provide={str: label}), prefix=label)
    assert [(await skills.call(f"{label}_outer")).value for label in "ab"] == ["a", "b"]
    assert seen == ["a_outer", "a_inner", "b_outer", "b_inner"]
    with pytest.raises(DefinitionError, match="a_inner"):
        skills.merge(SkillSet([inner]), prefix="a")


def test_folders_have_their_own_neighbours_and_hide_no_library():
    for name in ("one", "two"):
        write(f"{name}/helpers.py", f"VALUE = '{name}'")
        write(f"{name}/calendar.py", SKILL.format("import calendar, helpers", "get", "helpers.VALUE, calendar.MONDAY"))
        write(
            f"{name}/again.py",
            f"from . import START\nfrom .calendar import get\nfrom {name}.calendar import get as too",
        )
        write(f"{name}/__init__.py", "START = 1")
        write(f"{name}/test_it.py", "raise SystemExit")
    values = [SkillSet.load(name).call_sync("get").to_dict()["value"] for name in ("one", "two")]
    assert values == [["one", 0], ["two", 0]]
    assert "helpers" not in sys.modules


def test_a_file_a_module_and_a_package(monkeypatch):
    write("shop_pack/__init__.py", "")
    write("shop_pack/buying.py", SKILL.format("", "buy", 1))
    write("shop_pack/selling.py", SKILL.format("", "sell", 1))
    monkeypatch.syspath_prepend(Path.cwd())
    assert [each.name for each in SkillSet.load("shop_pack/buying.py")] == ["buy"]
    assert [each.name for each in SkillSet.load("shop_pack.selling")] == ["sell"]
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert [each.name for each in SkillSet.load("shop_pack")] == ["buy", "sell"]


def test_classes_instances_and_a_files_own_set():
    write(
        "skills/classes.py",
        """
import sqlite3
connection = sqlite3.connect(":memory:")
class Base:
    description = "Doc."
    parameters_schema = {}
    def execute(self, parameters):
        return getattr(self, "value", self.name)
class Plain(Base):
    name = "plain"
class Configured(Base):
    name = "configured"
    def __init__(self, value):
        self.value = value
configured = Configured(7)
""",
    )
    write(
        "skills/wired.py",
        """
from surehand import Inject, SkillSet, skill
@skill
def wired(n: Inject[int]):
    "Doc."
    return n
skills = SkillSet([wired], provide={int: 5})
""",
    )
    skills = SkillSet.load("skills")
    assert {each.name: skills.call_sync(each.name).value for each in skills} == {
        "wired": 5,
        "plain": "plain",
        "configured": 7,
    }
    assert SkillSet.load("skills", provide={int: 6}).call_sync("wired").value == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\ndef broken(:\n", r"bad\.py:2: SyntaxError"),
        ("\nimport not_installed\n", r"bad\.py:2: ModuleNotFoundError"),
        ("from surehand import skill\n@skill\ndef f(): pass\n", r"bad\.py:2: Skill 'f': It has no description"),
        ("x = 1\n", "no skill"),
    ],
)
def test_a_broken_source_names_the_place(text, message):
    write("bad.py", text)
    with pytest.raises(DefinitionError, match=message):
        SkillSet.load("bad.py")


async def test_a_skill_that_was_filtered_out_moves_with_those_that_call_it():
    @skill(tags="shown")
    async def outer(context: Context) -> None:
        """Call the other."""
        (await context.call("inner", key="a")).unwrap()

    @skill
    def inner() -> None:
        """Write."""

    shown = SkillSet([outer, inner], "sqlite:///own.db").filter("shown")
    assert (await SkillSet(shown, "sqlite:///outer.db").call("outer")).ok
    assert [file.name for file in Path().glob("*.db")] == ["outer.db"]
