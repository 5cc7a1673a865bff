"""Resolves a phrase to a date, a time of day or an instant."""

from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from surehand.phrases.times import clock
from surehand.phrases.times.days import Days, Now, readings
from surehand.phrases.times.durations import AMOUNT, Shift, shift
from surehand.phrases.times.refusals import Unreadable, only
from surehand.phrases.times.scanner import Phrase, parse
from surehand.phrases.times.spans import DAY
from surehand.phrases.times.spelling import compiled
from surehand.phrases.unclear import Unclear

_MIDNIGHT = [timedelta()]


def to_date(text: str, now: Now) -> date:
    phrase = parse(text, now)
    if phrase.elapsed and not any(phrase.elapsed.amount) and not phrase.zones:
        return now.today
    if phrase.days is None or phrase.part or (phrase.clock and times_of(phrase) != _MIDNIGHT):
        raise Unclear("names a time of day, where only a date is wanted")
    if phrase.zones and not phrase.clock:
        raise Unclear("names a time zone, where only a date is wanted")
    return only(_dates(phrase.days, now), str)


def to_time(text: str, now: Now) -> time:
    phrase = parse(text, now)
    if phrase.days:
        raise Unclear("names a day, where only a time of day is wanted")
    if any(not isinstance(zone, timezone) for zone in phrase.zones) or len(set(phrase.zones)) > 1:
        raise Unclear("names a zone whose offset depends on the date: give the offset")
    zone = phrase.zones[0] if phrase.zones else None
    if phrase.elapsed:
        return _after(phrase.elapsed, now.instant.astimezone(zone) if zone else now.instant).time().replace(tzinfo=zone)
    if phrase.clock and phrase.clock.hour == 24 and not phrase.clock.past:
        raise Unclear("is the end of a day, which no time of day can hold: use 00:00:00 or 23:59:59")
    return only(((datetime.min + since % DAY).time().replace(tzinfo=zone) for since in times_of(phrase)), str)


def to_datetime(text: str, now: Now) -> datetime:
    try:
        phrase = parse(text, now)
    except Unreadable:
        # "Two hours before noon tomorrow"
        match = compiled(rf"({AMOUNT}) (before|after|from) (.+)").fullmatch(text)
        if not match or not (moved := shift(match[1], -1 if match[2] == "before" else 1)).timed:
            raise
        return _after(moved, to_datetime(match[3], now))
    zone = phrase.zones[0] if phrase.zones else now.instant.tzinfo or UTC
    there = now._replace(instant=now.instant.astimezone(zone))
    if phrase.elapsed:
        return _after(phrase.elapsed, there.instant)
    if phrase.days is None:
        walls = _undated(phrase, there)
    else:
        walls = _dated(phrase, phrase.days, now)
        if there.today != now.today:  # "Tomorrow 9am UTC": the speaker's tomorrow, or Greenwich's?
            walls += _dated(phrase, parse(text, there).days or phrase.days, there)
    found = clock.localise(only(walls, lambda wall: wall.replace(tzinfo=zone).isoformat()), zone)
    return _in_each(found, phrase.zones[1:])


def times_of(phrase: Phrase) -> list[timedelta]:
    """Each reading of the phrase's time of day, from the start of its day."""
    if phrase.clock is None:
        raise Unclear("names a part of the day but no hour" if phrase.part else "names a day but no time of day")
    if phrase.clock.style == "midnight":
        return clock.since_midnight(phrase.clock._replace(style="am"), phrase.part or clock.MIDNIGHT)
    return clock.since_midnight(phrase.clock, phrase.part)


def _dates(days: Days, now: Now) -> list[date]:
    if days.rough:
        raise Unclear("is approximate: it means the first few days")
    spans = readings(days, now)
    if days.unit != "day" and any(span.start != span.end for span in spans):
        raise Unclear(f"names a period ({' or '.join(map(str, spans))}), not one day")
    return [span.start for span in spans]


def _walls(dates: list[date], times: list[timedelta]) -> list[datetime]:
    return [datetime.combine(day, time()) + since for day in dates for since in times]


def _dated(phrase: Phrase, days: Days, now: Now) -> list[datetime]:
    dates, times = _dates(days, now), times_of(phrase)
    walls, wall_now = _walls(dates, times), now.instant.replace(tzinfo=None)
    if phrase.part == clock.TONIGHT and dates == [now.today]:
        # At half past midnight, "1 tonight" may be half an hour away.
        walls += [wall - DAY for wall in walls if wall - DAY > wall_now]
    if days.within and now.prefer and now.today in dates:
        ahead = now.prefer == "future"
        if all(wall < wall_now if ahead else wall > wall_now for wall in _walls([now.today], times)):
            # The day suits the direction and the hour does not. That rules out a weekday's "today", while a date
            # is as likely a slip as a plan for a year on.
            others = _walls(_dates(days, now._replace(instant=now.instant + (DAY if ahead else -DAY))), times)
            return others if days.within == "week" else walls + others
    return walls


def _undated(phrase: Phrase, now: Now) -> list[datetime]:
    """A time with no date is the nearest in the field's direction. With none, it is today's while that is ahead."""
    times = times_of(phrase)
    # With no day named, the two ends of a day are one reading.
    times = [since for since in times if since + DAY not in times]
    wall_now = now.instant.replace(tzinfo=None)
    minute = wall_now.replace(second=0, microsecond=0)
    walls = []
    for wall in _walls([now.today], times):
        if now.prefer == "past":
            walls.append(wall_now - (wall_now - wall) % DAY)
            continue
        if wall - DAY > minute:  # "1 at night" is today's when said at half past midnight.
            wall -= DAY
        if wall >= minute:
            walls.append(wall)
        else:
            walls += [wall + DAY] if now.prefer == "future" else [wall, wall + DAY]
    return walls


def _after(moved: Shift, now: datetime) -> datetime:
    # Through UTC, because adding to a local time moves the clock's hands and ignores a change of clocks.
    found = (now.astimezone(UTC) + moved.sign * moved.amount.elapsed()).astimezone(now.tzinfo)
    if moved.amount.days and found.utcoffset() != now.utcoffset():
        return only([found, now + moved.sign * moved.amount.elapsed()], datetime.isoformat)
    return found


def _in_each(found: datetime, zones: list[tzinfo]) -> datetime:
    """An offset and a zone's name may both be given, if they agree."""
    for zone in zones:
        if found.astimezone(zone).utcoffset() != found.utcoffset():
            raise Unclear(f"contradicts itself: {zone} does not have that offset then")
        found = found.astimezone(zone)
    return found
