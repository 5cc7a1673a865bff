import json
from datetime import UTC, date, datetime
from pathlib import Path
from textwrap import dedent

import pytest
from support import surehand, write

from surehand import Context, DefinitionError, SkillSet
from surehand.core.options import OPTION_NAMES
from surehand.folders.evals import ANY, read_cases
from surehand.folders.formats import schema_of

NOW = Context(now=datetime(2027, 1, 4, 10, tzinfo=UTC), timezone="UTC")
HEAD = "name: probe\ndescription: 查询天气\n"
FIELDS = "parameters: {required: [to], properties: {to: {type: string}}}\n"
ECHO = "def run(**arguments): return arguments"


def load(manifest, main=ECHO, **files):
    return SkillSet.load(write({"probe/skill.yaml": HEAD + dedent(manifest), "probe/main.py": main} | files))


@pytest.mark.parametrize("name", ["skill.yaml", "skill.yml", "Skill.YAML"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(name, encoding):
    text = HEAD + dedent("""
        version: 1.10
        repair: no
        tags: [2027]
        examples:
        parameters:
          type: object
          properties:
            country: {type: string, enum: [NO, CN, 110, 010], default: NO}
            loud: {type: boolean, default: no}
            day: {type: [string, null], default: 2027-01-01}
    """)
    skills = SkillSet.load(write({f"a/{name}": text.replace("\n", "\r\n").encode(encoding), "a/main.py": ECHO}))
    probe = skills["probe"]
    assert (probe.description, probe.version, probe.repair, probe.tags) == ("查询天气", "1.10", False, ("2027",))
    assert probe.parameters["properties"]["country"]["enum"] == ["NO", "CN", "110", "010"]
    assert skills.call_sync("probe").value == {"country": "NO", "loud": False, "day": "2027-01-01"}


def test_values_are_converted_to_the_annotations_and_the_listing_stays():
    manifest = """
        parameters:
          type: object
          required: [day]
          properties:
            day: {type: string}
            stops: {type: array, default: [], items: {type: object, properties: {on: {type: string}}}}
            price: {type: number, default: 2.5}
            plain: {type: string, default: x}
    """
    main = """
        from datetime import date
        from decimal import Decimal
        from pydantic import BaseModel
        from surehand import Context

        class Stop(BaseModel):
            on: date

        def run(day: date, stops: list[Stop], price: Decimal, plain, context: Context):
            return [day, [stop.on for stop in stops], repr(price), plain, context.timezone]
    """
    skills = load(manifest, main)
    listed = skills.tools("openai")
    result = skills.call_sync("probe", {"day": "20270101", "stops": [{"on": "明天"}]}, context=NOW)
    assert result.value == [date(2027, 1, 1), [date(2027, 1, 5)], "Decimal('2.5')", "x", "UTC"]
    assert skills.tools("openai") == listed


@pytest.mark.parametrize(
    ("entrypoint", "code"),
    [
        ("tools.py:go", "async def go(to): return to"),
        ("tools.go", "def go(parameters): return parameters['to']"),
        ("tools.py", "from pydantic import BaseModel\nclass P(BaseModel):\n to: str\ndef run(p: P): return p.to"),
        ("tools:Go", "class Go:\n def execute(self, p): return {'status': 'success', 'result': p['to']}"),
    ],
)
def test_entrypoints(entrypoint, code):
    skills = load(f"{FIELDS}entrypoint: {entrypoint}", **{"probe/tools.py": code})
    assert skills.call_sync("probe", {"to": "li"}).value == "li"


def test_a_decorated_entrypoint_keeps_its_restrictions():
    main = "from surehand import skill\n@skill(description='x', roles='admin')\ndef run(to: str): return to"
    assert load(FIELDS, main).call_sync("probe", {"to": "li"}).error.code == "forbidden"


def test_every_option_can_be_written():
    assert set(OPTION_NAMES) <= schema_of("skill")["properties"].keys()
    manifest = """
        effect: read
        timeout: 5
        schema_version: 2
        deprecated: Use forecast.
        roles: clerk
        retry: {on: [ConnectionError, Flaky, unavailable], attempts: 3, wait: 0}
        rate: {per_user: 9/minute}
        cache: 60
        guard: [{allow: {to: [li, wang, big]}}, not_wang]
        approval: {when: is_big}
        say: say
    """
    main = """
        class Flaky(Exception): ...
        errors = [Flaky, ConnectionError]
        def run(to):
            if errors:
                raise errors.pop()
            return to
        def not_wang(arguments, context): return arguments["to"] != "wang"
        def is_big(arguments, context): return arguments["to"] == "big"
        def say(value): return f"Sent to {value}."
    """
    skills, clerk = load(FIELDS + dedent(manifest), main), Context(roles="clerk")
    assert skills.tools("openai") == []
    assert "Deprecated: Use forecast." in skills.tools("mcp", context=clerk)[0]["description"]
    first, again, *refused = (
        skills.call_sync("probe", {"to": to}, context=clerk) for to in ("li", "li", "zhao", "wang", "big")
    )
    assert (first.message, again.replayed, skills["probe"].version) == ("Sent to li.", True, "2")
    assert [each.error.code for each in refused] == ["forbidden", "forbidden", "approval_required"]


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        ("paramaters: {}", ':3: There is no key "paramaters". Did you mean "parameters"'),
        ("", ":1: The file needs parameters."),
        ("parameters: {}\neffect: reads", ":4: effect must be read, idempotent or write"),
        ("parameters: {}\nroles:", ":4: roles must be a text or a list"),
        ("parameters: {}\nrate: often", ":4: 'often' is not a rate"),
        ("parameters: {}\nretry:\n  tries: 3", ':5: There is no key "tries"'),
        ("parameters: {}\ncache: 5", ':4: Only a skill with effect="read"'),
        ("parameters: {}\ncommand: ls -l", ":4: command must be a list"),
        ("parameters: {}\nentrypoint: gone.py:run", ":4: There is no gone.py"),
        ("parameters: {}\nexamples:\n  - fine\n  - {city}", ":6: examples[1] must be text (quote it"),
        ("parameters:\n  properties:\n    a: {type: str}", ':5: There is no type "str"'),
        ("parameters:\n  properties:\n    a: {minimum: low}", ":3: The schema is not valid at properties/a/minimum"),
        ("parameters:\n  properties:\n    a: {required: true}", ":5: required is a list"),
        ("parameters:\n  properties:\n    a: {description: A city, such as Leeds}", ':5: "such as Leeds" has no'),
        ("parameters:\n  properties: {a: {}}\n  requried: [a]", ':5: There is no keyword "requried"'),
        ("parameters:\n  properties: {a: {}}\n  required: [aa]", ':5: "aa" is required, but'),
    ],
)
def test_mistakes(manifest, expected):
    with pytest.raises(DefinitionError) as caught:
        load(manifest)
    assert f"skill.yaml{expected}" in str(caught.value)


