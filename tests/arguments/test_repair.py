import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import IntEnum
from typing import Annotated, Any, Literal

import pytest
from pydantic import AliasChoices, BaseModel, Field
from support import from_fields, from_schema, from_type

from surehand import Aliases, Context, DateRange, DefinitionError, Prefer

THURSDAY = Context(now=datetime(2026, 12, 31, 10), timezone="Asia/Shanghai")
Units = Annotated[Literal["celsius", "fahrenheit"], Aliases({"celsius": ["摄氏度", "C"]})]


class Level(IntEnum):
    LOW = 1


class Row(BaseModel):
    item_name: str = Field(validation_alias=AliasChoices("item_name", "goods"))
    count: int = 1
    city: Annotated[str, Aliases(names=["城市"])] = ""


class Add(BaseModel):
    op: Literal["add"]
    terms: list["Add | Times | int"]


class Times(BaseModel):
    op: Literal["times"]
    terms: list["Add | Times | int"]


Add.model_rebuild()


@pytest.mark.parametrize(
    ("raw", "value", "kinds"),
    [
        ('```json\n{"value": 1}\n```', 1, ["code_fence"]),
        ('```{"value": [1,],}```', [1], ["code_fence", "trailing_comma"]),
        ("{'value': 'say \"it\\'s\"\\xa0\\U0001f600'}", 'say "it\'s"\xa0😀', ["single_quotes", "python_literal"]),
        ("{value: {城市: null, true: 1}}", {"城市": None, "true": 1}, ["bare_key"]),
        ('{"value": (True, None)}', [True, None], ["python_literal"]),
        ("｛“value”：【“a，b：”，2】｝", ["a，b：", 2], ["full_width"]),
        ('{"value": "a\n\tb"}', "a\n\tb", ["raw_newline"]),
        ('{"value": "// ,}", /* why */ }', "// ,}", ["comment", "trailing_comma"]),
        (json.dumps(json.dumps('{"value": 1}')), 1, ["double_encoding"] * 2),
        ('{"name": "probe", "arguments": {"value": 1}}', 1, ["wrapper"]),
        ('{"name": "probe", "arguments": "{\\"value\\": 1}"}', 1, ["wrapper", "double_encoding"]),
    ],
)
async def test_text_is_repaired(raw, value, kinds):
    result = await from_type(Any).call("probe", raw)
    assert (result.value, [repair.kind for repair in result.repairs]) == (value, kinds)


@pytest.mark.parametrize(
    "raw",
    [
        '{"value": 1}{"value": 2}',
        'Sure! {"value": 1}',
        '{"value": 1} and more',
        '```json\n{"value": 1}',
        '{"value": Paris}',
        '{"value": [1 2]}',
        '{"value": [1,,]}',
        '{"value": [,]}',
        '{"value": [1)}',
        '{"value": (1)}',
        '{"name": "probe", "tool": "delete_all", "arguments": {"value": 1}}',
        '{"value": 1,200}',
        '{"value": "C:\\new\\data"}',
        '{"value": "say "hi" twice"}',
        "{'value': 1, value: 2}",
        "{'value': NaN}",
        '{"name": "delete_all", "arguments": {"value": 1}}',
        '{"name": "probe", "arguments": {"value": 1}, "value": 2}',
    ],
)
async def test_text_is_refused(raw):
    assert (await from_type(Any).call("probe", raw)).error.code == "invalid_arguments"


@pytest.mark.parametrize("raw", ["", " \n", "null", '""', '{"name": "probe", "arguments": null}'])
async def test_empty_text_is_no_arguments(raw):
    assert (await from_fields({"a": {}}).call("probe", raw)).value == {}


async def test_a_skills_own_arguments_field_is_no_wrapper():
    skills = from_fields({"name": {"type": "string"}, "arguments": {"type": "array"}})
    assert not (await skills.call("probe", {"name": "probe", "arguments": {"name": "x"}})).ok


