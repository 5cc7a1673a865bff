"""A call's arguments in the forms in which they are compared, shown and stored."""

from typing import Any

from surehand.arguments.fingerprint import Fingerprint, fingerprint
from surehand.arguments.masking import mask
from surehand.arguments.settle import settle
from surehand.calling.call import Call
from surehand.calling.faults import sensitive_in
from surehand.secrets.redaction import redact_data, redact_json


def fingerprint_of(call: Call, *scope: Any) -> Fingerprint:
    """Bound to the user and the skill."""
    assert call.values is not None
    return fingerprint(call.route.reader.shape, call.values, call.repairs, call.context.user, call.name, *scope)


def stored_fingerprint(call: Call, *scope: Any) -> Fingerprint:
    """The fingerprint for the store. It blocks."""
    found = fingerprint_of(call, *scope)
    is_private = call.route.is_sensitive or sensitive_in(call.parent).secrets
    return Fingerprint(*map(call.route.host.store.vault.blind, found)) if is_private else found


def shown_arguments(call: Call) -> dict[str, Any]:
    """The checked arguments with their defaults, masked and redacted."""
    shape = call.route.reader.shape
    shown = redact_data(mask(shape, settle(shape, call.values), []))
    return dict(sensitive_in(call.parent).data(shown))


def sealed(call: Call, text: str) -> str:
    """JSON that must be stored whole: encrypted if it may hold a sensitive argument or a secret. It blocks."""
    is_private = sensitive_in(call).secrets or redact_json(text) != text
    return call.route.host.store.vault.seal(text) if is_private else text
