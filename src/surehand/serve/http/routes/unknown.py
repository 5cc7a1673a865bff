"""`/unknown`: the writes whose outcome nobody knows."""

from dataclasses import asdict, dataclass
from typing import Any

from pydantic import StrictBool

from surehand.core.output import Output
from surehand.errors import DefinitionError, SkillError
from surehand.runtime.threads import in_thread
from surehand.schema.canonical import Schema
from surehand.serve.http.callers import OPERATOR
from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Fields, Resource
from surehand.serve.http.visit import Visit
from surehand.store.entries import UnknownCall
from surehand.text import show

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
    calls = await _visible(visit)

    def describe(call: UnknownCall) -> UnknownWrite:
        output = _output_of(visit, call.skill)
        return UnknownWrite(**asdict(call), result_schema=output.schema if output else None)

    return await in_thread(lambda: [describe(call) for call in calls])


@resource.route("POST", "/unknown/{call_id}/settle", role=OPERATOR, body=Finding, gives=dict[str, bool])
async def settle(visit: Visit, call_id: str, body: Finding) -> dict[str, bool]:
    """Say what became of a write. One that is still running cannot be settled as not having happened."""
    missing = Problem("not_found", f"No write with an unknown outcome has the call id {show(call_id)}.")
    call = next((each for each in await _visible(visit) if each.call_id == call_id), None)
    if call is None:
        raise missing
    value = body.model_dump(mode="json")["value"]  # Without NaN, which the parser takes and JSON does not have.
    output = await in_thread(lambda: _output_of(visit, call.skill))
    if body.happened and output and (mismatch := output.mismatch(value)):
        raise Problem("invalid_arguments", f"This is not a result of {call.skill}. {mismatch}")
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


def _output_of(visit: Visit, name: str) -> Output | None:
    """None if the result type is not declared or cannot be known here. It may have to import a folder's code."""
    try:
        return visit.skills[name].loaded().output
    except (KeyError, DefinitionError):
        return None


async def _visible(visit: Visit) -> list[UnknownCall]:
    calls = await visit.stored(lambda store: store.keys.unknown())
    return [call for call in calls if visit.sees(call.user, call.tenant)]
