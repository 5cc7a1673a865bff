"""A program that stops is sent again, as it was or mended, and makes no write twice."""

import asyncio
import json

import pytest
from codemode.shop import Shop
from support import python, write

from surehand import Context, SkillSet, Terms, skill
from surehand.calling.path import drain
from surehand.workflow.mending import ProgramRun


@pytest.fixture
def shop():
    shop = Shop()
    yield shop
    shop.tools.close()


async def test_approval_pauses_the_program_and_shows_the_real_call(store_url):
    shop = Shop(store_url)
    code = """
        await note("begun")
        for order in await orders(state="late"):
            await refund(order["id"], amount=order["total"])
        "finished"
    """
    for order in (600, 1200, 1800):
        result = await shop.run(code)
        [request] = shop.skills.store.approvals.pending()
        assert (request.skill, request.arguments) == ("refund", {"order": order, "amount": order / 2})
        shop.approve(result)
    result = await shop.run(code)
    assert result.value == "finished"
    assert shop.done == [("note", "begun"), ("refund", 600), ("refund", 1200), ("refund", 1800)]
    assert shop.reads == 1
    shop.tools.close()


@pytest.mark.parametrize(("call", "code"), [("refund(1)", "approval_required"), ("stall()", "outcome_unknown")])
@pytest.mark.parametrize(
    "program",
    [
        "try:\n    await CALL\nexcept BaseException:\n    pass\nfinally:\n    await charge(1)",
        "import asyncio\nawait asyncio.gather(balance(), CALL, charge(1))",
    ],
)
async def test_a_pause_or_a_doubt_cannot_be_passed_over(shop, call, code, program):
    assert (await shop.run(program.replace("CALL", call))).error.code == code
    assert ("charge", 1) not in shop.done


async def test_a_gather_that_returns_exceptions_pauses_and_goes_on(shop):
    code = "await asyncio.gather(charge(1), charge(-1), refund(1), charge(2), return_exceptions=True)"
    shop.approve(await shop.run(code))
    assert shop.done == [("charge", 1)]
    assert (await shop.run(code)).value[2:] == ["refunded", 3]
    assert shop.done == [("charge", 1), ("refund", 1), ("charge", 2)]


async def test_a_declined_call_can_be_caught(shop):
    code = "try:\n    r = await refund(1)\nexcept SkillError as e:\n    r = str(e)\nr"
    shop.approve(await shop.run(code), approved=False)
    assert (await shop.run(code)).value == "forbidden: refund: A person declined this call."


async def test_a_mended_program_cannot_repeat_a_write_in_doubt(shop):
    await shop.run("await charge(1)\nawait stall()")
    assert (await shop.run("await charge(1)\nawait stall()\n2")).error.code == "outcome_unknown"
    assert (await shop.run("await stall()")).error.code == "outcome_unknown"
    assert (await shop.run("await charge(2)")).ok
    [doubt] = shop.skills.store.keys.unknown()
    shop.skills.store.keys.settle(doubt.call_id, happened=True)
    assert (await shop.run("await charge(1)\nawait stall()\n3")).value == 3
    assert shop.done == [("charge", 1), ("stall",), ("charge", 2)]


@pytest.mark.parametrize("key", [None, "k"])
@pytest.mark.parametrize("happened", [True, False])
async def test_a_program_in_doubt_as_a_whole_lends_its_writes_once_a_person_confirms_it(shop, happened, key):
    async def commit(call, proceed):
        result = await proceed(call)
        if call.name == "run_code":
            raise OSError("The commit got no answer.")
        return result

    faulty = SkillSet([shop.tools], shop.skills.store, middleware=[commit])
    first = await faulty.call("run_code", {"code": "await charge(await balance())"}, context=Context("li"), key=key)
    rewritten = "n = await charge(await balance())\nn"
    refused = await shop.run(rewritten)
    assert (first.error.code, refused.error.code, refused.call_id) == (*["outcome_unknown"] * 2, first.call_id)
    shop.money = 70
    assert shop.skills.store.keys.settle(first.call_id, happened=happened)
    assert (await shop.run(rewritten + " + 0")).ok
    assert shop.done == [("charge", 100)] + [("charge", 70)] * (not happened)
    assert (await shop.run("await charge(100)")).message is None


