"""Manifests as people and platforms write them, and edit them while a set is running."""

import json
from pathlib import Path

import pytest
from support import surehand, write

from surehand import DefinitionError, SkillSet

ECHO = "def run(**arguments): return arguments"
YAML = "name: a\ndescription: Do it.\neffect: read\nparameters: {}\n"
NOTES = "---\nname: notes\ndescription: Take notes.\n---\n"
INTENTS = {"skill_name": "w", "description": "Do it.", "intents": [{"name": "search"}]}


def intent(main=ECHO, top=None, **keys):
    manifest = INTENTS | {"intents": [{"name": "search"} | keys]} | (top or {})
    return SkillSet.load(write({"w/skill.json": json.dumps(manifest), "w/main.py": main}))


@pytest.mark.parametrize(
    ("slot", "schema"),
    [
        ({"values": [{"value": "北京", "synonyms": ["帝都"]}]}, {"type": "string", "enum": ["北京"]}),
        ({"values": [{"id": "1", "name": {"value": "Oslo"}}]}, {"type": "string", "enum": ["Oslo"]}),
        ({"enum": [1, 2]}, {"type": "integer", "enum": [1, 2]}),
        ({"type": "@line", "values": [110]}, {"type": "string", "enum": ["110"]}),
        ({"default": False}, {"type": "boolean", "default": False}),
        ({"type": "@sys.number-integer"}, {"type": "integer"}),
        ({"type": ["int", "null"]}, {"type": ["integer", "null"]}),
        ({"description": None, "default": None, "enum": []}, {"type": "string"}),
    ],
)
def test_slots_of_platforms(slot, schema):
    assert intent(slots=[{"name": "x"} | slot])["search"].parameters["properties"]["x"] == schema


def test_other_spellings():
    slots = [{"name": "a", "required": "true"}, {"name": "b", "mandatory": 1}, {"name": "c", "type": "int"}]
    skills = intent(slots=slots, optional_params=["c"], samples=["find {a}"], version=1.5)
    search = skills["search"]
    assert (search.parameters["required"], search.examples, search.version) == (["a", "b"], ("find {a}",), "1.5")
    assert search.parameters["properties"]["c"] == {"type": "integer"}


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        ({"aproval": True}, 'Did you mean "approval"'),
        ({"requiredParams": ["a"]}, 'Did you mean "required_params"'),
        ({"guard": "check"}, "cannot have a guard"),
        ({"description": {"en": "Do it."}}, "one text"),
        ({"required_params": ["ctiy"], "intents": [{"name": n, "slots": ["city"]} for n in "ab"]}, 'mean "city"'),
    ],
)
def test_a_slip_lifts_no_restriction(top, cause):
    with pytest.raises(DefinitionError, match=cause):
        intent(top=top)


@pytest.mark.parametrize("line", ["from re import search", "import re as search", "search = 5"])
def test_a_namesake_of_the_intent_is_not_its_handler(line):
    assert intent(f"{line}\n{ECHO}", slots=["x"]).call_sync("search", {"x": "y"}).value == {"x": "y"}


def test_a_slot_of_text_is_converted_to_its_annotation():
    skills = intent("def search(days: int = 1): return days", slots=["days"])
    assert skills.call_sync("search", {"days": "3"}).value == 3
    assert skills.call_sync("search", {"days": "many"}).error.code == "invalid_arguments"


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"w/skill.json": json.dumps(INTENTS), "w/SKILL.md": NOTES}, ["search"]),
        ({"w/config.json": '{"skill_name": "notes"}', "w/SKILL.md": NOTES}, ["notes"]),
        ({"team/w.json": json.dumps(INTENTS), "team/notes/SKILL.md": NOTES}, ["search", "notes"]),
        ({"w.json": json.dumps(INTENTS | {"tags": ["evals"]})}, ["search"]),
        ({"w.json": json.dumps(INTENTS).replace("skill_name", "skillName")}, ["search"]),
        ({"w/manifest.json": json.dumps(INTENTS).replace("skill_name", "name")}, ["search"]),
    ],
)
def test_no_manifest_is_missed(files, names):
    assert [each.name for each in SkillSet.load(write(files))] == names


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("a.yaml", YAML, "Rename this file"),
        ("a/a.yaml", YAML, "Rename this file"),
        ("w.json", str(INTENTS), "Write quotes"),
        ("w.json", "// Ours\n" + json.dumps(INTENTS), "no comments"),
        ("a/skill.yaml", f"```yaml\n{YAML}```", "Remove the lines"),
        ("a/skill.yaml", YAML.replace(": ", "：", 2), "not with ："),
        ("a/skill.yaml", YAML.replace(": ", ":\xa0", 1), "no-break"),
        ("a/skill.yaml", YAML.replace("{}", "\n\xa0\xa0type: object"), "no-break"),
        ("a/skill.yaml", YAML + "required: [x]", "Indent it under parameters"),
    ],
)
def test_the_cause_is_named(file, text, cause):
    [problem] = SkillSet.load(write({file: text.encode(), "notes/SKILL.md": NOTES})).problems
    assert cause in problem.cause


