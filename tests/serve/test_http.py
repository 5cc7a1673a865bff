import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import quote

import pytest
from doors.contract import CLERK, GUEST, Contract, Shop
from doors.serving import bearer, sent, serving, signed, until
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import Mount

from surehand import Context, Limits, Media, RateLimit, SkillError, SkillSet, skill
from surehand.errors import ERROR_CODES
from surehand.serve import create_app
from surehand.serve.http.replies import STATUS

APPROVER = Context(user="zhao", roles="approver")
OPERATOR = Context(user="sun", roles="operator")


class TestContract(Contract):
    brings_read_result = True

    async def call(self, skills, name, arguments, context, request):
        headers = signed(skills, context) | {"Idempotency-Key": f'"{request}"'}
        with serving(create_app(skills)) as client:
            reply = client.post(f"/skills/{quote(name)}", json=arguments, headers=headers).json()
        self.files = [Media.from_dict(media).data for media in reply.get("media", ())]
        return reply["text"]


class Slow:
    def __init__(self):
        self.began, self.go = [], threading.Event()

    @skill
    async def ship(self) -> str:
        """Write, when told to."""
        self.began.append(1)
        while not self.go.is_set():
            await asyncio.sleep(0.01)
        return "shipped"


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def skills(shop):
    return shop.skills()


@pytest.fixture
def client(skills):
    with serving(create_app(skills), headers=signed(skills, CLERK)) as client:
        yield client


def outcome(response):
    return response.status_code, response.json()["error"]["code"]


def test_the_body_is_repaired_as_it_came(client):
    body = "\ufeff{'count': '三', size: 'small',}".encode()
    result = client.post("/skills/order", content=body, headers={"Content-Type": "text/plain"}).json()
    assert result["value"]["count"] == 3 and result["repairs"] and result["timestamp"]
    assert client.post("/skills/rows").json()["value"]["rows"][-1] == "第19999行"
    for body in (b"\xff\xfe", b'{"count": 1, "size": "sm', b'{"count": "\\ud800", "\\udc00": 1}', b"[" * 9999):
        assert client.post("/skills/order", content=body).status_code in (413, 422)


def test_each_outcome_has_its_status(client, skills):
    @skill(effect="read", rate=RateLimit("1/hour"))
    def scarce() -> None:
        """Run seldom."""

    skills.add(scarce)
    assert set(STATUS) == set(ERROR_CODES)
    assert outcome(client.post("/skills/nothing")) == (404, "unknown_skill")
    assert outcome(client.post("/skills/order")) == (422, "invalid_arguments")
    assert outcome(client.post("/skills/crash")) == (500, "internal")
    assert outcome(client.post("/skills/stall")) == (500, "outcome_unknown")
    _, refused = client.post("/skills/scarce"), client.post("/skills/scarce")
    assert outcome(refused) == (429, "rate_limited") and int(refused.headers["Retry-After"]) > 60
    for response, status in [(client.get("/nowhere"), 404), (client.put("/skills/order"), 405)]:
        assert (response.json()["status"], response.headers["Content-Type"]) == (status, "application/problem+json")


def test_the_catalogue_is_the_callers_own(client, skills):
    guest = signed(skills, GUEST)
    assert "账户.谁" in [entry["name"] for entry in client.get("/skills").json()]
    assert client.get("/skills/账户.谁").json()["roles"] == ["clerk"]
    for path in ("/skills", "/skills?dialect=prompt", "/openapi.json", "/skills/账户.水"):
        assert "谁" in client.get(path).text or "Say who" in client.get(path).text
        assert "谁" not in (text := client.get(path, headers=guest).text) and "Say who" not in text
    assert outcome(client.get("/skills/账户.谁", headers=guest)) == (404, "unknown_skill")
    tools = skills.with_read_result().tools("openai", strict=True, context=CLERK)
    assert client.get("/skills?dialect=openai&strict=true").json() == tools
    assert client.get("/skills/pay?dialect=anthropic").json()[0]["name"] == "pay"
    assert "openai" in client.get("/skills?dialect=klingon").json()["detail"]
    assert "dialet" in client.get("/skills?dialet=openai").json()["detail"]


