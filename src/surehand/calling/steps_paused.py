"""A workflow that stopped halfway, as for an approval, and whose caller has no key to send again.

The same call may then come in another process or in a later turn of a model. So the store
remembers the key that its steps are under, and the writes before the pause are not done twice.
"""

import os
from dataclasses import dataclass
from functools import partial

from surehand.calling.call import Call
from surehand.calling.faults import logger
from surehand.calling.identity import stored_fingerprint
from surehand.calling.keyed import patience_of
from surehand.calling.storing import in_store
from surehand.calling.terms import OF_A_TURN
from surehand.core.result import Result
from surehand.store import StoreError


@dataclass(frozen=True, slots=True)
class Paused:
    """A run's place in the store. `version` is 0 unless it goes on from an earlier run."""

    call: Call
    place: tuple[str, str | None, str]
    key: str
    version: int
    longest_wait: float

    @classmethod
    async def find(cls, call: Call) -> "Paused | None":
        """None if the caller has a key of its own, or has no key at all and no step could wait."""
        if call.skill.effect != "write" or not (call.key is None or call.key.startswith(OF_A_TURN)):
            return None
        waits = [each.skill.approval.expires for each in call.route.scope.values() if each.skill.approval]
        if not waits and call.key is None:
            return None

        def load() -> Paused:
            place = ("workflow", call.context.user, stored_fingerprint(call).said)
            key, version = call.route.host.store.sessions.load(*place)
            return cls(call, place, key or call.key or os.urandom(16).hex(), version, max(waits, default=0))

        return await in_store(load, patience=patience_of(call))

    async def leave(self, result: Result | None, *, has_written: bool) -> None:
        """`result` is None if the run was cancelled."""
        sessions, lasts = self.call.route.host.store.sessions, self.call.limits.doubt
        waits = bool(result and result.error and result.error.approval_id)
        try:
            if waits or (has_written and not (result and result.ok)):
                lasts += self.longest_wait * waits
                await in_store(partial(sessions.save, *self.place, self.key, version=self.version, lasts=lasts))
            elif self.version and result:
                await in_store(partial(sessions.forget, *self.place))
        except StoreError as error:  # The caller must still hear what was done.
            logger.warning("The store was not told where call %s stopped. %s", self.call.id, error)
