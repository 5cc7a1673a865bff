import json
import os
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Literal

import pytest
from support import from_fields, write

from surehand import Context, Inject, SkillSet, skill
from surehand.checks.evals import Case, Runner, find_cases, run_case
from surehand.checks.evals.baseline import breaks
from surehand.checks.evals.outcome import holds, wrong_arguments
from surehand.checks.evals.report import accuracy_of
from surehand.folders.problems import FileProblem
from surehand.schema.shape import Shape
from surehand.sharing.scaffold import scaffold


def case(turns, name, arguments=None, context=None, **more):
    turns = (turns,) if isinstance(turns, str) else turns
    return Case("cases.yaml", 1, " / ".join(turns), turns, context or Context(), name, arguments or {}, **more)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def skills(ran):
    @skill(effect="read", examples=["weather in {city}", "weather in {city} {day}"])
    def weather(city: str, day: date | None = None, unit: Literal["C", "F"] = "C") -> dict:
        """Give the weather."""
        ran.append("weather")
        return {"city": city, "sky": "clear"}

    @skill(examples=["set an alarm {at}"], approval=True)
    def alarm(at: datetime) -> None:
        """Set an alarm."""
        ran.append("alarm")

    @skill(effect="idempotent", examples=["switch the lamp off"])
    def lamp() -> None:
        """Switch the lamp off."""
        ran.append("lamp")

    @skill(effect="read", background=True, examples=["crunch the numbers"])
    def crunch() -> None:
        """Crunch the numbers."""
        ran.append("crunch")

    @skill(examples=["sign in with password {password}"])
    def sign_in(password: str) -> None:
        """Sign in."""
        ran.append("sign_in")

    return SkillSet([weather, alarm, lamp, crunch, sign_in], record=True)


async def test_nothing_runs_and_nothing_is_left_behind(skills, ran):
    runner = Runner(skills)
    cases = [
        case("weather in Paris tomorrow", "weather", {"city": "Paris", "day": "2027-01-05", "unit": "C"}),
        case("set an alarm tomorrow at 7am", "alarm", {"at": "2027-01-05T15:00:00+08:00"}),
        case(("set an alarm", "tomorrow at 7am", "yes"), "alarm", {"at": "tomorrow 7am"}, Context(user="li")),
        case("switch the lamp off", "lamp"),
        case("crunch the numbers", "crunch"),
        case("sign in with password hunter22", "sign_in", {"password": "hunter22"}),
        case("tell me a joke", None),
    ]
    outcomes = [each for trials in await runner.run_all(cases, trials=2) for each in trials]
    assert [each.explanation for each in outcomes if not each.passed] == []
    assert "hunter22" not in repr(outcomes)
    skills.close()
    assert not ran and not list(Path().iterdir()) and not list(Path(os.environ["XDG_CONFIG_HOME"]).iterdir())


async def test_a_read_runs_only_for_its_result(skills, ran):
    wanted = case(("weather in Rome", "weather in Paris"), "weather", result={"sky": "clear"})
    assert (await run_case(skills, wanted)).passed and ran == ["weather"]
    outcome = await run_case(skills, replace(wanted, result={"sky": "grey"}))
    assert outcome.checks == {"choice": True, "result": False}
    assert 'The result is {"sky":"clear"}, not {"sky":"grey"}.' in outcome.explanation


@pytest.mark.parametrize(
    ("wrong", "explanation"),
    [
        (case("weather in Paris", "weather", {"city": "Rome"}), 'city is "Paris", not "Rome"'),
        (case("weather in Paris", "alarm"), "Expected alarm, but weather was chosen"),
        (case("set an alarm", None), "Expected nothing, but alarm was chosen"),
        (case("tell me a joke", "lamp"), "nothing was chosen"),
        (case("weather in Paris", "wether"), 'Did you mean "weather"?'),
        (case("weather in Paris", "weather", {"town": None}), "has no parameter 'town'"),
        (case("switch the lamp off", "lamp", result=None), "an eval never runs it"),
    ],
)
async def test_failures_say_why(skills, wrong, explanation):
    outcome = await run_case(skills, wrong)
    assert not outcome.passed and explanation in outcome.explanation


