import asyncio
import gc
import json
import logging
import os
import sqlite3
import threading
from contextlib import asynccontextmanager, closing, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Annotated, NewType

import pytest
from doors.mcp_clients import until
from fastapi import Depends, Header, HTTPException, Query
from pydantic import BaseModel, ConfigDict
from sqlalchemy import create_engine, func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, scoped_session, sessionmaker
from support import surehand, write

from surehand import Context, DefinitionError, Inject, Jobs, PerCall, Retry, SkillError, SkillSet, Worker, skill
from surehand.testing.fakes import injected_as


class Work(list):
    """A transaction: what has been written in it."""


class Database:
    """Factories of every kind, and what became of their transactions."""

    def __init__(self):
        self.rows, self.ends, self.refusals = [], [], []

    def generator(self):
        work = Work()
        try:
            yield work
            if self.refusals:
                raise self.refusals.pop()
        except BaseException as error:
            self.ends.append(type(error).__name__)
            raise
        self.rows += work
        self.ends.append("commit")

    async def async_generator(self):
        with contextmanager(self.generator)() as work:
            await asyncio.sleep(0)
            yield work

    def factory(self, kind):
        return {
            "generator": self.generator,
            "async generator": self.async_generator,
            "manager": contextmanager(self.generator),
            "async manager": asynccontextmanager(self.async_generator),
            "lambda": lambda: asynccontextmanager(self.async_generator)(),
            "partial": partial(Database.async_generator, self),
        }[kind]

    def skills(self, *skills, kind="generator", **options):
        return SkillSet([add, add_async, *skills], provide={Work: PerCall(self.factory(kind))}, **options)


@skill
def add(work: Inject[Work], row: str) -> int:
    """Write a row, and then fail if it says so."""
    work.append(row)
    if error := {"refused": SkillError("No."), "crash": RuntimeError(), "missing": KeyError("row")}.get(row):
        raise error
    return len(work)


@skill
async def add_async(work: Inject[Work], row: str) -> int:
    """The same, on the loop."""
    return add(work, row)


@skill
async def each(rows: list[str], context: Context, name: str = "add", keyed: bool = False) -> list:
    """Add rows by nested calls."""
    return [(await context.call(name, {"row": row}, key=row if keyed else None)).unwrap() for row in rows]


@pytest.fixture
def db():
    return Database()


def code(result):
    return result.error and result.error.code


both_kinds = pytest.mark.parametrize("kind", ["generator", "async generator"])


@pytest.mark.parametrize("name", ["add", "add_async"])
@pytest.mark.parametrize("kind", ["generator", "async generator", "manager", "async manager", "lambda", "partial"])
async def test_a_success_commits_and_a_failure_is_thrown_in(db, kind, name):
    skills = db.skills(kind=kind)
    results = [await skills.call(name, {"row": row}) for row in ("a", "refused", "crash")]
    results.append(skills.call_sync(name, {"row": "b"}))
    assert [code(result) for result in results] == [None, "failed", "outcome_unknown", None]
    assert (db.rows, db.ends) == (["a", "b"], ["commit", "SkillError", "RuntimeError", "commit"])
    assert code(await skills.call(name, {})) == "invalid_arguments" and len(db.ends) == 4


@both_kinds
@pytest.mark.parametrize("key", [None, "k"])
async def test_a_failed_commit_is_unknown_unless_errors_says_otherwise(db, kind, key):
    skills = db.skills(kind=kind, errors={PermissionError: "conflict"})
    db.refusals = [ConnectionError()]
    for _ in range(2):
        assert code(await skills.call("add", {"row": "a"}, key=key)) == "outcome_unknown"
    db.refusals = [PermissionError("Taken.")]
    call = partial(skills.call, "add", {"row": "b"}, key=key and "other")
    error = (await call()).error
    assert (error.code, error.message, error.nothing_ran) == ("conflict", "Taken.", True)
    assert (await call()).ok and db.rows == ["b"]


