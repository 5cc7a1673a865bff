"""Find the secrets around a skill, and take them out of its results."""

import os
import threading
from collections.abc import Awaitable
from dataclasses import replace
from typing import Any
from urllib.parse import unquote
from weakref import WeakSet, WeakValueDictionary

from surehand.calling.call import Call, Route
from surehand.core.context import Owner
from surehand.core.result import Issue, Result
from surehand.secrets.credentials import MOST_MEMBERS, secrets_in, without_scheme
from surehand.secrets.masks import texts_in
from surehand.secrets.redaction import (
    RECENT_TOKENS,
    SecretsInUse,
    hold,
    hold_from,
    holding,
    learn_variables,
    redact,
    redact_data,
)

_resources_in_use: WeakSet[object] = WeakSet()


async def with_own_secrets(call: Call, running: Awaitable[Result]) -> Result:
    """Run a whole call, its record included, with the secrets that are redacted for this call alone."""
    watch = watch_of(call.route)
    with holding():
        for kind, thing in (call.context.provide or {}).items():
            hold_from(thing, getattr(kind, "__name__", ""))
        if watch is None:
            return await running
        watch.begin(call)
        try:
            return await running
        finally:
            watch.end(call)


def learn_surroundings(call: Call) -> None:
    """Done at a skill's first call and at each failure, when a secret is most likely to be quoted."""
    learn_variables(os.environ)
    route = getattr(call, "route", None)
    if route is None:
        return
    # What turns up later deep in an object may be some caller's argument, so it is held for this failure alone.
    has_failed = call.error is not None
    if watch := watch_of(route):
        watch.look(call)
        if has_failed:
            hold(*watch.unseen_secrets())
    if route.skill.handler.injected:
        resources = route.host.resources
        if resources not in _resources_in_use:
            resources.learn()
            _resources_in_use.add(resources)
        elif has_failed:
            resources.learn(hold_from)


class Watch:
    """Follows the secrets of a class skill, or of a method's object, as its calls change them.

    What the object gets for itself, such as a token, is a secret for everybody. What it only kept from a call's
    arguments is one for that caller alone: otherwise any caller could blank a word out of everybody's results.
    """

    def __init__(self, target: object) -> None:
        self._target = target
        self._lock = threading.Lock()
        self._running: set[Call] = set()
        self._attributes = getattr(target, "__dict__", None)
        self._copies = self._copy_dicts()
        self._first = set(self._all_secrets())
        self._in_use = SecretsInUse()
        self._in_use.add(self._first)
        self._later: dict[str, set[Owner]] = {}  # The oldest first, each with the callers who sent it, if any did.
        self._most = 2 * RECENT_TOKENS

    def _all_secrets(self) -> list[str]:
        """Those that the object and its classes hold now, at any depth."""
        target = self._target
        classes = (*type(target).__mro__[:-1], *(target.__mro__[:-1] if isinstance(target, type) else ()))
        found = secrets_in(target)
        for cls in classes:
            found += secrets_in({name: member for name, member in vars(cls).items() if not name.startswith("__")})
        return found

    def unseen_secrets(self) -> list[str]:
        """Those that have come to lie too deep in the object for `look`."""
        return [secret for secret in self._all_secrets() if secret not in self._first and secret not in self._later]

    def begin(self, call: Call) -> None:
        """Note that the call's arguments may from now on turn up in the object."""
        self._running.add(call)

    def end(self, call: Call) -> None:
        """The reverse of `begin`."""
        self.look(call)
        self._running.discard(call)

    def look(self, call: Call) -> None:
        """Learn what has changed. It runs for each result, so it looks only at attributes and the dicts among them."""
        with self._lock:
            for secret in self._changed_secrets():
                if secret not in self._first and secret not in self._later:
                    self._add(secret, {call, *self._running})
            if not self._later:
                return
            if len(self._later) > self._most + len(self._running):
                self._forget_replaced()
            owner = call.context.owner
            hold(*(secret for secret, senders in self._later.items() if senders and owner in senders))

    def _add(self, secret: str, calls: set[Call]) -> None:
        senders = {call.context.owner for call in calls if _is_argument(secret, call)}
        self._later[secret] = senders
        if not senders:
            self._in_use.add([secret])

    def _forget_replaced(self) -> None:
        in_use = set(self._all_secrets())
        older = list(self._later)[: -(RECENT_TOKENS + len(self._running))]
        replaced = [secret for secret in older if secret not in in_use]
        for secret in replaced:
            del self._later[secret]
        self._in_use.drop(replaced)
        self._most = len(self._later) + RECENT_TOKENS

    def _changed_secrets(self) -> list[str]:
        if not isinstance(self._attributes, dict):
            return secrets_in(self._target)
        found: list[str] = []
        is_stale = False
        for place, copy in self._copies:
            try:
                if place == copy:
                    continue
            except Exception:  # A new value that cannot be compared, such as an array.
                pass
            now = place.copy()
            changed = {name: new for name, new in now.items() if copy.get(name) is not new and type(new) is not int}
            found += secrets_in(changed) if changed else ()
            copy.clear()
            copy.update(now)
            is_stale = is_stale or len(now) > MOST_MEMBERS or any(type(new) is dict for new in changed.values())
        if is_stale:
            known = {id(place): copy for place, copy in self._copies}
            self._copies = [(place, known.get(id(place), copy)) for place, copy in self._copy_dicts()]
        return found

    def _copy_dicts(self) -> list[tuple[dict[Any, Any], dict[Any, Any]]]:
        if not isinstance(self._attributes, dict):
            return []
        inner = [each for each in self._attributes.copy().values() if type(each) is dict and len(each) <= MOST_MEMBERS]
        return [(place, place.copy()) for place in (self._attributes, *inner)]


_watches: WeakValueDictionary[int, Watch] = WeakValueDictionary()
_watches_lock = threading.Lock()


def watch_of(route: Route) -> Watch | None:
    """The watch on the object that the skill is a method of. All its skills share one, for as long as they last."""
    target = route.owner
    if target is None:
        return None
    watch: Watch | None = route.memory.get("watch")
    if watch is None:
        with _watches_lock:
            watch = route.memory["watch"] = _watches[id(target)] = _watches.get(id(target)) or Watch(target)
    return watch


def _is_argument(secret: str, call: Call) -> bool:
    wanted = without_scheme(secret).strip().casefold()
    texts = [text.casefold() for _, text in texts_in(call.values)]
    return any(wanted in text or wanted in unquote(text) for text in texts)


def redact_failure(result: Result) -> None:
    """An error can quote the arguments."""
    if failure := result.error:
        issues = tuple(Issue(redact(issue.field), redact(issue.message)) for issue in failure.issues)
        result.error = replace(failure, message=redact(failure.message), issues=issues)


def redact_repairs(call: Call, result: Result) -> None:
    """Give the result the call's repairs, which quote the arguments."""
    repairs = []
    for repair in call.repairs:
        parts = [repair.field, repair.before, repair.after]
        clean = redact_data(parts)
        repairs.append(repair if clean == parts else replace(repair, field=clean[0], before=clean[1], after=clean[2]))
    result.repairs = tuple(repairs)
