"""Eval sets: the YAML files in a skill's `evals/` folder."""

import os
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from surehand.core.context import Context
from surehand.folders.documents import Document
from surehand.folders.formats import check_format

ANY: Any = object()
_SETTING = ("now", "timezone", "user", "roles")


@dataclass(frozen=True, slots=True)
class Case:
    """What a user says, and what must come of the last turn.

    Attributes:
        skill: None if nothing may be called.
        arguments: Those that are looked at.
        result: The value, or `ANY`.
    """

    file: str
    line: int
    name: str
    turns: tuple[str, ...]
    context: Context
    skill: str | None
    arguments: dict[str, Any]
    result: Any = ANY


def read_cases(file: str | os.PathLike[str], own_skill: str | None = None) -> list[Case]:
    """The cases of a file. Those that name no skill expect `own_skill`."""
    document = Document(file)
    cases = document.data.get("cases") if isinstance(document.data, dict) else None
    for part in (document.data, *(cases if isinstance(cases, list) else ())):
        document.as_text(part, "name", "request", "conversation", "user", "roles")
    check_format(document, "evals")
    return [_case(document, at, own_skill) for at in range(len(document.data["cases"]))]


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