async def test_a_commit_that_fails_after_another_is_unknown_whatever_errors_says(db):
    @skill
    def both(first: Inject[Work], second: Inject[list]) -> None:
        """Write to two databases."""
        second.append("a")

    other, db.refusals = Database(), [PermissionError()]
    provide = {Work: PerCall(db.generator), list: PerCall(other.generator)}
    result = await SkillSet([both], provide=provide, errors={PermissionError: "conflict"}).call("both")
    assert (code(result), other.rows) == ("outcome_unknown", ["a"])


async def test_a_factory_that_swallows_the_failure_makes_no_success():
    def forgiving():
        with suppress(Exception):
            yield Work()

    assert code(await SkillSet([add], provide={Work: PerCall(forgiving)}).call("add", {"row": "refused"})) == "failed"


@both_kinds
async def test_a_timeout_or_a_cancellation_rolls_an_async_handler_back(db, kind):
    began = asyncio.Event()

    @skill(effect="idempotent")
    async def hang(work: Inject[Work]) -> None:
        """Write, and wait."""
        work.append("a")
        began.set()
        await asyncio.Event().wait()

    skills = db.skills(hang, hang.with_options(name="brief", timeout=0.2), kind=kind)
    task = asyncio.create_task(skills.call("hang"))
    await began.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert db.ends == ["CancelledError"]
    assert code(await skills.call("brief")) == "timeout"
    assert db.rows == [] and "commit" not in db.ends


@both_kinds
@pytest.mark.parametrize("commits", [True, False])
async def test_a_thread_that_outlasts_its_call_keeps_its_transaction(db, kind, commits):
    began, go = threading.Event(), threading.Event()

    @skill
    def slow(work: Inject[Work]) -> str:
        """Write late."""
        began.set()
        go.wait(20)
        work.append("a")
        return "done"

    skills, db.refusals = db.skills(slow, kind=kind), [] if commits else [ConnectionError()]
    task = asyncio.create_task(skills.call("slow", key="k"))
    await until(began.is_set)
    task.cancel()
    await asyncio.wait([task])
    assert db.ends == []
    go.set()
    await until(lambda: db.ends and not any(call.is_running for call in skills.store.keys.unknown()))
    assert code(await skills.call("slow", key="k")) == (None if commits else "outcome_unknown")
    assert db.rows == ["a"] * commits and len(db.ends) == 1


async def test_a_commit_that_outlasts_its_call_is_unknown_until_it_ends(db):
    committing, go = threading.Event(), threading.Event()

    def slow_commit():
        with contextmanager(db.generator)() as work:
            yield work
            committing.set()
            go.wait(20)

    skills = SkillSet([add_async], provide={Work: PerCall(slow_commit)})
    task = asyncio.create_task(skills.call("add_async", {"row": "a"}, key="k"))
    await until(committing.is_set)
    task.cancel()
    await asyncio.wait([task])
    assert len(skills.store.keys.unknown()) == 1
    go.set()
    await until(lambda: not skills.store.keys.unknown())
    assert (await skills.call("add_async", {"row": "a"}, key="k")).replayed and db.rows == ["a"]


@both_kinds
async def test_a_resource_that_is_slow_to_open_is_a_plain_timeout_and_is_not_leaked(db, kind):
    go = threading.Event()

    def blocked():
        go.wait(20)
        yield from db.generator()

    async def waiting():
        try:
            await asyncio.Event().wait()
            yield Work()
        finally:
            db.ends.append("given up")

    provide = {Work: PerCall(blocked if kind == "generator" else waiting)}
    error = (await SkillSet([add.with_options(timeout=0.1)], provide=provide).call("add", {"row": "a"})).error
    assert (error.code, error.nothing_ran) == ("timeout", True)
    go.set()
    await until(lambda: db.ends)
    assert db.ends in (["CancelledError"], ["given up"])


async def test_each_try_has_its_own_transaction(db):
    again = add.with_options(name="again", retry=Retry(PermissionError, wait=0), errors={PermissionError: "conflict"})
    db.refusals = [PermissionError(), PermissionError()]
    assert (await db.skills(again).call("again", {"row": "a"})).value == 1
    assert (db.rows, db.ends) == (["a"], ["PermissionError", "PermissionError", "commit"])


