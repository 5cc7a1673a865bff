"""The model is a stand-in on loopback, reached through the real SDK."""

from pathlib import Path

import pytest

from surehand import SkillSet
from surehand.bundled._stand_in import StandIn, completion, settings_of


@pytest.fixture
async def skills(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in settings_of(("SUREHAND_", "OPENAI_")):
        monkeypatch.delenv(name)
    async with SkillSet.load(Path(__file__).parent.parent) as skills:
        yield skills


@pytest.fixture
def model(skills, monkeypatch):
    with StandIn(lambda _: completion("Short.")) as server:
        monkeypatch.setenv("SUREHAND_MODEL", "small")
        monkeypatch.setenv("SUREHAND_BASE_URL", f"{server.url}/main")
        yield server


async def summarize(skills, model, *replies):
    model.answer = lambda _: completion(replies[len(model.requests) - 1])
    return (await skills.call("summarize_text", {"text": "很长的原文", "max_length": 20, "focus": "价格"})).unwrap()


async def test_the_model_gets_the_text_the_length_and_the_focus(skills, model):
    assert await summarize(skills, model, "涨价了。") == {"summary": "涨价了。", "truncated": False}
    assert all(part in model.requests[0].json["messages"][-1]["content"] for part in ("很长的原文", "20 char", "价格"))


@pytest.mark.parametrize(
    ("second", "summary"),
    [("Tea is dear.", "Tea is dear."), ("Tea is dear. Up 2.5 percent.", "Tea is dear."), ("长" * 30, "长" * 19 + "…")],
)
async def test_a_long_summary_is_asked_for_again_and_then_cut(skills, model, second, summary):
    assert await summarize(skills, model, "x" * 50, second) == {"summary": summary, "truncated": second != summary}


async def test_an_empty_or_huge_text_reaches_no_model(skills, model):
    for text in (" ", "x" * 100_001):
        assert (await skills.call("summarize_text", {"text": text})).error.code == "invalid_arguments"
    assert not model.requests