@pytest.mark.parametrize(
    ("main", "logged"),
    [
        ("x = 1\nimport gone", "main.py:2: ModuleNotFoundError"),
        ("def runs(): ...", "has no run"),
        ("def run(): ...", "'to'"),
    ],
)
def test_broken_code_is_found_at_the_first_call_and_can_be_mended(main, logged, caplog):
    skills = load(FIELDS, main)
    result = skills.call_sync("probe", {"to": "li"}, key="a")
    assert (result.error.code, logged in caplog.text, logged in result.text) == ("internal", True, False)
    write({"probe/main.py": ECHO})
    assert skills.call_sync("probe", {"to": "li"}, key="a").ok


INTENTS = {
    "skill_name": "weather",
    "version": 1.0,
    "description": "查询天气",
    "author": "someone's own key",
    "intents": [
        {"name": "weather.now", "slots": ["city", "date"], "sample_utterances": ["查查{date}{city}的天气"]},
        {
            "name": "air",
            "description": "空气质量",
            "slots": [{"name": "level", "type": "@sys.number", "required": True}],
        },
        {"name": "wind", "slots": {"city": "CITY", "date": {"type": "AMAZON.DATE"}}},
    ],
    "required_params": ["city"],
    "optional_params": ["date"],
}


@pytest.mark.parametrize(("manifest", "code"), [("w/skill.json", "w/main.py"), ("weather.json", "weather.py")])
def test_each_intent_is_a_skill(manifest, code):
    main = """
        open("imported", "w")
        def weather_now(city, date="今天"): return city + date
        def run(intent, **slots): return [intent, slots]
    """
    skills = SkillSet.load(write({manifest: json.dumps(INTENTS, indent=1).encode("utf-16"), code: main}))
    assert [(each.name, each.parameters["required"], each.version) for each in skills] == [
        ("weather.now", ["city"], "1.0"),
        ("air", ["level"], "1.0"),
        ("wind", ["city"], "1.0"),
    ]
    assert skills["weather.now"].examples == ("查查{date}{city}的天气",)
    assert not Path("imported").exists()
    assert skills.call_sync("weather.now", {"city": "北京"}).value == "北京今天"
    assert skills.call_sync("air", {"level": "三"}).value == ["air", {"level": 3}]
    assert skills.call_sync("wind", {"city": "x", "date": "明天"}, context=NOW).value[1]["date"] == "2027-01-05"
    assert len(SkillSet.load(f"skills/{manifest}")) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"skill_name": "a",\n"intents": [],}', ":2: This is not JSON"),
        (
            '{"skill_name": "a", "description": "d", "intents": [\n{"name": "b", "sample_utterances": ["{x}"]}]}',
            ":2: The slot",
        ),
    ],
)
def test_a_broken_intent_manifest(text, expected):
    with pytest.raises(DefinitionError, match=expected):
        SkillSet.load(write({"a/config.json": text}))


