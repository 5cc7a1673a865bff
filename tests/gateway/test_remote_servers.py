"""Servers at a URL, on the SDK's own server and authorization server."""

import asyncio
import secrets
import time
import webbrowser
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import httpx2
import pytest
from click.testing import CliRunner
from doors.mcp_clients import in_memory, listening, until
from gateway.gateways import causes, load, save, server
from mcp import types
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context as Request
from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from mcp.shared.auth import OAuthToken
from pydantic import BaseModel
from servers import free_port
from starlette.responses import Response

from surehand import Context, Store
from surehand.adapters.mcp import mcp_skills
from surehand.cli import main
from surehand.remote.mcp import client as mcp_client


class Name(BaseModel):
    name: str


def ask_name() -> Elicit[Name]:
    return Elicit("Who?", Name)


def shop(**options):
    made = MCPServer("shop", log_level="CRITICAL", **options)

    @made.tool(structured_output=False, annotations=types.ToolAnnotations(read_only_hint=True))
    def whoami(ctx: Request) -> str:
        """Say whose credential came."""
        token = get_access_token()
        return token.subject if token else ctx.request_context.request.headers.get("x-account", "nobody")

    @made.tool(structured_output=False)
    def greet(who: Annotated[Name, Resolve(ask_name)]) -> str:
        """Ask for a name."""
        return f"Hello, {who.name}."

    @made.tool(structured_output=False)
    async def grow(ctx: Request) -> str:
        """Add a tool."""
        made.add_tool(lambda: "x" * 1_200_000, name="dump", description="Say much.", structured_output=False)
        await ctx.notify_tools_changed()
        return "Grown."

    return made


@asynccontextmanager
async def serving(made, port=0, statuses=()):
    """While `statuses` has any, each answers a request in the server's place."""
    inner = made.streamable_http_app()

    async def app(scope, receive, send):
        is_refused = statuses and dict(scope["headers"]).get(b"mcp-method") == b"tools/call"
        await (Response(status_code=statuses.pop(0), headers={"Retry-After": "7"}) if is_refused else inner)(
            scope, receive, send
        )

    async with made.session_manager.run(), listening(app, port) as url:
        yield url


async def test_each_user_has_their_own_headers_and_a_refusal_did_nothing():
    accounts, statuses = {"ann": "A", "bob": "B"}, []
    async with serving(shop(), statuses=statuses) as url:
        skills = await asyncio.to_thread(mcp_skills, url, headers=lambda context: {"X-Account": accounts[context.user]})
        async with skills:
            results = await asyncio.gather(
                *(skills.call("whoami", context=Context(user)) for user in ("ann", "bob", "cy") * 2)
            )
            assert [each.value or each.error.code for each in results] == ["A", "B", "forbidden"] * 2

            statuses += [401, 403, 429]
            results = [await skills.call("whoami", context=Context("ann"), key="k") for _ in range(4)]
            assert [each.value or each.error.code for each in results] == [
                "forbidden",
                "forbidden",
                "rate_limited",
                "A",
            ]
            assert results[2].error.retry_after == 7
            statuses.append(502)
            assert (await skills.call("whoami", context=Context("ann"))).error.code == "outcome_unknown"


async def test_a_newer_server_asks_questions_and_changes_its_list():
    async def answer(context, params):
        return types.ElicitResult(action="accept", content={"name": "Ann"})

    async with serving(shop()) as url, await asyncio.to_thread(load, servers={"shop": {"url": url}}) as skills:
        assert skills["shop_whoami"].effect == "write"  # A URL's hints are not trusted.
        async with in_memory(skills, mode="legacy", elicitation_callback=answer) as client:
            assert (await client.call_tool("shop_greet")).content[0].text == "Hello, Ann."
        await skills.call("shop_grow")
        await until(lambda: "shop_dump" in skills)
        assert len((await skills.call("shop_dump")).value) == 1_200_000


async def test_the_older_sse_transport_is_found():
    async with listening(shop().sse_app(sse_path="/mcp")) as url:
        entry = {"url": url, "headers": {"X-Account": "A"}}
        async with await asyncio.to_thread(load, servers={"shop": entry}) as skills:
            assert (await skills.call("shop_whoami")).value == "A"


class Authority:
    """Signs in whoever is `at_the_browser`."""

    def __init__(self):
        self.at_the_browser, self.clients, self.codes, self.access, self.refresh = None, {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        given = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code,
            scopes=[],
            expires_at=time.time() + 600,
            client_id=client.client_id,
            subject=self.at_the_browser,
            **given,
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, grant, scopes=None):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        whose = {"client_id": client.client_id, "scopes": [], "subject": grant.subject}
        self.access[access], self.refresh[refresh] = (
            AccessToken(token=access, **whose),
            RefreshToken(token=refresh, **whose),
        )
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


@pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")
async def test_one_command_signs_in_and_the_vault_keeps_each_users_tokens(monkeypatch):
    authority, port = Authority(), free_port()
    origin = f"http://127.0.0.1:{port}"
    settings = AuthSettings(
        issuer_url=origin,
        resource_server_url=f"{origin}/mcp",
        client_registration_options=ClientRegistrationOptions(enabled=True),
    )
    monkeypatch.setattr(mcp_client, "RETRY_SECONDS", 0.2)
    monkeypatch.setattr(webbrowser, "open", lambda address: httpx2.get(address, follow_redirects=True))
    servers = {"shop": {"url": f"{origin}/mcp"}, "other": server()}

    async def login(person, *words):
        authority.at_the_browser = person
        done = await asyncio.to_thread(CliRunner().invoke, main, ["login", "shop", "-s", save(servers=servers), *words])
        assert done.exit_code == 0, done.output

    async def who(skills, user):
        result = await skills.call("shop_whoami", context=Context(user))
        return result.value or result.error.code

    guarded = shop(auth=settings, auth_server_provider=authority)
    async with serving(guarded, port), await asyncio.to_thread(load, servers=servers) as skills:
        assert causes(skills)[0].endswith("surehand login shop")
        await login("Ann", "--user", "ann")
        await until(lambda: "shop_whoami" in skills)
        assert [await who(skills, user) for user in ("ann", "bob")] == ["Ann", "forbidden"]
        await login("Team")
        assert [await who(skills, user) for user in ("ann", "bob")] == ["Ann", "Team"]
        tokens = [*authority.access, *authority.refresh]
        authority.access.clear()
        assert await who(skills, "ann") == "Ann"  # With a refreshed token.
        await login(None, "--user", "ann", "--forget")
        assert await who(skills, "ann") == "Team"
    stored = b"".join(file.read_bytes() for file in Path(".surehand").iterdir())
    assert not any(token.encode() in stored for token in tokens)
    assert Store().vault.names() == {}
