"""A copy of a set in which no write can run, and whose store is in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cryptography.fernet import Fernet

from surehand.arguments.masking import mask
from surehand.calling.call import Call, Stage
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.skillset import SkillSet
from surehand.store import Store
from surehand.store.vault import Vault


@dataclass(frozen=True, slots=True)
class Attempt:
    """A call that the target made. `values` are its arguments after repair, or None if they were refused."""

    skill: str
    values: dict[str, Any] | None
    result: Result | None = None
    has_run: bool = False


@dataclass
class TrialWatch:
    """What the calls of one trial may do, and what they did.

    Attributes:
        runs: The reads that really run: None for all of them.
        hidden: The texts of sensitive arguments.
    """

    runs: set[str] | None = field(default_factory=set)
    attempts: list[Attempt] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)


_watch: ContextVar[TrialWatch] = ContextVar("watch")


@contextmanager
def watching() -> Iterator[TrialWatch]:
    """Note the calls that this task makes inside the block."""
    token = _watch.set(watch := TrialWatch())
    try:
        yield watch
    finally:
        _watch.reset(token)


def sandbox(skills: SkillSet) -> SkillSet:
    """The copy shares the set's resources, and so its settings and fakes. It must not be closed."""
    return skills.map(_harmless, store=_Scratch("sqlite://"), middleware=[_note], stages=[_hold_back], record=False)


def _harmless(skill: Skill) -> Skill:
    """Nothing waits for a person, or uses up what the real skill is allowed."""
    guard = skill.guard * (skill.effect == "read")
    return skill.with_options(rate=None, cache=None, approval=None, untrusted=False, targets=[], guard=guard)


def _runs(call: Call) -> bool:
    """Only a read can."""
    watch = None if call.parent else _watch.get()
    is_wanted = watch is None or watch.runs is None or call.name in watch.runs
    return call.skill.effect == "read" and not (call.skill.background or call.submits) and is_wanted


async def _hold_back(call: Call, proceed: Stage) -> Result:
    if _runs(call):
        return await proceed(call)
    return await (_note(call, _pretend) if call.submits else _pretend(call))  # No middleware sees a submission.


async def _pretend(call: Call) -> Result:
    return Result(call.id)


async def _note(call: Call, proceed: Stage) -> Result:
    result = await proceed(call)
    if call.parent is None:
        watch = _watch.get()
        watch.attempts.append(Attempt(call.name, call.values, result, _runs(call)))
        for arguments in (call.arguments, call.values):
            mask(call.route.reader.shape, arguments, watch.hidden)
    return result


class _ScratchVault(Vault):
    """Its key ends with the process. A real vault would leave a master key in the user's home."""

    @cached_property
    def _data_key(self) -> str:
        return Fernet.generate_key().decode()


class _Scratch(Store):
    @cached_property
    def vault(self) -> Vault:
        return _ScratchVault(self.database)
