"""Find the secrets around a skill, and take them out of its results."""

import os
from dataclasses import replace

from surehand.calling.call import Call
from surehand.core.result import Issue, Result
from surehand.core.secrets import learn_from, learn_variables, redact, redact_data


def learn_surroundings(call: Call) -> None:
    """Done at a skill's first call and at each failure, when a secret is most likely to be quoted."""
    learn_variables(os.environ)
    if (route := getattr(call, "route", None)) is not None:
        learn_owner(route.skill.handler.owner)


def learn_owner(owner: object) -> None:
    """Learn the secrets of a class skill, or of a method's object. It may get a token at any time."""
    if owner is not None:
        for cls in type(owner).__mro__[:-1]:
            learn_from(vars(cls), depth=1)
        learn_from(owner)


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
