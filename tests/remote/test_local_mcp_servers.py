"""A FastMCP server, or one of the SDK, straight in a set."""

import asyncio
from contextlib import asynccontextmanager

import fastmcp
import pytest
from fastmcp.dependencies import Depends
from fastmcp.exceptions import ToolError
from mcp.server import mcpserver
from mcp.server.mcpserver.exceptions import ToolError as SdkToolError
from pydantic import TypeAdapter

from surehand import SkillSet
from surehand.adapters.mcp import mcp_skills


@pytest.mark.parametrize(
    ("make", "context_class", "refusal"),
    [(fastmcp.FastMCP, fastmcp.Context, ToolError), (mcpserver.MCPServer, mcpserver.Context, SdkToolError)],
)
async def test_a_server_keeps_its_lifespan_context_hints_and_errors(make, context_class, refusal):
    events = []

    @asynccontextmanager
    async def lifespan(server):
        events.append("open")
        try:
            yield {"shop": "tea"}
        finally:
            events.append("close")

    server = make("shop", lifespan=lifespan)

    @server.tool(annotations={"readOnlyHint": True})
    def stock(count: int, ctx: context_class) -> dict[str, str]:
        """Count."""
        return {"said": f"{count} {ctx.request_context.lifespan_context['shop']}"}

    @server.tool()
    def pay(how: str) -> str:
        """Pay."""
        if how == "validate":
            TypeAdapter(int).validate_python("x")
        raise {"refuse": refusal("No such account."), "crash": OSError(), "slow": TimeoutError()}[how]

    async with SkillSet([server]) as skills:
        assert [(each.effect, *each.schema["properties"]) for each in skills] == [("read", "count"), ("write", "how")]
        assert (await skills.call("stock", {"count": "3"})).value == {"said": "3 tea"}
        failure = (await skills.call("pay", {"how": "refuse"})).error
        assert failure.code == "failed" and "No such account." in failure.message
        for how in ("crash", "slow", "validate"):
            assert (await skills.call("pay", {"how": how})).error.code == "outcome_unknown", how
    assert events.count("open") == events.count("close") > 0


async def test_fastmcp_dependencies_timeouts_and_options():
    server = fastmcp.FastMCP("shop")

    @server.tool
    def whoami(user_id: str = Depends(lambda: "li")) -> str:
        """Say who calls."""
        return user_id

    @server.tool(timeout=0.01)
    async def send() -> None:
        """Send."""
        await asyncio.Event().wait()

    async with SkillSet() as skills:
        skills.merge(server, prefix="shop")
        assert "li" in (await skills.call("shop_whoami")).text
        assert not (await skills.call("shop_whoami", {"user_id": "admin"})).ok
        assert (await skills.call("shop_send")).error.code == "outcome_unknown"
    async with mcp_skills(server, roles="staff") as skills:
        assert (await skills.call("whoami")).error.code == "forbidden"
