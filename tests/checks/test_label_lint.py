"""Lint names the skills that look as if they should declare labels."""

import pytest
from pydantic import BaseModel
from support import echo

from surehand import Skill, SkillSet
from surehand.checks.lint import Choices, lint


class Mail(BaseModel):
    body: str


def made(name, description, *fields, **options):
    parameters = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
    return Skill.from_schema(name=name, description=description, parameters=parameters, handler=echo, **options)


def found(*skills):
    return [(each.skill, each.code) for each in lint(SkillSet(skills), Choices(select=["SH305", "SH306", "SH307"]))]


@pytest.mark.parametrize(
    ("name", "description", "fields", "effect", "is_named"),
    [
        ("get_page", "Fetch a web page.", (), "read", True),
        ("unread", "列出收件箱里的新邮件。", (), "read", True),
        ("probe", "Give the size of a file.", ("fileUrl",), "read", True),
        ("send", "Send a mail.", ("to", "body"), "write", True),
        ("pay", "付款。", ("收款账户",), "write", True),
        ("find_contact", "Find the email address of a colleague.", ("email",), "read", False),
        ("book", "Book a table.", ("seats", "total"), "write", False),
    ],
)
def test_a_missing_label(name, description, fields, effect, is_named):
    unlabelled = made(name, description, *fields, effect=effect)
    assert found(unlabelled) == [(name, "SH305")] * is_named
    assert not found(unlabelled.with_options(untrusted=True, targets=[]))


def test_beside_an_untrusted_skill_every_write_should_declare_its_targets():
    inbox = made("inbox", "Read the mail.", effect="read", untrusted="body", output_model=list[Mail])
    assert found(inbox, made("book", "Book a table.", "seats")) == [("book", "SH306")]
    assert found(inbox.with_options(untrusted="bdy")) == [("inbox", "SH307")]
    assert not found(inbox.with_options(untrusted="bdy", output_model=dict))
