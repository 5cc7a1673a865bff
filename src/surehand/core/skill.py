"""The one thing that every way of writing a skill becomes."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from inspect import Parameter
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar, Unpack, overload

from surehand.core.context import Context
from surehand.core.deferred import Deferred
from surehand.core.handler import EMPTY, Handler, Signature
from surehand.core.options import Effect, ErrorMap, Options, check_options
from surehand.core.policies import AllowList, Approval, Cache, Check, RateLimit, Retry
from surehand.errors import DefinitionError
from surehand.schema.canonical import Schema, canonical
from surehand.text import did_you_mean

if TYPE_CHECKING:
    import typing_extensions

    from surehand.core.output import Output

    # With these defaults, a bare `Skill` is a full annotation.
    P = typing_extensions.ParamSpec("P", default=...)
    R_co = typing_extensions.TypeVar("R_co", covariant=True, default=Any)
else:
    P = ParamSpec("P")
    R_co = TypeVar("R_co", covariant=True)

Q = ParamSpec("Q")
LONGEST_NAME = 128


class Graph(Protocol):
    """The steps of a workflow."""

    def mermaid(self) -> str: ...


class SkillsByName(Protocol):
    """The skills that another skill stands for."""

    def __contains__(self, name: object) -> bool: ...
    def __getitem__(self, name: str) -> Skill: ...


class Program(Protocol):
    """Reads the arguments of a workflow that takes its steps from code which its caller writes, and may mend."""

    def may_write(self, values: Mapping[str, Any]) -> bool:
        """Whether the code can call anything but reads."""

    def shown(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments with their sensitive parts masked."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Skill(Generic[P, R_co]):
    """A named, described operation that a model can call. Make one with `@skill` or `Skill.from_schema`.

    Calling a skill like a function runs the bare handler, as a unit test wants. `SkillSet.call` runs the call path.

    Attributes:
        name: Any short text. Each dialect maps it to a name that its provider takes.
        description: What the skill does, for the model.
        parameters: The JSON Schema of the arguments, as declared.
        schema: `parameters` in canonical form. This is the schema that is enforced and exported.
        effect: `"read"` changes nothing, `"idempotent"` is safe to repeat, and `"write"` is neither.
        timeout: Seconds that a call may take, in place of the set's default.
        retry: When a failed call is tried again.
        rate: How often the skill may run.
        cache: How long a read's results are reused.
        roles: A caller needs one of these to see or call the skill.
        guard: Checks of the repaired arguments. Each returns True to allow the call, else False or a reason.
        approval: When a person must allow a call.
        untrusted: True if outsiders can write its result, or the names of the result's fields that they can write.
        targets: The parameters that say where a call goes or what it hits. Empty if it can do no harm. Once a
            conversation has read untrusted text, a target that nobody vouches for needs approval.
        errors: Which of the application's own exceptions the model is told of. They say that the skill did not act.
        repair: Whether arguments that do not fit are repaired, where they have one reading.
        examples: Requests in plain words that the skill serves.
        patterns: Regular expressions that send a request to this skill. Named groups are its arguments.
        reply: What a dialogue with no model answers: a template for each language.
        use_when: When the model should choose this skill.
        avoid_when: When it should not.
        priority: Breaks a tie between skills that fit a request equally well. Higher wins.
        tags: Labels to filter a set by.
        version: The author's version of the skill.
        deprecated: Why the skill should no longer be used, or what to use instead. The model reads it.
        requires: The skills that it calls, each with an optional range of versions. `SkillSet.load` checks them.
        hidden: Whether it is kept out of tool lists and search. It can still be called by name.
        workflow: Whether it acts only through `context.call`, and so can resume without repeating a step.
        background: Whether a call submits a job and returns that, in place of waiting for the result.
        graph: Its steps, if a file lists them.
        origin: The file and line of its manifest, if it has one.
        summary: Makes what the model reads in place of the value.
        say: Makes a sentence for the model to quote, from the value.
        forwards: The skills that it stands for: its `name` argument says which is called, with its `arguments`.
        program: Set if its arguments are code, as those of `run_code` are.
    """

    name: str
    description: str
    parameters: Schema = field(repr=False)
    schema: Schema = field(repr=False)
    handler: Handler = field(repr=False)
    output: Output | None = field(default=None, repr=False)
    unbound: str | None = field(default=None, repr=False)
    effect: Effect = "write"
    timeout: float | None = field(default=None, repr=False)
    retry: Retry | None = field(default=None, repr=False)
    rate: RateLimit | None = field(default=None, repr=False)
    cache: Cache | None = field(default=None, repr=False)
    roles: tuple[str, ...] = field(default=(), repr=False)
    guard: tuple[Check, ...] = field(default=(), repr=False)
    approval: Approval | None = field(default=None, repr=False)
    untrusted: bool | tuple[str, ...] = field(default=False, repr=False)
    targets: tuple[str, ...] | None = field(default=None, repr=False)
    errors: ErrorMap | None = field(default=None, repr=False)
    repair: bool = field(default=True, repr=False)
    examples: tuple[str, ...] = field(default=(), repr=False)
    patterns: tuple[re.Pattern[str], ...] = field(default=(), repr=False)
    reply: Mapping[str, str] | None = field(default=None, repr=False)
    use_when: tuple[str, ...] = field(default=(), repr=False)
    avoid_when: tuple[str, ...] = field(default=(), repr=False)
    priority: int = field(default=0, repr=False)
    tags: tuple[str, ...] = field(default=(), repr=False)
    version: str | None = field(default=None, repr=False)
    deprecated: str | None = field(default=None, repr=False)
    requires: tuple[str, ...] = field(default=(), repr=False)
    hidden: bool = field(default=False, repr=False)
    workflow: bool = field(default=False, repr=False)
    background: bool = field(default=False, repr=False)
    graph: Graph | None = field(default=None, repr=False)
    origin: tuple[str, int] | None = field(default=None, repr=False)
    summary: Callable[[Any], Any] | None = field(default=None, repr=False)
    say: Callable[[Any], str] | None = field(default=None, repr=False)
    forwards: SkillsByName | None = field(default=None, repr=False)
    program: Program | None = field(default=None, repr=False)
    _overrides: Mapping[str, Any] = field(default_factory=dict, repr=False)  # To apply once its code is imported.

    def __post_init__(self) -> None:
        name = self.name
        if not isinstance(name, str) or not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
            raise DefinitionError(f"A name must be 1 to {LONGEST_NAME} printable characters.")
        if name != name.strip():
            raise DefinitionError("A name cannot begin or end with a space.")
        if not isinstance(self.description, str) or not self.description.strip():
            raise DefinitionError("It has no description. Write a docstring, or pass description=.")
        if self.cache and self.effect != "read":
            raise DefinitionError('Only a skill with effect="read" can be cached.')
        if self.workflow and self.retry:
            raise DefinitionError("A workflow cannot have retry. Give that to the skills of its steps.")
        object.__setattr__(self, "__doc__", self.description)
        object.__setattr__(self, "__name__", getattr(self.handler.function, "__name__", name))

    @staticmethod
    def from_schema(
        *,
        name: str,
        description: str,
        parameters: Mapping[str, Any],
        handler: Callable[..., Any],
        **options: Unpack[Options],
    ) -> Skill:
        """Make a skill of a JSON Schema and a function.

        The call is `handler(**arguments)` with JSON values: declared defaults filled in, times as ISO 8601 text.
        The handler can also ask for the `Context` and for `Inject` parameters.
        """
        with defining(name):
            declared, schema = read_parameters(parameters)
            signature = Signature(handler)
            schema = fit_to_handler(schema, signature, signature.split(lenient=True))
            return build(name, description, declared, schema, signature.handler(), options)

    def with_options(
        self, *, name: str | None = None, description: str | None = None, **options: Unpack[Options]
    ) -> Skill[P, R_co]:
        """A copy of the skill with these options in place of its own. `None` gives an option its default."""
        with defining(self.name):
            fields = ["output" if option == "output_model" else option for option in options]
            changes: dict[str, Any] = {each: getattr(Skill, each, None) for each in fields}  # The defaults.
            changes |= _as_fields(options, self.schema, self.handler)
            if description is not None:
                changes["description"] = description
            return replace(self, name=name or self.name, _overrides={**self._overrides, **changes}, **changes)

    def allows(self, context: Context | None) -> bool:
        """Whether this caller may call the skill."""
        return not self.roles or (context is not None and not set(self.roles).isdisjoint(context.roles))

    def is_listed(self, context: Context | None) -> bool:
        """Whether this caller's model is told of the skill."""
        return not self.hidden and self.allows(context)

    @property
    def acts_itself(self) -> bool:
        """Whether running its handler a second time could repeat an effect."""
        return self.effect == "write" and not self.workflow

    @property
    def deferred(self) -> Deferred[Skill] | None:
        """What imports the code of a skill that a manifest describes."""
        return self.handler.function if isinstance(self.handler.function, Deferred) else None

    def loaded(self) -> Skill:
        """The skill with its code imported. It blocks, and raises `DefinitionError`."""
        if not self.deferred:
            return self
        made = replace(self.deferred.load(), name=self.name, origin=self.origin, **self._overrides)
        return replace(made, graph=self.graph, effect=self.effect, schema=self.schema) if self.graph else made

    @property
    def output_schema(self) -> Schema | None:
        """The JSON Schema of the result's value, if the skill declares a type for it and a call waits for it."""
        return self.output.schema if self.output and not self.background else None

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return self.handler.function  # `inspect.signature` follows this.

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R_co:
        result: R_co = self.handler.function(*args, **kwargs)
        return result

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...

    @overload
    def __get__(self: Skill[Concatenate[Any, Q], R_co], instance: object, owner: type) -> Skill[Q, R_co]: ...

    def __get__(self, instance: object, owner: type) -> Any:
        receiver = owner if self.unbound == "cls" else instance
        if receiver is None or not self.unbound:
            return self
        bound = replace(self.handler, function=MethodType(self.handler.function, receiver))
        return replace(self, handler=bound, unbound=None)


