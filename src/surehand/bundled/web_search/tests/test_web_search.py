"""Serper and SearXNG are stand-ins on loopback."""

from pathlib import Path

import pytest

from surehand import SkillSet
from surehand.bundled._stand_in import StandIn, settings_of

HITS = [{"title": f"Tea {n}", "link": f"https://tea.example/{n}", "snippet": "Green."} for n in range(4)]


@pytest.fixture
async def skills(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in settings_of(("SERPER_", "SEARXNG_", "SUREHAND_")):
        monkeypatch.delenv(name)
    async with SkillSet.load(Path(__file__).parent.parent) as skills:
        yield skills


@pytest.fixture
def serper(skills, monkeypatch):
    with StandIn(lambda _: (200, {"organic": HITS, "searchInformation": {"totalResults": 1200}})) as server:
        monkeypatch.setenv("SERPER_BASE_URL", server.url)
        monkeypatch.setenv("SERPER_API_KEY", "serper-test-key")
        yield server


@pytest.fixture
def searxng(skills, monkeypatch):
    results = [{"title": hit["title"], "url": hit["link"], "content": hit["snippet"]} for hit in HITS]
    with StandIn(lambda _: (200, {"results": results, "number_of_results": 0})) as server:
        monkeypatch.setenv("SEARXNG_URL", f"{server.url}/searx/")
        yield server


async def search(skills, query="绿茶"):
    return await skills.call("web_search", {"query": query, "num_results": 2})


async def test_serper(skills, serper):
    assert (await search(skills)).value == {
        "query": "绿茶",
        "results": HITS[:2],
        "estimated_total": 1200,
        "provider": "Serper",
    }
    (request,) = serper.requests
    assert request.json == {"q": "绿茶", "num": 2, "hl": "zh-cn"} and request.headers["X-API-KEY"] == "serper-test-key"


async def test_searxng(skills, searxng):
    value = (await search(skills, "css !important a&b")).value
    assert (value["results"], value["estimated_total"]) == (HITS[:2], None)
    (request,) = searxng.requests
    assert (request.path, request.query) == ("/searx/search", {"q": 'css "!important" a&b', "format": "json"})


async def test_no_results_are_an_answer_unless_engines_failed(skills, searxng):
    searxng.answer = lambda _: (200, {"results": [], "unresponsive_engines": []})
    assert (await search(skills)).value["results"] == []
    searxng.answer = lambda _: (200, {"results": [], "unresponsive_engines": [["bing", "timeout"]]})
    assert (await search(skills)).error.code == "unavailable"


async def test_searxng_with_json_off(skills, searxng):
    searxng.answer = lambda _: (403, b"Forbidden")
    assert "search.formats" in (await search(skills)).error.message


@pytest.mark.parametrize(
    ("reply", "code", "words", "tries"),
    [
        ((403, {"message": "Unauthorized."}), "unavailable", "SERPER_API_KEY", 1),
        ((400, {"message": "Not enough credits"}), "unavailable", "no credits", 1),
        ((429, {}, {"Retry-After": "60"}), "rate_limited", "no more requests", 1),
        ((503, {}), "unavailable", "is down", 2),
        ((200, {"message": "Something else"}), "unavailable", "cannot be read", 2),
    ],
)
async def test_failures(skills, serper, reply, code, words, tries):
    serper.answer = lambda _: reply
    error = (await search(skills)).error
    assert (error.code, len(serper.requests)) == (code, tries) and words in error.message


async def test_missing_settings_are_named(skills):
    assert "SERPER_API_KEY or SEARXNG_URL" in (await search(skills)).error.message
