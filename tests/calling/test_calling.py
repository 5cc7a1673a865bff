import asyncio
import contextvars
import json
import sys
import threading
from datetime import datetime
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel
from support import from_schema, python

from surehand import Context, Limits, SkillError, SkillSet, skill


def one(handler, **options):
    return from_schema({}, handler=handler, **options)


def raises(error):
    def handler():
        raise error

    return handler


def as_async(handler):
    async def wrapper():
        return handler()

    return wrapper


FAULTS = [
    raises(RuntimeError("password=hunter2")),
    raises(StopIteration()),
    raises(TimeoutError()),
    raises(asyncio.CancelledError()),
    lambda: sys.exit(3),
]


@pytest.mark.parametrize("wrap", [as_async, lambda handler: handler])
@pytest.mark.parametrize("handler", FAULTS)
@pytest.mark.parametrize(
    ("effect", "code"), [("read", "internal"), ("idempotent", "internal"), ("write", "outcome_unknown")]
)
async def test_faults_are_masked_and_logged(handler, wrap, effect, code, caplog):
    result = await one(wrap(handler), effect=effect).call("probe")
    assert (result.error.code, result.error.retryable) == (code, False)
    assert result.call_id in result.text
    assert "hunter2" not in result.to_json()
    assert result.call_id in caplog.text
    assert "Traceback" in caplog.text


@pytest.mark.parametrize(
    ("error", "code", "retryable"),
    [
        (SkillError("No."), "failed", False),
        (SkillError("No.", code="unavailable"), "unavailable", True),
        (SkillError("No.", code="outcome_unknown", retryable=True), "outcome_unknown", False),
    ],
)
async def test_a_skill_error_is_told(error, code, retryable):
    result = await one(raises(error), effect="write").call("probe")
    assert (result.error.code, result.error.retryable) == (code, retryable)
    assert result.error.message.startswith("No.")


class Public(BaseModel):
    name: str


class Cents(BaseModel):
    amount: Annotated[int, AfterValidator(lambda amount: amount * 100)]


class Private(Public):
    salary: int


@pytest.mark.parametrize(
    ("declared", "returned", "read"),
    [
        (float, 1, 1.0),
        (list[int], (1, 2), [1, 2]),
        (Public, {"name": "li", "salary": 1}, {"name": "li"}),
        (Public, Private(name="li", salary=1), {"name": "li"}),
        (list[Cents], (Cents(amount=1),), [{"amount": 100}]),
        (float, float("nan"), "NaN"),
        (int, "5", ...),
        (int, True, ...),
        (str, None, ...),
        (Public, {}, ...),
    ],
)
async def test_output_is_checked_against_its_type(declared, returned, read):
    result = await one(lambda: returned, output_model=declared).call("probe")
    if read is ...:
        assert result.error.code == "internal"
    else:
        assert result.value is returned
        assert json.loads(result.text) == {"ok": True, "value": read}


async def test_the_json_form():
    result = await one(lambda: {"城市": "北京"}).call("probe")
    form = json.loads(result.to_json())
    assert form.keys() >= {"ok", "value", "error", "repairs", "call_id", "text", "timestamp"}
    assert datetime.fromisoformat(form["timestamp"]).tzinfo
    assert "北京" in form["text"]


@pytest.mark.parametrize(
    ("effect", "code"), [("read", "timeout"), ("idempotent", "timeout"), ("write", "outcome_unknown")]
)
async def test_timeouts(effect, code):
    release = threading.Event()

    async def slow():
        await asyncio.Event().wait()

    for handler in (slow, lambda: release.wait()):
        result = await one(handler, effect=effect, timeout=0.02).call("probe")
        assert (result.error.code, result.error.retryable) == (code, code == "timeout")
    release.set()
    assert asyncio.current_task().cancelling() == 0


async def test_a_handler_that_swallows_cancellation_still_ends():
    async def stubborn():
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            await asyncio.Event().wait()

    assert (await one(stubborn, timeout=0.01).call("probe")).error.code == "timeout"


async def test_a_handlers_own_timeout_is_its_own():
    async def careful():
        try:
            async with asyncio.timeout(0.01):
                await asyncio.Event().wait()
        except TimeoutError:
            return "fell back"

    assert (await one(careful).call("probe")).value == "fell back"


async def test_stuck_threads_starve_nobody():
    release = threading.Event()
    stuck = from_schema({}, handler=lambda wait=True, **_: not wait or release.wait(), timeout=0.5)
    results = await asyncio.gather(*(stuck.call("probe") for _ in range(300)))
    assert {result.error.code for result in results} == {"timeout"}
    assert (await stuck.call("probe", {"wait": False})).ok
    release.set()


def test_a_stuck_thread_does_not_stop_the_exit():
    program = """
import asyncio, threading, surehand
@surehand.skill(timeout=0.05)
def hang():
    "Hang."
    threading.Event().wait()
@surehand.skill(timeout=0.05)
async def hang_aside():
    "Hang."
    await asyncio.to_thread(threading.Event().wait)
skills = surehand.SkillSet([hang, hang_aside])
print(*{skills.call_sync(each.name).error.code for each in skills})
"""
    done = python("-c", program)
    assert (done.stdout, done.stderr, done.returncode) == ("outcome_unknown\n", "", 0)


async def test_cancellation_propagates_and_reaches_the_handler():
    started, cleaned = asyncio.Event(), []

    async def slow():
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            cleaned.append(True)

    task = asyncio.create_task(one(slow).call("probe"))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert cleaned