async def test_a_rewritten_program_under_the_key_of_a_success_runs_nothing(shop):
    await shop.run("await charge(1)", "k")
    assert (await shop.run("n = await charge(1)\nn", "k")).error.code == "conflict"
    assert len(shop.done) == 1


@pytest.mark.parametrize("end", ["1", "1 / 0", "await refund(1)", "await stall()", "list(range(50_000))"])
async def test_a_borrowed_write_is_told_of_however_the_program_ends(shop, end):
    await shop.run("await charge(1)\n[][0]")
    assert "perhaps for another task" in (await shop.run(f"await charge(1)\n{end}")).text


async def test_a_programs_own_writes_are_told_apart_from_those_that_it_borrowed(shop):
    await shop.run("await charge(1)\n[][0]")
    code = "await charge(1)\nawait charge(2)\nawait refund(1)"
    shop.approve(await shop.run(code))
    _, borrowed, own = (await shop.run(code)).message.splitlines()
    assert "another task" in borrowed and borrowed.endswith(': "charge(amount=1)".')
    assert own.endswith(': "charge(amount=2)".')


async def test_the_failure_that_ended_a_program_is_tried_again(shop):
    code = "await charge(5)\nawait ship(1)"
    shop.is_down = True
    error = (await shop.run(code)).error
    assert (error.code, error.retryable, error.nothing_ran) == ("unavailable", False, False)
    assert error.message.startswith("Line 2: ship: The carrier is down.") and '"charge(amount=5)"' in error.message
    shop.is_down = False
    assert (await shop.run(code)).value == "shipped"
    assert shop.done == [("charge", 5), ("ship", 1)]


@pytest.mark.parametrize("keys", [(None, None), ("a", "b"), ("a", "a"), ("a", None)])
async def test_a_mended_program_repeats_no_write(shop, keys):
    assert not (await shop.run("n = await charge(5)\nn / 0", keys[0])).ok
    mended = "await note('first')\nn = await charge(amount='5')\nawait ship(n)"
    result = await shop.run(mended, keys[1])
    assert result.ok and "charge(amount='5')" in result.message
    assert shop.done == [("charge", 5), ("note", "first"), ("ship", 1)]
    again = await shop.run(mended)  # After a success, it is a new request.
    assert again.ok and again.message is None and len(shop.done) == 6


async def test_mending_on_each_store_with_programs_in_between(store_url):
    shop = Shop(store_url)
    await shop.run("await charge(await balance() // 10)\n1 / 0")
    assert (await shop.run("await balance()")).value == 90
    other = await shop.run("await note(str(await balance()))\nawait charge(7)")
    assert other.ok and other.message is None
    await shop.run("await charge(await balance() // 10)\nawait ship(1)\n[][0]")
    mended = await shop.run("await charge(await balance() // 10)\nawait ship(1)\nawait balance()")
    assert mended.value == 83 and "earlier answers" in mended.message
    assert shop.done == [("charge", 10), ("note", "90"), ("charge", 7), ("ship", 1)]
    shop.tools.close()


async def test_only_as_many_writes_are_replayed_as_were_made(shop):
    await shop.run("await charge(1)\n1 / 0")
    await shop.run("await charge(1)\nawait charge(1)\n2 / 0")
    assert len(shop.done) == 2
    assert (await shop.run("[await charge(1) for _ in range(3)]")).value == [1, 2, 3]


async def test_a_program_can_be_mended_in_parts(shop):
    await shop.run("await charge(1)\nawait charge(2)\n1 / 0")
    await shop.run("await charge(1)\nawait ship(1)")
    await shop.run("await charge(2)\nawait ship(2)")
    await shop.run("await charge(1)")
    assert shop.done == [("charge", 1), ("charge", 2), ("ship", 1), ("ship", 2), ("charge", 1)]


