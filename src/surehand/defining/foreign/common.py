"""What the readers of other frameworks' tools share."""

import inspect
from base64 import b64decode
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError

from surehand.core.context import Context
from surehand.core.handler import Handler, Signature, without_none
from surehand.core.hidden import why_hidden
from surehand.core.media import Media
from surehand.core.skill import Skill, build, defining, read_parameters, without_defaults
from surehand.errors import DefinitionError, SkillError
from surehand.text import field_name

Run = Callable[[dict[str, Any], Context, dict[str, Any]], Awaitable[Any]]
"""Runs a tool with the model's arguments, the context, and what the host supplies by name."""

_HOST = "_surehand_"  # So that no schema's field has the name of one of the host's parameters.


def foreign_skill(
    tool: Any, parameters: Mapping[str, Any], run: Run, needs: Mapping[str, Any], options: Mapping[str, Any]
) -> Skill:
    """A skill that hands its calls to `run`.

    Args:
        tool: The framework's object, with the name and description.
        needs: The types that the host must supply, by name. Each is taken as `Inject` takes it, or is the `Context`.
    """
    options = dict(options)
    name = options.pop("name", None) or tool.name
    description = options.pop("description", None) or (tool.description or "").strip() or name

    async def call(**arguments: Any) -> Any:
        context = arguments.pop(_HOST)
        supplied = {need: arguments.pop(_HOST + need) for need in needs}
        return await run(arguments, context, supplied)

    contexts = (_HOST, *(_HOST + need for need, kind in needs.items() if kind is Context))
    injected = {_HOST + need: kind for need, kind in needs.items() if kind is not Context}
    with defining(name):
        # The root's title and description repeat the tool's.
        fields = {key: value for key, value in parameters.items() if key not in ("title", "description")}
        if fields.keys() <= {"type", "properties"} and not fields.get("properties"):
            fields["additionalProperties"] = False
        declared, schema = read_parameters(fields)
        skill = build(name, description, declared, schema, Handler(call, True, contexts, injected), options)
    return without_defaults(skill)


def parameters_of(function: Any) -> Iterator[inspect.Parameter]:
    """A function's parameters, with the annotations resolved that can be."""
    if function is None:
        return
    signature = Signature(function)
    for parameter in signature.parameters:
        with suppress(DefinitionError):
            parameter = parameter.replace(annotation=signature.resolve(parameter.annotation, parameter.name))
        yield parameter


def refuse_exposed(name: str, function: Any, fields: Collection[str]) -> None:
    """A framework hides only its own kind of parameter. It shows the model another's, such as FastAPI's `Depends`."""
    for parameter in parameters_of(function):
        if parameter.name in fields and (cause := why_hidden(parameter.annotation, parameter.default)):
            raise DefinitionError(f"Skill {name!r}: Another framework fills in {parameter.name!r} {cause}")


def dependencies_of(function: Any, context_class: type) -> dict[str, Any]:
    """`{"deps": Deps}` for a function whose first parameter is like `RunContext[Deps]`, else empty."""
    annotation = next((parameter.annotation for parameter in parameters_of(function)), None)
    origin = get_origin(annotation)
    if not isinstance(origin, type) or not issubclass(origin, context_class):
        return {}
    kind = without_none(get_args(annotation)[0])
    return {} if kind in (None, type(None), Any, object) or isinstance(kind, TypeVar) else {"deps": kind}


def dependencies_at_hand(needs: Mapping[str, Any], context: Context) -> Any:
    """A tool's `deps` before anything is injected: the context, what the caller provides, or else None."""
    kind = needs.get("deps")
    return context if kind is Context else (context.provide or {}).get(kind)


def invalid_arguments(error: Exception) -> SkillError:
    """The refusal for what a tool's own validators did not accept."""
    if not isinstance(error, ValidationError):
        return SkillError(str(error), "invalid_arguments")
    found = error.errors(include_url=False, include_input=False, include_context=False)
    said = [f"{field_name(each['loc'])}: {each['msg'].removeprefix('Value error, ')}" for each in found]
    field = field_name(found[0]["loc"]) or None
    return SkillError("; ".join(each.removeprefix(": ") for each in said), "invalid_arguments", field=field)


def effect_in(context: Context) -> str:
    """The effect of the skill that is running, which an option may have changed since it was made."""
    return context.running.skill.effect if context.running else "write"


def media_of(url: Any, name: str | None = None) -> Media | None:
    """The medium in a `data:` URL."""
    head, _, data = url.partition(";base64,") if isinstance(url, str) else ("", "", "")
    with suppress(ValueError):
        return Media(b64decode(data), head.removeprefix("data:"), name) if head.startswith("data:") and data else None
    return None


async def settled(answer: Any) -> Any:
    """The answer of a callback that may be async."""
    return await answer if inspect.isawaitable(answer) else answer