@pytest.mark.parametrize("workflow", [False, True])
async def test_nested_writes_do_not_run_even_if_the_set_was_narrowed(skills, ran, workflow):
    @skill(effect="read", workflow=workflow, examples=["give the briefing"])
    async def briefing(context: Context, greeting: Inject[str]) -> list:
        """Give the briefing."""
        await context.call("alarm", {"at": "tomorrow 7am"}, key="once")
        await context.call("lamp")
        await context.call("crunch")
        await context.submit("weather", {"city": "Oslo"})
        return [greeting, (await context.call("weather", {"city": "Paris"})).value["sky"]]

    narrow = SkillSet([*skills, briefing], provide={str: "hello"}).select(lambda each: each is briefing)
    with narrow.override(str, "fake"):
        outcome = await run_case(narrow, case("give the briefing", "briefing", result=["fake", "clear"]))
    assert outcome.passed, outcome.explanation
    assert ran == ["weather"] and not list(Path().iterdir())


@pytest.mark.parametrize(
    ("schema", "wanted", "got", "is_same"),
    [
        ({"type": "string", "format": "date-time"}, "2027-01-05T08:00:00+08:00", "2027-01-05T00:00:00Z", True),
        ({"type": "string", "format": "date-time"}, "2027-01-05T08:00:00+08:00", "2027-01-05T08:00:00Z", False),
        ({"type": "string", "format": "duration"}, "90 minutes", "PT90M", True),
        ({"type": "string"}, "2027-01-05T08:00:00+08:00", "2027-01-05T00:00:00Z", False),
        ({"type": "string"}, 110, "110", True),
        ({"type": "number"}, "三", 3.0, True),
        ({}, 1, True, False),
        ({"type": "array"}, [1, 2], [2, 1], False),
        ({"type": "array", "uniqueItems": True}, [1, 2], [2, 1], True),
        ({"type": "object", "properties": {"a": {"default": 1}}}, {}, {"a": 1}, True),
        ({"type": "object"}, {}, {"a": 1}, False),
    ],
)
def test_arguments_are_compared_by_meaning(schema, wanted, got, is_same):
    shape = Shape(from_fields({"x": schema})["probe"].schema)
    assert (not wrong_arguments(shape, {"x": wanted}, {"x": got}, Context())) == is_same


def test_results():
    assert holds({"rows": [{"sum": 0.3}]}, {"rows": [{"sum": 0.1 + 0.2, "day": 1}], "more": 2})
    assert not holds({"a": None}, {}) and not holds([1], [1, 2]) and not holds(1, True) and not holds(0.3, 0.3001)


def test_more_trials_do_not_narrow_an_interval():
    once, often = (accuracy_of([[True] * trials] * 8 + [[False] * trials] * 2) for trials in (1, 50))
    assert once == often and (once.value, once.low, once.high, once.cases) == (0.8, 0.4902, 0.9433, 10)


