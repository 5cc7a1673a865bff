import inspect
import json
import sys
from importlib import import_module
from typing import Annotated, Literal, get_type_hints

import pytest
from autogen_core import CancellationToken
from autogen_core.tools import FunctionTool
from doors.contract import Contract
from doors.frameworks import AWKWARD, code, diary
from pydantic import BaseModel, Field, TypeAdapter
from support import from_fields, from_type

from surehand import SkillSet, skill
from surehand.adapters.functions import async_functions, functions
from surehand.core.names import wire_name


class TestFunctions(Contract):
    async def call(self, skills, name, arguments, context, request):
        listed = {each.__name__: each for each in functions(skills, context=context, turn=lambda: request)}
        return listed[wire_name(name)](**arguments) if wire_name(name) in listed else None


class TestAsyncFunctions(Contract):
    async def call(self, skills, name, arguments, context, request):
        listed = {
            each.__name__: each for each in async_functions(skills, context=lambda: context, turn=lambda: request)
        }
        assert inspect.iscoroutinefunction(listed[wire_name(name)])
        return await listed[wire_name(name)](**arguments)


@skill(effect="read")
def order(count: Annotated[int, Field(description="How many.", ge=1)], size: Literal["S", "L"] = "S") -> list:
    """Price an order."""
    return [count, size]


def test_the_signature_and_the_docstring_are_real():
    (function,) = functions(SkillSet([order]))
    types = {name: hint.__name__ for name, hint in get_type_hints(function).items()}
    assert types == {"count": "int", "size": "str", "return": "str"}
    assert inspect.signature(function).parameters["size"].default == "S"
    assert function.__doc__ == "Price an order.\n\nArgs:\n    count: How many."
    assert json.loads(function("two", size="l"))["value"] == [2, "L"]


def test_pydantic_reads_our_schema_from_the_signature_and_bends_nothing():
    checked = TypeAdapter(functions(SkillSet([order]))[0])
    assert checked.json_schema()["properties"]["count"]["minimum"] == 1
    assert json.loads(checked.validate_python({"count": "十二"}))["value"] == [12, "S"]
    assert code(checked.validate_python({"count": True})) == "invalid_arguments"


async def test_so_does_a_framework_that_strips_annotations():
    tool = FunctionTool(async_functions(SkillSet([order]))[0], "Price an order.")
    assert tool.schema["parameters"]["properties"]["size"]["enum"] == ["S", "L"]
    assert json.loads(await tool.run_json({"count": "十二"}, CancellationToken()))["value"] == [12, "S"]
    assert code(await tool.run_json({"count": True}, CancellationToken())) == "invalid_arguments"


class Tree(BaseModel):
    size: int
    children: list["Tree"] = []


def test_a_recursive_model():
    checked = TypeAdapter(functions(from_type(Tree))[0])
    assert checked.json_schema()["properties"]["value"]["required"] == ["size"]
    text = checked.validate_python({"value": {"size": 1, "children": [{"size": "2"}]}})
    assert json.loads(text)["value"]["children"] == [{"size": 2, "children": []}]


def test_any_parameter_has_a_name_in_python():
    names = [*AWKWARD, "user_id", "1st", "_id", "城市"]
    (probe,) = functions(from_fields({name: {"type": "string"} for name in names}))
    sent = dict(zip(inspect.signature(probe).parameters, names, strict=True))
    assert json.loads(probe(**sent))["value"] == {name: name for name in names}


def test_approval_waits_in_the_store():
    skills, booked = diary()
    (book,) = functions(skills)
    assert code(book("2027-01-04 11:00")) == "approval_required"
    skills.store.approvals.decide(skills.store.approvals.pending()[0].id, approved=True)
    book("2027-01-04 11:00")
    assert booked == ["11:00"]


@pytest.mark.parametrize(
    ("module", "missing"),
    [
        ("langchain", "langchain_core.messages"),
        ("autogen", "autogen_core"),
        ("agent_framework", "agent_framework"),
        ("pydantic_ai", "pydantic_ai"),
        ("openai_agents", "agents"),
    ],
)
def test_a_missing_framework_names_its_extra(module, missing, monkeypatch):
    monkeypatch.delitem(sys.modules, f"surehand.adapters.{module}", raising=False)
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(ImportError, match=rf"surehand\[{module.replace('_', '-')}\]"):
        import_module(f"surehand.adapters.{module}")