async def test_a_failure_to_open_ran_nothing_and_a_nested_call_can_try_again(db):
    failures = [ConnectionError(), ConnectionError()]

    def flaky():
        if failures:
            raise failures.pop()
        yield from db.generator()

    skills = SkillSet(
        [add, add.with_options(name="again", retry=Retry(ConnectionError, wait=0)), each],
        provide={Work: PerCall(flaky)},
    )
    error = (await skills.call("add", {"row": "a"})).error
    assert (error.code, error.nothing_ran) == ("internal", True)
    assert (await skills.call("each", {"rows": ["b"], "name": "again"})).ok and db.rows == ["b"]


@both_kinds
@pytest.mark.parametrize("name", ["add", "add_async"])
async def test_nested_calls_share_one_transaction(db, kind, name):
    skills = db.skills(each, kind=kind)
    assert (await skills.call("each", {"rows": ["a", "b"], "name": name})).value == [1, 2]
    assert not (await skills.call("each", {"rows": ["c", "refused"], "name": name})).ok
    assert (db.rows, db.ends) == (["a", "b"], ["commit", "SkillError"])


async def test_a_nested_key_is_a_success_only_once_the_outer_call_commits(db):
    skills = db.skills(each)
    for rows in (["a"], ["b", "refused"]):
        await skills.call("each", {"rows": rows, "keyed": True})
    assert (await skills.call("add", {"row": "a"}, key="a")).replayed
    assert not (await skills.call("add", {"row": "b"}, key="b")).ok and db.rows == ["a"]


async def test_nested_calls_side_by_side_take_turns(db):
    @skill
    async def pair(work: Inject[Work], row: str, context: Context) -> None:
        """Write two rows that belong together."""
        work.append(row)
        await asyncio.sleep(0.001)
        await context.call("add", {"row": row})

    @skill
    async def fan(context: Context) -> None:
        """Go through a call that has no resource itself."""
        await asyncio.gather(*(context.call("each", {"rows": [row], "name": "pair"}) for row in "abc"))

    assert (await db.skills(pair, fan, each).call("fan")).ok
    assert db.rows[::2] == db.rows[1::2] and len(db.rows) == 6 and db.ends == ["commit"]


async def test_a_cache_neither_hides_nor_keeps_what_a_transaction_wrote(db):
    @skill(effect="read", cache=60)
    def count(work: Inject[Work]) -> int:
        """Count."""
        return len(db.rows) + len(work)

    @skill
    def undone(work: Inject[Work], context: Context) -> None:
        """Write, count and give up."""
        work.append("a")
        raise SkillError(f"Saw {context.call_sync('count').value}.")

    skills = db.skills(count, undone)
    for _ in range(2):
        assert (await skills.call("undone")).error.message == "Saw 1."
        assert (await skills.call("count")).value == 0


async def test_each_step_of_a_workflow_commits_for_itself(db):
    skills = db.skills(each.with_options(workflow=True))
    for _ in range(2):
        assert code(await skills.call("each", {"rows": ["a", "b", "refused"]}, key="k")) == "failed"
    assert db.rows == ["a", "b"]


async def test_middleware_sees_the_outcome_of_the_commit(db):
    async def watch(call, proceed):
        result = await proceed(call)
        seen.append((code(result), list(db.ends)))
        return result

    seen, db.refusals = [], [ConnectionError()]
    await db.skills(middleware=[watch]).call("add", {"row": "a"})
    assert seen == [("outcome_unknown", ["ConnectionError"])]


def test_a_job_gets_it_from_the_set_and_never_from_its_submitter(db):
    def tenants(context: Context):
        with contextmanager(db.generator)() as work:
            work.append(context.tenant)
            yield work

    with SkillSet([add], provide={Work: PerCall(tenants)}) as skills, Worker(skills):
        jobs, caller = Jobs(skills), Context("li", tenant="acme", provide={Work: Work(["mine"])})
        job = jobs.submit_sync("add", {"row": "a"}, context=caller).value
        assert jobs.wait_sync(job.id, timeout=20).state == "done" and db.rows == ["acme", "a"]


