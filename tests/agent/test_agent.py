import asyncio
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import pytest
from doors.contract import CHART, Contract, Shop, draw
from providers import provider  # noqa: F401
from pydantic_ai import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from support import surehand, write

from surehand import Agent, Answer, Context, DefinitionError, Result, Sensitive, SkillSet, Workflow, skill

LI = Context(user="li", session_id="s", timezone="Asia/Shanghai", now=datetime(2027, 1, 4, 2, tzinfo=UTC))


class Script:
    """A model that gives these replies in turn: a text, a call as (name, arguments), or an exception."""

    def __init__(self, *replies):
        self.replies, self.seen, self.tools = list(replies), [], []
        self.model = FunctionModel(self.reply, stream_function=self.stream)

    def next(self, messages, info):
        self.seen = [str(getattr(part, "content", None) or part.tool_name) for each in messages for part in each.parts]
        self.last = messages[-1].parts[-1]
        self.tools = [tool.name for tool in info.function_tools]
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return reply

    def reply(self, messages, info):
        reply = self.next(messages, info)
        return ModelResponse([TextPart(reply) if isinstance(reply, str) else ToolCallPart(*reply)])

    async def stream(self, messages, info):
        reply = self.next(messages, info)
        for piece in reply if isinstance(reply, str) else [{0: DeltaToolCall(reply[0], json.dumps(reply[1]))}]:
            yield piece


class TestAgentDoor(Contract):
    brings_read_result = True

    async def call(self, skills, name, arguments, context, request):
        script = Script(("call_skill", {"name": name, "arguments": arguments}), "Done.")
        await Agent(skills, script.model, search_above=0).run("Go.", context=context)
        assert script.tools == ["search_skills", "call_skill", "read_result"]
        self.files = [file.data for file in script.last.files]
        return script.last.content[0] if self.files else script.last.content

    test_a_request_that_is_sent_again_acts_once = None  # Each run is a new request.


async def test_the_time_is_told_and_history_outlasts_the_agent(store_url):
    script = Script(("pay", {"amount": "五"}), "Paid.", "Five.", "Who?", "Who?")
    first = await Agent(Shop().skills(store_url), script.model).run("Pay 5", context=LI)
    assert (first.state, first.text, [(each.skill, each.value) for each in first.calls]) == (
        "done",
        "Paid.",
        [("pay", 1)],
    )
    assert script.seen[0] == "[Now: Monday 2027-01-04T10:00+08:00, time zone Asia/Shanghai]\nPay 5"
    again = Agent(Shop().skills(store_url), script.model)
    await again.run("How much?", context=LI)
    assert len(script.seen) == 5
    await again.run("How much?", context=Context(user="wang", session_id="s"))
    assert len(script.seen) == 1
    await again.run("How much?", context=Context(user="li", tenant="other", session_id="s"))
    assert len(script.seen) == 1


async def test_history_keeps_the_notes_of_media_but_not_their_bytes():
    script = Script(("draw", {}), "Drawn.", "Yes.")
    agent = Agent(SkillSet([draw]), script.model)
    await agent.run("Draw", context=LI)
    assert len(script.last.files) == 2
    await agent.run("Did you?", context=LI)
    assert json.loads(script.seen[2])["value"]["chart"] == CHART.note


async def test_history_keeps_to_its_budget_and_loses_no_concurrent_turn():
    script = Script(("rows", {}), "Many.", *"abcdefghijkl")
    agent = Agent(Shop().skills(), script.model, history=600)
    await agent.run("List", context=LI)
    await asyncio.gather(agent.run("one", context=LI), agent.run("two", context=LI))
    await agent.run("three", context=LI)
    assert sorted(text.split("\n")[1] for text in script.seen if "\n" in text) == ["List", "one", "three", "two"]
    assert "第0行" not in str(script.seen)
    for _ in range(8):
        await agent.run("more", context=LI)
    assert "List" not in str(script.seen)


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("context", [LI, Context()])
async def test_it_pauses_for_approval(approved, context):
    shop, script = Shop(), Script(("refund", {"amount": 5}), "Over.")
    agent = Agent(shop.skills(), script.model)
    paused = await agent.run("Refund", context=context)
    assert (await agent.resume(context=context, after=paused)).approvals == paused.approvals
    agent.skills.store.approvals.decide(paused.approvals[0].id, approved=approved)
    done = await agent.resume(context=context, after=paused)
    assert (paused.state, done.text, done.calls[0].ok, shop.paid) == ("waiting", "Over.", approved, [-5] * approved)


async def test_words_cannot_approve():
    shop, script = Shop(), Script(("refund", {"amount": 5}), ("refund", {"amount": 5}))
    agent = Agent(shop.skills(), script.model)
    await agent.run("Refund", context=LI)
    assert ((await agent.run("I approve.", context=LI)).state, shop.paid) == ("waiting", [])


async def test_one_approval_does_not_stand_for_another_that_waits():
    shop = Shop()
    skills, steps = shop.skills(), {str(n): {"skill": "refund", "arguments": {"amount": n}} for n in (1, 2)}
    skills.add(Workflow(steps).skill(skills, name="both", description="Refund twice."))
    agent = Agent(skills, Script(("both", {}), "Over.").model)
    answer = await agent.run("Refund", context=LI)
    for count, state in ((1, "waiting"), (2, "done")):
        skills.store.approvals.decide(answer.approvals[0].id, approved=True)
        answer = await agent.resume(context=LI)
        assert (len(shop.paid), answer.state) == (count, state)


