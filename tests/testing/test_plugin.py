import sys
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from support import ROOT, python, write

from surehand import Store

SHOP = '''
from datetime import date
from pydantic_settings import BaseSettings
from surehand import Context, Inject, SkillSet, skill

class Mailer:
    def send(self, to):
        return "really sent"

class Keys(BaseSettings):
    shop_key: str

@skill(rate="2/hour")
def mail(to: str, mailer: Inject[Mailer]):
    """Send a mail."""
    return mailer.send(to)

@skill(effect="read", name="日期", cache=60)
def when(day: date, context: Context):
    """Give a day."""
    return f"{day} at {context.local_now():%H:%M%z}"

@skill(effect="read")
def key(keys: Inject[Keys]):
    """Count the key."""
    return len(keys.shop_key)

shop = SkillSet([mail, when, key], store="sqlite:///real.db")
'''


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs pytest on these files. Only a test of what is imported pays for a process of its own."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(sys, "path", [*sys.path])
    entry = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"]["pytest11"]

    def run(files, *options, apart=False):
        write(files, ".")
        options = ["-p", entry["surehand"], f"--basetemp={Path('.temp').absolute()}", *options]
        if apart:
            done = python("-m", "pytest", *options)
            return pytest.RunResult(done.returncode, done.stdout.splitlines(), [], 0)
        # Not with pytester, which unloads all that a test imports. SQLAlchemy does not survive that.
        monkeypatch.delitem(sys.modules, "conftest", raising=False)
        status = pytest.main(options)
        for name in ("conftest", "test_it", "shop"):
            sys.modules.pop(name, None)
        return pytest.RunResult(status, capsys.readouterr().out.splitlines(), [], 0)

    return run


def test_other_projects_pay_nothing_and_see_no_change(run):
    test = """
        import sys

        def test_it(request):
            assert {name for name in sys.modules if "surehand" in name} == {
                "surehand", "surehand.testing", "surehand.testing.plugin"
            }
            assert not {"pydantic", "yaml", "hypothesis"} & sys.modules.keys()
            assert request.fixturenames == ["request"]
    """
    run({"test_it.py": test, "data/cases.yaml": "cases: [1]"}, apart=True).assert_outcomes(passed=1)


def test_the_eval_files_of_other_tools_are_left_alone(run):
    files = {
        "skills.py": "raise SystemExit('imported')",
        "evals/cases.yaml": "cases: [{input: 2 + 2, expect: 4}]",
        "pdf/SKILL.md": "",
        "pdf/evals/evals.json": '{"evals": []}',
        "test_it.py": "import sys\ndef test_it():\n    assert 'surehand.skillset' not in sys.modules",
    }
    run(files, apart=True).assert_outcomes(passed=1)


FOLDERS = {
    "skills/weather/skill.yaml": """
        name: weather
        description: Give the weather in a city.
        effect: read
        parameters: {type: object, properties: {city: {type: string}}, required: [city]}
        examples: ["weather in {city}"]
    """,
    "skills/weather/main.py": """
        from surehand import Inject

        class Sky:
            look = "cloudy"

        def run(city, sky: Inject[Sky]):
            return sky.look
    """,
    "skills/weather/evals/cases.yaml": """
        cases:
          - request: weather in Leeds
            expect: {arguments: {city: Leeds}}
          - request: weather in Leeds
            expect: {result: sunny}
          - {name: a joke, request: tell me a joke, expect: nothing}
    """,
    "skills/pdf/SKILL.md": "---\nname: pdf\ndescription: Merge and split PDF files.\n---\nUse qpdf.",
    "skills/pdf/evals/triggers.json": """
        [{"query": "merge these PDF files", "should_trigger": true},
         {"query": "weather in York", "should_trigger": false}]
    """,
}


def test_each_case_is_a_test_with_its_file_and_line(run):
    result = run(FOLDERS, "-v", "--junitxml=out.xml", "-o", "junit_family=xunit1")
    result.assert_outcomes(passed=4, failed=1)
    result.stdout.fnmatch_lines(
        [
            "skills/pdf/evals/triggers.json::merge these PDF files PASSED*",
            "skills/weather/evals/cases.yaml::weather in Leeds #2 FAILED*",
            'skills/weather/evals/cases.yaml:4: *The result is "cloudy", not "sunny".',
        ]
    )
    assert 'file="skills/weather/evals/cases.yaml" line="3"' in Path("out.xml").read_text("utf-8")  # From zero.
    assert not Path(".surehand").exists()


def test_cases_see_autouse_fakes_and_a_broken_file_names_its_line(run):
    conftest = """
        from types import SimpleNamespace
        import pytest

        @pytest.fixture(autouse=True)
        def sunshine(inject_fake):
            inject_fake("Sky", SimpleNamespace(look="sunny"))
    """
    files = FOLDERS | {"conftest.py": conftest, "skills/weather/evals/more.yaml": "cases:\n  - request: hi\n"}
    result = run(files, "--continue-on-collection-errors")
    result.assert_outcomes(passed=5, errors=1)
    result.stdout.fnmatch_lines(["*more.yaml:2:*expect*"])


def test_a_folder_outside_the_sources_is_run_alone(run):
    files = {name.replace("skills/weather/", ""): text for name, text in FOLDERS.items() if "weather/" in name}
    run(files, "evals/cases.yaml::a joke").assert_outcomes(passed=1)


