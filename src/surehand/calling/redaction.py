"""Find the secrets around a skill, and take them out of its results."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from surehand.calling.call import Call
from surehand.core.result import Issue, Result
from surehand.secrets.credentials import MOST_MEMBERS
from surehand.secrets.redaction import learn_from, learn_variables, redact, redact_data


def learn_surroundings(call: Call) -> None:
    """Done at a skill's first call and at each failure, when a secret is most likely to be quoted."""
    learn_variables(os.environ)
    if (route := getattr(call, "route", None)) is None:
        return
    if (owner := route.skill.handler.owner) is not None:
        for cls in (*type(owner).__mro__[:-1], *(owner.__mro__[:-1] if isinstance(owner, type) else ())):
            learn_from({name: member for name, member in vars(cls).items() if not name.startswith("__")})
        learn_from(owner)
    if route.skill.handler.injected:
        route.host.resources.learn()


def watch(owner: object) -> Callable[[], None]:
    """A function that learns the tokens which a class skill, or a method's object, has got since it last ran.

    It runs for each result, so it walks only what has changed among the attributes, and in the dicts among them.
    """
    if not isinstance(attributes := getattr(owner, "__dict__", None), dict):
        return partial(learn_from, owner)
    seen: dict[int, tuple[dict[Any, Any], dict[Any, Any]]] = {id(attributes): (attributes, {})}

    def look() -> None:
        nonlocal seen
        for place, copy in seen.values():
            try:
                if place == copy:
                    continue
            except Exception:  # A new value that cannot be compared, such as an array.
                pass
            now = place.copy()
            changed = {name: new for name, new in now.items() if copy.get(name) is not new and type(new) is not int}
            if changed:
                learn_from(changed)
            fresh = seen | {id(place): (place, now)}  # A new dict, since other threads are reading the old.
            if place is attributes:
                inner = [each for each in now.values() if type(each) is dict and len(each) <= MOST_MEMBERS]
                fresh = {id(each): fresh.get(id(each)) or (each, each.copy()) for each in (place, *inner)}
            seen = {at: pair for at, pair in fresh.items() if pair[0] is attributes or len(pair[1]) <= MOST_MEMBERS}

    return look


def redact_the_rest(call: Call, result: Result) -> None:
    """The error and the repairs, both of which can quote the arguments."""
    if failure := result.error:
        issues = tuple(Issue(redact(issue.field), redact(issue.message)) for issue in failure.issues)
        result.error = replace(failure, message=redact(failure.message), issues=issues)
    result.repairs = tuple(
        repair
        if (parts := [repair.field, repair.before, repair.after]) == (clean := redact_data(parts))
        else replace(repair, field=clean[0], before=clean[1], after=clean[2])
        for repair in call.repairs
    )
