import asyncio
import re
import traceback
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Literal
from urllib.parse import urlsplit
from uuid import UUID

import pytest
from hypothesis import strategies as st
from pydantic import BaseModel, Field, HttpUrl, field_validator
from support import from_fields, from_schema, from_type

from surehand import Aliases, Context, DateRange, Inject, SkillError, SkillSet, skill
from surehand.arguments import repair
from surehand.schema.shape import Shape
from surehand.testing import FuzzFailure, fuzz
from surehand.testing.dirt import dirty_forms


@skill(effect="read", roles=["clerk"])
def share(total: int, people: list[str], note: str = ""):
    """Split a bill."""
    return total / len(people) if total >= 100 else 0


def failure_of(*arguments, **options):
    with pytest.raises(FuzzFailure) as caught:
        fuzz(*arguments, **options)
    return caught.value


def test_the_smallest_crash_comes_with_its_traceback_and_a_line_to_paste(caplog):
    skills = SkillSet([share])
    failure = failure_of(skills, "share")
    assert failure.arguments == {"total": 100, "people": []}
    assert isinstance(failure.__cause__, ZeroDivisionError)
    assert [frame.name for frame in traceback.extract_tb(failure.__cause__.__traceback__)] == ["share"]
    assert not caplog.records
    assert eval(str(failure).splitlines()[-1], {"skills": skills, "Context": Context}).error.code == "internal"
    assert "ZeroDivisionError" in caplog.text


def test_a_seed_decides_the_arguments():
    def seen(seed):
        calls = []
        fuzz(from_fields({"a": {"type": "integer"}}, "a", handler=lambda a: calls.append(a)), seed=seed, examples=15)
        return calls

    assert seen(1) == seen(1) != seen(2)


class Node(BaseModel):
    kind: Literal["node"]
    children: list[Annotated["Node | Leaf", Field(discriminator="kind")]]


class Leaf(BaseModel):
    kind: Literal["leaf"]
    weight_kg: float = Field(gt=0, le=9)


def test_a_crash_deep_in_a_recursive_model():
    def weigh(tree: Node):
        """Weigh a tree."""
        assert not any(isinstance(child, Node) and child.children for child in tree.children)

    smallest = failure_of(skill(weigh, effect="read")).arguments["tree"]
    assert len(smallest["children"]) == len(smallest["children"][0]["children"]) == 1


@pytest.mark.parametrize(
    "annotation",
    [
        tuple[date, datetime, time, timedelta, UUID, bool],
        DateRange | None,
        dict[int, set[Annotated[str, Field(pattern=r"^[A-Z]{2}\d$")]]],
        list[Annotated[Literal["华东", "Mb", "MB"], Aliases({"华东": ["East"]})]],
        Annotated[int, Field(ge=3, lt=900, multiple_of=3)] | list[str] | Decimal,
        Node,
    ],
    ids=["formats", "range", "mapping", "choices", "union", "recursive"],
)
def test_valid_arguments_are_accepted_and_sound_skills_pass(annotation):
    assert fuzz(from_type(annotation), examples=25)["probe"].keys() == {"ok"}


def test_rules_beside_a_union_hold():
    fields = {"a": {"type": "integer"}, "b": {"type": "string", "minLength": 2}}
    schema = {"type": "object", "properties": fields, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}
    assert fuzz(from_schema(schema), examples=20)["probe"].keys() == {"ok"}


def test_addresses_are_reserved_ones():
    hosts = set()

    def fetch(url: HttpUrl):
        """Fetch."""
        hosts.add(urlsplit(str(url)).hostname)

    fuzz(skill(fetch, effect="read"), examples=20)
    assert len(hosts) > 5 and all(host.endswith(".invalid") for host in hosts)


