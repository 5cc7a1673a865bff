"""The state machine. Each function is one step of it, made inside a back end's transaction.

scheduled -> held -> running -> done
              |         |
              |         +-----> unknown -> done | failed    (a late result, or a person settles it)
              +---------+-----> failed  -> held             (the request is sent again)
"""

import time
from dataclasses import dataclass, replace
from typing import Any, Literal

from surehand.ledger.entry import LEASE, LIVE, Entries, Entry, Raced, State

_UNSETTLED: tuple[State, ...] = (*LIVE, "unknown")


@dataclass(frozen=True, slots=True)
class Verdict:
    """What a call that asks for an entry is to do.

    Attributes:
        action: `run`: the entry is now this call's. `replay`: give its outcome. `wait`: ask again in a moment.
            `unknown`: this request may have happened. `blocked`: an identical one may have. `conflict`: the key was
            used for other arguments. `lost`: this call stalled, and another has its entry now.
    """

    action: Literal["run", "replay", "wait", "unknown", "blocked", "conflict", "lost"]
    entry: Entry


@dataclass(frozen=True, slots=True)
class Request:
    """A call's request for an entry.

    Attributes:
        entry: As it would be if the request is new.
        asked: When the call first asked.
        doubt: The seconds for which an unknown outcome holds back identical calls.
        keep: The seconds for which the entry is kept after its end.
        has_own_key: Whether the caller chose the key, and so can send it again.
        stands_alone: False for a step or a job, which is never taken for another request.
    """

    entry: Entry
    asked: float
    doubt: float
    keep: float
    has_own_key: bool
    stands_alone: bool


def state_of(entries: Entries, entry: Entry, now: float) -> State:
    """The entry's state, given that its process may have died."""
    if entry.state in LIVE and entry.lease < now and entries.whereabouts(entry.call_id) == "elsewhere":
        return "unknown" if entry.state == "running" else "failed"
    return entry.state


def claim(entries: Entries, request: Request) -> Verdict:
    """Take the entry of a request, or say what became of an earlier try."""
    now, new = time.time(), request.entry
    own = entries.get(new.id)
    if own is not None:
        state = state_of(entries, own, now)
        has_expired = own.parent is None and state not in LIVE and (own.expires or now) < now
        if state == "failed" and own.run and new.run and not has_expired:
            return _resume(entries, request, own, now)
        if state != "failed" and not has_expired:
            is_same = new.parent is not None or _is_same_request(entries, own, new)
            return _report(entries, request, own, state, now) if is_same else Verdict("conflict", own)
        _insist(entries.remove(own.id, own.call_id))
        if state == "failed":
            entries.refund(own.call_id)
    if verdict := _meet_twins(entries, request, now):
        return verdict
    taken = replace(new, started=now, **_lease(request, now))
    entries.add(taken)
    return Verdict("run", taken)


def begin(entries: Entries, request: Request) -> Verdict:
    """Move a held entry on to its handler, with the arguments that the handler gets."""
    now, new = time.time(), request.entry
    if verdict := find_blocker(entries, request):
        return verdict
    changes = {name: getattr(new, name) for name in ("kind", "said", "meant", "arguments", "reading")}
    changes |= _lease(request, now)
    if not request.stands_alone:
        del changes["expires"]
    is_still_held = entries.update(new.call_id, LIVE, **changes)
    return Verdict("run" if is_still_held else "lost", new)


def find_blocker(entries: Entries, request: Request) -> Verdict | None:
    """An identical write whose outcome is unknown, or may turn out to be."""
    return _meet_twins(entries, replace(request, stands_alone=False), time.time())


def finish(entries: Entries, call_id: str, outcome: str | None, *, keep: float, **changes: Any) -> bool:
    """Record a success. It is the truth however late it comes."""
    now = time.time()
    ending = {"state": "done", "outcome": outcome, "reading": None, "ended": now, "expires": now + keep, "lease": 0}
    return entries.update(call_id, [*_UNSETTLED, "failed"], **ending | changes)


def fail(entries: Entries, call_id: str, outcome: str | None, *, keep: float, **changes: Any) -> bool:
    """Record an end that leaves nothing in doubt, where the entry must stay: it is a job, or has steps."""
    now = time.time()
    ending = {"state": "failed", "outcome": outcome, "hold": None, "ended": now, "expires": now + keep, "lease": 0}
    return entries.update(call_id, _UNSETTLED, **ending | changes)


def doubt(entries: Entries, call_id: str, *, hold: float, **changes: Any) -> bool:
    """Record that nobody knows. The entry is kept until it is settled."""
    now = time.time()
    return entries.update(call_id, _UNSETTLED, state="unknown", hold=now + hold, ended=now, expires=None, **changes)