def test_a_sqlite3_connection_stays_on_its_thread_through_nested_calls():
    opened = []

    def connect():
        opened.append(sqlite3.connect("shop.db"))
        return opened[-1]

    @skill
    def insert(database: Inject[sqlite3.Connection], context: Context, rows: list[int]) -> None:
        """Insert the first row, and have nested calls insert the rest."""
        database.execute("insert into t values (?)", rows[:1])
        if rows[1:]:
            context.call_sync("insert", {"rows": rows[1:]}).unwrap()

    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("create table t (n unique)")
        skills = SkillSet([insert], provide={sqlite3.Connection: PerCall(connect)})
        assert [skills.call_sync("insert", {"rows": rows}).ok for rows in ([1, 2, 3], [4, 1])] == [True, False]
        assert database.execute("select n from t").fetchall() == [(1,), (2,), (3,)] and len(opened) == 2


async def test_an_async_factory_may_return_a_sync_transaction():
    async def connect():
        return sqlite3.connect("shop.db")

    @skill
    async def insert(database: Inject[sqlite3.Connection], rows: list[int]) -> None:
        """Insert rows."""
        database.executemany("insert into t values (?)", [[row] for row in rows])

    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("create table t (n unique)")
        skills = SkillSet([insert], provide={sqlite3.Connection: PerCall(connect)})
        assert [(await skills.call("insert", {"rows": rows})).ok for rows in ([1], [2, 1])] == [True, False]
        assert database.execute("select n from t").fetchall() == [(1,)]


async def test_a_commit_that_an_async_factory_returned_is_not_disowned():
    @contextmanager
    def refusing():
        yield
        raise LookupError

    async def ledger():
        return nullcontext()

    First, Second = NewType("First", object), NewType("Second", object)

    @skill(errors={LookupError: "not_found"})
    async def pay(first: Inject[First], second: Inject[Second]) -> None:
        """Pay."""

    skills = SkillSet([pay], provide={First: PerCall(refusing), Second: PerCall(ledger)})
    assert (await skills.call("pay")).error.code == "outcome_unknown"


class Base(DeclarativeBase):
    pass


class Item(Base):
    __tablename__ = "items"
    name: Mapped[str] = mapped_column(primary_key=True)


class ItemOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)
    name: str


@pytest.fixture
def engine():
    engine = create_engine("sqlite:///items.db")
    Base.metadata.create_all(engine)
    yield engine
    engine.dispose()


async def passing(call, proceed):
    return await proceed(call)


@pytest.mark.parametrize("returns", [ItemOut, None])
async def test_a_row_outlives_its_session(engine, returns):
    @skill(output_model=returns)
    def make(session: Inject[Session], name: str):
        """Make an item."""
        session.add(item := Item(name=name))
        return item

    provide = {Session: PerCall(sessionmaker(engine).begin)}
    skills = SkillSet([make], provide=provide, middleware=[passing], errors={IntegrityError: "conflict"})
    for _ in range(2):
        result = await skills.call("make", {"name": "tea"}, key="k")
        assert json.loads(result.text) == {"ok": True, "value": {"name": "tea"}}
        assert result.value == (ItemOut(name="tea") if returns else {"name": "tea"})
    error = (await skills.call("make", {"name": "tea"})).error
    assert error.code == "conflict" and "INSERT" not in error.message


async def test_an_async_session(engine):
    async def get_engine():
        made = create_async_engine("sqlite+aiosqlite:///items.db")
        yield made
        await made.dispose()

    async def get_db(engine: Inject[object]):
        async with AsyncSession(engine) as session, session.begin():
            yield session

    @skill
    async def make(session: Inject[AsyncSession], name: str) -> ItemOut:
        """Make an item."""
        session.add(item := Item(name=name))
        return item

    async with SkillSet(
        [make], provide={object: get_engine, AsyncSession: PerCall(get_db)}, middleware=[passing]
    ) as skills:
        results = await asyncio.gather(*(skills.call("make", {"name": name}) for name in "abc"))
        assert [result.value.name for result in results] == ["a", "b", "c"]
        assert code(await skills.call("make", {"name": "a"})) == "outcome_unknown"
    with Session(engine) as session:
        assert session.scalar(select(func.count(Item.name))) == 3


