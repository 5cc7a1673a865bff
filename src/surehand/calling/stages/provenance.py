"""The rule against planted instructions, for a set that has an untrusted skill.

`note_result` sees every result, and `reason_to_ask` tells the approval stage whether a call's targets are vouched for.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from surehand.arguments.fingerprint import digest
from surehand.calling.call import Call
from surehand.calling.claims import LEAST_PATIENCE, patience_of
from surehand.calling.faults import logger, sensitive_in
from surehand.calling.identity import without_job_time
from surehand.calling.paging import page_id
from surehand.calling.table import is_for_jobs, is_for_paging, reachable
from surehand.core.context import Context
from surehand.core.result import Result
from surehand.provenance.marks import has_chinese, marks_of, marks_of_words, texts_in, ways_to_find, whole_marks_of
from surehand.provenance.results import fields_of, trusted_texts
from surehand.provenance.table import ProvenanceTable, Text
from surehand.provenance.targets import Target, targets_of
from surehand.secrets.redaction import redact
from surehand.store import Store
from surehand.store.base import StoreError, in_store
from surehand.text import clip, dumps, listing

_MOST_NAMED = 3
_WITHHELD = "Its result is withheld, because the store could not note that it holds untrusted text."


def _conversation_of(context: Context) -> str:
    """With no `session_id`, all of a user's calls are one conversation."""
    return digest(context.owner, "session", str(context.session_id or ""))


def _table(call: Call) -> ProvenanceTable:
    return call.route.host.store.part(ProvenanceTable)


def _carrier(context: Context, kind: str, name: object) -> str:
    """Names a job, a kept result or a skill's replays, which can take untrusted text into another conversation."""
    return digest(context.owner, kind, str(name))


# Before a call


async def reason_to_ask(call: Call) -> str | None:
    """Why a person must allow this call, or None. Raises `StoreError` if that cannot be known."""
    if call.terms._claim:  # A job was judged when it was submitted.
        return None
    return await in_store(partial(_reason, call), patience_of(call))


def _reason(call: Call) -> str | None:
    skill = call.skill
    if skill.workflow and skill.targets is None:  # It acts only through its steps, and each of those is judged.
        return None
    targets = _targets(call)
    is_undeclared = skill.targets is None and skill.effect != "read"
    if outer := _cleared_outer(call):
        targets, is_undeclared = _passed_on(outer, targets), False
    if not (targets or is_undeclared):
        return None
    sources = _table(call).exposure(_conversation_of(call.context))
    if not sources:
        return None
    if is_undeclared:
        read = f"This conversation has read untrusted text from {listing(sources)}"
        return f"{read}, and {call.name} does not declare its targets."
    unvouched = _unvouched(call, targets)
    return _explain(call, unvouched, sources) if unvouched else None


def _unvouched(call: Call, targets: list[Target]) -> list[Target]:
    known = _marks_at_hand(call)
    values = {target.value for target in targets if not any(map(known.issuperset, ways_to_find(target.value)))}
    with suppress(StoreError):  # As without the master key. Then nothing more is vouched for.
        values -= _table(call).find(_conversation_of(call.context), values, "user", "trusted").keys()
    return [target for target in targets if target.value in values]


def _targets(call: Call) -> list[Target]:
    return targets_of(call.skill, without_job_time(call.values or {}))


def _is_approved(call: Call) -> bool:
    """Whether a person has allowed the call. A job's terms say so even if its policy asked nobody."""
    if call.approval:
        return bool(call.approval["state"] == "approved")
    return call.terms.approved and not call.terms._claim


def _cleared_outer(call: Call) -> Call | None:
    """The write whose handler makes this call, if it has passed the rule itself and has read nothing untrusted."""
    outer = call.parent
    if outer is None or outer.skill.effect == "read" or outer.skill.workflow or outer.skill.untrusted or outer.sources:
        return None
    return outer if outer.route.is_tracked and (outer.skill.targets or _is_approved(outer)) else None


