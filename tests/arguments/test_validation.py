import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr, field_validator
from support import from_fields, from_schema, from_type

from surehand import Limits, Skill, SkillSet


class Address(BaseModel):
    city: str
    floor: int = 0

    @field_validator("city")
    @classmethod
    def known(cls, city):
        if city == "Atlantis":
            raise ValueError("no such city")
        return city


class Open(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)
    on: date


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    breed: str


class Tree(BaseModel):
    children: list["Tree"] = []


class Login(BaseModel):
    password: SecretStr = Field(alias="pass")


@pytest.mark.parametrize(
    ("annotation", "raw"),
    [
        (int, "true"),
        (float, "true"),
        (Literal[1], "true"),
        (bool, "2"),
        (int, "1.5"),
        (float, "NaN"),
        (Any, "[-Infinity]"),
        (float, "1e999"),
        (int, "9" * 5000),
        (str, '"\\ud800"'),
        (datetime, "1798761600"),
        (datetime, '"1798761600"'),
        (date, "0"),
        (timedelta, '"P1M"'),
        (set[int], "[1, 1]"),
        (int, "123456789012345678.5"),
        (Decimal, "0.12345678901234567891"),
        (dict[int, str], '{"1": "a", "01": "b"}'),
        (Annotated[str, Field(pattern=r"^\w+$")], '"a b"'),
        (Any, '{"a": 1, "a": 2}'),
        (Any, '{"a": [1], "a": [true]}'),
        (list[Address], '[{"city": "a", "flor": 1}]'),
        (Address | None, '{"city": "a", "flor": 1}'),
        (Tree, '{"children": [{"children": [{"kids": []}]}]}'),
    ],
)
async def test_nothing_is_bent(annotation, raw):
    result = await from_type(annotation).call("probe", f'{{"value": {raw}}}')
    assert result.error.code == "invalid_arguments"


@pytest.mark.parametrize(
    ("annotation", "raw", "value"),
    [
        (int, "5.0", 5),
        (int, "9007199254740993.0", 9007199254740993),
        (int | str, '"5"', "5"),
        (int, "9007199254740993e0", 9007199254740993),
        (float, "0.10000000000000001", 0.1),
        (Decimal, '"0.12345678901234567891"', Decimal("0.12345678901234567891")),
        (date | datetime, '"2027-01-01T00:00:00Z"', datetime(2027, 1, 1, tzinfo=UTC)),
        (datetime | date, '"2027-01-01"', date(2027, 1, 1)),
        (bool | Decimal, "1", Decimal(1)),
        (Annotated[str, Field(pattern=r"^\w+$")], '"上海"', "上海"),
        (HttpUrl, '"https://example.com/中国"', HttpUrl("https://example.com/中国")),
        (Decimal, "0.1", Decimal("0.1")),
        (tuple[int, str], '[1, "a"]', (1, "a")),
        (Any, '{"a": 1, "a": 1}', {"a": 1}),
        (str, '"\\ud83d\\ude00"', "😀"),
        (dict[str, int], '{"anything": 1}', {"anything": 1}),
        (Open, '{"on": "2027-01-01", "more": 1}', Open(on=date(2027, 1, 1), more=1)),
        (Cat | Dog, '{"kind": "dog", "breed": "pug"}', Dog(kind="dog", breed="pug")),
    ],
)
async def test_valid_values_become_their_types(annotation, raw, value):
    result = await from_type(annotation).call("probe", f'{{"value": {raw}}}')
    assert (result.value, type(result.value), result.repairs) == (value, type(value), ())


@pytest.mark.parametrize(
    "value", [datetime(2027, 1, 1, tzinfo=UTC), timedelta(seconds=-1.5), Address(city="a"), Login(**{"pass": "s"})]
)
async def test_a_program_can_pass_python_values(value):
    assert (await from_type(type(value)).call("probe", {"value": value})).value == value


@pytest.mark.parametrize(
    "arguments", [{"value": float("nan")}, {"value": object()}, [1], 5, "null", b"\xff", '"\ud800"']
)
async def test_arguments_that_are_no_json_object(arguments):
    result = await from_type(Any).call("probe", arguments)
    assert result.error.code == "invalid_arguments"
    assert json.loads(result.text.encode())["ok"] is False


