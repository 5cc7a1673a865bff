import asyncio
import json
import subprocess
import sys
import threading

import pytest
from aiosmtpd.controller import Controller
from servers import Postgres, free_port
from support import ROOT, python

from surehand import SkillSet


def test_killed_processes():
    databases = ["sqlite", "postgresql"] if Postgres.programs() else ["sqlite"]
    done = python(ROOT / "benchmarks/faults.py", "--writes", 200, "--kills", 6, "--databases", *databases, timeout=250)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f"| {database} | 200 | 6 |" in done.stdout for database in databases)


# A limit on the size of files makes the kernel refuse writes as a full disk does, and needs no privileges.
FULL_DISK = """
import json, resource
from surehand import SkillSet

room, paid, answers = resource.getrlimit(resource.RLIMIT_FSIZE), [], []

def pay(number: int) -> int:
    "Pay."
    paid.append(number)
    if number == 1:
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, room[1]))
    return number

def send():
    results = [skills.call_sync("pay", {"number": number}, key=str(number)) for number in range(3)]
    answers.append([result.error.code if result.error else result.value for result in results] + [list(paid)])

skills = SkillSet([pay])
send()
resource.setrlimit(resource.RLIMIT_FSIZE, room)
send()
print(json.dumps(answers))
"""


def test_a_disk_that_fills_during_a_write():
    pytest.importorskip("resource")
    done = python("-c", FULL_DISK)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [[0, 1, "unavailable", [0, 1]], [0, 1, 2, [0, 1, 2]]]
    assert "is not recorded yet" in done.stderr


async def test_a_database_that_crashes_during_a_write_and_restarts():
    if not Postgres.programs():
        pytest.skip("PostgreSQL is not installed")
    paid = []

    def pay(number: int) -> int:
        """Pay."""
        paid.append(number)
        if number == 1:
            server.stop()
        return number

    async def send(skills):
        results = [await skills.call("pay", {"number": number}, key=str(number)) for number in range(3)]
        return [result.error.code if result.error else result.value for result in results]

    with Postgres() as server:
        url = server.new_database()
        async with SkillSet([pay], url) as skills, SkillSet([pay], url) as other:
            assert other.store.keys.unknown() == []  # It now has a connection, which the crash will break.
            assert await send(skills) == [0, 1, "unavailable"] and paid == [0, 1]
            server.start()
            async with asyncio.timeout(30):
                while (answers := await send(other)) == [0, "outcome_unknown", 2]:  # If the restart was slow.
                    await asyncio.sleep(0.1)
            assert answers == await send(skills) == paid == [0, 1, 2]


MAILER = """
import smtplib, sys
from surehand import SkillSet, skill
from surehand.ledger import machine
from surehand.store import entries

machine.LEASE = entries.LEASE = 2.0

@skill(timeout=float(sys.argv[3]))
def mail(text: str) -> str:
    "Send a mail."
    with smtplib.SMTP("127.0.0.1", int(sys.argv[2]), local_hostname="localhost") as server:
        server.sendmail("ann@example.com", "bob@example.com", text)
    return "sent"

skills = SkillSet([mail], sys.argv[1])
for line in sys.stdin:
    key, text = line.split()
    result = skills.call_sync("mail", {"text": text}, key=None if key == "-" else key)
    print(result.error.code if result.error else result.value, flush=True)
"""


class Inbox:
    """Takes each mail at once, but says so only when the test lets it."""

    def __init__(self):
        self.port, self.mails = free_port(), []
        self.has_mail, self.may_answer = threading.Event(), threading.Event()

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(envelope.content.strip())
        self.has_mail.set()
        await asyncio.to_thread(self.may_answer.wait, 60)
        return "250 OK"


@pytest.fixture
def inbox():
    inbox = Inbox()
    controller = Controller(inbox, hostname="127.0.0.1", port=inbox.port, server_hostname="localhost")
    controller.start()
    yield inbox
    inbox.may_answer.set()
    controller.stop()


def mailer(store, inbox, timeout):
    command = [sys.executable, "-c", MAILER, store, str(inbox.port), str(timeout)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(process, line):
    print(line, file=process.stdin, flush=True)
    return process.stdout.readline().strip()


def test_a_mail_is_not_sent_again_after_a_kill(store_url, inbox):
    with mailer(store_url, inbox, 30) as first, mailer(store_url, inbox, 30) as second:
        print("k hello", file=first.stdin, flush=True)
        assert inbox.has_mail.wait(60)
        first.kill()
        inbox.may_answer.set()
        assert [ask(second, f"{key} hello") for key in ("new", "k", "-")] == ["outcome_unknown"] * 3
        assert ask(second, "k goodbye") == "conflict"
    assert inbox.mails == [b"hello"]


def test_a_mail_that_timed_out_is_unknown_until_the_server_answers(store_url, inbox):
    with mailer(store_url, inbox, 0.3) as process:
        assert [ask(process, f"{key} hello") for key in ("k", "k", "-")] == ["outcome_unknown"] * 3
        inbox.may_answer.set()
        while (answer := ask(process, "k hello")) == "outcome_unknown":
            pass
        assert answer == ask(process, "k hello") == "sent"
    assert inbox.mails == [b"hello"]
