import asyncio

import pytest
from support import python

from surehand.runtime.loops import wait_for


async def own_loop():
    return asyncio.get_running_loop()


async def test_one_loop_serves_every_call_and_another_serves_that_one():
    async def nested():
        return wait_for(own_loop())

    first, second = wait_for(own_loop()), wait_for(nested())
    assert len({first, second, await own_loop()}) == 3
    assert (wait_for(own_loop()), wait_for(nested())) == (first, second)


UNDER_GEVENT = """
import sys
if sys.argv[1] == "after the import":
    from surehand import SkillSet
from gevent import monkey
monkey.patch_all()
import asyncio, threading, time, gevent
from surehand import Context, Inject, PerCall, SkillSet, skill

class Session:
    def __init__(self):
        self.thread = threading.get_ident()

def open_session():
    yield Session()

together = threading.Barrier(4)

@skill(effect="read")
def inner(session: Inject[Session]) -> bool:
    "Say whether the session is in its own thread."
    return session.thread == threading.get_ident()

@skill
def outer(number: int, session: Inject[Session], context: Context) -> int:
    "Wait for the other callers."
    together.wait(20)
    assert context.call_sync("inner").unwrap()
    return number

@skill(effect="read")
async def loop() -> int:
    "Name the loop."
    await asyncio.sleep(0.001)
    return id(asyncio.get_running_loop())

@skill(effect="read", timeout=0.05)
def stuck() -> None:
    "Never end."
    time.sleep(600)

skills = SkillSet([inner, outer, loop, stuck], provide={Session: PerCall(open_session)})
callers = [gevent.spawn(skills.call_sync, "outer", {"number": n}, key=str(n)) for n in range(4)]
assert [each.get().value for each in callers] == [0, 1, 2, 3]
assert skills.call_sync("outer", {"number": 2}, key="2").replayed
assert len({skills.call_sync("loop").unwrap() for _ in range(5)}) == 1
assert skills.call_sync("stuck").error.code == "timeout"
assert asyncio.run(skills.call("loop")).ok  # Our loop does not count as running in the caller's greenlet.
"""


@pytest.mark.parametrize("patched", ["first", "after the import"])
def test_call_sync_under_gevent(patched):
    done = python("-c", UNDER_GEVENT, patched)
    assert done.returncode == 0, done.stderr
