"""One server on loopback stands in for the search, the pages and the model."""

import threading

import pytest

from surehand import SkillSet
from surehand.bundled._stand_in import StandIn, completion, settings_of


@pytest.fixture
async def skills(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in settings_of(("SUREHAND_", "SERPER_", "SEARXNG_", "FETCH_", "OPENAI_")):
        monkeypatch.delenv(name)
    async with SkillSet.load("surehand.bundled") as skills:
        yield skills


@pytest.fixture
def web(skills, monkeypatch):
    together = threading.Barrier(3, timeout=10)  # No page answers until all three are asked for.

    def answer(request):
        if request.path == "/search":
            return 200, {"results": [{"title": p, "url": f"{web.url}/{p}", "content": f"摘录{p}"} for p in web.pages]}
        if request.path == "/chat/completions":
            return completion("结论。")
        together.wait()
        page = f"<html><title>标题</title><body><p>正文{request.path}</p></body></html>"
        return (500, b"") if "broken" in request.path else (200, page.encode())

    with StandIn(answer) as web:
        settings = {"SEARXNG_URL": web.url, "SUREHAND_BASE_URL": web.url, "SUREHAND_MODEL": "small"}
        for name, value in (settings | {"FETCH_ALLOWED_HOSTS": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        yield web


async def research(skills, web, *pages):
    web.pages = pages
    return await skills.call("research_and_summarize", {"topic": "绿茶"})


async def test_it_survives_a_page_that_fails(skills, web):
    value = (await research(skills, web, "a", "broken", "c", "d")).unwrap()
    sources = [{"title": "标题", "url": f"{web.url}/{page}"} for page in "ac"]
    assert value == {"topic": "绿茶", "summary": "结论。", "sources": sources, "pages_read": 2}
    assert all(part in web.requests[-1].json["messages"][-1]["content"] for part in ("正文/a", "正文/c", "绿茶"))


async def test_with_no_page_it_uses_the_snippets(skills, web):
    value = (await research(skills, web, "broken1", "broken2", "broken3")).unwrap()
    assert (value["pages_read"], len(value["sources"])) == (0, 3) and "摘录broken2" in str(web.requests[-1].json)


async def test_no_results_ask_no_model(skills, web):
    value = (await research(skills, web)).unwrap()
    assert (value["summary"], value["sources"], len(web.requests)) == (None, [], 1)


async def test_a_search_that_is_down_is_an_error(skills, web):
    web.answer = lambda _: (503, {})
    assert (await research(skills, web)).error.code == "unavailable"
