"""Skills that look as if they should declare `untrusted` or `targets`."""

import re
from collections.abc import Iterator
from typing import Any

from surehand.checks.lint.rules import Finding
from surehand.checks.lint.subject import Subject
from surehand.core.skill import Skill, property_names
from surehand.provenance.results import fields_of
from surehand.text import listing, show

_READS = re.compile(
    r"\b(?:fetch|get|read|list|search|browse|download|scrape|crawl|open|load|retrieve|check|find|show)(?:e?s)?\b"
    r"|读|查|搜|获取|抓取|下载|浏览|列出|打开"
)
_OUTSIDE_TEXT = re.compile(
    r"\b(?:web(?: ?pages?| ?sites?)?|url|internet|inbox|mailbox|(?:e-?)?mails|(?:an?|the|read|get) e-?mail(?! address)"
    r"|messages|comments|reviews|tweets|posts|tickets|issues|rss|news)\b"
    r"|网页|网站|网址|上网|邮件|收件箱|留言|评论|评价|聊天记录|工单|帖子|新闻"
)
_DESTINATION = re.compile(
    r"(?:^| )(?:b?cc|recipients?|e?mails?|address(?:es)?|urls?|uri|link|webhook|channel|phone|iban|payee|account"
    r"|attendees|participants|destination)(?: id| number)?$|^to$|收件人|收款|邮箱|网址|链接|账号|手机号"
)
_LINK = re.compile(r"(?:^| )(?:urls?|uri|link)$|网址|链接")


def about_labels(subject: Subject, *, set_has_untrusted: bool) -> Iterator[Finding]:
    """Labels that seem to be missing, and fields that a result cannot have."""
    skill = subject.skill
    if skill.workflow:  # Its steps carry the labels.
        return
    is_read = skill.effect == "read"
    if is_read and not skill.untrusted and (words := _outside_text(skill)):
        yield subject.finding("SH305", f"It seems to read what outsiders write ({show(words)}), but is not untrusted.")
    if skill.targets is not None:
        return
    pattern = _LINK if is_read else _DESTINATION
    likely = [name for name in skill.schema.get("properties", ()) if pattern.search(_spaced(name))]
    if set_has_untrusted and not is_read:
        hint = f" {listing(likely)} may be among them." if likely else ""
        message = f"It declares no targets, so once untrusted text has been read, every call needs approval.{hint}"
        yield subject.finding("SH306", message)
    elif likely:
        yield subject.finding("SH305", f"{listing(likely)} may say where a call goes, but it declares no targets.")


def about_untrusted(subject: Subject, loaded: Skill) -> Iterator[Finding]:
    """A misspelt field would be trusted. So would all of the result, in a process that has not imported the code."""
    if loaded.untrusted and not subject.skill.untrusted:
        yield subject.finding("SH301", "The code says that its result is untrusted, and the manifest does not.")
    schema = loaded.output.schema if isinstance(loaded.untrusted, tuple) and loaded.output else None
    if schema and isinstance(loaded.untrusted, tuple) and not _has_free_fields(schema):
        for name in loaded.untrusted:
            if fields_of([name]).isdisjoint(property_names(schema)):
                yield subject.finding("SH307", f"The result has no field {show(name)}.", "untrusted")


def _outside_text(skill: Skill) -> str | None:
    text = f"{_spaced(skill.name)}. {skill.description.splitlines()[0].lower()}"
    found = _OUTSIDE_TEXT.search(text) if _READS.search(text) else None
    return found[0] if found else None


def _spaced(name: str) -> str:
    return re.sub(r"[_.-]|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _has_free_fields(schema: Any) -> bool:
    """Whether some part of the value may have fields that the schema does not list."""
    if isinstance(schema, list):
        return any(map(_has_free_fields, schema))
    if not isinstance(schema, dict):
        return False
    is_map = schema.get("type") == "object" and ("properties" not in schema or schema.get("additionalProperties"))
    return bool(is_map) or schema.keys() <= {"title"} or any(map(_has_free_fields, schema.values()))
