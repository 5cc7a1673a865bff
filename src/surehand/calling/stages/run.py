"""The innermost stage, and the only place where a handler is called."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from typing import Any

from surehand.calling.call import Call, Route, Stage
from surehand.calling.faults import fault, must_propagate, translated
from surehand.calling.output import output
from surehand.core.outcome import detach
from surehand.core.result import Result
from surehand.errors import SkillError
from surehand.inject.factories import lasting_name
from surehand.inject.per_call import CallResources, Dependency, PerCall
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
        except GeneratorExit as error:  # Its loop has gone, so nothing can be awaited.
            _begin_rollback(call, error)
            raise
        except BaseException as error:
            outcome = error
        finally:
            if asks_the_host and call.resources:
                call.resources.leave()
        if isinstance(outcome, BaseException) and must_propagate(outcome):
            await _roll_back(call, outcome)
            raise outcome
        if call.resources and call.resources.end():
            closing = partial(_close, call, call.resources, outcome)
            closed: Result = await _in_thread(call, closing, lambda _, work: work.result(), call.resources.finish)
            return closed
        return outcome if isinstance(outcome, Result) else _failed(call, outcome)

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


def _close(call: Call, resources: CallResources, outcome: Result | BaseException) -> Result:
    """Commit the call's resources, or throw its failure into them. It blocks, and a failed commit is a failure."""
    error = resources.close(None if isinstance(outcome, Result) else outcome)
    if error is None:
        assert isinstance(outcome, Result)
        detach(outcome, call.skill)
        return outcome
    if resources.is_partly_committed and call.is_in_doubt:  # The error cannot speak for what was closed before it.
        return fault(call, error)
    return _failed(call, error)


def _begin_rollback(call: Call, stop: BaseException) -> Future[Any] | None:
    """Throw what stopped a call into its resources. If its thread runs on, they are closed when that ends instead."""
    if call.resources and call.late is None and call.resources.end():
        return start(partial(call.resources.close, stop), call.resources.finish)
    return None


async def _roll_back(call: Call, stop: BaseException) -> None:
    """Wait for the rollback, unless it must itself wait for a resource that is slow to open."""
    closing = _begin_rollback(call, stop)
    if closing and call.resources and not call.resources.opening:
        await asyncio.wrap_future(closing)


async def _supplied(call: Call) -> dict[str, Any]:
    handler = call.skill.handler
    call.resources = CallResources() if handler.contexts else None  # The calls nested in it may need them.
    supplied = {name: await _resource(call, kind) for name, kind in handler.injected.items()}
    return supplied | dict.fromkeys(handler.contexts, call.own_context()) if handler.contexts else supplied


async def _resource(call: Call, kind: Any) -> Any:
    """The caller's own object, else one made for this call, else the set's."""
    own, shared = call.context.provide or {}, call.route.host.resources
    if isinstance(kind, Dependency):
        kind = kind.key_in(own) or shared.listed_for(kind)
    recipe = own[kind] if kind in own else shared.per_call(kind)
    if not isinstance(recipe, PerCall):
        if kind in own:
            return own[kind]
        if call.left_behind and lasting_name(kind) in call.left_behind:  # The set's may well be another account.
            name = getattr(kind, "__name__", kind)
            message = f"A job cannot use its caller's own {name}. The set needs a PerCall that looks it up."
            raise SkillError(message, "unavailable", retryable=False)
        return await shared.get(kind)

    async def arguments() -> dict[str, Any]:
        needed = {name: await _resource(call, need) for name, need in recipe.needs.items()}
        return needed | dict.fromkeys(recipe.parameters.contexts, replace(call.context, running=None))

    key = (recipe, call.context.owner)
    mine, holder = _of(call), _of(_owner_of(call, key))
    if holder is not mine:
        await _borrow(call, holder)
    return mine.use(await holder.get(key, recipe, arguments), getattr(kind, "__name__", ""))


def _of(call: Call) -> CallResources:
    call.resources = call.resources or CallResources()
    return call.resources


def _owner_of(call: Call, key: object) -> Call:
    """Nested calls share the outermost call's resources. But each step of a workflow commits for itself."""
    owner, is_in_step = call, False
    for outer in call.ancestors():
        is_in_step |= outer.skill.workflow
        if outer.resources and not outer.skill.workflow:
            if key in outer.resources:
                return outer
            owner = owner if is_in_step else outer
    return owner


async def _borrow(call: Call, holder: CallResources) -> None:
    """Use an outer call's resources. Calls that run side by side take turns, since they share one transaction."""
    call.uncommitted = call.uncommitted or holder
    lender = None  # The nearest call above that has them in use, and is waiting for this one.
    for outer in call.ancestors():
        if outer.resources is holder:
            break
        outer.uncommitted = outer.uncommitted or holder
        if lender is None and outer.resources and outer.resources.has_turn:
            lender = outer.resources
    if not _of(call).has_turn:
        await _of(call).take_turn(lender or holder)


def _thread_for(call: Call) -> Runner:
    """A sync handler runs where its resources were opened, since some work only there."""
    resources = call.uncommitted or call.resources
    return resources.thread if resources and resources.thread else any_thread