async def test_a_shared_session_is_refused(engine, caplog):
    @skill(effect="read")
    def look(session: Inject[Session]) -> None:
        """Look."""

    makers = sessionmaker(engine)
    shared = [{Session: makers()}, {Session: makers}, {Session: lambda: makers()}, {"db": makers()}]
    for provide in (*shared, {object: scoped_session(makers)}, {AsyncSession: AsyncSession}):
        with pytest.raises(DefinitionError, match="PerCall"):
            SkillSet([look], provide=provide)
    assert code(await SkillSet([look]).call("look")) == "internal" and "PerCall" in caplog.text
    with makers() as own:  # That of the request in which the call is made.
        assert (await SkillSet([look]).call("look", context=Context(provide={Session: own}))).ok


current_tenant = ContextVar("current_tenant", default=None)


def token_of(authorization: Annotated[str, Header()]):
    return authorization


async def test_depends_is_followed_as_in_fastapi(db):
    class Pool:
        close = is_closed = None

    pool = Pool()
    pool.close = lambda: setattr(pool, "is_closed", True)

    async def enter_tenant(token: Annotated[str, Depends(token_of)], work: Annotated[Work, Depends(db.generator)]):
        work.append(token)
        current_tenant.set(token)

    entering = Depends(enter_tenant)

    class Repository:
        def __init__(
            self,
            work: Annotated[Work, Depends(db.generator)],
            _=entering,
            pool: Annotated[Pool, Depends(lambda: pool)] = None,
        ):
            self.work = work

    @skill
    def save(repository: Inject[Repository], work: Inject[Work]) -> list:
        """Save."""
        return [repository.work is work, current_tenant.get()]

    def tenant_of(context: Context):
        return context.tenant

    provide = {Repository: PerCall(Repository), Work: PerCall(db.generator)}
    with pytest.raises(DefinitionError, match=r"provide=\{token_of: PerCall"):
        SkillSet([save], provide=provide)
    skills = SkillSet([save], provide=provide | {token_of: PerCall(tenant_of)})
    assert (await skills.call("save", context=Context(tenant="acme"))).value == [True, "acme"]
    assert (await skills.call("save", context=Context(provide={token_of: "own"}))).value == [True, "own"]
    assert (db.rows, current_tenant.get(), pool.is_closed) == (["acme", "own"], None, None)
    assert injected_as(skills, "enter_tenant") == [enter_tenant]
    with skills.override(enter_tenant, None), skills.override(Work, Work()):
        assert (await skills.call("save")).value == [True, None] and len(db.ends) == 2


def test_mistakes_show_when_the_set_is_built():
    def paged(limit: int = Query(10)): ...
    def unnamed(name): ...
    def circular(work: Inject[Work]): ...
    def personal(context: Context): ...
    def dependent(token: Annotated[str, Depends(token_of)]): ...

    for build, told in [
        (lambda: PerCall(Database().generator()), "Do not call it"),
        (lambda: PerCall(paged), "'limit'"),
        (lambda: PerCall(unnamed), "'name'"),
        (lambda: PerCall(token_of), "'authorization'"),
        (lambda: SkillSet(provide={Work: PerCall(circular)}), "its own result"),
        (lambda: SkillSet(provide={Work: personal}), "PerCall"),
        (lambda: SkillSet(provide={Work: dependent}), "PerCall"),
        (lambda: SkillSet(provide={Work: PerCall(Work), list: circular}), "PerCall too"),
    ]:
        with pytest.raises(DefinitionError, match=told):
            build()


async def test_merged_sets_and_overrides(db):
    other, outer = Database(), SkillSet([SkillSet([add])], provide={Work: PerCall(db.generator)})
    outer.merge(other.skills(each), prefix="eu")
    await outer.call("add", {"row": "a"})
    await outer.call("eu_each", {"rows": ["b", "c"]})
    with outer.override(Work, fake := Work()):
        await outer.call("eu_add", {"row": "d"})
    with outer.override(Work, PerCall(other.generator)):
        await outer.call("add", {"row": "e"})
    assert (db.rows, other.rows, fake) == (["a"], ["b", "c", "e"], ["d"])


