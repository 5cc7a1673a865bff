"""Time, threads and processes that a seed decides.

All runs on one event loop, whose clock jumps to the next timer. A thread is a greenlet, which gives way only where it
sleeps or waits. A process is a label that tasks and threads inherit: once it is dead, they can touch nothing.
"""

import asyncio
import gc
import importlib
import logging
import os
import pkgutil
import random
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace
from unittest.mock import patch

from greenlet import getcurrent, greenlet

from surehand.calling import call as calls

IS_RELEASE = find_spec("surehand.ledger") is None
"""Whether the code under test is from before the ledger. It is then driven through its public names alone."""

EPOCH = 1_800_000_000.0

process = ContextVar("process", default=None)


class Killed(BaseException):
    """Unwinds the tasks and threads of a dead process."""


class Loop(asyncio.BaseEventLoop):
    """Calls `on_turn` before each of its turns, so that a fault can strike at any await."""

    current = None

    def __init__(self, seed):
        super().__init__()
        self.now = 0.0
        self.on_turn = lambda: None
        self.random = random.Random(seed)
        self._selector = self
        self._clock_resolution = 1e-7
        Loop.current = self

    def time(self):
        return self.now

    def select(self, timeout):
        self.on_turn()
        if not self._ready:
            if timeout is None:
                raise RuntimeError("Every task and thread waits for another.")
            self.now += timeout

    @property
    def is_idle(self):
        return not self._ready and all(timer.cancelled() for timer in self._scheduled)

    def call_exception_handler(self, context):
        """As in a real process, an exception that nobody awaits is no more than a line in the log."""

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


def check_alive():
    if process.get() and process.get().is_dead:
        raise Killed


def spawn(function):
    """Start a thread."""

    def run():
        with suppress(Killed):
            function()

    def begin():
        thread = greenlet(run)
        thread.gr_context = copy_context()
        thread.switch()

    Loop.current.call_soon(begin)


def sleep(seconds):
    """Block this thread."""
    thread = getcurrent()
    assert thread.parent, "The event loop was blocked."
    Loop.current.call_later(seconds, thread.switch)
    thread.parent.switch()
    check_alive()


def _result(future, timeout=None, real=Future.result):
    if not future.done():
        thread = getcurrent()
        assert thread.parent, "The event loop was blocked."
        future.add_done_callback(lambda _: Loop.current.call_soon(thread.switch))
        thread.parent.switch()
    return real(future)


class _Thread:
    def __init__(self, target, args=(), **_):
        self.start = partial(spawn, partial(target, *args))


class _PoolThread:
    """Stands for a thread of the product's pool, which is handed its work and then woken through a lock."""

    def __init__(self):
        self.has_work = SimpleNamespace(release=partial(spawn, self._serve))

    def _serve(self):
        if IS_RELEASE:
            self.run(self)
        else:
            self.work.run()
            self.work.then(self.work)


def _import_the_product():
    for name in ("calling", "store", "workflow", *(() if IS_RELEASE else ("ledger", "runtime", "jobs"))):
        package = importlib.import_module(f"surehand.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"surehand.{name}."):
            if not module.name.endswith(("queue", "engine", "rates_shared", "shared_rate")):
                importlib.import_module(module.name)


def _one_for_each_skill(make):
    """Compiling a schema takes as long as a whole run."""
    made = {}
    return lambda skill, limits: made.get(skill.name) or made.setdefault(skill.name, make(skill, limits))


@contextmanager
def simulated():
    """Put the stand-ins in place, for any number of runs."""
    _import_the_product()
    clocks = {time.time: lambda: EPOCH + Loop.current.now, time.monotonic: lambda: Loop.current.now, time.sleep: sleep}
    own_time = SimpleNamespace(**vars(time) | {real.__name__: fake for real, fake in clocks.items()})
    own_os = SimpleNamespace(**vars(os) | {"urandom": lambda size: Loop.current.random.randbytes(size)})
    own_threading = SimpleNamespace(**vars(threading) | {"Thread": _Thread})
    stand_ins = {id(real): fake for real, fake in clocks.items()}
    stand_ins |= {id(time): own_time, id(os): own_os, id(threading): own_threading}
    threads, loops = ("calling.threads", "calling.blocking") if IS_RELEASE else ("runtime.threads", "runtime.loops")
    with ExitStack() as stack:
        for module in [module for name, module in sys.modules.items() if name.startswith("surehand.")]:
            for name, value in list(vars(module).items()):
                if id(value) in stand_ins:
                    stack.enter_context(patch.object(module, name, stand_ins[id(value)]))
        stack.enter_context(patch(f"surehand.{threads}.{'_Worker' if IS_RELEASE else '_Thread'}", _PoolThread))
        stack.enter_context(patch(f"surehand.{threads}._idle", []))
        stack.enter_context(patch(f"surehand.{loops}._background_loop", lambda: Loop.current))
        stack.enter_context(patch("surehand.calling.call.Reader", _one_for_each_skill(calls.Reader)))
        if not IS_RELEASE:
            from .as_code import blocking_pool

            stack.enter_context(patch("surehand.codemode.sandbox.pool", blocking_pool))
        stack.enter_context(patch.dict(os.environ, clear=True))  # Each new set looks through it for secrets.
        stack.enter_context(patch.object(Future, "result", _result))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        stack.callback(gc.unfreeze)
        gc.freeze()
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(50_000)
        stack.callback(forget_memory)
        yield


def forget_memory():
    """Empty what the product keeps for the whole process."""
    if IS_RELEASE:
        sys.modules["surehand.calling.storing"]._lane.reset()
    else:
        from surehand.ledger.memory import memory

        for part in vars(memory).values():
            if isinstance(part, dict):
                part.clear()
        memory._characters = 0
