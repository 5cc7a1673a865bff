"""A successful result's JSON side: written from its value, kept in step with it, stored, and read back."""

import json
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from surehand.core.job import Job
from surehand.core.media import NOTE, Media, collected
from surehand.core.output import Output
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.core.values import plain_json, well_formed, with_media
from surehand.secrets.masks import remember_masks
from surehand.secrets.redaction import redact, redact_json
from surehand.text import clip

MOST_STORED_MEDIA = 10 * 2**20
CANNOT_BE_SHOWN = "The call succeeded, but its value cannot be shown."
_SCALARS = frozenset({str, int, float, bool, type(None)})
_MEDIA_NOT_KEPT = "This repeats an earlier result, without the media that were too large to keep."

logger = logging.getLogger("surehand")


def write_value(result: Result, to_json: Callable[[Any], str]) -> None:
    """Set the result's JSON and media from its value. It raises whatever `to_json` does."""
    found: dict[str, Media] | None = None
    if type(result.value) in _SCALARS:
        whole = to_json(result.value)
    else:
        found = {}
        token = collected.set(found)
        try:
            whole = to_json(result.value)
        finally:
            collected.reset(token)
    result.value_json = redact_json(whole)
    if result.value_json is not whole:
        result.whole_json = whole
        remember_masks(result.value_json)
    if found:  # By the notes, since the declared type may have left some media out.
        result.media = tuple(found[each] for each in dict.fromkeys(NOTE.findall(whole)) if each in found)


def write_phrases(result: Result, skill: Skill[..., Any]) -> None:
    """Set the summary and the message from the value. It raises whatever the skill's functions do."""
    if skill.summary:
        result.summary_json = redact_json(plain_json(skill.summary(result.value)))
    if skill.say:
        result.message = result.said = clean_message(str(skill.say(result.value)))


def clean_message(message: str) -> str:
    """A sentence for the model, redacted and bounded."""
    return clip(redact(well_formed(message)), 100_000)


def refresh(result: Result, skill: Skill[..., Any]) -> None:
    """Make `text` and the JSON form follow a value that middleware has replaced or changed in place."""
    if result.message and result.message is not result.said:
        result.message = clean_message(str(result.message))
    if result.error is not None:
        return
    was_shown = result.message != CANNOT_BE_SHOWN
    now = _rewritten(result.value, skill.output, loosely=was_shown)
    written = now.whole_json or now.value_json
    if written == (result.replayed_json or result.whole_json or result.value_json):
        return
    result.value_json, result.whole_json, result.media = now.value_json, now.whole_json, now.media
    result.summary_json = result.replayed_json = None
    if result.continued:
        result.continued = replace(result.continued, page=json.loads(now.value_json))
    is_about_old_value = not was_shown or (skill.say and result.message == result.said)
    own_message = None if is_about_old_value else result.message
    result.message = None
    with suppress(Exception):  # They were written for the handler's value. Without them the model reads the new one.
        write_phrases(result, skill)
    result.message = now.message or own_message or result.message


def _rewritten(value: Any, output: Output | None, *, loosely: bool = True) -> Result:
    """A new result for this value. If `loosely`, the value need not be of the declared type any more."""
    if isinstance(value, Job):  # The call only submitted it.
        value, output = value.brief(), None
    to_json: Callable[[Any], str] = plain_json
    if output:
        to_json = output.to_json_loosely if loosely else output.to_json
    result = Result("", value)
    try:
        write_value(result, to_json)
    except Exception as error:
        logger.error("A result's value cannot be written as JSON. %s", redact(str(error).partition("\n")[0]))
        result.message = CANNOT_BE_SHOWN
    return result


def detach(result: Result, skill: Skill[..., Any]) -> None:
    """If the value has died with its database session, as an ORM row does, rebuild it from its JSON like a replay's."""
    if type(result.value) in _SCALARS or result.message == CANNOT_BE_SHOWN:
        return
    again = Result("", result.value)
    with suppress(Exception):
        write_value(again, skill.output.to_json if skill.output else plain_json)
        if (again.whole_json or again.value_json) == (result.whole_json or result.value_json):
            return
    whole = result.whole_json or result.value_json
    rebuilt = from_stored({"value": whole}, result.call_id, skill.output)
    result.value = with_media(rebuilt.value, {media.id: media for media in result.media})
    result.replayed_json = rebuilt.replayed_json


def to_stored(result: Result, *, whole: bool = False) -> dict[str, Any]:
    """A success as JSON data, redacted, with up to `MOST_STORED_MEDIA` bytes of its media.

    Args:
        whole: Also keep the unredacted value, if it differs, under "whole". Such data must be stored encrypted.
    """
    stored: dict[str, Any] = {"value": result.value_json, "summary": result.summary_json, "message": result.message}
    if whole and result.whole_json:
        stored["whole"] = result.whole_json
    room = MOST_STORED_MEDIA
    for media in result.media:
        if len(media.data) <= room:
            room -= len(media.data)
            stored.setdefault("media", []).append(media.to_dict())
        else:
            stored["message"] = f"{result.message or ''} {_MEDIA_NOT_KEPT}".lstrip()
    return stored


def from_stored(stored: Mapping[str, Any], call_id: str, output: Output | None) -> Result:
    """The replay of what `to_stored` gave, with its value rebuilt through the skill's output type."""
    whole = stored.get("whole", stored["value"])
    value = json.loads(whole)
    if output:
        with suppress(ValueError):  # The type has changed since, or a person settled the call. It still happened.
            value = output.adapter.validate_json(whole, by_name=True)
    media = tuple(map(Media.from_dict, stored.get("media", ())))
    result = Result(call_id, with_media(value, {each.id: each for each in media}), stored["value"])
    result.replayed = True
    result.media = media
    result.whole_json = stored.get("whole")
    result.summary_json = stored.get("summary")
    result.message = result.said = stored.get("message")
    # A rebuilt value need not give the same JSON again, and `refresh` must not take that for a change.
    again = _rewritten(result.value, output)
    result.replayed_json = again.whole_json or again.value_json
    return result
