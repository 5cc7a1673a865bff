import asyncio
import logging
from datetime import UTC, datetime, timedelta
from textwrap import dedent
from typing import Annotated, Any

import pytest
from sqlalchemy import inspect, text
from support import python, surehand, write

from surehand import Context, DefinitionError, Jobs, Sensitive, SkillError, SkillSet, Workflow, skill
from surehand.calling.terms import Terms


class Turn(str):
    """A key that names one reply of a model."""


def sent(key):
    return {"key": key, "terms": Terms(transient_key=isinstance(key, Turn))}


class Shop:
    def __init__(self):
        self.done, self.broken, self.running, self.most, self.quotes = [], {}, 0, 0, 0

    @skill(effect="read")
    async def echo(self, value: Any = None) -> Any:
        """Echo."""
        self.running += 1
        self.most = max(self.most, self.running)
        await asyncio.sleep(0.01)
        self.running -= 1
        if value == "bad":
            raise SkillError("It is bad.", "not_found")
        return value

    @skill(effect="read")
    async def quote(self) -> int:
        """Give a price that is never the same."""
        self.quotes += 1
        return self.quotes

    @skill
    async def act(self, what: str) -> str:
        """Act."""
        if error := self.broken.pop(what, None):
            raise error
        self.done.append(what)
        return what

    @skill(approval=True)
    async def ship(self) -> None:
        """Ship."""
        self.done.append("ship")

    def flow(self, steps, store=None, **details):
        skills = SkillSet([self.echo, self.quote, self.act, self.ship], store)
        parameters = {"properties": {"items": {"type": "array"}}}
        skills.add(Workflow(steps, parameters=parameters, **details).skill(skills, name="flow", description="Flow."))
        return skills


def echo(value, **more):
    return {"skill": "echo", "arguments": {"value": value}} | more


def act(what, **more):
    return {"skill": "act", "arguments": {"what": what}} | more


ORDER = {"price": {"skill": "quote"}, "pay": act("pay ${{ steps.price }}"), "mail": act("mail", needs="pay")}


async def test_values_conditions_loops_and_the_cap(caplog):
    caplog.set_level(logging.INFO, "surehand.calls")
    shop = Shop()
    steps = {
        "report": echo("${{ length(steps.each[?@]) }} of ${{ length(inputs.items) }}"),
        "each": echo("${{ item }}", for_each="inputs.items", when="item != 'skip'", may_fail=True),
        "never": echo(1, when="length(inputs.items) > `99`"),
        "nor this": echo(2, needs="never"),
        "either": echo("${{ steps.never || errors.each[1].code }}"),
    }
    skills = shop.flow(steps, concurrency=3)
    result = await skills.call("flow", {"items": ["${{ steps }}", "bad", "skip", 4, 5, 6]})
    each = ["${{ steps }}", None, None, 4, 5, 6]
    assert result.value == {"each": each, "report": "4 of 6", "never": None, "nor this": None, "either": "not_found"}
    assert (shop.most, skills["flow"].effect) == (3, "read")
    assert {record.call["trace_id"] for record in caplog.records} == {result.call_id}


@pytest.mark.parametrize("key", [None, "order-1"])
async def test_a_failure_says_what_was_done_and_a_repeat_goes_on_from_there(key, store_url):
    shop = Shop()
    skills, shop.broken["mail"] = shop.flow(ORDER, store_url), SkillError("Down.", "unavailable")
    error = (await skills.call("flow", key=key)).error
    assert (error.code, error.retryable, error.nothing_ran) == ("unavailable", False, False)
    assert error.message.startswith('Step mail (act): Down. These steps were done, and stay done: "pay". Send the same')
    assert (await (shop.flow(ORDER, store_url) if key else skills).call("flow", key=key)).ok
    assert (shop.done, shop.quotes, skills["flow"].effect) == (["pay 1", "mail"], 1, "write")


async def test_a_model_that_tries_again_in_its_next_turn_goes_on_from_there():
    shop = Shop()
    skills = SkillSet([shop.quote, shop.act])
    skills.add(Workflow(ORDER).skill(skills, name="flow", description="Flow."))
    shop.broken["mail"] = SkillError("Down.", "unavailable")
    assert [(await skills.call("flow", **sent(Turn(turn)))).ok for turn in (1, 2)] == [False, True]
    assert shop.done == ["pay 1", "mail"]


async def test_only_the_interrupted_write_is_unknown_even_if_it_may_fail():
    shop = Shop()
    skills, shop.broken["pay 1"] = shop.flow(ORDER | {"pay": ORDER["pay"] | {"may_fail": True}}), OSError()
    assert [(await skills.call("flow", key="a")).error.code for _ in range(2)] == ["outcome_unknown"] * 2
    (unknown,) = skills.store.keys.unknown()
    skills.store.keys.settle(unknown.call_id, happened=True)
    assert (await skills.call("flow", key="a")).ok
    assert (unknown.skill, shop.done) == ("act", ["mail"])


