"""For adapters that see the model's whole reply: mend it, and tell each call's tool what was found.

A framework hands a tool only its own arguments. What only the reply shows travels beside them as a note: that the
call was cut off, that it repeats another, and what was repaired.
"""

import logging
import os
import threading
from collections.abc import Callable, Collection, Coroutine, Iterable
from dataclasses import astuple, replace
from typing import Any, TypedDict, TypeVar

from cachetools import LRUCache

from surehand.arguments.parse import CUT_OFF
from surehand.arguments.refusal import Refusal
from surehand.calling.terms import PLAIN, Terms
from surehand.core.names import wire_name
from surehand.core.result import Repair, Result
from surehand.dialects.base import Reply, ToolCall
from surehand.dialects.mending import REPEATED, Mended, ReplyMender
from surehand.skillset import SkillSet

T = TypeVar("T")

NOTES = "surehand_notes"
"""The key under which a reply's metadata keeps its notes, by each call's id."""

MOST_TRIES = 3
"""How often a model is asked for one reply, where the framework has no count of its own."""

logger = logging.getLogger("surehand")


class Note(TypedDict, total=False):
    """Plain JSON data, so that it is saved with the framework's messages.

    Attributes:
        held: Why the call must not run, in words for the model.
    """

    cut_off: bool
    held: str
    repairs: list[list[Any]]


def mend_reply(
    skills: SkillSet,
    reply: Reply,
    offered: Collection[str],
    used_ids: Collection[str | None] = (),
    seed: str = "",
) -> Mended:
    """The reply as it was meant, with each skill under the name that the framework knows it by.

    Args:
        offered: The names of all the request's tools, the framework's own among them. If none is a skill, the reply
            is not ours to read, and no calls are returned.
    """
    mender = ReplyMender(skills, offered=offered, used_ids=used_ids, seed=seed)
    if not any(name in skills for name in offered):
        return Mended([], reply.text)
    mended = mender.mend(reply)
    if mended.problem:
        logger.info("The model's reply holds a call that cannot run. %s", mended.problem)
    calls = [replace(c, name=wire_name(skills[c.name].name)) if c.name in skills else c for c in mended.calls]
    prose = mender.prose(reply.text) if reply.calls and reply.text else mended.prose
    return replace(mended, calls=calls, prose=prose)


def by_source(calls: Iterable[ToolCall], convert: Callable[[ToolCall], T]) -> dict[int, list[T]]:
    """The calls in a framework's own form, by the `id` of the object that each replaces.

    One object may have held several calls. Those that were read from the text are under `id(None)`.
    """
    converted: dict[int, list[T]] = {}
    for call in calls:
        converted.setdefault(id(call.source), []).append(convert(call))
    return converted


def note_on(call: ToolCall) -> Note:
    """Empty for a call that is as it should be."""
    note = Note()
    if call.cut_off:
        note["cut_off"] = True
    if call.is_repeat:
        note["held"] = REPEATED
    if call.repairs:
        note["repairs"] = [list(astuple(repair)) for repair in call.repairs]
    return note


def notes_on(calls: Iterable[ToolCall]) -> dict[str | None, Note]:
    """The notes that are not empty, by each call's id."""
    return {call.id: note for call in calls if (note := note_on(call))}


def with_cut_off(calls: list[ToolCall], finish_reason: str) -> list[ToolCall]:
    """If the model was stopped, its last call may lack arguments, however whole it looks."""
    if calls and Reply(calls, finish_reason=finish_reason).cut_off:
        return [*calls[:-1], replace(calls[-1], cut_off=True)]
    return calls


def noted(skills: SkillSet, note: Note | None) -> Callable[..., Coroutine[Any, Any, Result]]:
    """`skills.call`, for the call that `note` is about."""
    if not note:
        return skills.call

    async def call(name: str, arguments: Any, *, terms: Terms = PLAIN, **options: Any) -> Result:
        if "held" in note:
            arguments = Refusal(note["held"], "conflict")
        elif note.get("cut_off"):
            arguments = CUT_OFF
        terms = replace(terms, repairs=tuple(Repair(*repair) for repair in note.get("repairs", ())))
        return await skills.call(name, arguments, terms=terms, **options)

    return call


def warn_of_giving_up(problem: str) -> None:
    """The reply is then passed on as it is, and the framework takes it for an answer."""
    logger.warning("The model was asked %d times, in vain: %s", MOST_TRIES, problem)


_kept: LRUCache[str, Note] = LRUCache(10_000)
_kept_lock = threading.Lock()


def keep_note(unique_id: str, note: Note) -> None:
    """For a framework that shows a tool nothing of the reply. The id must be random, since all users share these."""
    with _kept_lock:
        _kept[unique_id] = note


def new_call_id() -> str:
    """A random id of nine letters and digits, which every provider takes."""
    return os.urandom(5).hex()[:9]


def kept_note(unique_id: str | None) -> Note | None:
    """The note that `keep_note` was given."""
    with _kept_lock:
        return _kept.get(unique_id or "")
