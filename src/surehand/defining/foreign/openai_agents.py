"""A function tool of the OpenAI Agents SDK as a skill."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy, deepcopy
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    ModelBehaviorError,
    RunContextWrapper,
    ToolInputGuardrailData,
    ToolOutputFileContent,
    ToolOutputGuardrailData,
    ToolOutputImage,
    ToolOutputText,
    UserError,
)
from agents.function_schema import function_schema
from agents.tool import (
    default_tool_error_function,
    resolve_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from surehand.core.context import Context
from surehand.core.policies import Approval
from surehand.core.result import failed_midway
from surehand.core.skill import Skill
from surehand.defining.foreign.common import (
    dependencies_at_hand,
    dependencies_of,
    effect_in,
    foreign_skill,
    invalid_arguments,
    media_of,
    refuse_exposed,
    settled,
)
from surehand.errors import SkillError
from surehand.text import dumps


def from_openai_agents(tool: FunctionTool, options: Mapping[str, Any]) -> Skill:
    """The tool keeps its approval, guardrails, timeout and `is_enabled`."""
    function = getattr(tool, "__wrapped__", None)
    needs = dependencies_of(function or tool.on_invoke_tool, RunContextWrapper)
    parameters = _schema(tool, function)
    refuse_exposed(tool.name, function, parameters.get("properties", ()))
    explain = resolve_function_tool_failure_error_function(tool)
    # As it is, the tool answers a crash with a sentence, which would pass for a success.
    raising = set_function_tool_failure_error_function(copy(tool), None)
    agent: Agent[Any] = Agent(name="surehand")

    async def run(arguments: dict[str, Any], context: Context, supplied: dict[str, Any]) -> Any:
        text = dumps(arguments)
        ctx = ToolContext(supplied.get("deps"), tool_name=tool.name, tool_call_id=context.call_id, tool_arguments=text)
        if not (await settled(tool.is_enabled(ctx, agent)) if callable(tool.is_enabled) else tool.is_enabled):
            raise SkillError("This tool is not enabled.", "forbidden")
        for check in tool.tool_input_guardrails or ():
            if refusal := _refusal(await check.run(ToolInputGuardrailData(ctx, agent))):
                raise SkillError(refusal, "forbidden")
        try:
            output = await raising.on_invoke_tool(ctx, text)
        except SkillError:
            raise
        except Exception as error:
            if isinstance(error, ModelBehaviorError) and f"Invalid JSON input for tool {tool.name}" in str(error):
                raise invalid_arguments(_validation_error(function, arguments) or error) from None
            if explain is None or explain is default_tool_error_function:
                raise
            raise failed_midway(await settled(explain(ctx, error)), effect_in(context)) from error
        for later_check in tool.tool_output_guardrails or ():
            if refusal := _refusal(await later_check.run(ToolOutputGuardrailData(ctx, agent, output))):
                return refusal  # The tool has acted. Only what it said is withheld.
        return [_plain(each) for each in output] if isinstance(output, list) else _plain(output)

    async def needs_approval(arguments: Mapping[str, Any], context: Context) -> bool:
        """The tool's own test. Nothing is injected yet, so if its context is not at hand, a person is asked."""
        deps = dependencies_at_hand(needs, context)
        if (needs and deps is None) or not callable(tool.needs_approval):
            return True
        return bool(await settled(tool.needs_approval(RunContextWrapper(deps), dict(arguments), context.call_id or "")))

    own = {
        "approval": Approval(when=needs_approval) if callable(tool.needs_approval) else tool.needs_approval,
        "timeout": tool.timeout_seconds,
        "hidden": tool.is_enabled is False,
    }
    return foreign_skill(tool, parameters, run, needs, own | dict(options))


def _schema(tool: FunctionTool, function: Any) -> dict[str, Any]:
    """The SDK's strict schema requires every field. Those that have a default are optional again."""
    schema = deepcopy(tool.params_json_schema)
    if function is None or not tool.strict_json_schema:
        return schema
    with suppress(NameError, UserError):
        loose = function_schema(function, strict_json_schema=False, use_docstring_info=False).params_json_schema
        definitions = schema.get("$defs", {})
        pairs = [(definitions[name], each) for name, each in loose.get("$defs", {}).items() if name in definitions]
        for strict, declared in [(schema, loose), *pairs]:
            optional = declared.get("properties", {}).keys() - set(declared.get("required", ()))
            if "required" in strict:
                strict["required"] = [name for name in strict["required"] if name not in optional]
    return schema


def _validation_error(function: Any, arguments: dict[str, Any]) -> Exception | None:
    """The SDK does not say what was wrong with the arguments, and the model needs to know."""
    try:
        function_schema(function, strict_json_schema=False, use_docstring_info=False).params_pydantic_model(**arguments)
    except ValueError as error:
        return error
    except Exception:
        return None
    return None


def _refusal(verdict: Any) -> str | None:
    if verdict.behavior["type"] == "allow":
        return None
    return str(verdict.behavior.get("message") or "A guardrail of the tool stopped this.")


def _plain(output: Any) -> Any:
    if isinstance(output, ToolOutputText):
        return output.text
    if isinstance(output, ToolOutputImage):
        return media_of(output.image_url) or output
    if isinstance(output, ToolOutputFileContent) and output.file_data:
        url = output.file_data
        url = url if url.startswith("data:") else f"data:application/octet-stream;base64,{url}"
        return media_of(url, output.filename) or output
    return output
