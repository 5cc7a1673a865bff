"""Pydantic AI's tools and toolsets as skills."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, BinaryContent, CallDeferred, ModelRetry, RunContext, Tool, ToolReturn
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.models.test import TestModel
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import (
    AbstractToolset,
    ApprovalRequiredToolset,
    FunctionToolset,
    ToolsetTool,
    WrapperToolset,
)
from pydantic_ai.usage import RunUsage

from surehand.core.context import Context
from surehand.core.media import Media
from surehand.core.policies import Approval
from surehand.core.result import failed_midway
from surehand.core.skill import Skill
from surehand.defining.foreign.common import (
    dependencies_at_hand,
    dependencies_of,
    effect_in,
    foreign_skill,
    invalid_arguments,
    refuse_exposed,
    settled,
)
from surehand.errors import DefinitionError, SkillError
from surehand.runtime.loops import wait_for
from surehand.text import dumps


def from_pydantic_ai(tool: Tool[Any], options: Mapping[str, Any]) -> Skill:
    """`ModelRetry` and `ToolFailed` say that the tool did not act, as a `SkillError` does."""
    refuse_exposed(tool.name, tool.function, tool.tool_def.parameters_json_schema.get("properties", ()))
    return _skill(FunctionToolset([tool]), tool.tool_def, _needs([tool]), options)


def from_pydantic_ai_toolset(toolset: AbstractToolset[Any]) -> list[Skill]:
    """The tools that a toolset offers now. Whether it still offers one is asked again at each call."""
    if type(toolset) is FunctionToolset:
        tools = toolset.tools.values()
        return [from_pydantic_ai(tool, {"timeout": tool.timeout or toolset.timeout}) for tool in tools]
    tools_inside = [
        tool for part in _parts(toolset) if isinstance(part, FunctionToolset) for tool in part.tools.values()
    ]
    for tool in tools_inside:
        refuse_exposed(tool.name, tool.function, tool.tool_def.parameters_json_schema.get("properties", ()))

    async def list_tools() -> list[ToolDefinition]:
        ctx = _run_context(None)
        async with _opened(toolset, ctx) as opened:
            return [tool.tool_def for tool in (await opened.get_tools(ctx)).values()]

    try:
        definitions = wait_for(list_tools())
    except Exception as error:
        raise DefinitionError(
            f"The toolset did not list its tools: {error!r}. It is asked with no deps. "
            "If they decide what it offers, give the toolset inside it, and limit its skills with roles."
        ) from error
    needs = _needs(tools_inside)
    return [_skill(toolset, each, needs, {}) for each in definitions if each.kind in ("function", "unapproved")]


def _skill(
    toolset: AbstractToolset[Any], definition: ToolDefinition, needs: dict[str, Any], options: Mapping[str, Any]
) -> Skill:
    name = definition.name

    async def needs_approval(arguments: Mapping[str, Any], context: Context) -> bool:
        """Whether the toolset's wrappers would ask for approval. They are tried around tools that do nothing."""
        deps = dependencies_at_hand(needs, context)
        if needs and deps is None:  # Nothing is injected yet, so only a person can tell.
            return True
        try:
            await _call(toolset.visit_and_replace(_Idle), name, dict(arguments), _run_context(deps), context)
        except SkillError:
            return False  # The call itself will be refused in the same way.
        except Exception:
            return True
        return False

    async def run(arguments: dict[str, Any], context: Context, supplied: dict[str, Any]) -> Any:
        approval = getattr(context.running, "skill", skill).approval
        # A call that needs approval gets this far only once it has it.
        is_approved = approval is not None and approval.when is None
        if approval is not None and approval.when is needs_approval:
            is_approved = await needs_approval(skill.handler.by_name(arguments), context)
        ctx = replace(_run_context(supplied.get("deps")), tool_call_approved=is_approved)
        try:
            return _plain(await _call(toolset, name, arguments, ctx, context))
        except ApprovalRequired:
            raise SkillError(
                "This call needs approval, and its skill was not given approval=True.", "forbidden"
            ) from None
        except CallDeferred:
            message = "The tool put off its result, and nothing here can collect it."
            raise failed_midway(message, effect_in(context)) from None

    own: dict[str, Any] = {"timeout": definition.timeout}
    if definition.kind == "unapproved":
        own["approval"] = True
    elif any(isinstance(part, ApprovalRequiredToolset) for part in _parts(toolset)):
        own["approval"] = Approval(when=needs_approval)
    if hints := definition.annotations:
        own["effect"] = "read" if hints.read_only else "idempotent" if hints.idempotent else "write"
    skill = foreign_skill(definition, definition.parameters_json_schema, run, needs, own | dict(options))
    return skill


