"""The stage that lets a side effect happen once, by asking the ledger first."""

from collections.abc import Coroutine
from typing import Any

from surehand.calling.call import Call, Route, Stage
from surehand.calling.faults import logger
from surehand.core.result import Result
from surehand.ledger.memory import memory
from surehand.store.base import StoreError


def once(route: Route, inner: Stage) -> Stage:
    """Replay the request's outcome, or claim its entry. `closing.py` closes that, after middleware."""
    skill, identity, remembered = route.skill, route.identity, memory.scopes
    if skill.effect == "read" and not skill.workflow:
        return inner

    # Not async itself: a plain write, of which nothing is remembered, pays for no coroutine here.
    def stage(call: Call) -> Coroutine[Any, Any, Result]:
        if call.key is None and not (call.claim or call.terms.served or skill.workflow or identity in remembered):
            return inner(call)
        return claimed(call)

    async def claimed(call: Call) -> Result:
        from surehand.calling.identity import restore_reading

        answer = await _claim(call) if route.may_wait else await begin(call)
        reading = call.claim and call.claim.entry and call.claim.entry.reading
        if reading and not answer:
            answer = await restore_reading(call, reading)
        return answer or await inner(call)

    return stage


async def begin(call: Call) -> Result | None:
    """Tell the ledger that the handler is about to run. Returns the answer, if it is not to."""
    return await _claim(call, is_beginning=True)


async def _claim(call: Call, *, is_beginning: bool = False) -> Result | None:
    """Until it begins, an entry is only held, so that a crash while a person decides leaves nothing in doubt."""
    from surehand.calling.claims import Claim

    claim = call.claim = call.claim or await Claim.of(call)
    is_running = is_beginning and call.skill.acts_itself
    has_new_values = call.skill.workflow and call.approval is not None  # Those that the person saw.
    if claim.is_taken and not (is_running or has_new_values):
        return None
    try:
        return await claim.acquire(call, "running" if is_running else "held")
    except StoreError as error:
        is_only_for_the_operator = call.terms.served and not claim.place and not claim.is_taken
        if not is_only_for_the_operator or call.skill.workflow or memory.pointer_for(await claim.wanted(call)):
            raise
        # The caller gave no key, and so asked for nothing that needs the store.
        logger.warning("Call %s runs without an entry in the store. %s", call.id, error)
        claim.close(call, None)
        call.claim = Claim(memory, {}, keep=call.limits.doubt, stands_alone=True)
        return await call.claim.acquire(call, "running" if is_running else "held")
