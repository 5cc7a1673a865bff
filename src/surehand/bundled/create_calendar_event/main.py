"""An event on a CalDAV server if there is one, else in an .ics file."""

import re
import uuid
from datetime import UTC, datetime, timedelta

from surehand import Context, Inject, SkillError
from surehand.bundled._setup import needs_extra

from .calendars import CalDAV, CalendarSettings, save_file


def run(
    title: str,
    start: datetime,
    context: Context,
    settings: Inject[CalendarSettings],
    caldav: Inject[CalDAV],
    end: datetime | None = None,
    duration: timedelta | None = None,
    location: str = "",
    description: str = "",
) -> dict[str, str]:
    for name, moment in (("start", start), ("end", end)):
        if moment and not 1900 <= moment.year < 9000:
            raise SkillError("An event must lie between the years 1900 and 9000.", "invalid_arguments", field=name)
    # In UTC an hour is an hour even as the clocks change, and every calendar shows it in its reader's zone.
    start, uid = start.astimezone(UTC), str(uuid.uuid4())
    end = _end(start, end, duration)
    texts = {"summary": title, "location": location, "description": description}
    event = _icalendar(uid, start, end, context.local_now().astimezone(UTC), texts)
    settings.check()
    return {
        "uid": uid,
        "title": title,
        "start": start.astimezone(context.zone).isoformat(),
        "end": end.astimezone(context.zone).isoformat(),
        "calendar": "caldav" if settings.caldav_url else "file",
        "saved_to": (caldav.put if settings.caldav_url else save_file)(settings, f"{uid}.ics", event),
    }


def _end(start: datetime, end: datetime | None, duration: timedelta | None) -> datetime:
    lengths = {each for each in (end.astimezone(UTC) - start if end else None, duration) if each is not None}
    if len(lengths) > 1:
        raise SkillError("end and duration do not agree. Give one of them.", "invalid_arguments", field="end")
    length = lengths.pop() if lengths else timedelta(hours=1)
    if not timedelta(0) < length <= timedelta(days=366):
        message = "The event must end after it starts, and within a year." + " Give end a date." * bool(end)
        raise SkillError(message, "invalid_arguments", field="end" if end else "duration")
    return start + length


def _icalendar(uid: str, start: datetime, end: datetime, now: datetime, texts: dict[str, str]) -> bytes:
    with needs_extra():
        from icalendar import Calendar, Event

    event = Event(uid=uid)
    for name, moment in (("dtstamp", now), ("dtstart", start), ("dtend", end)):
        event.add(name, moment)
    for name, text in texts.items():
        if text:  # The format has no way to write a control character.
            event.add(name, re.sub("[\0-\x08\x0b-\x1f\x7f]", " ", "\n".join(text.splitlines())))
    calendar = Calendar(version="2.0", prodid="-//surehand//create_calendar_event//EN")
    calendar.add_component(event)
    return bytes(calendar.to_ical())
