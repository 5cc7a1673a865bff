import json
import re
from pathlib import Path

import pytest
from support import echo, surehand, write

from surehand import Context, DefinitionError, Router, Skill, SkillSet


def spec(name, description, fields=None, **options):
    parameters = {"properties": fields or {}}
    return Skill.from_schema(name=name, description=description, parameters=parameters, handler=echo, **options)


def catalogue():
    return SkillSet(
        [
            spec(
                "getWeather",
                "Forecast for a city.",
                {"city": {}},
                examples=["{city}天气怎么样", "[上海](city)会下雨吗"],
            ),
            spec("sales", "Query revenue figures.", {"region": {"enum": ["华北", "华东"]}}, effect="read"),
            spec("pay", "Transfer money.", {"amount": {"type": "integer"}}),
            spec("track", "Follow a parcel.", {"code": {}}, patterns=r"(?P<code>SF\d{6})"),
            spec("payroll", "List salaries.", roles="hr"),
            spec("inner", "List salaries.", hidden=True),
        ]
    )


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("北京明天下雨吗", "getWeather"),
        ("ＷＥＡＴＨＥＲ please", "getWeather"),
        ("forcast for the cities", "getWeather"),
        ("华东", "sales"),
        ("给我讲个笑话", None),
        ("what can you do for me", None),
        ("list salaries", None),
        ("", None),
        ("\ud800?", None),
    ],
    ids=ascii,
)
def test_route(query, name):
    assert getattr(Router(catalogue()).route(query), "name", None) == name


def test_patterns_roles_and_later_skills():
    skills = catalogue()
    router = Router(skills)
    assert router.route("transfer money for sf123456").arguments == {"code": "sf123456"}
    assert [each.name for each in router.search("salaries", context=Context(roles="hr"), k=1)] == ["payroll"]
    skills.add(spec("joke", "讲笑话"))
    assert router.route("给我讲个笑话").name == "joke"
    assert Router(SkillSet()).search("anything") == []
    with pytest.raises(ValueError, match="10,000"):
        router.search("x" * 10_001)
    with pytest.raises(DefinitionError, match="group 'cod'"):
        spec("track", "Follow.", {"code": {}}, patterns=re.compile("(?P<cod>x)"))


def test_a_close_call_is_settled_by_priority_or_avoid_when():
    def rivals(**options):
        return Router(SkillSet([spec("x", "Show sales.", **options), spec("y", "Show sales.")]))

    assert [each.name for each in rivals().route("show sales").rivals] == ["y"]
    assert (rivals(priority=-1).route("show sales").name, rivals(priority=1).route("show sales").rivals) == ("y", ())
    router = rivals(avoid_when="The user wants a chart of sales.", priority=1)
    assert [router.route(query).name for query in ("show sales", "show a sales chart")] == ["x", "y"]
    assert router.explain("sales chart", "x") == ["shares: sale", "against it: chart", "priority: 1"]


def test_a_function_can_embed_and_each_text_is_embedded_once():
    seen = []

    def embed(texts):
        seen.extend(texts)
        return [[bool(re.search("umbrella|Forecast", text)), 0.1] for text in texts]

    skills = catalogue()
    router = Router(skills, embed)
    skills.add(spec("joke", "讲笑话"))
    assert router.route("umbrella?").name == "getWeather"
    assert len(seen) == len(set(seen))


def test_a_real_model_finds_what_shares_no_word_and_keeps_its_vectors():
    try:
        router = Router(catalogue(), "Xenova/all-MiniLM-L6-v2")
    except DefinitionError:
        pytest.skip("The embedding model cannot be downloaded")
    assert router.search("is it going to snow")[0].name == "getWeather"
    assert router.search("华东")[0].score == Router(catalogue()).search("华东")[0].score
    assert Path(".surehand/vectors.db").exists()


def test_weights_with_no_onnx_file_give_the_same_vectors():
    from surehand.routing.encoder import Encoder

    try:
        models = [Encoder(f"{owner}/all-MiniLM-L6-v2") for owner in ("Xenova", "sentence-transformers")]
    except DefinitionError:
        pytest.skip("The embedding models cannot be downloaded")
    for one, other in zip(*(model(["rain", "a somewhat longer request"]) for model in models), strict=True):
        assert one @ other / (one @ one * (other @ other)) ** 0.5 > 0.999


async def test_two_tools_stand_for_the_catalogue():
    front = Router(catalogue()).tools()
    found = (await front.call("search_skills", {"query": "transfer salaries"})).value
    assert (found[0]["name"], found[0]["parameters"]["properties"]) == ("pay", {"amount": {"type": "integer"}})
    assert "payroll" not in str(found)
    sent = {"name": "pay", "arguments": "{amount: '五'}"}
    first, again = [await front.call("call_skill", sent, key="a") for _ in range(2)]
    assert (first.text, bool(first.repairs), again.replayed) == ('{"ok":true,"value":{"amount":5}}', True, True)
    codes = [(await front.call("call_skill", each)).error.code for each in ({"name": "payroll"}, {"name": "x"}, {})]
    assert codes == ["forbidden", "unknown_skill", "invalid_arguments"]


def test_find():
    write({"a.py": "from surehand import skill\n@skill\ndef weather(): '查询天气'"})
    assert "shares: 天气" in surehand("find", "北京天气").stdout
    done = surehand("find", "a", "joke", "--json")
    assert (json.loads(done.stdout)["choice"], done.returncode) == (None, 1)
