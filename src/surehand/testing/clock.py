"""A clock that stands still."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Self
from unittest.mock import patch

from surehand.core.context import Context
from surehand.core.result import Result
from surehand.core.zones import find_zone
from surehand.skillset import SkillSet


class Clock:
    """The time and the zone of each `Context` that has none of its own, while it is `applied`.

    Attributes:
        now: At first Monday 2027-01-04, 10:00 UTC.
    """

    def __init__(self) -> None:
        self.now = datetime(2027, 1, 4, 10, tzinfo=UTC)

    def set(self, now: datetime | str, timezone: str | tzinfo | None = None) -> None:
        """The zone becomes `timezone`, else that of `now`, else it stays."""
        moment = datetime.fromisoformat(now) if isinstance(now, str) else now
        zone = find_zone(timezone) if isinstance(timezone, str) else timezone or moment.tzinfo or self.now.tzinfo
        self.now = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)

    def advance(self, by: timedelta | None = None, /, **units: float) -> None:
        """Let time pass: a `timedelta`, or its keywords, as in `advance(days=1)`."""
        passed = (by or timedelta()) + timedelta(**units)
        self.now = (self.now.astimezone(UTC) + passed).astimezone(self.now.tzinfo)

    @contextmanager
    def applied(self) -> Iterator[Self]:
        """Use as `with Clock().applied() as clock:`."""
        local_now, real_call = Context.local_now, SkillSet.call

        def filled(context: Context) -> Context:
            return replace(context, now=context.now or self.now, timezone=context.timezone or self.now.tzinfo)

        async def call(skills: SkillSet, *arguments: Any, context: Context | None = None, **options: Any) -> Result:
            return await real_call(skills, *arguments, context=filled(context or Context()), **options)

        # The agent and the dialogue read the time before there is a call.
        zone = vars(Context)["zone"].fget
        with (
            patch.object(SkillSet, "call", call),
            patch.object(Context, "local_now", lambda context: local_now(filled(context))),
            patch.object(Context, "zone", property(lambda context: zone(filled(context)))),
        ):
            yield self