TEXT, NUMBER = {"type": "string"}, {"type": "number"}
NULLABLE = {"anyOf": [TEXT | {"maxLength": 9}, {"type": "null"}]}


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ({"a": TEXT}, {"a": TEXT | {"description": "New."}, "b": TEXT}, None),
        ({"a": {"type": "integer", "minimum": 1}}, {"a": NUMBER}, None),
        ({"a": {"enum": [1]}}, {"a": {"enum": [1, 2]}}, None),
        ({"a": TEXT | {"maxLength": 9}}, {"a": NULLABLE}, None),
        ({"a": NULLABLE}, {"a": NULLABLE | {"description": "New."}}, None),
        ({"a": TEXT}, {"b": TEXT}, "a is gone"),
        ({"a": NUMBER}, {"a": {"type": "integer"}}, "a can no longer be of type number"),
        ({"a": {"enum": [1, 2]}}, {"a": {"enum": [1]}}, "a no longer takes 2"),
        ({"a": TEXT}, {"a": TEXT | {"enum": ["x"]}}, 'a now takes only "x"'),
        ({"a": TEXT}, {"a": NULLABLE}, "a now has maxLength 9"),
        ({"a": TEXT | {"default": "x"}}, {"a": TEXT | {"default": "y"}}, "a has another default"),
        ({"a": {"type": "object"}}, {"a": {"type": "object", "required": ["b"]}}, "a.b is now required"),
        ({"a": {"items": TEXT}}, {"a": {"items": TEXT | {"pattern": "x"}}}, "a[0] has a new pattern rule"),
    ],
)
def test_what_breaks_callers(before, after, cause):
    old, new = (from_fields(fields)["probe"].schema for fields in (before, after))
    assert breaks(old, new) == ([cause] if cause else [])
    assert breaks(old, old) == breaks(new, new) == []


PYTHON = '''
from surehand import skill

@skill(effect="read")
def {0}() -> None:
    """Do {0}."""
'''
GUIDE = "---\nname: pdf\ndescription: Merge and split PDF files.\n---\nUse qpdf."
TRIGGERS = [{"query": "merge these PDF files", "should_trigger": True}, {"query": "do north", "should_trigger": False}]


async def test_finds_each_file_with_its_own_skill():
    files = {
        "north.py": PYTHON.format("north"),
        "south.py": PYTHON.format("go_south"),
        "evals/south.yml": "cases: [{request: do south, expect: {arguments: {}}}]",
        "pdf/SKILL.md": GUIDE,
        "pdf/evals/triggers.json": json.dumps(TRIGGERS).encode("utf-16"),
        "pdf/evals/evals.json": '{"skill_name": "pdf", "evals": [{"prompt": "trigger"}]}',
        "pdf/evals/sample.json": '{"pages": 3}',
    }
    skills = SkillSet.load(write(files))
    cases = find_cases(skills)
    assert [(each.skill, each.avoid) for each in cases] == [("go_south", None), ("pdf", None), (None, "pdf")]
    assert [each.skill for each in find_cases(skills, "skills/pdf")] == ["pdf", None]
    outcomes = [trials[0] for trials in await Runner(skills).run_all(cases[1:])]
    assert [(each.passed, each.chosen) for each in outcomes] == [(True, "pdf"), (True, "north")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"query": "a", "should_trigger": "false"}]', "true or false"),
        ('[{"Query": "a", "should_trigger": true}]', "needs a query"),
        ('[{"query": "a", "should_trigger": true},', "triggers.json:1"),
    ],
)
def test_a_broken_trigger_file_is_not_passed_over(text, cause):
    with pytest.raises(FileProblem, match=cause):
        find_cases(SkillSet.load(write({"pdf/SKILL.md": GUIDE, "pdf/evals/triggers.json": text})))


async def test_the_clock_is_the_cases_and_never_the_machines(skills, monkeypatch):
    monkeypatch.setenv("SUREHAND_TIMEZONE", "America/Lima")
    late = datetime.fromisoformat("2030-06-01T23:30:00+08:00")
    for now, day in ((None, "2027-01-05"), (late, "2030-06-02"), (late + timedelta(hours=1), "2030-06-03")):
        outcome = await run_case(skills, case("weather in Paris tomorrow", "weather", context=Context(now=now)))
        assert outcome.arguments["day"] == day


@pytest.mark.parametrize("names", [["count"], ["字数统计"], ["my-skill.v2", "查天气", "send_email"]])
async def test_new_skills_pass(names):
    for name in names:
        scaffold(name, Path("skills"))
    skills = SkillSet.load("skills")
    outcomes = await Runner(skills).run_all(find_cases(skills))
    assert len(outcomes) == 4 * len(names) and not [each for (each,) in outcomes if not each.passed]