@pytest.mark.parametrize("keys", [("a", "b", "c"), ("a", None, "b"), (None, "a", None), (Turn("1"), "a", None)])
@pytest.mark.parametrize("has_approval", [True, False])
async def test_a_run_in_doubt_does_not_begin_again_under_another_key(keys, has_approval, store_url):
    shop = Shop()
    skills, shop.broken["mail"] = SkillSet([shop.quote, shop.act, *[shop.ship] * has_approval], store_url), OSError()
    skills.add(Workflow(ORDER).skill(skills, name="flow", description="Flow."))
    assert [(await skills.call("flow", **sent(key))).error.code for key in keys] == ["outcome_unknown"] * 3
    assert shop.done == ["pay 1"]


async def test_a_key_stays_with_the_run_that_it_went_on_with(store_url):
    shop = Shop()
    shop.broken["mail"] = OSError()
    assert [(await shop.flow(ORDER, store_url).call("flow", key=key)).ok for key in "ab"] == [False, False]
    skills = shop.flow(ORDER, store_url)
    (unknown,) = skills.store.keys.unknown()
    skills.store.keys.settle(unknown.call_id, happened=False)
    assert [(await skills.call("flow", key=key)).ok for key in "ab"] == [True, True]
    assert shop.done == ["pay 1", "mail"]
    assert (await skills.call("flow", key="new")).ok and shop.done[2:] == ["pay 2", "mail"]


async def test_identical_runs_under_their_own_keys_each_act(store_url):
    shop = Shop()
    skills = shop.flow({"wait": echo(1), "pay": act("pay", needs="wait")}, store_url)
    assert all(result.ok for result in await asyncio.gather(*(skills.call("flow", key=key) for key in "abc")))
    assert shop.done == ["pay"] * 3


@pytest.mark.parametrize("keys", [(None, None), ("a", "a"), (Turn("1"), Turn("2"))])
@pytest.mark.parametrize("has_approval", [True, False])
@pytest.mark.parametrize("again", ["in 2 hours", "2090-03-01T14:00:00Z"])
async def test_a_run_goes_on_with_the_time_as_first_read(keys, has_approval, again):
    shop, noon = Shop(), datetime(2090, 3, 1, 12, tzinfo=UTC)

    @skill(workflow=True)
    async def flow(at: datetime, context: Context) -> None:
        """Flow."""
        for what in (f"{at:%H:%M}", "mail"):
            (await context.call("act", {"what": what})).unwrap()

    skills, shop.broken["mail"] = SkillSet([flow, shop.act, *[shop.ship] * has_approval]), SkillError("Down.")
    await skills.call("flow", {"at": "in 2 hours"}, **sent(keys[0]), context=Context(timezone="UTC", now=noon))
    later = Context(timezone="UTC", now=noon + timedelta(minutes=5))
    result = await skills.call("flow", {"at": again}, **sent(keys[1]), context=later)
    assert (result.ok, shop.done) == (True, ["14:00", "mail"]) and "T14:00" in result.text


@pytest.mark.parametrize("has_approval", [True, False])
async def test_a_conflict_does_not_make_a_run_forget_its_writes(has_approval):
    shop, amounts = Shop(), iter("123")

    @skill(workflow=True)
    async def flow(context: Context) -> None:
        """Flow."""
        (await context.call("act", {"what": next(amounts)})).unwrap()
        raise SkillError("Down.")

    skills = SkillSet([flow, shop.act, *[shop.ship] * has_approval])
    assert [(await skills.call("flow")).error.code for _ in range(3)] == ["failed", "conflict", "conflict"]
    assert shop.done == ["1"]


@pytest.mark.parametrize("key", [None, "a"])
@pytest.mark.parametrize("has_approval", [True, False])
async def test_a_job_is_a_step(key, has_approval):
    shop = Shop()

    @skill(workflow=True)
    async def flow(context: Context) -> None:
        """Flow."""
        (await context.submit("act", {"what": "later"}, at="in 2 hours")).unwrap()
        (await context.call("act", {"what": "mail"})).unwrap()

    with SkillSet([flow, shop.act, *[shop.ship] * has_approval]) as skills:
        shop.broken["mail"] = SkillError("Down.")
        assert (await skills.call("flow", key=key)).error.message.endswith('stay done: "job act".')
        assert (await skills.call("flow", key=key)).ok and len(await Jobs(skills).list()) == 1


def all_in(store):
    with store.database.transaction(write=False) as connection:
        tables = inspect(connection).get_table_names()
        return str([connection.execute(text(f"select * from {table}")).all() for table in tables])


