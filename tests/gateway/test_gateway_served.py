import asyncio
import json
from pathlib import Path

import pytest
from doors.mcp_clients import ERAS, command, in_memory, listening, over_http, until
from gateway.gateways import calls, load, save, server
from mcp import Client, MCPError, types
from starlette.responses import JSONResponse

from surehand import Context, SkillSet
from surehand.adapters.openapi import openapi_skills

BLOCKS = [
    {"type": "text", "text": "One.", "annotations": {"priority": 1.0}},
    {"type": "text", "text": "Two."},
    {"type": "audio", "mimeType": "audio/wav", "data": "AAEC"},
    {"type": "resource", "resource": {"uri": "file:///a.bin", "mimeType": "application/zip", "blob": "AAED"}},
    {"type": "resource_link", "uri": "plain://mode", "name": "mode"},
]


def blocks_of(reply):
    return [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in reply.content]


@pytest.mark.parametrize("era", ERAS)
async def test_a_reply_passes_whole_and_a_replay_keeps_its_content(era):
    async with load() as skills, in_memory(skills, mode=era) as client:
        arguments = {"reply": {"content": BLOCKS, "structuredContent": {"size": None}}}
        first, again = [await client.call_tool("shop_act", arguments, meta={"surehand/key": "k"}) for _ in range(2)]
    assert (blocks_of(first), first.structured_content) == (BLOCKS, {"size": None})
    assert (blocks_of(again)[1:5], again.structured_content, len(calls())) == (BLOCKS[1:], {"size": None}, 1)


async def test_secrets_and_what_middleware_removes_do_not_pass():
    async def without_pid(call, proceed):
        result = await proceed(call)
        if call.name == "shop_look":
            del result.value["pid"]
        return result

    file = save(servers={"shop": server(env={"TOKEN": "tok-7f3k29dk20s"})})
    async with SkillSet.load(file, middleware=[without_pid]) as skills, in_memory(skills) as client:
        replies = [
            await client.call_tool("shop_look"),
            await client.call_tool("shop_act"),
            await client.read_resource("plain://mode"),
        ]
    texts = [reply.model_dump_json() for reply in replies]
    assert [("pid" in text, "[redacted]" in text, "tok-7f3k" in text) for text in texts] == [
        (False, True, False),
        (True, True, False),
        (False, True, False),
    ]


@pytest.mark.parametrize("era", ERAS)
async def test_a_question_follows_approval_and_the_tool_runs_once(era):
    asked = []

    async def answer(context, params):
        asked.append(params.message.split()[0])
        return types.ElicitResult(action="accept", content={"approve": True} if len(asked) == 1 else {"name": "Ann"})

    async with load({"match": "shop_act", "approval": True}) as skills:
        async with in_memory(skills, mode=era, elicitation_callback=answer) as client:
            reply = await client.call_tool("shop_act", {"ask": "Who?"})
        assert reply.structured_content["arguments"] == {"action": "accept", "content": {"name": "Ann"}}
        assert (asked, len(calls())) == (["Allow", "Who?"], 1)
        async with in_memory(skills, mode=era) as client:
            reply = await client.call_tool("shop_look", {"ask": "Who?"})
        assert reply.structured_content["arguments"] == {"action": "cancel"}


async def test_rules_hold_for_resources_and_prompts_and_equal_uris_stay_apart():
    servers = {"one": server("first"), "two": server("second"), "staff": server("third")}
    rules = [{"match": "staff_*", "roles": "staff"}, {"match": "two_prompts", "deny": True}]
    async with load(*rules, servers=servers) as skills, over_http(skills, Context("ann")) as client:
        assert not skills.problems
        uris = [each.uri for each in (await client.list_resources()).resources]
        assert uris == ["plain://mode", "two+plain://mode"]
        assert [(await client.read_resource(uri)).contents[0].text for uri in uris] == ["first", "second"]
        assert (await client.read_resource("staff+plain://mode")).contents[0].text != "third"
        assert [each.name for each in (await client.list_prompts()).prompts] == ["one_greet"]
        with pytest.raises(MCPError, match="Unknown prompt"):
            await client.get_prompt("staff_greet")
        assert (client.instructions.count("Look first."), "staff" in client.instructions) == (2, False)