def test_the_public_module_is_lazy_and_names_its_extra():
    code = "import sys, surehand.testing as t; assert 'pydantic' not in sys.modules\n"
    code += "sys.modules['hypothesis'] = None; t.fuzz"
    assert "surehand[test]. Run" in python("-c", code).stderr


@pytest.mark.parametrize("source", ["shop.py", "shop"], ids=["file", "module"])
def test_the_store_and_fakes_belong_to_one_test(run, monkeypatch, source):
    monkeypatch.setenv("SUREHAND_STORE", "sqlite:///real.db")
    with closing(Store()) as store:
        store.vault.set("SHOP_KEY", "the-real-key-1234")
    before = Path("real.db").read_bytes()
    test = """
        from unittest.mock import Mock
        import pytest
        from shop import Mailer
        from surehand import SkillSet

        @pytest.mark.parametrize("kind", [Mailer, "Mailer"])
        def test_fake(skills, inject_fake, kind):
            fake = inject_fake(kind, Mock(**{"send.return_value": "faked"}))
            assert [skills.call_sync("mail", {"to": "li"}, key="k").value for _ in "12"] == ["faked", "faked"]
            fake.send.assert_called_once_with("li")

        def test_undone(skills):
            assert skills.call_sync("mail", {"to": "li"}, key="k").value == "really sent"

        def test_a_fake_that_nothing_takes(inject_fake):
            with pytest.raises(LookupError, match="They inject.*Mailer"):
                inject_fake("Mailr", None)

        def test_vault(skills, skill_store, monkeypatch, tmp_path):
            assert "SHOP_KEY is not set" in skills.call_sync("key").text
            assert skills.store is skill_store and SkillSet().store.url == skill_store.url

        def test_own_vault(skills, skill_store):
            skill_store.vault.set("SHOP_KEY", "12345678")
            assert skills.call_sync("key").value == 8
    """
    settings = f'[tool.surehand]\nsource = "{source}"\n[tool.pytest.ini_options]\npythonpath = ["."]'
    run({"shop.py": SHOP, "test_it.py": test, "pyproject.toml": settings}).assert_outcomes(passed=6)
    assert Path("real.db").read_bytes() == before and not Path(".surehand").exists()


def test_the_clock_and_the_scripted_model(run):
    test = """
        import asyncio
        from datetime import UTC, datetime
        from surehand import Agent, Context

        def tomorrow(skills, **context):
            return skills.call_sync("日期", {"day": "明天"}, context=Context(**context)).value

        def test_clock(skills, skill_clock):
            assert tomorrow(skills) == "2027-01-05 at 10:00+0000"
            skill_clock.advance(hours=1)
            assert tomorrow(skills) == "2027-01-05 at 11:00+0000"
            assert tomorrow(skills, timezone="Asia/Shanghai") == "2027-01-05 at 19:00+0800"
            assert tomorrow(skills, now=datetime(2020, 1, 1, tzinfo=UTC)) == "2020-01-02 at 00:00+0000"
            skill_clock.set("2027-03-27 23:30", "Europe/London")
            skill_clock.advance(hours=24)
            assert tomorrow(skills) == "2027-03-30 at 00:30+0100"

        def test_the_clock_is_undone():
            assert abs(Context().local_now() - datetime.now(UTC)).total_seconds() < 60

        def test_agent(skills, skill_clock, scripted_model):
            model = scripted_model([("日期", {"day": "明天"}), ("日期", "{'day': '昨天',}")], "Done.")
            answer = Agent(skills, model).run_sync("Go.")
            assert answer.text == "Done." and "mail" in model.tools
            assert sorted(call.value[:10] for call in answer.calls) == ["2027-01-03", "2027-01-05"]
            assert "2027-01-04T10:00" in model.heard[0] and "2027-01-05" in model.heard[1]

        def test_stream(skills, scripted_model):
            async def events():
                model = scripted_model(("mail", {"to": "li"}), OSError("down"))
                return [each async for each in Agent(skills, model).stream("Go.")]

            call, answer = asyncio.run(events())
            assert call.ok and answer.state == "failed"

        def test_too_long(skills, scripted_model):
            Agent(skills, scripted_model("One.", "Two.")).run_sync("Go.")

        def test_too_short(skills, scripted_model):
            Agent(skills, scripted_model()).run_sync("Go.")
    """
    result = run({"skills.py": SHOP, "test_it.py": test})
    result.assert_outcomes(passed=6, errors=2)
    result.stdout.fnmatch_lines(["*never asked for*Two.*", "*asked for more replies than it has*"])


def test_a_crash_is_shown_at_the_handlers_line(run):
    files = {
        "skills/half/skill.yaml": """
            name: half
            description: Divide.
            effect: read
            parameters: {type: object, properties: {n: {type: integer}}, required: [n]}
        """,
        "skills/half/main.py": "def run(n):\n    return 1 / n\n",
        "test_it.py": "from surehand.testing import fuzz\ndef test_it(skills):\n    fuzz(skills)\n",
    }
    result = run(files)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [">*return 1 / n", "skills/half/main.py:2: Zero*", "E*skills.call_sync('half', {'n': 0})"]
    )
