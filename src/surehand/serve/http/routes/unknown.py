"""`/unknown`: the keyed writes whose outcome nobody knows."""

from typing import Any

from pydantic import StrictBool

from surehand.serve.http.callers import OPERATOR
from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Fields, Resource
from surehand.serve.http.visit import Visit
from surehand.store.entries import UnknownCall
from surehand.text import show

resource = Resource("unknown outcomes")


class Finding(Fields):
    happened: StrictBool
    """What the person found. If false, the key is free and a repeat runs."""
    value: Any = None
    """What repeats of a write that happened get."""


@resource.route("GET", "/unknown", gives=list[UnknownCall])
async def list_unknown(visit: Visit) -> list[UnknownCall]:
    """List the caller's writes in doubt, oldest first. An operator sees everybody's."""
    return [call for call in await visit.stored(lambda store: store.keys.unknown()) if visit.sees(call.user)]


@resource.route("POST", "/unknown/{call_id}/settle", role=OPERATOR, body=Finding, gives=dict[str, bool])
async def settle(visit: Visit, call_id: str, body: Finding) -> dict[str, bool]:
    """Say what became of a write."""
    value = body.model_dump(mode="json")["value"]  # Without NaN, which the parser takes and JSON does not have.
    if not await visit.stored(lambda store: store.keys.settle(call_id, happened=body.happened, value=value)):
        raise Problem("not_found", f"No write with an unknown outcome has the call id {show(call_id)}.")
    return {"ok": True}
