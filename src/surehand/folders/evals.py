"""Eval sets: the files in a skill's `evals/` folder, in our format or as Agent Skills trigger evals."""

import os
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from surehand.core.context import Context
from surehand.folders.documents import Document
from surehand.folders.formats import check_format

ANY: Any = object()
_SETTING = ("now", "timezone", "user", "tenant", "roles")


@dataclass(frozen=True, slots=True)
class Case:
    """What a user says, and what must come of the last turn.

    Attributes:
        skill: None if nothing may be called.
        arguments: Those that are looked at.
        result: The value, or `ANY`.
        avoid: With no `skill`, the only one that must not be called.
        is_trigger: Whether it is an Agent Skills trigger eval.
    """

    file: str
    line: int
    name: str
    turns: tuple[str, ...]
    context: Context
    skill: str | None
    arguments: dict[str, Any]
    result: Any = ANY
    avoid: str | None = None
    is_trigger: bool = False


def read_cases(file: str | os.PathLike[str], own_skill: str | None = None) -> list[Case]:
    """The cases of a file. Those that name no skill expect `own_skill`."""
    document = Document(file)
    if isinstance(document.data, list) and _are_triggers(document):
        return [_trigger(document, at, own_skill) for at in range(len(document.data))]
    cases = document.data.get("cases") if isinstance(document.data, dict) else None
    for part in (document.data, *(cases if isinstance(cases, list) else ())):
        document.as_text(part, "name", "request", "conversation", "user", "tenant", "roles")
        document.refuse_wide_commas(part, "roles")
    check_format(document, "evals")
    return [_case(document, at, own_skill) for at in range(len(document.data["cases"]))]


def _are_triggers(document: Document) -> bool:
    return document.file.endswith(".json") or any(isinstance(each, dict) and "query" in each for each in document.data)


def _trigger(document: Document, at: int, own_skill: str | None) -> Case:
    """Other keys, such as notes, are passed over."""
    item = document.data[at] if isinstance(document.data[at], dict) else {}
    document.as_text(item, "query")
    query, should = item.get("query"), item.get("should_trigger")
    if not isinstance(query, str) or not query.strip():
        raise document.problem("A trigger eval needs a query, as text.", at)
    if not isinstance(should, bool):
        raise document.problem("should_trigger must be true or false, with no quotes.", at, "should_trigger")
    if own_skill is None:
        raise document.problem("Trigger evals name no skill. Put them in a skill's evals/, or call the file after it.")
    skill, avoid = (own_skill, None) if should else (None, own_skill)
    return Case(document.file, document.line(at), query, (query,), Context(), skill, {}, ANY, avoid, True)


def _case(document: Document, at: int, own_skill: str | None) -> Case:
    case = document.data["cases"][at]
    if ("request" in case) == ("conversation" in case):
        raise document.problem("A case needs either a request or a conversation.", "cases", at)
    turns = tuple(case.get("conversation") or [case["request"]])
    expect: dict[str, Any] = {"skill": None} if case["expect"] == "nothing" else {"skill": own_skill} | case["expect"]
    if case["expect"] != "nothing" and expect["skill"] is None:
        raise document.problem("Say which skill is expected.", "cases", at, "expect")
    setting = {name: part[name] for part in (document.data, case) for name in _SETTING if name in part}
    try:
        now = datetime.fromisoformat(setting.pop("now")) if "now" in setting else None
        context = Context(**setting, now=now)
    except ValueError as error:
        raise document.problem(f"The clock or the zone cannot be read: {error}", "cases", at) from None
    name, line = case.get("name", " / ".join(turns)), document.line("cases", at)
    return Case(
        document.file,
        line,
        name,
        turns,
        context,
        expect["skill"],
        expect.get("arguments", {}),
        expect.get("result", ANY),
    )