def test_a_reload_takes_the_new_factory():
    source = """
        from surehand import Inject, PerCall, SkillSet, skill
        def make():
            yield VALUE
        @skill(effect="read")
        def tell(value: Inject[int]) -> int:
            "Tell."
            return value
        skills = SkillSet([tell], provide={int: PerCall(make)})
    """
    skills = SkillSet.load(write({"shop.py": source.replace("VALUE", "1")}))
    assert skills.call_sync("tell").value == 1
    write({"shop.py": source.replace("VALUE", "22")})
    assert skills.reload() and skills.call_sync("tell").value == 22


@both_kinds
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_opens_its_own(db, kind):
    skills = db.skills(kind=kind)
    skills.call_sync("add", {"row": "a"})
    if (child := os.fork()) == 0:
        os._exit(0 if skills.call_sync("add", {"row": "b"}).ok and db.rows == ["a", "b"] else 1)
    assert os.waitpid(child, 0)[1] == 0


@dataclass
class Login:
    access_token: str


class Token(str):
    pass


SECRET = "j8Kq2mZx7Lp0Vw4R"


@pytest.mark.parametrize("per_call", [False, True])
@pytest.mark.parametrize("thing", [Login(SECRET), Token(SECRET), {"Authorization": f"Bearer {SECRET}"}], ids=type)
async def test_a_callers_secrets_are_redacted_and_never_stored(thing, per_call, caplog, tmp_path):
    @skill
    def quote(login: Inject[type(thing)], how: str) -> str:
        """Quote the login."""
        if error := {"told": SkillError, "mapped": KeyError, "crash": RuntimeError}.get(how):
            raise error(f"Refused {login}")
        return f"Used {login}"

    caplog.set_level(logging.DEBUG, "surehand")
    provide = {type(thing): PerCall(lambda: thing) if per_call else thing}
    context, options = (
        Context("li", provide=None if per_call else provide),
        {"record": True, "errors": {KeyError: "failed"}},
    )
    with SkillSet([quote], "sqlite:///store.db", provide=provide if per_call else None, **options) as skills:
        for how in ("ok", "told", "mapped", "crash"):
            result = await skills.call("quote", {"how": how}, context=context, key=how)
            assert SECRET not in result.text + result.to_json() and (how == "crash" or "[redacted]" in result.text)
    assert "Refused" in caplog.text and SECRET not in caplog.text + repr(context)
    assert not any(SECRET.encode() in file.read_bytes() for file in tmp_path.glob("store.db*"))


@pytest.mark.parametrize("kind", [Login, Token, NewType("Key", str)])
async def test_a_caller_who_brings_nothing_gets_no_blank_one(kind, caplog):
    @skill
    def use(login: Inject[kind]) -> None:
        """Use."""

    assert (await SkillSet([use]).call("use")).error.nothing_ran and "Context(provide=)" in caplog.text


def test_a_context_with_fields_of_its_own_is_refused():
    class Mixin:
        org: str = ""

    def init(self, org, **rest): ...

    for bases, body in [
        ((), {"__annotations__": {"org": str}}),
        ((Mixin,), {}),
        ((), {"__init__": init}),
        ((), {"__slots__": ("org",)}),
    ]:
        with pytest.raises(DefinitionError, match=r"'org'.*tenant="):
            type("Mine", (*bases, Context), body)

    @dataclass(frozen=True, slots=True)
    class Chinese(Context):
        timezone: str = "Asia/Shanghai"

    assert Chinese("li", tenant=7).owner == ("7", "li")


def test_a_dropped_set_closes_its_async_resources(db, caplog):
    skills = SkillSet([add_async], provide={Work: db.async_generator})
    assert skills.call_sync("add_async", {"row": "a"}).ok
    del skills
    asyncio.run(until(lambda: gc.collect() is not None and db.ends))
    assert db.ends == ["commit"] and "Task was destroyed" not in caplog.text


