import asyncio
import threading

import pytest

from surehand.runtime import threads
from surehand.runtime.semaphore import Semaphore
from surehand.runtime.threads import Lane, Pace, in_thread, start


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


async def test_work_that_was_quick_is_waited_for_without_the_loop(monkeypatch):
    monkeypatch.setattr(threads, "_QUICK_SECONDS", 60)
    monkeypatch.setattr(threads, "_LONGEST_WAIT", 60)
    pace = Pace()
    assert await in_thread(int, pace=pace) == 0 and pace.is_quick
    with pytest.raises(StopIteration) as ended:
        in_thread(lambda: 7, pace=pace).send(None)
    assert ended.value.value == 7
    with pytest.raises(ZeroDivisionError):
        await in_thread(lambda: 1 / 0, pace=pace)


async def test_work_that_was_quick_and_now_blocks_lets_the_loop_go_on(gate):
    pace = Pace()
    pace.is_quick = True
    blocked = asyncio.create_task(in_thread(lambda: gate.wait(30), pace=pace))
    await asyncio.sleep(0)
    assert not blocked.done() and not pace.is_quick
    await asyncio.sleep(0.01)
    gate.set()
    assert await blocked and not pace.is_quick


async def test_work_outlives_its_caller_and_its_result_is_handed_on(gate):
    told = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def late(work):
        loop.call_soon_threadsafe(told.put_nowait, work.result())

    caller = asyncio.create_task(in_thread(lambda: gate.wait(30), late, left=lambda: told.put_nowait("left")))
    await asyncio.sleep(0)
    caller.cancel()
    assert await told.get() == "left"
    gate.set()
    assert await told.get() is True


def test_a_lane_keeps_to_its_threads_and_its_order(gate):
    lane, order = Lane(1), []
    first = start(lambda: gate.wait(30) and order.append("first"), lane)
    second = start(lambda: order.append("second"), lane)
    assert start(lambda: "elsewhere").result(30) == "elsewhere"
    gate.set()
    first.result(30), second.result(30)
    assert order == ["first", "second"]


@pytest.mark.parametrize("has_its_turn", [False, True])
async def test_a_waiter_that_is_cancelled_loses_no_place(has_its_turn):
    places = Semaphore(1)
    await places.acquire()
    leaving, staying = asyncio.create_task(places.acquire()), asyncio.create_task(places.acquire())
    await asyncio.sleep(0)
    leaving.cancel()
    if not has_its_turn:
        await asyncio.wait([leaving])
    places.release()
    await asyncio.wait_for(staying, 30)
    one_too_many = asyncio.create_task(places.acquire())
    await asyncio.sleep(0)
    assert not one_too_many.done()
    one_too_many.cancel()
