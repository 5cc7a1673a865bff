import copy
import json
import re
import subprocess
import sys
from datetime import date
from typing import Annotated, Literal

import jsonschema_rs
import pytest
from dialects.provider_contract import check_tool
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field
from support import from_fields

from surehand import DefinitionError, Skill, SkillSet, skill
from surehand.core.names import wire_name
from surehand.dialects import DIALECTS

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def echo(parameters, name="echo", **options):
    return Skill.from_schema(name=name, description="Echo.", parameters=parameters, handler=lambda **a: a, **options)


def sent(skills, provider, strict):
    """The one tool's schema and whether it is strict, after checking it against the provider's rules."""
    (tool,) = skills.tools(provider, strict=strict)
    tool = tool.get("function", tool)
    schema = tool.get("parameters") or tool["input_schema"]
    check_tool(provider, tool["name"], schema, tool.get("strict"))
    return schema, tool.get("strict", False)


@settings(derandomize=True, max_examples=100)
@given(st.sets(st.text("ab_. 1é天气/", min_size=1, max_size=128), max_size=20))
def test_wire_names_are_portable_and_distinct(names):
    wired = {wire_name(name) for name in names}
    assert len(wired) == len(names)
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) and wire_name(name) == name for name in wired)


def test_wire_names_stay_readable_and_never_change():
    assert wire_name("math.sum") == "math--sum"
    assert wire_name("a-.b") != wire_name("a.-b")
    assert wire_name("météo du jour").startswith("meteo_du_jour_")
    assert wire_name("天气") == "skill_4d947325473f"


def test_a_real_name_is_sent_where_it_is_legal_and_described_where_it_is_lost():
    skills = SkillSet([echo(record(), "math.sum"), echo(record(), "天气")])
    assert [tool["description"] for tool in skills.tools("anthropic")] == ["Echo.", "天气: Echo."]
    assert skills.tools("mcp")[0]["name"] == "math.sum"
    assert skills.tools("gemini")[0]["functionDeclarations"][0]["name"] == "math.sum"
    assert '"name":"天气"' in skills.tools("prompt")


def test_start_up_loads_no_dialect():
    code = "import sys; from surehand import SkillSet; sys.exit('surehand.dialects.walker' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_unknown_dialect_lists_the_choices():
    with pytest.raises(ValueError, match="openai-responses, anthropic"):
        SkillSet([]).tools("claude")


def wreck(value):
    if isinstance(value, dict | list):
        for child in list(value.values() if isinstance(value, dict) else value):
            wreck(child)
        value.clear()


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_export_is_a_faithful_copy(dialect, strict):
    fields = {"title": TEXT, "type": {"enum": ["a"], "x-ours": 1}, "x-trace": TEXT}
    fields["default"] = {"type": "array", "items": {**TEXT, "x-ours": 1}, "default": ["z"]}
    one = echo(record("title", **fields), use_when=["asked twice"], avoid_when=["in a hurry"])
    before = copy.deepcopy(one.schema)
    tools = SkillSet([one]).tools(dialect, strict=strict)
    text = tools if dialect == "prompt" else json.dumps(tools, separators=(",", ":"))
    assert all(f'"{name}":{{' in text for name in fields)
    assert "x-ours" not in text
    assert "Use when: asked twice" in text and "Do not use when: in a hurry" in text
    wreck(tools)
    assert one.schema == before
    assert not SkillSet([]).tools(dialect, strict=strict)


def test_missing_constraints_move_into_the_description_and_still_hold():
    @skill
    def book(
        seats: Annotated[int, Field(gt=0, le=9, description="How many.")],
        code: Annotated[str, Field(min_length=1, pattern=r"\bX")],
        days: set[date],
        cabin: Literal["economy"] = "economy",
    ) -> None:
        """Book seats."""

    skills = SkillSet([book])
    fields = sent(skills, "anthropic", True)[0]["properties"]
    assert fields["seats"]["description"] == "How many.\nAt most 9. Greater than 0."
    assert fields["code"]["description"] == r"At least 1 character. Must match the regular expression /\bX/."
    assert fields["days"]["description"] == "No item may repeat."
    fields = sent(skills, "openai", True)[0]["properties"]
    assert (fields["seats"]["maximum"], fields["code"]["pattern"]) == (9, r"\bX")
    assert fields["cabin"]["description"] == 'Default: "economy".'
    fields = skills.tools("gemini")[0]["functionDeclarations"][0]["parametersJsonSchema"]["properties"]
    assert fields["seats"]["description"] == "How many.\nGreater than 0."
    assert fields["cabin"]["enum"] == ["economy"] and "const" not in fields["cabin"]
    assert skills.call_sync("book", {"seats": 10, "code": "X", "days": []}).error.code == "invalid_arguments"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]