def fence(entries: Entries, call_id: str, **changes: Any) -> bool:
    """Whether a workflow's call still has its entry. A process that stalled may have lost it to another."""
    return entries.update(call_id, ["held"], state="held", **changes)


def _lease(request: Request, now: float) -> dict[str, Any]:
    """The fields of an entry that a call has just taken."""
    new, lease = request.entry, now + LEASE
    can_be_joined = new.state == "running" or (new.run is not None and request.stands_alone)
    return {
        "state": new.state,
        "lease": lease,
        "hold": lease + request.doubt if can_be_joined else None,
        "expires": None if new.state == "running" else lease + request.keep,
    }


def _meet_twins(entries: Entries, request: Request, now: float) -> Verdict | None:
    """A model that retries sends no key, or a new one, so an unfinished request is also found by its fingerprint."""
    new = request.entry
    twins = [twin for twin in entries.twins(new, now) if twin.call_id != new.call_id]
    twins = [twin for twin in twins if (twin.kind == "submission") == (new.kind == "submission")]
    twins.sort(key=_likelihood, reverse=True)
    states = [state_of(entries, twin, now) for twin in twins]
    may_be_dead = [
        twin
        for twin, state in zip(twins, states, strict=True)
        if state in LIVE and not is_surely_alive(entries, twin, request.asked)
    ]
    for twin, state in zip(twins, states, strict=True):
        if state == "unknown" and not request.stands_alone:
            return Verdict("blocked", twin)
        if state == "failed" and may_be_dead:  # That one may turn out to be the request that is meant.
            continue
        if request.stands_alone and _is_sent_again(request, twin, state):
            _tie(entries, new, twin)
            if state == "failed":
                return _resume(entries, request, replace(twin, id=new.id), now)
            return _report(entries, request, twin, state, now)
    return Verdict("wait", may_be_dead[0]) if may_be_dead else None


def _likelihood(twin: Entry) -> tuple[bool, float]:
    """Of several workflows that stopped halfway, a repeat means the one that was last heard of."""
    return twin.state != "failed", max(twin.ended or 0, twin.lease)


def _is_sent_again(request: Request, twin: Entry, state: State) -> bool:
    """Whether an identical call under another key, or none, is the twin's request."""
    if state in LIVE:
        return not twin.exclusive
    if state == "failed":  # A key that the caller chose is a request of its own, unless the twin got no answer.
        has_died = twin.state in LIVE
        return bool(twin.run and request.entry.run) and (has_died or not (twin.exclusive and request.has_own_key))
    return state in ("unknown", "done")


def is_surely_alive(entries: Entries, twin: Entry, since: float) -> bool:
    """A process that has just died looks alive until its lease lapses, so only a renewal counts."""
    whereabouts = entries.whereabouts(twin.call_id)
    return whereabouts == "running" or (whereabouts == "elsewhere" and twin.lease - LEASE > since)


def _tie(entries: Entries, new: Entry, twin: Entry) -> None:
    """Give the twin one more key, so that the key shares whatever becomes of it."""
    _insist(entries.update(twin.call_id, [twin.state], state=twin.state))
    if new.key is not None:
        entries.add(replace(twin, id=new.id, key=new.key, started=time.time(), parent=None, step=None, sent=None))


def _report(entries: Entries, request: Request, entry: Entry, state: State, now: float) -> Verdict:
    if state == "done":
        return Verdict("replay", entry)
    if state != "unknown":
        return Verdict("wait", entry)
    # Whoever hears this may retry under a new key, however old the call is.
    hold = max(entry.hold or 0, now + request.doubt)
    arguments = request.entry.arguments if entry.arguments == "{}" else entry.arguments
    _insist(entries.update(entry.call_id, [entry.state], state="unknown", hold=hold, arguments=arguments))
    return Verdict("unknown", entry)


def _resume(entries: Entries, request: Request, stopped: Entry, now: float) -> Verdict:
    """Hand a workflow that stopped halfway to this call, with its steps."""
    new = request.entry
    changes = {"call_id": new.call_id, "trace_id": new.trace_id, "position": new.position, "exclusive": True}
    changes |= _lease(request, now)
    if not _is_same_request(entries, stopped, new):  # Its arguments were corrected.
        changes |= {name: getattr(new, name) for name in ("said", "meant", "arguments", "reading", "approval")}
    if stopped.approval is None:
        entries.refund(stopped.call_id)
    _insist(entries.update(stopped.call_id, [stopped.state], **changes))
    return Verdict("run", replace(stopped, **changes))  # type: ignore[arg-type]


def _is_same_request(entries: Entries, kept: Entry, new: Entry) -> bool:
    return kept.said == entries.kept(new.said) or kept.meant == entries.kept(new.meant)


def _insist(has_changed: bool) -> None:
    if not has_changed:
        raise Raced