def test_tokens(shop, store_url, monkeypatch):
    monkeypatch.setenv("SUREHAND_TOKEN", "the-owners-own-token\n")
    skills = shop.skills(store_url)
    with ThreadPoolExecutor() as pool:
        assert len(list(filter(None, pool.map(skills.store.tokens.create_first, [GUEST] * 4)))) == 1
    identity, token = skills.store.tokens.create(CLERK)
    with skills.store.database.transaction() as connection:
        assert token[-20:] not in str(connection.exec_driver_sql("select * from surehand_tokens").all())
    with serving(create_app(skills)) as client:
        assert client.get("/healthz").json() == {"ok": True}
        for path in ("/skills", "/openapi.json", "/approvals", "/unknown", "/mcp"):
            response = client.get(path)
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        for wrong in (f"Bearer {token}0", f"Basic {token}", "Bearer", "Bearer surehand_令牌"):
            assert client.get("/skills", headers={"Authorization": wrong.encode()}).status_code == 401
        assert client.post("/skills/账户.谁", headers=bearer(token)).json()["value"] == [
            "li",
            ["clerk"],
            "Asia/Shanghai",
        ]
        claimed = client.post(
            "/skills/账户.谁?roles=clerk", headers=bearer("the-owners-own-token") | {"Roles": "clerk"}
        )
        assert claimed.json()["call_id"] and outcome(claimed) == (403, "forbidden")
        assert skills.store.tokens.revoke(identity)
        assert client.get("/skills", headers=bearer(token)).status_code == 401


def test_a_store_that_is_down_lets_nobody_in(shop, tmp_path):
    (tmp_path / "store.db").write_text("Not a database. " * 100)
    with serving(create_app(shop.skills("sqlite:///store.db"))) as client:
        assert outcome(client.get("/skills", headers=bearer("surehand_0"))) == (503, "unavailable")


def test_only_an_approver_decides(shop, skills, monkeypatch):
    monkeypatch.setenv("SUREHAND_TOKEN", "the-owners-own-token")
    approver, operator, guest = (signed(skills, each) for each in (APPROVER, OPERATOR, GUEST))
    with serving(create_app(skills), headers=bearer("the-owners-own-token")) as client:
        asked = client.post("/skills/refund", json={"amount": 5})
        assert outcome(asked) == (403, "approval_required")
        path = f"/approvals/{asked.json()['error']['approval_id']}"
        seen = [len(client.get("/approvals", headers=each).json()) for each in ({}, approver, operator, guest)]
        assert seen == [1, 1, 1, 0]
        statuses = [
            client.post(f"{path}/approve", headers=each).status_code for each in ({}, operator, guest, approver)
        ]
        assert statuses == [403, 403, 403, 200]
        assert client.post("/skills/refund", json={"amount": 5}).json()["value"] == 5
        assert client.post(f"{path}/deny?change=true", headers=approver).status_code == 409
        second = client.post("/skills/refund", json={"amount": 6}).json()["error"]["approval_id"]
        assert client.post(f"/approvals/{second}/deny", headers=approver).status_code == 200
        assert outcome(client.post("/skills/refund", json={"amount": 6})) == (403, "forbidden")
    assert shop.paid == [-5]


def test_only_an_operator_settles(client, skills):
    approver, operator = signed(skills, APPROVER), signed(skills, OPERATOR)
    key = {"Idempotency-Key": "one"}
    path = f"/unknown/{client.post('/skills/stall', headers=key).json()['call_id']}/settle"
    assert [len(client.get("/unknown", headers=each).json()) for each in ({}, operator, approver)] == [1, 1, 0]
    finding = {"happened": True}
    assert [client.post(path, json=finding, headers=each).status_code for each in ({}, approver)] == [403, 403]
    assert "happened" in client.post(path, headers=operator).json()["detail"]
    assert [client.post(path, json=finding, headers=operator).status_code for _ in range(2)] == [200, 404]
    assert client.post("/skills/stall", headers=key).json()["ok"]


