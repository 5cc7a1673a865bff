"""Finds the steps of a run that stopped halfway under store format 1, when that run is sent again.

That format knew a step only by a key hashed from the run's key and the step's turn, so the migration could not tell
whose it was. Here the same keys are made again.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any

from surehand.arguments.fingerprint import digest
from surehand.calling.call import Call, Route
from surehand.calling.identity import fingerprint_of
from surehand.ledger import machine
from surehand.ledger.entry import Entry, Sealed
from surehand.store import Store
from surehand.text import dumps
from surehand.workflow.graph import Workflow
from surehand.workflow.graph_run import MOST_ITEMS

_PARENT = "format 1"
_LONGEST_GAP = 256  # A step that failed left no entry under its turn.
_LONGEST_GAP_OF_WORKFLOWS = 8


class _Orphans:
    """The steps in one store that no run had taken over when this process first looked."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def skills(self) -> dict[str, str]:
        """The skill of each, by its id."""
        sql = "SELECT id, skill FROM surehand_entries WHERE parent = ?"
        return dict(self._store.keys.transact(lambda entries: entries.execute(sql, _PARENT).all()))

    @cached_property
    def names(self) -> set[str]:
        return set(self.skills.values())


def take_over(call: Call, run: str) -> tuple[list[Entry], str | None]:
    """Make the earlier run's steps this run's. Returns them, and the arguments as first read. It blocks."""
    store = call.route.host.store
    orphans = store.part(_Orphans)
    if not orphans.skills or call.context.tenant is not None:
        return [], None
    marks = [store.vault.hide(mark) for mark in fingerprint_of(call)]
    own = call.key and digest(call.name, call.key)
    note = _note_of(call, own, marks)
    key = note["key"] if note else own
    if key is None:
        return [], None

    def adopt(entries: Any) -> list[Entry]:
        if machine.fence(entries, call.id, run=run):
            _Adoption(entries, orphans, call.context.user).steps_of(call.route, key, run)
        steps: list[Entry] = entries.steps(run)
        return steps

    reading = note and not set(marks).isdisjoint(note["marks"]) and note["reading"]
    return store.keys.transact(adopt), store.unseal(reading) if reading else None


def _note_of(call: Call, own: str | None, marks: list[str]) -> dict[str, Any] | None:
    """What that format noted of the run, under its key or under its arguments."""
    sessions, user = call.route.host.store.sessions, call.context.user
    has_own_key = call.key is not None and not call.terms.transient_key
    for place in filter(None, (own, *marks)):
        note: dict[str, Any] | None = sessions.load("workflow", user, place)[0]
        if note is None:
            continue
        is_open = note["is_in_doubt"] or note["runner"] or (note["is_open"] and not has_own_key)
        if own in (place, note["key"]) or is_open:
            return note
    return None


class _Adoption:
    def __init__(self, entries: Any, orphans: _Orphans, user: str | None) -> None:
        self._entries, self._orphans, self._user = entries, orphans, user

    def steps_of(self, route: Route, key: str, run: str, depth: int = 0) -> bool:
        """File the steps that were made under this key. Returns whether there were any."""
        found: list[Entry] = []
        for step_route, names, is_job in _candidates(route, self._orphans.names):
            misses, gap = 0, _LONGEST_GAP_OF_WORKFLOWS if step_route.skill.workflow else _LONGEST_GAP
            for name in names:
                step_key = f"step-{digest(route.skill.name, key, name)[:32]}"
                step = self._step(step_route, step_key, is_job, depth)
                misses = 0 if step else misses + 1
                if step:
                    found.append(replace(step, step=name if route.skill.graph else None))
                elif misses > gap and not route.skill.graph:
                    break
        found.sort(key=lambda step: step.started or float("inf"))
        for position, step in enumerate(found, 1):
            self._entries.add(replace(step, parent=run, position=position))
        return bool(found)

    def _step(self, route: Route, key: str, is_job: bool, depth: int) -> Entry | None:
        skill = route.skill
        id = "job-" * is_job + digest(self._user, skill.name, key)
        old: Entry | None = self._entries.get(id) if id in self._orphans.skills else None
        if old and is_job:
            return replace(old, id=key, call_id=f"{key}/step", key=key)
        if old and (old.parent != _PARENT or not self._entries.remove(old.id, old.call_id)):
            return None
        if skill.workflow and not is_job and (old is None or old.state != "done"):
            # It has no fingerprint left, so its skill's name stands for one.
            stopped = Entry(id=id, call_id=id, skill=skill.name, kind="workflow", said=skill.name, meant=skill.name)
            has_steps = depth < 2 and self.steps_of(route, digest(skill.name, key), id, depth + 1)
            return replace(stopped, state="failed", run=id, key=key) if has_steps else None
        if old is None or (skill.effect == "read" and old.state != "done"):
            return None
        if failure := json.loads(old.outcome or "{}").get("failure"):
            outcome = dumps({"error": {"code": failure[0], "message": failure[1]}})
            outcome = Sealed(outcome) if isinstance(old.outcome, Sealed) else outcome
            old = replace(old, state="failed", outcome=outcome, call_id=f"{old.call_id}/failure")
        return replace(old, kind="workflow" if skill.workflow and skill.effect != "read" else skill.effect)


def _candidates(route: Route, with_steps: set[str]) -> Iterator[tuple[Route, Iterable[str], bool]]:
    """Each skill that the workflow may have called, the names that those steps had, and whether they were jobs."""
    scope: Mapping[str, Route] = route.scope
    if isinstance(route.skill.graph, Workflow):
        for step in route.skill.graph.steps:
            items = [f"{step.name}[{at}]" for at in range(MOST_ITEMS)] if step.for_each else [step.name]
            if step.skill in scope:
                yield scope[step.skill], items, False
        return
    for name, each in scope.items():
        if each.skill.workflow or each.skill.name in with_steps:
            yield each, _turns(name), False
        if each.skill.name in with_steps:
            yield each, _turns(f"job {name}"), True


def _turns(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name} #{number}" for number in count(2))