@contextmanager
def defining(name: object) -> Iterator[None]:
    """Put the skill's name on a mistake found inside the block."""
    try:
        yield
    except DefinitionError as error:
        raise DefinitionError(f"Skill {name!r}: {error}") from error.__cause__


def build(
    name: str,
    description: str,
    parameters: Schema,
    schema: Schema,
    handler: Handler,
    options: Mapping[str, Any],
    *,
    unbound: str | None = None,
    origin: tuple[str, int] | None = None,
    graph: Graph | None = None,
) -> Skill:
    """Check the options and make the skill."""
    return Skill(
        name=name,
        description=description,
        parameters=parameters,
        schema=schema,
        handler=handler,
        unbound=unbound,
        origin=origin,
        graph=graph,
        **_as_fields(options, schema, handler),
    )


def _as_fields(options: Mapping[str, Any], schema: Schema, handler: Handler) -> dict[str, Any]:
    """The options as a `Skill` keeps them, once they have been checked against its parameters."""
    checked = check_options(options)
    for guard in checked.get("guard", ()):
        # A misspelt field would be absent from every call, and so always pass.
        if isinstance(guard, AllowList) and (
            unknown := set(guard.fields) - set(handler.fields or schema.get("properties", ()))
        ):
            raise DefinitionError(f"The allow-list is for {min(unknown)!r}, but there is no such parameter.")
    for target in checked.get("targets", ()):
        if not _has_parameter(schema, target):
            hint = did_you_mean(target, schema.get("properties", ()))
            raise DefinitionError(f"The targets name {target!r}, but there is no such parameter.{hint}")
    for pattern in checked.get("patterns", ()):
        if schema.get("additionalProperties") is False and (
            unknown := {*pattern.groupindex} - {*schema.get("properties", ())}
        ):
            raise DefinitionError(f"A pattern has the group {min(unknown)!r}, but there is no such parameter.")
    if "output_model" in checked:
        from surehand.core.output import output_of

        checked["output"] = output_of(checked.pop("output_model"))
    return checked


