"""The two stages at which a worker sees a job's call and each of its steps: one on each side of the key."""

from surehand.calling.call import Call, Route, Stage
from surehand.core.result import Result


def hear(route: Route, inner: Stage) -> Stage:
    """Outside the key, so that a replay is heard too."""

    async def stage(call: Call) -> Result:
        result = None
        try:
            result = await inner(call)
            return result
        finally:
            if call.terms.overseer:
                call.terms.overseer.hear(call, result)

    return stage


def admit(route: Route, inner: Stage) -> Stage:
    """Inside the key, so that only what would really run can be refused."""

    async def stage(call: Call) -> Result:
        return (call.terms.overseer and await call.terms.overseer.admit(call)) or await inner(call)

    return stage
