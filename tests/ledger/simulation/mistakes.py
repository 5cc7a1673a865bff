"""Deliberate mistakes in the ledger. A simulation that misses one of them proves little."""

import math
from unittest.mock import patch

from surehand.ledger import machine

from .scenario import Violation, simulate


def _no_twins(*_):
    return None


def _spend_without_a_trace(self, id, call_id):
    return True


def _finish_and_forget(entries, call_id, outcome, real=machine.finish, **changes):
    return real(entries, call_id, outcome, **changes | {"hold": None})


def _finish_and_hold(entries, call_id, outcome, real=machine.finish, **changes):
    return real(entries, call_id, outcome, **changes | {"hold": math.inf})


MISTAKES = {
    "an identical call under a new key is always a new request": ("ledger.machine._meet_twins", _no_twins, "Once"),
    "a success that nobody heard is forgotten": ("ledger.machine.finish", _finish_and_forget, "Once"),
    "a success that was heard answers the next request": ("ledger.machine.finish", _finish_and_hold, "Not lost"),
    "an approval is never used up": ("store.approvals.Approvals.spend", _spend_without_a_trace, "Once"),
    "the operator is shown nothing": ("store.entries.StoredLedger.unknown", lambda self: [], "One story"),
    "advice is not checked": ("calling.closing._with_safe_advice", lambda call, result: result, "Safe advice"),
    "no step is replayed": ("workflow.replay.Pass.take", lambda self, new, like: None, "Progress"),
}
"""What each replaces, with what, and the invariant that it must break."""


def first_seed_to_catch(mistake):
    """None if a thousand seeds miss it."""
    target, replacement, invariant = MISTAKES[mistake]
    with patch(f"surehand.{target}", replacement):
        for seed in range(1000):
            try:
                simulate(seed)
            except Violation as violation:
                if violation.invariant == invariant:
                    return seed
    return None
