import asyncio
import os
import sqlite3
import stat
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from servers import free_port
from sqlalchemy import select, text
from support import python

from surehand import Sensitive, SkillError, SkillSet, Store, skill
from surehand.calling import claims
from surehand.store import database, entries, migrations, tables


@pytest.fixture
def sent():
    return []


@pytest.fixture
def send(sent):
    @skill(timeout=1)
    async def send(to: str = "ann") -> str:
        """Send a note."""
        sent.append(to)
        if to == "nobody":
            raise SkillError("The line dropped.", "outcome_unknown")
        return f"sent to {to}"

    return send


def rows(store):
    with store.database.transaction(write=False) as connection:
        return connection.execute(select(tables.entries)).all()


def execute(store, statement):
    with store.database.transaction() as connection:
        connection.execute(text(statement))


def test_reads_and_unkeyed_writes_make_no_file_and_import_no_database():
    program = """
import sys
from surehand import SkillSet, skill
def look(): "Look."
def act(): "Act."; raise OSError
with SkillSet([skill(look, effect="read"), act]) as skills:
    assert skills.call_sync("look", key="k").ok
    assert [skills.call_sync("act").replayed for _ in range(2)] == [False, True]
assert not {"sqlalchemy", "alembic", "sqlite3"} & set(sys.modules)
"""
    done = python("-c", program)
    assert done.returncode == 0, done.stderr
    assert list(Path().iterdir()) == []


@pytest.mark.skipif(os.name != "posix", reason="File modes")
async def test_the_default_store_is_private_and_at_the_root_of_the_project(send, tmp_path, monkeypatch):
    Path("pyproject.toml").touch()
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    skills = SkillSet([send])
    assert not skills.store.exists
    monkeypatch.chdir(tmp_path.parent)
    assert (await skills.call("send", key="k")).ok and skills.store.exists
    folder = tmp_path / ".surehand"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()}
    assert modes == dict.fromkeys([".gitignore", "store.db", "store.db-wal", "store.db-shm"], 0o600)
    assert (folder / ".gitignore").read_text() == "*\n"


async def test_the_environment_names_the_store(send, store_url, monkeypatch):
    monkeypatch.setenv("SUREHAND_STORE", store_url)
    assert (await SkillSet([send]).call("send", key="k")).ok
    assert len(rows(Store(store_url))) == 1 and not Path(".surehand").exists()


async def test_a_store_in_memory_serves_many_threads_and_outlasts_a_close(send, sent):
    async with SkillSet([send], "sqlite://") as skills:
        await asyncio.gather(*(skills.call("send", key="k") for _ in range(20)))
    assert (await skills.call("send", key="k")).replayed and sent == ["ann"]


def test_the_migrations_lead_to_the_tables(store_url):
    assert len(migrations.STEPS) == database.VERSION
    with Store(store_url).database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        assert connection.scalar(select(tables.about.c.version)) == database.VERSION


async def test_a_migration_keeps_the_keys_and_is_all_or_nothing(send, sent, store_url, monkeypatch):
    await SkillSet([send], store_url).call("send", key="k")
    faults = ["select * from missing", "select 1"]

    def step(op):
        op.execute("create table later (id integer)")
        op.execute(faults.pop(0))

    monkeypatch.setattr(migrations, "STEPS", (*migrations.STEPS, step))
    monkeypatch.setattr(database, "VERSION", database.VERSION + 1)
    skills = SkillSet([send], store_url)
    assert (await skills.call("send", key="k")).error.code == "unavailable"
    assert (await skills.call("send", key="k")).replayed and sent == ["ann"] and not faults


async def test_many_can_open_a_new_store_at_once(send, sent, store_url):
    results = await asyncio.gather(*(SkillSet([send], store_url).call("send", key="k") for _ in range(8)))
    assert [result.error or result.value for result in results] == ["sent to ann"] * 8 and sent == ["ann"]


async def test_a_newer_store_is_refused(send, sent, store_url):
    execute(Store(store_url), "update surehand_about set version = 99")
    result = await SkillSet([send], store_url).call("send", key="k")
    assert "format 99" in result.error.message and "Upgrade surehand" in result.error.message and not sent


