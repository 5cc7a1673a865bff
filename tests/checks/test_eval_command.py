import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from checks.in_process import command
from providers import provider  # noqa: F401
from support import write

from surehand import Agent, Context, SkillSet

PAY = """
name: pay
version: 1.0.0
description: Pay money.
examples: ["pay {amount} dollars"]
parameters: {properties: {amount: {type: integer}, note: {type: string, default: none}}, required: [amount]}
"""
CASES = "cases:\n  - {request: pay 5 dollars, expect: {arguments: {amount: 5}}}\n"


@pytest.fixture(autouse=True)
def project(own_project):
    main_py = "def run(amount, note):\n    open('paid', 'w').close()"
    write({"pay/skill.yaml": PAY, "pay/main.py": main_py, "pay/evals/cases.yaml": CASES})


def run(*arguments, status=0):
    done = command("eval", *arguments)
    assert done.exit_code == status, done.output
    return done.output


def edit(file, old, new):
    path = Path("skills/pay", file)
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def add_case(request, expect):
    edit("evals/cases.yaml", "cases:\n", f"cases:\n  - {{request: {json.dumps(request)}, expect: {expect}}}\n")


def test_a_configured_model_is_used_only_when_asked_for(provider, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SUREHAND_MODEL", "m")
    monkeypatch.setenv("SUREHAND_BASE_URL", provider.url)
    assert "not a model's accuracy" in run() and not provider.requests
    assert "Target: the model m." in run("--live") and len(provider.requests) == 3
    assert [each.name for each in Path().iterdir()] == ["skills"]


def test_record_and_replay(provider, monkeypatch):  # noqa: F811
    monkeypatch.setenv("OPENAI_API_KEY", "sk-stand-in-0123456789")
    file = "skills/pay/evals/replies.json"
    run("--model", "openai:m", "--base-url", provider.url, "--trials", "2", "--record", file)
    assert "sk-stand-in" in provider.requests[0][1] and "sk-stand-in" not in Path(file).read_text("utf-8")
    monkeypatch.delenv("OPENAI_API_KEY")
    report = json.loads(run("--replay", file, "--json"))
    assert (report["target"]["kind"], report["target"]["model"]) == ("replay", "openai:m")
    assert len(report["cases"][0]["trials"]) == len(provider.requests) == 2

    assert "not other" in run("--replay", file, "--model", "other", status=1)
    add_case("good morning", "nothing")
    assert "lacks a reply for this case" in run("--replay", file, status=1)
    edit("skill.yaml", "Pay money", "Send money")
    assert "stale. The description of pay changed." in run("--replay", file, status=1)


def test_baseline(provider):  # noqa: F811
    add_case("remit five", "{skill: pay}")
    run("--save-baseline", "base.json", status=1)
    output = run("--baseline", "base.json", "--junit", "out.xml")
    assert "failed before" in output and "No description, schema or model changed." in output
    assert ElementTree.parse("out.xml").find("testsuite").get("skipped") == "1"
    output = run("--baseline", "base.json", "--model", "m", "--base-url", provider.url)
    assert "1 fixed" in output and "The model changed from none to m." in output

    edit("skill.yaml", "{type: integer}", "{type: number}")
    assert "The schema of pay changed. That breaks no caller." in run("--baseline", "base.json")
    edit("skill.yaml", "{type: number}", "{type: integer, maximum: 9}")
    assert "version stayed 1.0.0: amount now has maximum 9." in run("--baseline", "base.json", status=1)
    edit("skill.yaml", "1.0.0", "2.0.0")
    assert "its version went to 2.0.0" in run("--baseline", "base.json")

    edit("skill.yaml", "examples", "patterns: (?P<amount>9)|dollars|remit\n#")
    edit("skill.yaml", "maximum: 9", "maximum: 4")
    output = run("--baseline", "base.json", status=1)
    assert "1 regressed" in output and "The description of pay changed." in output


def test_users_text_stays_text():
    text = "<script>alert(1)</script> \x1b[31m [/bold] ]]> & 你好"
    add_case(text, "{skill: pay}")
    output = run("--html", "out/eval.html", "--junit", "out/eval.xml", status=1)
    assert "\x1b" not in output and "[/bold]" in output

    suite = ElementTree.parse("out/eval.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite.find("testcase").get("name") == text.replace("\x1b", "\ufffd")

    page, tags, texts = HTMLParser(), [], []
    page.handle_starttag, page.handle_data = lambda tag, attributes: tags.extend([tag, *dict(attributes)]), texts.append
    page.feed(Path("out/eval.html").read_text("utf-8"))
    assert text in texts and "Confusion" in texts and not {"script", "src", "href"} & set(tags)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--live"], 2, "No model is configured"),
        (["--model", "openai:m"], 1, "needs OPENAI_API_KEY"),
        (["--baseline", "gone.json"], 1, "Make it with --save-baseline"),
        (["--replay", "skills/pay/skill.yaml"], 1, "not a file that --record wrote"),
        (["add", "nope"], 1, "No call or trace 'nope'"),
    ],
)
def test_mistakes(arguments, status, message, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert message in run(*arguments, status=status)


def test_no_cases_and_broken_skills_do_not_pass():
    Path("skills/pay/evals/cases.yaml").unlink()
    assert "There are no cases" in run(status=1)
    write({"other/skill.yaml": "name: other"})
    assert "could not be loaded" in run(status=1)


def test_an_agents_call_becomes_a_case(provider):  # noqa: F811
    with SkillSet.load("skills") as skills:
        agent, context = Agent(skills, "m", base_url=provider.url), Context(session_id="s")
        first = agent.run_sync("pay 5 dollars", context=context)
        second = agent.run_sync("1e3", context=context)
    text = Path(run("add", first.calls[0].call_id, "--timezone", "Asia/Shanghai").strip()).read_text("utf-8")
    assert "request: pay 5 dollars" in text and "amount: 5" in text and "+08:00" in text and "note" not in text
    assert "2 of 2 cases passed" in run()
    assert "exists already" in run("add", first.calls[0].call_id, status=1)
    text = Path(run("add", second.trace_id).strip()).read_text("utf-8")
    assert "- pay 5 dollars\n  - '1e3'" in text and "expect: nothing" in text


def test_a_plain_call_needs_its_request():
    with SkillSet.load("skills", record=True) as skills:
        id = skills.call_sync("pay", {"amount": "7"}).call_id
    assert "--request" in run("add", id, status=1)
    run("add", id, "--request", "pay 7 dollars")
    run("add", id, "--request", "good morning", "--expect", "nothing", "--to", "skills/evals")
    assert "3 of 3 cases passed" in run()
