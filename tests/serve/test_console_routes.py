import os
import re
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from doors.serving import bearer, client_for, serving, signed, until
from support import ROOT, surehand, write

from surehand import Context, SkillSet, Store, Workflow, skill
from surehand.dialects import DIALECTS
from surehand.errors import ERROR_CODES
from surehand.serve import create_app
from surehand.store.records import MODEL

CONSOLE = ROOT / "src/surehand/serve/console"
START = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=3)
OPERATOR = Context(user="sun", roles="operator")


@skill(effect="read", examples=["今天天气怎么样"])
def weather() -> str:
    """Give the weather."""
    return "晴"


@skill(effect="read", roles="clerk", examples=["仓库的天气"])
def vault() -> str:
    """Give the weather in the vault."""
    return "干"


def record(number, trace, user="li", skill="weather", outcome="ok", minute=None):
    return {
        "call_id": f"c{number}",
        "trace_id": trace,
        "timestamp": (START + timedelta(minutes=number if minute is None else minute)).isoformat(),
        "user": user,
        "skill": skill,
        "repairs": [],
        "outcome": outcome,
        "duration_ms": number,
    }


def test_traces_are_whole_paged_once_each_and_private(store_url):
    skills = SkillSet([weather], store=store_url)
    run = [record(1, "run", skill=MODEL), record(2, "run", outcome="timeout"), record(9, "run", skill=MODEL)]
    others = [record(3, "run", "ann"), record(4, "nobody's", None), *(record(n, f"t{n}", minute=5) for n in (5, 6, 7))]
    skills.store.records.write([*run[:2], *others, run[2], *(record(n, "long", "wei") for n in range(10, 130))])
    operator, anonymous = signed(skills, OPERATOR), create_app(skills, login=lambda _: Context())
    with serving(create_app(skills), headers=signed(skills, Context(user="li"))) as client:

        def traces(headers=None, **query):
            return client.get("/traces", params=query, headers=headers).raise_for_status().json()

        seen = traces(limit=1)
        while page := traces(limit=1, before=seen[-1]["number"]):
            seen += page
        assert [each["id"] for each in seen] == ["run", "t7", "t6", "t5"]
        assert [(each["size"], each["records"]) for each in traces(outcome="error")] == [(3, run)]
        assert traces(id="c3") == traces(id="nobody's") == traces(skill="\0") == traces(before=2**53 - 1) == []
        assert [each["size"] for each in traces(operator)] == [120, 4, 1, 1, 1, 1]
        assert [len(traces(operator, **query)[0]["records"]) for query in ({}, {"id": "long"})] == [100, 120]
        for path, query in [("/traces", {}), ("/traces/chart", {"since": START.isoformat()})]:
            assert client.get(path, params=query | {"user": "ann"}).status_code == 403
            assert client.get(path, params=query, headers={"Authorization": ""}).status_code == 401
    with serving(anonymous) as client:
        assert client.get("/traces").status_code == 403


def test_only_an_operator_sees_where_an_exception_was_raised():
    skills = SkillSet([weather])
    plain, raised = record(1, "t", outcome="internal"), {"type": "KeyError", "file": "/srv/main.py", "line": 3}
    skills.store.records.write([plain | {"exception": raised}])
    operator = signed(skills, OPERATOR)
    with serving(create_app(skills), headers=signed(skills, Context(user="li"))) as client:
        assert client.get("/traces").json()[0]["records"] == [plain]
        assert client.get("/traces", headers=operator).json()[0]["records"][0]["exception"] == raised


def test_charts_count_calls_and_not_turns(store_url):
    skills = SkillSet([weather], store=store_url)
    calls = [record(n, f"t{n}", outcome="ok" if n % 10 else "failed") for n in range(1, 101)]
    skills.store.records.write([*calls, record(5, "t", skill=MODEL), record(6, "u", "ann"), record(180, "late")])
    query = {"since": START.isoformat(), "seconds": 3600, "steps": 3}
    with serving(create_app(skills), headers=signed(skills, Context(user="li"))) as client:
        chart = client.get("/traces/chart", params=query).json()
        assert chart["whole"] == {"calls": 100, "errors": 10, "p50_ms": 50, "p95_ms": 95}
        assert [tuple(step.values()) for step in chart["steps"]] == [
            (59, 5, 30, 57),
            (41, 5, 80, 98),
            (0, 0, None, None),
        ]
        everybodys = client.get("/traces/chart", params=query, headers=signed(skills, OPERATOR)).json()
        assert everybodys["whole"]["calls"] == 101


