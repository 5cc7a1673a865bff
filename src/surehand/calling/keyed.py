"""A call under an idempotency key: replay it, or claim the key, run, and record what came of it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from surehand.arguments.fingerprint import digest
from surehand.calling.call import Call, Stage
from surehand.calling.identity import shown_arguments, stored_fingerprint
from surehand.calling.outcomes import held_back, read_outcome, write_outcome
from surehand.calling.storing import in_store
from surehand.core.result import Result
from surehand.errors import UNSETTLED
from surehand.store import StoreError
from surehand.text import dumps

if TYPE_CHECKING:
    from surehand.calling.doubts import Doubt
    from surehand.store.keys import Claim, Earlier

LONGEST_KEY = 255
_LEAST_PATIENCE = 10.0  # With the store, however short the skill's timeout: the first call has to open it.


async def run_keyed(call: Call, inner: Stage, doubt: "Doubt | None") -> Result:
    """`doubt` is an identical write that this process remembers. Raises `StoreError` only before the handler began."""
    if not isinstance(call.key, str) or not 0 < len(call.key) <= LONGEST_KEY:
        return call.fail("invalid_arguments", f"Nothing ran. A key must be text of 1 to {LONGEST_KEY} characters.")
    if (answer := await _claim(call)) is not None:
        return answer
    # If that write had a key, the store has just decided, and it knows whether a person has settled it.
    if doubt and doubt.call.key is None and (answer := doubt.answer(call)):
        with suppress(StoreError):
            await in_store(partial(_pass_key, call, doubt.call), patience=patience_of(call))
        return answer
    call.on_late = partial(_record, call)
    call.on_approved = partial(_begin, call)
    result = None
    try:
        result = await inner(call)
        return result
    finally:
        unheard = None
        if result is not None and result.ok and call.acted:
            # A caller that leaves during the record never hears of this success, and may retry under a new key.
            call.late, unheard = result, partial(_record, call, None)
        with suppress(StoreError):
            await in_store(partial(_record, call, result), unheard, patience_of(call))


def patience_of(call: Call) -> float:
    return max(call.timeout, _LEAST_PATIENCE)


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
        asked=time.time(),
        timeout=call.timeout,
        doubt=route.host.limits.doubt if route.skill.acts_itself else None,
    )


async def _claim(call: Call) -> Result | None:
    """None once the key is this call's. Otherwise the answer, after waiting for a call that is still running."""
    store = call.route.host.store
    request = cache(partial(_request, call))

    def attempt() -> "Earlier | None":
        earlier = store.keys.claim(request())
        return replace(earlier, outcome=store.unseal(earlier.outcome)) if earlier and earlier.outcome else earlier

    gives_up, pause = time.monotonic() + (call.terms.patience or call.timeout), 0.005
    while (earlier := await in_store(attempt, lambda: store.keys.withdraw(call.id), patience_of(call))) is not None:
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
    if await in_store(lambda: call.route.host.store.keys.begin(_request(call)), patience=patience_of(call)):
        return None
    return call.fail("in_progress", "Another call took over this key. Ask again later.")


def _pass_key(call: Call, first: Call) -> None:
    """From now on the key answers for the unkeyed write that held its call back, in any process. It blocks."""
    host = call.route.host
    host.store.keys.doubt(call.id, host.limits.doubt, first_call=first.id)
    first.on_late = partial(_record, first)
    if first.late:
        _record(first, first.late)


def _record(call: Call, result: Result | None) -> None:
    """`result` is None if the call was cancelled. It blocks, and the store's failure is not raised."""
    host = call.route.host
    if result is not None and (result.error is None or (call.terms.may_fail and result.error.code not in UNSETTLED)):
        host.store.keys.finish(call.id, partial(write_outcome, call, result))
    elif call.is_in_doubt(result) and not call.skill.workflow:  # Its steps keep their own doubts.
        host.store.keys.doubt(call.id, host.limits.doubt)
    else:
        host.store.keys.release(call.id)
