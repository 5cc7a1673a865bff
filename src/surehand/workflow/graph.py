"""A workflow's steps, and all that can be checked before it runs."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Unpack

from surehand.arguments.masking import has_sensitive
from surehand.core.handler import Handler
from surehand.core.options import Effect, Options
from surehand.core.skill import Skill, build, defining, read_parameters
from surehand.errors import DefinitionError
from surehand.schema.canonical import Schema
from surehand.schema.shape import Shape
from surehand.secrets.credentials import is_secret_name
from surehand.text import did_you_mean, listing, show
from surehand.workflow.expressions import Expression, Reference, Template

MOST_STEPS = 200
_KEYS = ("skill", "arguments", "needs", "when", "for_each", "may_fail")
_EFFECTS: tuple[Effect, ...] = ("read", "idempotent", "write")


class Mistake(DefinitionError):
    """One in a workflow, at `place` in its file."""

    def __init__(self, cause: str, *place: str) -> None:
        super().__init__(f"Step {show(place[1])}: {cause}" if place[1:] else cause)
        self.place = place


@dataclass(frozen=True, slots=True)
class Step:
    """One step. It waits for `after`: its `needs`, and the steps that its expressions read."""

    name: str
    skill: str
    keys: tuple[str, ...] | None
    arguments: Template
    needs: tuple[str, ...]
    after: tuple[str, ...]
    when: Expression | None
    for_each: Expression | None
    may_fail: bool


class Workflow:
    """Steps, written as in `workflow.yaml`.

    Args:
        steps: By name, each with a `skill`, and perhaps `arguments`, `needs`, `when`, `for_each` and `may_fail`.
        parameters: The JSON Schema of the `inputs`.
        output: The value, with expressions. Default: every step's value, by its name.
        concurrency: How many calls run at once.
    """

    def __init__(
        self,
        steps: Mapping[str, Mapping[str, Any]],
        *,
        parameters: Schema | None = None,
        output: Any = None,
        concurrency: int = 8,
    ) -> None:
        if not 0 < len(steps) <= MOST_STEPS or concurrency < 1:
            raise Mistake(f"A workflow has 1 to {MOST_STEPS} steps, and a concurrency of at least 1.", "steps")
        self._parameters = read_parameters(parameters or {"additionalProperties": False})
        self._names = list(steps)
        self.concurrency = concurrency
        read = {name: self._step(name, step) for name, step in steps.items()}
        try:
            self.steps = [
                read[name] for name in TopologicalSorter({n: s.after for n, s in read.items()}).static_order()
            ]
        except CycleError as error:
            cycle = error.args[1]
            raise Mistake(f"It is in a cycle: {' -> '.join(cycle)}.", "steps", cycle[0]) from None
        with _at("output"):
            self.output = Template("${{ steps }}" if output is None else output)
            self._read_by(self.output.references, in_loop=False, whole=True)

    def skill(self, skills: Iterable[Skill], *, name: str, description: str, **options: Unpack[Options]) -> Skill:
        """The workflow as a skill, to add to the set `skills` that its steps call."""
        with defining(name):
            built = self.build(name, description, dict(options) | {"effect": "read"})
            return self.linked(built, {each.name: each for each in skills})

    def build(self, name: str, description: str, options: Mapping[str, Any]) -> Skill:
        """The skill, with its steps' skills not yet looked at."""
        from surehand.workflow.graph_run import runner

        handler = Handler(runner(self), True, contexts=("context",), bundle="inputs")
        given = dict(options) | {"workflow": True}
        return build(name, description, *self._parameters, handler, given, graph=self)

    def linked(self, skill: Skill, skills: Mapping[str, Skill]) -> Skill:
        """The workflow's skill, once those of its steps are known. An input is as sensitive as where it goes."""
        effect, private = self._effect_in(skills), set(self._sensitive_inputs(skills))
        fields = skill.schema.get("properties", {})
        marked = {
            name: (field if isinstance(field, dict) else {}) | {"x-sensitive": True}
            for name, field in fields.items()
            if name in private or None in private
        }
        return replace(
            skill, effect=effect, schema=skill.schema | {"properties": fields | marked} if marked else skill.schema
        )

    def _sensitive_inputs(self, skills: Mapping[str, Skill]) -> Iterator[str | None]:
        """None stands for all of them."""
        for step in self.steps:
            shape = Shape(skills[step.skill].schema)
            for key, references in step.arguments.references_by_key().items():
                field = shape if key is None else shape.member(key)
                if is_secret_name(key or "") or (field and has_sensitive(field)):
                    if step.for_each and any(root == "item" for root, _ in references):
                        references = [*references, *step.for_each.references]
                    yield from (member for root, member in references if root == "inputs")

    def _effect_in(self, skills: Mapping[str, Skill]) -> Effect:
        """The strongest effect of the steps. Their skills and arguments are checked on the way."""
        for step in self.steps:
            if (skill := skills.get(step.skill)) is None:
                cause = f"There is no skill {show(step.skill)}.{did_you_mean(step.skill, skills)}"
                raise Mistake(cause, "steps", step.name, "skill")
            fields = skill.schema.get("properties", {})
            for key in step.keys or () if skill.schema.get("additionalProperties") is False else ():
                if key not in fields:
                    cause = f"{step.skill} has no parameter {show(key)}.{did_you_mean(key, fields)}"
                    raise Mistake(cause, "steps", step.name, "arguments", key)
            if step.keys is not None and (
                missing := [k for k in skill.schema.get("required", ()) if k not in step.keys]
            ):
                raise Mistake(f"{step.skill} needs {listing(missing)}.", "steps", step.name, "arguments")
        return max((skills[step.skill].effect for step in self.steps), key=_EFFECTS.index)

    def mermaid(self) -> str:
        """The graph, as a Mermaid flowchart."""
        ids = {step.name: f"s{number}" for number, step in enumerate(self.steps)}
        lines = ["flowchart TD"]
        for step in self.steps:
            notes = [
                step.name if step.name == step.skill else f"{step.name}: {step.skill}",
                step.for_each and f"for each {step.for_each.text}",
                step.when and f"when {step.when.text}",
                step.may_fail and "may fail",
            ]
            lines.append(f'    {ids[step.name]}["{"<br>".join(_label(note) for note in notes if note)}"]')
            lines += [f"    {ids[earlier]} --> {ids[step.name]}" for earlier in step.after]
        return "\n".join(lines)

    def _step(self, name: str, written: Mapping[str, Any]) -> Step:
        if written.keys() - set(_KEYS) or "skill" not in written:
            raise Mistake(f"A step has a skill, and no other keys than {listing(_KEYS)}.", "steps", name)
        given = written.get("arguments", {})
        needs = (written["needs"],) if isinstance(written.get("needs"), str) else tuple(written.get("needs", ()))
        parts: dict[str, Any] = {"when": None, "for_each": None}
        with _at("steps", name, "needs"):
            after = self._read_by([("steps", each) for each in needs], in_loop=False)
        for key, kind in (("for_each", Expression), ("when", Expression), ("arguments", Template)):
            if key in written or kind is Template:
                with _at("steps", name, key):
                    parts[key] = kind(written.get(key, given))
                    after += self._read_by(parts[key].references, in_loop="for_each" in written and key != "for_each")
        keys = tuple(given) if isinstance(given, Mapping) else None
        may_fail = bool(written.get("may_fail"))
        return Step(
            name, written["skill"], keys, needs=needs, after=(*dict.fromkeys(after),), may_fail=may_fail, **parts
        )

    def _read_by(self, references: list[Reference], *, in_loop: bool, whole: bool = False) -> list[str]:
        """The steps among the references, each of which must exist."""
        schema = self._parameters[1]
        members = {"steps": self._names, "errors": self._names, "inputs": schema.get("properties", {})}
        for root, member in references:
            if root not in members and not (root == "item" and in_loop):
                raise DefinitionError(f"{show(root)} is not one of inputs, steps and errors, or item under for_each.")
            if member is None and root in ("steps", "errors") and not whole:
                raise DefinitionError(f"Name the step, as in {root}.{self._names[0]}.")
            is_open = root == "item" or (root == "inputs" and schema.get("additionalProperties") is not False)
            if member is not None and not is_open and member not in members[root]:
                raise DefinitionError(f"There is no {root}.{member}.{did_you_mean(member, members[root])}")
        return [member for root, member in references if member and root in ("steps", "errors")]


@contextmanager
def _at(*place: str) -> Iterator[None]:
    try:
        yield
    except DefinitionError as error:
        raise Mistake(str(error), *place) from None


def _label(text: str) -> str:
    return "".join(c if c.isalnum() or c in " _.:-" else f"#{ord(c)};" for c in text)