@pytest.mark.parametrize(
    ("annotation", "sent", "value"),
    [
        (int, " 1,200 ", 1200),
        (int, "三千五", 3500),
        (float, "－３．５", -3.5),
        (Decimal, "1,200.05", Decimal("1200.05")),
        (Level, "1", Level.LOW),
        (bool, "False", False),
        (int | None, "null", None),
        (int | float, "5", 5),
        (int | list[int], "5", 5),
        (int | Literal["all"], "ALL", "all"),
        (list[int], "[1, '2',]", [1, 2]),
        (list[int], "5", [5]),
        (list[str] | None, "a", ["a"]),
        (list[list[int]], [1], [[1]]),
        (str, ["a"], "a"),
        (dict[str, int], '{"a": "1"}', {"a": 1}),
        (tuple[int, bool], ["1", "true"], (1, True)),
        (Literal["New York"], " new_york", "New York"),
        (Literal["华东"], "华 东", "华东"),
        (Literal["MB", "Mb"], " Mb", "Mb"),
        (Literal["1", "2"], 2, "2"),
        (Units, "摄氏度", "celsius"),
        (list[Units] | None, "c", ["celsius"]),
        (Annotated[Literal["on", "off"] | None, Aliases({"on": "开"})], "开", "on"),
        (list[Row], {"itemName": "a", "count": ""}, [Row(item_name="a")]),
        (Row | None, {"goods": "a", "城市": "b", "count": "2"}, Row(item_name="a", city="b", count=2)),
        (Add | Times, {"op": "ADD", "terms": ["1"]}, Add(op="add", terms=[1])),
        (date, 20270101, date(2027, 1, 1)),
        (date | None, "明天", date(2027, 1, 1)),
        (date | DateRange, "明天", date(2027, 1, 1)),
        (Annotated[list[date] | None, Prefer("past")], "6月1日", [date(2026, 6, 1)]),
        (datetime, "2027-01-01 09:00", datetime.fromisoformat("2027-01-01T09:00+08:00")),
        (datetime, "1890-01-01 09:00", datetime.fromisoformat("1890-01-01T00:54:17+00:00")),  # Local mean time.
        (time, "下午三点", time(15)),
        (timedelta, "400 days", timedelta(days=400)),
        (timedelta, "一个半小时", timedelta(minutes=90)),
        (DateRange, "上个月", DateRange(date(2026, 11, 1), date(2026, 11, 30))),
        (DateRange, ["昨天", "今天"], DateRange(date(2026, 12, 30), date(2026, 12, 31))),
    ],
)
async def test_values_are_repaired(annotation, sent, value):
    result = await from_type(annotation).call("probe", {"value": sent}, context=THURSDAY)
    assert (result.value, type(result.value)) == (value, type(value)), result.text
    assert result.repairs


@pytest.mark.parametrize(
    ("annotation", "sent", "told"),
    [
        (int, "两三", "exact number"),
        (int, "十多", "approximation"),
        (int, "5 km", "no unit"),
        (int, "1.5", "whole number"),
        (Decimal, "1,234,567,890,123,456.78", "digits"),
        (Annotated[int, Field(le=10)], "11", "at most 10"),
        (bool, "1", "true or false"),
        (str, 1.10, "text"),
        (str, ["a", "b"], "list of 2"),
        (int | None, [None], "list of 1"),
        (list[str], "a@example.com, b@example.com", "one item or several"),
        (list[str], '["a", "b', "cut off"),
        (list[str], "", "a list"),
        (list[str], None, "a list"),
        (list[list[int]], [1, 2], "a list"),
        (Units, "celcius", 'Did you mean "celsius"'),
        (Literal["MB", "Mb"], "mb", 'any of "MB", "Mb"'),
        (Literal["1-2"], "12", '"1-2"'),
        (Literal["mail"] | None, "None", '"mail"'),
        (Row, {"ite_mname": "a"}, 'Did you mean "item_name"'),
        (Row, {"item_name": "a", "itemName": "b"}, "another value"),
        (Row, {"goods": "a", "itemName": "b"}, "another value"),
        (date, "02/01/2027", "2027-01-02"),
        (date | None, "6月1日", "It is now Thursday 2026-12-31T10:00:00+08:00"),
        (date | datetime, "明天3点", "2027-01-01T03:00:00+08:00 or 2027-01-01T15:00:00+08:00"),
        (datetime, "20270101", "no time of day"),
        (timedelta, 30, "PT1H30M"),
        (DateRange, {"start": "今天", "end": "昨天"}, "before the start"),
    ],
)
async def test_values_are_refused(annotation, sent, told):
    result = await from_type(annotation).call("probe", {"value": sent}, context=THURSDAY)
    assert result.error.code == "invalid_arguments"
    assert told in result.error.message


