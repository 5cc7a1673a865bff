"""Running a program once, in a pydantic-monty worker, with each function call made as a step of the workflow.

Resuming runs the program again, so it must take the same course each time that it gets the same answers. Its clock
and its random seed are fixed, and it gets its answers in the order of its calls, however they finish.
"""

import asyncio
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import takewhile
from typing import Any

from surehand.codemode.checking import may_have_type_errors, refuse, type_errors
from surehand.codemode.functions import ERROR, Function, stubs
from surehand.codemode.source import Source
from surehand.codemode.values import NotData, to_json
from surehand.codemode.workers import pool, renew_library
from surehand.core.context import Context
from surehand.core.extras import needs_extra
from surehand.core.media import Media
from surehand.core.result import Result
from surehand.core.values import with_media
from surehand.errors import ErrorCode, SkillError
from surehand.text import clip, dumps, listing
from surehand.workflow.mending import Origin, ProgramRun

with needs_extra("code", "Code mode"):
    import pydantic_monty as monty

MOST_READS = 16  # At one time, in one program.

_CANNOT_BE_CAUGHT = ("approval_required", "outcome_unknown")

_BORROWED = "An earlier program, perhaps for another task, had made these writes, so they were not made again"
# The agent holds back the very same text, as a loop.
_TO_REPEAT = "Not every write was made now. If the user wants one a second time, make it in a program with other text."


@dataclass(frozen=True, slots=True)
class Bounds:
    """The limits of one program. `CodeMode` explains them."""

    compute: float
    memory: int
    calls: int
    output: int


@dataclass(slots=True)
class _Pending:
    """A call that the program has made, and has no answer to yet. With no function, it is an `asyncio.sleep`."""

    function: Function | None
    arguments: Any
    line: int
    task: asyncio.Task[Any] | None = None

    @property
    def writes(self) -> bool:
        return self.function is not None and self.function.writes

    def __str__(self) -> str:
        assert self.function is not None
        called = f"job {self.function.name}" if self.function.skill.background else self.function.name
        if self.function.is_sensitive:
            return f"{called}(…) in line {self.line}"
        arguments = (f"{name}={value!r}" for name, value in json.loads(self.arguments).items())
        return clip(f"{called}({', '.join(arguments)})", 200)


