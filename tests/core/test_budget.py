import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import from_schema

from surehand import Limits, SkillError, SkillSet


def read(value, budget=16_000, **options):
    result = SkillSet(from_schema({}, handler=lambda: value, **options), limits=Limits(text=budget)).call_sync("probe")
    assert result.value is value
    assert len(result.text) <= budget
    return json.loads(result.text)


def test_lists_are_cut_with_a_count_and_totals_stay():
    told = read({"rows": [{"城市": "北京", "n": n} for n in range(50_000)], "total": 50_000})
    *rows, note = told["value"]["rows"]
    assert len(rows) > 500
    assert rows[-1] == {"城市": "北京", "n": len(rows) - 1}
    assert str(50_000 - len(rows)) in note
    assert (told["value"]["total"], told["shortened"]) == (50_000, True)


def test_a_text_keeps_both_ends_and_a_count():
    head, note, tail = read("start" + '汉"' * 50_000 + "end")["value"].split("…")
    assert head.startswith("start") and tail.endswith("end") and len(head + tail) > 10_000
    assert str(100_008 - len(head + tail)) in note


ROWS = [{"id": n, "text": "x" * 300} for n in range(100)]


@pytest.mark.parametrize(
    "value",
    [
        {"items": ROWS, "next_cursor": "after-99"},
        {"value": ROWS, "@odata.nextLink": "https://example.com/after-99"},
        {"data": ROWS, "meta": {"total": 500, "links": {"next": "after-99"}}},
        {"data": {"orders": {"edges": ROWS, "pageInfo": {"endCursor": "after-99"}}}},
        {"hits": {"hits": ROWS}, "_scroll_id": "after-99"},
        {"Items": ROWS, "LastEvaluatedKey": {"id": "after-99"}},
        *({"rows": ROWS, name: "after-99"} for name in ("token", "NextKeyMarker", "next_seq", "resumeFrom", "max_id")),
        {"text": "x" * 30_000, "nextPageToken": "after-99"},
    ],
)
def test_no_cursor_leads_past_what_was_cut(value):
    text = json.dumps(read(value))
    assert "after-99" not in text and "would skip" in text


def test_a_cursor_stays_if_every_row_does():
    value = {"items": [{"tags": list(range(9000))}, {"text": "x" * 30_000}], "next": "after-1", "next_steps": "Pay."}
    told = read(value)["value"]
    assert (len(told["items"]), told["next"], told["next_steps"]) == (2, "after-1", "Pay.")


def test_a_wide_object_keeps_both_ends():
    told = read({f"key{n}": n for n in range(20_000)} | {"total": 1})["value"]
    assert (told["key0"], told["total"]) == (0, 1)
    assert str(20_001 - (len(told) - 1)) in told["…"]


def test_summary_and_sentence():
    told = read([1, 2, 3], summary=lambda rows: {"count": len(rows)}, say=lambda rows: f"共{len(rows)}条")
    assert told == {"ok": True, "summary": {"count": 3}, "message": "共3条"}


def test_a_broken_summary_does_not_hide_a_success(caplog):
    assert read([1], summary=lambda rows: 1 / 0, effect="write") == {"ok": True, "value": [1]}
    assert "ZeroDivisionError" in caplog.text


def test_errors_have_the_budget_too():
    def handler():
        raise SkillError("x" * 50_000)

    text = from_schema({}, handler=handler).call_sync("probe").text
    assert len(text) <= 16_000
    assert json.loads(text)["error"]["code"] == "failed"


LONG = st.builds(lambda piece, times: piece * times, st.text(max_size=3), st.integers(0, 400))
VALUES = st.recursive(
    st.none() | st.integers() | LONG,
    lambda inner: st.lists(inner, max_size=9).map(lambda items: items * 3) | st.dictionaries(LONG, inner, max_size=5),
    max_leaves=15,
)


@given(VALUES, st.integers(500, 3000))
def test_text_is_always_json_within_the_budget(value, budget):
    told = read(value, budget)
    assert told.get("shortened") or told["value"] == value
