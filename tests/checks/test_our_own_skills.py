"""The skills that we hand out pass our own checks."""

import json
import re
from pathlib import Path

from checks.in_process import command
from support import python

from surehand import SkillSet, bundled
from surehand.bundled._stand_in import StandIn
from surehand.checks.evals import find_cases

ONLINE = {"weather_query", "web_search", "fetch_webpage", "ask_expert", "summarize_text", "research_and_summarize"}


def passing(*arguments):
    done = command(*arguments)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_bundled_skills_pass_lint():
    assert "15 tools" in passing("lint", "--strict", "-s", "surehand.bundled")


def test_the_bundled_skills_use_only_public_names():
    """Their folders are no packages, so import-linter does not see them."""
    files = [file for file in Path(bundled.__file__).parent.rglob("*.py") if "tests" not in file.parts[-2:]]
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    assert set(re.findall(r"(?:from|import) surehand\.(\w+)", source)) == {"bundled"}


def test_the_bundled_skills_pass_their_evals_and_ask_no_service(monkeypatch):
    with StandIn(lambda request: (500, {})) as server:
        for name in ("OPEN_METEO_BASE_URL", "OPEN_METEO_GEOCODING_URL", "QWEATHER_API_HOST", "SERPER_BASE_URL"):
            monkeypatch.setenv(name, server.url)
        report = json.loads(passing("eval", "--json", "-s", "surehand.bundled"))
    assert report["confusion"].keys() >= ONLINE and not server.requests


def test_no_case_would_have_a_model_ask_a_service():
    """With a model, the reads of a conversation's earlier turns really run."""
    with SkillSet.load("surehand.bundled") as skills:
        assert {len(case.turns) for case in find_cases(skills) if case.skill in ONLINE} == {1}


def test_a_new_skill_passes_both():
    passing("new", "order_status")
    assert "No findings" in passing("lint", "--strict")
    assert json.loads(passing("eval", "--json"))["cases"]


def test_with_no_extras_each_bundled_skill_names_the_install_command():
    script = """
import os, sys
for name in "httpx2 httpcore2 mpmath icalendar openpyxl pydantic_ai dbos".split():
    sys.modules[name] = None
os.environ |= {"SUREHAND_MODEL": "openai:any", "SMTP_HOST": "localhost", "SMTP_FROM": "a@example.com"}
with open("contacts.csv", "w", encoding="utf-8") as file:
    file.write("Ann,ann@example.com")
from surehand import Context, SkillSet
later = "tomorrow at 9am"
with SkillSet.load("surehand.bundled") as skills:
    for name, extra, arguments in [
        ("calculator", "bundled", {"expression": "sin(1)"}),
        ("weather_query", "bundled", {"city": "Paris"}),
        ("web_search", "bundled", {"query": "tea"}),
        ("fetch_webpage", "bundled", {"url": "https://tea.invalid"}),
        ("research_and_summarize", "bundled", {"topic": "tea"}),
        ("sales_report", "bundled", {}),
        ("create_calendar_event", "bundled", {"title": "Tea", "start": later}),
        ("ask_expert", "agent", {"question": "Why?"}),
        ("summarize_text", "agent", {"text": "Tea."}),
        ("schedule_reminder_email", "jobs", {"recipient_email": "Ann", "body": "Tea", "send_at": later}),
    ]:
        error = skills.call_sync(name, arguments, context=Context(session_id=name)).error
        assert f"surehand[{extra}]. Run" in error.message and not error.retryable, (name, error)
"""
    done = python("-c", script)
    assert done.returncode == 0, done.stderr
