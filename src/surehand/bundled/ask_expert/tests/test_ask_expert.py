"""The model is a stand-in on loopback, reached through the real SDK."""

from pathlib import Path

import pytest

from surehand import Context, SkillSet
from surehand.bundled._expert import ExpertSettings
from surehand.bundled._stand_in import StandIn, completion, settings_of


@pytest.fixture
async def skills(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in settings_of(("SUREHAND_", "OPENAI_", "ANTHROPIC_")):
        monkeypatch.delenv(name)
    async with SkillSet.load(Path(__file__).parent.parent) as skills:
        yield skills


@pytest.fixture
def model(skills, monkeypatch):
    with StandIn(lambda _: completion("Short.")) as server:
        monkeypatch.setenv("SUREHAND_MODEL", "small")
        monkeypatch.setenv("SUREHAND_BASE_URL", f"{server.url}/main")
        yield server


async def ask(skills, **more):
    return await skills.call("ask_expert", {"question": "Why?", **more}, context=Context(user="li", session_id="1"))


async def test_each_question_stands_alone(skills, model):
    assert (await ask(skills, background="茶凉了")).value == {"answer": "Short.", "model": "small"}
    assert (await ask(skills)).ok
    first, second = model.requests
    assert "茶凉了" in str(first.json) and "茶凉了" not in str(second.json) and not second.json.get("tools")
    assert first.client_port == second.client_port
    assert not any("茶凉了".encode() in file.read_bytes() for file in Path(".surehand").iterdir())


async def test_the_expert_comes_before_the_main_model(skills, model, monkeypatch):
    monkeypatch.setenv("SUREHAND_KEY_VARIABLE", "MAIN_KEY")
    monkeypatch.setenv("MAIN_KEY", "main-secret")
    monkeypatch.setenv("SUREHAND_EXPERT_MODEL", "large")
    monkeypatch.setenv("SUREHAND_EXPERT_BASE_URL", f"{model.url}/expert")
    assert (await ask(skills)).value["model"] == "large"
    (request,) = model.requests
    assert (request.path, request.json["model"]) == ("/expert/chat/completions", "large")
    assert "main-secret" not in str(request.headers)


def test_the_main_server_is_not_used_for_another_provider(skills):
    main = {"model": "openai:small", "base_url": "http://127.0.0.1/v1"}
    assert ExpertSettings(**main, expert_model="openai:large").choice()[1] == main["base_url"]
    assert ExpertSettings(**main, expert_model="large").choice()[1] == main["base_url"]
    assert ExpertSettings(**main, expert_model="anthropic:large").choice()[1] is None


async def test_a_failure_is_no_answer(skills, model):
    for reply in [(400, {"error": {"message": "No."}}), completion(" ")]:
        model.answer = lambda _, reply=reply: reply
        assert (await ask(skills)).error.code == "unavailable"


async def test_a_missing_model_is_named(skills):
    error = (await ask(skills)).error
    assert "SUREHAND_EXPERT_MODEL or SUREHAND_MODEL" in error.message and not error.retryable


async def test_a_missing_key_is_named(skills, model, monkeypatch):
    monkeypatch.setenv("SUREHAND_EXPERT_KEY_VARIABLE", "UNSET_EXPERT_KEY")
    assert "UNSET_EXPERT_KEY" in (await ask(skills)).error.message and not model.requests
