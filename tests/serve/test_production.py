import json
import time
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
from doors.serving import bearer, serving, signed, until
from identity import IdentityProvider
from prometheus_client.parser import text_string_to_metric_families
from starlette.applications import Starlette
from starlette.routing import Mount

from surehand import Context, SkillSet, skill
from surehand.serve import OpenID, create_app
from surehand.serve.http import lookups, openid


@skill(effect="read")
async def who(context: Context, times: int = 1) -> list:
    """Say who calls."""
    return [context.user, context.tenant, list(context.roles), context.timezone, (context.provide or {}).get(str)]


@skill(approval=True)
async def pay() -> None:
    """Pay."""


@pytest.fixture(scope="module")
def provider():
    with IdentityProvider() as provider:
        yield provider


def test_a_jwt_says_who_calls(provider):
    claims = {"tenant_claim": "https://shop.example/org", "roles_claim": "realm_access.roles"}
    trusted = OpenID(provider.issuer, "tools", **claims, provide=lambda _, claims: {str: claims.get("email")})
    skills, good = SkillSet([who]), {"https://shop.example/org": 7}
    with serving(create_app(skills, openid=trusted)) as client:

        def call(token):
            return client.post("/skills/who", headers=bearer(token))

        rich = provider.token("李雷", **good, realm_access={"roles": ["clerk"]}, zoneinfo="Asia/Shanghai", email="l@x")
        assert call(rich).json()["value"] == ["李雷", "7", ["clerk"], "Asia/Shanghai", "l@x"]
        odd = provider.token(5, **good, aud=["other", "tools"], realm_access={"roles": "a b"}, zoneinfo="Beijing time")
        assert call(odd).json()["value"] == ["5", "7", ["a", "b"], None, None]
        assert client.get("/me", headers=signed(skills, Context("robot"))).json()["user"] == "robot"

        payload, header = jwt.decode(rich, options={"verify_signature": False}), {"kid": provider.key_id}
        changes = [{"aud": "other"}, {"aud": None}, {"iss": provider.issuer[:-1]}, {"exp": 1}, {"exp": None}]
        changes += [{"nbf": time.time() + 600}, {"sub": None}, {"sub": ""}, {"realm_access": {"roles": {"a": 1}}}]
        changes += [{"https://shop.example/org": each} for each in (None, "", ["a", "b"], True)]
        refused = [provider.token(**good | change) for change in changes]
        refused += [jwt.encode(payload, None, "none", header), jwt.encode(payload, "k" * 32, "HS256", header)]
        refused += [jwt.encode(payload, IdentityProvider().key, "RS256", each) for each in (header, {"kid": "x"}, {})]
        provider.asked.clear()
        for token in (*refused, "a.b.c", "."):
            response = call(token)
            assert response.status_code == 401 and 'error="invalid_token"' in response.headers["WWW-Authenticate"]
        assert provider.asked == []  # Bad tokens put no load on it.


def test_expiry_new_keys_and_a_provider_that_is_down(monkeypatch, caplog):
    ahead = 0

    class Clock:
        time = staticmethod(lambda: time.time() + ahead)
        monotonic = staticmethod(lambda: time.monotonic() + ahead)

    for module in (openid, lookups, jwt.jwks_client):
        monkeypatch.setattr(module, "time", Clock)
    with (
        IdentityProvider() as provider,
        serving(create_app(SkillSet([who]), openid=OpenID(provider.issuer, "tools"))) as client,
    ):

        def status(token):
            return client.get("/me", headers=bearer(token)).status_code

        provider.is_down, lasting = True, provider.token()
        assert [status(lasting), status(lasting), len(provider.asked)] == [503, 503, 1]
        assert provider.issuer in caplog.text
        provider.is_down, ahead, brief = False, 10, provider.token(exp=time.time() + 20)
        assert (status(lasting), status(brief)) == (200, 200)
        ahead = 55
        assert status(brief) == 401
        provider.rotate()
        assert status(provider.token()) == 200
        ahead = 200
        assert status(lasting) == 401


