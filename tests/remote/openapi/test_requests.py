"""What a real FastAPI app receives, in this process and over a socket, and what its answers come to."""

import asyncio
import base64
import socket
import ssl
from datetime import date
from typing import Annotated, Literal

import httpx2
import pytest
import trustme
from doors.serving import serving
from fastapi import APIRouter, Body, Cookie, Depends, FastAPI, Form, Header, Query, Request, Response, UploadFile
from fastapi.responses import RedirectResponse
from fastapi.security import APIKeyCookie, APIKeyQuery, HTTPBearer
from pydantic import BaseModel

from surehand import Context, DefinitionError, SkillError, SkillSet, skill
from surehand.adapters.openapi import openapi_skills
from surehand.remote.openapi import client

PNG = b"\x89PNG\r\n\x1a\n\x00"
app = FastAPI(generate_unique_id_function=lambda route: route.name)
received = []


@app.middleware("http")
async def record(request: Request, proceed):
    await request.body()
    received.append(request)
    return await proceed(request)


class Address(BaseModel):
    city: str
    floor: int = 0


class Order(BaseModel):
    item: str
    count: int = 1
    note: str | None = "none"
    address: Address | None = None


@app.get("/orders")
def list_orders(
    day: date | None = None,
    tags: Annotated[list[str], Query()] = [],  # noqa: B006
    state: Literal["open", "paid"] = "open",
    mine: bool = False,
    x_trace: Annotated[str | None, Header()] = None,
    theme: Annotated[str | None, Cookie()] = None,
):
    return {"tags": tags, "mine": mine, "trace": x_trace}


@app.post("/orders")
def create_order(order: Order, response: Response):
    response.headers["location"] = "/orders/7"
    response.set_cookie("session", "of-the-first-caller")
    return order.model_dump(exclude_unset=True)


@app.get("/orders/export")
def export_orders():
    return Response(PNG, media_type="image/png", headers={"content-disposition": 'attachment; filename="a.png"'})


@app.get("/orders/{id}")
def get_order(id: str):
    return id


@app.get("/orders/{id}/card")
def get_card(id: str):
    return "card"


internal = APIRouter(prefix="/orders", include_in_schema=False)


@internal.get("/{id}/margin")
def get_margin(id: str):
    return "margin"


app.include_router(internal)


@app.get("/orders/{id}/files/{path:path}")
def get_file(id: str, path: str):
    return path


@app.patch("/orders/{id}")
def edit_order(id: int, order: Order | None = None):
    return order and order.model_dump(exclude_unset=True)


@app.put("/items/{item}")
def put_item(item: str, order: Order):
    return [item, order.item]


@app.delete("/orders", status_code=204)
def delete_orders(ids: Annotated[list[int], Body()]):
    pass


@app.post("/login")
def login(name: Annotated[str, Form()], roles: Annotated[list[str], Form()]):
    return [name, roles]


@app.post("/files")
async def upload(title: Annotated[str, Form()], files: list[UploadFile], cover: UploadFile | None = None):
    return [title, cover, *[[each.filename, each.content_type, (await each.read()).hex()] for each in files]]


@app.get("/keyed", dependencies=[Depends(HTTPBearer())])
def keyed(
    key: Annotated[str, Depends(APIKeyQuery(name="Key"))], sid: Annotated[str, Depends(APIKeyCookie(name="sid"))]
):
    return [key, sid]


@app.get("/tenant")
def tenant(x_tenant: Annotated[str, Header()]):
    return x_tenant


def answer(status: int, request: Request, to: str | None = None, wait: str | None = None):
    if to:
        return RedirectResponse(f"{to}?{request.url.query}" if to.startswith("http") else to, status)
    return Response('{"detail":"Why not."}', status, {"retry-after": wait} if wait else {})


for method in ("GET", "PUT", "POST"):
    app.add_api_route("/answer", answer, methods=[method], name=f"{method.lower()}_answer")


@app.post("/crash")
def crash():
    raise httpx2.ConnectError("The app's own upstream is down.")


@pytest.fixture(scope="module")
def url():
    with serving(app) as http:
        yield str(http.base_url)


@pytest.fixture(params=["in process", "socket"])
async def skills(request, url):
    async with openapi_skills(app if request.param == "in process" else f"{url}/openapi.json") as loaded:
        received.clear()
        yield loaded


