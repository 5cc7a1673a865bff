"""Keep a result that is too long for the model, and let its caller read the rest with `read_result`."""

import json
import logging
from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from typing import Any, cast

from surehand.calling.call import Call, Route
from surehand.calling.faults import sensitive_in
from surehand.calling.table import built_in, is_for_paging
from surehand.core.context import Context
from surehand.core.pages import DEEPEST, Page, page_of
from surehand.core.result import Continued, Result
from surehand.core.skill import Skill
from surehand.errors import SkillError
from surehand.runtime.threads import in_thread
from surehand.secrets.redaction import redact
from surehand.store import Store

KEPT_SECONDS = 3600
MOST_CHARACTERS = 10_000_000

_KIND = "result"
_ENVELOPE = 280  # What a page's text holds beside its value: the note and the arguments for the next page.

logger = logging.getLogger("surehand")


async def keep_the_rest(call: Call, result: Result, routes: Mapping[str, Route]) -> None:
    """If a success is over its budget and `read_result` is among `routes`, store it and show its first page."""
    reader = routes.get(read_result.name)
    if reader is None or not is_for_paging(reader.skill) or result.error or result.continued:
        return
    if call.parent and routes is call.parent.route.scope:  # The result goes to a handler, which gets all of it.
        return
    shown = result.summary_json or result.value_json
    size = len(result.whole_text)
    room = result.budget - (size - len(shown)) - _ENVELOPE
    if size <= result.budget or len(shown) > MOST_CHARACTERS:
        return
    is_private = bool(sensitive_in(call).secrets)
    # A long message is cut as ever, so that it leaves the value some room.
    keep = partial(_keep, reader.host.store, call.context, shown, max(room, result.budget // 4), is_private)
    try:
        result.continued = await in_thread(keep)
    except Exception as error:  # The call has succeeded. Its text is then cut as if there were no `read_result`.
        logger.warning("The rest of the result of call %s cannot be kept. %s", call.id, redact(str(error)))


def _keep(store: Store, context: Context, shown: str, room: int, is_private: bool) -> Continued | None:
    value = json.loads(shown)
    page = page_of(value, [], room)
    if page.next is None:
        return None
    id = page_id(shown)
    save = partial(store.sessions.save, _KIND, context.owner, id, value, lasts=KEPT_SECONDS, seal=is_private)
    if not save(version=0):
        save(version=store.sessions.load(_KIND, context.owner, id)[1])
    return _continued(id, page)


def page_id(shown: str) -> str:
    """Names a kept result by its content, so that a replay has the same text, and a repeated result is kept once."""
    return sha256(shown.encode()).hexdigest()[:20]


def _continued(id: str, page: Page) -> Continued:
    more = {"id": id, "at": ".".join(map(str, page.next or ()))}
    return Continued(page.value, more, f"{page.left} To read on, call read_result with the arguments in more.")


@built_in
def _read(context: Context, id: str, at: str | None = None, query: str | None = None) -> Any:
    call = cast(Call, context.running)
    value, version = call.route.host.store.sessions.load(_KIND, context.owner, id)
    if not version:
        message = f"There is no such result. One is kept for {KEPT_SECONDS // 60} minutes, for its own caller only."
        raise SkillError(message, "not_found", field="id")
    if query:
        from surehand.calling.queries import narrowed

        return narrowed(value, query)  # If this is too long in its turn, it is kept and paged as any result is.
    try:
        page = page_of(value, [int(index) for index in (at or "0").split(".")], call.limits.text - _ENVELOPE)
    except IndexError:
        raise SkillError(
            "The result has no such position. Copy it from more.", "invalid_arguments", field="at"
        ) from None
    return page.value if page.next is None else _continued(id, page)


read_result = Skill.from_schema(
    name="read_result",
    description=(
        "Read the rest of a result that was shortened. 读取被截短的结果的其余部分。\n"
        "Pass that result's `more` as the arguments for its next page, or its id with a query."
    ),
    parameters={
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The id in `more`.", "maxLength": 64},
            "at": {
                "type": "string",
                "description": "Where to go on, from `more`. A negative last number counts from the end.",
                "pattern": rf"^-?[0-9]{{1,9}}(\.-?[0-9]{{1,9}}){{0,{DEEPEST}}}$",
            },
            "query": {
                "type": "string",
                "description": "In place of `at`: JMESPath over all the data, as in items[?state=='late'].id",
                "maxLength": 1000,
            },
        },
        "required": ["id"],
    },
    handler=_read,
    effect="read",
)
