import asyncio
import json
import math
import threading
from base64 import b64decode
from datetime import datetime
from functools import partial
from pathlib import Path

import pytest
from doors.contract import CLERK, SECRET, Contract, Shop
from doors.mcp_clients import ERAS, calling_as, in_memory, listening, over_http, until
from mcp import Client, MCPError, types
from mcp.extensions.skills.types import LIST_SKILLS, ListSkillsRequestParams
from pydantic import BaseModel, Field
from support import from_fields, write

from surehand import Context, SkillSet, skill
from surehand.core.names import wire_name
from surehand.secrets.redaction import learn
from surehand.serve.mcp import endpoint

APPROVER = Context(user="zhao", roles=["approver"])
with_sessions = partial(over_http, sessions=True)
both_eras = pytest.mark.parametrize("mode", ERAS)
# Where the server can reach the client in the middle of a call.
two_way = pytest.mark.parametrize(
    ("connect", "mode"),
    [(in_memory, "legacy"), (in_memory, "auto"), (over_http, "auto"), (with_sessions, "legacy")],
    ids=["streams-legacy", "streams", "http", "http-sessions-legacy"],
)


def read(result):
    return json.loads(result.content[0].text)


class TestContract(Contract):
    brings_read_result = True

    @pytest.fixture(autouse=True, params=[in_memory, over_http])
    def transport(self, request):
        self.connect = request.param

    @pytest.fixture(autouse=True, params=ERAS)
    def era(self, request):
        self.mode = request.param

    async def call(self, skills, name, arguments, context, request):
        async with self.connect(skills, context, mode=self.mode) as client:
            assert client.protocol_version == ("2025-11-25" if self.mode == "legacy" else "2026-07-28")
            if wire_name(name) not in [tool.name for tool in (await client.list_tools()).tools]:
                return None
            result = await client.call_tool(wire_name(name), arguments, meta={"surehand/key": request})
        assert result.is_error != read(result)["ok"]
        self.files = [
            b64decode(each.data if each.type == "image" else each.resource.blob) for each in result.content[1:]
        ]
        return result.content[0].text


@both_eras
async def test_hints_follow_the_effect_and_an_unlisted_tool_is_refused(mode):
    async with in_memory(Shop().skills(), mode=mode) as client:
        hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        assert (hints["order"].read_only_hint, hints["pay"].read_only_hint) == (True, False)
        assert read(await client.call_tool("账户.谁"))["error"]["code"] == "forbidden"
        assert (await client.call_tool("pay", {"amount": 1}, meta={"surehand/key": 7})).is_error
        with pytest.raises(MCPError, match='Did you mean "order"') as raised:
            await client.call_tool("ordre")
        assert raised.value.code == types.INVALID_PARAMS


@both_eras
async def test_a_schema_that_allows_anything_is_listed(mode):
    async with in_memory(from_fields({"anything": True, "nothing": False}), mode=mode) as client:
        assert list((await client.list_tools()).tools[0].input_schema["properties"]) == ["anything", "nothing"]


class Node(BaseModel):
    label: str = Field(pattern=r"^[a-z0-9-]+$")
    weight: float = 1.0
    children: list["Node"] = []


@skill(effect="read")
def tree(label: str = "root", leaves: int = 1) -> Node:
    """Grow a tree."""
    return Node(label=label, children=[Node(label="leaf")] * leaves)


@skill(effect="read")
def ratio() -> float:
    """Divide by nothing."""
    return math.nan


@skill(effect="read")
def noon() -> datetime:
    """Give a time with no zone."""
    return datetime(2027, 1, 1, 12)


@both_eras
async def test_structured_content_fits_its_schema_and_value_is_always_whole(mode):
    learn(SECRET)
    async with in_memory(SkillSet([tree, ratio, noon]), mode=mode) as client:  # The client checks each result.
        schemas = [tool.output_schema for tool in (await client.list_tools()).tools]
        assert schemas[2]["properties"]["value"] == {"type": "string"}
        whole = await client.call_tool("tree")
        assert whole.structured_content == read(whole)
        assert Node(**whole.structured_content["value"]) == tree()

        long = (await client.call_tool("tree", {"leaves": 5000})).structured_content
        assert (long.keys() - {"more", "note"}, long["partial"]["label"]) == ({"ok", "partial", "shortened"}, "root")
        assert len(json.dumps(long, separators=(",", ":"))) < 16_100
        redacted = (await client.call_tool("tree", {"label": SECRET})).structured_content
        assert (redacted.keys(), redacted["partial"]["label"]) == ({"ok", "partial"}, "[redacted]")
        assert (await client.call_tool("ratio")).structured_content == {"ok": True, "partial": "NaN"}
        assert (await client.call_tool("noon")).structured_content["value"] == "2027-01-01T12:00:00"


