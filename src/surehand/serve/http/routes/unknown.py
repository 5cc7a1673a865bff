"""`/unknown`: the writes whose outcome nobody knows."""

from dataclasses import asdict, dataclass
from typing import Any

from jsonschema_rs import Draft202012Validator
from pydantic import StrictBool

from surehand.errors import DefinitionError, SkillError
from surehand.runtime.threads import in_thread
from surehand.schema.canonical import Schema
from surehand.serve.http.callers import OPERATOR
from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Fields, Resource
from surehand.serve.http.visit import Visit
from surehand.store.entries import UnknownCall
from surehand.text import clip, field_name, show

resource = Resource("unknown outcomes")


@dataclass(frozen=True, slots=True)
class UnknownWrite(UnknownCall):
    """A write that may or may not have happened. `result_schema` is what the value to settle it with must fit."""

    result_schema: Schema | None = None


class Finding(Fields):
    happened: StrictBool
    """What the person found. If false, the key is free and a repeat runs."""
    value: Any = None
    """What repeats of a write that happened get. It must fit the skill's result type."""


@resource.route("GET", "/unknown", gives=list[UnknownWrite])
async def list_unknown(visit: Visit) -> list[UnknownWrite]:
    """List the caller's writes in doubt, oldest first. An operator sees the tenant's."""
    found = await visit.stored(lambda store: store.keys.unknown())
    calls = [call for call in found if visit.sees(call.user, call.tenant)]
    schemas = await in_thread(lambda: {name: _result_schema(visit, name) for name in {call.skill for call in calls}})
    return [UnknownWrite(**asdict(call), result_schema=schemas[call.skill]) for call in calls]


@resource.route("POST", "/unknown/{call_id}/settle", role=OPERATOR, body=Finding, gives=dict[str, bool])
async def settle(visit: Visit, call_id: str, body: Finding) -> dict[str, bool]:
    """Say what became of a write. One that is still running cannot be settled as not having happened."""
    missing = Problem("not_found", f"No write with an unknown outcome has the call id {show(call_id)}.")
    call = next((each for each in await list_unknown(visit) if each.call_id == call_id), None)
    if call is None:
        raise missing
    value = body.model_dump(mode="json")["value"]  # Without NaN, which the parser takes and JSON does not have.
    if body.happened and call.result_schema:
        _check(value, call.result_schema, call.skill)
    user = visit.caller.user
    await visit.stored(lambda store: store.recorder.flush())  # Settling updates the call's record.
    try:
        if not await visit.stored(
            lambda store: store.keys.settle(call_id, happened=body.happened, value=value, by=user)
        ):
            raise missing
    except SkillError as error:
        raise Problem(error.code, error.message) from None
    return {"ok": True}


def _result_schema(visit: Visit, name: str) -> Schema | None:
    """None if the type is not declared or cannot be known here. It may have to import a folder's code."""
    try:
        output = visit.skills[name].loaded().output
    except (KeyError, DefinitionError):
        return None
    return output.schema if output else None


def _check(value: Any, schema: Schema, skill: str) -> None:
    for error in Draft202012Validator(schema, offline=True).iter_errors(value):
        place = field_name(("value", *error.instance_path))
        raise Problem("invalid_arguments", f"This is not a result of {skill}. {place}: {clip(error.message, 300)}.")
