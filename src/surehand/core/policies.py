"""The values of the options `retry`, `rate`, `cache`, `guard` and `approval`."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum
from typing import Any, Literal

from surehand.core.context import Context
from surehand.errors import ERROR_CODES, DefinitionError, ErrorCode
from surehand.secrets.redaction import redact
from surehand.text import listing, show

_RATE = re.compile(r"([1-9]\d*) ?(?:/|per) ?([1-9]\d*)? ?(s|sec|second|min|minute|h|hour|d|day)s?")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}

Check = Callable[[Mapping[str, Any], Context], Any]
"""A function of a call's repaired arguments and its caller."""
_YEAR = 366 * 86400


def seconds(value: Any) -> float:
    """A length of time that is above zero."""
    value = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
        raise ValueError("a number of seconds above zero")
    return float(value)


def is_check(value: Any) -> bool:
    """Whether it can be called as a `Check`."""
    try:
        inspect.signature(value).bind({}, None)
    except (TypeError, ValueError):
        return False
    return True


def _keep_seconds(policy: object, name: str, *, zero: bool = False) -> None:
    value = getattr(policy, name)
    try:
        object.__setattr__(policy, name, 0.0 if zero and value == 0 else seconds(value))
    except ValueError as wanted:
        raise DefinitionError(f"The {name} of {type(policy).__name__} must be {wanted}, not {value!r}.") from None


def _check_count(policy: object, name: str) -> None:
    if type(value := getattr(policy, name)) is not int or value < 1:
        raise DefinitionError(f"The {name} of {type(policy).__name__} must be a whole number from 1, not {value!r}.")


@dataclass(frozen=True, slots=True)
class Retry:
    """When to try a failed call again. A write is tried again only if it is known to have done nothing.

    Args:
        on: Exception types and error codes. Default: a `SkillError` that is retryable.
        attempts: The most tries, the first included.
        wait: Seconds before the second try, at most. It doubles each time, and is jittered.
        max_wait: The most that `wait` grows to. A service's own Retry-After is honoured even so.
    """

    on: type[BaseException] | ErrorCode | Iterable[type[BaseException] | ErrorCode] = ()
    attempts: int = 3
    wait: float = 0.2
    max_wait: float = 5.0

    def __post_init__(self) -> None:
        conditions = (self.on,) if isinstance(self.on, str) or not isinstance(self.on, Iterable) else tuple(self.on)
        object.__setattr__(self, "on", conditions)
        for condition in conditions:
            is_exception = isinstance(condition, type) and issubclass(condition, BaseException)
            if not is_exception and (condition not in ERROR_CODES or condition == "outcome_unknown"):
                raise DefinitionError(f"Retry cannot be on {condition!r}. Name exception types or error codes.")
        _check_count(self, "attempts")
        _keep_seconds(self, "wait", zero=True)
        _keep_seconds(self, "max_wait", zero=True)


@dataclass(frozen=True, slots=True)
class RateLimit:
    """How often a skill may run. Rates are written as `"10/minute"` or `"100/5 minutes"`.

    Args:
        total: For all callers together.
        per_user: For each user of each tenant. Callers with no user share one allowance.
        concurrency: How many calls run at once. Others wait, within their deadline.
        redis: A Redis URL through which processes share all three. Default: `SUREHAND_REDIS`.
    """

    total: str | None = None
    per_user: str | None = None
    concurrency: int | None = None
    redis: str | None = field(default=None, repr=False)  # It may hold a password.

    def __post_init__(self) -> None:
        rates = [read_rate(rate) for rate in (self.total, self.per_user) if rate is not None]
        if self.concurrency is not None:
            _check_count(self, "concurrency")
        elif not rates:
            raise DefinitionError("RateLimit needs total, per_user or concurrency.")
        if self.redis and not str(self.redis).startswith(("redis://", "rediss://", "unix://")):
            raise DefinitionError("The redis of RateLimit must be a URL such as redis://host:6379.")


def read_rate(rate: str) -> tuple[int, int]:
    """A number of calls, and the seconds in which they are allowed."""
    if not isinstance(rate, str) or not (found := _RATE.fullmatch(rate.strip().lower())):
        raise DefinitionError(f'{rate!r} is not a rate. Write one as "10/minute", with second, minute, hour or day.')
    return int(found[1]), int(found[2] or 1) * _SECONDS[found[3][0]]


@dataclass(frozen=True, slots=True)
class Cache:
    """How a read's successes are remembered, in this process and for each caller apart.

    Args:
        ttl: Seconds that a result is used for.
        size: The most results kept. Together they hold at most 32 Mi characters of JSON.
    """

    ttl: float
    size: int = 1024

    def __post_init__(self) -> None:
        _keep_seconds(self, "ttl")
        _check_count(self, "size")