def test_odd_text_is_refused_and_breaks_nothing(shop, store_url):
    skills = shop.skills(store_url)
    with serving(create_app(skills), headers=signed(skills, Context("li", ["approver", "operator"]))) as client:
        for odd in ("%00", "%ff%ed%a0%80", "x" * 5000):
            for path in ("/approvals/{}/deny", "/unknown/{}/settle", "/jobs/{}/cancel", "/skills/{}", "/jobs?skill={}"):
                assert client.post(path.format(odd), json={"happened": True}).status_code == 404
            assert client.get(f"/jobs?skill={odd}&before={odd}").json() == []
            assert client.post(f"/jobs?skill=pay&cron={odd}", json={"amount": 1}).status_code == 422
        for value in (b"NaN", b"1e999", b"9" * 5000, b'"\\ud800"', b"[" * 150 + b"]" * 150, b"\xff"):
            body = b'{"happened": true, "value": ' + value + b"}"
            assert client.post("/unknown/none/settle", content=body).status_code in (404, 422)


def test_keys(client, shop, skills):
    def pay(amount, key, **more):
        return client.post("/skills/pay", json={"amount": amount}, headers={"Idempotency-Key": key} | more)

    assert [pay(5, key).json()["replayed"] for key in ('"a\\\\b"', "a\\b")] == [False, True]
    assert outcome(pay(6, "a\\b")) == (422, "conflict")
    assert not pay(5, "a\\b", **signed(skills, GUEST)).json()["replayed"]
    assert [pay(7, key).status_code for key in ("", '""', '"a', '"a", "b"', "k" * 256)] == [400] * 5
    assert shop.paid == [5, 5]


def test_a_failure_that_did_nothing_frees_the_key(client, skills):
    answers = [SkillError("Closed.", "unavailable")]

    @skill
    def book() -> None:
        """Book."""
        if answers:
            raise answers.pop()

    skills.add(book)
    assert [client.post("/skills/book", headers={"Idempotency-Key": "k"}).status_code for _ in range(2)] == [503, 200]


@pytest.mark.parametrize("cancels", [False, True], ids=["uvicorn", "a server that cancels"])
def test_a_write_outlasts_its_client(cancels):
    slow = Slow()
    skills = SkillSet([slow.ship])
    app, headers = create_app(skills), signed(skills, CLERK) | {"Idempotency-Key": "k"}

    async def cancelling(scope, receive, send):
        if scope["type"] != "http" or slow.began:
            await app(scope, receive, send)
            return
        task = asyncio.create_task(app(scope, receive, send))
        await asyncio.to_thread(until, lambda: slow.began)
        assert (await receive())["type"] == "http.disconnect"
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    with serving(cancelling if cancels else app, headers=headers) as client:
        with sent(client, "/skills/ship", headers):
            until(lambda: slow.began)
        assert outcome(client.post("/skills/ship")) == (409, "in_progress")
        slow.go.set()
        result = until(lambda: (found := client.post("/skills/ship").json())["ok"] and found)
    assert (result["value"], result["replayed"], slow.began) == ("shipped", True, [1])
    assert not skills.store.keys.unknown()


def test_hosts_and_origins(skills):
    app = create_app(skills, hosts="*.Example.com", origins=["https://app.example.org/"])
    with serving(app, headers=signed(skills, CLERK)) as client:
        hosts = {"localhost:1": 200, "[::1]:80": 200, "api.example.com": 200, "other.test": 421, "localhost.test": 421}
        assert {host: client.get("/skills", headers={"Host": host}).status_code for host in hosts} == hosts
        own = f"http://127.0.0.1:{client.base_url.port}"
        origins = {own: 200, "https://app.example.org": 200, "https://other.test": 403, "null": 403, f"{own}1": 403}
        assert {each: client.get("/skills", headers={"Origin": each}).status_code for each in origins} == origins
        assert client.post("/mcp", headers={"Origin": "https://other.test"}).status_code == 403
        asking = {"Origin": "https://app.example.org", "Access-Control-Request-Method": "POST"}
        assert client.options("/skills/pay", headers=asking).headers["Access-Control-Allow-Origin"] == asking["Origin"]
    with pytest.raises(ValueError, match="not an origin"):
        create_app(skills, origins="*")