def test_ctrl_c_propagates_and_leaves_call_sync_usable():
    with pytest.raises(KeyboardInterrupt):
        one(raises(KeyboardInterrupt())).call_sync("probe")
    assert one(lambda: 1).call_sync("probe").ok


async def test_call_sync_inside_a_running_loop_and_inside_a_handler():
    variable = contextvars.ContextVar("variable")
    variable.set("carried")
    inner = one(lambda: variable.get())

    async def outer():
        return inner.call_sync("probe").value

    assert one(outer).call_sync("probe").value == "carried"


async def test_unknown_skills_suggest_but_never_run():
    skills = SkillSet(
        [skill(lambda: 1, name="天气.查询", description="X."), skill(lambda: 1, name="send_mail", description="X.")]
    )
    result = await skills.call("send_email")
    assert result.error.code == "unknown_skill"
    assert result.error.message.endswith('Did you mean "send_mail"? The skills are "天气.查询", "send_mail".')
    assert (await skills.call(None)).error.code == "unknown_skill"
    assert len((await skills.call("x" * 10**6)).text) < 500


async def test_nested_calls_carry_the_caller_and_are_bounded():
    @skill(effect="read")
    def who(context: Context):
        """Who."""
        return context.user

    @skill(effect="read")
    def ask(context: Context):
        """Ask."""
        return context.call_sync("who").value

    @skill(effect="read")
    async def loop(context: Context):
        """Loop."""
        result = await context.call("loop")
        return result.value if result.ok else result.error.code

    skills = SkillSet([who, ask, loop])
    assert (await skills.call("ask", context=Context(user="li"))).value == "li"
    assert (await skills.call("loop")).value == "too_large"


async def test_a_failure_after_a_nested_write_is_not_reported_as_harmless():
    @skill
    def charge():
        """Charge."""

    @skill
    async def order(context: Context):
        """Order."""
        await context.call("charge")
        raise SkillError("Out of stock.")

    result = await SkillSet([charge, order]).call("order")
    assert result.error.code == "outcome_unknown"
    assert "Out of stock." in result.error.message


async def test_no_write_starts_after_its_parent_was_reported_as_timed_out():
    timed_out, tried, paid = threading.Event(), [], []

    @skill
    def pay():
        """Pay."""
        paid.append(1)

    @skill(effect="idempotent", timeout=0.02)
    def slow(context: Context):
        """Slow."""
        timed_out.wait()
        tried.append(context.call_sync("pay"))

    assert (await SkillSet([pay, slow]).call("slow")).error.code == "timeout"
    timed_out.set()
    while not tried:
        await asyncio.sleep(0.01)
    assert (tried[0].ok, paid) == (False, [])


async def test_a_skill_error_from_a_task_group_is_told():
    async def handler():
        async with asyncio.TaskGroup() as group:
            group.create_task(as_async(raises(SkillError("No.")))())

    assert (await one(handler).call("probe")).error.message == "No."


async def test_middleware_wraps_in_order_and_cannot_skip_the_checks():
    seen = []

    def layer(label):
        async def middleware(call, proceed):
            seen.append(label)
            if call.context.user == "banned":
                raise SkillError("Not you.", "forbidden")
            if call.context.user == "bent":
                call.arguments = {"n": True}
            result = await proceed(call)
            seen.append((label, call.values))
            return result

        return middleware

    @skill
    def double(n: int):
        """Double."""
        return n * 2

    skills = SkillSet([double], middleware=[layer("a"), layer("b")])
    assert (await skills.call("double", '{"n": 2}')).value == 4
    assert seen == ["a", "b", ("b", {"n": 2}), ("a", {"n": 2})]
    assert (await skills.call("double", {"n": 2}, context=Context(user="banned"))).error.code == "forbidden"
    assert (await skills.call("double", {"n": 2}, context=Context(user="bent"))).error.code == "invalid_arguments"


async def test_the_sets_timeout_is_the_default():
    async def slow():
        await asyncio.Event().wait()

    skills = SkillSet(one(slow), limits=Limits(timeout=0.01))
    assert "0.01 seconds" in (await skills.call("probe")).text


async def test_answer_runs_reads_together_and_writes_in_order():
    barrier, log = asyncio.Barrier(2), []

    @skill(effect="read", timeout=5)
    async def look():
        """Look."""
        await barrier.wait()
        return list(log)

    @skill
    async def put(n: int):
        """Put."""
        await asyncio.sleep(0.02 / n)
        log.append(n)

    calls = [("look", {}), ("look", {}), ("put", {"n": 1}), ("gone", {}), ("put", {"n": 9}), ("look", {}), ("look", {})]
    reply = [{"type": "tool_use", "id": str(i), "name": n, "input": a} for i, (n, a) in enumerate(calls)]
    (message,) = await SkillSet([look, put]).answer(reply, "anthropic")
    values = [json.loads(block["content"]).get("value", "failed") for block in message["content"]]
    assert values == [[], [], None, "failed", None, [1, 9], [1, 9]]


async def test_an_exceptions_words_do_not_run_into_the_advice_that_follows_them():
    @skill
    def mail() -> None:
        """Send a mail."""

    @skill(errors={LookupError: "not_found"})
    async def close(context: Context) -> None:
        """Mail, then fail."""
        await context.call("mail")
        raise LookupError("No such order")

    assert "No such order. It may have" in (await SkillSet([mail, close]).call("close")).error.message
