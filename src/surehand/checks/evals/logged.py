"""A logged call, as a case."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from surehand.arguments.masking import MASKED
from surehand.checks.evals.cases import home_of
from surehand.checks.evals.saved import write
from surehand.core.context import Context
from surehand.core.skill import Skill
from surehand.errors import DefinitionError
from surehand.schema.shape import Shape
from surehand.secrets.redaction import MASK, redact
from surehand.skillset import SkillSet
from surehand.store.records import Filter
from surehand.text import did_you_mean, dumps

Record = dict[str, Any]
_MOST_EARLIER = 4
_MOST_RECORDS = 1000
_LEFT_OUT = (MASKED, MASK, "left out)")


class _Dumper(yaml.SafeDumper):
    """Also quotes the texts that only YAML 1.2 reads as numbers, such as 1e3."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?$"), None)


def add_case(
    skills: SkillSet, id: str, context: Context, request: str | None, expect: str | None, folder: Path | None
) -> Path:
    """Write a file with one case, and return it. Raises `DefinitionError`.

    Args:
        id: A call's id, or an agent's trace.
        context: Gives the zone and the roles, which a record does not keep.
        expect: The skill that should have been called, or `nothing`, if that is not what happened.
    """
    call, trace = _find(skills, id)
    first = next((record for record in trace if record.get("turn")), call)
    assert first is not None
    turns = [request] if request else _conversation(skills, first)
    name = expect or (call["skill"] if call else "nothing")
    if name != "nothing" and name not in skills:
        hint = did_you_mean(name, (each.name for each in skills))
        raise DefinitionError(f"There is no skill called {name!r}.{hint} Say what is right with --expect.")
    skill = None if name == "nothing" else skills[name]
    case: Record = {"request": redact(turns[0])} if len(turns) == 1 else {"conversation": turns}
    case["now"] = datetime.fromisoformat(first["timestamp"]).astimezone(context.zone).isoformat(timespec="seconds")
    if zone := getattr(context.zone, "key", None):
        case["timezone"] = zone
    if roles := list(context.roles or (skill.roles[:1] if skill else ())):
        case["roles"] = roles
    case["expect"] = {"skill": skill.name} | _arguments(skill, call) if skill else "nothing"
    near = skill or (skills[call["skill"]] if call and call["skill"] in skills else None)
    file = (folder or _folder(skills, near)) / f"logged-{re.sub(r'[^0-9A-Za-z-]', '_', id)}.yaml"
    if file.exists():
        raise DefinitionError(f"{file} exists already.")
    write(file, yaml.dump({"cases": [case]}, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120))
    return file


def _find(skills: SkillSet, id: str) -> tuple[Record | None, list[Record]]:
    """The call, and all the records of its trace. Of a trace, the call is the first that was not refused."""
    found = _records(skills, Filter(id=id))
    if not found:
        raise DefinitionError(f"No call or trace {id!r} is on record. See `surehand logs`.")
    trace = _records(skills, Filter(id=found[0]["trace_id"]))
    calls = [each for each in trace if not each.get("turn") and not each["parent_id"]]
    calls = [each for each in calls if each["skill"] not in ("search_skills", "call_skill") or each["skill"] in skills]
    named = [each for each in found if each["call_id"] == id and not each.get("turn")]
    if named and named[0]["parent_id"]:
        raise DefinitionError(f"A skill made this call, and no user asked for it. Take {named[0]['trace_id']}.")
    calls.sort(key=lambda each: (each["call_id"] != id, not isinstance(each["arguments"], dict)))
    return next(iter(calls), None), trace


def _conversation(skills: SkillSet, first: Record) -> list[str]:
    """A follow-up means nothing without the requests before it."""
    if not first.get("turn", {}).get("request"):
        raise DefinitionError("The log does not have the user's words. Give them with --request.")
    earlier = [
        each["turn"]["request"]
        for each in _records(skills, Filter(skill=first["skill"], user=first["user"]))
        if first["session_id"] and (each["session_id"], each["user"]) == (first["session_id"], first["user"])
        if each.get("tenant") == first.get("tenant")
        if each["timestamp"] < first["timestamp"] and each.get("turn", {}).get("request")
    ]
    turns = [*earlier[-_MOST_EARLIER:], first["turn"]["request"]]
    if any(len(text) > 1000 for text in turns):
        raise DefinitionError("The log has only the start of the user's words. Give them with --request.")
    return turns


def _records(skills: SkillSet, wanted: Filter) -> list[Record]:
    return list(skills.store.records.find(wanted, limit=_MOST_RECORDS).values()) if skills.store.exists else []


def _arguments(skill: Skill, call: Record | None) -> Record:
    """Without defaults, which nobody chose, and without what the log has masked or cut."""
    if not call or call["skill"] != skill.name or not isinstance(call["arguments"], dict):
        return {}
    defaults = Shape(skill.schema).defaults
    kept = {
        name: value
        for name, value in call["arguments"].items()
        if value != defaults.get(name) and not any(mark in dumps(value) for mark in _LEFT_OUT)
    }
    return {"arguments": kept} if kept else {}


def _folder(skills: SkillSet, skill: Skill | None) -> Path:
    homes = (home_of(each) for each in ([skill] if skill else skills))
    own = [home for home in homes if home and "site-packages" not in home.parts]
    own = [home for home in own if not home.is_relative_to(Path(__file__).parents[2])]
    if not own:
        raise DefinitionError("The skill has no folder in this project. Name one with --to.")
    return own[0] / "evals"
