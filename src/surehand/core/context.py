"""Who is calling, where and when."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, tzinfo
from inspect import get_annotations, signature
from typing import Any, Protocol

from surehand.core.limits import Limits
from surehand.core.result import Result
from surehand.core.zones import find_zone
from surehand.errors import DefinitionError

Arguments = str | bytes | Mapping[str, Any] | None

Owner = str | tuple[str, str | None] | None
"""Whose key, job or conversation something is: a user, or a tenant and a user."""

CONNECTION_SESSION = "mcp-"
"""Begins a `session_id` that no caller chose, and that stands for an MCP connection."""


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a call has come."""

    done: float
    total: float | None = None
    message: str | None = None


class Running(Protocol):
    """The call that a handler's context belongs to."""

    id: str
    key: str | None
    ends: float  # Its deadline, on the monotonic clock.

    @property
    def skill(self) -> Any: ...

    @property
    def limits(self) -> Limits: ...

    def report(self, progress: Progress) -> None: ...

    async def nest(
        self, name: str, arguments: Arguments, key: str | None, step: str | None = None, may_fail: bool = True
    ) -> Result: ...

    def nest_sync(self, name: str, arguments: Arguments, key: str | None) -> Result: ...

    async def submit(
        self, name: str, arguments: Arguments, at: datetime | str | None, cron: str | None, key: str | None
    ) -> Result: ...

    def submit_sync(
        self, name: str, arguments: Arguments, at: datetime | str | None, cron: str | None, key: str | None
    ) -> Result: ...


@dataclass(frozen=True, slots=True)
class Context:
    """Facts about a call that the host sets, and the model never can.

    A handler gets it by annotating a parameter as `Context`.

    Args:
        user: Who the call is made for.
        roles: What that user may do.
        timezone: The user's zone, as an IANA name or a `tzinfo`.
        now: The current time, for a host or a test that fixes the clock.
        session_id: The conversation that the call belongs to.
        tenant: The organisation that the user belongs to. Users of two tenants share nothing, even under one name.
        provide: This caller's own `Inject` values, by type. Their secrets are redacted, and they are never stored.
        request: The user's own words for this turn.
    """

    user: str | None = None
    roles: Collection[str] = ()
    timezone: str | tzinfo | None = None
    now: datetime | None = None
    session_id: str | None = None
    _: KW_ONLY
    tenant: str | None = None
    provide: Mapping[Any, Any] | None = field(default=None, repr=False, hash=False)
    request: str | None = field(default=None, repr=False)
    running: Running | None = field(default=None, repr=False, compare=False)

    def __init_subclass__(cls) -> None:
        # Such a field would scope no key, cache or approval, and would be lost on the way to a job.
        for base in cls.__mro__:
            if ignored := _added_by(base):
                raise DefinitionError(
                    f"{cls.__name__} adds {ignored[0]!r} to Context, which surehand would ignore. "
                    "Use Context(tenant=...) for an organisation, and Context(provide=...) for your own objects."
                )

    def __post_init__(self) -> None:
        if self.tenant is not None:
            object.__setattr__(self, "tenant", str(self.tenant))
        if self.user is not None:
            object.__setattr__(self, "user", str(self.user))  # A host's user id may be a number or a UUID.
        # One role given as text would otherwise be read as a set of letters.
        object.__setattr__(self, "roles", (self.roles,) if isinstance(self.roles, str) else tuple(self.roles or ()))
        if isinstance(self.timezone, str):
            find_zone(self.timezone)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> Any:
        """To Pydantic it is an object to pass on, and never data to read. So a LangChain tool can ask for it."""
        return {"type": "is-instance", "cls": cls, "serialization": {"type": "function-plain", "function": repr}}

    @property
    def owner(self) -> Owner:
        """The user within the tenant. Whatever is kept for a caller is kept under this."""
        return self.user if self.tenant is None else (self.tenant, self.user)

    @property
    def zone(self) -> tzinfo:
        """`timezone` if it is set, else the configured zone, else the machine's."""
        return self.timezone if isinstance(self.timezone, tzinfo) else find_zone(self.timezone)

    def local_now(self) -> datetime:
        """The current time in the caller's zone. A `now` with no zone is taken to be in that zone."""
        if self.now is None:
            return datetime.now(self.zone)
        return self.now.astimezone(self.zone) if self.now.tzinfo else self.now.replace(tzinfo=self.zone)

    @property
    def call_id(self) -> str | None:
        """The id of the running call."""
        return self.running.id if self.running else None

    @property
    def key(self) -> str | None:
        """The running call's idempotency key, for a handler to pass upstream."""
        return self.running.key if self.running else None

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Say how far the work has come. A job keeps it, and an MCP client sees it. It never blocks."""
        if self.running:
            self.running.report(Progress(done, total, message))

    async def call(self, name: str, arguments: Arguments = None, *, key: str | None = None) -> Result:
        """Call another skill of the same set, as the same caller and within this call's deadline."""
        return await self._running().nest(name, arguments, key)

    def call_sync(self, name: str, arguments: Arguments = None, *, key: str | None = None) -> Result:
        """`call`, for a handler that is not async."""
        return self._running().nest_sync(name, arguments, key)

    async def submit(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        at: datetime | str | None = None,
        cron: str | None = None,
        key: str | None = None,
    ) -> Result:
        """Have a worker run a skill of the same set for this caller, as `Jobs.submit` does. The value is the `Job`."""
        return await self._running().submit(name, arguments, at, cron, key)

    def submit_sync(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        at: datetime | str | None = None,
        cron: str | None = None,
        key: str | None = None,
    ) -> Result:
        """`submit`, for a handler that is not async."""
        return self._running().submit_sync(name, arguments, at, cron, key)

    def _running(self) -> Running:
        if self.running is None:
            raise RuntimeError("Only the context that a SkillSet hands to a handler can call other skills.")
        return self.running


def _added_by(cls: type) -> list[str]:
    """The fields that a class has beyond those of `Context`: annotated, in slots, or taken by its `__init__`."""
    if cls in (Context, object):
        return []
    names = [name for name, kind in get_annotations(cls).items() if "ClassVar" not in str(kind)]
    names += vars(cls).get("__slots__", ())
    if "__init__" in vars(cls):
        parameters = list(signature(vars(cls)["__init__"]).parameters.values())[1:]
        names += [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [name for name in names if name not in Context.__dataclass_fields__ and not name.endswith("_")]