@pytest.fixture(autouse=True)
def nothing_received():
    received.clear()


async def sent():
    """The one request that arrived: its method, target and body."""
    (request,) = received
    received.clear()
    target = b"?".join(filter(None, [request.scope["raw_path"], request.scope["query_string"]]))
    return request.method, target.decode(), (await request.body()).decode()


async def test_exactly_what_was_said_is_sent(skills):
    assert (await skills.call("list_orders")).ok and await sent() == ("GET", "/orders", "")
    arguments = {"day": "2027-03-01", "tags": ["a&b=c", "茶"], "mine": "true", "x-trace": "t1", "theme": "a; b=c"}
    result = await skills.call("list_orders", arguments)
    assert result.value == {"tags": ["a&b=c", "茶"], "mine": True, "trace": "t1"}
    assert list(received[0].cookies) == ["theme"]
    assert await sent() == ("GET", "/orders?day=2027-03-01&tags=a%26b%3Dc&tags=%E8%8C%B6&mine=true", "")

    result = await skills.call("create_order", {"item": "茶", "count": 2.0, "address": {"city": "Leeds"}})
    assert await sent() == ("POST", "/orders", '{"item":"茶","count":2,"address":{"city":"Leeds"}}')
    assert result.message == "location: /orders/7"
    await skills.call("edit_order", {"id": 7, "item": "tea", "note": None})
    assert "cookie" not in received[0].headers
    assert await sent() == ("PATCH", "/orders/7", '{"item":"tea","note":null}')
    assert (await skills.call("edit_order", {"id": 7})).ok and await sent() == ("PATCH", "/orders/7", "")


async def test_a_body_that_collides_or_is_no_object_is_called_body(skills):
    assert (await skills.call("put_item", {"item": "old", "body": {"item": "new"}})).value == ["old", "new"]
    received.clear()
    assert (await skills.call("delete_orders", {"body": [1, 2]})).ok and await sent() == ("DELETE", "/orders", "[1,2]")


async def test_forms_and_uploads(skills):
    assert (await skills.call("login", {"name": "李 &", "roles": ["a", "b"]})).value == ["李 &", ["a", "b"]]
    files = ["hi", {"name": "a.png", "base64": base64.b64encode(PNG).decode()}]
    result = await skills.call("upload", {"title": "茶", "files": files})
    assert result.value == [
        "茶",
        None,
        ["files", "application/octet-stream", "6869"],
        ["a.png", "image/png", PNG.hex()],
    ]


@pytest.mark.parametrize("value", ["a b", "a?x=1#y", "100%", "茶", "{id}", "a.b"])
async def test_a_path_argument_arrives_as_it_is(skills, value):
    assert (await skills.call("get_order", {"id": value})).value == value


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("list_orders", {"state": "lost"}),
        ("list_orders", {"admin": True}),
        ("list_orders", {"x-trace": "a\r\nx-admin: 1"}),
        ("list_orders", {"x-trace": "茶"}),
        ("create_order", {"count": 1}),
        ("edit_order", {"id": 7, "count": 2}),  # The body is optional, but its item is not.
        *[
            ("get_order", {"id": each})
            for each in ("", "/", "..", "../login", "a\\..\\b", "%2e%2e", "7/card", "export")
        ],
        ("upload", {"title": "", "files": [{"base64": "!"}]}),
        ("upload", {"title": "", "files": [{"name": "a.txt"}]}),
        ("upload", {"title": "", "files": [{"name": "../a.txt", "text": ""}]}),
        ("upload", {"title": "", "files": [{"mime_type": "a/b\r\nx: y", "text": ""}]}),
    ],
)
async def test_what_is_invalid_or_would_leave_its_place_is_refused_before_approval(name, arguments):
    result = await openapi_skills(app, approval=True).call(name, arguments)
    assert result.error.code == "invalid_arguments" and not received


async def test_a_slash_reaches_no_other_route(skills):
    assert (await skills.call("get_file", {"id": "7", "path": "a/b"})).value == "a/b"
    assert (await skills.call("get_order", {"id": "7/files/a/b"})).error.code == "invalid_arguments"
    assert len(received) == 1


