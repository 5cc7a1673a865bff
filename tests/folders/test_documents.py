import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import write

from surehand.folders.documents import Document
from surehand.folders.problems import FileProblem

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters(exclude_categories=["C", "Zl", "Zp"])),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc 天:", max_size=5), inner),
    max_leaves=10,
)


@given(VALUES, st.booleans())
def test_json_and_quoted_yaml_read_as_they_were_written(value, escaped):
    assert Document("a.json", json.dumps(value, ensure_ascii=escaped, indent="\t")).data == value
    assert Document("a.yaml", yaml.safe_dump(json.dumps(value))).data == json.dumps(value)


def test_only_what_every_yaml_agrees_on_is_not_text():
    read = Document("a.yaml", "[NO, on, 010, 12:30, 2027-01-01, 1_000, .inf, !!str 5, '7', 7, -1.5, 1e3, true, ~]").data
    assert read == ["NO", "on", "010", "12:30", "2027-01-01", "1_000", ".inf", "5", "7", 7, -1.5, 1000.0, True, None]


def test_aliases_and_merges():
    document = Document("a.yaml", "a: &a {x: 1.10, y: 2}\nb:\n  <<: *a\n  y: 3\n---\n")
    document.as_text(document.data["b"], "x")
    assert document.data == {"a": {"x": 1.1, "y": 2}, "b": {"x": "1.10", "y": 3}}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(70))


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("a: 1\nb: 2\na: 3", 3, "stands twice"),
        ("a: 1\nb: Use when: it rains", 2, "Quote a value that holds a colon"),
        ("a:\n\tb: 1", 2, "spaces, not tabs"),
        ("a: 1\nb：2\nc: 3", 3, "not with ："),
        ("a:\n  - {city}天气", 2, "must be quoted"),
        ("a: !!python/object/apply:os.getcwd []", 1, "tag"),
        ("a: &a [*a]", 1, "no anchor"),
        ("a: 1\n---\nb: 2", 3, "second YAML document"),
        ("a: 1\nb: 天气\n".encode("gbk"), 2, "Save it as UTF-8"),
        (BOMB, 11, "aliases written out"),
        (TOWER, 64, "64 levels"),
        ("[" * 500_000, 1, "64 levels|nesting depth"),
        ("#" * 2**20 + "\n", 1, "larger than 1 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_names_the_line_and_the_cause(content, line, cause):
    write({"a.yaml": content}, ".")
    with pytest.raises(FileProblem, match=cause) as caught:
        Document("a.yaml")
    assert (caught.value.file, caught.value.line) == ("a.yaml", line)
