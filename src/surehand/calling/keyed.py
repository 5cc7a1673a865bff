"""A call under an idempotency key: replay it, or claim the key, run, and record what came of it."""

import asyncio
import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from surehand.arguments.fingerprint import digest
from surehand.calling.call import Call, Stage
from surehand.calling.identity import sealed, shown_arguments, stored_fingerprint
from surehand.calling.outcomes import held_back, read_outcome, write_outcome
from surehand.calling.storing import in_store
from surehand.core.result import Result
from surehand.core.text import dumps

if TYPE_CHECKING:
    from surehand.store.keys import Claim, Earlier

LONGEST_KEY = 255
_SLACK = 0.1  # For the owner to record its own timeout before others conclude it.


async def run_keyed(call: Call, inner: Stage) -> Result:
    """Raises `StoreError` only before the handler has begun."""
    if not isinstance(call.key, str) or not 0 < len(call.key) <= LONGEST_KEY:
        return call.fail("invalid_arguments", f"Nothing ran. A key must be text of 1 to {LONGEST_KEY} characters.")
    if (answer := await _claim(call)) is not None:
        return answer
    call.on_late = partial(_record, call)
    call.on_approved = partial(_begin, call)
    result = None
    try:
        result = await inner(call)
        return result
    finally:
        await in_store(partial(_record, call, result))


def _request(call: Call) -> "Claim":
    from surehand.store.keys import Claim

    route, user = call.route, call.context.user
    return Claim(
        digest(user, call.name, call.key),
        call.id,
        user,
        call.name,
        str(call.key),
        *stored_fingerprint(call),
        arguments=dumps(shown_arguments(call)),
        state="held" if route.skill.approval else "running",
        ends=time.time() + route.timeout + _SLACK,
        doubt=route.host.limits.doubt if route.skill.effect == "write" else None,
    )


async def _claim(call: Call) -> Result | None:
    """None once the key is this call's. Otherwise the answer, after waiting for a call that is still running."""
    store = call.route.host.store

    def attempt() -> "Earlier | None":
        earlier = store.keys.claim(_request(call))
        return replace(earlier, outcome=store.unseal(earlier.outcome)) if earlier and earlier.outcome else earlier

    gives_up, pause = time.monotonic() + call.route.timeout, 0.005
    # A claim can be committed although its caller saw an error or was cancelled.
    while (earlier := await in_store(attempt, undo=lambda: store.keys.release(call.id))) is not None:
        if not earlier.is_same_request:
            return call.fail("conflict", "Nothing ran. This key was used before, for a call with other arguments.")
        if earlier.outcome is not None:
            return read_outcome(call, earlier.call_id, earlier.outcome)
        if earlier.state == "unknown":
            return held_back(call, earlier.call_id)
        if (left := gives_up - time.monotonic()) <= 0:
            return call.fail(
                "in_progress", f"The same call is still running (call {earlier.call_id}). Ask again later."
            )
        await asyncio.sleep(min(pause := min(pause * 2, 0.25), left))
    return None


async def _begin(call: Call) -> Result | None:
    """A key is only held while a person decides, so that a crash in that time leaves nothing in doubt."""
    if await in_store(lambda: call.route.host.store.keys.begin(_request(call))):
        return None
    return call.fail("in_progress", "Another call took over this key. Ask again later.")


def _record(call: Call, result: Result | None) -> None:
    """`result` is None if the call was cancelled. It blocks, and the store's failure is not raised."""
    host = call.route.host
    if result is not None and result.ok:
        host.store.keys.finish(call.id, lambda: sealed(call, write_outcome(call, result)))
    elif call.is_in_doubt(result):
        host.store.keys.doubt(call.id, host.limits.doubt)
    else:
        host.store.keys.release(call.id)