async def test_a_slash_reaches_no_route_that_an_app_leaves_out_of_its_document(skills):
    result = await skills.call("get_order", {"id": "7/margin"})
    assert (result.error.code, received) == ("invalid_arguments", [])
    assert 'cannot hold "/"' in result.error.message


async def test_an_apps_own_route_shows_that_it_takes_a_slash():
    store = FastAPI()

    @store.get("/objects/{key:path}", operation_id="get_object")
    def get_object(key: str):
        return key

    assert (await openapi_skills(store).call("get_object", {"key": "a/b"})).value == "a/b"


@pytest.mark.parametrize(("status", "nothing_ran"), [(500, False), (502, False), (429, True), (404, True)])
async def test_a_put_that_may_have_acted_does_not_say_that_nothing_ran(status, nothing_ran):
    error = (await openapi_skills(app).call("put_answer", {"status": status})).error
    assert (error.nothing_ran, error.retryable) == (nothing_ran, status != 404)


def test_the_effect_comes_from_the_method():
    skills = openapi_skills(app, roles="staff", tools={"login": {"effect": "read"}})
    names = ("list_orders", "put_item", "delete_orders", "create_order", "edit_order", "login")
    assert [skills[name].effect for name in names] == ["read", "idempotent", "idempotent", "write", "write", "read"]
    assert {each.roles for each in skills} == {("staff",)}
    with pytest.raises(DefinitionError, match='Did you mean "login"'):
        openapi_skills(app, tools={"logn": {"approval": True}})


@pytest.mark.parametrize(
    ("name", "arguments", "code"),
    [
        ("post_answer", {"status": 401}, "forbidden"),
        ("post_answer", {"status": 402}, "failed"),
        ("post_answer", {"status": 404}, "not_found"),
        ("post_answer", {"status": 422}, "invalid_arguments"),
        ("post_answer", {"status": 429, "wait": "7"}, "rate_limited"),
        ("post_answer", {"status": 500}, "outcome_unknown"),
        ("post_answer", {"status": 503}, "outcome_unknown"),
        ("post_answer", {"status": 503, "wait": "7"}, "unavailable"),
        ("get_answer", {"status": 500}, "unavailable"),
        ("put_answer", {"status": 502}, "unavailable"),
    ],
)
async def test_the_status_decides_the_outcome(name, arguments, code):
    skills = openapi_skills(app)
    failure = (await skills.call(name, arguments)).error
    assert failure.code == code and "Why not." in failure.message
    assert failure.retry_after == (7 if "wait" in arguments else None)
    await skills.call(name, arguments)
    assert len(received) == (1 if code == "outcome_unknown" else 2)


async def test_an_effect_that_is_changed_later_holds():
    skills = SkillSet([openapi_skills(app)["put_answer"].with_options(effect="write")])
    assert (await skills.call("put_answer", {"status": 500})).error.code == "outcome_unknown"


async def order_from(port):
    async with openapi_skills(app.openapi(), base_url=f"http://127.0.0.1:{port}") as skills:
        return await skills.call("post_answer", {"status": 200})


async def test_a_request_that_was_never_sent_did_nothing():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert (await order_from(closed.getsockname()[1])).error.code == "unavailable"
    assert (await openapi_skills(app).call("crash")).error.code == "outcome_unknown"