def test_a_loop_of_links_is_reported_and_leads_no_pack_outside():
    write({"notes/SKILL.md": NOTES})
    Path("private.txt").write_text("private")
    for link, target in {"loop": "loop", "out": "../../private.txt", "via": "loop/../out"}.items():
        Path("skills/notes", link).symlink_to(target)
    Path("skills/loop.json").symlink_to("loop.json")
    assert [each.cause for each in SkillSet.load("skills").problems] == ["The link leads nowhere."]
    assert json.loads(surehand("pack", "notes", "-o", "a.zip", "--json").stdout)["files"] == ["notes/SKILL.md"]


@pytest.mark.parametrize(
    "edit",
    [
        {"a/skill.yaml": YAML + "requires: [absent]"},
        {"a/skill.yml": YAML},
        {"0-copy/skill.yaml": YAML, "0-copy/main.py": "def run(): return 'copy'"},
        {"w/skill.json": ""},
        {"loose.json": ""},
    ],
)
def test_a_bad_edit_keeps_the_last_good_skills(edit):
    files = {"a/skill.yaml": YAML, "a/main.py": ECHO, "w/skill.json": json.dumps(INTENTS), "w/main.py": ECHO}
    files |= {"loose.json": json.dumps(INTENTS).replace("search", "loose"), "loose.py": ECHO}
    skills = SkillSet.load(write(files))
    write(edit)
    skills.reload()
    assert {each.name: skills.call_sync(each.name).value for each in skills} == {"a": {}, "search": {}, "loose": {}}
    assert len(skills.problems) == 1


def test_exports_are_not_loaded_back():
    write({"a/skill.yaml": YAML, "a/main.py": ECHO, ".agents/skills/notes/SKILL.md": NOTES})
    assert surehand("export", "a", "--to", "skills/.agents/skills").returncode == 0
    skills = SkillSet.load("skills")
    assert (len(skills), skills.call_sync("a").value, skills.problems) == (2, {}, [])
    assert "load twice" in surehand("export", "--to", "skills/out").stderr


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_python_in_utf_16_is_named(encoding, caplog):
    skills = SkillSet.load(write({"a/skill.yaml": YAML, "a/main.py": ECHO.encode(encoding)}))
    assert skills.call_sync("a").error.code == "internal"
    assert f"{Path('skills/a/main.py').resolve()}:1: " in caplog.text and "Save it as UTF-8" in caplog.text
    with pytest.raises(DefinitionError, match=r"top\.py:1: .*Save it as UTF-8"):
        SkillSet.load(write({"top.py": ECHO.encode(encoding)}))


def test_importing_every_name_adds_no_skill():
    mine = "from surehand import *\n@skill(description='Do it.')\ndef mine() -> int: return 1"
    assert [each.name for each in SkillSet.load(write({"mine.py": mine}))] == ["mine"]


def with_line(line):
    start = YAML.replace("parameters: {}\n", "") if line.startswith("parameters") else YAML
    return SkillSet.load(write({"a/skill.yaml": start + line, "a/main.py": ECHO, "notes/SKILL.md": NOTES}))


@pytest.mark.parametrize(
    ("line", "number"),
    [
        ("parameters:\n  properties:\n    fruit:\n      enum: [苹果，香蕉]", 7),
        ("parameters: {properties: {a: {type: array, items: {enum: [1， 2]}}}}", 4),
        ("parameters: {required: [a，b]}", 4),
        ("parameters: {properties: {a: {enum: [x], x-aliases: {x: [甲，乙]}}}}", 4),
        ("tags: [甲，乙]", 5),
        ("roles: [clerk，boss]", 5),
        ("guard: [{allow: {to: [甲，乙]}}]", 5),
    ],
)
def test_a_full_width_comma_in_a_list_of_names(line, number):
    (problem,) = with_line(line).problems
    assert (Path(problem.file).name, problem.line) == ("skill.yaml", number) and "full-width comma" in problem.cause


@pytest.mark.parametrize(
    "line",
    [
        'tags: ["甲，乙"]',
        "tags: [甲，乙, 丙]",
        "tags:\n- 甲，乙",
        "examples: [你好，查天气]",
        "use_when: [下雨，或下雪]",
        "metadata: {tags: [甲，乙]}",
    ],
)
def test_a_full_width_comma_that_may_be_meant(line):
    assert not with_line(line).problems
