import asyncio
import json
from pathlib import Path

import pytest
from pydantic_ai import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from surehand import Context, Skill, SkillSet, skill
from surehand.checks.evals import Case, Runner, run_case
from surehand.checks.evals.recording import Recording
from surehand.checks.evals.report import report_of
from surehand.secrets.redaction import learn


def case(turns, name, arguments=None, **more):
    return Case("cases.yaml", 1, " / ".join(turns), tuple(turns), Context(), name, arguments or {}, **more)


def scripted(*replies):
    """Each reply is a text, or calls as a mapping."""
    waiting = iter(replies)

    async def reply(messages, info):
        model.seen.append(messages)
        if isinstance(said := next(waiting), str):
            return ModelResponse([TextPart(said)])
        return ModelResponse([ToolCallPart(name, json.dumps(arguments)) for name, arguments in said.items()])

    model = FunctionModel(reply)
    model.seen = []
    return model


@pytest.fixture
def ran():
    return []


@pytest.fixture
def skills(ran):
    @skill(effect="read")
    def balance(account: str) -> int:
        """Give a balance."""
        ran.append("balance")
        return 4711

    @skill(approval=True)
    def pay(amount: int, password: str = "") -> None:
        """Pay."""
        ran.append("pay")

    return SkillSet([balance, pay])


BALANCE, PAY = {"balance": {"account": "a"}}, {"pay": {"amount": "4711"}}


async def test_only_an_earlier_turns_read_runs(skills, ran):
    model = scripted(BALANCE | PAY, "It is 4711.", PAY)
    outcome = await run_case(skills, case(["balance?", "pay that"], "pay", {"amount": 4711}), model=model)
    assert outcome.passed and ran == ["balance"] and len(model.seen) == 3
    assert '"value":4711' in str(model.seen[-1]) and "Monday 2027-01-04T10:00+00:00" in str(model.seen[0])
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("replies", "expected", "passed", "explanation"),
    [
        ([{"pay": {"amount": "lots"}}, PAY], "pay", True, "pay was chosen."),
        ([{"pay": {"amount": "lots"}}, "Sorry."], "pay", False, "The call was refused"),
        ([BALANCE | PAY], "pay", True, "pay was chosen."),
        ([BALANCE | PAY], "balance", False, "but pay was chosen"),
        (["Hello."], None, True, "nothing was chosen"),
        ([{"made_up": {}}, "Sorry."], None, False, "made_up was chosen"),
        ([], None, False, "The model failed."),
    ],
)
async def test_what_counts_as_chosen(skills, ran, replies, expected, passed, explanation):
    outcome = await run_case(skills, case(["go"], expected), model=scripted(*replies))
    assert outcome.passed == passed and explanation in outcome.explanation and not ran
    assert outcome.error == (not replies)


async def test_a_large_catalogue_is_searched(skills, ran):
    for number in range(45):
        skills.add(Skill.from_schema(name=f"n{number}", description="Other.", parameters={}, handler=lambda: None))
    model = scripted({"search_skills": {"query": "pay"}}, {"call_skill": {"name": "pay", "arguments": {"amount": 1}}})
    assert (await run_case(skills, case(["pay 1"], "pay", {"amount": 1}), model=model)).passed and not ran


async def test_trials_run_side_by_side_and_most_must_pass(skills):
    together, replies = asyncio.Barrier(4), iter([True, False] * 4)

    async def reply(messages, info):
        await asyncio.wait_for(together.wait(), 10)
        return ModelResponse([ToolCallPart("pay", {"amount": 1}) if next(replies) else TextPart("No.")])

    runner, cases = (
        Runner(skills, model=FunctionModel(reply)),
        [case(["a"], "pay"), case(["b"], "pay", is_trigger=True)],
    )
    outcomes = [(await runner.run_all([each], trials=4, concurrency=4))[0] for each in cases]
    report = report_of(runner, cases, outcomes, 1)
    assert [each.passed for each in report.cases] == [False, True]
    assert (report.accuracy["choice"].value, report.accuracy["choice"].cases) == (0.5, 2)
    assert report.confusion == {"pay": {"pay": 4, "(nothing)": 4}} and report.input_tokens > 0


async def test_a_call_in_text_is_recorded_and_replayed(skills):
    wanted, recording = case(["pay 5"], "pay", {"amount": 5}), Recording()
    live = await run_case(skills, wanted, recording=recording, model=scripted("[pay(amount=", "[pay(amount=5)]"))
    recording.save(Path("replies.json"), skills, "scripted")
    again = await run_case(skills, wanted, recording=Recording.read(Path("replies.json"), skills))
    assert live.passed and again.passed


async def test_a_recording_of_the_first_release_replays(skills):
    reply = {"prompt": "ffc0aa6713315a34", "calls": [["balance", '{"account":"a"}']]}
    saved = {"surehand": "recording", "model": "scripted", "trials": 1, "replies": {"48a89a8897907a07-1": [reply]}}
    saved["skills"] = {"balance": {"description": "5c4cffffe349db3e", "schema": "55c6516532b88483"}}
    file, reader = Path("replies.json"), SkillSet([skills["balance"]])
    file.write_text(json.dumps(saved))
    assert (await run_case(reader, case(["balance?"], "balance"), recording=Recording.read(file, reader))).passed


async def test_a_replay_runs_no_read_and_its_file_has_no_secret(skills, ran):
    learn("sk-eval-0123456789abcdef")
    wanted = case(["balance?", "pay it, 密码是 芝麻开门"], "pay", {"amount": 4711, "password": "芝麻开门"})
    calls = {"balance": {"account": "sk-eval-0123456789abcdef"}}, {"pay": {"amount": 4711, "password": "芝麻开门"}}
    recording, file = Recording(), Path("replies.json")
    live = await run_case(skills, wanted, recording=recording, model=scripted(calls[0], "Private words.", calls[1]))
    recording.save(file, skills, "scripted")
    assert not [word for word in ("sk-eval", "芝麻", "u829d", "Private") if word in file.read_text("utf-8")]

    again = await run_case(skills, wanted, recording=Recording.read(file, skills))
    assert live.passed and again.passed and again.input_tokens == live.input_tokens and ran == ["balance"]
    for other, settings in ((case(["pay"], None), {}), (wanted, {"instructions": "Be brief."})):
        stale = await run_case(skills, other, recording=Recording.read(file, skills), **settings)
        assert stale.error and not stale.passed and "The recording is stale" in stale.explanation