@pytest.mark.parametrize("reply", [b"", b"HTTP/1.1 201 Created\r\ncontent-length: 9\r\n\r\n{"])
async def test_a_lost_connection_leaves_a_write_in_doubt_unless_the_status_came(reply):
    async def hang_up(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1") as server:
        result = await order_from(server.sockets[0].getsockname()[1])
    assert "took effect" in result.message if reply else result.error.code == "outcome_unknown"


async def test_an_answer_that_is_too_large(skills, monkeypatch):
    monkeypatch.setattr(client, "LARGEST_RESPONSE", 5)
    assert "took effect" in (await skills.call("create_order", {"item": "tea"})).message
    assert (await skills.call("list_orders")).error.code == "too_large"


async def test_a_file_comes_back_as_media(skills):
    (media,) = (await skills.call("export_orders")).media
    assert (media.data, media.mime_type, media.name) == (PNG, "image/png", "a.png")


async def test_the_key_goes_upstream_and_is_each_users_own():
    skills = openapi_skills(app)
    for user, key in ((None, "k1"), (None, "k1"), ("li", "k1"), ("bo", "k1"), (None, '订单"1'), (None, None)):
        assert (await skills.call("create_order", {"item": "tea"}, key=key, context=Context(user=user))).ok
    keys = [request.headers.get("idempotency-key") for request in received]
    assert keys[0] == '"k1"' and keys[1].startswith('"k1.') and keys[-1] is None and len(set(keys)) == len(keys) == 5


async def test_credentials_go_where_the_document_wants_them_and_are_not_shown():
    headers = {"Authorization": "Bearer t0ken-of-the-host", "key": "k3y&of-the-host", "sid": "s3ssion-of-the-host"}
    skills = openapi_skills(app, headers=headers | {"X-Tenant": "acme"})
    result = await skills.call("keyed")
    assert result.value == [headers["key"], headers["sid"]] and "of-the-host" not in result.text
    assert "key" not in received[0].headers and skills["keyed"].schema["properties"] == {}
    assert skills["tenant"].schema["properties"] == {} and (await skills.call("tenant")).value == "acme"


async def test_headers_can_be_each_users_own():
    def headers(context):
        if context.user == "guest":
            raise SkillError("Sign in first.", "forbidden")
        return {"li": {"X-Tenant": "acme"}, "bo": {}}[context.user]

    async def call(name, arguments, user):
        result = await openapi_skills(app, headers=headers).call(name, arguments, context=Context(user=user))
        return result.value or result.error.code

    assert await call("tenant", {}, "li") == await call("tenant", {"x-tenant": "other"}, "li") == "acme"
    received.clear()
    assert await call("tenant", {}, "bo") == "invalid_arguments"
    assert await call("create_order", {"item": "tea"}, "guest") == "forbidden"
    assert await call("create_order", {"item": "tea"}, "unknown") == "failed" and not received


@pytest.fixture
async def other_host(monkeypatch):
    """The address of an HTTPS server, and the requests that it has had."""
    authority, requests = trustme.CA(), []
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")

    async def serve(reader, writer):
        requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", ssl=tls) as server:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/file", requests


async def test_no_credential_follows_a_redirect_to_another_host(other_host):
    there, requests = other_host
    headers = {"Authorization": "Bearer t0ken-of-the-host", "X-Key": "k3y-in-a-header", "Key": "k3y-in-the-query"}
    async with openapi_skills(app, headers=headers) as skills:
        assert (await skills.call("get_answer", {"status": 302, "to": "/orders"})).ok
        assert received[1].headers["x-key"] == "k3y-in-a-header"
        assert (await skills.call("get_answer", {"status": 302, "to": there})).ok
        assert (await skills.call("post_answer", {"status": 307, "to": there})).error.code == "failed"
    (request,) = requests
    assert "status=302" in request and "k3y" not in request and "t0ken" not in request


async def test_other_redirects(url):
    skills = openapi_skills(app)
    assert (await skills.call("get_answer", {"status": 302, "to": f"{url}/orders"})).error.code == "failed"
    assert (await skills.call("post_answer", {"status": 302, "to": "/login"})).error.code == "outcome_unknown"
    assert (await skills.call("post_answer", {"status": 303, "to": "/orders/7"})).ok and len(received) == 3


def test_the_documents_host_gets_credentials_only_if_it_is_the_api(url):
    for base_url in (None, "http://127.0.0.1:9", url):
        openapi_skills(f"{url}/openapi.json", base_url=base_url, headers={"X-Key": "k3y-in-a-header"})
    assert ["x-key" in request.headers for request in received] == [False, False, True]
    with pytest.raises(DefinitionError, match="answered with 404"):
        openapi_skills(f"{url}/missing.json")


async def test_an_operation_is_a_step_of_a_workflow():
    async def order_twice(context: Context) -> list:
        """Order twice."""
        return [(await context.call("create_order", {"item": "tea"})).unwrap() for _ in range(2)]

    skills = SkillSet([openapi_skills(app), skill(order_twice, workflow=True)])
    assert (await skills.call("order_twice", key="k")).ok and (await skills.call("order_twice", key="k")).replayed
    assert len({request.headers["idempotency-key"] for request in received}) == len(received) == 2
