import json
import os
import threading

import pytest
from support import python

from surehand.runtime.forks import _Barrier

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs fork")

# The parent forks with a resource open, a record queued and the only place of a capped skill taken.
PROGRAM = """
import json, os, sys, threading
from multiprocessing import get_context
from surehand import Inject, RateLimit, SkillSet, skill

class Pool:
    def __init__(self):
        self.pid = os.getpid()

def open_pool():
    yield Pool()
    os.write(2, b"closed by %d\\n" % os.getpid())

entered, may_leave = threading.Event(), threading.Event()

@skill(rate=RateLimit(concurrency=1))
def owner(pool: Inject[Pool], hold: bool = False) -> int:
    "Say whose pool this is."
    if hold:
        entered.set()
        may_leave.wait()
    return pool.pid

def child(key):
    with skills:
        assert skills.call_sync("owner", key="parent").value == os.getppid()
        assert skills.call_sync("owner", key=key).value == os.getpid()

skills = SkillSet([owner], sys.argv[1], provide={Pool: open_pool}, record=True)
assert skills.call_sync("owner", key="parent").ok
holder = threading.Thread(target=skills.call_sync, args=("owner", {"hold": True}))
holder.start()
entered.wait()
children = [get_context("fork").Process(target=child, args=(key,)) for key in "ab"]
for each in children:
    each.start()
for each in children:
    each.join()
may_leave.set()
holder.join()
assert [each.exitcode for each in children] == [0, 0]
assert skills.call_sync("owner", key="after").value == os.getpid()
assert [skills.call_sync("owner", key=key).value for key in "ab"] == [each.pid for each in children]
skills.close()
with skills.store.database.transaction(write=False) as connection:
    recorded = connection.exec_driver_sql("SELECT call_id FROM surehand_records").scalars().all()
print(json.dumps({"pids": [os.getpid(), *(each.pid for each in children)], "recorded": recorded}))
"""


def test_a_child_has_its_own_resources_connections_places_and_records(store_url):
    done = python("-W", "ignore::DeprecationWarning", "-c", PROGRAM, store_url)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert sorted(done.stderr.splitlines()) == sorted(f"closed by {pid}" for pid in seen["pids"])
    assert len(seen["recorded"]) == len(set(seen["recorded"])) == 9


def test_a_fork_waits_for_work_under_way_and_new_work_waits_for_the_fork():
    barrier, order = _Barrier(), []

    def fork():
        barrier.close()
        order.append("fork")
        barrier.open()

    def later():
        with barrier:
            order.append("later")

    forking, working = threading.Thread(target=fork), threading.Thread(target=later)
    with barrier:
        forking.start()
        while not barrier._forks:
            forking.join(0.001)
        working.start()
        with barrier:  # Work that is under way may enter again.
            working.join(0.05)
        order.append("under way")
    forking.join()
    working.join()
    assert order == ["under way", "fork", "later"]