def _passed_on(outer: Call, targets: list[Target]) -> list[Target]:
    """The targets that came from arguments of `outer` which were not judged. Its own code chose the others."""
    judged = outer.skill.targets or ()
    unjudged = [value for name, value in (outer.values or {}).items() if name not in judged]
    text = "\n".join(texts_in(unjudged)).lower()
    return [target for target in targets if target.value.lower() in text]


def _marks_at_hand(call: Call) -> set[str]:
    """What vouches and may not be in the store yet: this turn's words, and the approvals of the calls above."""
    marks = marks_of_words(call.context.request)
    for outer in filter(_is_approved, call.ancestors()):
        marks |= whole_marks_of([*texts_in(outer.values), *(target.value for target in _targets(outer))])
    return marks


def _explain(call: Call, unvouched: list[Target], sources: list[str]) -> str:
    """Tell the person which values nobody vouches for, and where each may have come from."""
    named, origins = unvouched[:_MOST_NAMED], {}
    with suppress(StoreError):
        origins = _table(call).find(_conversation_of(call.context), [each.value for each in named], "untrusted")
    sentences = []
    for target in named:
        value = dumps(clip(redact(sensitive_in(call).data(target.value)), 200))
        what = f"link {value} in" if target.is_link else f"value {value} of"
        sentences.append(f"The {what} {target.parameter} is not from the user or a trusted result.")
        if target.value in origins:
            sentences.append(f"It is in an untrusted result of {origins[target.value]}.")
        elif target.is_link and has_chinese(target.value):
            sentences.append(
                f"Text with no space before it is part of a link, and may have come from {listing(sources)}."
            )
        else:
            sentences.append(f"It may have come from {listing(sources)}.")
    if len(unvouched) > len(named):
        sentences.append(f"The same holds of {len(unvouched) - len(named)} more.")
    return " ".join(sentences)


# After a call


async def note_result(call: Call, result: Result) -> Result:
    """Keep what a result exposes its conversation to, and what it vouches for, before anybody reads it."""
    if call.terms.path == "prepare" or (call.parent and call.parent.is_rehearsing):
        return result
    try:
        if call.skill.untrusted or call.sources or any(_carriers_read(call, result)):
            await in_store(partial(_expose, call, result), patience_of(call))
    except Exception as error:
        logger.error("The result of call %s is withheld. %s", call.id, redact(str(error)))
        return _withheld(call, result)
    try:
        await in_store(partial(_keep_marks, call, result), patience_of(call))
    except Exception as error:  # That can only lead to a question.
        logger.warning("The result of call %s vouches for nothing. %s", call.id, redact(str(error)))
    return result


async def note_request(store: Store, context: Context) -> None:
    """Keep the user's words of a turn in which perhaps no skill is called."""

    def keep() -> None:
        store.part(ProvenanceTable).add(_conversation_of(context), [Text("user", marks_of_words(context.request))])

    with suppress(StoreError):  # That can only lead to a question.
        await in_store(keep, LEAST_PATIENCE)


def _expose(call: Call, result: Result) -> None:
    context = call.context
    has_text = result.ok or result.replayed or call.began or call.has_disclaimed  # A failure can quote it too.
    sources = set(call.sources)
    if call.skill.untrusted and has_text and not call.submits:
        sources.add(call.name)
    elif carriers := list(_carriers_read(call, result)):
        sources.update(_table(call).exposure(*carriers))
    if not sources:
        return
    for each in (call, *call.ancestors()):
        each.sources = each.sources | sources
    exposed = [_conversation_of(context)]
    if not call.skill.untrusted:
        exposed.append(_carrier(context, "skill", call.name))
    if call.root.terms._claim:
        exposed.append(_carrier(context, "job", call.root.key))
    if result.ok and len(result.whole_text) > call.limits.text:
        exposed.append(_carrier(context, "page", page_id(result.summary_json or result.value_json)))
    # A part of a merged set may have kept a store of its own.
    for store in {route.host.store for route in reachable([call.route, call.root.route])}:
        store.part(ProvenanceTable).expose(exposed, sources)