def _has_parameter(schema: Schema, path: str) -> bool:
    """Whether the schema has this parameter, or this field inside one, as in `message.to`."""
    inner = property_names(schema)
    outer = schema.get("properties") or inner
    first, *rest = path.split(".")
    return path in outer or (first in outer and inner.issuperset(rest))


def property_names(schema: Any) -> set[str]:
    """The names of the properties that a schema declares, at any depth."""
    if isinstance(schema, list):
        return set().union(*map(property_names, schema))
    if not isinstance(schema, dict):
        return set()
    own = schema.get("properties")
    return property_names(list(schema.values())).union(own if isinstance(own, dict) else ())


def without_defaults(skill: Skill) -> Skill:
    """A copy of a `from_schema` skill whose handler gets no defaults, for one that passes its calls on to a service.

    To a service, a field that was left out may mean "leave it as it is".
    """
    from surehand.schema.shape import Shape

    return replace(skill, handler=replace(skill.handler, unsent_defaults=Shape(skill.schema).defaults))


def read_parameters(parameters: Any) -> tuple[Schema, Schema]:
    """Check a schema that an author wrote. Returns a copy of it, and its canonical form."""
    from surehand.schema.validator import compile_schema

    if not isinstance(parameters, Mapping):
        raise DefinitionError(f"The parameters must be a JSON Schema object, not {type(parameters).__name__}.")
    try:
        declared = json.loads(json.dumps(dict(parameters), allow_nan=False))
        if _is_bare_fields(declared):
            raise DefinitionError('The fields must stand inside {"type": "object", "properties": {...}}.')
        schema = canonical(declared)
        compile_schema(schema)
    except RecursionError:
        raise DefinitionError('The schema nests without end. A $ref beside "properties" cannot recur.') from None
    except (TypeError, ValueError) as error:
        place = "/".join(map(str, getattr(error, "instance_path", ())))
        problem = getattr(error, "message", error)
        raise DefinitionError(f"The schema is not valid{f' at {place}' if place else ''}: {problem}.") from None
    return declared, schema