@pytest.mark.parametrize("path", ["/skills/pay", "/mcp"])
def test_a_large_body_is_refused_before_it_has_come(shop, path):
    skills = SkillSet([shop.pay], limits=Limits(argument_bytes=1000))
    headers = signed(skills, CLERK)
    chunk = b"11000\r\n" + b" " * 0x11000 + b"\r\n"
    with serving(create_app(skills)) as client:
        for more, body in [({"Content-Length": 10**10}, b""), ({"Transfer-Encoding": "chunked"}, chunk)]:
            with sent(client, path, headers | more, body) as connection:
                assert connection.recv(100).startswith(b"HTTP/1.1 413")
        assert client.post("/skills/pay", content=b'{"amount": 1}'.ljust(1000), headers=headers).status_code == 200


def test_overload():
    slow = Slow()
    skills = SkillSet([slow.ship])
    clerk, guest, other = (signed(skills, each) for each in (CLERK, GUEST, OPERATOR))
    with serving(create_app(skills, max_requests=2)) as client, sent(client, "/skills/ship", clerk) as first:
        until(lambda: slow.began)
        assert outcome(client.get("/skills", headers=clerk)) == (429, "rate_limited")
        with sent(client, "/skills/ship", guest) as second:
            until(lambda: len(slow.began) == 2)
            busy = client.post("/mcp", headers=other)
            assert outcome(busy) == (503, "unavailable") and busy.headers["Retry-After"] == "1"
            assert client.get("/healthz").status_code == 200
            slow.go.set()
            assert first.recv(12) == second.recv(12) == b"HTTP/1.1 200"
        assert client.get("/skills", headers=clerk).status_code == 200


def test_mounted_with_the_hosts_own_login(skills, caplog):
    def login(request):
        match request.cookies.get("session"):
            case "broken":
                raise RuntimeError("The session table is gone.")
            case "banned":
                raise HTTPException(403, "Banned.")
            case session:
                return {"li": CLERK, "nobody": Context()}.get(session)

    def as_(session):
        return {"Cookie": f"session={session}"}

    skills.call_sync("refund", {"amount": 1})
    host = Starlette(routes=[Mount("/{name}/tools", create_app(skills, login=login))])
    with serving(host, headers=as_("li")) as client:
        assert client.post("/acme/tools/skills/账户.谁").json()["value"][0] == "li"
        document = client.get("/acme/tools/openapi.json").json()
        assert document["servers"] == [{"url": "/acme/tools"}] and "security" not in document
        refusals = [client.get("/acme/tools/skills", headers=as_(each)) for each in ("other", "banned", "broken")]
        assert [response.status_code for response in refusals] == [401, 403, 500]
        assert "session table" not in refusals[2].text and "session table" in caplog.text
        assert client.get("/acme/tools/approvals", headers=as_("nobody")).json() == []


@pytest.mark.parametrize("prefix", ["", "/tools"])
async def test_mcp_is_behind_the_same_token(skills, prefix):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    app = create_app(skills)
    with serving(Starlette(routes=[Mount(prefix, app)]) if prefix else app) as client:
        url = str(client.base_url.join(f"{prefix}/mcp"))
        assert client.post(url).status_code == 401
        async with (
            httpx2.AsyncClient(headers=signed(skills, CLERK), trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as session,
        ):
            (who,) = (tool for tool in (await session.list_tools()).tools if "Say who" in tool.description)
            text = (await session.call_tool(who.name, {})).content[0].text
    assert json.loads(text)["value"] == ["li", ["clerk"], "Asia/Shanghai"]
