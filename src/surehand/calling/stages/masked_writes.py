"""The stage that keeps a write from putting `[redacted]` in the place of a real secret."""

from collections.abc import Coroutine
from typing import Any

from surehand.calling.call import Call, Route, Stage
from surehand.core.result import Issue, Result
from surehand.secrets.masks import field_with_our_mask
from surehand.secrets.redaction import MASK
from surehand.text import clip

_ADVICE = (
    f"holds {MASK}, which stands for a secret that was hidden from you. Writing it would destroy the real value. "
    "Change only the parts without it, or ask the user to make this change."
)


def refuse_masked_writes(route: Route, inner: Stage) -> Stage:
    """A model that reads a file, edits it and writes it back has seen only the masks of the secrets in it."""
    if route.skill.effect == "read":
        return inner

    def stage(call: Call) -> Coroutine[Any, Any, Result]:
        return checked(call) if MASK in call.text or "\\u" in call.text else inner(call)

    async def checked(call: Call) -> Result:
        field = await call.offload(_field_with_mask, call)
        if field is None:
            return await inner(call)
        issue = Issue(clip(field), _ADVICE)
        return call.fail("invalid_arguments", str(issue), issues=(issue,))

    return stage


def _field_with_mask(call: Call) -> str | None:
    return field_with_our_mask(call.values, call.context.request or "") if MASK in repr(call.values) else None
