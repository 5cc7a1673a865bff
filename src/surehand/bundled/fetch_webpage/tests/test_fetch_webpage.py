"""No name is really looked up, and whatever address the guard lets through, the socket goes to the test's server."""

import gzip
import socket
import tracemalloc
from pathlib import Path

import httpcore2
import pytest

from surehand import Context, SkillSet
from surehand.bundled._public_web import PublicWeb
from surehand.bundled._stand_in import StandIn, settings_of

PUBLIC = "93.184.216.34"
PROSE = "绿茶是不发酵的茶，经过杀青、揉捻和干燥制成，朱镕基也爱喝。它保留了鲜叶里的天然物质，滋味清爽。" * 6
ARTICLE = f"""<html><head>{{}}<title>绿茶</title></head><body><nav><a href="/">首页导航</a></nav>
<article><h2>制作</h2><p>{PROSE}</p><p>另见<a href="/black">红茶</a>的制作方法。</p></article>
<script>track()</script><footer>版权所有</footer></body></html>"""


class Network(httpcore2.AsyncNetworkBackend):
    def __init__(self, server):
        self.server = server
        self.names = {"tea.example": [PUBLIC], "wiki.corp": ["10.0.0.7"]}
        self.dialled = []

    async def resolve(self, host):
        found = self.names.get(host)
        return found or [each[4][0] for each in socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)]

    async def connect_tcp(self, host, port, timeout=None):
        self.dialled.append(host)
        return await httpcore2.AnyIOBackend().connect_tcp("127.0.0.1", self.server.server_port)


