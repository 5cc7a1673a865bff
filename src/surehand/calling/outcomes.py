"""A success, or a failure that a workflow passed over, as it is stored under its key and replayed."""

import json
from contextlib import suppress
from dataclasses import astuple

from surehand.calling.call import Call
from surehand.calling.identity import sealed
from surehand.core.result import Failure, Repair, Result
from surehand.secrets.redaction import redact, redact_data
from surehand.text import dumps


def write_outcome(call: Call, result: Result) -> str:
    """Sealed where it must be. It blocks."""
    if error := result.error:
        return sealed(call, dumps({"failure": [error.code, redact(error.message)]}))
    repairs = [redact_data(list(astuple(repair))) for repair in call.repairs]
    told = {"value": result.value_json, "summary": result.summary_json, "message": result.message, "repairs": repairs}
    if result.whole_json and call.parent and call.parent.steps:  # The next step must not act on "[redacted]".
        return call.route.host.store.vault.seal(dumps(told | {"whole": result.whole_json}))
    return sealed(call, dumps(told))


def read_outcome(call: Call, first_call: str, text: str) -> Result:
    """The first call's result, with its value rebuilt through the output type."""
    stored = json.loads(text)
    if "failure" in stored:
        result = Result(first_call, error=Failure(*stored["failure"]))
        result.replayed = True
        return result
    whole = stored.get("whole", stored["value"])
    result = Result(first_call, json.loads(whole), stored["value"])
    result.whole_json = stored.get("whole")
    if output := call.skill.output:
        with suppress(ValueError):  # The type has changed since, or a person settled the call. It still happened.
            result.value = output.adapter.validate_json(whole, by_name=True)
    result.summary_json, result.message, result.replayed = stored.get("summary"), stored["message"], True
    call.repairs[:] = [Repair(*repair) for repair in stored.get("repairs", ())]
    return result


def held_back(call: Call, first_call: str) -> Result:
    """The answer to a repeat of a write whose outcome is unknown."""
    result = call.fail_unknown(
        "This write was tried before, its outcome is unknown, and it was not run again.", first_call
    )
    result.replayed = True
    return result
