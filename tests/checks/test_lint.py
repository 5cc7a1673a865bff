"""Each rule, on what it must find and what it must leave alone."""

import re
from pathlib import Path

import pytest
from support import ROOT, echo, write

from surehand import Router, Skill, SkillSet
from surehand.checks.lint import RULES, Choices, lint, tokens_of
from surehand.sharing.scaffold import scaffold


def made(name="probe", description="Give the tide table.", fields=None, required=(), **options):
    schema = {"type": "object", "properties": fields or {}, "required": list(required), "additionalProperties": False}
    options = {"effect": "read"} | options
    return Skill.from_schema(name=name, description=description, parameters=schema, handler=echo, **options)


def codes(*skills):
    return [each.code for each in lint(SkillSet(skills), Choices(ignore=["SH202"]))]


def places(files, **options):
    found = lint(SkillSet.load(write(files)), Choices(ignore=["SH202"]), **options)
    return [(each.code, Path(each.file).name, each.line) for each in found]


def text(description, **more):
    return {"type": "string", "description": description, **more}


def test_the_manual_lists_the_rules():
    rows = re.findall(r"^\| (SH\d+) \| (\S+) \| (\w+) \|", (ROOT / "docs/lint.md").read_text("utf-8"), re.MULTILINE)
    assert rows == [rule[:3] for rule in RULES.values()]


@pytest.mark.parametrize(
    ("description", "effect", "expected"),
    [
        ("Does stuff.", "read", ["SH201"]),
        ("A helper tool to process the data.", "read", ["SH201"]),
        ("处理各种数据的工具", "read", ["SH201"]),
        ("TODO: describe tides", "read", ["SH201"]),
        ("待补充", "read", ["SH201"]),
        ("Probe.", "read", ["SH201"]),
        ("Todo list of the day.", "read", []),
        ("查询天气", "read", []),
        ("Look up an order.", "write", ["SH204"]),
        ("Gets the balance.", "idempotent", ["SH204"]),
        ("根据订单号查询订单", "write", ["SH204"]),
        ("Find an order and cancel it.", "write", []),
        ("查询订单并取消", "write", []),
        ("Defrost the freezer.", "write", []),
        ("Delete an order.", "read", ["SH205"]),
        ("取消订单", "read", ["SH205"]),
        ("Book reviews by author.", "read", []),
    ],
)
def test_descriptions(description, effect, expected):
    assert codes(made(description=description, effect=effect)) == expected


@pytest.mark.parametrize(
    ("options", "is_found"),
    [
        ({}, True),
        ({"description": "查询潮汐表"}, True),
        ({"description": "Give the tides. Use when someone plans to sail."}, False),
        ({"description": "查询潮汐表，当用户想出海时调用"}, False),
        ({"use_when": "sailing"}, False),
        ({"examples": ["几点涨潮"]}, False),
        ({"hidden": True}, False),
    ],
)
def test_no_word_on_when(options, is_found):
    assert [each.code for each in lint(SkillSet([made(**options)]))] == ["SH202"] * is_found


@pytest.mark.parametrize(
    ("name", "field", "expected"),
    [
        ("q", {"type": "string"}, ["SH203"]),
        ("tide", {"type": "string"}, []),
        ("q", {"type": "string", "enum": ["high", "low"]}, []),
        ("q", text("The unit. Defaults to metres."), ["SH206"]),
        ("q", text("单位，默认为米"), ["SH206"]),
        ("q", text("The default branch to set."), []),
        ("q", text("要修改的默认地址"), []),
        ("api_key", text("Yours."), ["SH303"]),
        ("密码", text("登录密码"), ["SH303", "SH402"]),
        ("password", text("The user's.", **{"x-sensitive": True}), []),
        ("page_token", text("From the last page."), []),
        ("token", text("A coin, such as ETH."), []),
        ("q", {"type": "object", "properties": {"api_key": text("Yours.")}}, ["SH303"]),
        ("q", {"type": "object", "description": "Any labels."}, ["SH403"]),
        ("q", {"type": "integer", "enum": list(range(1001))}, ["SH403"]),
    ],
)
def test_required_parameters(name, field, expected):
    assert codes(made(fields={name: field}, required=[name])) == expected