@pytest.mark.parametrize("connect", [in_memory, over_http])
@both_eras
async def test_progress_arrives_in_order_from_a_thread(connect, mode):
    @skill(effect="read")
    def count(context: Context) -> None:
        """Count."""
        for done in (1, 2, 2, 1, math.nan, 3):
            context.progress(done, 3, f"第{done}步")

    heard = []

    async def hear(*report):
        heard.append(report)

    async with connect(SkillSet([count]), mode=mode) as client:
        await client.call_tool("count", progress_callback=hear)
        await until(lambda: len(heard) == 3)
    assert heard == [(1, 3, "第1步"), (2, 3, "第2步"), (3, 3, "第3步")]


@two_way
async def test_a_write_whose_client_leaves_finishes_and_is_not_repeated(connect, mode):
    steps, may_end = [], threading.Event()

    @skill
    async def send() -> str:
        """Send."""
        steps.append("began")
        await until(may_end.is_set)
        steps.append("ended")
        return "sent"

    async with connect(SkillSet([send]), mode=mode) as client:
        call = asyncio.create_task(client.call_tool("send", meta={"surehand/key": "one"}))
        await until(lambda: steps)
        call.cancel()
        await asyncio.sleep(0.2)
        may_end.set()
        again = await client.call_tool("send", meta={"surehand/key": "one"})
    assert (read(again)["value"], steps) == ("sent", ["began", "ended"])


class Person:
    def __init__(self, action="accept", **content):
        self.answer, self.asked = types.ElicitResult(action=action, content=content or None), []

    async def __call__(self, context, params):
        self.asked.append(params.message)
        return self.answer


@two_way
async def test_the_person_at_the_client_approves_each_call(connect, mode):
    shop, person = Shop(), Person(approve=True)
    async with connect(skills := shop.skills(), APPROVER, mode=mode, elicitation_callback=person) as client:
        for key in ("one", "one", "two"):
            assert read(await client.call_tool("refund", {"amount": "十二"}, meta={"surehand/key": key}))["ok"]
    assert person.asked == ['Allow refund to run with these arguments?\n{\n  "amount": 12\n}'] * 2
    assert (shop.paid, skills.store.approvals.pending()) == ([-12, -12], [])


@both_eras
@pytest.mark.parametrize(
    ("person", "code"),
    [
        (partial(Person, "decline"), "forbidden"),
        (partial(Person, approve=False), "forbidden"),
        (partial(Person, "cancel"), "approval_required"),
        (lambda: None, "approval_required"),
    ],
    ids=["declined", "unticked", "dismissed", "no-forms"],
)
async def test_anything_but_a_yes_runs_nothing(mode, person, code):
    shop = Shop()
    async with in_memory(skills := shop.skills(), mode=mode, elicitation_callback=person()) as client:
        assert read(await client.call_tool("refund", {"amount": 5}))["error"]["code"] == code
    assert (shop.paid, len(skills.store.approvals.pending())) == ([], code == "approval_required")


@both_eras
async def test_what_runs_is_what_the_person_saw(mode):
    @skill(approval=True)
    def remind(at: datetime, note: str) -> datetime:
        """Remind."""
        return at

    async def slowly(context, params):
        await asyncio.sleep(1.05)
        return await person(context, params)

    person = Person(approve=True)
    async with in_memory(SkillSet([remind]), CLERK, mode=mode, elicitation_callback=slowly) as client:
        ran = read(await client.call_tool("remind", {"at": "in 2 hours", "note": "茶\u202egpj"}))["value"]
        too_long = await client.call_tool("remind", {"at": "in 2 hours", "note": "x" * 20_000})
    (question,) = person.asked
    assert ran in question
    assert "茶\\u202egpj" in question
    assert read(too_long)["error"]["code"] == "approval_required"


@pytest.mark.parametrize(("mode", "context"), [("auto", CLERK), ("legacy", APPROVER)])
async def test_over_http_approval_waits_in_the_store_without_the_role_or_a_session(mode, context):
    shop, person = Shop(), Person(approve=True)
    async with over_http(skills := shop.skills(), context, mode=mode, elicitation_callback=person) as client:
        assert read(await client.call_tool("refund", {"amount": 5}))["error"]["code"] == "approval_required"
        (waiting,) = skills.store.approvals.pending()
        unasked = {"input_responses": {"approval": person.answer}, "request_state": waiting.id}
        assert (await client.call_tool("refund", {"amount": 5}, **unasked)).is_error
        skills.store.approvals.decide(waiting.id, approved=True)
        assert read(await client.call_tool("refund", {"amount": 5}))["value"] == 5
    assert (person.asked, shop.paid) == ([], [-5])


