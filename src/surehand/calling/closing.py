"""The end of a call, after middleware and commits: what the caller is told, and what the ledger records."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from time import time

from surehand.arguments.refusal import Refusal
from surehand.calling.call import Call
from surehand.calling.redaction import redact_failure
from surehand.core.result import Result
from surehand.errors import SkillError
from surehand.store.base import StoreError, outcome_of

_WHILE_CANCELLED = 2.0  # Seconds to wait for the store.


async def conclude(call: Call, result: Result) -> Result:
    """The truthful form of a call's result. It is in the ledger before anybody gets it."""
    if not call.replay:
        result = _truthful(call, result)
    if result.error:
        redact_failure(result)
    if call.parent and _has_touched(call, result):
        for outer in call.ancestors():
            outer.touched = True
    if not (call.claim or call.spending or (result.error and (call.began or call.nested_writes))):
        return result
    from surehand.calling import claims  # A program that makes only plain calls never needs the ledger.

    if result.ok and call.claim and call.uncommitted and call.uncommitted.after(_closer(call, result)):
        return result
    try:
        await claims.close(call, result, claims.patience_of(call) if hasattr(call, "route") else claims.LEAST_PATIENCE)
    except asyncio.CancelledError:
        if noting := call.abandon():
            with suppress(StoreError):
                await outcome_of(noting, _WHILE_CANCELLED)
        raise
    result.created = time()
    return result


async def conclude_cancelled(call: Call, *, can_wait: bool) -> None:
    """Record a call whose caller has left."""
    call.is_abandoned = True
    if call.run:
        call.run.conclude(None)
    if call.claim and not can_wait:
        call.claim.close(call, None)
    elif can_wait and (call.claim or call.spending or call.began or call.nested_writes):
        from surehand.calling import claims

        await claims.close(call, None, _WHILE_CANCELLED)


def _truthful(call: Call, result: Result) -> Result:
    """Middleware can turn any result into any other, but it cannot make a doubt go away."""
    before = call.proceeded
    if before and before.error and before.error.code == "outcome_unknown":
        result = result if result.error and result.error.code == "outcome_unknown" else before
    if call.run:
        result = call.run.conclude(result) or result
    if result.error is None:
        return _as_first_told(call, result)
    if result.error.code != "outcome_unknown" and call.is_in_doubt:
        return call.fail_unknown(f"The call failed after a write had begun: {result.error.message}")
    return _with_safe_advice(call, result)


def _as_first_told(call: Call, result: Result) -> Result:
    """A replay has been through middleware again, which need not have made the same of it."""
    verdict = call.claim and call.claim.verdict
    if not (verdict and verdict.action == "replay" and call.proceeded):
        return result
    from surehand.calling.identity import read_outcome

    first = read_outcome(call, verdict.entry)
    was_changed = '"inner":' in (verdict.entry.outcome or "")
    return first if was_changed and first.value_json != result.value_json else result


def _with_safe_advice(call: Call, result: Result) -> Result:
    """Say "nothing ran" and "retryable" only where a retry, under any key, cannot repeat an effect."""
    failure, claim = result.error, call.claim
    assert failure is not None
    if failure.code == "outcome_unknown":
        return result
    action = claim and claim.verdict and claim.verdict.action
    if claim and claim.may_have_submitted:
        how = "Send the same call again, under the same key." if call.key else "Look for it before you submit it again."
        result.error = replace(failure, retryable=False, message=f"{failure.message} The job may exist. {how}")
        return result
    has_acted = action == "replay" or bool(claim and claim.has_acted)
    if not has_acted and hasattr(call, "route") and call.skill.workflow and call.key and call.parent is None:
        # It was refused before the ledger could say whether an earlier try under this key stopped halfway.
        has_acted = action is None and failure.retryable and not call.terms.transient_key and not call.submits
    passed_on = call.error.failure if isinstance(call.error, SkillError) else None
    may_have_changed = (
        call.touched
        or action in ("wait", "lost")
        or (isinstance(call.arguments, Refusal) and failure.code == "conflict")  # A repeat, whose twin may have acted.
        or (passed_on is not None and not passed_on.nothing_ran)
        or (call.began and call.skill.effect != "read" and call.run is None)
    )
    if has_acted and failure.retryable:
        how = "Send the same call again, under the same key," if call.key else "Send the same call again"
        failure = replace(failure, retryable=False, message=f"{failure.message} {how} to go on.")
    result.error = replace(failure, nothing_ran=not (has_acted or may_have_changed))
    return result


def _has_touched(call: Call, result: Result) -> bool:
    if result.error:
        return not result.error.nothing_ran
    return hasattr(call, "route") and (call.skill.effect != "read" or call.submits)


def _closer(call: Call, result: Result) -> Callable[[bool], object]:
    """Closes the entry of a nested call once the outer call's transaction has ended. Only then is it a success."""
    claim = call.claim
    assert claim is not None

    def close(is_committed: bool) -> object:
        if is_committed:
            return claim.close(call, result)
        call.run = None
        return claim.close(call, call.fail_unknown("The call that it was nested in was rolled back."))

    return close