class Tree(BaseModel):
    children: list["Tree"] = []


def test_what_openai_must_write_for_nested_models_is_accepted():
    @skill
    def adopt(
        pet: Annotated[Cat | Dog, Field(discriminator="kind")],
        friend: Annotated[Cat, Field(description="Its friend.")],
        place: tuple[float, str],
        family: Tree | None = None,
    ) -> int:
        """Adopt a pet."""
        return pet.lives + friend.lives

    skills = SkillSet([adopt])
    schema, strict = sent(skills, "openai", True)
    cat = {"kind": "cat", "lives": None}
    arguments = {"pet": cat, "friend": cat, "place": [1, "a"], "family": {"children": [{"children": None}]}}
    assert strict and jsonschema_rs.is_valid(schema, arguments)
    assert skills.call_sync("adopt", arguments).value == 18
    assert not sent(skills, "anthropic", True)[1]


BASE = {"$defs": {"Base": record("a", a=NUMBER)}}
COMPOSED = [
    ({**BASE, "allOf": [{"$ref": "#/$defs/Base"}, record("b", b=TEXT, a={"minimum": 1})]}, {"a": 1, "b": "x"}),
    ({"oneOf": [record("a", a=NUMBER), record("a", "b", a=TEXT, b=TEXT)]}, {"a": "x", "b": "y"}),
    ({**record(a=NUMBER), "if": {"required": ["a"]}, "then": record("b", b=TEXT)}, {"a": 1, "b": "x"}),
    ({**BASE, **record(p={"$ref": "#/$defs/Base", **record(b=TEXT)})}, {"p": {"a": 1, "b": "x"}}),
    (record(p={"type": "string", "anyOf": [{"format": "date"}, {"maxLength": 2}]}), {"p": "ab"}),
    (record(p={"type": "object", "oneOf": [record("a", a=NUMBER), record("b", b=TEXT)]}), {"p": {"b": "x"}}),
    (record(p={"enum": [1, "a", None]}, never=False), {"p": "a"}),
    (record(p={"type": "array", "prefixItems": [TEXT, NUMBER], "items": False}), {"p": ["a", 1]}),
]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize(("parameters", "arguments"), COMPOSED)
def test_a_composed_schema_is_sent_in_a_form_that_takes_its_arguments(parameters, arguments, provider, strict):
    skills = SkillSet([echo(parameters)])
    schema, is_strict = sent(skills, provider, strict)
    assert is_strict == strict
    assert jsonschema_rs.is_valid(schema, arguments)
    assert skills.call_sync("echo", arguments).value == arguments


def test_a_choice_between_fields_is_said_in_words():
    choice = {**record(id=NUMBER, email=TEXT), "oneOf": [{"required": ["id"]}, {"required": ["email"]}]}
    skills = SkillSet([echo(choice)])
    assert sent(skills, "openai", True)[0]["description"] == "Give exactly one of: id; email."
    assert skills.call_sync("echo", {"id": 1, "email": None}).value == {"id": 1}
    assert "oneOf" in skills.tools("mcp")[0]["inputSchema"]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ({}, [1]),
        (True, 1),
        ({"type": "array"}, [{}]),
        ({"type": "object"}, {"k": 1}),
        ({"type": "object", "additionalProperties": NUMBER}, {"k": 1}),
        ({**record(a=TEXT), "additionalProperties": True}, {"k": 1}),
        ({**record(a=TEXT), "patternProperties": {"^k": NUMBER}}, {"k": 1}),
        ({"const": [1]}, [1]),
    ],
)
def test_what_strict_mode_cannot_express_is_sent_plain(field, value, provider):
    schema, strict = sent(SkillSet([echo(record("p", p=field))]), provider, True)
    assert not strict and jsonschema_rs.is_valid(schema, {"p": value})