def _carriers_read(call: Call, result: Result) -> Iterator[str]:
    """Where a result's text was kept, if it was not made by this call."""
    if _is_about_jobs(call):
        yield from (_carrier(call.context, "job", id) for id in _jobs_quoted(result))
    elif is_for_paging(call.skill) and result.ok:
        yield _carrier(call.context, "page", (call.values or {}).get("id"))
    elif result.replayed:
        yield _carrier(call.context, "skill", call.name)


def _is_about_jobs(call: Call) -> bool:
    return call.submits or is_for_jobs(call.skill)


def _job_ids(result: Result) -> list[str]:
    value = json.loads(result.value_json)
    return [value["id"]] if isinstance(value, dict) and "id" in value else []


def _jobs_quoted(result: Result) -> list[str]:
    """The one job that a result is about, or those in a list of which it shows words that their skills wrote."""
    value = json.loads(result.value_json)
    listed = value.get("jobs", ()) if isinstance(value, dict) else ()
    return [*_job_ids(result), *(job["id"] for job in listed if job.keys() & {"message", "error", "progress"})]


def _keep_marks(call: Call, result: Result) -> None:
    skill, table, conversation = call.skill, _table(call), _conversation_of(call.context)
    texts = []
    if call.context.request and not call.parent:
        texts.append(Text("user", marks_of_words(call.context.request)))
    if _is_approved(call):
        texts.append(Text("user", whole_marks_of(target.value for target in _targets(call))))
    # A trusted skill may read this back later, as a note or a draft. That is an echo too.
    if call.began and skill.effect != "read" and not skill.workflow and table.exposure(conversation):
        texts.append(Text("written", marks_of_words("\n".join(_echoes(call)))))
    if result.ok:
        value = json.loads(result.value_json)
        marks = marks_of(_trusted_texts(call, result, value), echoes=_echoes(call))
        texts.append(Text("trusted", table.without_written(conversation, marks)))
        if skill.untrusted and not call.submits:
            texts.append(Text("untrusted", marks_of(texts_in(value)), call.name))
    table.add(conversation, texts)


def _trusted_texts(call: Call, result: Result, value: Any) -> list[str]:
    skill = call.skill
    if _is_about_jobs(call):  # A job's own result vouched when it ran.
        listed = value.get("jobs", ()) if isinstance(value, dict) else ()
        return [*_job_ids(result), *(job["id"] for job in listed)]
    if isinstance(skill.untrusted, tuple):
        return trusted_texts(value, fields_of(skill.untrusted))
    # A workflow's steps and a page's whole result have vouched for themselves.
    if skill.untrusted or call.sources or skill.workflow or is_for_paging(skill):
        return []
    return [*texts_in(value), *texts_in(json.loads(result.summary_json or "null")), *texts_in(result.message)]


def _echoes(call: Call) -> list[str]:
    """A step that is replayed has not read its arguments, so they are taken as they were sent."""
    sent = call.values if call.values is not None else call.arguments
    if isinstance(sent, str | bytes):
        with suppress(ValueError):
            sent = json.loads(sent)
    return list(texts_in(sent))


def _withheld(call: Call, result: Result) -> Result:
    """No text may reach the model unnoted. A write that happened is still reported as a success."""
    if result.error:
        return Result(result.call_id, error=replace(result.error, message=f"The call failed. {_WITHHELD}", issues=()))
    if call.skill.effect == "read" and not call.acted:
        return call.fail("unavailable", _WITHHELD)
    told = Result(result.call_id)
    told.message, told.replayed = f"The call succeeded. {_WITHHELD}", result.replayed
    return told
