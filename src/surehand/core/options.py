"""The options of a skill, however it is written, and their checks."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, TypedDict, get_args

from surehand.core.policies import Approval, Cache, Check, RateLimit, Retry, is_check, seconds
from surehand.errors import ERROR_CODES, DefinitionError, ErrorCode, SkillError
from surehand.text import did_you_mean

Effect = Literal["read", "idempotent", "write"]
ErrorMap = Mapping[type[Exception], ErrorCode] | Callable[[Exception], SkillError | None]


class Options(TypedDict, total=False):
    """The keyword options of `@skill` and `Skill.from_schema`. `Skill` describes each."""

    output_model: Any
    effect: Effect
    timeout: float | timedelta | None
    retry: Retry | int | None
    rate: RateLimit | str | None
    cache: Cache | float | timedelta | None
    roles: str | Iterable[str]
    guard: Check | Iterable[Check] | None
    approval: Approval | bool | None
    untrusted: bool | str | Iterable[str]
    targets: str | Iterable[str] | None
    errors: ErrorMap | None
    repair: bool
    examples: str | Iterable[str]
    patterns: str | re.Pattern[str] | Iterable[str | re.Pattern[str]]
    reply: str | Mapping[str, str] | None
    use_when: str | Iterable[str]
    avoid_when: str | Iterable[str]
    priority: int
    tags: str | Iterable[str]
    version: str | int | None
    deprecated: bool | str | None
    requires: str | Iterable[str] | Mapping[str, str | None]
    hidden: bool
    workflow: bool
    background: bool
    summary: Callable[[Any], Any] | None
    say: Callable[[Any], str] | None


def _effect(value: Any) -> Any:
    if value not in get_args(Effect):
        raise ValueError('"read", "idempotent" or "write"')
    return value


def _texts(value: Any) -> tuple[str, ...]:
    texts = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else (value,)
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise ValueError("a text or a list of texts")
    return texts


def _kind(kind: Any, wanted: str) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if not isinstance(value, kind):
            raise ValueError(wanted)
        return value

    return check


def _retry(value: Any) -> Any:
    return Retry(attempts=value) if type(value) is int else _kind(Retry, "a Retry or a number of attempts")(value)


def _guards(value: Any) -> tuple[Check, ...]:
    guards = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(map(is_check, guards)):
        raise ValueError("a function of (arguments, context), or a list of them")
    return guards


def _approval(value: Any) -> Any:
    # A bare function is refused: its False could mean "not approved" or "no approval needed".
    checked = _kind(Approval | bool, "True or Approval(when=...); a callback that approves goes to SkillSet")(value)
    return Approval() if checked is True else checked or None


def _untrusted(value: Any) -> bool | tuple[str, ...]:
    try:
        return value if isinstance(value, bool) else _texts(value) or False
    except ValueError:
        raise ValueError("True, or the names of the result's fields that outsiders can write") from None


def _errors(value: Any) -> Any:
    if callable(value) and not isinstance(value, type):
        return value
    rules = value.items() if isinstance(value, Mapping) else [(None, None)]
    if not all(isinstance(kind, type) and issubclass(kind, Exception) and code in ERROR_CODES for kind, code in rules):
        raise ValueError('like {KeyError: "not_found"}, or a function from an exception to a SkillError or None')
    return dict(value)


def _deprecated(value: Any) -> str | None:
    return "It will be removed." if value is True else _kind(str | bool, "True or a sentence")(value) or None


def _requires(value: Any) -> tuple[str, ...]:
    if not isinstance(value, Mapping):
        return _texts(value)
    ranges = {name: "" if versions in (None, "*") else str(versions) for name, versions in value.items()}
    return _texts(f"{name}{'==' * versions[:1].isdigit()}{versions}" for name, versions in ranges.items())


def _patterns(value: Any) -> tuple[re.Pattern[str], ...]:
    try:
        given = [value] if isinstance(value, str | re.Pattern) else value
        return tuple(each if isinstance(each, re.Pattern) else re.compile(each, re.IGNORECASE) for each in given)
    except (re.error, TypeError) as error:
        raise ValueError(f"regular expressions ({error})") from None


def _reply(value: Any) -> dict[str, str]:
    replies = dict(value) if isinstance(value, Mapping) else dict.fromkeys(("zh", "en"), value)
    if replies.keys() - {"zh", "en"} or not all(isinstance(text, str) for text in replies.values()):
        raise ValueError('a template, or one for each of "zh" and "en"')
    return replies


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "output_model": lambda value: value,
    "effect": _effect,
    "timeout": seconds,
    "retry": _retry,
    "rate": lambda value: RateLimit(value) if isinstance(value, str) else _kind(RateLimit, 'like "10/minute"')(value),
    "cache": lambda value: value if isinstance(value, Cache) else Cache(seconds(value)),
    "roles": _texts,
    "guard": _guards,
    "approval": _approval,
    "untrusted": _untrusted,
    "targets": _texts,
    "errors": _errors,
    "repair": _kind(bool, "True or False"),
    "examples": _texts,
    "patterns": _patterns,
    "reply": _reply,
    "use_when": _texts,
    "avoid_when": _texts,
    "priority": _kind(int, "a whole number"),
    "tags": _texts,
    "version": lambda value: str(_kind(str | int, 'a text such as "1.10"')(value)),
    "deprecated": _deprecated,
    "requires": _requires,
    "hidden": _kind(bool, "True or False"),
    "workflow": _kind(bool, "True or False"),
    "background": _kind(bool, "True or False"),
    "summary": _kind(Callable, "a function of the result's value"),
    "say": _kind(Callable, "a function of the result's value"),
}
OPTION_NAMES = tuple(_CHECKS)


def check_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options in the form that `Skill` keeps. `None` stands for an option's default."""
    checked = {}
    for name, value in options.items():
        if name not in _CHECKS:
            raise DefinitionError(f"There is no option {name!r}.{did_you_mean(name, _CHECKS)}")
        if value is not None:
            try:
                checked[name] = _CHECKS[name](value)
            except ValueError as wanted:
                raise DefinitionError(f"The option {name} must be {wanted}, not {value!r}.") from None
    return checked