BASE = {"type": "object", "properties": {"a": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("schema", "extra_is_taken"),
    [
        (BASE, False),
        (BASE | {"additionalProperties": True}, True),
        (BASE | {"additionalProperties": {"type": "integer"}}, True),
        (BASE | {"patternProperties": {"^z": {}}}, True),
        (BASE | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, False),
        ({"type": "object"}, True),
        ({"type": "object", "properties": {}}, True),
        ({"allOf": [BASE, {"properties": {"b": {}}}]}, False),
        ({"allOf": [{"$ref": "#/definitions/base"}, {"properties": {"b": {}}}]}, False),
        ({"allOf": [{"$ref": "#/definitions/base"}, {"properties": {"z": {}}}]}, True),
        ({"$ref": "#/definitions/base", "properties": {"z": {}}}, True),
        ({"allOf": [{"$ref": "#/definitions/base"}]}, False),
        ({"oneOf": [BASE, {"type": "string"}]}, False),
        (BASE | {"if": {"properties": {"a": {"const": 1}}}, "then": {"properties": {"z": {}}}}, True),
    ],
)
async def test_unknown_keys(schema, extra_is_taken):
    skills = from_schema({"properties": {"value": schema}, "definitions": {"base": BASE}})
    assert (await skills.call("probe", {"value": {"a": 1}})).ok
    result = await skills.call("probe", {"value": {"a": 1, "z": 2}})
    assert result.ok == extra_is_taken
    assert result.ok or "z" in result.error.message


async def test_older_drafts_mean_what_they_meant():
    skills = from_fields(
        {
            "n": {"type": "number", "minimum": 0, "exclusiveMinimum": True},
            "pair": {"type": "array", "items": [{"type": "integer"}], "additionalItems": False},
            "maybe": {"type": "string", "nullable": True},
        }
    )
    assert (await skills.call("probe", {"n": 1, "pair": [1], "maybe": None})).value["maybe"] is None
    assert not (await skills.call("probe", {"n": 0})).ok
    assert not (await skills.call("probe", {"pair": [1, 2]})).ok


async def test_one_message_names_every_field_with_choices_and_near_names():
    fields = {"city": {"type": "string"}, "units": {"enum": ["celsius", "kelvin"]}, "days": {"maximum": 7}}
    result = await from_fields(fields, ["city"]).call("probe", {"ctiy": "北京", "units": "celcius", "days": 9})
    assert {issue.field: issue.message for issue in result.error.issues} == {
        "city": "is required, but missing. It must be text.",
        "ctiy": 'is not a known key. Did you mean "city"? The known keys are "city", "units", "days".',
        "units": 'must be one of "celsius", "kelvin", not "celcius". Did you mean "celsius"?',
        "days": "must be at most 7, but is 9.",
    }
    assert all(issue.message in result.error.message for issue in result.error.issues)


async def test_a_union_is_explained_by_the_branch_that_was_meant():
    result = await from_type(list[Cat | Dog]).call("probe", {"value": [{"kind": "cat", "lives": "many"}]})
    assert [issue.field for issue in result.error.issues] == ["value[0].lives"]


async def test_the_authors_validator_is_heard():
    result = await from_type(Address).call("probe", {"value": {"city": "Atlantis"}})
    assert str(result.error.issues[0]) == "value.city: no such city."


@pytest.mark.parametrize("arguments", [{"value": "x" * 10**6}, {"x" * 10**6: 1}, {"value": [{}] * 10**5}])
async def test_long_input_is_never_echoed(arguments):
    result = await from_type(list[int]).call("probe", arguments)
    assert len(result.to_json()) < 5000


async def test_null_for_an_optional_field_means_not_given():
    result = await from_type(list[Address]).call("probe", {"value": [{"city": "a", "floor": None}]})
    assert result.value == [Address(city="a")]
    assert [repair.field for repair in result.repairs] == ["value[0].floor"]


async def test_size_and_depth():
    skills = from_type(Any)

    async def code(raw):
        result = await skills.call("probe", f'{{"value":{raw}}}')
        return result.error and result.error.code

    assert await code("[" * 63 + "]" * 63) is None
    assert await code("[" * 64 + "]" * 64) == "too_large"
    assert await code("[" * 10**6) == "too_large"
    assert await code('"' + "[" * 1000 + '"') is None
    assert await code('"' + "x" * (4 * 2**20 - 12) + '"') is None
    assert await code('"' + "汉" * (2 * 2**20) + '"') == "too_large"
    looped = {}
    looped["value"] = looped
    assert not (await skills.call("probe", looped)).ok
    small = SkillSet(skills, limits=Limits(argument_bytes=20))
    assert (await small.call("probe", {"value": "x" * 20})).error.code == "too_large"


def test_a_pattern_for_keys_that_backtracks_is_not_tried_on_a_long_key():
    parameters = {"type": "object", "patternProperties": {r"(?=.*\d)x": {"type": "integer"}}}
    skills = SkillSet(
        [Skill.from_schema(name="tag", description="Tag.", parameters=parameters, handler=lambda **sent: sent)]
    )
    assert skills.call_sync("tag", {"x1": "2"}).value == {"x1": 2}
    assert "x1" in skills.call_sync("tag", {"x1": "many"}).error.message
    assert skills.call_sync("tag", {"a" * 200_000: 1}).error.code == "invalid_arguments"
