"""A call's arguments and outcome in the forms in which they are compared, shown and stored."""

import json
from dataclasses import asdict, astuple
from typing import Any

from surehand.arguments.fingerprint import Fingerprint, fingerprint
from surehand.arguments.masking import mask, may_be_sensitive
from surehand.arguments.settle import with_defaults
from surehand.calling.call import Call
from surehand.calling.faults import sensitive_in
from surehand.calling.stages.access import run_guards
from surehand.core.budget import trimmed
from surehand.core.outcome import from_stored, to_stored
from surehand.core.result import Failure, Repair, Result
from surehand.ledger.entry import Blinded, Entry, Kind, Sealed
from surehand.secrets.redaction import held_in, hold, redact, redact_data, redact_json
from surehand.store.base import storable
from surehand.text import dumps

JOB_AT, JOB_CRON = "(job at)", "(job cron)"
"""A job's time stands among the values of its submission. So a key and an approval are bound to it too."""


def fingerprint_of(call: Call, *scope: Any) -> Fingerprint:
    """The hashes of the call's values, bound to the caller and the skill."""
    assert call.values is not None
    found = fingerprint(call.route.reader.shape, call.values, call.repairs, call.context.owner, call.name, *scope)
    return Fingerprint(*map(Blinded, found)) if is_private(call) else found


def is_private(call: Call) -> bool:
    """Whether a sensitive value may be among the call's arguments."""
    return call.route.is_sensitive or bool(sensitive_in(call.parent).secrets)


def shown_arguments(call: Call, *, items: int | None = None) -> dict[str, Any]:
    """The checked arguments with their defaults, masked and redacted.

    Args:
        items: If they are large, show only so many items of each list.
    """
    shape = call.route.reader.shape
    values = trimmed(call.values, items) if items and call.is_large else call.values
    values = with_defaults(shape, values)
    if may_be_sensitive(shape, values):
        values = call.skill.program.shown(values) if call.skill.program else mask(shape, values, [])
    shown: dict[str, Any] = redact_data(values)
    return dict(sensitive_in(call.parent).data(shown)) if call.parent else shown


def protected(call: Call, text: str) -> str:
    """JSON that must be stored whole, marked for encryption if it may hold a sensitive argument or a secret."""
    return Sealed(text) if sensitive_in(call).secrets or redact_json(text) != text else text


def entry_for(call: Call, kind: Kind) -> Entry:
    """The ledger's entry for a call with no key."""
    context = call.context
    said, meant = fingerprint_of(call)
    return Entry(
        id=call.id,
        call_id=call.id,
        skill=call.name,
        kind=kind,
        said=said,
        meant=meant,
        user_id=context.user and storable(redact(context.user)),
        tenant=context.tenant and storable(context.tenant),
        trace_id=storable(call.terms.trace_id or call.root.id),
        arguments="{}" if kind == "submission" else dumps(shown_arguments(call, items=100)),
        reading=protected(call, write_reading(call)) if kind == "workflow" and said != meant else None,
        run=call.id if kind == "workflow" else None,
        scope=call.route.identity,
    )


def kind_of(call: Call) -> Kind:
    if call.submits:
        return "submission"
    return "workflow" if call.skill.workflow else call.skill.effect


# The arguments as first read. A repeat goes on with those, since "in 2 hours" has moved in the meantime.


def write_reading(call: Call) -> str:
    """JSON that is neither masked nor redacted."""
    return dumps({"values": call.values, "repairs": [astuple(repair) for repair in call.repairs]})


def restore_repairs(call: Call, reading: str) -> None:
    """Have the result tell how a time was first read."""
    call.repairs[:] = [Repair(*repair) for repair in json.loads(reading)["repairs"]]


async def restore_reading(call: Call, reading: str) -> Result | None:
    """Give the call its first values, and check them again. Returns the refusal, if they no longer pass."""
    restore_repairs(call, reading)
    first = json.loads(reading)["values"]
    if first == call.values:
        return None
    own = call.route.reader.read(dumps(without_job_time(first)), call.context, [])
    call.values = first | own
    call.inputs = call.route.reader.convert(own)
    return await run_guards(call)


def without_job_time(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in (JOB_AT, JOB_CRON)}


# The outcome


def write_outcome(call: Call, result: Result) -> str:
    """A result as it is stored. If middleware changed it, a replay must feed the middleware what it was fed before."""
    if result.error:
        return protected(call, dumps({"error": asdict(result.error)}))
    is_step = bool(call.parent and call.parent.run)  # The next step must not act on "[redacted]".
    stored = to_stored(result, whole=is_step)
    before = call.proceeded
    if before and before.ok and (inner := to_stored(before, whole=is_step)) != stored:
        stored["inner"] = inner
    stored["repairs"] = [redact_data(list(astuple(repair))) for repair in call.repairs]
    whole = stored.get("whole", "") + stored.get("inner", {}).get("whole", "")
    if not whole:
        return protected(call, dumps(stored))
    stored["secrets"] = held_in(whole)  # A replay opens no resource, and so would not come to know them.
    return Sealed(dumps(stored))


def read_outcome(call: Call, entry: Entry, *, inner: bool = False) -> Result:
    """The replay of a stored result; with `inner`, as it was before middleware."""
    stored = json.loads(entry.outcome or "{}")
    call_id = entry.call_id.partition("/")[0]
    if stored.get("error"):
        result = Result(call_id, error=Failure.from_dict(stored["error"]))
        result.replayed = True
        return result
    call.repairs[:] = [Repair(*repair) for repair in stored.get("repairs", ())]
    if call.parent:
        hold(*stored.get("secrets", ()))
    output = None if call.submits else call.skill.output
    return from_stored(stored.get("inner", stored) if inner else stored, call_id, output)
