import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import pytest
from mail_server import mail_server

from surehand import Context, Jobs, SkillSet

ANN = Context(user="ann", timezone="Asia/Shanghai")


@pytest.fixture
def inbox(monkeypatch):
    with mail_server(monkeypatch) as inbox:
        yield inbox


@pytest.fixture
def skills():
    with SkillSet.load("surehand.bundled") as skills:
        yield skills


def schedule(skills, key=None, **changes):
    arguments = {"recipient_email": "张三", "body": "开会", "send_at": "明天上午9点"} | changes
    return skills.call_sync("schedule_reminder_email", arguments, context=ANN, key=key)


def listed(skills, context=ANN):
    return [job["id"] for job in skills.call_sync("job_status", context=context).value["jobs"]]


@contextmanager
def worker():
    command = [sys.executable, "-m", "surehand", "worker", "-s", "surehand.bundled"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("is running jobs" in line for line in process.stderr)
            yield
        finally:
            process.kill()


def test_a_reminder_is_one_job_that_its_user_can_list_and_cancel(inbox, skills):
    first, again = schedule(skills, "k").value, schedule(skills, "k").value
    assert first == again and first["send_at"].endswith("T09:00:00+08:00") and "No worker" in first["warning"]
    assert (first["recipient_email"], first["subject"]) == ("zhangsan@example.com", "提醒通知")
    assert listed(skills) == [first["job_id"]] and listed(skills, Context(user="bob")) == []
    assert skills.call_sync("cancel_job", {"id": first["job_id"]}, context=ANN).value["state"] == "cancelled"


def test_what_could_not_be_sent_is_refused_at_once(inbox, skills, monkeypatch):
    assert schedule(skills, recipient_email="x@example.com").error.code == "forbidden"
    for change in [
        {"recipient_email": "李四"},
        {"subject": "a\nb"},
        {"send_at": "2020-01-01 09:00"},
        {"send_at": "明天4点"},
    ]:
        assert schedule(skills, **change).error.code == "invalid_arguments"
    for name in ("SMTP_PASSWORD", "SMTP_HOST"):
        monkeypatch.delenv(name)
        with SkillSet.load("surehand.bundled") as unready:
            assert f"{name} is not set" in schedule(unready).error.message
    assert listed(skills) == []


def test_each_reminder_arrives_once_through_a_kill_and_a_restart(inbox, skills):
    inbox.faults["DATA"], jobs = ["hang"], Jobs(skills)
    assert listed(skills) == []
    with worker():
        cut_off = schedule(skills, body="cut off", send_at="in 3 seconds").unwrap()
        ends = time.monotonic() + 60
        while not inbox.messages:  # The server has it, and the worker dies before it hears so.
            assert time.monotonic() < ends
            time.sleep(0.02)
        waiting, struck_off = (
            schedule(skills, recipient_email=to, send_at="in 3 seconds").unwrap() for to in ("张三", "Ann Lee")
        )
    Path("contacts.csv").write_text("张三,zhangsan@example.com", "utf-8")
    with worker():
        ended = [jobs.wait_sync(each["job_id"], timeout=60) for each in (cut_off, waiting, struck_off)]
    assert [job.state for job in ended] == ["outcome_unknown", "done", "failed"] and ended[2].error.code == "forbidden"
    assert [message.get_content() for message in inbox.messages] == ["cut off", "开会"]
    assert cut_off["warning"] == "" and ended[1].started >= datetime.fromisoformat(waiting["send_at"])