class TestErrors:
    @staticmethod
    async def outcome(error, own=None, shared=None, outer=None):
        @skill(errors=own)
        def act() -> None:
            """Raise."""
            raise error

        failure = (await SkillSet([SkillSet([act], errors=shared)], errors=outer).call("act")).error
        return failure.code, failure.message if failure.nothing_ran else None

    async def test_the_nearest_class_and_the_nearest_option_win(self):
        wide = {LookupError: "failed", KeyError: "not_found"}
        assert await self.outcome(KeyError("No order 7."), wide) == ("not_found", "No order 7.")
        assert await self.outcome(IndexError(), None, None, wide) == ("failed", "IndexError")
        assert await self.outcome(KeyError(7), {KeyError: "conflict"}, wide) == ("conflict", "7")
        assert await self.outcome(KeyError(7), lambda _: None, wide, {KeyError: "conflict"}) == ("not_found", "7")
        assert await self.outcome(HTTPException(404, "Gone."), {HTTPException: "not_found"}) == ("not_found", "Gone.")

    async def test_all_else_stays_unknown(self):
        unknown = ("outcome_unknown", None)
        assert await self.outcome(OSError(), {KeyError: "not_found"}) == unknown
        assert await self.outcome(OSError(), {OSError: "outcome_unknown"}) == unknown
        for broken in (lambda error: error.status, lambda _: "not_found"):
            assert await self.outcome(OSError(), broken) == unknown

    async def test_it_does_not_speak_for_a_nested_write(self, db):
        @skill(errors={KeyError: "not_found"})
        async def outer(context: Context) -> None:
            """Write, and then miss something."""
            await context.call("add", {"row": "a"})
            raise KeyError

        assert code(await db.skills(outer).call("outer")) == "outcome_unknown"

    async def test_a_guard_may_raise_them_too(self):
        def guard(arguments, context):
            raise KeyError("No order 7.")

        skills = SkillSet([add.with_options(guard=guard)], errors={KeyError: "not_found"})
        assert code(await skills.call("add", {"row": "a"})) == "not_found"

    @pytest.mark.parametrize("errors", [KeyError, [KeyError], {KeyError: "missing"}, {"KeyError": "not_found"}])
    def test_mistakes(self, errors):
        for build in (lambda: add.with_options(errors=errors), lambda: SkillSet(errors=errors)):
            with pytest.raises(DefinitionError, match="not_found"):
                build()

    @pytest.mark.parametrize("errors", ["{Missing: not_found, OSError: unavailable}", "told"])
    def test_in_a_manifest(self, errors):
        source = """
            from surehand import SkillError
            class Missing(Exception): ...
            def told(error):
                return SkillError(str(error), "not_found")
            def run():
                raise Missing("No order 7.")
        """
        manifest = f"name: find\ndescription: Find.\nparameters: {{}}\nentrypoint: main:run\nerrors: {errors}"
        error = SkillSet.load(write({"find/skill.yaml": manifest, "find/main.py": source})).call_sync("find").error
        assert (error.code, error.message) == ("not_found", "No order 7.")


def test_what_nothing_provides_is_named_before_any_call():
    source = """
        from typing import NewType
        from sqlalchemy.orm import Session
        from surehand import Inject, PerCall, SkillSet, skill

        Token = NewType("Token", str)
        class Client: ...
        class Clock: ...
        def connect(token: Inject[Token]): return Client()

        @skill
        def refund(db: Inject[Session], client: Inject[Client]): "Refund."
        @skill
        def tick(clock: Inject[Clock]): "Tick."
        skills = SkillSet([refund, tick], provide={Client: PerCall(connect)})
    """
    skills = SkillSet.load(write({"shop.py": source}))
    assert {name: [kind.__name__ for kind in kinds] for name, kinds in skills.unprovided().items()} == {
        "refund": ["Session", "Token"]
    }
    started = surehand("mcp", input="")
    assert "Skill refund: Nothing provides Inject[Session]" in started.stderr
    assert "as PerCall(get_db)" in started.stderr