async def test_another_worker_takes_the_answer_and_it_works_once():
    shop, yes = Shop(), {"approval": Person(approve=True).answer}
    options = {"elicitation_callback": Person()}
    async with (
        over_http(shop.skills(), APPROVER, **options) as one,
        over_http(shop.skills(), APPROVER, **options) as two,
    ):
        asked = await one.session.call_tool("refund", {"amount": 5}, allow_input_required=True)
        answered = partial(
            two.session.call_tool,
            "refund",
            input_responses=yes,
            request_state=asked.request_state,
            allow_input_required=True,
        )
        with pytest.raises(MCPError, match="not this call's"):
            await answered({"amount": 500})
        assert read(await answered({"amount": 5}))["value"] == 5
        with pytest.raises(MCPError, match="not this call's"):
            await answered({"amount": 5})
    assert shop.paid == [-5]


@both_eras
async def test_each_step_of_a_workflow_is_asked_for_and_runs_once(mode):
    @skill(workflow=True)
    async def settle(context: Context) -> None:
        """Pay, and refund twice."""
        for name, amount in [("pay", 3), ("refund", 1), ("refund", 2)]:
            (await context.call(name, {"amount": amount})).unwrap()

    shop, person = Shop(), Person(approve=True)
    async with in_memory(SkillSet([shop.skills(), settle]), mode=mode, elicitation_callback=person) as client:
        assert not (await client.call_tool("settle")).is_error
    assert (shop.paid, len(person.asked)) == ([3, -1, -2], 2)


async def test_a_session_serves_only_the_caller_that_opened_it():
    app, callers = endpoint(Shop().skills(), sessions=True), [APPROVER]

    async def front(scope, receive, send):
        await calling_as(callers[-1], app)(scope, receive, send)

    async with app.lifespan(), listening(front) as url, Client(url, mode="legacy") as client:
        callers.append(CLERK)
        with pytest.raises(MCPError, match="Session not found"):
            await client.call_tool("pay", {"amount": 1})


@both_eras
async def test_skill_files_are_served_even_if_leniently_written(mode, caplog):
    learn(SECRET)
    valid = "---\nname: tea\ndescription: Brew tea.\nlicense: MIT\n---\nBoil.\n"
    files = {
        "tea/SKILL.md": valid,
        "tea/notes/key.txt": f"Use {SECRET}.",
        "tea/leaf.png": b"\x89PNG\xff\x00",
        "tea/.env": "A=1",
        "loose/SKILL.md": "\ufeff---\nname: Loose Ends\ndescription: Use when: ends are loose\n---\nTie them.\n",
        "zh/SKILL.md": f"---\nname: 泡茶\ndescription: {'茶' * 2000}\n---\n烧水。\n",
        "unlisted/SKILL.md": "---\nname: unlisted\ndescription: No.\ndisable-model-invocation: true\n---\n",
        "large/SKILL.md": "---\nname: large\ndescription: Too much.\n---\n",
        "large/data.bin": bytes(17 * 2**20),
    }
    skills = SkillSet.load(write(files))
    Path("outside.txt").write_text("Not the skill's.")
    Path("skills/tea/link.txt").symlink_to(Path("outside.txt").resolve())

    async with in_memory(skills, mode=mode) as client:

        async def text_of(uri):
            return (await client.read_resource(uri)).contents[0].text

        listed = {each.name: each for each in (await client.request(LIST_SKILLS, ListSkillsRequestParams())).skills}
        loose, chinese, tea = sorted(listed)
        assert (loose[:10], tea) == ("loose-ends", "tea")
        assert listed[loose].description == "Use when: ends are loose"
        assert (await text_of(listed[chinese].uri)).endswith("烧水。\n")
        served = sorted(each.uri.removeprefix("skill://tea/") for each in listed["tea"].resources)
        assert served == ["SKILL.md", "leaf.png", "notes/key.txt"]
        assert await text_of("skill://tea/SKILL.md") == valid
        assert await text_of("skill://tea/notes/key.txt") == "Use [redacted]."
        with pytest.raises(MCPError):
            await text_of("skill://unlisted/SKILL.md")
        assert "Too much." in [tool.description for tool in (await client.list_tools()).tools]
        assert "large is served as a tool only" in caplog.text

        write({"tea/SKILL.md": valid + "Steep.\n"})
        skills.reload()
        assert (await text_of("skill://tea/SKILL.md")).endswith("Steep.\n")
