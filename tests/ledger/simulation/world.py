"""The skills, the record of what they really did, and the faults that strike them and the store."""

import asyncio
from collections import Counter
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from surehand import Context, SkillError, SkillSet, Store, Workflow, skill
from surehand.store import StoreError
from surehand.store.database import Database

from .programs import graph_steps, interpret
from .runtime import IS_RELEASE, Killed, check_alive, process, sleep, spawn

attempt = ContextVar("attempt", default=None)
"""The try of the request that this code runs for. A job has none."""

_handlers = ContextVar("handlers", default=())

FAULTS = ("refusal", "exception", "stall", "store error", "lost answer", "store stall", "outage", "cancel", "crash")
_STALLS = (0.3, 2.5, 7.0, 12.0)  # The last three outlast a write's timeout, a lease, and the patience with the store.


@dataclass
class Effect:
    receipt: str
    tag: str
    attempt: Any


@dataclass
class Handling:
    """One run of a handler, as an operator who looked into it would find it."""

    has_acted: bool = False
    value: Any = None


class World:
    """All that outlasts a process."""

    current = None

    def __init__(self, loop, rng, program):
        self.loop, self.rng, self.program = loop, rng, program
        self.log = []
        self.effects = []
        self.payments = Counter()
        self.handled = {}  # By call id.
        self.busy = 0  # How many handlers and jobs are running.
        self.reads = self.commits = 0
        self.root_ends = []  # For each end of the outermost handler: whether it succeeded, and the commits by then.
        self.faults, self.faults_left, self.chance = (), 0, 0.0
        self.struck = Counter()
        self.middleware = []
        self.database = _database()
        with Database.transaction(self.database) as connection:
            for table in _tables():
                connection.connection.execute(f"DELETE FROM {table}")
        World.current = self

    def note(self, *words):
        self.log.append((self.loop.now, process.get(), *words))

    def fault(self, place, *kinds):
        """The fault that strikes here, if any."""
        check_alive()
        if not self.faults_left or self.rng.random() > self.chance or process.get() is None:
            return None
        kinds = [kind for kind in kinds if kind in self.faults]
        return self.strike(self.rng.choice(kinds), place) if kinds else None

    def strike(self, kind, place):
        self.faults_left -= 1
        self.struck[kind] += 1
        self.note("FAULT", kind, place)
        return kind

    def trouble(self, place, *, has_acted=False):
        """Raise a fault of a handler or of middleware, or give the seconds that it takes."""
        kind = self.fault(place, "exception", "stall", *([] if has_acted else ["refusal"] * 3))
        if kind == "refusal":
            raise SkillError("The service is down.", "unavailable")
        if kind == "exception":
            raise ConnectionResetError
        return self.rng.choice(_STALLS) if kind else self.rng.random() * 0.01

    def act(self, tag):
        check_alive()
        self.effects.append(Effect(f"receipt {len(self.effects)}", tag, attempt.get()))
        self.note("EFFECT", tag, self.effects[-1].receipt)
        for handling in _handlers.get():
            handling.has_acted = True
        _handlers.get()[-1].value = self.effects[-1].receipt
        return self.effects[-1].receipt

    @contextmanager
    def handling(self, context):
        """Around each handler that acts."""
        check_alive()
        handling = self.handled.setdefault(context.call_id, Handling())
        outer = _handlers.get()
        _handlers.set((*outer, handling))
        self.busy += 1
        try:
            yield handling
        finally:
            self.busy -= 1
            _handlers.set(outer)
            if attempt.get() and not outer and not process.get().is_dead:
                self.root_ends.append((handling.value is not None, self.commits))


class _FaultyDatabase(Database):
    @contextmanager
    def transaction(self, **options):
        world, own = World.current, process.get()
        if own is None:  # The operator.
            with super().transaction(**options) as connection:
                yield connection
            return
        can_fail = not (attempt.get() and attempt.get().needs_store)
        kind = can_fail and world.fault("before a transaction", "store error", "store stall", "outage")
        if kind == "outage":
            own.cut_off_until = world.loop.now + world.rng.choice(_STALLS)
        sleep(world.rng.choice(_STALLS) if kind == "store stall" else world.rng.random() * 0.003)
        if kind == "store error" or (can_fail and world.loop.now < own.cut_off_until):
            raise StoreError("The store is down.")
        with super().transaction(**options) as connection:
            yield connection
        world.commits += 1
        kind = can_fail and world.fault("after a commit", "lost answer", "store stall")
        sleep(world.rng.choice(_STALLS) if kind == "store stall" else world.rng.random() * 0.003)
        if kind == "lost answer":
            raise StoreError("The connection was lost.")


@cache
def _database():
    database = _FaultyDatabase("sqlite://", ".")
    with Database.transaction(database) as connection:
        connection.exec_driver_sql("CREATE TABLE queue (id, turn, due)")
    return database


@cache
def _tables():
    return ["queue", "surehand_approvals", "surehand_keys" if IS_RELEASE else "surehand_entries"]


def new_store():
    store = Store("sqlite://")
    store._database = _database()
    if not IS_RELEASE:
        from surehand.jobs.table import JobTable

        store.part(JobTable).queue = SimpleNamespace(put=_enqueue)
    return store


def _enqueue(connection, id, turn, due):
    connection.exec_driver_sql("INSERT INTO queue VALUES (?, ?, ?)", (id, turn, due))


