"""With `read_result`, all of a long result can be read, by its own caller."""

import json
import time
from pathlib import Path
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import from_schema, write

from surehand import Context, Limits, Sensitive, SkillSet, read_result, skill
from surehand.calling import paging
from surehand.core.pages import page_of
from surehand.secrets.redaction import learn
from surehand.text import dumps

LI = Context(user="li", tenant="acme")
ORDERS = {"items": [{"id": n, "text": "货" * 300} for n in range(200)], "next_cursor": "after-199", "total": 900}


def giving(value, store=None, budget=16_000, **options):
    probe = from_schema({}, handler=lambda: value, **options)["probe"]
    return SkillSet([probe, read_result], store, limits=Limits(text=budget))


def told(skills, name="probe", arguments=None, context=LI, **options):
    text = skills.call_sync(name, arguments, context=context, **options).text
    assert len(text) <= skills.limits.text
    return json.loads(text)


def pages(skills, page):
    found = [page]
    while "more" in found[-1]:
        found.append(told(skills, "read_result", found[-1]["more"]))
    return found


def test_every_row_comes_once_and_the_cursor_last(store_url):
    with giving(ORDERS, store_url) as skills:
        first = told(skills)
    with SkillSet([read_result], store_url) as elsewhere:
        values = [page["value"] for page in pages(elsewhere, first)]
    assert [row for value in values for row in value["items"]] == ORDERS["items"]
    assert values[0]["total"] == 900 and f"{200 - len(values[0]['items'])} more items" in first["note"]
    assert ["next_cursor" in value for value in values] == [False] * (len(values) - 1) + [True]


@pytest.mark.parametrize("budget", [500, 16_000])
def test_a_text_is_read_in_lines_or_from_its_end(budget):
    log = '下载 "a shard"\n' * (budget // 5) + "OutOfMemoryError"
    skills = giving(log, budget=budget)
    found = pages(skills, told(skills))
    assert "".join(page["value"] for page in found) == log and found[0]["value"].endswith("\n")
    assert told(skills, "read_result", found[0]["more"] | {"at": "-16"})["value"] == "OutOfMemoryError"


def test_a_query_narrows_and_what_is_still_long_is_paged():
    skills = giving(ORDERS)
    more = told(skills)["more"]
    assert told(skills, "read_result", more | {"query": "items[?id > `197`].id"})["value"] == [198, 199]
    found = pages(skills, told(skills, "read_result", {"id": more["id"], "query": "items[].text"}))
    assert sum(len(page["value"]) for page in found) == 200


@pytest.mark.parametrize(
    "wrong",
    [
        {"at": "99"},
        {"at": "0.5"},
        {"at": "next"},
        {"query": "items[?"},
        {"query": "length(total)"},
        {"query": "items[?id > 'a'] | items[::0]" + "|"},
        {"query": "[@,@]|" * 100 + "@"},
        {"query": "to_string([@])|" * 60 + "@"},
        {"query": "join(to_string(@), items[].text)"},
        {"query": "(" * 999},
    ],
    ids=lambda wrong: str(wrong)[:30],
)
def test_a_wrong_position_or_query_is_refused(wrong):
    skills = giving(ORDERS)
    assert told(skills, "read_result", told(skills)["more"] | wrong)["error"]["code"] == "invalid_arguments"


def test_only_its_caller_reads_it_and_only_for_an_hour(monkeypatch):
    skills = giving(ORDERS)
    more = told(skills)["more"]
    for other in (Context(user="wang", tenant="acme"), Context(user="li", tenant="other"), Context()):
        assert told(skills, "read_result", more, other)["error"]["code"] == "not_found"
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    assert told(skills, "read_result", more)["error"]["code"] == "not_found"


def test_a_replay_and_a_summary_are_paged_too():
    skills = giving(ORDERS, effect="write", summary=lambda orders: orders["items"], say=lambda _: "Done.")
    first, again = (told(skills, key="k") for _ in range(2))
    assert first == again and first["message"] == "Done."
    assert sum(len(page.get("value", page.get("summary"))) for page in pages(skills, again)) == 200


def test_what_is_kept_holds_no_secret_and_no_sensitive_argument():
    learn("sk-on-a-later-page")

    @skill(effect="read")
    def log(pin: Annotated[str, Sensitive]) -> str:
        """Log."""
        return "line\n" * 9000 + f"sk-on-a-later-page {pin}"

    with SkillSet([log, read_result]) as skills:
        assert pages(skills, told(skills, "log", {"pin": "73914628"}))[-1]["value"].endswith("[redacted] 73914628")
    assert not any(b"73914628" in file.read_bytes() for file in Path(".surehand").iterdir())


def test_where_it_cannot_be_kept_it_is_cut_as_without(monkeypatch, caplog):
    Path("file").touch()
    assert "after-199" not in str(page := told(giving(ORDERS, "sqlite:///file/store.db"))) and "more" not in page
    assert "cannot be kept" in caplog.text
    monkeypatch.setattr(paging, "MOST_CHARACTERS", 20_000)
    assert "more" not in told(giving(ORDERS))


def test_it_stays_one_skill_through_merging_and_filtering():
    skills = giving(1, tags="a")
    skills.merge(giving(ORDERS, tags="b"), prefix="shop")
    assert [each.name for each in skills.filter("b")] == ["read_result", "shop_probe"]
    assert "more" in told(skills.filter("b"), "shop_probe")


def test_a_view_with_it_follows_the_set_and_leaves_it_alone():
    code = 'from surehand import skill\n@skill\ndef {}():\n    "Do."\n'
    skills = SkillSet.load(write({"a.py": code.format("first")}))
    view = skills.with_read_result()
    write({"b.py": code.format("second")})
    assert view.reload() and view.revision == skills.revision
    assert [each.name for each in view] == [*(each.name for each in skills), "read_result"]
    assert len(skills) == 2


LONG = st.builds(lambda piece, times: piece * times, st.text('a 货"\n\x01', max_size=3), st.integers(0, 150))
VALUES = st.recursive(
    st.none() | st.integers() | LONG,
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text("abc", max_size=9), inner, max_size=5),
    max_leaves=15,
)


def joined(before, after, position):
    """Two pages as one. `position` is where the second began."""
    if isinstance(before, str):
        return before + after
    if len(position) == 1:
        return before + after if isinstance(before, list) else before | after
    if isinstance(before, list):
        return [*before[:-1], joined(before[-1], after[0], position[1:]), *after[1:]]
    key = next(iter(after))
    return before | after | {key: joined(before[key], after[key], position[1:])}


def depth(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(depth, inner), default=0)


@given(VALUES.filter(lambda value: depth(value) <= 6), st.integers(220, 900))
def test_pages_fit_and_make_up_the_value(value, room):
    page = page_of(value, [], room)
    whole = page.value
    while True:
        assert len(dumps(page.value)) <= room
        if (position := page.next) is None:
            break
        page = page_of(value, position, room)
        whole = joined(whole, page.value, position)
    assert whole == value


def test_what_is_too_deep_to_page_by_its_shape_comes_as_json_text():
    value = {"k" * 3000: ["x" * 3000]}
    skills = giving(value, budget=1000)
    assert json.loads("".join(page["value"] for page in pages(skills, told(skills)))) == value