@pytest.fixture
async def skills(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in settings_of(("FETCH_", "SUREHAND_")):
        monkeypatch.delenv(name)
    async with SkillSet.load(Path(__file__).parent.parent) as skills:
        yield skills


@pytest.fixture
def server():
    with StandIn(lambda _: (200, ARTICLE.format("").encode())) as server:
        yield server


@pytest.fixture(autouse=True)
async def network(skills, server):
    network = Network(server)
    web = PublicWeb(network.resolve, network)
    with skills.override(PublicWeb, web):
        yield network
    await web.aclose()


async def fetch(skills, url="http://tea.example/green", **more):
    return await skills.call("fetch_webpage", {"url": url, **more}, context=Context(session_id=url, request=url))


async def test_main_text_as_markdown(skills, server, network):
    value = (await fetch(skills)).unwrap()
    assert value["title"] == "绿茶" and not value["truncated"]
    assert "## 制作" in value["text"] and "[红茶](http://tea.example/black)" in value["text"]
    assert not any(word in value["text"] for word in ("首页导航", "track", "版权所有"))
    short = (await fetch(skills, max_length=100)).value
    assert short["text"] == value["text"][:100] and short["truncated"]
    assert network.dialled == [PUBLIC] and server.requests[0].headers["Host"] == "tea.example"


@pytest.mark.parametrize(("header", "meta"), [("; charset=GBK", ""), ("", '<meta charset="gb2312">'), ("", "")])
async def test_gbk(skills, server, header, meta):
    server.answer = lambda _: (200, ARTICLE.format(meta).encode("gbk"), {"Content-Type": f"text/html{header}"})
    assert PROSE in (await fetch(skills)).value["text"]


async def test_a_bare_fragment(skills, server):
    server.answer = lambda _: (200, b"<p>Tea is ready.</p>")
    assert (await fetch(skills)).unwrap()["text"] == "Tea is ready."


async def test_an_address_in_chinese(skills, server):
    assert (await fetch(skills, "http://tea.example/绿茶?q=茶#top")).ok
    assert (server.requests[0].path, server.requests[0].query) == ("/%E7%BB%BF%E8%8C%B6", {"q": "茶"})


async def test_addresses_that_are_not_public(skills, network):
    hosts = ["127.0.0.1", "2130706433", "0x7f.1", "127.1", "0", "wiki.corp", "192.168.1.1", "172.16.0.1", "100.64.0.1"]
    hosts += [
        "169.254.0.9",
        "192.0.0.9",
        "224.0.0.1",
        "[::1]",
        "[::]",
        "[fd00::1]",
        "[fe80::1]",
        "[fec0::1]",
        "[ff0e::1]",
    ]
    hosts += ["[::ffff:10.0.0.1]", "[::10.0.0.1]", "[64:ff9b::a00:1]", "[64:ff9b:1::1]", "[2002:a00:1::]", "[2001::1]"]
    urls = [f"http://{host}/" for host in hosts] + ["file:///notes.txt", "ftp://tea.example", "http://a:b@tea.example"]
    assert {url: (await fetch(skills, url)).error.code for url in urls} == dict.fromkeys(urls, "forbidden")
    assert not network.dialled


async def test_public_addresses_in_other_forms(skills):
    for host in (PUBLIC, f"[64:ff9b::{PUBLIC}]", "[2606:2800:220:1::1]"):
        assert (await fetch(skills, f"http://{host}/")).ok


async def test_only_the_checked_address_is_dialled(skills, server, network, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    server.answer = lambda _: (200, b"Tea.", {"Content-Type": "text/plain", "Connection": "close"})
    network.names["tea.example"] = ["10.0.0.7", PUBLIC]
    assert (await fetch(skills)).value["text"] == "Tea."
    network.names["tea.example"] = ["10.0.0.7"]
    assert (await fetch(skills)).error.code == "forbidden" and network.dialled == [PUBLIC]


async def test_each_redirect_is_checked(skills, server, network):
    page = server.answer
    for target, code in [
        ("/end", None),
        ("http://wiki.corp/end", "forbidden"),
        ("file:///end", "forbidden"),
        ("/", "failed"),
    ]:
        moved = 302, b"", {"Location": target, "Set-Cookie": "user=li"}
        server.answer = lambda request, moved=moved: page(request) if request.path == "/end" else moved
        result = await fetch(skills)
        assert result.error.code == code if code else result.value["url"] == "http://tea.example/end"
    assert set(network.dialled) == {PUBLIC} and not any("Cookie" in each.headers for each in server.requests)


@pytest.mark.parametrize("allowed", ["other.corp, Wiki.corp", "10.0.0.0/24"])
async def test_the_host_can_allow_others(skills, monkeypatch, allowed):
    monkeypatch.setenv("FETCH_ALLOWED_HOSTS", allowed)
    assert (await fetch(skills, "http://wiki.corp")).ok
    assert (await fetch(skills, "http://10.0.1.7")).error.code == "forbidden"


async def test_size_is_capped_after_decompression(skills, server):
    assert (await fetch(skills)).ok
    bomb = gzip.compress(gzip.compress(bytes(10_000_000)) * 100)
    server.answer = lambda _: (200, bomb, {"Content-Encoding": "gzip, gzip"})
    tracemalloc.start()
    result, (_, peak) = await fetch(skills), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.error.code == "too_large" and peak < 20_000_000


async def test_failures(skills, server):
    for url in ("http://", "http://tea.example:99999", "http://[oops"):
        assert (await fetch(skills, url)).error.code == "invalid_arguments"
    assert (await fetch(skills, "http://unknown.example")).error.code == "unavailable"
    for reply, code in [
        ((404, b""), "not_found"),
        ((503, b""), "unavailable"),
        ((200, b"<p>a</p>" * 61_000), "too_large"),
        ((200, b"<html><body><script>app()</script></body></html>"), "not_found"),
        ((200, b"%PDF", {"Content-Type": "application/pdf"}), "failed"),
        ((200, b"cut", {"Content-Length": 99, "Connection": "close"}), "unavailable"),
    ]:
        server.answer = lambda _, reply=reply: reply
        assert (await fetch(skills)).error.code == code
