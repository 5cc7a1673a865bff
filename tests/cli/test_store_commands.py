import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import surehand

SKILLS = """
import logging
from pydantic import SecretStr
from pydantic_settings import BaseSettings
from surehand import Inject, skill

class Bank(BaseSettings):
    bank_token: SecretStr

@skill
def pay(amount: int) -> int:
    "Pay."
    with open("ledger", "a") as ledger:
        ledger.write(f"{amount}\\n")
    if amount == 13:
        raise ConnectionError
    return amount

@skill(approval=True, roles="clerk")
def refund(amount: int) -> int:
    "Refund."
    return -amount

@skill(effect="read")
def token(bank: Inject[Bank]) -> list:
    "Leak."
    secret = bank.bank_token.get_secret_value()
    logging.getLogger("mine").warning("using %s", secret)
    return [secret, len(secret)]
"""


@pytest.fixture(autouse=True)
def project():
    Path("skills.py").write_text(SKILLS)


def data(*arguments, **options):
    return json.loads(surehand(*arguments, "--json", **options).stdout)


def test_a_key_is_replayed_and_an_unknown_outcome_is_settled():
    assert [data("call", "pay", '{"amount": 5}', "--key", "a")["replayed"] for _ in range(2)] == [False, True]
    lost = data("call", "pay", '{"amount": 13}', "--key", "b")
    assert [(each["call_id"], each["key"]) for each in data("unknown")] == [(lost["call_id"], "b")]
    assert "result type" in surehand("unknown", "settle", lost["call_id"], "--happened").stderr
    assert surehand("unknown", "settle", lost["call_id"], "--happened", "--value", "13").returncode == 0
    assert surehand("call", "pay", '{"amount": 13}', "--key", "b").stdout == "13\n"
    assert Path("ledger").read_text() == "5\n13\n"


def test_logs_say_why_a_write_failed_even_if_it_left_no_record():
    lost = data("call", "pay", '{"amount": 13}', "--key", "b")["call_id"]
    assert f"ConnectionError at {Path('skills.py').resolve()}:16" in surehand("logs", "--id", lost).stdout
    with closing(sqlite3.connect(".surehand/store.db")) as store, store:
        store.execute("DELETE FROM surehand_records")  # As after kill -9.
        store.execute("UPDATE surehand_entries SET ended = NULL")
    assert "process is killed" in surehand("logs", "--id", lost).stdout
    assert surehand("logs", "--id", "other").stderr == "No call is on record.\n"


def test_roles_and_approvals():
    assert "refund" not in surehand("list").stdout + surehand("tools").stdout
    assert "refund" in surehand("list", "--all").stdout
    call = ("call", "refund", '{"amount": 5}', "--role", "clerk", "--user", "li", "--tenant", "acme")
    asked = data(*call)["error"]["approval_id"]
    assert f'{asked}  acme/li  refund  {{"amount":5}}' in surehand("approvals").stdout
    assert surehand("approvals", "approve", asked, "--user", "sun").returncode == 0
    assert data(*call)["value"] == -5
    assert "already approved by sun" in surehand("approvals", "deny", asked, "--change").stderr


def test_a_secret_reaches_the_skill_and_no_output():
    assert surehand("secrets", "set", "BANK_TOKEN", input="\ufeffs3cr3t-value\r\n").returncode == 0
    assert surehand("secrets", "rotate").stdout.endswith(": 1.\n")
    done = surehand("call", "token")
    assert json.loads(done.stdout) == ["[redacted]", 12]
    assert "using [redacted]" in done.stderr
    assert [each["name"] for each in data("secrets")] == ["BANK_TOKEN"]
    assert [surehand("secrets", "remove", "BANK_TOKEN").returncode for _ in range(2)] == [0, 1]


def test_logs_are_filtered_summarised_and_followed():
    assert data("logs") == []
    assert not Path(".surehand").exists()
    surehand("call", "pay", '{"amount": "五"}', "--user", "li\x1b[2J")
    surehand("call", "pay", "{}")
    assert [each["outcome"] for each in data("logs", "--outcome", "error", "--since", "1h")] == ["invalid_arguments"]
    assert "li\\x1b[2J  pay  ok" in surehand("logs", "--since", "yesterday").stdout
    assert data("logs", "--summary")[0].items() >= {"skill": "pay", "calls": 2, "errors": 1, "repaired": 1}.items()
    command = [sys.executable, "-m", "surehand", "logs", "--follow", "--json", "-n", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as following:
        try:
            assert json.loads(following.stdout.readline())["outcome"] == "invalid_arguments"
            surehand("call", "pay", '{"amount": 7}')
            assert json.loads(following.stdout.readline())["arguments"] == {"amount": 7}
        finally:
            following.kill()


def test_the_commands_find_the_store_that_the_source_names():
    Path("skills.py").write_text(f"{SKILLS}\nfrom surehand import SkillSet\nshop = SkillSet([pay], 'sqlite:///own.db')")
    surehand("call", "pay", '{"amount": 13}', "--key", "b")
    assert len(data("unknown")) == len(data("logs", "--store", "sqlite:///own.db")) == 1
    assert not Path(".surehand").exists()
    assert "such as sqlite:///" in surehand("logs", "--store", "own.db").stderr
