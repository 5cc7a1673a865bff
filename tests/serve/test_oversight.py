"""What approvers and operators see and decide over HTTP, within their tenants."""

import asyncio
import json
import threading
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner
from doors.serving import bearer, serving, signed, until
from support import python, write

from surehand import Approval, Context, SkillSet, skill
from surehand.cli import main
from surehand.serve import create_app

BOSS = ("approver", "operator")
KEY = {"Idempotency-Key": "k"}


@skill(approval=Approval(roles="finance", self_approval=False))
async def refund(amount: int) -> int:
    """Refund."""
    return amount


@skill(timeout=0.01)
async def ship(to: str) -> int:
    """Never end."""
    await asyncio.sleep(60)


def cli(store_url, *arguments):
    done = CliRunner().invoke(main, [*arguments, "--store", store_url])
    assert done.exit_code == 0, done.output
    return done.stdout


def test_tenants_see_and_touch_only_their_own(store_url):
    skills = SkillSet([refund, ship], store=store_url, record=True)
    tenants = ("acme", "globex", None)
    users = {tenant: signed(skills, Context("li", tenant=tenant)) for tenant in tenants}
    roles = ("--role", "approver", "--role", "operator", "--role", "finance")
    acme = bearer(cli(store_url, "tokens", "create", "sun", "--tenant", "acme", *roles).strip())
    everywhere = signed(skills, Context("root", BOSS))
    chart = {"since": (datetime.now(UTC) - timedelta(hours=1)).isoformat()}
    with serving(create_app(skills)) as client:
        made = {}
        for tenant, headers in users.items():
            made[tenant] = (
                client.post("/skills/refund", json={"amount": 1}, headers=headers).json()["error"]["approval_id"],
                client.post("/skills/ship", json={"to": "x"}, headers=headers | KEY).json()["call_id"],
                client.post("/jobs?skill=ship&at=in 2 hours", json={"to": "y"}, headers=headers).json()["value"]["id"],
            )

        for headers, expected in [
            *((users[each], [each]) for each in tenants),
            (acme, ["acme"]),
            (everywhere, tenants),
        ]:
            for path in ("/approvals", "/unknown", "/jobs", "/traces?skill=refund"):
                found = [each.get("records", [each])[0] for each in client.get(path, headers=headers).json()]
                assert sorted(str(each.get("tenant")) for each in found) == sorted(map(str, expected)), path
            assert client.get("/traces/chart", params=chart, headers=headers).json()["whole"]["calls"] == 3 * len(
                expected
            )

        for tenant, (approval, call, job) in made.items():
            responses = [client.get(path, headers=acme) for path in (f"/approvals/{approval}", f"/jobs/{job}")]
            for path in (f"/approvals/{approval}/approve", f"/unknown/{call}/settle", f"/jobs/{job}/cancel"):
                responses.append(client.post(path, json={"happened": False}, headers=acme))
            assert {each.status_code for each in responses} == {200 if tenant == "acme" else 404}
            assert len(client.get(f"/traces?id={call}", headers=acme).json()) == (tenant == "acme")
        assert client.post("/skills/refund", json={"amount": 1}, headers=users["globex"]).status_code == 403
        for path in ("/traces?tenant=globex", "/lint", "/metrics"):
            assert client.get(path, headers=acme).status_code == 403
        assert client.get("/traces?tenant=acme", headers=users[None]).status_code == 403
        assert len(client.get("/traces?tenant=globex", headers=everywhere).json()) == 4
    assert {each["tenant"] for each in json.loads(cli(store_url, "logs", "--tenant", "globex", "--json"))} == {"globex"}


def test_who_may_decide_and_that_the_first_decision_stands():
    skills = SkillSet([refund], store="sqlite:///store.db", record=True)
    li, zhao, qian = (signed(skills, Context(name, ["approver", "finance"])) for name in ("li", "zhao", "qian"))
    with serving(create_app(skills), headers=li) as client:
        path = "/approvals/" + client.post("/skills/refund", json={"amount": 1}).json()["error"]["approval_id"]
        assert "their own" in client.post(f"{path}/approve").json()["detail"]
        assert (
            "finance" in client.post(f"{path}/approve", headers=signed(skills, Context("sun", BOSS))).json()["detail"]
        )
        assert [client.post(f"{path}/deny", headers=zhao).status_code for _ in range(2)] == [200, 200]
        late = client.post(f"{path}/approve", headers=qian)
        assert late.status_code == 409 and "denied by zhao" in late.json()["detail"]
        assert client.post(f"{path}/approve?change=true", headers=qian).status_code == 200
        assert client.post("/skills/refund", json={"amount": 1}).json()["value"] == 1
        assert client.get(path).json().items() >= {"state": "approved", "decided_by": "qian"}.items()
    assert "approved by qian at" in cli("sqlite:///store.db", "logs", "--outcome", "ok")
    assert json.loads(cli("sqlite:///store.db", "logs", "--summary", "--json"))[0]["errors"] == 0


KILLED = '''
import os, sys
from surehand import Context, SkillSet, skill

@skill
def ship(to: str) -> int:
    """Die."""
    os._exit(9)

skills = SkillSet([ship], store=sys.argv[1], record=True)
skills.call_sync("ship", {"to": "x"}, key="k", context=Context("li", tenant="a"))
'''


def test_a_killed_write_has_a_record_that_follows_its_settling(store_url):
    write({"killed.py": KILLED}, ".")
    assert python("killed.py", store_url).returncode == 9
    skills = SkillSet([ship], store=store_url, record=True)
    with skills.store.database.transaction() as connection:
        connection.exec_driver_sql("UPDATE surehand_entries SET lease = 1")  # In place of waiting for it to lapse.
    li = signed(skills, Context("li", tenant="a")) | KEY
    with serving(create_app(skills), headers=signed(skills, Context("sun", BOSS, tenant="a"))) as client:

        def records(**query):
            return [record for trace in client.get("/traces", params=query).json() for record in trace["records"]]

        (call,) = client.get("/unknown").json()
        (record,) = records(id=call["call_id"])
        assert (record["outcome"], record["arguments"], record["user"]) == ("outcome_unknown", {"to": "x"}, "li")
        assert client.post("/skills/ship", json={"to": "x"}, headers=li).status_code == 500
        path = f"/unknown/{call['call_id']}/settle"
        for value in (None, "7", [7]):
            assert client.post(path, json={"happened": True, "value": value}).status_code == 422
        assert client.post(path, json={"happened": False}).status_code == 200
        assert [(each["outcome"], each["settled"]["by"]) for each in records()] == [("failed", "sun")] * 2
    assert "found not to have happened by sun" in cli(store_url, "logs", "--id", call["call_id"])


def test_a_write_that_still_runs_is_not_settled_as_undone():
    go = threading.Event()

    @skill(timeout=0.01)
    def slow() -> None:
        """End when told to."""
        go.wait(60)

    skills = SkillSet([slow], record=True)
    with serving(create_app(skills), headers=signed(skills, Context("sun", BOSS))) as client:
        call_id = client.post("/skills/slow", headers=KEY).json()["call_id"]
        refusal = client.post(f"/unknown/{call_id}/settle", json={"happened": False})
        go.set()
        assert refusal.status_code == 409 and "still running" in refusal.json()["detail"]
        until(lambda: client.get(f"/traces?id={call_id}").json()[0]["records"][0]["outcome"] == "ok")
