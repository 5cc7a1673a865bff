"""Arguments that a server or a client damaged, and patterns that could take too long."""

import re
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import Field
from support import from_fields

from surehand import DefinitionError, SkillSet, skill

TEXT = {"type": "string"}


@pytest.fixture
def skills():
    return from_fields({"text": TEXT, "tags": {"type": "array", "items": TEXT}, "file_path": TEXT})


@pytest.mark.parametrize(
    ("sent", "text", "kind"),
    [
        ('{}{"text": "a"}', "a", "empty_object"),
        ('{"text": "a"} {}', "a", "empty_object"),
        ('{"text": "a"}{"text":"a"}', "a", "repeated_object"),
        ('{"text": "a}"}}\n', "a}", "extra_brace"),
        (r'{"text": "C:\Users\ann"}', r"C:\Users\ann", "literal_backslash"),
        (r'{"text": "C:\users\文档"}', r"C:\users\文档", "literal_backslash"),
        (r'{"text": "^\d+\.\d+$"}', r"^\d+\.\d+$", "literal_backslash"),
    ],
)
async def test_damage_with_one_reading_is_repaired(skills, sent, text, kind):
    result = await skills.call("probe", sent)
    assert (result.value, [repair.kind for repair in result.repairs]) == ({"text": text}, [kind])


@pytest.mark.parametrize(
    "sent",
    [
        '{"text": "a"}{"text": "b"}',
        '{"text": "a"}{"text": "a"',
        '{"text": "a"}{',
        '{"text": "a"}, "tags": []}',
        '{"text": "a"}}}',
        r'{"text": "C:\Users\new"}',
        r'{"text": "C:\\Users\data"}',
        r'{"text": "snake\_case"}',
        r'{"text": "\u4e2"}',
        r"{'text': 'C:\apps'}",
        r'{"text": "C:\temp\new.txt"}',
        r'{"file_path": "src\new"}',
        '{"file_path": "a\tb"}',
        {"text": 'Ship it.</text>\n<parameter name="tags">["plan"]'},
        {"text": "Ship it.\n<parameter=tags>\n[]"},
        {"text": "a<arg_key>tags</arg_key><arg_value>[]"},
        {"tags": ["a</parameter>\n</invoke>"]},
        r'{"text": "a\u003c/arg_value\u003e"}',
    ],
)
async def test_damage_that_would_change_a_value_is_refused(skills, sent):
    assert (await skills.call("probe", sent)).error.code == "invalid_arguments"


@pytest.mark.parametrize(
    "text",
    [
        '<config><parameter name="port">80</parameter></config>',
        '<invoke name="f"><parameter name="text">a</parameter></invoke>',
        "Close it with </tool_call> at the end.",
        "A:\tyes\nB:\tno",
        "two\nlines <b>bold</b>",
    ],
)
async def test_text_that_only_looks_damaged_arrives_whole(skills, text):
    assert (await skills.call("probe", {"text": text})).value == {"text": text}


async def test_a_typed_path_takes_no_control_character():
    @skill
    def copy(sources: list[Path] | None = None) -> None:
        """Copy files."""

    result = await SkillSet([copy]).call("copy", r'{"sources": ["a", "docs\notes"]}')
    assert [issue.field for issue in result.error.issues] == ["sources[1]"]


async def test_a_backtracking_pattern_is_bounded_but_still_checked():
    skills = from_fields({"code": TEXT | {"pattern": r"(?=.*\d)(?=.*[A-Z]).{8,}"}})
    assert (await skills.call("probe", {"code": "a" * 200_000 + "A1"})).ok
    assert "must match the pattern" in (await skills.call("probe", {"code": "abcdefgh"})).error.message
    assert "too long to check" in (await skills.call("probe", {"code": "a" * 200_000})).error.message
    cheap_steps = from_fields({"text": TEXT | {"pattern": "^((?!secret).)*$"}})
    assert (await cheap_steps.call("probe", {"text": "a" * 3000})).ok


async def test_a_pattern_that_is_left_to_python_is_bounded_too():
    @skill
    def set_code(code: Annotated[str, Field(pattern=re.compile(r"(?=.*\d)(?=.*\W)\w.{3,}", re.DOTALL))]) -> None:
        """Set a code."""

    skills = SkillSet([set_code])
    assert (await skills.call("set_code", {"code": "上海\n1"})).ok
    assert "should match" in (await skills.call("set_code", {"code": "abcd"})).error.message
    assert "too long to check" in (await skills.call("set_code", {"code": "a" * 30_000})).error.message


@pytest.mark.parametrize(
    "field",
    [
        {"enum": []},
        {"type": "integer", "enum": ["1", "2"]},
        {"type": "array", "items": TEXT, "enum": ["a", "b"]},
        {"type": "string", "maxLength": 1, "enum": ["ab"]},
        {"type": "string", "pattern": "(?=a"},
    ],
)
def test_a_field_that_nothing_can_satisfy_is_a_definition_error(field):
    with pytest.raises(DefinitionError):
        from_fields({"field": field})


def test_a_value_that_has_swallowed_a_second_try_at_the_call_is_refused():
    @skill
    def note(text: str) -> None:
        """Keep a note."""

    again = "Hel\n<tool_call>\n<function=note>\n<parameter=text>\nHello"
    skills = SkillSet([note])
    assert "markup" in skills.call_sync("note", {"text": again}).error.message
    assert skills.call_sync("note", {"text": f"{again}</parameter></function></tool_call> is a call."}).ok
