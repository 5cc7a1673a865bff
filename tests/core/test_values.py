"""What handlers really return becomes JSON, and that JSON follows the value through middleware."""

import json
import sqlite3
from dataclasses import dataclass
from datetime import date
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from pydantic import BaseModel, PlainSerializer
from sqlalchemy import orm
from support import from_schema, python

from surehand import DefinitionError, Result, SkillSet, Workflow, skill
from surehand.secrets.redaction import learn


def giving(value, returns=object, middleware=(), **options):
    return SkillSet(from_schema({}, handler=lambda: value, output_model=returns, **options), middleware=middleware)


def shown(value, returns=object, **options):
    told = json.loads(giving(value, returns, **options).call_sync("probe").text.encode())
    assert told["ok"]
    return told["value"]


SALES = pd.DataFrame({"city": ["北京", "Oslo", "Oslo"], "n": [1, 2, 3]})


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({np.int64(1): np.bool_(True), "mean": np.float32(0.1)}, {"1": True, "mean": 0.1}),
        (np.array([[1.5, np.nan]]), [[1.5, "NaN"]]),
        (np.array(["2027-01-02T03:04", "NaT"], "datetime64[ns]"), ["2027-01-02T03:04:00", None]),
        (SALES[SALES.n > 2], [{"index": 2, "city": "Oslo", "n": 3}]),
        (SALES.groupby("city").sum(), [{"city": "Oslo", "n": 5}, {"city": "北京", "n": 1}]),
        (SALES.groupby("city").agg(["min"]).head(1), [{"city": "Oslo", "n.min": 2}]),
        (SALES.city.value_counts(), {"Oslo": 2, "北京": 1}),
        (SALES.n, [1, 2, 3]),
        (pd.Series({2026: 0.1}, dtype="float32"), {"2026": 0.1}),
        (pd.DataFrame({"n": {2026: 1, 2027: 2}}), [{"index": 2026, "n": 1}, {"index": 2027, "n": 2}]),
        (SALES[["n"]].sort_values("n", ascending=False), [{"n": 3}, {"n": 2}, {"n": 1}]),
        (SALES.head(1).groupby(["city", "n"]).size(), [{"city": "北京", "n": 1, "value": 1}]),
        (np.array([(1, 0.1)], dtype=[("a", "i4"), ("b", "f4")]), [{"a": 1, "b": 0.1}]),
        ({"a": 1}.keys(), ["a"]),
        (SALES.columns, ["city", "n"]),
        (pd.DataFrame([[2**62 + 1, 0.5]], columns=["a", "a"]), [{"a": 2**62 + 1, "a_2": 0.5}]),
        (pd.DataFrame({"at": [pd.NaT], "n": [np.nan]}), [{"at": None, "n": None}]),
        ([pd.NaT, pd.NA, pd.Period("2027-01")], [None, None, "2027-01"]),
        ({"a\ud835": ["b\udc00", "\ud83d\ude00"]}, {"a�": ["b�", "😀"]}),
        (b"plain text", "plain text"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_of_other_libraries(value, expected):
    assert shown(value) == expected


class City(BaseModel):
    city: str
    n: int


@dataclass
class Report:
    rows: pd.DataFrame


@pytest.mark.parametrize(
    ("value", "returns", "expected"),
    [
        (np.int64(3), int, 3),
        ({"ok": np.bool_(True)}, dict[str, bool], {"ok": True}),
        (np.arange(2), list[int], [0, 1]),
        (np.arange(2), np.ndarray, [0, 1]),
        (np.arange(2), np.typing.NDArray[np.int64], [0, 1]),
        (SALES.assign(private=1).tail(1), list[City], [{"city": "Oslo", "n": 3}]),
        (SALES.tail(1), pd.DataFrame | None, [{"index": 2, "city": "Oslo", "n": 3}]),
        (Report(SALES.head(1)), Report, {"rows": [{"city": "北京", "n": 1}]}),
        ("a\ud835", str, "a�"),
        (City.model_construct(city="a\ud835", n=1), City, {"city": "a�", "n": 1}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_with_a_declared_type(value, returns, expected):
    assert shown(value, returns) == expected
    assert isinstance(giving(value, returns)["probe"].output_schema, dict)


def test_a_class_that_nobody_can_write_is_still_refused():
    with pytest.raises(DefinitionError, match="cannot be written as JSON"):
        giving(None, tuple[pd.DataFrame, sqlite3.Connection])


def test_database_rows():
    class Base(orm.DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        day: orm.Mapped[date]

    engine = sa.create_engine("sqlite://", poolclass=sa.StaticPool, connect_args={"check_same_thread": False})
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add(order := Order(day=date(2027, 1, 2)))
        session.commit()
        columns, expected = sa.select(Order.id, Order.day), [{"id": 1, "day": "2027-01-02"}]
        assert shown([order], list[Order]) == expected
        assert shown(session.execute(columns).all()) == expected
        assert shown(session.execute(columns).all(), list[sa.Row]) == expected
        assert shown(session.execute(columns).mappings().all(), list[dict]) == expected
    engine.dispose()


def test_no_such_library_is_imported():
    code = "import sys, surehand.core.outcome; print({'numpy', 'pandas', 'PIL', 'sqlalchemy'} & sys.modules.keys())"
    assert python("-c", code).stdout.strip() == "set()"


def test_rows_are_never_lost_to_a_second_try():
    assert not giving({"rows": iter([1, 2]), "text": "\ud835"}).call_sync("probe").ok


@pytest.mark.parametrize("effect", ["write", "idempotent"])
@pytest.mark.parametrize(("value", "returns"), [(object(), object), (iter([1]), object), ("5", int)])
def test_a_write_that_returned_has_happened(value, returns, effect, caplog):
    with giving(value, returns, effect=effect) as skills:
        first, again = (skills.call_sync("probe", key="k") for _ in range(2))
    assert first.ok and first.value is value and "cannot be shown" in first.text
    assert again.text == first.text and "Traceback" in caplog.text
    assert giving(value, returns).call_sync("probe").error.code == "internal"


def test_no_step_acts_on_a_value_that_could_not_be_shown():
    refunds = []

    @skill
    def refund(amount: int | None = None) -> None:
        """Refund some, or all."""
        refunds.append(amount)

    steps = {"a": {"skill": "probe"}, "b": {"skill": "refund", "arguments": {"amount": "${{ steps.a }}"}}}
    with SkillSet([giving("5", int, effect="write"), refund]) as skills:
        skills.add(Workflow(steps).skill(skills, name="flow", description="Flow."))
        assert "cannot be shown" in skills.call_sync("flow").error.message and not refunds


def changing(change):
    async def middleware(call, proceed):
        result = await proceed(call)
        change(result)
        return result

    return [middleware]


def test_text_follows_an_assigned_value_and_is_redacted():
    learn("sk-added-by-middleware")

    def change(result):
        result.value = {"was": result.value, "key": "sk-added-by-middleware"}
        result.message = "Signed with sk-added-by-middleware."

    result = giving(5, int, changing(change)).call_sync("probe")
    assert result.to_dict()["value"] == json.loads(result.text)["value"] == {"was": 5, "key": "[redacted]"}
    assert "sk-added" not in result.to_json()


def test_a_change_in_place_shows_but_undeclared_fields_do_not():
    rows = [{"city": "Oslo", "n": 1, "private": "x"}]
    assert shown(rows, list[City], middleware=changing(lambda result: result.value[0].pop("city"))) == [{"n": 1}]


def test_the_summary_and_sentence_follow_too():
    skills = giving([1, 2], middleware=changing(lambda result: result.value.pop()), summary=len, say=str)
    assert json.loads(skills.call_sync("probe").text) == {"ok": True, "summary": 1, "message": "[1]"}


def test_middleware_can_mend_a_value_that_could_not_be_shown():
    mending = changing(lambda result: setattr(result, "value", 5))
    assert giving("5", int, mending, effect="write").call_sync("probe").text == '{"ok":true,"value":5}'
    assert shown("5", int, middleware=changing(id), effect="write") is None


def test_a_result_that_middleware_makes_itself():
    async def canned(call, proceed):
        return Result(call.id, {"n": 1})

    assert shown(None, middleware=[canned]) == {"n": 1}


def test_middleware_that_changes_nothing_leaves_a_replay_as_it_was():
    @skill
    def pay() -> Annotated[int, PlainSerializer(lambda cents: cents * 100)]:
        """Pay."""
        return 2

    with SkillSet([pay], middleware=changing(id)) as skills:
        assert [skills.call_sync("pay", key="k").data() for _ in range(2)] == [200, 200]
