"""Skills as plain functions, for any framework that reads a signature and a docstring."""

import keyword
import re
from collections.abc import Callable, Container, Coroutine
from inspect import Parameter, Signature
from typing import Annotated, Any, NamedTuple, NewType

from pydantic import GetPydanticSchema, WithJsonSchema
from pydantic_core import core_schema

from surehand.adapters.common import Caller, Offer, Turn, caller, fixed_offers, key_for
from surehand.calling.terms import Terms
from surehand.core.result import Result
from surehand.dialects.flatten import inlined
from surehand.dialects.media import with_text_files
from surehand.runtime.loops import wait_for
from surehand.schema.canonical import Schema
from surehand.skillset import SkillSet

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}
_UNJUDGED = GetPydanticSchema(lambda *_: core_schema.any_schema())


class _Field(NamedTuple):
    name: str
    parameter: Parameter
    note: str


def functions(skills: SkillSet, *, context: Caller = None, turn: Turn = None) -> list[Callable[..., str]]:
    """A function for each skill. It returns the text for the model, also when the call fails.

    Args:
        context: The caller, or a function of no arguments.
        turn: Names the model's current reply. Without it a write has no key.
    """
    return [_function(skills, offer, context, turn, blocks=True) for offer in fixed_offers(skills, context)]


def async_functions(
    skills: SkillSet, *, context: Caller = None, turn: Turn = None
) -> list[Callable[..., Coroutine[Any, Any, str]]]:
    """`functions`, as coroutine functions."""
    return [_function(skills, offer, context, turn, blocks=False) for offer in fixed_offers(skills, context)]


def _function(skills: SkillSet, offer: Offer, context: Caller, turn: Turn, *, blocks: bool) -> Any:
    fields = _fields(offer.parameters)
    signature = Signature([field.parameter for field in fields.values()], return_annotation=str)

    def send(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Coroutine[Any, Any, Result]:
        arguments = {}
        # Only the places are bound: a missing or unknown name is for the call path to explain.
        for name, value in dict(**signature.bind_partial(*args).arguments, **kwargs).items():
            if name not in fields:
                arguments[name] = value
            elif not (value is None and fields[name].parameter.default is None):  # Frameworks fill in defaults.
                arguments[fields[name].name] = value
        key = key_for(turn and turn(), None, arguments)
        return skills.call(offer.name, arguments, context=caller(context), key=key, terms=Terms(transient_key=True))

    def blocking(*args: Any, **kwargs: Any) -> str:
        return with_text_files(wait_for(send(args, kwargs)))

    async def awaitable(*args: Any, **kwargs: Any) -> str:
        return with_text_files(await send(args, kwargs))

    function: Any = blocking if blocks else awaitable
    notes = "".join(f"\n    {name}: {field.note}" for name, field in fields.items() if field.note)
    function.__name__ = function.__qualname__ = offer.name
    function.__doc__ = f"{offer.description}\n\nArgs:{notes}" if notes else offer.description
    function.__signature__ = signature
    function.__annotations__ = {name: field.parameter.annotation for name, field in fields.items()} | {"return": str}
    return function


def _fields(parameters: Schema) -> dict[str, _Field]:
    """The parameters by their names in Python, required ones first."""
    flat = inlined(parameters)  # An annotation has nowhere to keep `$defs`.
    properties, required = flat.get("properties", {}), flat.get("required", ())
    fields: dict[str, _Field] = {}
    for name in sorted(properties, key=lambda name: name not in required):
        schema = properties[name] if isinstance(properties[name], dict) else {}
        note = " ".join(schema.get("description", "").split())
        annotation: Any = Annotated[_type_of(schema), note or name]  # AutoGen wants a description here.
        default = Parameter.empty if name in required else schema.get("default")
        python = _identifier(name, properties.keys() - {name} | fields.keys())
        parameter = Parameter(python, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=annotation)
        fields[python] = _Field(name, parameter, note)
    return fields


def _identifier(name: str, taken: Container[str]) -> str:
    name = re.sub(r"\W", "_", name)
    if not name.isidentifier() or name.startswith("_"):  # pydantic takes no field that begins with an underscore.
        name = f"arg{name}"
    while keyword.iskeyword(name) or name in ("self", "cls") or name in taken:
        name += "_"
    return name


def _type_of(schema: Schema) -> Any:
    """A type for which pydantic shows our schema and checks nothing. Frameworks would strip a bare `Annotated`."""
    plain: Any = _TYPES.get(str(schema.get("type")), object)
    new_type: Any = NewType
    return new_type(plain.__name__, Annotated[plain, _UNJUDGED, WithJsonSchema(schema)])