def test_search_steps_and_findings_keep_to_the_callers_roles():
    skills = SkillSet([weather, vault])
    flow = Workflow({"a": {"skill": "weather"}, "b": {"skill": "vault", "when": "steps.a"}})
    skills.add(flow.skill(skills, name="both", description="Do both."))
    clerk = signed(skills, Context(user="ann", roles="clerk"))
    with serving(create_app(skills), headers=signed(skills, Context(user="li"))) as client:
        for headers, found, second in [({}, {"weather"}, None), (clerk, {"weather", "vault"}, "vault")]:
            assert set(client.get("/search?q=天气", headers=headers).json()) == found
            step = client.get("/skills/both", headers=headers).json()["steps"][1]
            assert (step["skill"], step["after"], step["when"]) == (second, ["a"], "steps.a")
        assert client.get("/lint").status_code == 403
        assert "both" in {each["skill"] for each in client.get("/lint", headers=signed(skills, OPERATOR)).json()}


def test_only_the_consoles_own_files_are_public():
    with serving(create_app(SkillSet([weather]))) as client:
        policy = client.get("/").headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert client.get("/console/traces/page.js").headers["Content-Type"].startswith("text/javascript")
        for name in ("..%2F__init__.py", "%2E%2E/http/app.py", "traces", "%00.js"):
            assert client.get(f"/console/{name}").status_code == 404


def test_the_console_has_words_in_both_languages_and_knows_every_code_and_dialect():
    table = (CONSOLE / "words.js").read_text("utf-8")
    words = {key: pair for key, *pair in re.findall(r'^  "?([\w -]+)"?: \[\s*"(.+)",\s+"(.+)",?\s*\]', table, re.M)}
    scripts = "".join(file.read_text("utf-8") for file in CONSOLE.rglob("*.js"))
    assert {*re.findall(r'\bt\("([\w -]+)"', scripts), *ERROR_CODES} <= words.keys()
    for english, chinese in words.values():
        assert set(re.findall(r"\{\d\}", english)) == set(re.findall(r"\{\d\}", chinese))
    assert all(f'["{dialect}", ' in scripts for dialect in DIALECTS)
    assert all(code in (CONSOLE / "traces/page.js").read_text("utf-8") for code in ERROR_CODES)


SKILLS = '''
from surehand import skill

@skill(roles="clerk")
def pay() -> None:
    """Pay."""
'''


@contextmanager
def dev():
    """A client of `surehand dev`, signed in with the code that it handed to the browser."""
    opened = Path("opened").absolute()
    opened.write_text("")
    write({"browser.py": f"import sys; open({str(opened)!r}, 'w').write(sys.argv[1])"}, ".")
    line = [sys.executable, "-m", "surehand", "dev", "--port", "0"]
    with subprocess.Popen(line, env=os.environ | {"BROWSER": f"{sys.executable} browser.py %s"}) as process:
        try:
            port, code = re.fullmatch(r"http://127.0.0.1:(\d+)/#code=(\w+)", until(opened.read_text)).groups()
            with client_for(port) as client:
                assert client.get("/me", headers=bearer(code)).status_code == 401
                wrong, first, again = (client.post("/sign-in", headers={"X-Code": each}) for each in ("0", code, code))
                assert (wrong.status_code, again.status_code) == (403, 403)
                client.headers = bearer(first.json()["token"])
                yield client
        finally:
            process.terminate()
    assert process.returncode == 0


def test_dev_opens_the_browser_with_a_one_time_code_for_a_token_of_that_process_alone():
    write({"shop.py": SKILLS})
    with dev() as client:
        assert client.get("/me").json()["roles"] == ["approver", "clerk", "operator"]
        write({"shop.py": SKILLS.replace("clerk", "manager")})
        until(lambda: client.get("/me").json()["roles"] == ["approver", "manager", "operator"])
        assert client.post("/skills/pay").json()["ok"]
        assert client.get("/me", headers=bearer("other")).status_code == 401
        store = Store()
        assert store.tokens.all() == []
        assert client.get("/me", headers=bearer(store.tokens.create(Context(user="li"))[1])).json()["roles"] == []
        taken = surehand("dev", "--no-browser", "--port", client.base_url.port)
        assert taken.returncode == 1 and "--port" in taken.stderr and "#code" not in taken.stderr
    with dev() as later:
        assert later.get("/me", headers=client.headers).status_code == 401