def _is_bare_fields(schema: Schema) -> bool:
    """Whether the author wrote only the map of fields, which as a schema would allow anything."""
    fields = [value for name, value in schema.items() if name not in ("properties", "additionalProperties", "not")]
    return bool(fields) and len(fields) == len(schema) and all(isinstance(f, dict) and "type" in f for f in fields)


def fit_to_handler(schema: Schema, signature: Signature, parameters: list[Parameter]) -> Schema:
    """Make sure that arguments which fit the schema can be passed to the function."""
    fields = schema.get("properties", {})
    if taken := fields.keys() & {*signature.contexts, *signature.injected}:
        raise DefinitionError(f"The host supplies {min(taken)!r}, so the schema cannot list it.")
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    if not schema.keys().isdisjoint({"allOf", "anyOf", "oneOf"}):
        return schema
    for name, parameter in named.items():
        has_default = isinstance(fields.get(name), dict) and "default" in fields[name]
        if parameter.default is EMPTY and name not in schema.get("required", ()) and not has_default:
            raise DefinitionError(f"The handler needs {name!r}. Make it required in the schema, or give it a default.")
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return schema
    if unknown := fields.keys() - named.keys():
        raise DefinitionError(f"The schema lists {min(unknown)!r}, but the handler has no such parameter.")
    return schema if fields else {"additionalProperties": False} | schema
