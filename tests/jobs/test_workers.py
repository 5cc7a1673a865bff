"""Workers that start, stop and die."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from doors.serving import until
from servers import Postgres
from support import ROOT, python, write

from surehand import Jobs, SkillSet, Store, Worker, skill

SKILLS = """
import os, time
from surehand import skill

def hold(mark: str) -> int:
    "Leave a mark, and wait to be let go."
    with open(mark, "a") as file:
        file.write("x")
    while not os.path.exists(f"{mark}.go"):
        time.sleep(0.02)
    return os.getpid()

pay = skill(hold, name="pay")
look = skill(hold, name="look", effect="read")
"""


@contextmanager
def worker(store, release):
    # DBOS reads these where it is given no version and no executor id.
    env = os.environ | {"DBOS__APPVERSION": release, "DBOS__VMID": "same"}
    command = [sys.executable, "-m", "surehand", "worker", "--store", store]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "is running jobs" in process.stderr.readline()
            yield process
        finally:
            process.kill()


def test_a_second_worker_leaves_live_jobs_alone_recovers_dead_ones_and_drains(postgres):
    store = postgres.new_database()
    write({"skills.py": SKILLS}, ".")
    with SkillSet.load("skills.py", store=store) as skills, ExitStack() as stack:
        jobs = Jobs(skills)
        first = stack.enter_context(worker(store, "old"))
        paid, read = (jobs.submit_sync(name, {"mark": name}).value.id for name in ("pay", "look"))
        until(lambda: Path("pay").exists() and Path("look").exists())
        second = stack.enter_context(worker(store, "new"))
        time.sleep(1.5)
        assert Path("look").read_text() == "x"
        first.kill()
        until(lambda: Path("look").read_text() == "xx")
        assert jobs.wait_sync(paid, timeout=30).state == "outcome_unknown"
        second.terminate()
        assert "Finishing" in second.stderr.readline()
        time.sleep(0.5)
        late = jobs.submit_sync("pay", {"mark": "late"}).value.id
        time.sleep(0.5)
        Path("look.go").touch()
        assert second.wait(30) == 0
        assert (jobs.get_sync(read).result, jobs.get_sync(late).state) == (second.pid, "scheduled")
        assert Path("pay").read_text() == "x"


async def test_a_worker_on_the_applications_loop_hands_back_what_it_cannot_finish_and_prunes():
    loops, began = [], asyncio.Semaphore(0)

    async def hang(mark: str) -> None:
        """Never end, at first."""
        loops.append(asyncio.get_running_loop())
        began.release()
        if len(loops) < 3:
            await asyncio.Event().wait()

    def entries():
        with store.database.transaction(write=False) as connection:
            return str(connection.exec_driver_sql("select workflow_uuid from workflow_status").all())

    store = Store("sqlite:///store.db", keep_jobs=timedelta(seconds=1))
    async with SkillSet([skill(hang, name="pay"), skill(hang, name="look", effect="read")], store) as skills:
        jobs = Jobs(skills)
        async with Worker(skills, drain=0.1):
            paid, read = [(await jobs.submit(name, {"mark": name})).value.id for name in ("pay", "look")]
            old = (await jobs.submit("pay", {"mark": "old"}, at="in 2 hours")).value.id
            await jobs.cancel(old)
            await began.acquire()
            await began.acquire()
        assert [(await jobs.get(id)).state for id in (paid, read)] == ["outcome_unknown", "scheduled"]
        assert old in entries()
        async with Worker(skills):
            assert (await jobs.wait(read, timeout=30)).state == "done"
        assert loops == [asyncio.get_running_loop()] * 3
        assert await jobs.get(old) is None and old not in entries()
        assert (await jobs.get(paid)).state == "outcome_unknown"


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_fault_run(database):
    if database == "postgresql" and not Postgres.programs():
        pytest.skip("PostgreSQL is not installed")
    options = ["--parts", "faults", "--jobs", 100, "--kills", 3, "--databases", database]
    done = python(ROOT / "benchmarks/jobs.py", *options, timeout=280)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"| {database} |" in done.stdout
