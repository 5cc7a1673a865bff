"""A skill's function, and what its signature asks of the host."""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

from surehand.core.context import Context
from surehand.core.hidden import why_hidden
from surehand.errors import DefinitionError

T = TypeVar("T")
_INJECTED = object()

Inject: TypeAlias = Annotated[T, _INJECTED]
"""Marks a parameter that the host supplies, such as settings or a pool. It is in no schema."""

Convert = Callable[[dict[str, Any]], Any]
EMPTY: Any = inspect.Parameter.empty


@dataclass(frozen=True, slots=True)
class Handler:
    """How to run a skill.

    Attributes:
        function: Called with keyword arguments.
        is_async: Whether it runs on the event loop. If not, it runs in a thread.
        contexts: The parameters that take the `Context`.
        injected: The parameters that take a resource, with its type.
        converter: Makes the function that turns valid JSON arguments into what a typed handler takes.
        fields: The names that the converted arguments have, where aliases may give the schema others.
        settles: Whether the schema's defaults are filled in although there is a converter.
        unsent_defaults: Set for a handler that passes the call on to a service. It gets only what the caller said,
            while guards and approval also see these, which the service will fill in.
        bundle: The one parameter that takes all of the arguments, if the function is written so.
        unwrap: Splits what the function returned into a value and a message.
        declared_result: Gives the canonical schema of what a service says that it returns. Nothing enforces it.
    """

    function: Callable[..., Any]
    is_async: bool
    contexts: tuple[str, ...] = ()
    injected: Mapping[str, Any] = field(default_factory=dict)
    converter: Callable[[], Convert] | None = None
    fields: tuple[str, ...] = ()
    settles: bool = False
    unsent_defaults: Mapping[str, Any] | None = None
    bundle: str | None = None
    unwrap: Callable[[Any], tuple[Any, str | None]] | None = None
    declared_result: Callable[[], dict[str, Any] | None] | None = None

    @property
    def owner(self) -> object:
        """What holds the handler's state: a method's object, a callable instance, or a partial's keywords."""
        if isinstance(self.function, partial):
            return SimpleNamespace(**self.function.keywords, of=getattr(self.function.func, "__self__", None))
        if inspect.isroutine(self.function):
            return self.function.__self__ if inspect.ismethod(self.function) else None
        return self.function

    def by_name(self, inputs: Any) -> dict[str, Any]:
        """Converted arguments by name, with the function's own defaults."""
        if self.bundle:
            return fields_of(inputs)
        if self.unsent_defaults is not None:
            return {**self.unsent_defaults, **inputs}
        hosts = {*self.contexts, *self.injected, *getattr(self.function, "keywords", ())}
        parameters = inspect.signature(self.function).parameters.items()
        return {name: p.default for name, p in parameters if p.default is not EMPTY and name not in hosts} | dict(
            inputs
        )


class Signature:
    """A callable's parameters, sorted by who supplies them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise DefinitionError(f"The handler must be callable, not {type(function).__name__}.")
        self.function = function
        fixed: set[str] = set()
        target = function
        while isinstance(target, partial):
            fixed.update(target.keywords)  # Bound by the author, so the model can neither see nor set them.
            target = target.func
        self.documented = target
        self.code = target if inspect.isroutine(target) or inspect.isclass(target) else type(target).__call__
        self.is_async = inspect.iscoroutinefunction(self.code)
        try:
            signature = inspect.signature(function)
        except ValueError as error:
            raise DefinitionError(f"Its signature cannot be read: {error}.") from None
        self.returns = signature.return_annotation
        self.contexts: list[str] = []
        self.injected: dict[str, Any] = {}
        self.parameters = [parameter for name, parameter in signature.parameters.items() if name not in fixed]

    def split(self, *, lenient: bool = False) -> list[inspect.Parameter]:
        """Note the host's parameters, and return the model's with their annotations resolved.

        With `lenient`, the types of the model's parameters are not needed, so one that is unresolvable may stay so.
        """
        rest = []
        for parameter in self.parameters:
            name, annotation = parameter.name, parameter.annotation
            if parameter.kind is parameter.POSITIONAL_ONLY:
                raise DefinitionError(f"The parameter {name!r} is positional-only, but arguments come by name.")
            try:
                annotation = self.resolve(annotation, f"the parameter {name!r}")
            except DefinitionError:
                if not lenient or any(word in str(annotation) for word in ("Context", "Inject", "Depends")):
                    raise
            bare = without_none(annotation)
            if is_injected(bare):
                self.injected[name] = without_none(get_args(bare)[0])
            elif (get_args(bare)[0] if get_origin(bare) is Annotated else bare) is Context:
                self.contexts.append(name)
            elif cause := why_hidden(annotation, parameter.default):
                raise DefinitionError(f"Another framework fills in {name!r} {cause}")
            else:
                rest.append(parameter.replace(annotation=annotation))
        return rest

    def resolve(self, annotation: Any, what: str) -> Any:
        """Evaluate a postponed annotation."""
        if isinstance(annotation, type):
            return annotation
        holder = SimpleNamespace(__annotations__={"it": annotation})
        module = getattr(inspect.unwrap(self.code), "__globals__", {})
        try:
            try:
                return get_type_hints(holder, module, {}, include_extras=True)["it"]
            except NameError:
                return get_type_hints(holder, module, _names_in_scope(module), include_extras=True)["it"]
        except Exception as error:
            raise DefinitionError(
                f"The type of {what} cannot be resolved: {error}. Import it at run time, not under TYPE_CHECKING."
            ) from None

    def handler(self, **how: Any) -> Handler:
        """The function as a `Handler`. Call `split` first."""
        if inspect.isgeneratorfunction(self.code) or inspect.isasyncgenfunction(self.code):
            raise DefinitionError("A handler cannot be a generator. Return a list.")
        return Handler(self.function, self.is_async, tuple(self.contexts), self.injected, **how)


def is_injected(annotation: Any) -> bool:
    """Whether it is `Inject[...]`."""
    return get_origin(annotation) is Annotated and _INJECTED in annotation.__metadata__


def without_none(annotation: Any) -> Any:
    """`T` for `T | None`."""
    members = [member for member in get_args(annotation) if member is not NoneType]
    return members[0] if get_origin(annotation) in (Union, UnionType) and len(members) == 1 else annotation


def _names_in_scope(module: dict[str, Any]) -> dict[str, Any]:
    """The locals of the module's running frames, where the types of a skill defined in a function live."""
    names: dict[str, Any] = {}
    frame: Any = sys._getframe()
    while frame is not None:
        if frame.f_globals is module:
            names = dict(frame.f_locals) | names
        frame = frame.f_back
    return names


def fields_of(value: Any) -> dict[str, Any]:
    """The fields of a model, a dataclass or a TypedDict, by name."""
    names = getattr(value, "__dataclass_fields__", None)
    return {name: getattr(value, name) for name in names} if names else dict(value)