def test_falling_back_is_logged_once_and_spares_the_other_tools(caplog):
    skills = SkillSet([echo(record(p={"type": "object"}), "free_form"), echo(record(p=TEXT))])
    for _ in range(2):
        assert [tool["strict"] for tool in skills.tools("openai-responses", strict=True)] == [False, True]
    (message,) = caplog.messages
    assert "'free_form'" in message and "free-form keys" in message


def nested(levels):
    return record("p", p=nested(levels - 1)) if levels else TEXT


def many(count, field, required=True):
    fields = {f"p{number}": field for number in range(count)}
    return record(*(fields if required else ()), **fields)


@pytest.mark.parametrize(
    ("dialect", "limit", "build"),
    [
        ("openai", 5000, lambda n: [many(n, TEXT)]),
        ("openai", 10, lambda n: [nested(n)]),
        ("openai-responses", 1000, lambda n: [record(p={"enum": list(range(n))})]),
        ("openai", 120_000, lambda n: [record(p={"enum": ["x" * (n - 1)]})]),
        ("anthropic", 20, lambda n: [many(1, TEXT)] * n),
        ("anthropic", 24, lambda n: [many(12, TEXT, False), many(n - 12, TEXT, False)]),
        ("anthropic", 16, lambda n: [many(8, {"anyOf": [TEXT, NUMBER]}), many(n - 8, {"type": ["string", "null"]})]),
    ],
)
def test_strict_limits(dialect, limit, build):
    def skills(size):
        return SkillSet([echo(parameters, f"s{number}") for number, parameters in enumerate(build(size))])

    assert skills(limit).tools(dialect, strict=True)
    over = skills(limit + 1)
    assert over.tools(dialect)
    with pytest.raises(DefinitionError, match=rf"Skill 's\d+'.*allows {limit:,}\..*strict=False"):
        over.tools(dialect, strict=True)


def test_mcp_hints_follow_the_effect():
    tools = SkillSet([echo(record(), effect, effect=effect) for effect in ("read", "idempotent", "write")]).tools("mcp")
    assert [tool["annotations"] for tool in tools] == [
        {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True},
        {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": True},
        {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False},
    ]


def containers(pairs):
    def objects(fields):
        return record(*fields, **{k: s for k, (s, _) in fields.items()}), {k: v for k, (_, v) in fields.items()}

    return st.one_of(
        st.dictionaries(st.sampled_from(["type", "title", "items", "anyOf"]), pairs, min_size=1).map(objects),
        pairs.map(lambda p: ({"type": "array", "items": p[0], "minItems": 2}, [p[1], p[1]])),
        pairs.map(lambda p: ({"allOf": [p[0], {"description": "More."}]}, p[1])),
        st.tuples(pairs, pairs).map(lambda p: ({"anyOf": [p[0][0], p[1][0]], "not": {"const": 7}}, p[1][1])),
    )


LEAVES = [({**TEXT, "format": "uri"}, "a:b"), ({**NUMBER, "minimum": 1}, 2), ({"const": True}, True), ({}, None)]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.recursive(st.sampled_from(LEAVES), containers, max_leaves=5), st.sampled_from(["openai", "anthropic"]))
def test_a_strict_export_keeps_the_rules_and_never_narrows(pair, provider):
    schema, _ = sent(SkillSet([echo(record("p", p=pair[0]))]), provider, True)
    assert jsonschema_rs.is_valid(schema, {"p": pair[1]})


@pytest.mark.parametrize("strict", [False, True])
def test_a_chinese_parameter_reaches_anthropic_under_a_name_that_it_takes(strict):
    skills = from_fields({"城市": {"type": "string"}, "days": {"type": "integer"}}, ["城市"], repair=False)
    schema = skills.tools("anthropic", strict=strict)[0]["input_schema"]
    (sent,) = schema["required"]
    assert (sent.isascii(), schema["properties"][sent]["description"]) == (True, "城市")
    assert skills.call_sync("probe", {sent: "北京", "days": 1}).value == {"城市": "北京", "days": 1}
    assert not skills.call_sync("probe", {sent: "北京", "城市": "上海"}).ok
