"""The innermost stage, and the only place where a handler is called."""

from functools import partial
from inspect import isawaitable
from typing import Any

from surehand.calling.call import Call, Route, Stage
from surehand.calling.faults import fault, must_propagate
from surehand.calling.output import output
from surehand.core.result import Result
from surehand.errors import SkillError
from surehand.runtime.semaphore import Gate
from surehand.runtime.threads import Job, in_thread

# More calls of one sync skill wait their turn. A call that timed out no longer counts, so stuck ones starve nobody.
MOST_THREADS = 256


def run(route: Route) -> Stage:
    """Inject what the handler asks for, call it, and check what it returns."""
    handler = route.skill.handler
    function, is_async, bundle = handler.function, handler.is_async, handler.bundle
    asks_the_host = bool(handler.contexts or handler.injected)
    writes = route.skill.acts_itself
    finish = output(route)
    threads = Gate(MOST_THREADS)

    def failed(call: Call, error: BaseException, began: bool) -> Result:
        if began and isinstance(error, SkillError) and error.code != "outcome_unknown":
            call.count_write(-1)
        return fault(call, error)

    def ended_late(call: Call, job: Job[Any]) -> None:
        """A write's thread has ended after its call did. Now the outcome may be known after all."""
        try:
            call.late = finish(call, job.result())
        except BaseException as error:
            call.late = failed(call, error, True)
        if call.on_late:
            call.on_late(call.late)

    async def stage(call: Call) -> Result:
        began = False
        try:
            arguments = {bundle: call.inputs} if bundle else call.inputs
            if asks_the_host:
                arguments = arguments | await _supplied(call)
            if not is_async:
                await threads.acquire()
            try:
                if began := writes:
                    call.count_write(1)
                if call.parent and call.orphaned:
                    raise SkillError("The call that this one is nested in has ended.", "timeout", retryable=False)
                if is_async:
                    return finish(call, await function(**arguments))
                value = await in_thread(partial(function, **arguments), partial(ended_late, call) if writes else None)
            finally:
                if not is_async:
                    threads.release()
            # A plain decorator can hide an async function.
            return finish(call, await value if isawaitable(value) else value)
        except BaseException as error:
            if must_propagate(error):
                raise
            return failed(call, error, began)

    return stage


async def _supplied(call: Call) -> dict[str, Any]:
    handler, resources = call.skill.handler, call.route.host.resources
    supplied = {name: await resources.get(kind) for name, kind in handler.injected.items()}
    return supplied | dict.fromkeys(handler.contexts, call.own_context()) if handler.contexts else supplied
