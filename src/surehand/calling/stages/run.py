"""The innermost stage, and the only place where a handler is called."""

from collections.abc import Callable
from functools import partial
from inspect import isawaitable
from typing import Any

from surehand.calling.call import Call, Route, Stage
from surehand.calling.faults import fault, must_propagate, translated
from surehand.calling.output import output
from surehand.core.result import Result
from surehand.errors import SkillError
from surehand.inject.per_call import CallResources, PerCall
from surehand.runtime.semaphore import Semaphore
from surehand.runtime.threads import Pace, Runner, Work, any_thread, in_thread, start

# More calls of one sync skill wait their turn. A call that timed out no longer counts, so stuck ones starve nobody.
MOST_THREADS = 256


def run(route: Route) -> Stage:
    """Inject what the handler asks for, call it, check what it returns, and commit what was made for the call."""
    handler = route.skill.handler
    function, is_async, bundle = handler.function, handler.is_async, handler.bundle
    asks_the_host = bool(handler.contexts or handler.injected)
    finish = output(route)
    threads = None if is_async else Semaphore(MOST_THREADS)

    pace = Pace()

    def ended_late(call: Call, work: Work[Any]) -> Result | None:
        """What a handler's thread came to, after its call had ended."""
        resources = call.resources if call.resources and call.resources.end() else None
        if call.skill.effect == "read" and resources is None:
            return None
        try:
            outcome: Result | BaseException = finish(call, work.result())
        except BaseException as error:
            outcome = error
        if resources:
            return start(partial(_close, call, resources, outcome), resources.finish).result()
        return outcome if isinstance(outcome, Result) else _failed(call, outcome)

    async def stage(call: Call) -> Result:
        outcome: Result | BaseException
        try:
            arguments = {bundle: call.inputs} if bundle else call.inputs
            if asks_the_host:
                arguments = arguments | await _supplied(call)
            if threads is None:
                if call.parent:
                    _begin_nested(call)
                call.began = True
                value = await function(**arguments)
            else:
                await threads.acquire()
                try:
                    if call.parent:
                        _begin_nested(call)
                    call.began = True
                    value = await _in_thread(call, partial(function, **arguments), ended_late, _thread_for(call), pace)
                finally:
                    threads.release()
                if isawaitable(value):  # A plain decorator can hide an async function.
                    value = await value
            outcome = finish(call, value)
            if not asks_the_host:
                return outcome
        except GeneratorExit:
            raise
        except BaseException as error:
            outcome = error
        must_raise = isinstance(outcome, BaseException) and must_propagate(outcome)
        if call.resources and call.late is None and call.resources.end():
            closing = partial(_close, call, call.resources, outcome, is_quiet=must_raise)
            result = await _in_thread(call, closing, lambda _, work: work.result(), call.resources.finish)
            outcome = outcome if must_raise else result
        if isinstance(outcome, Result):
            return outcome
        if must_raise:
            raise outcome
        return _failed(call, outcome)

    return stage


def _begin_nested(call: Call) -> None:
    call.begin()  # Before the look at the parent: its deadline, in another thread, does the two the other way round.
    if call.orphaned:
        raise SkillError("The call that this one is nested in has ended.", "timeout", retryable=False)


async def _in_thread(
    call: Call,
    function: Callable[[], Any],
    late: Callable[[Call, Work[Any]], Result | None],
    runner: Runner,
    pace: Pace | None = None,
) -> Any:
    """If the call ends first, `call.late` gets what `late` makes of the thread's work."""

    def ended(work: Work[Any]) -> None:
        result = None
        try:
            result = work.variables.run(late, call, work)
        finally:
            call.expect_late().set_result(result)

    return await in_thread(function, ended, runner, call.expect_late, pace)


def _failed(call: Call, error: BaseException) -> Result:
    error = translated(call, error)
    if isinstance(error, SkillError) and error.code != "outcome_unknown":
        call.disclaim()
    elif call.began and call.skill.effect != "read" and call.run is None:
        call.touched = True
    return fault(call, error)


def _close(
    call: Call, resources: CallResources, outcome: Result | BaseException, *, is_quiet: bool = False
) -> Result | None:
    """Commit the call's resources, or throw its failure into them. It blocks, and a failed commit is a failure."""
    error = resources.close(None if isinstance(outcome, Result) else outcome)
    if error is None or is_quiet:
        return outcome if isinstance(outcome, Result) else None
    return _failed(call, error)


async def _supplied(call: Call) -> dict[str, Any]:
    handler = call.skill.handler
    call.resources = CallResources()
    supplied = {name: await _resource(call, kind) for name, kind in handler.injected.items()}
    return supplied | dict.fromkeys(handler.contexts, call.own_context()) if handler.contexts else supplied


async def _resource(call: Call, kind: Any) -> Any:
    """The caller's own object, else one made for this call, else the set's."""
    own, shared = call.context.provide, call.route.host.resources
    if own and kind in own and not isinstance(own[kind], PerCall):
        return own[kind]
    recipe = own[kind] if own and kind in own else shared.per_call(kind)
    if recipe is None:
        return await shared.get(kind)

    async def factory() -> Callable[[], Any]:
        arguments = {name: await _resource(call, need) for name, need in recipe.needs.items()}
        return partial(recipe.factory, **arguments, **dict.fromkeys(recipe.contexts, call.context))

    key = (recipe, call.context.owner)
    return await _resources_for(call, key).get(key, factory, getattr(kind, "__name__", ""))


def _resources_for(call: Call, key: object) -> CallResources:
    """Nested calls share the outermost call's resources. But each step of a workflow commits for itself."""
    owner, is_in_step = call, False
    for outer in call.ancestors():
        is_in_step |= outer.skill.workflow
        if outer.resources and not outer.skill.workflow and (key in outer.resources or not is_in_step):
            owner = outer
            if key in outer.resources:
                break
    assert owner.resources is not None
    inner = call
    while inner is not owner and inner.parent:
        inner.uncommitted = inner.uncommitted or owner.resources
        inner = inner.parent
    return owner.resources


def _thread_for(call: Call) -> Runner:
    """A sync handler runs where its resources were opened, since some work only there."""
    resources = call.uncommitted or call.resources
    return resources.thread if resources and resources.thread else any_thread
