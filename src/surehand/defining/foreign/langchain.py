"""A LangChain tool as a skill."""

from collections.abc import Mapping
from typing import Annotated, Any, get_args, get_origin

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, Tool, ToolException
from langchain_core.tools.base import get_all_basemodel_annotations
from pydantic import BaseModel

from surehand.core.context import Context
from surehand.core.handler import without_none
from surehand.core.hidden import class_names
from surehand.core.result import failed_midway
from surehand.core.skill import Skill
from surehand.defining.foreign.common import (
    effect_in,
    foreign_skill,
    invalid_arguments,
    media_of,
    parameters_of,
    refuse_exposed,
)
from surehand.errors import DefinitionError, SkillError
from surehand.secrets.redaction import learn_from


def from_langchain(tool: BaseTool, options: Mapping[str, Any]) -> Skill:
    """A `ToolException` says that the tool did not act, as a `SkillError` does."""
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    annotations = {each.name: each.annotation for each in parameters_of(function)}
    if isinstance(tool.args_schema, type):
        for name, annotation in get_all_basemodel_annotations(tool.args_schema).items():
            if not _marks(annotations.get(name)):
                annotations[name] = annotation
    hidden = {name: annotation for name, annotation in annotations.items() if _marks(annotation)}
    call_ids = [name for name, each in hidden.items() if "langchain_core.InjectedToolCallId" in _marks(each)]
    needs = {name: _needed_type(tool, name, each) for name, each in hidden.items() if name not in call_ids}
    parameters = _schema(tool, hidden)
    refuse_exposed(tool.name, function, parameters.get("properties", ()))
    learn_from({name: value for name, value in tool if name != "args_schema"})  # Many tools hold an API key.
    # Given a whole tool call, LangChain tells a handled error from a result, but also turns the result into text.
    wants_call = bool(call_ids or tool.handle_tool_error or tool.handle_validation_error)

    async def run(arguments: dict[str, Any], context: Context, supplied: dict[str, Any]) -> Any:
        arguments = arguments | supplied | dict.fromkeys(call_ids, context.call_id)
        call = {"type": "tool_call", "id": context.call_id, "name": tool.name, "args": arguments}
        # Bare arguments that look like a tool call would be taken for one, whose own `args` nothing has checked.
        is_ambiguous = arguments.get("type") == "tool_call"
        try:
            answer = await tool.ainvoke(call if wants_call or is_ambiguous else arguments, _config(context))
        except ToolException as error:
            raise SkillError(str(error) or "The tool failed.") from error
        except ValueError:
            _check(tool, arguments)
            raise
        if not isinstance(answer, ToolMessage):
            return _with_media(answer)
        if answer.status != "error":
            return _with_media(answer.content)
        _check(tool, arguments)
        if tool.handle_validation_error:  # That option also catches a `ValidationError` from the middle of the tool.
            raise failed_midway(answer.text, effect_in(context))
        raise SkillError(answer.text)

    return foreign_skill(tool, parameters, run, needs, options)


def _marks(annotation: Any) -> list[str]:
    """The classes by which LangChain knows that a parameter is not the model's. Empty if it is the model's."""
    annotation = without_none(annotation)
    marks = get_args(annotation)[1:] if get_origin(annotation) is Annotated else [get_origin(annotation) or annotation]
    names = [name for mark in marks for name in class_names(mark)]
    is_hidden = "langchain_core.InjectedToolArg" in names or "langchain_core._DirectlyInjectedToolArg" in names
    return names if is_hidden else []


def _needed_type(tool: BaseTool, name: str, annotation: Any) -> Any:
    """The type by which the host supplies a hidden parameter."""
    marks = _marks(annotation)
    if "langgraph.InjectedState" in marks or "langchain_core._DirectlyInjectedToolArg" in marks:
        raise DefinitionError(
            f"Skill {tool.name!r}: {name!r} takes the state of a running graph, and there is none here. "
            "Give the tool to the graph itself, or have it ask for Annotated[Context, InjectedToolArg]."
        )
    kind = without_none(get_args(without_none(annotation))[0])
    if kind is Any or (get_origin(kind) or kind).__module__ == "builtins":
        raise DefinitionError(
            f"Skill {tool.name!r}: {name!r} is hidden from the model, and its type does not say what to supply. "
            "Give it a type that you provide, such as a NewType, or ask for Annotated[Context, InjectedToolArg]."
        )
    return kind


def _schema(tool: BaseTool, hidden: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(tool, Tool) and tool.args_schema is None:  # It takes one text.
        return {"type": "object", "properties": tool.args, "required": list(tool.args)}
    model: Any = tool.tool_call_schema
    if not isinstance(model, dict):
        model = model.model_json_schema() if issubclass(model, BaseModel) else model.schema()
    # LangChain leaves a hidden parameter in a schema that the author wrote by hand.
    properties = {name: field for name, field in model.get("properties", {}).items() if name not in hidden}
    required = [name for name in model.get("required", ()) if name not in hidden]
    rest = {key: value for key, value in model.items() if key != "required"}
    return rest | {"properties": properties} | ({"required": required} if required else {})


def _check(tool: BaseTool, arguments: dict[str, Any]) -> None:
    """Raise if the tool's own validators refuse the arguments, in which case it has not begun."""
    model: Any = tool.args_schema
    try:
        if isinstance(model, type):
            model(**arguments)
    except ValueError as error:
        raise invalid_arguments(error) from None


def _config(context: Context) -> RunnableConfig | None:
    """The caller's own. With None, LangChain takes that of the run which this call is a part of, if any."""
    return context.provide.get(RunnableConfig) if context.provide else None


def _with_media(content: Any) -> Any:
    """Content blocks, with each image, sound or file that they carry as a `Media`."""
    return [_media(block) or block for block in content] if isinstance(content, list) else content


def _media(block: Any) -> Any:
    kind = block.get("type") if isinstance(block, dict) else None
    if kind == "image_url":
        url = block.get("image_url")
        return media_of(url.get("url") if isinstance(url, dict) else url)
    if kind in ("image", "audio", "file") and (data := block.get("base64") or block.get("data")):
        return media_of(f"data:{block.get('mime_type')};base64,{data}")
    return None
