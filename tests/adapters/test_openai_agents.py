import asyncio
import json
from base64 import b64decode

import pytest
from agents import Agent, RunConfig, Runner, RunState, ToolCallOutputItem, set_trace_processors, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from doors.contract import GUEST
from doors.frameworks import LATER, LOOSE, MORNING, FrameworkContract, code, diary

from surehand import SkillSet
from surehand.adapters.openai_agents import tools
from surehand.core.names import wire_name

set_tracing_disabled(True)
set_trace_processors([])
BOOK = ("book", {"at": "in 2 hours"})


def agent(listed, *calls):
    steps = [[function_call(*call, call_id=f"call_{number}")] for number, call in enumerate(calls)]
    return Agent("clerk", model=ScriptedModel([*steps, *[[assistant_message("done")]] * 2]), tools=listed)


def outputs(run):
    return [item.output for item in run.new_items if isinstance(item, ToolCallOutputItem)]


class TestOpenAIAgents(FrameworkContract):
    async def call(self, skills, name, arguments, context, request):
        looking = agent(tools(skills))
        await Runner.run(looking, "Go.", context=context)
        if wire_name(name) not in [tool.name for tool in looking.model.last_call.tools]:
            return None
        runner, config = agent(tools(skills), (wire_name(name), arguments)), RunConfig(trace_id=f"trace_{request}")
        await Runner.run(runner, "Go.", context=context, run_config=config)
        output = runner.model.last_call.input[-1]["output"]
        text, *files = [{"text": output}] if isinstance(output, str) else output
        self.files = [b64decode((part.get("image_url") or part["file_data"]).partition(",")[2]) for part in files]
        return text["text"]

    async def test_a_call_that_may_be_cut_off_does_not_run(self):
        incomplete = function_call("pay", {"amount": 5}, call_id="a").model_copy(update={"status": "incomplete"})
        model = ScriptedModel([[incomplete, function_call("pay", "", call_id="b")], [assistant_message("done")]])
        run = await Runner.run(Agent("clerk", model=model, tools=tools(self.skills)), "Go.")
        assert self.shop.paid == [] and all("cut off" in output for output in outputs(run))

    def test_sync_use_loose_text_and_a_reused_id(self):
        for _ in range(2):
            run = Runner.run_sync(agent(tools(self.skills), ("pay", {"amount": 5}), ("order", LOOSE)), "Go.")
            assert json.loads(outputs(run)[1])["value"]["count"] == 2
        assert self.shop.paid == [5, 5]

    async def test_the_offer_is_the_callers_and_keeps_optional_parameters(self):
        runner = agent(tools(self.skills, context=lambda run: run.context["caller"]))
        await Runner.run(runner, "Go.", context={"caller": GUEST})
        offered = {tool.name: tool for tool in runner.model.last_call.tools}
        assert wire_name("账户.谁") not in offered
        assert offered["order"].params_json_schema["required"] == ["count", "size"]


async def pause(skills, *calls):
    callers = [MORNING]
    runner = agent(tools(skills, context=lambda run: callers[-1]), *calls)
    paused = await Runner.run(runner, "Go.")
    callers.append(LATER)
    return runner, paused


@pytest.mark.parametrize(("verdict", "expected"), [("approve", ["11:00"]), ("reject", [])])
async def test_only_an_approved_call_runs_once_and_as_first_read(verdict, expected):
    skills, booked = diary()
    runner, paused = await pause(skills, BOOK)
    assert booked == []
    stored = paused.to_state().to_string()
    for _ in range(2):
        state = await RunState.from_string(runner, stored)
        getattr(state, verdict)(state.get_interruptions()[0])
        assert ((await Runner.run(runner, state)).final_output, booked) == ("done", expected)


async def test_a_context_survives_the_pause_and_a_standing_approval_holds():
    skills, booked = diary()
    runner = agent(tools(skills), BOOK, ("book", {"at": "in 3 hours"}))
    paused = await Runner.run(runner, "Go.", context=MORNING)
    state = paused.to_state()
    state.approve(paused.interruptions[0], always_approve=True)
    await Runner.run(runner, state)
    assert booked == ["11:00", "12:00"]


async def test_an_expired_request_does_not_run():
    skills, booked = diary(expires=0.2)
    runner, paused = await pause(skills, BOOK)
    await asyncio.sleep(0.2)
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    assert (code(outputs(await Runner.run(runner, state))[0]), booked) == ("approval_required", [])


async def test_nobody_is_asked_about_a_call_that_needs_no_approval_or_is_refused():
    skills, booked = diary()
    _, run = await pause(skills, ("book", {"at": "in 2 hours", "seats": "one"}), ("book", {"at": "whenever"}))
    assert (run.interruptions, booked, code(outputs(run)[1])) == ([], ["11:00"], "invalid_arguments")


async def test_the_sets_approver_is_asked_once():
    (skills, booked), asked = diary(), []
    await pause(SkillSet(skills, approver=lambda request: not asked.append(request)), BOOK)
    assert (len(asked), booked) == (1, ["11:00"])


async def test_an_approval_in_the_store_holds():
    skills, booked = diary()
    filed = await skills.call(*BOOK, context=MORNING)
    skills.store.approvals.decide(filed.error.approval_id, approved=True)
    run = await Runner.run(agent(tools(skills), BOOK, BOOK), "Go.", context=LATER)
    assert (len(run.interruptions), booked) == (1, ["11:00"])
