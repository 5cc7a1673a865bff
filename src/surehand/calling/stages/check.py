"""The stage that reads the arguments."""

from collections.abc import Coroutine
from time import monotonic
from typing import Any

from surehand.arguments.parse import as_text
from surehand.arguments.refusal import Refusal
from surehand.calling.call import LARGE, Call, Route, Stage
from surehand.core.result import Issue, Result
from surehand.secrets.masks import field_with_our_mask
from surehand.secrets.redaction import MASK
from surehand.text import clip

_HOLDS_A_MASK = (
    f"holds {MASK}, which stands for a secret that was hidden from you. Writing it would destroy the real value. "
    "Change only the parts without it, or ask the user to make this change."
)


def check(route: Route, inner: Stage) -> Stage:
    """Nothing inside this stage sees arguments that do not fit the schema, or that would overwrite a secret."""
    limits = route.host.limits
    read, convert = route.reader.read, route.reader.convert
    writes = route.skill.effect != "read"

    # Not async itself: a coroutine less is a twentieth of a trivial call.
    def stage(call: Call) -> Coroutine[Any, Any, Result]:
        try:
            text = call.text = as_text(call.arguments, limits)
            if len(text) >= LARGE or (writes and (MASK in text or "\\u" in text)):
                return unusual(call, text)
            values = call.values = read(text, call.context, call.repairs)
            call.inputs = convert(values)
        except Refusal as refusal:
            return _refused(call, refusal)
        return inner(call)

    async def unusual(call: Call, text: str) -> Result:
        try:
            await read_values(call, text)
            call.inputs = await call.offload(convert, call.values)
            if writes and (MASK in text or "\\u" in text):
                await call.offload(_refuse_masks, call)
        except Refusal as refusal:
            return await _refused(call, refusal)
        return await inner(call)

    return stage


async def read_values(call: Call, text: str) -> None:
    """Set the call's values. Large ones are read in a thread, until the deadline. Raises `Refusal`."""
    call.is_large = len(text) >= LARGE
    began = monotonic()
    ends = min(began + call.timeout, call.parent.ends) if call.parent else began + call.timeout
    call.values = await call.offload(call.route.reader.read, text, call.context, call.repairs, ends)
    call.spent = monotonic() - began


def _refuse_masks(call: Call) -> None:
    """A model that reads a file, edits it and writes it back has seen only the masks of the secrets in it."""
    field = field_with_our_mask(call.values, call.context.request or "") if MASK in repr(call.values) else None
    if field is not None:
        raise Refusal.of([Issue(clip(field), _HOLDS_A_MASK)])


async def _refused(call: Call, refusal: Refusal) -> Result:
    return Result(call.id, error=refusal.failure)