def test_an_optional_field_may_promise_a_default():
    assert codes(made(fields={"unit": text("Defaults to metres.")})) == []


def test_unknown_slots():
    skill = made(fields={"port": text("A harbour.")}, examples=["{port}的潮汐", "{prot}涨潮", "[今天](day)的潮汐"])
    first, second = lint(SkillSet([skill]))
    assert (first.code, second.code) == ("SH207", "SH207")
    assert 'Did you mean "port"' in first.message and '"day"' in second.message


def test_names_and_cost():
    assert codes(made("潮汐")) == codes(made("sea.tides")) == ["SH401"]
    skills = SkillSet([made(), made("zh", "潮" * 200), made("unseen", hidden=True)])
    costs = tokens_of(skills)
    assert costs.keys() == {"probe", "zh"} and 200 < costs["zh"] < 260
    (finding,) = lint(skills, Choices(select=["SH404"], max_tokens=100))
    assert f"{sum(costs.values())} tokens" in finding.message and finding.skill is None


@pytest.mark.parametrize(
    ("one", "other"), [("{city}天气怎么样", "{town} 天气怎么样？"), ("Rain in [Oslo](city)?", "rain in oslo")]
)
def test_a_shared_example_is_an_error(one, other):
    fields = {"city": text("A city."), "town": text("A town.")}
    skills = [made("first", fields=fields, examples=[one]), made("second", fields=fields, examples=[other])]
    (finding,) = lint(SkillSet(skills))
    assert (finding.code, finding.skill, finding.rival, finding.requests) == ("SH101", "second", "first", (other,))


@pytest.mark.parametrize(
    ("one", "other", "are_rivals"),
    [
        (("sales_report", "Get the sales for a period."), ("query_sales", "Look up sales in a period."), True),
        (("sales_report", "查询一段时间的销售数据"), ("sales_query", "获取一段时间的销售情况"), True),
        (("get_user", "Get an account by its id."), ("delete_user", "Delete an account by its id."), False),
        (("one", "根据编号创建一个订单"), ("two", "根据编号关闭一个订单"), False),
        (("km_to_miles", "Convert km to miles."), ("miles_to_km", "Convert miles to km."), False),
    ],
)
def test_rivals_and_siblings(one, other, are_rivals):
    found = lint(SkillSet([made(*one), made(*other)]), Choices(select=["SH1"]))
    assert [{each.skill, each.rival} for each in found] == [{one[0], other[0]}] * are_rivals
    assert all(set(each.requests) <= {one[1], other[1]} and each.requests for each in found)


def test_rivals_by_their_examples():
    total = made("total", "Give the revenue.", examples=["how were sales last month"])
    chart = made("chart", "Draw a graph.", examples=["how were the sales last month then"])
    (finding,) = lint(SkillSet([total, chart]))
    assert finding.code == "SH102" and "how were sales last month" in finding.requests


@pytest.mark.parametrize(
    "way", [{"priority": 1}, {"deprecated": "Gone."}, {"hidden": True}, {"avoid_when": "first fits"}, {"roles": ["b"]}]
)
def test_a_settled_pair(way):
    assert codes(made("first", roles=["a"]), made("second")) == ["SH102"]
    assert codes(made("first", roles=["a"]), made("second", **way)) == []


def test_many_twins_cost_one_search_each(monkeypatch):
    searches, search = [], Router.search_each

    def counted(router, queries, *rest, **options):
        searches.extend(queries)
        return search(router, queries, *rest, **options)

    monkeypatch.setattr(Router, "search_each", counted)
    found = lint(SkillSet(made(f"tides_{number}") for number in range(1000)), Choices(select=["SH102"]))
    assert len(searches) == 1000 and 999 <= len(found) <= 4000


