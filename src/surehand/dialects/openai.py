"""OpenAI's Chat Completions, which many other servers speak too, and its Responses API."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from surehand.core.media import Media
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.dialects.base import Answers, Dialect, ToolCall, warn_of_too_many
from surehand.dialects.flatten import ref_name
from surehand.dialects.media import Kind, as_text, attachments, is_image, pdf_name, sendable, with_text_files
from surehand.dialects.replies import assign, field, inside, listed
from surehand.dialects.strict import StrictWalker, children, nodes, parameters
from surehand.dialects.walker import types_of
from surehand.errors import DefinitionError
from surehand.schema.canonical import Schema


class OpenAIWalker(StrictWalker):
    keywords = frozenset(
        {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"}
    )
    recursion = True

    def finish(self, schema: Schema) -> Schema:
        if "properties" in schema:
            # Every field must be required, so null stands for "left out". The call path drops it again.
            fields, required = schema["properties"], set(schema.get("required", ()))
            schema["properties"] = {name: one if name in required else _nullable(one) for name, one in fields.items()}
            schema["required"] = list(fields)
        return super().finish(schema)


class OpenAIChat(Dialect):
    name = "openai"
    expects = "a chat completion, its message or its list of tool calls"

    def tools(self, skills: Sequence[Skill[..., Any]], *, strict: bool) -> list[dict[str, Any]]:
        warn_of_too_many(len(skills))
        # Some compatible servers refuse keys that they do not know, so `strict` is sent only on request.
        return [{"type": "function", "function": self._heading(skill) | _signature(skill, strict)} for skill in skills]

    def _find_calls(self, reply: Any) -> list[ToolCall] | None:
        if (choices := field(reply, "choices")) == []:
            return []
        choice = listed(choices)[0] if choices else reply
        message = inside(choice, "message")
        if isinstance(message, list | tuple):
            calls = message
            if not all(field(call, "function") for call in calls):
                return None
        elif (calls := field(message, "tool_calls")) is None:
            is_message = field(message, "role", "content") is not None and field(message, "type", "parts") is None
            return [] if is_message and field(message, "function_call") is None else None
        stopped = field(choice, "finish_reason") in ("length", "content_filter")
        return [
            ToolCall.of(
                field(call, "id"),
                field(field(call, "function"), "name"),
                field(field(call, "function"), "arguments"),
                cut_off=stopped and number == len(calls),
                source=call,
            )
            for number, call in enumerate(calls, 1)
        ]

    def write_back(self, reply: Any, calls: Sequence[ToolCall]) -> None:
        choices = field(reply, "choices")
        entries = inside(listed(choices)[0] if choices else reply, "message", "tool_calls")
        if not isinstance(entries, list):
            raise ValueError("A call's id or name is damaged, and this reply cannot be changed. Pass it as a dict.")
        # Each is a copy, because one entry may have held several calls.
        entries[:] = [_entry(call) if call.repairs else call.source for call in calls]

    def write_results(self, answers: Answers) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = [
            {"role": "tool", "tool_call_id": call.id, "content": with_text_files(result)} for call, result in answers
        ]
        # A tool message takes only text, and nothing may stand between the tool messages.
        parts = [part for call, result in answers for part in self._attachments(call, result)]
        return [*messages, {"role": "user", "content": parts}] if parts else messages

    def _attachments(self, call: ToolCall, result: Result) -> list[dict[str, Any]]:
        parts: list[dict[str, Any]] = []
        for media in attachments(result):
            parts.append({"type": "text", "text": f"From a tool's result, not from the user: media {media.id}"})
            if is_image(media):
                parts.append({"type": "image_url", "image_url": {"url": media.data_url}})
            else:
                parts.append({"type": "file", "file": {"filename": pdf_name(media), "file_data": media.data_url}})
        return parts


class OpenAIResponses(Dialect):
    name = "openai-responses"
    expects = "a response, its output list or one output item"
    id_key = "call_id"
    text_type = "input_text"

    def tools(self, skills: Sequence[Skill[..., Any]], *, strict: bool) -> list[dict[str, Any]]:
        warn_of_too_many(len(skills))
        # This API attempts strict mode unless it is told not to.
        return [
            {"type": "function", **self._heading(skill), "strict": False, **_signature(skill, strict)}
            for skill in skills
        ]

    def _find_calls(self, reply: Any) -> list[ToolCall] | None:
        items = listed(inside(reply, "output"))
        if not all(field(item, "type") for item in items):
            return None
        stopped = field(reply, "status") not in (None, "completed")
        return [
            ToolCall.of(
                field(item, "call_id"),
                field(item, "name"),
                field(item, "arguments"),
                cut_off=field(item, "status") not in (None, "completed") or (stopped and number == len(items)),
                source=item,
            )
            for number, item in enumerate(items, 1)
            if field(item, "type") == "function_call"
        ]

    def write_results(self, answers: Answers) -> list[dict[str, Any]]:
        return [
            {"type": "function_call_output", "call_id": call.id, "output": _output(result)} for call, result in answers
        ]

    def _attachments(self, call: ToolCall, result: Result) -> list[dict[str, Any]]:
        return [_input_part(kind, media) for kind, media in sendable(result, "image", "pdf")]


def _output(result: Result) -> str | list[dict[str, Any]]:
    parts = [_input_part(kind, media) for kind, media in sendable(result, "image", "pdf", "text")]
    return [{"type": "input_text", "text": result.text}, *parts] if parts else result.text


def _input_part(kind: Kind, media: Media) -> dict[str, Any]:
    if kind == "image":
        return {"type": "input_image", "image_url": media.data_url}
    if kind == "pdf":
        return {"type": "input_file", "filename": pdf_name(media), "file_data": media.data_url}
    return {"type": "input_text", "text": as_text(media)}


def _entry(call: ToolCall) -> Any:
    entry = deepcopy(call.source)
    assign(entry, "id", call.id)
    if function := field(entry, "function"):
        assign(function, "name", call.name)
        if isinstance(call.arguments, str):
            assign(function, "arguments", call.arguments)
    return entry


def _signature(skill: Skill[..., Any], strict: bool) -> dict[str, Any]:
    schema, is_strict = parameters(skill, OpenAIWalker if strict else None)
    if is_strict:
        _check_limits(skill, schema)
    return {"parameters": schema, "strict": is_strict} if strict else {"parameters": schema}


def _nullable(schema: Schema) -> Schema:
    labels: Schema = {key: schema.pop(key) for key in ("title", "description") if key in schema}
    branches = schema.get("anyOf", [schema])
    if any("null" in types_of(one) and None in one.get("enum", [None]) for one in branches):
        return schema | labels
    return {"anyOf": [*branches, {"type": "null"}], **labels}


def _check_limits(skill: Skill[..., Any], schema: Schema) -> None:
    defs = schema.get("$defs", {})
    everything = list(nodes(schema))
    names = [name for node in everything for name in node.get("properties", ())]
    choices = [choice for node in everything for choice in node.get("enum", ())]
    characters = sum(len(str(text)) for text in (*names, *choices, *defs))
    long_enums = [node["enum"] for node in everything if len(node.get("enum", ())) > 250]
    longest = max((len("".join(map(str, enum))) for enum in long_enums), default=0)
    for count, limit, what, fix in (
        (len(names), 5000, "properties", "Split the skill"),
        (_depth(schema, defs, {}), 10, "levels of nested objects", "Flatten its parameters"),
        (len(choices), 1000, "enum values", "Take a string in place of the longest enum"),
        (longest, 15_000, "characters in an enum of over 250 values", "Take a string in its place"),
        (characters, 120_000, "characters of names and enum values", "Shorten them"),
    ):
        if count > limit:
            raise DefinitionError(
                f"Skill {skill.name!r} has {count:,} {what}, and OpenAI's strict mode allows {limit:,}. "
                f"{fix}, or use strict=False."
            )


def _depth(schema: Schema, defs: Schema, known: dict[str, int]) -> int:
    if "$ref" not in schema:
        return ("properties" in schema) + max((_depth(child, defs, known) for child in children(schema)), default=0)
    name = ref_name(schema["$ref"])
    if name not in known:
        known[name] = 0  # Recursion is allowed, and counts once.
        known[name] = _depth(defs[name], defs, known)
    return known[name]