async def test_talking_on_leaves_a_request_waiting():
    agent = Agent(Shop().skills(), Script(("refund", {"amount": 5}), "Not yet.").model)
    paused = await agent.run("Refund", context=LI)
    assert (await agent.run("Well?", context=LI)).text == "Not yet."
    assert tuple(agent.skills.store.approvals.pending()) == paused.approvals


async def test_the_turn_after_an_interrupted_write_hears_of_it():
    began = asyncio.Event()

    @skill
    async def wire(amount: int) -> None:
        """Wire money."""
        began.set()
        await asyncio.sleep(60)

    script = Script(("wire", {"amount": 5}), "I cannot tell.")
    agent = Agent(SkillSet([wire]), script.model)
    running = asyncio.create_task(agent.run("Pay", context=LI))
    await began.wait()
    running.cancel()
    await asyncio.wait([running])
    await agent.run("Did it go?", context=LI)
    assert "wire" in script.seen and "may have taken effect" in str(script.seen)


async def test_a_run_that_breaks_off_still_reports_and_remembers_its_writes():
    script = Script(("pay", {"amount": 1}), OSError("down"), *[("nothing", {})] * 3, "Yes.")
    agent = Agent(Shop().skills(), script.model, max_steps=3)
    failed, stopped, _ = [await agent.run("Pay", context=LI) for _ in range(3)]
    assert (failed.state, failed.calls[0].ok, stopped.state) == ("failed", True, "stopped")
    assert '{"ok":true,"value":1}' in script.seen


async def test_streaming():
    agent = Agent(Shop().skills(), Script(("pay", {"amount": 1}), "好的").model)
    events = [event async for event in agent.stream("Pay")]
    assert ([type(event) for event in events], events[-1].text) == ([Result, str, str, Answer], "好的")


async def test_the_log_says_why_a_stream_failed():
    async with Shop().skills() as skills:
        async for _ in Agent(skills, Script(OSError("The line is down.")).model).stream("Hello"):
            pass
    assert "OSError: The line is down." in surehand("logs").stdout


def test_the_log_shows_what_the_model_did():
    script = Script("It is sunny.", ("order", {"count": "many"}), "All done!")
    with Shop().skills() as skills:
        trace = [Agent(skills, script.model).run_sync(text).trace_id for text in ("Weather?", "Order")][1]
    assert "the model answered with no skill having run" in surehand("logs").stdout
    shown = surehand("logs", "--id", trace).stdout
    places = [
        shown.index(words) for words in ("called order", "invalid_arguments", "although order had failed", "All done!")
    ]
    assert places == sorted(places)


@pytest.mark.parametrize("search_above", [40, 0])
def test_sensitive_arguments_reach_the_store_only_encrypted(search_above):
    @skill
    def unlock(pin: Annotated[str, Sensitive]) -> None:
        """Unlock."""

    call = ("unlock", {"pin": "907153"})
    script = Script(call if search_above else ("call_skill", {"name": call[0], "arguments": call[1]}), "907153 worked")
    with SkillSet([unlock]) as skills:
        assert Agent(skills, script.model, search_above=search_above).run_sync("PIN 907153", context=LI).calls[0].ok
    assert not any(b"907153" in file.read_bytes() for file in Path(".surehand").iterdir())


@pytest.mark.parametrize(
    ("model", "variable"),
    [
        ("openai:gpt-5", "OPENAI_API_KEY"),
        ("anthropic:claude-sonnet-5", "ANTHROPIC_API_KEY"),
        ("gemini:gemini-3-flash", "GEMINI_API_KEY"),
        ("deepseek:deepseek-flash", "DEEPSEEK_API_KEY"),
        ("qwen:qwen-plus", "DASHSCOPE_API_KEY"),
        ("llama3:8b", None),
    ],
)
async def test_each_provider_by_name(model, variable, provider, monkeypatch):  # noqa: F811
    monkeypatch.delenv(variable or "OPENAI_API_KEY", raising=False)
    write({".env": f"{variable or 'OPENAI_API_KEY'}=key-of-the-provider"}, ".")
    shop = Shop()
    answer = await Agent(SkillSet([shop.pay]), model, base_url=provider.url).run("Pay")
    assert (answer.text, shop.paid) == ("Paid.", [5])
    assert ("key-of-the-provider" in provider.requests[0][1]) == bool(variable)


def test_from_config(provider):  # noqa: F811
    code = "from surehand import skill\n@skill\ndef pay(amount: int):\n 'Pay.'\n return amount"
    guide = "---\nname: refunds\ndescription: How to refund.\n---\nAsk first."
    config = f"\ufeffmodel: local\r\nbase_url: {provider.url}\r\ninstructions: 你是出纳\r\n"
    write({"skills/pay.py": code, "skills/refunds/SKILL.md": guide, "agent.yaml": config}, "app")
    assert Agent.from_config("app/agent.yaml").run_sync("Pay").calls[0].value == 5
    sent = json.loads(provider.requests[0][2])
    assert ("你是出纳" in sent["messages"][0]["content"], len(sent["tools"])) == (True, 3)
    write(
        {"agent.yaml": "model: deepseek:x\nmax_step: 3", "a.toml": "model = 'deepseek:x'\nkey_variable = 'GONE'"}, "app"
    )
    with pytest.raises(DefinitionError, match=r'yaml:2: .* Did you mean "max_steps"'):
        Agent.from_config("app/agent.yaml")
    with pytest.raises(DefinitionError, match="needs GONE"):
        Agent.from_config("app/a.toml").run_sync("Pay")
