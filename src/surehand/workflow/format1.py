"""Finds the steps of a run that stopped halfway under store format 1, when that run is sent again.

That format knew a step only by a key hashed from the run's key and the step's turn, so the migration could not tell
whose it was. Here the same keys are made again.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

from surehand.arguments.fingerprint import digest
from surehand.calling.call import Call
from surehand.calling.identity import fingerprint_of
from surehand.core.skill import Skill
from surehand.ledger import machine
from surehand.ledger.entry import Entry, Sealed
from surehand.secrets.redaction import redact
from surehand.store import Store
from surehand.store.base import storable
from surehand.text import dumps
from surehand.workflow.graph import Workflow
from surehand.workflow.graph_run import MOST_ITEMS

_PARENT = "format 1"
_LONGEST_GAP = 256  # A step that failed left no entry under its turn.


class _Orphans:
    """The steps in one store that no run had taken over when this process first looked."""

    def __init__(self, store: Store) -> None:
        sql = "SELECT id, user_id, skill FROM surehand_entries WHERE parent = ?"
        self.ids: set[str] = set()
        self.skills: dict[str | None, set[str]] = defaultdict(set)  # By user.
        for id, user, skill in store.keys.transact(lambda entries: entries.execute(sql, _PARENT).fetchall()):
            self.ids.add(id)
            self.skills[user].add(skill)


def take_over(call: Call, run: str) -> tuple[list[Entry], str | None]:
    """Make the earlier run's steps this run's. Returns them, and the arguments as first read. It blocks."""
    store = call.route.host.store
    orphans = store.part(_Orphans)
    if not orphans.ids or call.context.tenant is not None:
        return [], None
    key, reading = _run_of(call)
    found = list(_steps_under(key, call, orphans)) if key else []

    def adopt(entries: Any) -> list[Entry]:
        if not machine.fence(entries, call.id, run=run):
            return []
        steps = [step for each in found if (step := _taken(entries, *each))]
        steps.sort(key=lambda step: step.started or 0)
        steps = [replace(step, parent=run, position=position) for position, step in enumerate(steps, 1)]
        for step in steps:
            entries.add(step)
        return steps

    return store.keys.transact(adopt) if found else [], reading and store.unseal(reading)


def _run_of(call: Call) -> tuple[str | None, str | None]:
    """The key that the run's steps were under, and its arguments as first read, by what that format noted of it."""
    store, parent, key = call.route.host.store, call.parent, call.key
    if parent and parent.skill.workflow:
        outer = _run_of(parent)[0]
        key = outer and _key_of(parent, outer, call.terms._step or _turn(call.name, call.terms._turn))
    own = key and digest(call.name, key)
    marks = [store.vault.hide(mark) for mark in fingerprint_of(call)]
    has_own_key = key is not None and not call.terms.transient_key
    for place in filter(None, (own, *marks)):
        note = store.sessions.load("workflow", call.context.user, place)[0]
        is_open = note and (note["is_in_doubt"] or note["runner"] or (note["is_open"] and not has_own_key))
        if note and (is_open or own in (place, note["key"])):
            return note["key"], None if set(marks).isdisjoint(note["marks"]) else note["reading"]
    return own, None


def _steps_under(run_key: str, call: Call, orphans: _Orphans) -> Iterator[tuple[str, str, Skill, str | None]]:
    """The id, the key, the skill and the name of each."""
    user, is_graph = call.context.user, call.skill.graph is not None
    for skill, names, prefix in _candidates(call, orphans.skills.get(user and storable(redact(user)), set())):
        misses = 0
        for name in names:
            key = _key_of(call, run_key, name)
            id = prefix + digest(user, skill.name, key)
            misses = 0 if id in orphans.ids else misses + 1
            if not misses:
                yield id, key, skill, name if is_graph else None
            elif misses > _LONGEST_GAP and not is_graph:
                break


def _candidates(call: Call, with_steps: set[str]) -> Iterator[tuple[Skill, Iterable[str], str]]:
    """Each skill that the workflow may have called, the names that those steps had, and what their ids begin with."""
    skills = {name: route.skill for name, route in call.route.scope.items() if route.skill.name in with_steps}
    if isinstance(call.skill.graph, Workflow):
        for step in call.skill.graph.steps:
            if step.skill in skills:
                items = [f"{step.name}[{at}]" for at in range(MOST_ITEMS)] if step.for_each else [step.name]
                yield skills[step.skill], items, ""
        return
    for name, skill in skills.items():
        yield skill, (_turn(name, number) for number in count(1)), ""
        yield skill, (_turn(f"job {name}", number) for number in count(1)), "job-"


def _taken(entries: Any, id: str, key: str, skill: Skill, name: str | None) -> Entry | None:
    """One old step as it stands today, or None if it is to be done afresh."""
    old: Entry | None = entries.get(id)
    if old is None or old.parent != _PARENT:
        return None
    if old.kind == "submission":  # That entry stays, as the key of the job.
        return replace(old, id=key, call_id=f"{key}/step", key=key, step=name)
    entries.remove(old.id, old.call_id)
    if old.state != "done" and (skill.workflow or skill.effect == "read"):
        return None
    if failure := json.loads(old.outcome or "{}").get("failure"):
        outcome = dumps({"error": {"code": failure[0], "message": failure[1]}})
        outcome = Sealed(outcome) if isinstance(old.outcome, Sealed) else outcome
        old = replace(old, state="failed", outcome=outcome, call_id=f"{old.call_id}/failure")
    return replace(old, step=name, kind="workflow" if skill.workflow and skill.effect != "read" else skill.effect)


def _key_of(workflow: Call, run_key: str, step: str) -> str:
    return f"step-{digest(workflow.name, run_key, step)[:32]}"


def _turn(name: str, number: int) -> str:
    return name if number == 1 else f"{name} #{number}"