def test_lines_in_python():
    code = '''
        import asyncio
        import time
        from time import sleep as nap
        from surehand import skill

        def helper():
            nap(1)

        @skill(
            effect="read",
            examples=[
                "wait a moment",
                "wait {long}",
            ],
        )
        async def wait(
            q: int,
            api_key: str,  # surehand: ignore[SH203]
        ):
            """Pause for a while."""
            time.sleep(q)
            helper()
            await asyncio.to_thread(lambda: time.sleep(q))
            await asyncio.sleep(q)

        @skill(effect="read")  # surehand: ignore[undescribed-parameter]
        def plain(q: int):
            """Rest in a thread."""
            time.sleep(q)

        @skill(effect="read")
        class Tides:
            name = "tides"
            description = "Does things."
            parameters_schema = {}

            def fetch(self):
                import subprocess
                subprocess.run(["true"])

            async def execute(self, parameters):
                self.fetch()
        '''
    lines = [("SH304", 7), ("SH207", 13), ("SH203", 17), ("SH303", 18), ("SH304", 21), ("SH201", 34), ("SH304", 39)]
    assert places({"code.py": code}) == [(rule, "code.py", line) for rule, line in lines]


MANIFEST = """
    name: tides
    description: Give the tide table.
    effect: read
    parameters:
      type: object
      properties:
        days: {type: number, description: How many., default: 3}
        unit: {type: string, enum: [m, ft], default: m}
    """


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def run(days: float = 3, unit: str = 'm'): ...", []),
        ("def run(**arguments): ...", []),
        ("def run(days: int, unit): ...", [("SH301", "skill.yaml", 7)]),
        ("from typing import Literal\ndef run(days, unit: Literal['m']): ...", [("SH301", "skill.yaml", 8)]),
        ("def run(days=7, unit=None): ...", [("SH302", "skill.yaml", 7)]),
        ("def run(days): ...", [("SH301", "skill.yaml", 1)]),
        ("def other(): ...", [("SH301", "skill.yaml", 1)]),
        ("\nimport no_such_module", [("SH001", "main.py", 1)]),
        ("import time\nasync def run(days, unit):\n    time.sleep(1)", [("SH304", "main.py", 3)]),
    ],
)
def test_a_manifest_and_its_function(code, expected):
    files = {"tides/skill.yaml": MANIFEST, "tides/main.py": code}
    assert places(files) == expected
    assert places(files, imports=False) == []


def test_lines_in_workflows_and_intents():
    workflow = """
        name: trip
        description: 处理任务
        parameters: {}
        steps:
          first: {skill: tides}
        """
    intents = """
        {"skill_name": "sea", "effect": "read", "intents": [
          {"name": "waves", "description": "查询浪高",
           "slots": ["q"]}]}
        """
    files = {"tides/skill.yaml": MANIFEST, "tides/main.py": "def run(days, unit): ..."}
    files |= {"trip/workflow.yaml": workflow, "sea/skill.json": intents, "sea/main.py": "def waves(q=None): ..."}
    assert places(files) == [("SH203", "skill.json", 3), ("SH201", "workflow.yaml", 2)]


@pytest.mark.parametrize(
    ("head", "body", "expected"),
    [
        ("name: tides\ndescription: Read tide tables.", "", []),
        ("name: Tides\ndescription: Read tide tables.", "", [("SH501", 2)]),
        ("name: waves\ndescription: Read tide tables.", "", [("SH501", 2)]),
        ("description: Read tide tables.", "", [("SH501", 1)]),
        ("name: tides\ndescription: Tide tables. Use when: sailing", "", [("SH501", 3)]),
        (f"name: tides\ndescription: {'潮汐' * 513}", "", [("SH501", 3)]),
        ("name: tides\ndescription: 查询潮汐\nmetadata:\n  tags: [a]", "", [("SH501", 4)]),
        ("name: tides\ndescription: 查询潮汐\nversion: 1\nmodel: any", "", [("SH502", 4), ("SH503", 5)]),
        ("name: tides\ndescription: 查询潮汐\n# surehand: ignore[SH502]\nversion: 1", "", []),
        ("name: tides\ndescription: 查询潮汐", "Step.\n" * 501, [("SH504", 2)]),
    ],
    ids=range(10),
)
def test_skill_md(head, body, expected):
    found = places({"tides/SKILL.md": f"---\n{head}\n---\n{body}"})
    assert [(code, line) for code, _, line in found] == expected


def test_the_skills_that_surehand_adds_are_not_judged():
    assert codes(made(background=True)) == []


@pytest.mark.parametrize("names", [["wordcount"], ["alpha", "beta"], ["demo", "demo2"], ["my_skill", "my-tool"]])
def test_new_folders_have_no_finding(names):
    for name in names:
        scaffold(name, Path("skills"))
    assert lint(SkillSet.load("skills")) == []
