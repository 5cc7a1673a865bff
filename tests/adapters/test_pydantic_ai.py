import asyncio
import json

import pytest
from doors.contract import CLERK, GUEST
from doors.frameworks import LATER, LOOSE, MORNING, FrameworkContract, code, diary
from pydantic_ai import Agent, DeferredToolRequests, ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from surehand import SkillSet
from surehand.adapters.pydantic_ai import toolset
from surehand.calling.terms import Terms
from surehand.core.names import wire_name


def agent(tools, *calls, offered=None, **reply):
    """Its model makes one call a turn, always as "call_0", and then says "done"."""

    def model(messages, info):
        if offered is not None:
            offered[:] = [tool.name for tool in info.function_tools]
        turn = sum(isinstance(message, ModelResponse) for message in messages)
        if turn < len(calls):
            return ModelResponse([ToolCallPart(*calls[turn], tool_call_id="call_0")], **reply)
        return ModelResponse([TextPart("done")])

    return Agent(FunctionModel(model), toolsets=[tools], output_type=[str, DeferredToolRequests])


def returns(run):
    return [part for message in run.all_messages() for part in message.parts if part.part_kind == "tool-return"]


def saved(messages):
    return ModelMessagesTypeAdapter.validate_json(ModelMessagesTypeAdapter.dump_json(messages))


async def answer(runner, paused, approved):
    results = paused.output.build_results(approvals={"call_0": approved})
    return await runner.run(message_history=saved(paused.all_messages()), deferred_tool_results=results, deps=LATER)


class TestPydanticAI(FrameworkContract):
    @pytest.fixture(autouse=True)
    def no_history(self):
        self.histories = {}

    async def call(self, skills, name, arguments, context, request):
        offered, sent = [], (request, name, json.dumps(arguments), context)
        runner = agent(toolset(skills), (wire_name(name), json.dumps(arguments)), offered=offered)
        if sent in self.histories:  # As after a crash: the saved history ends with the model's call.
            run = await runner.run(message_history=saved(self.histories[sent]), deps=context)
        else:
            run = await runner.run("Go.", deps=context)
            self.histories[sent] = run.all_messages()[:2]
        if wire_name(name) not in offered:
            return None
        part = returns(run)[0]
        self.files = [file.data for file in part.files]
        return part.content[0] if part.files else part.content

    def test_sync_use_and_loose_text(self):
        calls = [("order", LOOSE), ("order", '{"count": 1, "count": 2, "size": "small"}'), ("order", '{"count": 1')]
        run = agent(toolset(self.skills), *calls).run_sync("Go.")
        assert [part.outcome for part in returns(run)] == ["success", "failed", "failed"]
        assert "given twice" in returns(run)[1].content
        assert run.output == "done"

    async def test_a_reused_id_is_a_new_request(self):
        await agent(toolset(self.skills), *[("pay", {"amount": amount}) for amount in (5, 5, 6)]).run("Go.")
        assert self.shop.paid == [5, 5, 6]

    async def test_a_call_that_was_cut_off_does_not_run(self):
        run = await agent(toolset(self.skills), ("pay", {"amount": 5}), finish_reason="length").run("Go.")
        assert (code(returns(run)[0].content), self.shop.paid) == ("invalid_arguments", [])

    async def test_the_offer_follows_each_run(self):
        offered = []
        runner = agent(toolset(self.skills, context=lambda run: run.deps["caller"]), offered=offered)
        for context, expected in [(CLERK, True), (GUEST, False), (None, False)]:
            await runner.run("Go.", deps={"caller": context})
            assert (wire_name("账户.谁") in offered) is expected

    async def test_the_host_sets_terms_and_hears_results(self):
        terms, results = [], []

        async def watch(call, proceed):
            terms.append(call.terms)
            return await proceed(call)

        skills = SkillSet(self.skills, middleware=[watch])
        tools = toolset(skills, terms=Terms(trace_id="t1"), on_result=lambda run, result: results.append(result))
        await agent(tools, ("pay", {"amount": 5})).run("Go.")
        assert terms == [Terms(trace_id="t1", tool_call_id="call_0", transient_key=True)]
        assert [result.value for result in results] == [1]


async def test_an_approved_call_runs_once_as_first_read():
    skills, booked = diary()
    runner = agent(toolset(skills), ("book", {"at": "in 2 hours"}))
    paused = await runner.run("Go.", deps=MORNING)
    assert paused.output.metadata["call_0"]["arguments"]["at"].startswith("2027-01-04T11:00")
    assert booked == []
    for _ in range(2):
        assert (await answer(runner, paused, True)).output == "done"
    assert booked == ["11:00"]


async def test_a_declined_call_does_not_run():
    skills, booked = diary()
    runner = agent(toolset(skills), ("book", {"at": "in 2 hours"}))
    run = await answer(runner, await runner.run("Go.", deps=MORNING), False)
    assert (returns(run)[0].outcome, booked) == ("denied", [])
    assert (await skills.call("book", {"at": "in 2 hours"}, context=MORNING)).error.code == "forbidden"


async def test_an_expired_request_is_asked_again():
    skills, booked = diary(expires=0.5)
    runner = agent(toolset(skills), ("book", {"at": "in 2 hours"}))
    paused = await runner.run("Go.", deps=MORNING)
    await asyncio.sleep(0.5)
    again = await answer(runner, paused, True)
    assert again.output.metadata["call_0"]["arguments"]["at"].startswith("2027-01-04T11:10")
    assert booked == []


async def test_without_the_pause_sending_again_grants_nothing():
    skills, booked = diary()
    run = await agent(toolset(skills, pause=False), *[("book", {"at": "in 2 hours"})] * 2).run("Go.")
    assert ([code(part.content) for part in returns(run)], booked) == (["approval_required"] * 2, [])
