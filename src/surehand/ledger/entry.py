"""What the ledger holds, and what a back end must offer."""

from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

T = TypeVar("T")

Kind = Literal["read", "idempotent", "write", "workflow", "submission"]

State = Literal["scheduled", "held", "running", "done", "failed", "unknown", "cancelled", "missed"]
"""
scheduled: It waits for its time, a worker or a person.
held: A call has it, and nothing has begun that would be unsafe to run again.
running: A write may have begun.
done: It succeeded, and has an outcome to replay.
failed: It ended without success, and nothing is in doubt. A workflow keeps its finished steps.
unknown: Nobody knows whether the write happened.
cancelled, missed: Two more ways for a job to end.
"""

LIVE: tuple[State, ...] = ("held", "running")
"""The states that have a lease. Once it lapses, `held` counts as `failed` and `running` as `unknown`."""

LEASE = 5.0
"""A lapse never lets a write run again, so a stalled process or a skewed clock cannot repeat one."""


class Sealed(str):
    """Text that the store must encrypt."""


class Blinded(str):
    """A hash that the store must key with a secret, since the plain hash of a PIN gives the PIN away."""


@dataclass(slots=True, kw_only=True)
class Entry:
    """One request. Entries with the same `call_id` are one request under several keys, and change together.

    Attributes:
        id: A hash of the caller, the skill and the key; or a unique text if there is no key.
        call_id: The call that has it, or last had it.
        said: The fingerprint of the arguments, with times as they were said.
        meant: The same, with times as they were read.
        arguments: Masked, for the person who may have to settle the call. Memory does not keep them.
        reading: A workflow's arguments as first read, if a time among them was read from words.
        approval: Who allowed it, and when.
        lease: Until when its process is known to be alive.
        hold: Until when an identical call is taken for this request sent again, whatever its key. Never None
            for a write that is running or in doubt, since those are listed by it.
        exclusive: Whether its caller is still waiting, or was told how it stands. Then a new key is a new request.
        expires: When it may be forgotten.
        run: Of a workflow: the `parent` of its steps.
        step: Of a step: its name, or the branch of the handler that called it. Of a write in doubt that is nested in
            another write: that one's call, with which it is listed and settled.
        sent: Of a step: the fingerprint of its arguments before any middleware.
        position: Of a step: its place in the order of the run.
        scope: Tells apart skills of the same name that share the process's memory.
    """

    id: str
    call_id: str
    skill: str
    kind: Kind
    said: str
    meant: str
    state: State = "held"
    user_id: str | None = None
    tenant: str | None = None
    key: str | None = None
    trace_id: str | None = None
    arguments: str = "{}"
    reading: str | None = None
    approval: str | None = None
    outcome: str | None = None
    started: float | None = None
    ended: float | None = None
    lease: float = 0.0
    hold: float | None = None
    exclusive: bool = True
    expires: float | None = None
    run: str | None = None
    parent: str | None = None
    step: str | None = None
    sent: str | None = None
    position: int = 0
    scope: object = None


class Raced(Exception):
    """Another process changed the same entry first. The transaction is tried again."""


class Entries(Protocol):
    """A back end's entries, inside one transaction."""

    def get(self, id: str) -> Entry | None: ...

    def twins(self, entry: Entry, now: float) -> list[Entry]:
        """The entries with this fingerprint whose hold has not passed."""

    def steps(self, run: str) -> list[Entry]: ...

    def add(self, entry: Entry) -> None:
        """Raises `Raced` if its id is taken."""

    def update(self, call_id: str, states: Collection[State], /, **changes: Any) -> bool:
        """Change the call's entries that are in one of these states, and say whether there were any."""

    def remove(self, id: str, call_id: str) -> bool: ...

    def release(self, call_id: str) -> None:
        """Remove the call's entries, unless they are done."""

    def remove_steps(self, run: str) -> None: ...

    def refund(self, call_id: str) -> None:
        """Give back the approval that this call spent."""

    def kept(self, fingerprint: str) -> str:
        """The form in which a fingerprint comes back from this back end."""

    def whereabouts(self, call_id: str) -> Literal["running", "closing", "elsewhere"]:
        """Whether the call is running in this process, has ended here but is not yet recorded, or neither."""


class Ledger(Protocol):
    """A back end."""

    def submit(self, change: Callable[[Entries], T]) -> Future[T]:
        """Make a change in one transaction, without blocking."""

    def put_first(self, change: Callable[[Entries], object]) -> None:
        """Make a change before any other that this process makes from now on, without blocking.

        It must be safe to make twice.
        """

    def keep_alive(self, call_id: str) -> None:
        """Renew the lease of this call's entries until `close`."""

    def close(
        self,
        call_id: str,
        change: Callable[[Entries], object] | None,
        after: Future[Any] | None = None,
        *,
        is_alive: bool = False,
    ) -> Future[None]:
        """Record how a call ended, once `after` has. If the store fails, it is tried again in the background.

        Args:
            is_alive: Whether the call's thread is still running, so that its lease goes on.
        """

    async def as_kept(self, *fingerprints: str) -> list[str]: ...