async def test_a_secret_reaches_the_next_step_whole_and_nothing_else():
    shop, link = Shop(), "https://shop.example/reset?token=abc123def456"

    @skill(effect="read")
    def reset() -> str:
        """Make a link."""
        return link

    steps = {"link": {"skill": "reset"}, "mail": act("${{ steps.link }}")}
    with SkillSet([reset, shop.act], record=True) as skills:
        skills.add(Workflow(steps).skill(skills, name="flow", description="Flow."))
        shop.broken[link] = SkillError("Down.")
        results = [await skills.call("flow", key="a") for _ in range(2)]
    assert [result.ok for result in results] == [False, True] and shop.done == [link]
    assert "abc123" not in results[1].to_json() + all_in(skills.store)


async def test_an_input_is_as_sensitive_as_where_it_goes():
    @skill
    def enrol(number: Annotated[str, Sensitive], name: str) -> str:
        """Enrol."""
        return number

    parameters = {"properties": {"id": {"type": "string"}, "who": {"type": "string"}}}
    steps = {"a": {"skill": "enrol", "arguments": {"number": "${{ inputs.id }}", "name": "${{ inputs.who }}"}}}
    with SkillSet([enrol], record=True) as skills:
        skills.add(Workflow(steps, parameters=parameters).skill(skills, name="flow", description="Flow."))
        assert (await skills.call("flow", {"id": "X4455667", "who": "Wang Fang"}, key="a")).ok
    assert "X4455667" not in all_in(skills.store) and "Wang Fang" in all_in(skills.store)


@pytest.mark.parametrize("key", [None, "a"])
async def test_a_step_waits_for_approval(key):
    shop = Shop()
    skills = shop.flow({"pay": act("pay"), "ship": {"skill": "ship", "needs": "pay"}})
    skills.store.approvals.decide((await skills.call("flow", key=key)).error.approval_id, approved=True)
    assert (await skills.call("flow", key=key)).ok
    assert shop.done == ["pay", "ship"]


async def test_the_caller_need_not_keep_its_process_or_its_key_through_an_approval():
    shop, steps = Shop(), {"pay": act("pay"), "ship": {"skill": "ship", "needs": "pay"}}
    for number, keys in enumerate([(None, None), (Turn("1"), Turn("2"))]):
        waiting = await (skills := shop.flow(steps)).call("flow", **sent(keys[0]))
        skills.store.approvals.decide(waiting.error.approval_id, approved=True)
        assert (await shop.flow(steps).call("flow", **sent(keys[1]))).ok
        assert shop.done == ["pay", "ship"] * (number + 1)


async def test_a_waiting_run_is_not_taken_for_another_users_or_another_keys():
    shop = Shop()
    skills = shop.flow({"pay": act("pay"), "ship": {"skill": "ship", "needs": "pay"}})
    for user, key in [("li", None), ("wang", None), ("li", "one"), ("li", "two"), ("li", None)]:
        await skills.call("flow", context=Context(user=user), key=key)
    assert shop.done == ["pay"] * 4


@pytest.mark.parametrize("key", [None, "k"])
@pytest.mark.parametrize("has_approval", [True, False])
async def test_a_failure_that_was_passed_over_stays_one_on_resuming(key, has_approval):
    shop = Shop()
    shop.broken = {"card": SkillError("Declined."), "mail": SkillError("Down.")}
    steps = {
        "card": act("card", may_fail=True),
        "invoice": act("invoice", when="errors.card"),
        "mail": act("mail", needs="invoice"),
    }
    skills = shop.flow(steps, output="${{ errors.card.message }}") if has_approval else SkillSet([shop.act])
    if not has_approval:
        skills.add(Workflow(steps, output="${{ errors.card.message }}").skill(skills, name="flow", description="Go."))
    assert not (await skills.call("flow", key=key)).ok
    assert ((await skills.call("flow", key=key)).value, shop.done) == ("Declined.", ["invoice", "mail"])


async def test_the_deadline_is_shared_and_finished_writes_are_not_in_doubt():
    shop = Shop()

    @skill(workflow=True, timeout=0.2)
    async def flow(context: Context):
        """Flow."""
        await context.call("act", {"what": "pay"})
        await context.call("slow")

    @skill(effect="read")
    async def slow():
        """Wait."""
        await asyncio.sleep(60)

    skills = SkillSet([flow, slow, shop.act])
    assert [(await skills.call("flow")).error.code for _ in range(2)] == ["timeout"] * 2
    assert shop.done == ["pay"]