async def test_a_large_api_is_found_through_search_beside_the_listed_tools():
    async def api(scope, receive, send):
        await JSONResponse([scope["path"], dict(scope["headers"])[b"x-shop"].decode()])(scope, receive, send)

    words = ["invoices", *(f"thing{number}" for number in range(45))]
    paths = {f"/{word}": {"get": {"operationId": f"list_{word}", "summary": f"List the {word}."}} for word in words}
    Path("api.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))
    async with listening(api) as url:
        apis = {"erp": {"source": "api.json", "base_url": url, "headers": {"X-Shop": "north"}}, "gone": "absent.json"}
        skills = load({"match": "erp_list_thing0", "deny": True}, apis=apis)
        async with skills, in_memory(skills) as client:
            assert [problem.cause[:5] for problem in skills.problems] == ["gone:"]
            listed = {tool.name for tool in (await client.list_tools()).tools} - {"read_result"}
            assert listed == {"shop_look", "shop_pay", "shop_act", "search_skills", "call_skill"}
            found = await client.call_tool("search_skills", {"query": "invoices"})
            name = found.structured_content["value"][0]["name"]
            assert (await client.call_tool("call_skill", {"name": name})).structured_content["value"] == [
                "/mcp/invoices",
                "north",
            ]
            assert (await client.call_tool("call_skill", {"name": "erp_list_thing0"})).is_error


async def test_a_client_of_the_command_hears_that_a_server_changed_its_list():
    with command("-s", save()) as transport:
        async with Client(transport) as client, client.listen(tools_list_changed=True) as changes:
            await client.call_tool("shop_act", {"add": {"name": "new", "inputSchema": {"type": "object"}}})
            await asyncio.wait_for(anext(aiter(changes)), 30)
            assert "shop_new" in [tool.name for tool in (await client.list_tools()).tools]
            long = "茶" * 200_000
            assert (
                await client.call_tool("shop_new", {"reply": {"content": [{"type": "text", "text": long}]}})
            ).content[0].text == long


async def test_a_question_that_may_be_another_users_is_shown_to_nobody():
    asked = []

    async def answer(context, params):
        asked.append(params.message)
        return types.ElicitResult(action="decline")

    async with load() as skills, in_memory(skills, Context("ann"), elicitation_callback=answer) as client:
        bobs = asyncio.create_task(skills.call("shop_look", {"hold": True}, context=Context("bob")))
        await until(Path("held").exists)
        reply = await client.call_tool("shop_look", {"ask": "Whose?"})
        bobs.cancel()
    assert (reply.structured_content["arguments"], asked) == ({"action": "cancel"}, [])


async def test_an_approved_call_is_sent_without_the_defaults():
    async def approve(context, params):
        return types.ElicitResult(action="accept", content={"approve": True})

    async with load({"match": "shop_pay", "approval": True}) as skills:
        async with in_memory(skills, elicitation_callback=approve) as client:
            await client.call_tool("shop_pay", {"amount": "3"})
        assert calls() == [["pay", {"amount": 3}]]


async def test_a_large_api_that_python_loads_is_behind_search_too():
    paths = {f"/thing{number}": {"get": {}} for number in range(41)}
    skills = openapi_skills({"openapi": "3.1.0", "paths": paths}, base_url="http://127.0.0.1:9")
    async with in_memory(skills) as client:
        listed = {tool.name for tool in (await client.list_tools()).tools}
    assert listed == {"search_skills", "call_skill", "read_result"}


@pytest.mark.parametrize(
    ("schema", "content", "structured"),
    [
        ({"type": "object", "properties": {"content": {"type": "array"}}}, BLOCKS[2:4], {"content": BLOCKS[2:4]}),
        ({"type": "object"}, [{"type": "text", "text": '{"a": 1, "b": 2}'}], {"a": 1, "b": 2}),
    ],
)
async def test_a_replay_still_fits_the_tools_output_schema(schema, content, structured):
    tool = {"name": "act", "inputSchema": {"type": "object"}, "outputSchema": schema}
    Path("tools.json").write_text(json.dumps([tool]))
    arguments = {"reply": {"content": content, "structuredContent": structured}}
    async with load() as skills, in_memory(skills) as client:
        replies = [await client.call_tool("shop_act", arguments, meta={"surehand/key": "k"}) for _ in range(2)]
    assert [(blocks_of(each), each.structured_content) for each in replies] == [(content, structured)] * 2
    assert len(calls()) == 1