def test_eval_cases():
    text = """
        now: 2027-01-04T10:00:00+08:00
        cases:
          - request: 110
            expect: nothing
          - conversation: [北京天气, 明天呢]
            user: 7
            expect: {arguments: {city: 北京}, result: null}
          - request: rain?
            expect: {skill: other}
    """
    cases = read_cases(Path(write({"cases.yaml": text}), "cases.yaml"), "weather")
    assert [(case.line, case.turns, case.skill, case.result) for case in cases] == [
        (3, ("110",), None, ANY),
        (5, ("北京天气", "明天呢"), "weather", None),
        (8, ("rain?",), "other", ANY),
    ]
    assert (cases[1].context.user, cases[1].context.now.hour) == ("7", 10)


def test_the_schema_is_published():
    assert json.loads(surehand("schema").stdout)["required"] == ["name", "description", "parameters"]


@pytest.mark.parametrize("field", ["{format: date-range}", "{type: string, format: date-range}"])
def test_a_date_range_takes_phrases(field):
    main = "from surehand import DateRange\ndef run(period: DateRange): return period.start, period.days"
    skills = load(f"effect: read\nparameters: {{properties: {{period: {field}}}, required: [period]}}", main)
    assert skills.call_sync("probe", {"period": "上个月"}, context=NOW).value == (date(2026, 12, 1), 31)
    backwards = {"start": "2027-01-02", "end": "2027-01-01"}
    assert skills.call_sync("probe", {"period": backwards}).error.code == "invalid_arguments"
    assert "date-range" not in json.dumps(skills.tools("openai", strict=True))


@pytest.mark.parametrize(("slip", "said"), [("type: integer", "needs no type"), ("default: 上个月", "be a phrase")])
def test_a_date_range_with_a_slip(slip, said):
    with pytest.raises(DefinitionError, match=said):
        load(f"parameters: {{properties: {{period: {{format: date-range, {slip}}}}}}}")


def test_a_skill_error_at_import_reaches_the_model_with_its_field():
    main = "from surehand import SkillError\nraise SkillError('Install it.', 'unavailable', field='to')"
    error = load(FIELDS, main).call_sync("probe", {"to": "li"}).error
    assert (error.code, error.message, error.issues[0].field) == ("unavailable", "Install it.", "to")