@pytest.mark.parametrize("other", [{"user": "wang"}, {"tenant": "acme"}, {"session_id": "two"}])
async def test_nothing_is_borrowed_from_another_caller_or_session(shop, other):
    await shop.run("await charge(1)\n1 / 0")
    assert (await shop.run("await charge(1)", **other)).value == 2


async def test_time_and_chance_stay_the_same_but_only_for_that_program(shop):
    code = "import random, time\nfrom datetime import datetime\n"
    code += "await note(f'{random.random()} {time.time()} {datetime.now()}')\n"
    await shop.run(code + "1 / 0")
    shop.approve(await shop.run(code + "await refund(1)"))
    assert (await shop.run(code + "await refund(1)")).ok
    assert [done[0] for done in shop.done] == ["note", "refund"]
    await shop.run(code)
    assert len(set(shop.done)) == 3


async def test_a_caught_failure_stands_if_a_write_followed_it(shop):
    code = "try:\n    await ship(1)\nexcept SkillError:\n    await note('by hand')\n"
    shop.is_down = True
    await shop.run(code + "1 / 0")
    shop.is_down = False
    assert (await shop.run(code + "1")).ok
    assert shop.done == [("note", "by hand")]


async def test_a_workflow_that_stopped_inside_a_program_goes_on_in_the_mended_one():
    @skill(workflow=True)
    async def buy(context: Context) -> str:
        """Pay and ship."""
        (await context.call("charge", {"amount": 3})).unwrap()
        return (await context.call("ship", {"order": 1})).unwrap()

    shop = Shop(more=[buy])
    shop.is_down = True
    await shop.run("await buy()")
    await shop.run("x = await buy()")
    shop.is_down = False
    await shop.run("x = await buy()\n1 / 0")
    assert (await shop.run("x = await buy()\nx")).value == "shipped"
    assert shop.done == [("charge", 3), ("ship", 1)]
    await shop.run("x = await buy()\nx")
    assert len(shop.done) == 4


async def test_answers_come_in_the_order_of_the_calls_however_they_finish():
    delays = [0.02, 0]

    @skill(effect="read")
    async def slow(which: int) -> int:
        """Take a while."""
        await asyncio.sleep(delays[which])
        return which

    shop = Shop(more=[slow])
    code = """
        import asyncio
        seen = []
        async def one(which):
            seen.append(await slow(which))
            await note(str(seen))
        await asyncio.gather(one(0), one(1))
        await refund(1)
    """
    shop.approve(await shop.run(code))
    assert (await shop.run(code)).ok
    assert shop.done == [("note", "[0]"), ("note", "[0, 1]"), ("refund", 1)]


async def test_programs_that_run_side_by_side_keep_their_own_writes():
    arrived, go = asyncio.Event(), asyncio.Event()

    @skill(effect="read")
    async def gate() -> None:
        """Wait."""
        arrived.set()
        await go.wait()

    shop = Shop(more=[gate])
    first = asyncio.create_task(shop.run("await charge(1)\nawait gate()"))
    await arrived.wait()
    assert (await shop.run("await charge(1)")).value == 2
    go.set()
    assert (await first).ok


async def test_a_program_that_went_on_after_its_client_left_is_not_repeated_in_other_words():
    arrived, go = asyncio.Event(), asyncio.Event()

    @skill(effect="read")
    async def gate() -> None:
        """Wait."""
        arrived.set()
        await go.wait()

    def send(code):
        return asyncio.create_task(shop.tools.call("run_code", {"code": code}, terms=Terms(served=True)))

    shop = Shop(more=[gate])
    first = send("await charge(1)\nawait gate()\nawait charge(2)")
    await arrived.wait()
    first.cancel()
    await asyncio.wait([first])
    second = send("[await charge(1), await charge(2)]")
    go.set()
    assert (await second).value == [1, 2]
    assert (await send("await charge(1)")).value == 3