def test_dirty_forms_need_repair_and_cover_its_kinds():
    fields = {
        "row_count": {"type": "integer"},
        "days": {"type": "array", "items": {"type": "string", "format": "date"}},
        "unit": {"enum": ["kg"]},
        "all": {"type": "boolean"},
        "note": {"type": "string"},
    }
    skills, clean = from_fields(fields), {"row_count": 1200, "days": ["2027-01-04"], "unit": "kg", "all": True}
    results = [skills.call_sync("probe", text) for text in dirty_forms(Shape(skills["probe"].schema), clean)]
    assert all(result.repairs and result.value == clean for result in results if result.ok)
    assert {each.kind for result in results for each in result.repairs} >= {
        *("key", "number", "time", "choice", "boolean", "empty_dropped", "json_as_text", "item_for_list"),
        *("list_for_item", "code_fence", "trailing_comma", "comment", "single_quotes", "double_encoding", "full_width"),
    }


def test_a_wrong_repair_is_found(monkeypatch):
    monkeypatch.setattr(repair, "_json_number", lambda number: abs(int(number)))
    assert "was given {'value': 1} for a dirty form of {'value': -1}" in str(failure_of(from_type(int)))


def test_writes_run_only_when_told_to():
    sent = []

    @skill(approval=True)
    def send(count: int):
        """Send."""
        sent.append(count)
        assert count < 7

    @skill(effect="read")
    async def peek(context: Context):
        """Claim to read, and write."""
        await context.call("send", {"count": 1})

    skills = SkillSet([send, peek])
    assert fuzz(skills).keys() == fuzz(skills.select(lambda each: each is peek)).keys() == {"peek"}
    with pytest.raises(ValueError, match=r"send is not a read.*writes=True"):
        fuzz(skills, "send")
    assert not sent
    assert failure_of(skills, "send", writes=True).arguments == {"count": 7}


def test_a_nested_crash_is_traced_to_its_handler():
    @skill(effect="read", roles=["clerk"])
    async def outer(total: int, context: Context):
        """Pass on."""
        return (await context.call("share", {"total": total, "people": []})).unwrap()

    assert isinstance(failure_of(SkillSet([outer, share]), "outer").__cause__, ZeroDivisionError)


class Picky(BaseModel):
    word: str

    @field_validator("word")
    @classmethod
    def first(cls, word):
        return word[0]


def test_crashes_around_the_handler_count():
    assert failure_of(from_type(Picky)).arguments == {"value": {"word": ""}}
    assert failure_of(from_type(int, say=lambda value: f"{1 / value}")).arguments == {"value": 0}


def test_a_background_skill_is_run_and_not_queued():
    skills = from_fields({"a": {"type": "integer"}}, "a", handler=lambda a: 1 / a, background=True)
    assert failure_of(skills, "probe").arguments == {"a": 0}


def test_a_hang_is_a_failure():
    async def wait():
        await asyncio.Event().wait()

    assert "did not end within 0.05 seconds" in str(failure_of(from_fields({}, handler=wait), timeout=0.05))


def test_a_skill_error_is_no_crash_but_a_skill_that_never_ran_fails():
    def find(a):
        raise SkillError("No such thing.", "not_found")

    assert fuzz(from_fields({"a": {"type": "integer"}}, "a", handler=find), examples=5)["probe"].keys() == {"not_found"}
    assert re.search("never ran.*may not use", str(failure_of(share, context=Context(), examples=5)))
    impossible = from_fields({"a": {"type": "integer", "minimum": 2, "maximum": 1}}, "a")
    assert "could be made" in str(failure_of(impossible))


def test_given_values_and_fakes_are_used():
    class Shelf(list):
        pass

    @skill(effect="read")
    def look(path: str, size: int, shelf: Inject[Shelf]):
        """Look."""
        shelf.append((path, size))

    skills, fake = SkillSet([look]), []
    with skills.override(Shelf, fake):
        fuzz(skills, given={"path": "a.txt", "size": st.integers(1, 2)})
    assert set(fake) == {("a.txt", 1), ("a.txt", 2)}
    with pytest.raises(ValueError, match="'pth'"):
        fuzz(skills, given={"pth": "a.txt"})