async def test_a_python_workflow_that_retried_a_step_does_not_do_it_again():
    shop = Shop()
    shop.broken = {"pay": SkillError("Busy."), "mail": SkillError("Down.")}

    @skill(workflow=True)
    def flow(context: Context):
        """Flow."""
        while not context.call_sync("act", {"what": "pay"}).ok:
            pass
        return context.call_sync("act", {"what": "mail"}).unwrap()

    assert [(await SkillSet([flow, shop.act]).call("flow", key="a")).ok for _ in range(3)] == [False, True, True]
    assert shop.done == ["pay", "mail"]


async def test_a_missing_value_is_never_written_into_text():
    shop = Shop()
    result = await shop.flow({"a": echo({}), "b": act("Dear ${{ steps.a.name }}")}).call("flow")
    assert ("gave nothing" in result.text, shop.done) == (True, [])


BASE = {
    "base.py": """
        from surehand import skill
        @skill
        def act(what: str) -> str:
            "Act."
            return what
    """
}


def manifest(name, steps):
    head = f"name: {name}\ndescription: Flow.\nparameters: {{properties: {{who: {{type: string}}}}}}\nsteps:\n"
    return {f"{name}/workflow.yaml": head + "".join(f"  {line}\n" for line in dedent(steps).strip().splitlines())}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("a: {skill: atc}", ':5: Step "a": There is no skill "atc". Did you mean "act"?'),
        ("a:\n  skill: act\n  arguments:\n    waht: x", ':8: Step "a": act has no parameter "waht"'),
        ("a: {skill: act}", 'act needs "what"'),
        ("a:\n  skill: act\n  when: inputs.woh", ':7: Step "a": There is no inputs.woh'),
        ("a: {skill: act, when: 'length(steps.b[0].c)'}", "There is no steps.b"),
        ("a: {skill: act, when: item}", "item under for_each"),
        ("a: {skill: act, when: len(inputs.who)}", "no function len"),
        ("a: {skill: act, when: inputs.who > 5}", "is not JMESPath"),
        ("a: {skill: act, arguments: {what: '{{ inputs.who }}'}}", "sent as it stands"),
        ("a: {skill: act, needs: b}\nb: {skill: act, when: steps.a}", "in a cycle"),
        ("a: {skill: flow}", "in a cycle"),
        ("a: {skill: act, foreach: x}", 'Did you mean "for_each"'),
    ],
)
def test_mistakes_are_found_at_load(steps, expected):
    skills = SkillSet.load(write(BASE | manifest("flow", steps)))
    assert ("flow" in skills, len(skills.problems)) == (False, 1)
    assert expected in str(skills.problems[0])


def test_workflows_nest_and_show_their_graph():
    outer = """
        first: {skill: inner, arguments: {who: "${{ inputs.who }}"}}
        'a "b"': {skill: inner, when: steps.first, arguments: {who: x}}
    """
    write(
        BASE
        | manifest("a_outer", outer)
        | manifest("inner", "hi: {skill: act, arguments: {what: 'hi ${{ inputs.who }}'}}")
    )
    skills = SkillSet.load("skills")
    assert skills["a_outer"].effect == "write"
    assert skills.call_sync("a_outer", {"who": "li"}, key="a").value["first"] == {"hi": "hi li"}
    assert 's1["a #34;b#34;: inner<br>when steps.first"]\n    s0 --> s1' in surehand("show", "a_outer").stdout


def test_sensitive_inputs_pass_up_through_workflows_in_files():
    base = {"base.py": BASE["base.py"].replace("what: str", "password: str").replace("return what", "return 'ok'")}
    inner = manifest("inner", "a: {skill: act, arguments: {password: '${{ inputs.who }}'}}")
    write(base | inner | manifest("a_outer", "a: {skill: inner, arguments: {who: '${{ inputs.who }}'}}"))
    assert surehand("call", "a_outer", '{"who": "open-sesame"}').returncode == 0
    assert "[masked]" in (logs := surehand("logs", "--json").stdout) and "sesame" not in logs


@pytest.mark.parametrize("second", ["a", "b"])
def test_a_killed_process_resumes_at_its_step(second):
    steps = """
        one: {skill: act, arguments: {what: one}}
        die: {skill: die, needs: one}
        two: {skill: act, needs: die, arguments: {what: two}}
    """
    code = """
        import os
        from surehand import skill
        @skill
        def act(what: str):
            "Act."
            print(what, flush=True)
        @skill(effect="idempotent")
        def die():
            "Die once."
            if not os.path.exists("died"):
                open("died", "w")
                os._exit(9)
    """
    write({"base.py": code} | manifest("flow", steps))
    program = "from surehand import SkillSet; print(SkillSet.load('skills').call_sync('flow', key='{}').ok)"
    assert [python("-c", program.format(key)).stdout for key in ("a", second)] == ["one\n", "two\nTrue\n"]


def test_retry_belongs_to_the_steps():
    with pytest.raises(DefinitionError, match="retry"):
        skill(lambda: None, name="a", description="A.", workflow=True, retry=2)
