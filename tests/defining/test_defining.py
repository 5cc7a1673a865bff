from __future__ import annotations

import dataclasses
import functools
import inspect
import socket
from datetime import date
from enum import Enum
from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, Field, SecretStr
from support import echo, from_schema

from surehand import Context, DefinitionError, Inject, Skill, SkillError, SkillSet, skill

GOOGLE = """Look up the weather.

    Only for cities.

    Args:
        city: The city's
            name.
        days (int): How many days.

    Returns:
        The forecast.
    """
NUMPY = """Look up the weather.

    Only for cities.

    Parameters
    ----------
    city : str
        The city's name.
    days : int
        How many days.
    """
SPHINX = """Look up the weather.

    Only for cities.

    :param city: The city's name.
    :param int days: How many days.
    :returns: The forecast.
    """


class Order(BaseModel):
    """An order."""

    item: str = Field(description="What to buy.")
    count: int = 1


class Receipt(BaseModel):
    total: float


@pytest.mark.parametrize("docstring", [GOOGLE, NUMPY, SPHINX])
def test_docstring_styles(docstring):
    def weather(city: str, days: int = 3): ...

    weather.__doc__ = docstring
    made = skill(weather)
    assert made.description == "Look up the weather.\n\nOnly for cities."
    assert made.parameters == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "The city's name."},
            "days": {"type": "integer", "description": "How many days.", "default": 3},
        },
        "required": ["city"],
    }


def test_the_rest_of_a_docstring_reaches_the_model():
    @skill
    def wipe(disk: str, why: Annotated[str, "The reason."]):
        """清空磁盘。

        参数：
            disk：磁盘名

        Warning:
            Ask the user first.
        """

    assert wipe.description == "清空磁盘。\n\nWarning:\n    Ask the user first."
    assert [field["description"] for field in wipe.parameters["properties"].values()] == ["磁盘名", "The reason."]