@dataclass(frozen=True, slots=True, kw_only=True)
class Approval:
    """When a call needs a person's approval.

    Args:
        when: Says whether this call needs it; anything but `False` means yes. Default: every call does.
        expires: Seconds, from the first request, within which it must be approved and used. At most a year.
        roles: Whoever approves needs one of these. Default: anybody who may answer requests.
        self_approval: Whether the caller may approve their own call.
    """

    when: Check | None = None
    expires: float = 3600.0
    roles: Collection[str] = ()
    self_approval: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "roles", (self.roles,) if isinstance(self.roles, str) else tuple(self.roles or ()))
        if not isinstance(self.self_approval, bool):
            raise DefinitionError(f"The self_approval of Approval must be True or False, not {self.self_approval!r}.")
        _keep_seconds(self, "expires")
        if self.expires > _YEAR:
            raise DefinitionError("An approval must expire within a year.")
        if self.when is not None and not is_check(self.when):
            raise DefinitionError("The when of Approval must be a function of (arguments, context).")


@dataclass(frozen=True, slots=True)
class PastDecision:
    """An answer to a request that was later changed."""

    state: Literal["approved", "denied"]
    by: str | None
    at: datetime | None


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    """What a person is asked to allow. Sensitive arguments are masked. Only a stored request has an id.

    Attributes:
        reason: Why the call needs approval, where that is not simply the skill's rule.
        roles: Whoever approves needs one of these, if there are any.
        decided_by: The user who answered, if the host said.
        replaced: The answers that were changed, oldest first.
    """

    skill: str
    user: str | None
    arguments: dict[str, Any]
    id: str | None = None
    expires: datetime | None = None
    tenant: str | None = None
    reason: str | None = None
    roles: tuple[str, ...] = ()
    self_approval: bool = True
    state: Literal["pending", "approved", "denied", "withdrawn"] = "pending"
    decided_by: str | None = None
    decided_at: datetime | None = None
    replaced: tuple[PastDecision, ...] = ()

    def why_closed(self) -> str:
        """Why a decision on this request was not taken: what became of it, by whom and when."""
        if self.state == "pending":
            return f"Approval {self.id} has expired."
        if self.state == "withdrawn":
            return f"The call to {self.skill} was withdrawn."
        who = f" by {self.decided_by}" if self.decided_by else ""
        when = f" at {self.decided_at:%Y-%m-%d %H:%M:%S} UTC" if self.decided_at else ""
        return f"The call to {self.skill} was already {self.state}{who}{when}. That stands."

    def objection_to(self, approver: Context | None) -> str | None:
        """Why this person may not approve the request, or None if they may."""
        if not self.roles and self.self_approval:
            return None
        if approver is None or approver.user is None:
            return "This request needs a named approver."
        if self.roles and set(self.roles).isdisjoint(approver.roles):
            return f"Approving this request needs one of the roles {listing(self.roles)}."
        if not self.self_approval and redact(approver.user) == self.user:
            return "Nobody may approve their own call to this skill."
        return None


class AllowList:
    """A guard that lets fields have only the listed values. For a list, that holds of each item.

    `*@example.com` stands for any one address at that domain, and addresses match in any case. An empty list allows
    nothing. A field that is absent or null passes.
    """

    def __init__(self, fields: str | Iterable[str], allowed: Iterable[Any]) -> None:
        self.fields = (fields,) if isinstance(fields, str) else tuple(fields)
        entries = [allowed] if isinstance(allowed, str) else allowed
        # Entries often come from splitting a setting at its commas.
        self._allowed = {_comparable(entry.strip() if type(entry) is str else entry) for entry in entries} - {""}
        if not self.fields:
            raise DefinitionError("An allow-list needs a field to check.")

    def __call__(self, arguments: Mapping[str, Any], context: Context) -> bool | str:
        for name in self.fields:
            value = arguments.get(name)
            for item in value if isinstance(value, list | tuple | set | frozenset) else [value]:
                if item is not None and not self._allows(_comparable(item)):
                    return f"{name}: {show(item if isinstance(item, int | float) else str(item))} is not allowed."
        return True

    def _allows(self, text: str) -> bool:
        # No comma, space, quote, % or ! is in the local part, or one value could name a second recipient.
        address = re.fullmatch(r"[a-z0-9._+'-]+(@[a-z0-9.-]+)", text)
        return (text in self._allowed and not text.startswith("*@")) or bool(
            address and f"*{address[1]}" in self._allowed
        )


def _comparable(value: Any) -> str:
    value = value.value if isinstance(value, Enum) else value
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return text.lower() if "@" in text and text.isascii() else text