async def test_a_program_whose_client_left_before_its_first_write_makes_none():
    arrived, go = asyncio.Event(), asyncio.Event()

    @skill(effect="read")
    async def gate() -> None:
        """Wait."""
        arrived.set()
        await go.wait()

    async def send(code):
        return await shop.tools.call("run_code", {"code": code}, terms=Terms(served=True))

    shop = Shop(more=[gate])
    first = asyncio.create_task(send("await gate()\nawait charge(1)"))
    await arrived.wait()
    first.cancel()
    await asyncio.wait([first])
    assert (await send("await charge(1)")).ok
    go.set()
    await drain()
    assert shop.done == [("charge", 1)]


async def test_a_caller_that_leaves_while_the_success_is_committed_can_rewrite_the_program(shop, monkeypatch):
    record, loop = ProgramRun._after_success, asyncio.get_running_loop()

    def leave(*arguments):
        record(*arguments)
        loop.call_soon_threadsafe(first.cancel)

    monkeypatch.setattr(ProgramRun, "_after_success", leave)
    first = asyncio.create_task(shop.run("await charge(1)"))
    await asyncio.wait([first])
    assert first.cancelled()
    assert (await shop.run("n = await charge(1)\nn")).value == 1


@pytest.mark.parametrize("keys", [(None, None), ("a", None), (None, "a")])
async def test_a_program_that_was_sent_twice_before_it_was_mended_repeats_no_write(shop, keys):
    for key in keys:
        await shop.run("await charge(1)\n1 / 0", key)
    made = len(shop.done)
    assert (await shop.run("await charge(1)")).ok and len(shop.done) == made


async def test_a_key_replays_the_whole_program(shop):
    results = [await shop.run("await charge(1)", "k") for _ in range(2)]
    assert [(result.value, result.replayed) for result in results] == [(1, False), (1, True)]


async def test_an_approver_is_asked_in_place(shop):
    terms = Terms(approver=lambda request: request.arguments["order"] == 1)
    result = await shop.tools.call("run_code", {"code": "await refund(1)\nawait refund(2)"}, terms=terms)
    assert (result.error.code, shop.done) == ("forbidden", [("refund", 1)])


async def test_a_program_can_be_a_step(shop):
    @skill(workflow=True)
    async def outer(context: Context) -> str:
        """Run a program."""
        return (await context.call("run_code", {"code": "await charge(1)\nawait refund(1)"})).unwrap()

    skills = SkillSet([outer, shop.tools])
    shop.approve(await skills.call("outer"))
    assert (await skills.call("outer")).value == "refunded"
    assert shop.done == [("charge", 1), ("refund", 1)]


KILLED = """
    import os, signal, sys
    from surehand.ledger import entry

    entry.LEASE = 1.0  # Before anything imports it.

    from surehand import CodeMode, SkillSet, skill

    @skill
    def pay(amount: int) -> int:
        "Pay."
        with open("paid", "a") as file:
            print(amount, file=file)
        return amount

    @skill(effect="read")
    def look() -> None:
        "Look."
        if sys.argv[1] == "die":
            os.kill(os.getpid(), signal.SIGKILL)

    print(CodeMode(SkillSet([pay, look])).tools().call_sync("run_code", {"code": sys.argv[2]}).text)
"""


@pytest.mark.parametrize("change", ["", "  # written anew"])
def test_a_program_that_is_killed_between_two_writes_goes_on_in_another_process(change, tmp_path):
    write({"main.py": KILLED}, ".")
    code = "import random\na = await pay(random.randrange(10, 10**9))\nawait look()\n[a, await pay(2)]"
    assert python("main.py", "die", code).returncode == -9
    read = json.loads(python("main.py", "live", code + change).stdout)
    assert list(map(int, (tmp_path / "paid").read_text().split())) == read["value"]
    assert "not made again" in read["message"]
