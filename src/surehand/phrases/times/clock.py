"""Times of day, and the zones that they are told in."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import NamedTuple

from surehand.phrases.times.refusals import Missing, ambiguous
from surehand.phrases.unclear import Unclear


class Clock(NamedTuple):
    hour: int
    past: timedelta = timedelta()  # Negative for "quarter to".
    style: str = "spoken"  # Or "am", "pm", "24h", or "short" for 9:30, which is written in both ways.


class DayPart(NamedTuple):
    """The hours that a word allows. Those from 24 on belong to the next day."""

    hours: range
    unsure: range = range(0)  # Hours that some give to the start of the named day, and some to its end.


MORNING = DayPart(range(13))  # With 12, since 上午12点 is noon to a speaker and midnight to a computer.
EARLY = DayPart(range(12))
MIDDAY = DayPart(range(10, 15))
AFTERNOON = DayPart(range(12, 24))
DUSK = DayPart(range(16, 22))
EVENING = DayPart(range(16, 25))
TONIGHT = DayPart(range(17, 29))
NIGHT = DayPart(range(17, 29), unsure=range(25, 29))
MIDNIGHT = DayPart(range(22, 29), unsure=range(24, 29))
SMALL_HOURS = DayPart(range(8))


def clock(hour: str, minute: str | int | None = None, second: str | None = None, style: str = "spoken") -> Clock:
    minutes, seconds = int(minute or 0), (second or "0").replace(",", ".")
    whole, _, fraction = seconds.partition(".")
    if abs(minutes) > 59 or int(whole) > 59:
        raise Missing("minutes and seconds run from 0 to 59")
    past = timedelta(minutes=minutes, seconds=int(whole), microseconds=int(fraction[:6].ljust(6, "0")))
    if int(hour) > 24 or (int(hour) == 24 and past > timedelta()):
        raise Missing("a day runs from 00:00 to 24:00")
    return Clock(int(hour), past, "24h" if style == "spoken" and hour.startswith("0") else style)


def same_time(now: datetime) -> Clock:
    return Clock(now.hour, timedelta(minutes=now.minute, seconds=now.second), "24h")


def since_midnight(told: Clock, part: DayPart | None) -> list[timedelta]:
    """Each usual reading, from the start of the named day."""
    hour = told.hour
    if told.style in ("am", "pm"):
        if hour > 12 if told.style == "am" else hour in (0, 24):
            raise Unclear(f"contradicts itself: hour {hour} is not {told.style}")
        hours = [hour % 12 + 12 * (told.style == "pm")]
    elif part:
        hours = [hour % 12, hour % 12 + 12] if 1 <= hour <= 12 else [hour]
    else:
        hours = [hour, hour + 12] if 1 <= hour <= 11 and told.style != "24h" else [hour]
    if part:
        hours = [each for early in hours for each in (early, early + 24) if each in part.hours]
        hours += [each - 24 for each in hours if each in part.unsure]
        if part == SMALL_HOURS and hour == 12:
            hours.append(24)
    if not hours:
        raise Unclear(f"contradicts itself: hour {hour} is not in that part of the day")
    if hours == [0] and told.past < timedelta():
        hours.append(24)
    return [timedelta(hours=each) + told.past for each in sorted(hours)]


def offset_zone(sign: str, hours: str, minutes: str | None) -> tzinfo:
    if int(hours) > 23 or int(minutes or 0) > 59:
        raise Missing("no zone has that offset")
    return timezone(int(sign + "1") * timedelta(hours=int(hours), minutes=int(minutes or 0)))


def named_zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name.title())
    except (KeyError, ValueError, OSError):
        if name not in _zone_names():
            raise Unclear("names a time zone that is not known") from None
        return ZoneInfo(_zone_names()[name])


@cache
def _zone_names() -> dict[str, str]:
    from zoneinfo import available_timezones

    return {name.lower(): name for name in available_timezones()}


def localise(wall: datetime, zone: tzinfo) -> datetime:
    """The one instant at which clocks in `zone` show `wall`."""
    first = wall.replace(tzinfo=zone)
    if isinstance(zone, timezone):
        return first
    if first.astimezone(UTC).astimezone(zone).replace(tzinfo=None) != wall:
        raise Missing(f"clocks in {zone} skip {wall.isoformat()}")
    second = first.replace(fold=1)
    if first.utcoffset() != second.utcoffset():
        raise ambiguous([first.isoformat(), second.isoformat()], "clocks go back then, so it")
    return first
