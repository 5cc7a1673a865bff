import pytest
from doors.contract import CLERK, GUEST, Shop
from doors.serving import bearer, command, serving, signed, until
from support import write

from surehand import Context, SkillSet
from surehand.jobs.client import Jobs
from surehand.serve import create_app

SKILLS = '''
import sys
from surehand import Context, skill

@skill(effect="read")
def who(context: Context) -> list:
    """Say who calls, and whether the engine of jobs is loaded."""
    return [context.user, "dbos" in sys.modules]
'''


def test_each_user_has_their_own_jobs(store_url):
    skills = Shop().skills(store_url)
    guest, operator = signed(skills, GUEST), signed(skills, Context(user="sun", roles="operator"))
    with serving(create_app(skills), headers=signed(skills, CLERK)) as client:

        def submit(body, at="明天上午9点"):
            return client.post(
                "/jobs", params={"skill": "pay", "at": at}, content=body, headers={"Idempotency-Key": "k"}
            )

        assert submit("{}").json()["error"]["issues"][0]["field"] == "amount"
        first, again = submit("{amount: '五'}"), submit('{"amount": 5}')
        path = first.headers["Location"]
        assert (first.status_code, again.headers["Location"], submit('{"amount": 6}').status_code) == (202, path, 422)
        job = client.get(path).json()
        assert (job["state"], job["arguments"], job["due"][10:]) == ("scheduled", {"amount": 5}, "T09:00:00+08:00")
        assert [len(client.get("/jobs", headers=each).json()) for each in ({}, operator, guest)] == [1, 1, 0]
        assert client.get(path, headers=guest).status_code == 404
        assert client.post(f"{path}/cancel", headers=guest).status_code == 404
        assert client.post(f"{path}/cancel", headers=operator).json()["state"] == "cancelled"
        assert client.get("/jobs?state=scheduled").json() == []
        assert "limit" in client.get("/jobs?limit=0").json()["detail"]
    with serving(create_app(skills, login=lambda _: Context())) as client:
        assert client.get("/jobs").status_code == 403


@pytest.mark.parametrize("door", ["http", "python"])
def test_the_server_starts_a_worker_with_the_first_job(door):
    write({"shop.py": SKILLS})
    with command() as client:
        client.headers = bearer(client.token)
        assert client.post("/skills/who").json()["value"] == ["owner", False]
        if door == "http":
            assert client.post("/jobs?skill=who").status_code == 202
        else:
            with SkillSet.load("skills") as skills:
                assert Jobs(skills).submit_sync("who", context=Context(user="owner")).ok
        (job,) = until(lambda: client.get("/jobs?state=done").json())
        assert job["result"] == ["owner", True]
    assert client.process.returncode == 0 and "Traceback" not in client.log.read_text("utf-8")
