import asyncio
import os
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from doors.mcp_clients import command, listening, until
from gateway.gateways import is_running
from mcp import Client, MCPError, types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from servers import free_port
from support import write

from surehand import DefinitionError, SkillSet
from surehand.adapters.mcp import mcp_skills
from surehand.calling.terms import Terms
from surehand.remote.mcp.connection import open_connections

SERVER = '''
import os
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("shop")

@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def status(count: int, ctx: Context) -> dict[str, int | str]:
    await ctx.report_progress(1, 2)
    return {"count": count, "pid": os.getpid(), "token": os.environ.get("SHOP_TOKEN", "")}

@server.tool()
def pay(amount: int) -> int:
    """Pay."""
    with open("paid", "a") as paid:
        print(amount, file=paid)
    if amount == 13:
        os._exit(1)
    return amount

server.run()
'''


async def test_a_command_is_pooled_restarted_and_closed_with_the_set():
    write({"server.py": SERVER}, ".")
    skills = mcp_skills([sys.executable, "server.py"], env={"SHOP_TOKEN": "tok-83hf92hf0a"}, trust_hints=True)
    assert [(each.name, each.effect) for each in skills] == [("status", "read"), ("pay", "write")]
    async with skills:
        heard = []
        calls = [skills.call("status", {"count": "十二"}, terms=Terms(progress=heard.append)) for _ in range(5)]
        results = await asyncio.gather(*calls)
        (pid,) = {result.value["pid"] for result in results}
        assert (results[0].value["count"], results[0].to_dict()["value"]["token"]) == (12, "[redacted]")
        assert heard[0].total == 2

        os.kill(pid, signal.SIGKILL)  # While it is idle, so the next write is in no doubt.
        await until(lambda: not is_running(pid) and not open_connections)
        assert (await skills.call("pay", {"amount": 5})).value == {"result": 5}

        for _ in range(2):
            assert (await skills.call("pay", {"amount": 13})).error.code == "outcome_unknown"
        assert Path("paid").read_text().split() == ["5", "13"]
        pid = (await skills.call("status", {"count": 1})).value["pid"]
    assert not is_running(pid)


async def test_two_lines_put_surehand_in_front_of_a_server():
    lines = f"from surehand.adapters.mcp import mcp_skills\nskills = mcp_skills({[sys.executable, 'server.py']})"
    write({"server.py": SERVER, "skills.py": lines}, ".")
    with command() as transport:
        async with Client(transport) as client:
            value = (await client.call_tool("status", {"count": "3"})).structured_content
    assert value["count"] == 3
    await until(lambda: not is_running(value["pid"]))


class Remote:
    """A server whose tools answer in each way that the protocol allows."""

    def __init__(self, is_legacy=False):
        self.port, self.is_legacy, self.calls, self.cancelled = free_port(), is_legacy, [], False
        self.url = f"http://127.0.0.1:{self.port}/mcp"

    async def list_tools(self, context, params):
        hints, anything = types.ToolAnnotations(read_only_hint=True), {"type": "object"}
        if params and params.cursor:
            broken = {"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}}
            tools = [types.Tool(name="broken", input_schema=broken), types.Tool(name="look", input_schema=anything)]
            return types.ListToolsResult(tools=tools)
        schema = anything | {"properties": {"context": {"type": "string"}}}
        tool = types.Tool(name="act", input_schema=schema, annotations=hints)
        return types.ListToolsResult(tools=[tool], next_cursor="more")

    async def call_tool(self, context, params):
        self.calls.append(how := params.arguments.get("context"))
        if how in ("refuse", "break"):
            raise MCPError(types.INVALID_PARAMS if how == "refuse" else types.INTERNAL_ERROR, "It will not do.")
        if how == "hang":
            try:
                await asyncio.sleep(60)
            finally:
                self.cancelled = True
        image = [types.ImageContent(data="AAAA", mime_type="image/png")] if how == "draw" else []
        return types.CallToolResult(content=[types.TextContent(text="It is so."), *image], is_error=how == "fail")

    @asynccontextmanager
    async def up(self):
        server = Server("remote", on_list_tools=self.list_tools, on_call_tool=self.call_tool)
        manager = StreamableHTTPSessionManager(server, json_response=True, json_cancel_on_disconnect=True)

        async def app(scope, receive, send):
            headers = dict(scope["headers"])
            is_too_new = self.is_legacy and headers.get(b"mcp-protocol-version") == b"2026-07-28"
            if is_too_new or scope["method"] == "GET" or headers.get(b"authorization") != b"Bearer open-sesame":
                await send({"type": "http.response.start", "status": 400 if is_too_new else 405})
                return await send({"type": "http.response.body"})
            return await manager.handle_request(scope, receive, send)

        async with manager.run(), listening(app, self.port):
            yield self

    async def skills(self, **options):
        return await asyncio.to_thread(mcp_skills, self.url, headers={"Authorization": "Bearer open-sesame"}, **options)


@pytest.mark.parametrize("is_legacy", [True, False])
async def test_a_failed_write_is_in_doubt_unless_the_error_is_the_tools_own(is_legacy, caplog):
    tools = {"look": {"effect": "read"}}
    async with Remote(is_legacy).up() as remote, await remote.skills(tools=tools, timeout=1) as skills:
        assert [(each.name, each.effect) for each in skills] == [("act", "write"), ("look", "read")]
        assert "'broken' is not loaded" in caplog.text
        assert (await skills.call("act", {})).value == "It is so."
        assert (await skills.call("act", {"context": "draw"})).value[1].mime_type == "image/png"
        for how, write_code, read_code in [
            ("refuse", "outcome_unknown", "failed"),
            ("break", "outcome_unknown", "failed"),
            ("fail", "failed", "failed"),
        ]:
            errors = [(await skills.call(name, {"context": how})).error for name in ("act", "look")]
            assert [error.code for error in errors] == [write_code, read_code]
            assert errors[0].message.startswith("It ")
        assert (await skills.call("act", {"context": "hang"})).error.code == "outcome_unknown"
        await until(lambda: remote.cancelled)


@pytest.mark.parametrize("is_legacy", [True, False])
async def test_a_url_that_is_down_ran_nothing_and_is_found_again(is_legacy):
    remote = Remote(is_legacy)
    async with remote.up():
        skills = SkillSet()
        skills.merge(await remote.skills(), prefix="remote")
        assert (await skills.call("remote_act", {})).ok
    async with skills:
        async with remote.up():  # It has forgotten the session.
            assert (await skills.call("remote_act", {})).ok
        assert (await skills.call("remote_act", {})).error.code == "unavailable"
        async with remote.up():
            assert (await skills.call("remote_act", {})).ok
    assert len(remote.calls) == 3


async def test_options_hold_and_a_misspelt_tool_is_refused():
    async with Remote().up() as remote:
        async with await remote.skills(tools={"act": {"approval": True, "roles": ()}}, roles="clerk") as skills:
            codes = [(await skills.call(name, {})).error.code for name in ("act", "look")]
        assert (codes, remote.calls) == (["approval_required", "forbidden"], [])
        with pytest.raises(DefinitionError, match='Did you mean "look"'):
            await remote.skills(tools={"loook": {"approval": True}})


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ("./no-such-program --flag", "no-such-program"),
        ([sys.executable, "-c", "pass"], "Connection closed"),
        ([sys.executable, "-c", "import sys; sys.stdin.read()"], "did not answer in time"),
    ],
)
def test_a_server_that_does_not_start_is_named_at_load(server, cause):
    with pytest.raises(DefinitionError, match=cause):
        mcp_skills(server, start_timeout=1 if "in time" in cause else 30)
