"""A success, or a failure that a workflow passed over, as it is stored under its key and replayed."""

import json
from dataclasses import astuple

from surehand.calling.call import Call
from surehand.calling.identity import sealed
from surehand.core.outcome import from_stored, to_stored
from surehand.core.result import Failure, Repair, Result
from surehand.secrets.redaction import redact, redact_data
from surehand.text import dumps


def write_outcome(call: Call, result: Result) -> str:
    """Sealed where it must be. It blocks."""
    if error := result.error:
        return sealed(call, dumps({"failure": [error.code, redact(error.message)]}))
    repairs = [redact_data(list(astuple(repair))) for repair in call.repairs]
    is_step = bool(call.parent and call.parent.steps)  # The next step must not act on "[redacted]".
    told = to_stored(result, whole=is_step) | {"repairs": repairs}
    if "whole" in told:
        return call.route.host.store.vault.seal(dumps(told))
    return sealed(call, dumps(told))


def read_outcome(call: Call, first_call: str, text: str) -> Result:
    """The first call's result, with its value rebuilt through the output type."""
    stored = json.loads(text)
    if "failure" in stored:
        result = Result(first_call, error=Failure(*stored["failure"]))
        result.replayed = True
        return result
    result = from_stored(stored, first_call, call.skill.output)
    call.repairs[:] = [Repair(*repair) for repair in stored.get("repairs", ())]
    return result


def held_back(call: Call, first_call: str) -> Result:
    """The answer to a repeat of a write whose outcome is unknown."""
    result = call.fail_unknown(
        "This write was tried before, its outcome is unknown, and it was not run again.", first_call
    )
    result.replayed = True
    return result
