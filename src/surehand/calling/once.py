"""The stage that lets a side effect happen once."""

from typing import TYPE_CHECKING

from surehand.calling.call import Call, Route, Stage
from surehand.core.result import Result

if TYPE_CHECKING:
    from surehand.calling.doubts import Doubts


def once(route: Route, inner: Stage) -> Stage:
    """A read ignores its key. A write with no key never touches the store, and pays nothing until one is in doubt."""
    return inner if route.skill.effect == "read" else durably_once(route, inner)


def durably_once(route: Route, inner: Stage) -> Stage:
    """For reads too: a workflow that resumes must see what it saw before."""
    memory = route.memory

    async def stage(call: Call) -> Result:
        doubts: Doubts | None = memory.get("doubts")
        doubt = doubts.find(call) if doubts and doubts.by_hash else None
        # A workflow goes on from its steps, but it finds them only if both calls have a key, or neither has.
        resumes = doubt and call.skill.workflow and doubt.call.key is None
        if doubt and call.key is None and not resumes and (answer := doubt.answer(call)):
            return answer
        result = None
        try:
            if call.key is None:
                result = await inner(call)
            else:
                from surehand.calling.keyed import run_keyed

                result = await run_keyed(call, inner, doubt)
            if doubts and doubt and result.ok and not result.replayed:
                doubts.forget(doubt.call_id)
            return result
        finally:
            if (result is None or not result.ok) and call.is_in_doubt(result):
                from surehand.calling import doubts as module

                memory.setdefault("doubts", module.Doubts()).remember(call, result.call_id if result else call.id)

    return stage