class Execution:
    """One time through a program.

    Args:
        functions: Those that the program names. It can call no others.

    Attributes:
        made: The writes that have succeeded, now or in an earlier try: each one's skill, and the call as text.
    """

    def __init__(
        self, source: Source, functions: dict[str, Function], context: Context, bounds: Bounds, run: ProgramRun
    ) -> None:
        renew_library()
        self._run = run
        self._source = source
        self._functions = functions
        self._context = context
        self._bounds = bounds
        self._encoded = source.repaired.encode()
        self._pending: dict[int, _Pending] = {}
        self._dropped: list[_Pending] = []
        self._reads = asyncio.Semaphore(MOST_READS)
        self._calls = self._carried = 0
        self._eager: Mapping[str, Any] = {}
        self._media: dict[str, Media] = {}
        self._failures: dict[str, tuple[str, Result]] = {}  # By the message that the program got.
        self._printed = monty.CollectString(max_bytes=bounds.output)
        self._given: list[str] = []  # The JSON of each answer.
        self._replayed: list[str] = []  # The writes that an earlier try of this very program had made.
        self._borrowed: list[str] = []  # Those that another program had.
        self._has_old_reads = False
        self.made: list[tuple[str, str]] = []

    async def run(self) -> tuple[Any, list[str]]:
        """The program's value, and what else the model should know. Raises `SkillError`."""
        try:
            value = self._checked(await self._in_sandbox(self._run.origin))
        except monty.MontyError as error:
            raise self._explained(error) from None
        except asyncio.CancelledError:
            for task in self._tasks():
                task.cancel()
            raise
        finally:  # A step that began is part of the run's answer.
            await asyncio.gather(*self._tasks(), return_exceptions=True)
        printed = self._printed.output.rstrip()
        if value is None and printed:
            value, printed = printed, ""
        return value, list(self._notes(value, printed))

    def note_on_borrowing(self) -> list[str]:
        """However the program ends, the model must hear of a write that it did not make itself."""
        if self._borrowed:
            return [f"{_BORROWED}: {listing(self._borrowed)}."]
        return []

    def _notes(self, value: Any, printed: str) -> Iterator[str]:
        if self._borrowed or self._replayed:  # First, since the end of a long message is cut.
            yield _TO_REPEAT
        yield from self.note_on_borrowing()
        if self._replayed:
            yield f"An earlier try had made these writes, so they were not made again: {listing(self._replayed)}."
        if self._has_old_reads and (self._borrowed or self._replayed):
            yield "Reads before them gave their earlier answers."
        if unmade := [str(each) for each in (*self._dropped, *self._pending.values()) if each.writes]:
            yield f"These writes were not made, since nothing awaited them: {listing(unmade)}."
        if value is None and not self._source.ends_with_a_value:
            yield "There is no value, since the program does not end with an expression."
            if self.made:
                yield f"These writes are done, so do not send them again: {listing([text for _, text in self.made])}."
        if printed:
            yield f"It printed:\n{printed}"

    async def _in_sandbox(self, origin: Origin) -> Any:
        bounds, zone = self._bounds, self._context.zone
        policy: monty.OSPolicy = {
            "datetime": datetime.fromisoformat(origin.at),
            "random_start": {"seed": origin.seed},
            "sleep": "call_host",
        }
        if name := getattr(zone, "key", None):
            policy["timezone"] = name
        # Where nothing can be written, the error at run time is as good, and comes sooner.
        checks_types = any(function.writes for function in self._functions.values())
        checks_types = checks_types and may_have_type_errors(self._source, self._functions)
        checkout = (await pool()).checkout(
            limits={
                "max_feed_duration_secs": bounds.compute,
                "max_memory": bounds.memory,
                "max_suspensions": 10 * bounds.calls + 1000,
            },
            os_policy=policy,
            type_check=checks_types,
            type_check_stubs=stubs(self._functions.values()) if checks_types else None,
            type_check_format="concise",
        )
        async with checkout as session:
            if prelude := self._source.prelude(self._functions):
                await session.feed_run(prelude, skip_type_check=True)
            try:
                return await self._feed(session)
            except monty.MontyTypingError as error:  # It comes before the first line runs.
                refuse(type_errors(self._source, error.display()))
                return await self._feed(session, skip_type_check=True)

    async def _feed(self, session: monty.AsyncMontySession, *, skip_type_check: bool = False) -> Any:
        state = await session.feed_start(
            self._source.repaired,
            inputs={ERROR: RuntimeError},  # The sandbox has no exception classes but Python's.
            external_lookup={name: self._stand_in(name) for name in self._functions},
            print_callback=self._printed,
            skip_type_check=skip_type_check,
        )
        while not isinstance(state, monty.MontyComplete):
            state = await self._answer(state)
        return state.output

    async def _answer(self, state: monty.AsyncSnapshot) -> monty.AsyncSnapshot:
        """Give the program what it has stopped for."""
        assert not isinstance(state, monty.MontyComplete)
        if isinstance(state, monty.AsyncFutureSnapshot):
            return await state.resume(await self._settle(set(state.pending_call_ids)))
        if isinstance(state, monty.AsyncNameLookupSnapshot):
            return await state.resume_auto()
        line = self._encoded.count(b"\n", 0, state.position.start) + 1
        if state.is_os_function:
            if state.function_name == "asyncio.sleep":
                self._pending[state.call_id] = _Pending(None, state.args, line)
                return await state.resume({"future": ...})
            if state.function_name == "time.sleep":
                return await state.resume({"return_value": await asyncio.sleep(*state.args)})
            return await state.resume_not_handled()  # Files and the environment.
        function = self._functions.get(state.function_name)
        if function is None:
            return await state.resume_auto()
        self._calls += 1
        if self._calls > self._bounds.calls:
            raise SkillError(f"Line {line}: A program can make at most {self._bounds.calls:,} calls.", "too_large")
        try:
            arguments = self._to_json(function.bind(state.args, state.kwargs))
        except NotData as error:
            return await state.resume({"exception": TypeError(f"An argument {error}")})
        except TypeError as error:
            return await state.resume({"exception": TypeError(str(error))})
        if arguments is None:
            raise self._too_long(f"Line {line}: The text of a call's arguments")
        self._carry(arguments, line)
        pending = _Pending(function, arguments, line)
        if state.allow_eager_await and not self._pending:  # It is awaited at once, which saves a round trip.
            result = await (self._call(pending) if pending.writes else self._start(pending))
            self._eager = self._outcome(pending, result)
            return await state.resume_auto()
        self._pending[state.call_id] = pending
        return await state.resume({"future": ...})

    def _stand_in(self, name: str) -> Any:
        """What the sandbox takes for the function. It only hands over an answer that is ready."""

        async def function(*_: Any, **__: Any) -> Any:
            if "exception" in self._eager:
                raise self._eager["exception"]
            return self._eager["return_value"]

        function.__name__ = name
        return function

    def _start(self, pending: _Pending) -> asyncio.Task[Result]:
        """Each read has a task of its own, so the run knows it by its arguments, whether or not it is gathered."""
        pending.task = pending.task or asyncio.create_task(self._read(pending))
        return pending.task

    async def _settle(self, awaited: set[int]) -> dict[int, monty.ExternalSettledResult]:
        """Answer the oldest calls: a write alone, or else the reads before the next write, which run together."""
        for id in sorted(self._pending.keys() - awaited):
            self._dropped.append(self._pending.pop(id))
        batch = dict(takewhile(lambda item: not item[1].writes, self._pending.items()))
        if not batch:
            await asyncio.gather(*self._tasks(), return_exceptions=True)
            id = next(iter(self._pending))
            write = self._pending.pop(id)
            return {id: self._outcome(write, await self._call(write))}
        await asyncio.wait([self._start(pending) for pending in batch.values()])
        results = {id: self._start(pending).result() for id, pending in batch.items()}
        return {id: self._outcome(self._pending.pop(id), result) for id, result in results.items()}

    async def _read(self, pending: _Pending) -> Result:
        if pending.function is None:
            await asyncio.sleep(*pending.arguments)
            return Result("")
        async with self._reads:
            return await self._call(pending)

    async def _call(self, pending: _Pending) -> Result:
        assert pending.function is not None
        skill = pending.function.skill
        send = self._context.submit if skill.background else self._context.call
        result = await send(skill.name, pending.arguments)
        self._carry(result.value_json, pending.line)
        return result

    def _carry(self, text: str, line: int) -> None:
        """Arguments and results count against the memory limit, since this process keeps them for resuming."""
        self._carried += len(text)
        if self._carried > self._bounds.memory:
            limit = f"{self._bounds.memory:,} characters"
            raise SkillError(f"Line {line}: A program's calls can send and get at most {limit} in all.", "too_large")

    def _outcome(self, pending: _Pending, result: Result) -> monty.ExternalSettledResult:
        if result.error is None:
            self._media |= {media.id: media for media in result.media}
            self._given.append(result.value_json)
            self._has_old_reads |= result.replayed and not pending.writes
            if pending.function and pending.writes:
                self.made.append((pending.function.skill.name, str(pending)))
                if result.replayed:
                    (self._borrowed if self._run.has_borrowed(result) else self._replayed).append(str(pending))
            return {"return_value": json.loads(result.value_json)}  # Redacted, unlike `value`.
        assert pending.function is not None
        message = f"{result.error.code}: {pending.function.name}: {result.error.message}"
        if result.error.code in _CANNOT_BE_CAUGHT:
            raise _passed_on(result, f"Line {pending.line}: {pending.function.name}: ")
        self._failures[message] = pending.function.name, result
        return {"exception": RuntimeError(message)}

    def _tasks(self) -> list[asyncio.Task[Any]]:
        return [each.task for each in (*self._dropped, *self._pending.values()) if each.task]

    def _checked(self, output: Any) -> Any:
        """The program's last value as JSON data, with the media whose notes are in it."""
        try:
            text = self._to_json(output)
            value = json.loads(text or "null")
        except NotData as error:
            raise SkillError(f"The result {error}") from None
        except (ValueError, RecursionError):  # A vast number, or lists nested very deeply.
            raise SkillError("The last expression must be data that JSON can hold.") from None
        if text is None:
            raise self._too_long("The result")
        return with_media(value, self._media)

    def _to_json(self, value: Any) -> str | None:
        @cache
        def was_given(text: str) -> bool:
            escaped = dumps(text)[1:-1]
            return text in self._source.code or any(escaped in each for each in self._given)

        return to_json(value, self._bounds.output, was_given)

    def _too_long(self, what: str) -> SkillError:
        return SkillError(f"{what} is over the limit of {self._bounds.output:,} characters.", "too_large")

    def _explained(self, error: monty.MontyError) -> SkillError:
        if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
            return SkillError(f"The sandbox stopped, as it does when time or memory runs out. {error}", "too_large")
        frames = error.traceback()
        frames = [frame for frame in frames if frame.filename == frames[0].filename]  # Not those of the prelude.
        place = f"Line {frames[-1].line}: " if frames else ""
        text, cause = error.display("msg"), error.exception()
        printed = self._printed.output.rstrip()
        printed = printed and f"\nIt printed:\n{clip(printed, 2000)}\n"
        if text in self._failures:
            name, result = self._failures[text]
            return _passed_on(result, f"{place}{name}: ", printed)
        code: ErrorCode = "invalid_arguments" if isinstance(error, monty.MontySyntaxError) else "failed"
        message = clip(error.display("type-msg"), 2000) + printed
        if isinstance(cause, TimeoutError) and "limit exceeded" in text:
            code, message = "timeout", f"A program can compute for at most {self._bounds.compute:g} seconds."
        elif isinstance(cause, MemoryError):
            limits = f"{self._bounds.memory:,} bytes of memory, and print at most {self._bounds.output:,}"
            code, message = "too_large", f"A program can use at most {limits}."
        return SkillError(place + message, code, retryable=False)


def _passed_on(result: Result, place: str, after: str = "") -> SkillError:
    """A call's failure as the program's own. The run knows by it which step to try again."""
    failure = result.error
    assert failure is not None
    error = SkillError(
        place + failure.message + after, failure.code, retryable=failure.retryable, retry_after=failure.retry_after
    )
    error.failure = failure
    return error