async def test_a_refusal_names_only_what_repair_could_not_mend():
    result = await from_type(list[Row] | None).call("probe", {"value": [{"itemName": "a", "count": "many"}]})
    assert [issue.field for issue in result.error.issues] == ["value[0].count"]


async def test_an_allowed_extra_key_stays_as_it_is():
    schema = {"properties": {"page_size": {"type": "integer"}, "n": {"type": "integer"}}, "additionalProperties": True}
    assert (await from_schema(schema).call("probe", {"pageSize": "x", "n": "1"})).value == {"pageSize": "x", "n": 1}


async def test_repairs_are_recorded_and_the_model_is_told_how_a_time_was_read():
    skills = from_fields({"at": {"type": "string", "format": "date-time"}, "n": {"type": "integer"}})
    result = await skills.call("probe", {"at": "明天上午9点", "n": "3"}, context=THURSDAY)
    assert result.to_dict()["repairs"] == [
        {"field": "at", "kind": "time", "before": "明天上午9点", "after": "2027-01-01T09:00:00+08:00"},
        {"field": "n", "kind": "number", "before": "3", "after": 3},
    ]
    assert json.loads(result.text)["read_as"] == {"at": "2027-01-01T09:00:00+08:00"}


async def test_the_configured_zone_is_the_default(monkeypatch):
    monkeypatch.setenv("SUREHAND_TIMEZONE", "Asia/Tokyo")
    result = await from_type(datetime).call("probe", {"value": "2027-01-01 09:00"})
    assert result.value.isoformat() == "2027-01-01T09:00:00+09:00"
    with pytest.raises(ValueError, match="Asia/Shanghai"):
        Context(timezone="Asia/Shanghia")


async def test_repair_can_be_turned_off():
    skills = from_fields({"n": {"type": "integer"}}, repair=False)
    for raw in ('{"n": "1"}', '{"n": 1,}', '{"N": 1}', '{"n": ""}', ""):
        assert (await skills.call("probe", raw)).error.code == "invalid_arguments"
    assert (await skills.call("probe", '{"n": null}')).value == {}


@pytest.mark.parametrize("mark", [{"x-prefer": "later"}, {"x-names": "a"}, {"enum": ["a"], "x-aliases": {"b": ["c"]}}])
def test_a_wrong_mark_is_the_authors_mistake(mark):
    with pytest.raises(DefinitionError, match="x-"):
        from_fields({"value": mark})


@pytest.mark.parametrize(("leaf", "ok"), [("1", True), ("x", False)])
async def test_a_deep_recursive_union_ends(leaf, ok):
    value = leaf
    for _ in range(30):
        value = {"terms": [value], "op": "times"}
    skills = from_schema(from_type(Add | Times)["probe"].parameters)
    assert (await skills.call("probe", {"value": value})).ok == ok


async def test_depth_cannot_hide_in_a_string():
    result = await from_type(list[Any]).call("probe", {"value": "[" * 64 + "]" * 64})
    assert result.error.code == "too_large"