class Process:
    """A server with its own set, memory and worker."""

    def __init__(self, world, name):
        self.world, self.name = world, name
        self.is_dead = False
        self.cut_off_until = 0.0
        self.variables = copy_context()
        self.variables.run(process.set, self)
        self.skills = SkillSet(_skills_of(world.program), store=new_store(), middleware=world.middleware)

    def __repr__(self):
        return self.name

    def take_job(self, id, turn, then):
        """Hand a turn of a job to the real worker, as the queue would. `then` is told whether it came to its end."""
        from surehand.jobs.table import JobTable
        from surehand.jobs.worker import Worker

        worker, store = Worker(self.skills), self.skills.store
        worker._ledger, worker._table, worker._loop = store.keys, store.part(JobTable), self.world.loop
        worker._leaving = SimpleNamespace(wait=sleep, is_set=lambda: False)
        worker._engine = SimpleNamespace(Left=Killed)

        def take():
            try:
                worker._take(id, turn)
            finally:
                then(not self.is_dead)

        self.variables.copy().run(spawn, take)


# The skills


async def _write(tag, context, paid=None):
    world = World.current
    with world.handling(context):
        await asyncio.sleep(world.trouble(f"before {tag}"))
        receipt = world.act(tag)
        world.payments.update([paid] if paid else [])
        await asyncio.sleep(world.trouble(f"after {tag}", has_acted=True))
        return receipt


@skill(timeout=2)
async def write(tag: str, context: Context, id: int = 0) -> Any:
    """Make one effect."""
    return await _write(tag, context)


@skill(timeout=2, approval=True)
async def pay(tag: str, context: Context, id: int = 0) -> Any:
    """Make one effect, once a person allows it."""
    return await _write(tag, context, paid=(tag, id))


@skill(timeout=2)
def write_in_thread(tag: str, context: Context, id: int = 0) -> Any:
    """Make one effect, even after the call has ended."""
    world = World.current
    with world.handling(context):
        sleep(world.trouble(f"before {tag}"))
        receipt = world.act(tag)
        sleep(world.trouble(f"after {tag}", has_acted=True))
        return receipt


@skill(timeout=3)
async def bundle(tag: str, context: Context, id: int = 0) -> Any:
    """Make two effects, without being a workflow."""
    with World.current.handling(context) as handling:
        calls = [("write", {"tag": tag, "id": -1 - id}), ("write_in_thread", {"tag": tag, "id": -1 - id})]
        handling.value = [(await context.call(*call)).unwrap() for call in calls]
        return handling.value


@skill(effect="idempotent", timeout=2)
async def put(number: int) -> None:
    """Do something that is safe to repeat."""
    await asyncio.sleep(World.current.trouble("put"))


@skill(effect="read", timeout=2)
async def toss() -> bool:
    """Give an answer that keeps changing."""
    await asyncio.sleep(World.current.trouble("toss"))
    return World.current.rng.random() < 0.5


@skill(effect="read", timeout=2)
async def fresh_id() -> int:
    """Give a number that was never given before."""
    await asyncio.sleep(World.current.trouble("fresh_id"))
    World.current.reads += 1
    return World.current.reads


async def _flow(number, context, call, submit, **options):
    world, told = World.current, []
    with world.handling(context) as handling:
        handling.value = None
        await interpret(world.program.nodes[number].parts[0], told, call, submit, **options)
        handling.value = list(told)
        return handling.value


@skill(workflow=True, timeout=6)
async def flow(number: int, context: Context) -> Any:
    """Run a part of the program."""
    return await _flow(number, context, context.call, context.submit)


@skill(workflow=True, timeout=6)
def flow_in_thread(number: int, context: Context) -> Any:
    """Run a part of the program in a thread."""

    async def blocking(function, *arguments, **options):
        return function(*arguments, **options)

    call, submit = partial(blocking, context.call_sync), partial(blocking, context.submit_sync)
    try:
        _flow(number, context, call, submit, has_tasks=False).send(None)
    except StopIteration as done:
        return done.value


@cache
def _graph(name):
    steps = [write, write_in_thread, pay, toss, fresh_id]
    return Workflow(graph_steps(name)[0]).skill(steps, name=name, description="Run a graph.", timeout=6)


def _skills_of(program):
    """A set with a skill that needs approval keeps its workflows in the store, so `pay` is there only if it is used."""
    graphs = sorted({node.tag for node in program.nodes if node.kind == "graph"})
    used = {node.kind for node in program.nodes}
    used |= {step["skill"] for name in graphs for step in graph_steps(name)[0].values()}
    always = [write, write_in_thread, bundle, put, toss, fresh_id, flow, flow_in_thread]
    return always + [pay] * ("pay" in used) + [_graph(name) for name in graphs]


# Middleware


async def watching(call, proceed):
    """Tells the world of a graph's run, whose handler is the product's own."""
    if call.skill.name.startswith("g"):
        with World.current.handling(SimpleNamespace(call_id=call.id)) as handling:
            result = await proceed(call)
            handling.value = result.value
            return result
    return await proceed(call)


async def faulty(call, proceed):
    world = World.current
    await asyncio.sleep(world.trouble(f"middleware before {call.name}"))
    result = await proceed(call)
    await asyncio.sleep(world.trouble(f"middleware after {call.name}"))
    return result


async def retrying(call, proceed):
    result = await proceed(call)
    return result if result.ok else await proceed(call)
