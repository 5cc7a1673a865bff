"""Answering one reply of a model: its calls are run, and their results written in the provider's dialect."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import groupby
from typing import Any, Protocol

from surehand.arguments.parse import CUT_OFF
from surehand.arguments.refusal import Refusal
from surehand.calling.terms import PLAIN, Terms
from surehand.core.context import Context
from surehand.core.result import Result
from surehand.dialects.base import Dialect, ToolCall
from surehand.dialects.mending import REPEATED, ReplyMender, Skills

UNREADABLE = "(unreadable)"
"""The skill, in the record of a call that was asked for again."""


class Callables(Skills, Protocol):
    """What is needed here of a `SkillSet`."""

    async def call(self, name: str, arguments: Any, *, context: Context | None, terms: Terms) -> Result: ...


async def answer(skills: Callables, reply: Any, dialect: Dialect, context: Context | None) -> list[dict[str, Any]]:
    """The messages to send back. There are none only if the model neither made a call nor tried to."""
    sent = dialect.read_reply(reply)
    mended = ReplyMender(skills, context).mend(sent, needs_ids=dialect.needs_ids, prompted=dialect.name == "prompt")
    if mended.problem:
        refused = await skills.call(UNREADABLE, Refusal(mended.problem), context=context, terms=PLAIN)
        return dialect.write_text_results([(ToolCall(None, "", ""), refused)])
    if not mended.in_text and any(call.repairs for call in mended.calls):
        dialect.write_back(reply, mended.calls)

    def is_read(call: ToolCall) -> bool:
        return call.name not in skills or skills[call.name].effect == "read"

    async def run(call: ToolCall) -> Result:
        arguments = CUT_OFF if call.cut_off else call.arguments
        if call.is_repeat:
            arguments = Refusal(REPEATED, "conflict")
        terms = Terms(tool_call_id=call.id, repairs=call.repairs)
        return await skills.call(call.name, arguments, context=context, terms=terms)

    answers = list(zip(mended.calls, await _run_in_order(mended.calls, is_read, run), strict=True))
    return dialect.write_text_results(answers) if mended.in_text else dialect.write_results(answers)


async def _run_in_order(
    calls: list[ToolCall], is_read: Callable[[ToolCall], bool], run: Callable[[ToolCall], Awaitable[Result]]
) -> list[Result]:
    """Neighbouring reads run together. All else runs in the model's order, so a read after a write sees it."""
    results: list[Result] = []
    for are_reads, group in groupby(calls, is_read):
        neighbours = list(group)
        if are_reads and len(neighbours) > 1:
            results += await asyncio.gather(*map(run, neighbours))
        else:
            results += [await run(call) for call in neighbours]
    return results