async def _call(
    toolset: AbstractToolset[Any], name: str, arguments: dict[str, Any], ctx: RunContext[Any], context: Context
) -> Any:
    """Call a tool by the steps that an agent takes."""
    ctx = replace(ctx, tool_name=name, tool_call_id=context.call_id, conversation_id=context.session_id)
    async with _opened(toolset, ctx) as opened:
        tool = (await opened.get_tools(ctx)).get(name)
        if tool is None:
            raise SkillError("This tool is not offered to this caller.", "forbidden")
        try:
            values = tool.args_validator.validate_json(dumps(arguments))
            if tool.args_validator_func:
                await settled(tool.args_validator_func(ctx, **values))
        except (ValidationError, ModelRetry, ToolFailed) as error:
            raise invalid_arguments(error) from None
        try:
            return await opened.call_tool(name, values, ctx, tool)
        except (ModelRetry, ToolFailed) as error:
            if isinstance(error.__context__, TimeoutError):  # Pydantic AI's own timeout, which stops a tool anywhere.
                raise failed_midway(error.message, effect_in(context)) from None
            raise SkillError(error.message) from error


@asynccontextmanager
async def _opened(toolset: AbstractToolset[Any], ctx: RunContext[Any]) -> AsyncIterator[AbstractToolset[Any]]:
    async with await toolset.for_run(ctx) as for_run:
        yield await for_run.for_run_step(ctx)


@dataclass
class _Idle(WrapperToolset[Any]):
    """Lists the tools of the toolset that it wraps, and runs none."""

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: Any, tool: ToolsetTool[Any]) -> None:
        return None


def _run_context(deps: Any) -> RunContext[Any]:
    """No agent is running, so there are no messages, and the model is one that asks nobody."""
    return RunContext(deps=deps, model=TestModel(), usage=RunUsage())


def _parts(toolset: AbstractToolset[Any]) -> list[AbstractToolset[Any]]:
    """A toolset and all that it wraps or combines."""
    parts = [toolset]
    for part in parts:
        parts += [part.wrapped] if isinstance(part, WrapperToolset) else getattr(part, "toolsets", ())
    return parts


def _needs(tools: list[Tool[Any]]) -> dict[str, Any]:
    """The one type of deps that serves all of these tools, as an agent has one."""
    functions = [each for tool in tools for each in (tool.function, tool.prepare, tool.args_validator)]
    kinds = {kind for function in functions for kind in dependencies_of(function, RunContext).values()}
    for kind in kinds:
        if kinds <= {kind, *getattr(kind, "__mro__", ())}:
            return {"deps": kind}
    if kinds:
        raise DefinitionError(f"The tools ask for different deps: {sorted(map(str, kinds))}. Give each toolset alone.")
    return {}


def _plain(returned: Any) -> Any:
    """What the model would have read. A `ToolReturn`'s metadata is the application's, and is left out."""
    if isinstance(returned, ToolReturn):
        content = [returned.content] if isinstance(returned.content, str) else list(returned.content or ())
        return _plain([returned.return_value, *content] if content else returned.return_value)
    if isinstance(returned, BinaryContent):
        return Media(returned.data, returned.media_type)
    if type(returned) is dict:
        return {key: _plain(value) for key, value in returned.items()}
    return [_plain(each) for each in returned] if type(returned) is list else returned