async def test_old_keys_are_pruned_in_batches_but_unknown_ones_stay(send, store_url, monkeypatch):
    monkeypatch.setattr(entries, "_PRUNE_BATCH", 2)
    brief = SkillSet([send], Store(store_url, keep_keys=timedelta(milliseconds=1)))
    for to in ["a", "b", "c", "nobody"]:
        await brief.call("send", {"to": to}, key=to)
    await asyncio.sleep(0.01)
    assert not (await brief.call("send", {"to": "a"}, key="a")).replayed
    await asyncio.sleep(0.01)
    later = SkillSet([send], store_url)
    await later.call("send", key="new")
    assert sorted(row.key for row in rows(later.store)) == ["new", "nobody"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("sqlite:///notes.txt", "not a database"),
        ("sqlite:///notes.txt/store.db", "notes.txt"),
        ("state.db", "must be a URL"),
        ("postgresql://ann:hunter2-pass@127.0.0.1:{port}/state", "refused"),
    ],
)
async def test_a_keyed_write_does_not_run_without_its_store(send, sent, url, cause, caplog):
    Path("notes.txt").write_text("Not a database. " * 100)
    result = await SkillSet([send], url.format(port=free_port())).call("send", key="k")
    assert result.error.code == "unavailable" and result.error.nothing_ran and not sent
    assert cause in caplog.text and "hunter2" not in caplog.text + result.text


async def test_a_keyed_write_does_not_run_on_a_read_only_server(send, sent, postgres):
    url = postgres.new_database()
    with closing(Store(url)) as store:
        execute(store, f"alter database {url.rpartition('/')[2]} set default_transaction_read_only = on")
    assert (await SkillSet([send], url).call("send", key="k")).error.code == "unavailable" and not sent


async def test_a_locked_store_does_not_hold_a_call_or_keep_its_key(send, sent, monkeypatch):
    skills = SkillSet([send], "sqlite:///store.db")
    await skills.call("send", {"to": "first"}, key="first")
    monkeypatch.setattr(claims, "LEAST_PATIENCE", 0)
    with closing(sqlite3.connect("store.db")) as other:
        other.execute("begin immediate")
        assert (await skills.call("send", key="k")).error.code == "unavailable"
    assert sent == ["first"]
    assert (await skills.call("send", key="k")).ok and sent == ["first", "ann"]


async def test_sensitive_arguments_and_secrets_are_not_readable_in_the_store(store_url, monkeypatch):
    monkeypatch.setenv("BANK_API_KEY", "bank-key-0123456789")

    async def unlock(card: str, pin: Annotated[str, Sensitive]) -> str:
        """Unlock a card."""
        if card == "lost":
            raise TimeoutError
        return f"{pin} with {os.environ['BANK_API_KEY']}"

    skills = SkillSet([unlock], store_url)
    for card in ["lost", "good", "good"]:
        result = await skills.call("unlock", {"card": card, "pin": "pin-8391"}, key=f"{card} bank-key-0123456789")
    assert result.replayed and result.value == "pin-8391 with [redacted]"
    stored = str(rows(skills.store))
    assert "lost" in stored and "pin-8391" not in stored and "bank-key" not in stored


async def test_a_finished_call_leaves_no_arguments(store_url):
    async def post(letter: str) -> None:
        """Post a letter."""

    skills = SkillSet([post], store_url)
    assert (await skills.call("post", {"letter": "Dear diary"}, key="k")).ok
    assert "diary" not in str(rows(skills.store))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs fork")
def test_a_forked_child_keeps_its_keys_after_its_parent_closes(store_url):
    program = """
import os, sys
from surehand import SkillSet
def send(to: str = "ann") -> str: "Send a note."; return "from the child"
skills = SkillSet([send], sys.argv[1])
assert skills.call_sync("send", key="parent").ok
(has_opened, opened), (has_closed, closed) = os.pipe(), os.pipe()
if os.fork() == 0:
    skills.call_sync("send", key="before")
    os.write(opened, b".")
    os.read(has_closed, 1)
    skills.call_sync("send", key="after")
    os._exit(0)
os.read(has_opened, 1)
skills.close()
os.write(closed, b".")
os.wait()
"""
    done = python("-c", program, store_url)
    assert done.returncode == 0, done.stderr
    stored = rows(Store(store_url))
    assert {row.key: row.state for row in stored} == dict.fromkeys(["parent", "before", "after"], "done")
    assert len({row.call_id for row in stored}) == 3 and all(row.expires > time.time() for row in stored)
