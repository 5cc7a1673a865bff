"""Time phrases, for the fields that take a date, a time, a length of time or a span of days."""

from datetime import UTC, datetime, timedelta
from typing import Any

from surehand.schema.shape import Shape


def time_format(shape: Shape) -> str | None:
    """Which kind of time the shape is, if any. An object of just `start` and `end` dates is a "date-range"."""
    name = shape.get("format")
    if name in ("date", "date-time", "time", "duration"):
        return str(name)
    ends = shape.properties
    is_range = ends.keys() == {"start", "end"} and all(end.get("format") == "date" for end in ends.values())
    return "date-range" if is_range else None


def read_moment(kind: str, text: str, now: datetime, prefer: Any) -> Any:
    """The phrase as ISO 8601. Raises `Unclear`."""
    from surehand.phrases import times  # Its patterns take a while to compile, and most repairs need none.

    match kind:
        case "date":
            return times.read_date(text, now, prefer).isoformat()
        case "date-time":
            instant = times.read_datetime(text, now, prefer)
            # Before standard time, a zone's offset had seconds, which RFC 3339 cannot write.
            odd = instant.year > 1 and (instant.utcoffset() or timedelta()).seconds % 60
            return (instant.astimezone(UTC) if odd else instant).isoformat()
        case "time":
            return times.read_time(text, now).isoformat()
        case "duration":
            return _iso_duration(times.read_duration(text))
    start, end = times.read_range(text, now, prefer)
    return {"start": start.isoformat(), "end": end.isoformat()}


def _iso_duration(length: timedelta) -> str:
    """In days at most. Pydantic would write 365 days as a year, which is not the same."""
    size = abs(length)
    hours, minutes = divmod(size.seconds // 60, 60)
    seconds = f"{size.seconds % 60}.{size.microseconds:06}".rstrip("0").rstrip(".")
    clock = "".join(f"{n}{unit}" for n, unit in ((hours, "H"), (minutes, "M"), (seconds, "S")) if str(n) != "0")
    days = f"{size.days}D" if size.days or not clock else ""
    return f"{'-' if length.days < 0 else ''}P{days}{clock and 'T'}{clock}"