def test_a_skill_is_frozen_callable_and_a_write_by_default():
    @skill
    def add(a: int, b: int = 2) -> int:
        """Add."""
        return a + b

    assert (add(1), add(1, b=5), add.effect) == (3, 6, "write")
    assert list(inspect.signature(add).parameters) == ["a", "b"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        add.name = "other"


async def test_postponed_annotations_find_local_types():
    class Colour(Enum):
        RED = "red"

    @skill
    async def paint(colour: Colour, on: date, context: Context):
        """Paint."""
        return colour is Colour.RED, on, context.user

    assert list(paint.parameters["properties"]) == ["colour", "on"]
    result = await SkillSet([paint]).call("paint", {"colour": "red", "on": "2027-01-01"}, context=Context(user="li"))
    assert result.value == (True, date(2027, 1, 1), "li")


async def test_methods_bound_before_or_after_decorating():
    class Till:
        def __init__(self, cash):
            self.cash = cash

        @skill(effect="read")
        def balance(self, extra: int = 0) -> int:
            """The balance."""
            return self.cash + extra

        async def pay(self, amount: int) -> int:
            """Pay."""
            self.cash -= amount
            return self.cash

    till = Till(10)
    skills = SkillSet([till.balance, till.pay])
    assert (await skills.call("pay", {"amount": 3})).value == 7
    assert (await skills.call("balance")).value == till.balance() == 7
    assert Till(1).balance(extra=1) == 2
    with pytest.raises(DefinitionError, match="instance"):
        SkillSet([Till.balance])


async def test_input_model_whole_or_by_field():
    @skill(input_model=Order, output_model=Receipt)
    def whole(order):
        return {"total": order.count * 2, "cost_price": 1}

    @skill(input_model=Order)
    def by_field(item, count):
        """Buy."""
        return [item] * count

    skills = SkillSet([whole, by_field])
    assert whole.description == "An order."
    assert (await skills.call("whole", {"item": "tea"})).to_dict()["value"] == {"total": 2.0}
    assert (await skills.call("by_field", {"item": "tea", "count": 2})).value == ["tea", "tea"]


async def test_fields_awkward_names_and_partials():
    def find(
        _from: str, json: bool, token: str, limit: int = Field(5, le=9), tag: Annotated[str, Field(alias="class")] = ""
    ):
        """Find."""
        return _from, json, token, limit, tag

    skills = SkillSet([functools.partial(find, token="bound")])
    assert list(skills["find"].parameters["properties"]) == ["_from", "json", "limit", "class"]
    assert (await skills.call("find", {"_from": "a", "json": True, "class": "x"})).value == ("a", True, "bound", 5, "x")
    assert not (await skills.call("find", {"_from": "a", "json": True, "token": "mine"})).ok


def test_a_secret_default_is_not_in_the_schema():
    def login(password: SecretStr = SecretStr("hunter22")):  # noqa: B008
        """Log in."""

    assert "default" not in skill(login).parameters["properties"]["password"]


async def test_an_async_function_behind_a_plain_decorator():
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return wrapper

    @skill
    @logged
    async def double(n: int) -> int:
        """Double."""
        return n * 2

    assert (await SkillSet([double]).call("double", {"n": 2})).value == 4


class Lookup:
    name = "查询"
    description = "Look something up."
    effect = "read"

    def __init__(self, reply=None):
        self.reply = reply
        self.timeout = "not an option"

    @property
    def parameters_schema(self):
        return {"type": "object", "properties": {"q": {"type": "string", "default": "all"}}}

    def execute(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return self.reply or parameters


@pytest.mark.parametrize(
    ("reply", "value", "message"),
    [
        (None, {"q": "all"}, None),
        ({"status": "success", "result": 5, "message": "找到了"}, 5, "找到了"),
        ({"status": "success", "data": [1]}, [1], None),
        ({"status": "success", "data": [1], "total": 9}, {"data": [1], "total": 9}, None),
        ({"status": "success", "message": "Done."}, None, "Done."),
        ({"status": "shipped"}, {"status": "shipped"}, None),
    ],
)
async def test_class_outcomes(reply, value, message):
    result = await SkillSet([Lookup(reply)]).call("查询")
    assert (result.ok, result.value, result.message) == (True, value, message)
    assert (message or "") in result.text


async def test_a_status_of_error_is_a_failure_for_classes_alone():
    reply = {"status": "error", "message": "城市不存在"}
    result = await SkillSet([Lookup(reply)]).call("查询")
    assert (result.error.code, result.error.message) == ("failed", "城市不存在")
    assert (await from_schema({}, handler=lambda: reply).call("probe")).value == reply


async def test_a_decorated_class_with_a_model():
    @skill(name="buy", effect="idempotent")
    class Buy:
        """Buy goods."""

        parameters_schema = Order

        async def execute(self, parameters, context: Context):
            if parameters.count > 5:
                raise SkillError("Too many.")
            return parameters.item

    assert isinstance(Buy(), Buy)
    for skills in (SkillSet([Buy]), SkillSet([Buy()])):
        assert (skills["buy"].effect, skills["buy"].description) == ("idempotent", "Buy goods.")
        assert (await skills.call("buy", {"item": "tea"})).value == "tea"


async def test_from_schema_fills_defaults_at_any_depth_and_copies_them():
    def handler(**arguments):
        arguments["tags"].append("seen")
        return arguments

    row = {"type": "object", "properties": {"n": {"type": "integer"}, "unit": {"default": "kg"}}}
    fields = {"tags": {"type": "array", "default": []}, "rows": {"type": "array", "items": row}}
    skills = from_schema({"type": "object", "properties": fields}, handler=handler)
    for _ in range(2):
        value = (await skills.call("probe", '{"rows": [{"n": 5.0}]}')).value
        assert value == {"tags": ["seen"], "rows": [{"n": 5, "unit": "kg"}]}
        assert type(value["rows"][0]["n"]) is int


def no_description(a: int): ...
def no_type(a):
    """Doc."""


def unknown_type(a: Missing):  # noqa: F821
    """Doc."""


def unknown_result(a: int) -> Missing:  # noqa: F821
    """Doc."""


def not_json(a: int, link: socket.socket):
    """Doc."""


def star(*things: int):
    """Doc."""


def generator(a: int):
    """Doc."""
    yield a


def fine(a: Literal[1], pool: Inject[socket.socket]):
    """Doc."""


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (no_description, {}, "no description"),
        (no_type, {}, "'a' has no type"),
        (unknown_type, {}, "'a' cannot be resolved.*Missing"),
        (unknown_result, {}, "result cannot be resolved"),
        (not_json, {}, "'link'.*Inject"),
        (star, {}, "things"),
        (generator, {}, "generator"),
        (fine, {"efect": "read"}, 'Did you mean "effect"'),
        (fine, {"effect": "reed"}, "idempotent"),
        (fine, {"timeout": 0}, "above zero"),
        (fine, {"version": 1.10}, "1.10"),
        (fine, {"name": "a\nb"}, "printable"),
        (star, {"input_model": Order}, "disagree"),
    ],
)
def test_mistakes_are_raised_at_once(function, options, message):
    with pytest.raises(DefinitionError, match=message):
        skill(function, **options)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"properties": {"a": {"$ref": "https://example.invalid/a.json"}}}, "remote"),
        ({"properties": {"a": {"$ref": "file:///etc/passwd"}}}, "remote"),
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, "points at no schema"),
        ({"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"$ref": "#/$defs/a"}}}, "back to itself"),
        ({"properties": {"a": {"type": "str"}}}, "not valid at properties/a/type"),
        ({"properties": {"a": {"type": "string", "pattern": "("}}}, "not valid"),
        ({"type": "array"}, "object"),
        ({"city": {"type": "string"}}, "must stand inside"),
        ("{}", "JSON Schema object"),
    ],
)
def test_schema_mistakes(parameters, message):
    with pytest.raises(DefinitionError, match=message):
        Skill.from_schema(name="x", description="X.", parameters=parameters, handler=echo)


def test_a_handler_must_be_able_to_take_its_schema():
    parameters = {"properties": {"a": {}}, "required": ["a"]}
    with pytest.raises(DefinitionError, match="no such parameter"):
        from_schema(parameters, handler=lambda: 1)
    with pytest.raises(DefinitionError, match="needs 'b'"):
        from_schema(parameters, handler=lambda a, b: 1)


def test_duplicate_names():
    with pytest.raises(DefinitionError, match="Two skills are called 'fine'"):
        SkillSet([fine, fine])


def test_with_options_changes_a_copy():
    @skill(rate="1/hour", roles="staff")
    def pay(amount: int) -> int:
        """Pay."""
        return amount

    free = pay.with_options(name="pay_freely", rate=None, roles=None, effect="idempotent")
    assert (free.name, free.rate, free.roles, free.effect) == ("pay_freely", None, (), "idempotent")
    assert (pay.name, pay.roles, pay.effect) == ("pay", ("staff",), "write")
    with pytest.raises(DefinitionError, match="timeout"):
        pay.with_options(timout=5)
