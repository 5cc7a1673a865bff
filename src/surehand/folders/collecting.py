"""From modules and manifests to the skills that one set can hold."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from types import ModuleType
from typing import Generic, Protocol, Self, TypeVar

from surehand.core.names import wire_name
from surehand.core.skill import Skill
from surehand.defining.decorator import as_skill
from surehand.errors import DefinitionError
from surehand.folders.problems import FileProblem
from surehand.folders.python import is_among, origins, skills_in
from surehand.folders.requirements import unmet


class Upstream(Protocol):
    """A server that skills pass their calls on to."""

    @property
    def is_usable(self) -> bool:
        """Whether it has come up. It may offer resources or prompts, and no tool."""

    def close(self) -> Future[None]: ...


class Set(Protocol):
    """What loading needs of a `SkillSet`."""

    problems: list[FileProblem]

    def __iter__(self) -> Iterator[Skill]: ...

    def __len__(self) -> int: ...

    def select(self, wanted: Callable[[Skill], bool]) -> Self: ...


S = TypeVar("S", bound=Set)


@dataclass(frozen=True, slots=True)
class Found(Generic[S]):
    """The sets that the modules build, the skills that are in none of them, and what had to be left out.

    Attributes:
        expects_untrusted: Whether a gateway's rule marks a tool as untrusted, even one whose server is down.
    """

    sets: list[S]
    skills: list[Skill]
    problems: list[FileProblem]
    upstreams: Sequence[Upstream] = ()
    expects_untrusted: bool = False


def sets_in(modules: list[ModuleType], kind: type[S]) -> list[S]:
    """The sets that the modules build, the largest first."""
    built = [thing for module in modules for thing in vars(module).values() if isinstance(thing, kind)]
    return sorted(built, key=len, reverse=True)


def collect(modules: list[ModuleType], described: list[Skill], problems: list[FileProblem], kind: type[S]) -> Found[S]:
    """Each skill comes once. A manifest's skill is left out if its name is taken, or if it lacks what it requires."""
    sets, seen = [], set[int]()
    built = sets_in(modules, kind)
    for inner in built:
        sets.append(inner.select(lambda skill: id(skill.handler) not in seen))
        seen.update(identity for skill in inner for identity in origins(skill))
    skills = [as_skill(thing) for thing in skills_in(modules) if not is_among(thing, seen)]
    in_sets = [skill for inner in sets for skill in inner]
    problems = [*problems, *(problem for inner in built for problem in inner.problems)]
    named = {wire_name(skill.name): skill for skill in (*in_sets, *skills)}
    taken = {skill.origin for skill in in_sets}
    for skill in described:
        assert skill.origin is not None
        if (other := named.setdefault(wire_name(skill.name), skill)) is skill:
            skills.append(skill)
        elif skill.origin not in taken:
            place = f"in {other.origin[0]}" if other.origin else "by a skill in Python"
            problems.append(FileProblem(*skill.origin, f"The name {skill.name!r} is already used {place}."))
    by_name = {skill.name: skill for skill in named.values()}
    broken = _link([skill for skill in skills if skill.graph], by_name)
    causes = unmet(by_name.values(), {skill.name for skill in in_sets}, broken)
    for name, cause in causes.items():
        if (origin := named[wire_name(name)].origin) is None:
            raise DefinitionError(f"Skill {name!r}: {cause}")
        problems.append(broken.get(name) or FileProblem(*origin, cause))
    return Found(sets, [by_name[skill.name] for skill in skills if skill.name not in causes], problems)


def _link(workflows: list[Skill], skills: dict[str, Skill]) -> dict[str, FileProblem]:
    """Link each workflow that a file describes, in `skills`. Returns those that cannot be."""
    if not workflows:
        return {}
    from surehand.folders.workflows import FiledWorkflow

    broken: dict[str, FileProblem] = {}
    before = None
    # One may be a step of another.
    while before != (before := [(skills[each.name].effect, skills[each.name].schema) for each in workflows]):
        for skill in workflows:
            try:
                if isinstance(skill.graph, FiledWorkflow):
                    skills[skill.name] = skill.graph.linked(skill, skills)
            except FileProblem as problem:
                broken[skill.name] = problem
    return broken
