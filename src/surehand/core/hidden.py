"""Parameters that another framework fills in itself. Taken for ordinary ones, they would let a model choose `user_id`.

A class is known by its library and its name, so no framework is imported.
"""

from contextlib import suppress
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin, get_type_hints

_INJECT = "Annotate it as Inject[...], and provide that type. The user is in surehand's Context."
_CONTEXT = "Use surehand's Context and Inject[...] in its place."
_WHOLE = "Put the framework's tool, toolset or server in the SkillSet, not the bare function. Or use Inject[...]."

# A mark stands as a parameter's default or in its `Annotated`, and a type as its annotation. Each has its advice.
_MARKS = {
    "fastapi.Depends": _INJECT,
    "fastapi.Header": _INJECT,
    "fastapi.Cookie": _INJECT,
    "fast_depends.Dependant": _INJECT,  # AG2 and FastStream use these two.
    "fast_depends.CustomField": _INJECT,
    "dependency_injector._Marker": _INJECT,
    "dishka._FromComponent": _INJECT,
    "litestar.DependencyKwarg": _INJECT,
    "uncalled_for.Dependency": _WHOLE,  # FastMCP's Depends, CurrentContext and the like.
    "mcp.Resolve": _WHOLE,
    "langchain_core.InjectedToolArg": _INJECT,
}
_TYPES = {
    "pydantic_ai.RunContext": _WHOLE,
    "agents.RunContextWrapper": _WHOLE,
    "fastmcp.Context": _WHOLE,
    "mcp.Context": _WHOLE,
    "langchain_core.RunnableConfig": _WHOLE,
    "langchain_core.BaseRunManager": _WHOLE,
    "langchain_core.BaseCallbackManager": _WHOLE,
    "langchain_core._DirectlyInjectedToolArg": _CONTEXT,
    "langgraph.Runtime": _CONTEXT,
    "agent_framework.FunctionInvocationContext": _CONTEXT,
    "autogen_core.CancellationToken": _CONTEXT,
    "google.ReadonlyContext": _CONTEXT,
    "strands.ToolContext": _CONTEXT,
    "starlette.HTTPConnection": _CONTEXT,
    "starlette.Response": _CONTEXT,
    "starlette.BackgroundTask": _CONTEXT,
}
_PLAIN = frozenset({str, int, float, bool, type(None), list, dict, Parameter.empty})


def class_names(thing: Any) -> list[str]:
    """A class, or an object's class, and its bases, each as `library.Name`."""
    cls = thing if isinstance(thing, type) else type(thing)
    return [f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in cls.__mro__]


def why_hidden(annotation: Any, default: Any = Parameter.empty) -> str | None:
    """What makes a parameter, or a field inside it, one that its caller must not set, and what to do. Else None."""
    return _named(default, _MARKS) or _inside(annotation, {})


def _named(thing: Any, known: dict[str, str]) -> str | None:
    if type(thing) in _PLAIN or thing is Parameter.empty:
        return None
    names = class_names(thing)
    advice = next((known[name] for name in names if name in known), None)
    return advice and f"({names[0].partition('.')[2].lstrip('_')}), so a model must not choose it. {advice}"


def _inside(annotation: Any, seen: dict[int, Any]) -> str | None:
    if id(annotation) in seen or (type(annotation) is type and annotation in _PLAIN):
        return None
    seen[id(annotation)] = annotation
    origin, inner = get_origin(annotation), list(get_args(annotation))
    marks = []
    if origin is Annotated:
        inner, marks = inner[:1], inner[1:]
    elif found := _named(origin or annotation, _TYPES):
        return found
    elif hasattr(annotation, "__value__"):  # A `type` alias.
        inner.append(annotation.__value__)
    elif isinstance(fields := getattr(annotation, "__pydantic_fields__", None), dict):
        for field in fields.values():
            inner.append(field.annotation)
            marks += [field, field.default, *field.metadata]
    elif isinstance(annotation, type):  # A dataclass or a TypedDict.
        with suppress(NameError, TypeError):  # Pydantic will name a type that cannot be resolved.
            inner += get_type_hints(annotation, include_extras=True).values()
        marks += [field.default for field in getattr(annotation, "__dataclass_fields__", {}).values()]
    causes = [*(_named(mark, _MARKS) for mark in marks), *(_inside(each, seen) for each in inner)]
    return next(filter(None, causes), None)