def test_a_provider_is_set_up_safely(provider, caplog):
    for issuer, audience in [("http://id.example.com", "tools"), ("id.example.com", "tools"), (provider.issuer, "")]:
        with pytest.raises(ValueError, match=r"https|audience"):
            OpenID(issuer, audience)
    with serving(create_app(SkillSet([who]), openid=OpenID(f"{provider.issuer}/", "tools"))) as client:
        assert client.get("/me", headers=bearer(provider.token())).status_code == 503
    assert "Give exactly that" in caplog.text


async def test_an_mcp_client_finds_the_provider_and_signs_in(provider):
    import httpx2
    from mcp import Client
    from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
    from mcp.client.streamable_http import streamable_http_client
    from mcp.shared.auth import OAuthClientMetadata

    class Storage:
        async def get_tokens(self, *_):
            return None

        get_client_info = set_tokens = set_client_info = get_tokens

    async def open_browser(url):
        async with httpx2.AsyncClient(trust_env=False, verify=False) as browser:
            returned.update(parse_qsl(urlsplit((await browser.get(url)).headers["Location"]).query))

    async def come_back():
        return AuthorizationCodeResult(**returned)

    returned, trusted = {}, OpenID(provider.issuer, "set below", roles_claim="scope", scopes="clerk")
    app = create_app(SkillSet([who]), openid=trusted, hosts="tools.example.com", origins="https://chat.example")
    with serving(Starlette(routes=[Mount("/tools", app)])) as client:
        url = trusted.audience = str(client.base_url.join("/tools/mcp"))
        metadata = OAuthClientMetadata(redirect_uris=["http://127.0.0.1/back"])
        auth = OAuthClientProvider(url, metadata, Storage(), open_browser, come_back)
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False, verify=False) as http,
            Client(streamable_http_client(url, http_client=http)) as session,
        ):
            assert json.loads((await session.call_tool("who", {})).content[0].text)["value"][:3] == [
                "li",
                None,
                ["clerk"],
            ]

        proxied = {"Host": "tools.example.com", "Origin": "https://chat.example"}
        refusal, path = client.post(url, headers=proxied), "/tools/.well-known/oauth-protected-resource/mcp"
        assert refusal.headers["WWW-Authenticate"] == f'Bearer resource_metadata="https://tools.example.com{path}"'
        assert refusal.headers["Access-Control-Expose-Headers"] == "*"
        assert client.get(path, headers=proxied).json()["resource"] == "https://tools.example.com/tools/mcp"


def samples(response):
    families = text_string_to_metric_families(response.raise_for_status().text)
    return {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}


def test_metrics():
    skills = SkillSet([who, pay], record=True)
    with serving(create_app(skills), headers=signed(skills, Context("li"))) as client:
        for name, arguments in [("who", {}), ("who", {"times": "两"}), ("pay", {}), ("made_up", {})]:
            client.post(f"/skills/{name}", json=arguments)
        assert client.get("/metrics").status_code == 403
        response = client.get("/metrics", headers=signed(skills, Context("prometheus", "monitor")))
    assert "made_up" not in response.text
    expected = {
        ("surehand_calls_total", "ok", "who"): 2,
        ("surehand_calls_total", "(unknown)", "unknown_skill"): 1,
        ("surehand_repaired_calls_total", "who"): 1,
        ("surehand_call_seconds_count", "who"): 2,
        ("surehand_http_requests_total", "/metrics", "403"): 1,
        ("surehand_waiting", "approval"): 1,
        ("surehand_store_up",): 1,
    }
    assert expected.items() <= samples(response).items()


def test_readiness_follows_the_store():
    Path("store.db").write_text("Not a database. " * 100)
    skills = SkillSet([who], store="sqlite:///store.db")
    with serving(create_app(skills, login=lambda _: Context("prometheus", "monitor"))) as client:
        assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        assert "store.db" not in client.get("/readyz").text
        assert samples(client.get("/metrics"))["surehand_store_up",] == 0
        Path("store.db").unlink()
        until(lambda: client.get("/readyz").status_code == 200)
